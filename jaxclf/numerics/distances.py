"""Squared distances, and the nearest centers or rows, without n × k numbers in memory."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import barrier, by_device, map_rows, replaceable
from jaxclf.core import at, first_least, put

FEW_CELLS = 160  # of a codebook


@replaceable
def squared_distances(x: Array, centers: Array) -> Array:
    """[n, k], from the differences themselves, so that nothing cancels."""
    return map_rows(lambda x: jnp.sum((x[:, None] - centers[None]) ** 2, axis=2), x, centers.size)


def distances_to(x: Array, point: Array) -> Array:
    """[n] squared distances to one point."""
    return squared_distances(x, point[None])[:, 0]


def rows_at_once(k: int, p: int) -> int:
    """How many rows to hold beside k centers of p columns. With many, all must stay in a cache."""
    on_a_cpu = 2**21 // p if k * p <= FEW_CELLS else int(np.clip(2**21 // (k + p), 256, 4096))
    return by_device(on_a_cpu, 2**26 // (k + p))


@replaceable
def nearest_center(x: Array, centers: Array, usable: Array) -> Array:
    """[n] the index of the nearest usable center. Ties go to the first."""
    return first_least(jnp.where(usable[None], squared_distances(x, centers), np.inf).T)


def least_distances(x: Array, centers: Array, usable: Array) -> tuple[Array, Array]:
    """[n] the squared distance to the nearest usable center, and its index."""

    def compare(j: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        new = jnp.where(at(jnp.asarray(usable), j), distances_to(x, at(centers, j)), np.inf)
        return lesser(best, (new, j))

    none = jnp.full(len(x), np.inf, x.dtype), jnp.zeros(len(x), np.int32)
    return lax.fori_loop(np.int32(0), np.int32(len(centers)), compare, none)


def lesser(a: tuple[Array, Any], b: tuple[Array, Any]) -> tuple[Array, Array]:
    """Of two pairs of values and indices, the lesser values and theirs. A tie goes to `a`."""
    return jnp.minimum(a[0], b[0]), jnp.where(b[0] < a[0], b[1], a[1])


def nearest_rows(distances: Array, k: int) -> tuple[Array, Array]:
    """The indices of the k least of [n] distances in rising order, and those distances.

    The rows stand in √n blocks, and only the block of a row that is taken is read again.
    """
    width = math.isqrt(len(distances) - 1) + 1
    padding = 0, -len(distances) % width
    blocks = jnp.pad(distances, padding, constant_values=np.inf).reshape(-1, width)

    def take_next(now: tuple[Array, Array], _: None) -> tuple[Any, tuple[Array, Array]]:
        (blocks, least), i = now, first_least(now[1])
        j = first_least(block := at(blocks, i))
        rest = barrier(put(block, j, np.array(np.inf, distances.dtype)))
        return (put(blocks, i, rest), put(least, i, rest.min())), (i * width + j, at(least, i))

    return lax.scan(take_next, (blocks, blocks.min(axis=1)), length=k)[1]


def least_by_class(distances: Array, labels: Array, k: int) -> Array:
    """[n, k] the least of [n, m] distances to points with each label."""
    # A minimum's gradient compares it with its terms, which must not be worked out twice.
    return (
        jnp.full((k, len(distances)), np.inf, distances.dtype)
        .at[labels]
        .min(barrier(distances.T))
        .T
    )
