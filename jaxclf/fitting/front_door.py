"""`fit`: from a model and users' data to a `Fitted`."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from jaxclf.backend import replaceable
from jaxclf.compose import ignores_origin, merges
from jaxclf.core import Classifier, Model
from jaxclf.data import Data
from jaxclf.fitting import checks, from_disk, running
from jaxclf.fitting.fitted import Fitted
from jaxclf.fitting.float_types import as_float64, centered_on_host, needs_float64
from jaxclf.fitting.procedure import Procedure
from jaxclf.loops import Iterative, Online

MOST_JOINED = 512 << 20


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
    data = centered_on_host(data) if ignores_origin(model) else data
    rows = data.unlabeled() if checks.makes_codes(model) else data
    state = _state(model, bits, rows, mesh, wide=False)
    if needs_float64(state):
        state = _state(model, bits, rows, mesh, wide=True)
    some = np.flatnonzero(data.weight > 0)[: np.clip(2**18 // data.x.shape[1], 16, 256)]
    center = np.nan_to_num(data.x[some]).mean(axis=0)
    return Fitted(model, state, data.classes, data.schema, center).checked(stream)


def _state(model: Model, bits: np.ndarray, data: Data, mesh: Any, wide: bool) -> Any:
    """`wide` asks for float64, whatever the data are."""
    if mesh is None:
        return fitted_state(model, bits, data, wide)
    return running.sharded(model, bits, as_float64(data) if wide else data, mesh)


@replaceable
def fitted_state(model: Model, bits: np.ndarray, data: Data, wide: bool) -> Any:
    """The same on one device."""
    if from_disk.wanted(model, data):
        return from_disk.fitted(model, bits, data, wide)
    return running.fitted(model, bits, as_float64(data) if wide else data)


def _fit_pieces(
    model: Model, parts: Iterator[Data], key: checks.Key, stream: bool, mesh: Any
) -> Fitted:
    if mesh is not None:
        raise TypeError("A mesh divides the rows of one Data, and takes no pieces.")
    if (first := next(parts, None)) is None:
        raise ValueError("There are no pieces of data. An iterator can be read only once.")
    first = checks.require_data(first)
    if not (merges(checks.require_model(model)) or isinstance(model.final, Online)):
        first = _joined(model, first, parts)
    fitted = fit(model, first, key, stream=True)
    for part in parts:
        fitted = fitted.update(part)
    return fitted.checked(stream)


def _joined(model: Model, first: Data, parts: Iterator[Data]) -> Data:
    """The pieces as one table. Past the limit, a model that iterates can go on from there."""
    held, size = [first], first.x.nbytes
    for part in map(checks.require_data, parts):
        held.append(part)
        if (size := size + part.x.nbytes) > MOST_JOINED:
            if isinstance(model.final, Iterative):
                break
            raise ValueError(
                f"This {type(model).__name__} must read its rows more than once, and the limit for "
                f"holding pieces is {MOST_JOINED >> 20} MiB. Give one Data, which may be mapped."
            )
    if checks.makes_codes(model) or first.codes is None:
        held = [part.unlabeled() for part in held]
    return held[0].stacked(*held[1:], learn=True)
