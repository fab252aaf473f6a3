"""Inverse Cholesky factors that do not depend on the columns' units."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxclf.core.arithmetic import reciprocal, safe_sqrt
from jaxclf.core.moments import diagonal


def flatness(matrices: Array) -> float:
    """The share of unit variance below which a direction counts as having no spread."""
    return float(jnp.finfo(matrices.dtype).eps) ** 0.7 * max(1, matrices.shape[-1] ** 0.5 / 4)


def correlations(covariances: Array, scale: Array) -> Array:
    """Multiply rows and columns by `scale`, and put ones on the diagonal.

    A scale of zero takes a column out: it is then correlated with no other.
    """
    scaled = covariances * scale[..., :, None] * scale[..., None, :]
    return jnp.where(_identity(scaled) > 0, 1, scaled)


@jax.custom_jvp
def inverse_factor(matrices: Array) -> Array:
    """The lower triangular M with M A Mᵀ = I, or zeros if A is not positive definite."""
    factor = lax.linalg.cholesky(matrices, symmetrize_input=False)
    inverse = lax.linalg.triangular_solve(factor, _identity(matrices), left_side=True, lower=True)
    return jnp.where(jnp.isfinite(inverse), inverse, 0)


@inverse_factor.defjvp
def _differentiate(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # Written out so that a failed factorization has the gradient zero, not NaN.
    inverse = inverse_factor(*primals)
    change = inverse @ tangents[0] @ inverse.mT
    return inverse, -(jnp.tril(change) - _identity(change) * change / 2) @ inverse


def ridged(matrices: Array) -> Array:
    """Correlations with just enough on the diagonal to outweigh rounding errors."""
    return matrices + flatness(matrices) / 8 * _identity(matrices)


def independent(inverse: Array) -> Array:
    """[..., p] booleans: which columns have spread that the earlier ones do not explain.

    Row j of the inverse factor of a correlation matrix is the direction of column j's
    residual, and its squared length is the reciprocal of the variance along it.
    """
    length = jnp.sum(inverse**2, axis=-1)
    return (length > 0) & (length < 1 / flatness(inverse))


def unit_scale(matrices: Array) -> Array:
    """The reciprocal standard deviations; zero for a column without spread."""
    return reciprocal(safe_sqrt(diagonal(matrices)))


def _identity(like: Array) -> Array:
    return jnp.broadcast_to(jnp.eye(like.shape[-1], dtype=like.dtype), like.shape)
