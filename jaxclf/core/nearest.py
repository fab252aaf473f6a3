"""Squared distances to a codebook, and the nearest center, without n × k numbers in memory."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.control import any_lane, at, in_blocks, on_cpu
from jaxclf.core.model import Coder

_WRITTEN_OUT = 160  # terms of a sum, up to which one fused loop over the rows beats a product
_GROUP = 8  # centers compared at once


def tile_rows(k: int, p: int) -> int:
    """How many rows to assign at a time."""
    if not on_cpu():
        return 2**26 // (k + p)
    return 2**21 // p if k * p <= _WRITTEN_OUT else max(3 * 2**17 // (k + p), 256)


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
        return _lesser(best, (jnp.where(usable[j], gaps_to(x, at(centers, j)), np.inf), j))

    none = jnp.full(len(x), np.inf, x.dtype), jnp.zeros(len(x), np.int32)
    return lax.fori_loop(np.int32(0), np.int32(len(centers)), compare, none)


def _lesser(a: tuple[Array, Any], b: tuple[Array, Any]) -> tuple[Array, Array]:
    return jnp.minimum(a[0], b[0]), jnp.where(b[0] < a[0], b[1], a[1])


def nearest(x: Array, centers: Array, usable: Array) -> Array:
    """[n] the index of the nearest usable center, for a tile of rows. Ties go to the first."""
    (k, p), barred = centers.shape, jnp.where(usable, 0, np.inf).astype(x.dtype)
    x, centers = lax.stop_gradient((x, centers))
    if len(x) <= 8:
        return lax.argmin(squared_distances(x, centers) + barred[None], 1, np.int32)
    if k * p <= _WRITTEN_OUT:
        columns, cells = lax.unstack(x, axis=1), lax.unstack(centers.ravel())
        each = (
            barred[i] + _total((columns[j] - cells[i * p + j]) ** 2 for j in range(p))
            for i in range(k)
        )
        return _least([(gaps, jnp.full(len(x), i, np.int32)) for i, gaps in enumerate(each)])[1]
    origin = at(centers, lax.argmax(jnp.asarray(usable), 0, np.int32))[None]
    moved = jnp.where(usable[:, None], centers - origin, 0)
    halves = (moved**2).sum(axis=1) / 2
    # The expansion |c|² - 2 c·x cannot tell apart centers that are close beside their spread.
    apart = halves[:, None] + halves[None] - moved @ moved.T + barred[:, None] + barred[None]
    crowded = (apart < 1e3 * float(jnp.finfo(x.dtype).eps) * halves.max()) & ~np.eye(k, dtype=bool)
    return lax.cond(
        any_lane(crowded.any()),
        lambda: least_gaps(x, centers, usable)[1],
        lambda: _first_least((halves + barred)[:, None] - moved @ (x - origin).T),
    )


def _least(pairs: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    return functools.reduce(_lesser, pairs)


def _first_least(scores: Array) -> Array:
    """The argmin down [k, n] scores, in groups whose comparisons fuse into one vector loop."""
    index = lax.broadcasted_iota(np.int32, scores.shape, 0)
    while len(scores) > 1:
        size = min(_GROUP, len(scores))
        extra = ((0, -len(scores) % size), (0, 0))
        groups = (
            lax.unstack(array.reshape(-1, size, array.shape[1]), axis=1)
            for array in (jnp.pad(scores, extra, constant_values=np.inf), jnp.pad(index, extra))
        )
        scores, index = _least(list(zip(*groups, strict=True)))
    return index[0]


def class_sums(values: Array, labels: Array, k: int) -> Array:
    """[k, m] the sums of [n, m] values by label."""
    if not on_cpu() or len(values) == 1:  # elsewhere a scatter adds in no fixed order
        return (np.arange(k, dtype=np.int32)[:, None] == labels[None]).astype(values.dtype) @ values
    return lax.scatter_add(
        jnp.zeros((k, values.shape[1]), values.dtype),
        labels[:, None],
        values[:, None],
        lax.ScatterDimensionNumbers((1, 2), (), (0,)),
        mode="promise_in_bounds",
    )


def rows_of(table: Array, index: Array) -> Array:
    """The table's rows at indices that are known to be in range."""
    return jnp.asarray(table).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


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

        return in_blocks(assign, x, tile_rows(*centers.shape))

    def decode(self, state: Any, codes: Array) -> Array:
        return state.centers[codes.astype(np.int32)]

    def distances(self, state: Any, x: Array) -> Array:
        """[n, k] squared distances to the centers; infinite for one that is not in use."""
        return jnp.where(self.usable(state)[None], squared_distances(x, state.centers), np.inf)
