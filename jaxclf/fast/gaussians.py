"""Gaussian classes factorized and scored by matrix products."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import any_lane, barrier, either, lane_by_lane, map_tiles
from jaxclf.core import diagonal, reciprocal
from jaxclf.fast import terms
from jaxclf.numerics.gaussians import Quadratic, diagonal_distances, too_far, whitened_distances
from jaxclf.numerics.whitening import inverse_factors

_CACHED_CELLS = 2**15  # with more for each, the fits of a study would not fit in the cache together
_WORTH_TERMS = 16  # classes, over all the fits
_MOST_COLUMNS = 64
_LARGEST_TERM = 1e6  # which leaves a distance nine decimals


def distances_fit_by_fit(laws: Quadratic, x: Array) -> Array | None:
    """Under `vmap` one fit after another, or all from the terms of rows that they share."""
    if len(x) * laws.means.size <= _CACHED_CELLS:
        return None
    return lane_by_lane(_plain_distances, together=_by_terms)((laws, x))


def _plain_distances(given: tuple[Quadratic, Array]) -> Array:
    return whitened_distances.plain(*given)


def _by_terms(lanes: int, batched: Any, given: tuple[Quadratic, Array]) -> Array | None:
    """The distances of many fits, as one product of their coefficients with the rows' terms."""
    (laws, x), (laws_vary, x_varies), (k, p) = given, batched, given[0].means.shape[-2:]
    pays = lanes * k >= _WORTH_TERMS and p <= _MOST_COLUMNS
    if x_varies or laws_vary.center or x.dtype != np.float64 or not pays:
        return None

    def for_each(leaf: Array, varies: bool) -> Array:
        return leaf if varies else jnp.broadcast_to(leaf, (lanes, *leaf.shape))

    laws = jax.tree.map(for_each, laws, laws_vary)
    matrices, center = laws.whitening.matrices.reshape(-1, p, p), laws.center[0]
    targets = jnp.einsum("gij,gj->gi", matrices, laws.means.reshape(-1, p) - center[None])
    affine = jnp.concatenate([-targets[:, :, None], matrices], axis=2)
    forms, d = affine.mT @ affine, x - center[None]
    i, j = np.triu_indices(p + 1)
    coefficients = barrier(forms[:, i, j] * np.where(i == j, 1.0, 2.0)[None])

    def of(rows: Array) -> Array:
        return (coefficients @ barrier(terms.of_rows(rows, "full"))).T

    def expanded() -> Array:
        return map_tiles(of, d, 4 * terms.tile_rows(p, "full")).T

    def whitened() -> Array:
        return lax.map(lambda own: whitened_distances.plain(own, x).T, laws).reshape(lanes * k, -1)

    # The terms cancel if a class is thin, or far from a row.
    largest = diagonal(forms) @ jnp.append(1.0, jnp.max(d**2, axis=0))
    made = either(any_lane(~(largest.max() < _LARGEST_TERM)), whitened, expanded)
    return jnp.maximum(made, 0).reshape(lanes, k, -1).mT


def expanded_distances(x: Array, means: Array, variances: Array, center: Array) -> Array | None:
    """With the squares multiplied out, unless a value is missing or distant classes cancel."""
    if not means.size:
        return None
    precisions, logs = reciprocal(variances), jnp.log(jnp.where(variances > 0, variances, 1))
    d, offsets = x - center[None], means - center[None]
    reach = jnp.sum(precisions * offsets**2, axis=1)
    expanded = precisions @ (d**2).T - (2 * precisions * offsets) @ d.T
    return either(
        any_lane(too_far(reach) | ~jnp.isfinite(expanded.sum())),
        lambda: diagonal_distances.plain(x, means, variances, center).T,
        lambda: expanded + (reach + logs.sum(axis=1))[:, None],
    ).T


def factors_by_lapack(matrices: Array, offsets: Array, deviations: Array, tolerance: float) -> Any:
    """Those of wide matrices in which all but the constant columns are far from being determined.

    They go one at a time, as on JAX 0.10 the batched form deadlocks when two programs run it.
    """
    if matrices.shape[-1] < 512:  # with fewer columns, its threads cost what it saves
        return None
    identity = jnp.eye(matrices.shape[-1], dtype=matrices.dtype)

    def plain(given: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        return inverse_factors.plain(*given, tolerance)

    def quick(given: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        constant = ~diagonal(given[0]).any(axis=0) & ~given[1].any(axis=(0, 1))

        def factor(matrix: Array, unit: Array) -> tuple[Array, Array]:
            scaled = jnp.where(constant[None], identity, matrix / unit[None] / unit[:, None])
            lower = lax.linalg.cholesky(scaled, symmetrize_input=False)
            rows = lax.linalg.triangular_solve(lower, identity, left_side=True, lower=True)
            noise = tolerance * jnp.sum(rows**2, axis=1).max()
            return jnp.where(constant[None], 0, rows / unit[None]), noise < 0.1

        rows, clear = lax.map(lambda own: factor(*own), given[::2])
        return lax.cond(clear.all(), lambda: (rows, ~clear), lambda: plain(given))

    return lane_by_lane(quick, plain)((matrices, offsets, deviations))
