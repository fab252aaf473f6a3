"""Squared distances to a codebook, and the nearest center, without n × k numbers in memory."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import lesser, reciprocal
from jaxclf.core.control import any_lane, apart, at, in_blocks, on_cpu, rows_of
from jaxclf.core.model import Coder

_WRITTEN_OUT = 160  # terms of a sum, up to which one fused loop over the rows beats a product
_AT_ONCE = 8  # doubtful rows that are measured exactly


def rows_at_once(k: int, p: int) -> int:
    """How many rows to assign at a time."""
    if not on_cpu():
        return 2**26 // (k + p)
    return 2**21 // p if k * p <= _WRITTEN_OUT else int(np.clip(2**21 // (k + p), 256, 4096))


def squared_distances(x: Array, centers: Array) -> Array:
    """[n, k], from the differences themselves, so that nothing cancels."""
    if len(x) > 1 and x.shape[1] <= 16:
        return _total((x[:, j, None] - centers[None, :, j]) ** 2 for j in range(x.shape[1]))
    rows = 2**20 // centers.size
    return in_blocks(lambda x: ((x[:, None] - centers[None]) ** 2).sum(axis=2), x, rows)


def _total(terms: Any) -> Array:
    return functools.reduce(jnp.add, terms)


def gaps_to(x: Array, center: Array) -> Array:
    """[n] squared distances to one point."""
    return squared_distances(x, center[None])[:, 0]


def least_gaps(x: Array, centers: Array, usable: Array) -> tuple[Array, Array]:
    """[n] the squared distance to the nearest usable center and its index, center by center."""
    usable = jnp.asarray(usable)

    def compare(j: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        return lesser(best, (jnp.where(usable[j], gaps_to(x, at(centers, j)), np.inf), j))

    none = jnp.full(len(x), np.inf, x.dtype), jnp.zeros(len(x), np.int32)
    return lax.fori_loop(np.int32(0), np.int32(len(centers)), compare, none)


def nearest(x: Array, centers: Array, usable: Array) -> Array:
    """[n] the index of the nearest usable center, for a tile of rows. Ties go to the first."""
    (k, p), barred = centers.shape, jnp.where(usable, 0, np.inf).astype(x.dtype)
    x, centers = lax.stop_gradient((x, centers))
    if len(x) <= _AT_ONCE:
        return lax.argmin(squared_distances(x, centers) + barred[None], 1, np.int32)
    if k * p <= _WRITTEN_OUT:
        columns, cells = lax.unstack(x, axis=1), lax.unstack(centers.ravel())
        each = (
            barred[i] + _total((columns[j] - cells[i * p + j]) ** 2 for j in range(p))
            for i in range(k)
        )
        pairs = ((gaps, jnp.full(len(x), i, np.int32)) for i, gaps in enumerate(each))
        return functools.reduce(lesser, pairs)[1]
    labels, doubtful = _screened(x, centers, jnp.asarray(usable))

    def settled() -> Array:
        order = jnp.nonzero(doubtful, size=len(x) + _AT_ONCE, fill_value=0)[0].astype(np.int32)

        def settle(now: tuple[Array, Array]) -> tuple[Array, Array]:
            rows = lax.dynamic_slice_in_dim(order, now[0], _AT_ONCE)
            gaps = squared_distances(rows_of(x, rows), centers) + barred[None]
            return now[0] + _AT_ONCE, now[1].at[rows].set(lax.argmin(gaps, 1, np.int32))

        count = doubtful.sum(dtype=np.int32)
        return lax.while_loop(lambda now: any_lane(now[0] < count), settle, (jnp.int32(0), labels))[
            1
        ]

    return lax.cond(any_lane(doubtful.any()), settled, lambda: labels)


def _screened(x: Array, centers: Array, usable: Array) -> tuple[Array, Array]:
    """The nearest centers by |c|²/2 - c·x in float32, and marks where rounding could matter."""
    (k, p), origin = centers.shape, at(centers, lax.argmax(usable, 0, np.int32))[None]
    moved = jnp.where(usable[:, None], centers - origin, 0)
    scale = reciprocal(jnp.abs(moved).max())
    moved, rows = ((each * scale).astype(np.float32) for each in (moved, x - origin))
    halves = (moved**2).sum(axis=1) / 2
    moved, rows = apart((moved, rows))
    scores = jnp.where(usable, halves, np.inf)[:, None] - apart(moved @ rows.T)
    size = halves.max() + jnp.sqrt(2 * halves.max() * jnp.sum(rows**2, axis=1))
    limit = apart(scores.min(axis=0) + (8 + p) * np.finfo(np.float32).eps * size)
    marks = jnp.where(scores <= limit[None], np.arange(k, 2 * k, dtype=np.float32)[:, None], 0).sum(
        0
    )
    doubtful = (marks < k) | (marks >= 2 * k)  # no center is close, or several are
    return jnp.where(doubtful, 0, marks - k).astype(np.int32), doubtful


class Quantizer(Coder):
    """A model that replaces each row by the nearest of `state.centers`, its codebook."""

    @property
    def invariances(self) -> frozenset[str]:
        return frozenset({"origin", "scale"})

    def usable(self, state: Any) -> Array:
        """[k] marks on the centers that may win a row."""
        return self.in_use(len(state.centers))

    def predict(self, state: Any, x: Array) -> Array:
        """[n] the index of the nearest center. Ties go to the first."""
        return Quantizer.encode(self, state, x)

    def encode(self, state: Any, x: Array) -> Array:
        centers, usable = state.centers, self.usable(state)
        # A column on which the centers agree cannot decide, but it could drown the others.
        decides = jnp.any(usable[:, None] & (centers != centers[:1]), axis=0, keepdims=True)

        def assign(rows: Array) -> Array:
            return nearest(jnp.where(decides, rows, centers[:1]), centers, usable)

        return in_blocks(assign, x, rows_at_once(*centers.shape))

    def decode(self, state: Any, codes: Array) -> Array:
        return state.centers[codes.astype(np.int32)]

    def distances(self, state: Any, x: Array) -> Array:
        """[n, k] squared distances to the centers; infinite for one that is not in use."""
        return jnp.where(self.usable(state)[None], squared_distances(x, state.centers), np.inf)
