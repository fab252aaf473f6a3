"""Rows as their terms 1, dᵢ and dᵢdⱼ, so that one matrix product serves many fits."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import barrier, by_device
from jaxclf.core import Batch, at, put, rows_of
from jaxclf.fast.sums import class_tiles
from jaxclf.numerics import Form, Sums


def count(columns: int, form: Form) -> int:
    """The terms of a row."""
    return 1 + columns + (columns if form == "diagonal" else columns * (columns + 1) // 2)


def tile_rows(columns: int, form: Form) -> int:
    """How many rows' terms to hold. On a CPU they stay in the cache."""
    return max(by_device(2**16, 2**24) // count(columns, form), 128)


def of_rows(d: Array, form: Form) -> Array:
    """[count, n] from [n, p] rows: 1, each dᵢ, and dᵢdⱼ for i ≤ j, or for i = j if diagonal."""
    p, columns = d.shape[1], barrier(jnp.pad(d.T, ((1, 0), (0, 0)), constant_values=1))
    if form == "diagonal":
        return jnp.vstack([columns, columns[1:] ** 2])
    i, j = np.triu_indices(p + 1)
    return rows_of(columns, i) * rows_of(columns, j)


def reweighted(batch: Batch, origin: Array, form: Form, weights: Array) -> Sums:
    """The sums of the rows under each of [fits, n] weights, about one origin for each class."""
    (fits, _), (k, p) = weights.shape, origin.shape
    has_gaps = form == "diagonal" and not batch.complete
    (tiles, used), weights = class_tiles(batch, tile_rows(p, form)), barrier(weights.T)
    own = count(p, form) + p * has_gaps if form != "pooled" else 1 + p  # the terms kept by class

    def add(i: Array, totals: tuple[Array, Array]) -> tuple[Array, Array]:
        rows = at(tiles, i)
        tile = batch.take(rows)
        d, y = tile.x - at(origin, tile.y[0])[None], tile.y[0]
        each = of_rows(jnp.where(jnp.isnan(d), 0, d) if has_gaps else d, form)
        each = jnp.vstack([each, (~jnp.isnan(d)).T.astype(d.dtype)]) if has_gaps else each
        factors = jnp.where(rows[:, None] >= 0, rows_of(weights, jnp.maximum(rows, 0)), 0)
        part = barrier(each) @ barrier(factors)
        return put(totals[0], y, at(totals[0], y) + part[:own]), totals[1] + part[own:]

    shapes = (k, own, fits), (max(count(p, form) - own, 0), fits)
    none = tuple(jnp.zeros(shape, origin.dtype) for shape in shapes)
    by_class, pooled = lax.fori_loop(np.int32(0), used, add, none)
    size, first, second = jnp.split(by_class, [1, 1 + p], axis=1)
    present = size
    if form == "diagonal":
        second, present = second[:, :p], second[:, p:] if has_gaps else jnp.tile(size, (1, p, 1))
    else:
        position = np.zeros((p, p), np.int32)
        position[np.triu_indices(p)] = np.arange(p * (p + 1) // 2)
        second = (pooled if form == "pooled" else second)[..., np.maximum(position, position.T), :]
    total = Sums(size[:, 0], present, first, second, form)
    return jax.tree.map(lambda part: jnp.moveaxis(part, -1, 0), total)
