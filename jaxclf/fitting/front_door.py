"""`fit`: from a model and users' data to a `Fitted`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jaxclf.core.model import Classifier, Model
from jaxclf.fitting import checks, pieces, rounds
from jaxclf.fitting.data import Data
from jaxclf.fitting.fitted import Fitted
from jaxclf.fitting.procedure import Procedure


def fit(
    model: Any,
    data: Data | Iterable[Data],
    key: checks.Key = 0,
    *,
    stream: bool = False,
    mesh: Any = None,
) -> Fitted:
    """Fit a model to data, or to one piece after another.

    Args:
        data: a `Data`, or an iterator of them, of which the first declares the classes.
        stream: more rows will follow through `update`, so having too few so far is an error
            only at `predict`. Data that declare their classes start a stream too.
        mesh: from `jax.make_mesh`: divide the rows among its devices. That is for models of
            moments and `KMeans`; a `Tuned` model divides its fits.

    Raises:
        ValueError: if the model cannot use the data, or the fit fails.
    """
    if isinstance(model, Procedure):
        return model.fit(data, key, mesh=mesh)
    if isinstance(data, Iterator | list | tuple):
        return _fit_pieces(model, iter(data), key, stream, mesh)
    data = checks.require_data(data)
    model, bits = checks.bind(model, data), checks.key_bits(key)
    stream = stream or data.declares_classes
    if not stream:
        checks.require_rows(model, data)
    if isinstance(model.final, Classifier) and not data.declares_classes:
        checks.require_two_classes(data)
    rows = data.unlabeled() if checks.makes_codes(model) else data
    if mesh is not None:
        state = pieces.sharded(model, bits, rows, mesh)
    else:
        state = (rounds if rounds.wanted(model, rows) else pieces).fitted(model, bits, rows)
    some = np.flatnonzero(data.weight > 0)[: np.clip(2**18 // data.x.shape[1], 16, 256)]
    center = np.nan_to_num(data.x[some]).mean(axis=0)
    return Fitted(model, state, data.classes, data.schema, center).checked(stream)


def _fit_pieces(
    model: Model, parts: Iterator[Data], key: checks.Key, stream: bool, mesh: Any
) -> Fitted:
    if mesh is not None:
        raise TypeError("A mesh divides the rows of one Data, and takes no pieces.")
    if (first := next(parts, None)) is None:
        raise ValueError("There are no pieces of data. An iterator can be read only once.")
    fitted = fit(model, checks.require_data(first), key, stream=True)
    for part in parts:
        fitted = fitted.update(part)
    return fitted.checked(stream)
