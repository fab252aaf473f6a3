"""Inverse Cholesky factors that pass over collinear columns, whatever their units.

LAPACK's factorization would give NaN at the first dependent column.
"""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import replaceable
from jaxclf.core import Record, at, diagonal
from jaxclf.numerics import rounding

_BLOCK = 48  # columns handled one at a time; wider matrices go by matrix products


class Whitening(Record):
    """G covariances, factorized over the same columns.

    Attributes:
        matrices: [G, p, p], lower triangular, with |M d|² = dᵀ Σ⁻¹ d.
        flat: [G] whether a column that was kept has no spread of its own in Σ. It is
            given a tiny variance.
    """

    matrices: Array
    flat: Array

    @property
    def log_det(self) -> Array:
        """[G] ln|Σ| over the columns that were kept."""
        pivots = diagonal(self.matrices)
        return -2 * jnp.log(jnp.where(pivots > 0, pivots, 1)).sum(axis=1)


def whiten(covariances: Array, offsets: Array) -> Whitening:
    """Factorize [G, p, p] covariances of data whose [K, p] class means have these offsets.

    A column is left out if the earlier ones determine it, in every covariance and in
    the offsets. A constant column is such a one.
    """
    variances, between = diagonal(covariances), jnp.max(offsets**2, axis=0, keepdims=True)
    spare = jnp.maximum(variances.max(axis=0, keepdims=True), between)
    variances = jnp.where(variances > 0, variances, jnp.where(spare > 0, spare, 1))
    deviations, offsets = lax.stop_gradient((jnp.sqrt(variances), offsets[None]))
    # Distant classes are drawn in, so that their rounding errors separate nothing.
    offsets /= jnp.maximum(jnp.abs(offsets / deviations[:, None]).max(axis=2, keepdims=True), 1)

    tolerance = float(jnp.finfo(offsets.dtype).eps) ** 0.7 * max(1, variances.shape[1] ** 0.5 / 4)
    return Whitening(*inverse_factors(covariances, offsets, deviations, tolerance))


@replaceable
def inverse_factors(
    matrices: Array, offsets: Array, deviations: Array, tolerance: float
) -> tuple[Array, Array]:
    """The fields of a `Whitening`, given the [G, p] deviations against which rounding counts."""
    factorize = _by_column if matrices.shape[-1] <= _BLOCK else _by_block
    return factorize(matrices, offsets, deviations, tolerance)


def pseudo_inverse(matrix: Array, offsets: Array) -> tuple[Array, rounding.Rounding]:
    """The inverse over the independent columns, with zeros for the others.

    Args:
        offsets: [K, p] rows that it is to multiply, on the scale of the matrix's square root.
    """
    factors = whiten(matrix[None], jnp.zeros_like(matrix[:1])).matrices
    return factors[0].T @ factors[0], rounding.of_factors(matrix[None], factors, offsets)


def _by_column(
    matrices: Array, offsets: Array, deviations: Array, tolerance: float
) -> tuple[Array, Array]:
    """Row j is column j's residual on the earlier columns, scaled to unit variance."""
    g, p, _ = matrices.shape
    rows, flat, done = jnp.zeros((g, 0, 0), matrices.dtype), jnp.zeros(g, bool), 0
    # The first columns involve only a corner of the matrices, which pays when there are several.
    for size in (3 * p // 5, p) if g > 1 and p >= 16 else (p,):
        corner = matrices[:, :size, :size], offsets[..., :size], deviations[:, :size]
        rows = jnp.pad(rows, ((0, 0), (0, size - done), (0, size - done)))
        add = functools.partial(_add_column, *corner, tolerance)
        (rows, flat), done = lax.fori_loop(np.int32(done), np.int32(size), add, (rows, flat)), size
    return rows, flat


def _add_column(
    matrices: Array,
    offsets: Array,
    deviations: Array,
    tolerance: float,
    j: Array,
    done: tuple[Array, Array],
) -> tuple[Array, Array]:
    rows, any_flat = done
    column = at(matrices, j, 1)
    unit = (np.arange(column.shape[1], dtype=np.int32) == j).astype(rows.dtype)[None]
    explained = jnp.einsum("gij,gj->gi", rows, column)
    residual = unit - jnp.einsum("gi,gij->gj", explained, rows)
    variance = jnp.sum(residual * column, axis=1)
    # Rounding errors grow with the terms that cancel in the residual.
    noise = tolerance * jnp.sum((residual * deviations) ** 2, axis=1)
    separation = jnp.max(jnp.einsum("gkj,gj->gk", offsets, residual) ** 2, axis=1)
    flat = variance <= noise
    kept = jnp.any(~flat | (separation > noise))
    row = residual * jnp.where(kept, lax.rsqrt(jnp.maximum(variance, noise)), 0)[:, None]
    rows = lax.dynamic_update_index_in_dim(rows, row, j, 1, allow_negative_indices=False)
    return rows, any_flat | (flat & kept)


def _by_block(
    matrices: Array, offsets: Array, deviations: Array, tolerance: float
) -> tuple[Array, Array]:
    """The same, with the residuals of a block of columns found at once."""
    g, p, _ = matrices.shape
    blocks = -(-p // _BLOCK)
    size = -(-p // blocks)
    extra = blocks * size - p
    matrices = jnp.pad(matrices, ((0, 0), (0, extra), (0, extra)))
    offsets = jnp.pad(offsets, ((0, 0), (0, 0), (0, extra)))
    deviations = jnp.pad(deviations, ((0, 0), (0, extra)), constant_values=1)[:, None]
    identity = jnp.eye(p + extra, dtype=matrices.dtype)[None]

    def add(block: Array, done: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, any_flat = done
        columns, units = (
            lax.dynamic_slice_in_dim(whole, block * size, size, 1) for whole in (matrices, identity)
        )
        residuals = units - (columns @ rows.mT) @ rows
        residuals *= lax.rsqrt(jnp.sum((residuals * deviations) ** 2, axis=2, keepdims=True))
        within = residuals @ matrices @ residuals.mT
        mixture, flat = _by_column(
            within, offsets @ residuals.mT, jnp.ones_like(within[:, 0]), tolerance
        )
        rows = lax.dynamic_update_slice_in_dim(rows, mixture @ residuals, block * size, 1)
        return rows, any_flat | flat

    start = jnp.zeros_like(matrices), jnp.zeros(g, bool)
    rows, flat = lax.fori_loop(np.int32(0), np.int32(blocks), add, start)
    return rows[:, :p, :p], flat
