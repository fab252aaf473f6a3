"""Fits on a long table: in blocks on all the cores, or without masking its rows."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend.device import by_device, on_cpu, workers
from jaxclf.backend.precision import data_precision
from jaxclf.backend.threads import in_threads, over_blocks
from jaxclf.backend.transfer import aligned, on_device, padded
from jaxclf.compose import trimmed
from jaxclf.core import Batch, Classifier, at, pure, sum_over_rows
from jaxclf.data import Data
from jaxclf.fast.from_moments import (
    cancelled,
    features_of,
    form_of,
    needs_only_moments,
    origins,
    state_from,
)
from jaxclf.fast.sums import rows_to_sum
from jaxclf.fast.table_statistics import central_rows, class_members
from jaxclf.fitting import host_batch
from jaxclf.numerics import Sums, squares, sums

_BLOCK_CELLS = 2**20
_WORTH_A_CALL = 5e6  # products of two cells


def fit_by_sums(model: Any, bits: np.ndarray, data: Data, wide: bool) -> Any:
    """The state of a model that needs only moments, from sums about fixed points, which add up."""
    data = data if isinstance(model.final, Classifier) else data.unlabeled()
    (n, p), k = data.x.shape, max(len(data.classes), 1)
    most = max(_BLOCK_CELLS * by_device(1, 32) // (p + k), 256)
    if n < most or wide:
        return None
    if not needs_only_moments(model, whole := host_batch(data), lambda function: function(data)):
        return None
    # The scatter of each class takes K times the work, unless a block holds just one class.
    by_class = form_of(model) == "full" and n * p * p > _WORTH_A_CALL * k
    by_class &= on_cpu() and not data.on_disk
    cached = rows_to_sum("pooled" if by_class else form_of(model), p)
    tile = by_device(min(cached, most), most) // 16 * 16  # so that the blocks stay aligned
    size, central = most // tile * tile, central_rows(data)
    blocks: list[Any] = [slice(first, first + size) for first in range(0, n, size)]
    if by_class:
        members = filter(len, class_members(data))
        blocks = [part for own in members for part in np.array_split(own, -(-len(own) // size))]

    def summed(rows: Any) -> Sums:
        x = aligned(size * p, data.x.dtype).reshape(size, p) if by_class else data.x[rows]
        if by_class:
            data.x.take(padded(rows, size), 0, x, "clip")
        x, y, weight = (padded(each, size) for each in (x, whole.y[rows], whole.weight[rows]))
        block = whole.part(x=x, y=y, weight=weight)
        return jax.device_get(_block_sums(tile, by_class)(model, block, central))

    with data_precision():
        total = functools.reduce(_plus, in_threads(summed, blocks, workers()))
        terms, least = squares(total.second, total.form), np.finfo(data.x.dtype).tiny ** 0.8
        if not np.isfinite(terms).all() or np.any((terms < least) & (total.first != 0)):
            return None  # the squares are out of range, and the model may know better
        state, lost = _from_sums(model, jax.tree.map(lambda a: a[:1], whole), central, total)
        return None if lost else trimmed(model, state)


def _plus(total: Sums, part: Sums) -> Sums:
    return jax.tree.map(lambda a, b: np.add(a, b, dtype=float), total, part)


@functools.cache
def _block_sums(tile: int, one_class: bool) -> Any:
    def of_block(model: Any, block: Batch, central: Array) -> Sums:
        origin, y = origins(model, block, central)[:-1], block.y[0]

        def term(_: None, rows: Batch, first: Array) -> Sums:
            if one_class:
                return sums(features_of(model, rows).unlabeled(), at(origin, y)[None], "pooled")
            return sums(features_of(model, rows), origin, form_of(model))

        total = sum_over_rows(term, None, block, tile)
        if not one_class:
            return total
        own = np.arange(len(origin), dtype=np.int32)[:, None] == y
        kept = total.replace(second=total.second[None], form="full")
        return jax.tree.map(lambda part: jnp.tensordot(own.astype(part.dtype), part, 1), kept)

    return pure(of_block)


@pure
def _from_sums(model: Any, like: Batch, central: Any, total: Sums) -> tuple[Any, Array]:
    moments = total.moments(origins(model, like, central)[:-1])
    return state_from(model, moments, like.levels), cancelled(moments, total)


def found_complete(batch: Batch) -> Batch | None:
    """A look at a long table costs less than masking it. New weights must cause no new trace."""
    traced = any(isinstance(each, jax.core.Tracer) for each in (batch.x, batch.weight))
    if batch.complete or traced or batch.x.size < _BLOCK_CELLS or batch.mesh is not None:
        return None
    if isinstance(batch.x, jax.Array) and len(batch.x.devices()) > 1:
        return None
    x, live = np.asarray(batch.x), np.asarray(batch.weight) > 0
    if not all(over_blocks(lambda block: np.isfinite(x[block]).all(), x)):
        return None
    # Rows that are not masked help to choose origins and units, so the ignored ones must go.
    rows = batch.x if live.all() else on_device(np.where(live[:, None], x, x[live.argmax()]))
    return batch.replace(x=rows, complete=True)
