"""Fits that need only sums over the rows, which are taken about fixed points and so add up."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.axes import Projector, is_wide
from jaxclf.core.batch import Batch
from jaxclf.core.compiling import compiler_options
from jaxclf.core.control import at, on_cpu
from jaxclf.core.handover import Window, padded
from jaxclf.core.host_rows import extremes
from jaxclf.core.model import Classifier, pure
from jaxclf.core.moments import Sums, squares, sums, tile_for
from jaxclf.core.pipeline import Pipeline
from jaxclf.core.precision import cast
from jaxclf.core.threads import in_threads, workers
from jaxclf.fitting import checks
from jaxclf.fitting.data import Data

_BLOCK_CELLS = 2**20


def applies(model: Any, data: Data, batch: Batch) -> bool:
    """Whether the model's fit on these data depends on nothing but their moments."""
    if isinstance(model, Pipeline):
        return model.collapses(batch) and squares_in_range(data)
    if isinstance(model, Projector) and is_wide(*data.x.shape):
        return False
    return getattr(model, "needs_only_moments", False)


def squares_in_range(data: Data) -> bool:
    """Whether moments can be had without a scaler, which keeps squares from overflowing."""
    size = np.abs(extremes(data.x)).max(axis=0)
    limit = np.finfo(data.x.dtype).max ** 0.25
    return not np.any((size > limit) | ((size > 0) & (size < 1 / limit)))


def central_rows(data: Data) -> np.ndarray:
    """[K + 1, p] medians of some rows of each class, then of all classes.

    A median is near the mean, and is exact for a constant column.
    """
    x, live, classes = data.x, np.flatnonzero(data.weight), max(len(data.classes), 1)
    y, sample = data.labels[live].astype(np.int16), 15
    order = live[np.argsort(y, kind="stable")]
    sizes = np.bincount(y, minlength=classes)[:, None]
    picks = np.cumsum(sizes)[:, None] - sizes + sizes * (2 * np.arange(sample) + 1) // (2 * sample)
    medians = _median(x[order[np.minimum(picks, len(y) - 1)]])
    return np.concatenate([medians, _median(medians[None])])


def _median(stacks: np.ndarray) -> np.ndarray:
    middle = np.sum(~np.isnan(stacks), axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(stacks, axis=1), middle, axis=1)[:, 0]  # NaN sorts last


def origins(model: Any, batch: Batch, central: Array) -> Array:
    """The central rows as the model's features."""
    rows = batch.replace(x=central, y=None, weight=None)
    return jnp.nan_to_num(model.features(rows).x)


def sums_of(model: Any, batch: Batch, central: Array) -> Sums:
    """The sums of the model's features about those origins."""
    return sums(model.features(batch), origins(model, batch, central)[:-1], model.form)


def large_fit(model: Any, data: Data) -> Any:
    """The state from a table read in blocks on all the cores; None if that is not the way."""
    data = data if isinstance(model.final, Classifier) else data.unlabeled()
    (n, p), classes = data.x.shape, max(len(data.classes), 1)
    rows = max(_BLOCK_CELLS * (1 if on_cpu() else 32) // (p + classes), 256)
    if n < rows or not applies(model, data, whole := checks.host_batch(data)):
        return None
    tile = min(tile_for(model.form, p), rows) if on_cpu() else rows
    size, like = rows // tile * tile, jax.tree.map(lambda each: each[:1], whole)
    model, origin = cast(model, data.x.dtype), _class_origins(model, like, central_rows(data))

    cuts = Window.cuts(data.x, size // tile, tile)

    def block(cut: slice) -> Sums:
        y, weight = (padded(each[cut], size) for each in (whole.y, whole.weight))
        x = Window.of(data.x, cut, size // tile, tile)
        return jax.device_get(_block_sums()(model, like, origin, x, y, weight))

    for _ in range(3):  # a second pass is needed only if an origin was far from its class's mean
        total = functools.reduce(_plus, in_threads(block, cuts, workers()))
        terms, least = squares(total.second, total.form), np.finfo(data.x.dtype).tiny ** 0.8
        if not np.isfinite(terms).all() or np.any((terms < least) & (total.first != 0)):
            return None  # the squares are out of range, and the model may know better
        state, origin, cancelled = _from_sums(model, like, origin, total)
        if not cancelled:
            break
    return state


def _plus(total: Sums, part: Sums) -> Sums:
    return jax.tree.map(lambda a, b: np.add(a, b, dtype=float), total, part)


@pure
def _class_origins(model: Any, like: Batch, central: Any) -> Array:
    return origins(model, like, central)[:-1]


@pure
def _from_sums(model: Any, like: Batch, origin: Array, total: Sums) -> tuple[Any, Array, Array]:
    moments = total.moments(origin)
    return model.from_moments(moments, like.levels), moments.mean, moments.cancelled(total)


@functools.cache
def _block_sums() -> Any:
    def over_tiles(
        model: Any, like: Batch, origin: Array, x: Window, y: Array, weight: Array
    ) -> Sums:
        def of(i: Array, rows: Array) -> Sums:
            own = {"y": at(y.reshape(x.shape[:2]), i), "weight": at(weight.reshape(x.shape[:2]), i)}
            tile = like.replace(x=rows, **like.promises, **own)
            return sums(model.features(tile), origin, model.form)

        with jax.default_matmul_precision("highest"):
            one = jax.eval_shape(of, np.int32(0), jax.ShapeDtypeStruct(x.shape[1:], origin.dtype))
            none = jax.tree.map(jnp.zeros_like, one)
            return x.fold(lambda total, *tile: jax.tree.map(jnp.add, total, of(*tile)), none)

    return jax.jit(over_tiles, compiler_options=compiler_options("products"))
