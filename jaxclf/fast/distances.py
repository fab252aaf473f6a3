"""Distances and their least, in forms that a CPU does in vectors."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import any_lane, barrier, only_if
from jaxclf.core import at, reciprocal, rows_of
from jaxclf.numerics import FEW_CELLS, lesser, nearest_center

_AT_ONCE = 8  # doubtful rows that are measured exactly


def first_least_by_comparing(values: Array) -> Array | None:
    """XLA's `argmin` takes one value at a time."""
    values, count = lax.stop_gradient(values), len(values)
    if 1 < count <= 12:
        pairs: Any = zip(jnp.unstack(values), np.arange(count, dtype=np.int32), strict=True)
        return barrier(functools.reduce(lesser, pairs)[1])
    if values.size > 2**16:  # a second pass would not find them in the cache
        return None
    values = barrier(values)  # both reductions must see the same digits
    index = lax.broadcasted_iota(np.int32, values.shape, 0)
    return jnp.where(values > values.min(axis=0, keepdims=True), count - 1, index).min(axis=0)


def distances_by_column(x: Array, centers: Array) -> Array | None:
    """With the sum over a few columns written out."""
    if len(x) == 1 or x.shape[1] > 16:
        return None
    return _total((x[:, j, None] - centers[None, :, j]) ** 2 for j in range(x.shape[1]))


def nearest_by_column(x: Array, centers: Array, usable: Array) -> Array | None:
    """With a few centers written out too."""
    (k, p), barred = centers.shape, jnp.where(usable, 0, np.inf).astype(x.dtype)
    if len(x) <= _AT_ONCE or k * p > FEW_CELLS:
        return None
    columns, cells = jnp.unstack(x, axis=1), jnp.unstack(centers.ravel())
    each = (_total((columns[j] - cells[i * p + j]) ** 2 for j in range(p)) for i in range(k))
    pairs = ((own + barred[i], jnp.full(len(x), i, np.int32)) for i, own in enumerate(each))
    return functools.reduce(lesser, pairs)[1]


def _total(terms: Any) -> Array:
    return functools.reduce(jnp.add, terms)


def nearest_by_screening(x: Array, centers: Array, usable: Array) -> Array | None:
    """By a matrix product in float32, with the rows that it leaves in doubt measured exactly."""
    if len(x) <= _AT_ONCE or centers.size <= FEW_CELLS:
        return None
    labels, doubtful = _screened(x, centers, usable)

    def settled() -> Array:
        order = jnp.nonzero(doubtful, size=len(x) + _AT_ONCE, fill_value=0)[0].astype(np.int32)

        def settle(now: tuple[Array, Array]) -> tuple[Array, Array]:
            rows = lax.dynamic_slice_in_dim(order, now[0], _AT_ONCE)
            exact = nearest_center.plain(rows_of(x, rows), centers, usable)
            return now[0] + _AT_ONCE, now[1].at[rows].set(exact)

        count, start = doubtful.sum(dtype=np.int32), (jnp.int32(0), labels)
        return lax.while_loop(lambda now: any_lane(now[0] < count), settle, start)[1]

    return only_if(doubtful.any(), settled, labels)


def _screened(x: Array, centers: Array, usable: Array) -> tuple[Array, Array]:
    """The nearest centers by |c|²/2 - c·x in float32, and marks where rounding could matter."""
    (k, p), origin = centers.shape, at(centers, lax.argmax(usable, 0, np.int32))[None]
    moved = jnp.where(usable[:, None], centers - origin, 0)
    scale = reciprocal(jnp.abs(moved).max())
    moved, rows = ((each * scale).astype(np.float32) for each in (moved, x - origin))
    halves = (moved**2).sum(axis=1) / 2
    moved, rows = barrier((moved, rows))
    scores = jnp.where(usable, halves, np.inf)[:, None] - barrier(moved @ rows.T)
    size = halves.max() + jnp.sqrt(2 * halves.max() * jnp.sum(rows**2, axis=1))
    limit = barrier(scores.min(axis=0) + (8 + p) * np.finfo(np.float32).eps * size)
    numbers = np.arange(k, 2 * k, dtype=np.float32)[:, None]
    marks = jnp.where(scores <= limit[None], numbers, 0).sum(axis=0)
    doubtful = (marks < k) | (marks >= 2 * k)  # no center is close, or several are
    return jnp.where(doubtful, 0, marks - k).astype(np.int32), doubtful
