"""The fast path: the moments of many training sets from one pass over the rows.

Sums about a fixed origin are linear in the weights. So a fold's are those of the other
folds added up, a replicate's are its counts times those of single rows, and where
many small sets are held out they are the total less the held-out part.
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.control import select
from jaxclf.core.loops.once import MomentModel
from jaxclf.core.model import Model, pure
from jaxclf.core.moments import Moments, Sums, squares, sums
from jaxclf.core.pipeline import Pipeline
from jaxclf.fitting.data import Data
from jaxclf.study.plans import Split

Route = Literal["plain", "other folds", "subtract", "product", "weigh"]


def applies(model: Model, data: Data, batch: Batch) -> bool:
    """Whether the model's fit on these data depends on nothing but their moments."""
    if isinstance(model, Pipeline):
        return model.collapses(batch) and squares_in_range(data)
    return isinstance(model, MomentModel) and model.merges


def squares_in_range(data: Data) -> bool:
    """Whether moments can be had without a scaler, which keeps squares from overflowing."""
    size = np.fmax(np.fmax.reduce(data.x, axis=0), -np.fmin.reduce(data.x, axis=0))
    limit = np.finfo(data.x.dtype).max ** 0.25
    return not np.any((size > limit) | ((size > 0) & (size < 1 / limit)))


def central_rows(x: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """[K + 1, p] medians of some rows of each class, then of all classes.

    A median is near the mean, and is exact for a constant column.
    """
    order, sample = np.argsort(y, kind="stable"), 15
    sizes = np.bincount(y, minlength=classes)[:, None]
    picks = np.cumsum(sizes)[:, None] - sizes + sizes * (2 * np.arange(sample) + 1) // (2 * sample)
    medians = _median(x[order[np.minimum(picks, len(y) - 1)]])
    return np.concatenate([medians, _median(medians[None])])


def _median(stacks: np.ndarray) -> np.ndarray:
    middle = np.sum(~np.isnan(stacks), axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(stacks, axis=1), middle, axis=1)[:, 0]  # NaN sorts last


def origins(model: MomentModel, batch: Batch, central: Array) -> Array:
    """The central rows as the model's features."""
    rows = batch.replace(x=central, y=None, weight=None)
    return jnp.nan_to_num(model.features(rows).x)


def _sums(model: MomentModel, batch: Batch, central: Array) -> Sums:
    return sums(model.features(batch), origins(model, batch, central)[:-1], model.form)


def prepare(route: Route, model: Any, batch: Batch, central: Any) -> Sums | None:
    """What all the chunks of a route share."""
    if route == "subtract":
        return _total(model, batch, central)
    return _row_by_row(model, batch, central) if route == "product" else None


_total = pure(_sums)


@pure
def _row_by_row(model: MomentModel, batch: Batch, central: Array) -> Sums:
    """The sums of each row. A matrix keeps its upper triangle."""
    rows = jax.tree.map(lambda array: array[:, None], batch)
    each = jax.vmap(lambda row: _sums(model, row, central))(rows)
    if each.form == "diagonal":
        return each
    i, j = np.triu_indices(each.second.shape[-1])
    return each.replace(second=each.second[..., i, j])


def training_moments(
    route: Route,
    folds: int,
    model: MomentModel,
    batch: Batch,
    central: Array,
    shared: Any,
    splits: Split,
) -> tuple[Moments, Array]:
    """The moments of each split's training rows, and whether they lost too many digits."""
    if route == "product":
        counts = splits.counts.astype(batch.x.dtype)
        kept = _unpack(jax.tree.map(lambda rows: jnp.tensordot(counts, rows, 1), shared))
    elif route == "weigh":
        kept = jax.vmap(lambda split: _sums(model, split.training(batch), central))(splits)
    else:
        held_out = jax.vmap(lambda split: _sums(model, split.testing(batch), central))(splits)
        if route == "subtract":
            kept = jax.tree.map(lambda whole, part: whole[None] - part, shared, held_out)
        else:
            kept = jax.tree.map(lambda part: _add_others(part, folds), held_out)
        if splits.apparent is not None:
            whole = jax.tree.map(jnp.add, kept, held_out)
            kept = jax.vmap(select)(splits.apparent, whole, kept)

    def center(kept: Sums) -> tuple[Moments, Array]:
        moments = kept.moments(origins(model, batch, central)[:-1])
        return moments, _cancelled(moments, shared if route == "subtract" else kept)

    return jax.vmap(center)(kept)


def _add_others(parts: Array, folds: int) -> Array:
    others = (1 - np.eye(folds)).astype(parts.dtype)
    by_repeat = parts.reshape(len(parts) // folds, folds, -1)
    return (jnp.broadcast_to(others, (len(by_repeat), folds, folds)) @ by_repeat).reshape(
        parts.shape
    )


def _unpack(packed: Sums) -> Sums:
    if packed.form == "diagonal":
        return packed
    p = packed.first.shape[-1]
    position = np.zeros((p, p), np.int32)
    position[np.triu_indices(p)] = np.arange(p * (p + 1) // 2)
    return packed.replace(second=packed.second[..., np.maximum(position, position.T)])


def _cancelled(moments: Moments, terms: Sums) -> Array:
    """Whether a result is so much smaller than its terms that rounding shows in it."""
    allowed = float(jnp.finfo(moments.mean.dtype).eps) ** -0.25
    result, before = squares(moments.scatter, moments.form), squares(terms.second, terms.form)
    return ~(
        jnp.all(before <= allowed * result) & jnp.all(terms.present <= allowed * moments.present)
    )
