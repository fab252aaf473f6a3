"""Fits that need only sums over the rows, which are taken about fixed points and so add up."""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.compiling import compiler_options
from jaxclf.core.control import at, on_cpu
from jaxclf.core.handover import Window, padded
from jaxclf.core.model import Classifier
from jaxclf.core.moments import Sums, squares, sums, tile_for
from jaxclf.core.precision import cast
from jaxclf.core.purity import pure
from jaxclf.core.threads import in_threads, workers
from jaxclf.fitting import checks
from jaxclf.fitting.data import Data
from jaxclf.fitting.survey import Survey

_BLOCK_CELLS = 2**20
_WORTH_A_CALL = 5e6  # products of two cells


def origins(model: Any, batch: Batch, central: Array) -> Array:
    """The central rows as the model's features."""
    rows = batch.replace(x=central, y=None, weight=None)
    return jnp.nan_to_num(model.features(rows).x)


def sums_of(model: Any, batch: Batch, central: Any) -> Sums:
    """The sums of the model's features about those origins."""
    return sums(model.features(batch), origins(model, batch, central)[:-1], model.form)


def large_fit(model: Any, data: Data) -> Any:
    """The state from a table read in blocks on all the cores; None if that is not the way."""
    data = data if isinstance(model.final, Classifier) else data.unlabeled()
    (n, p), classes, survey = data.x.shape, max(len(data.classes), 1), Survey(data)
    rows = max(_BLOCK_CELLS * (1 if on_cpu() else 32) // (p + classes), 256)
    if n < rows or not survey.moments_suffice(model, whole := checks.host_batch(data)):
        return None
    # The scatter of each class takes K times the work, unless a block holds just one class.
    by_class = model.form == "full" and n * p * p > _WORTH_A_CALL * classes
    by_class &= on_cpu() and data.x.flags.c_contiguous and not data.on_disk
    tile = min(tile_for("pooled" if by_class else model.form, p), rows) if on_cpu() else rows
    size, like = rows // tile * tile, jax.tree.map(lambda each: each[:1], whole)
    model, origin = cast(model, data.x.dtype), _class_origins(model, like, survey.central_rows)
    cuts: Any = _by_class(survey, size) if by_class else Window.cuts(data.x, size // tile, tile)

    def block(cut: Any) -> Sums:
        y, weight = (padded(each[cut], size) for each in (whole.y, whole.weight))
        x = (Window.gathered if by_class else Window.of)(data.x, cut, size // tile, tile)
        return jax.device_get(_block_sums(by_class)(model, like, origin, x, y, weight))

    for _ in range(3):  # a second pass is needed only if an origin was far from its class's mean
        parts = in_threads(block, cuts, workers())
        if by_class:
            total = _stacked(parts, [data.labels[cut[0]] for cut in cuts], *origin.shape)
        else:
            total = functools.reduce(_plus, parts)
        terms, least = squares(total.second, total.form), np.finfo(data.x.dtype).tiny ** 0.8
        if not np.isfinite(terms).all() or np.any((terms < least) & (total.first != 0)):
            return None  # the squares are out of range, and the model may know better
        state, origin, cancelled = _from_sums(model, like, origin, total)
        if not cancelled:
            break
    return state


def _by_class(survey: Survey, size: int) -> list[Any]:
    """Blocks of at most so many rows of one class."""
    members = filter(len, survey.members())
    return [block for own in members for block in np.array_split(own, -(-len(own) // size))]


def _stacked(parts: Iterable[Sums], owners: list[int], k: int, p: int) -> Sums:
    """The sums of all the classes, from those of such blocks."""
    zeros: Any = np.zeros
    total = Sums(zeros(k), zeros((k, 1)), zeros((k, p)), zeros((k, p, p)), "full")
    for owner, part in zip(owners, parts, strict=True):
        for each, more in zip(jax.tree.leaves(total), jax.tree.leaves(part), strict=True):
            each[owner, None] += more
    return total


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
def _block_sums(one_class: bool) -> Any:
    def over_tiles(
        model: Any, like: Batch, origin: Array, x: Window, y: Array, weight: Array
    ) -> Sums:
        def of(i: Array, rows: Array) -> Sums:
            own = {"y": at(y.reshape(x.shape[:2]), i), "weight": at(weight.reshape(x.shape[:2]), i)}
            tile = like.replace(x=rows, **like.promises, **own)
            if one_class:
                return sums(model.features(tile).unlabeled(), at(origin, y[0])[None], "pooled")
            return sums(model.features(tile), origin, model.form)

        with jax.default_matmul_precision("highest"):
            one = jax.eval_shape(of, np.int32(0), jax.ShapeDtypeStruct(x.shape[1:], origin.dtype))
            none = jax.tree.map(jnp.zeros_like, one)
            return x.fold(lambda total, *tile: jax.tree.map(jnp.add, total, of(*tile)), none)

    return jax.jit(over_tiles, compiler_options=compiler_options("products"))
