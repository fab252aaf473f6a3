"""Whether float32 had the digits for a factorization. Squaring the rows costs half of them."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import diagonal

_MOST_CANCELLED = 2e4  # terms this much larger than their sum leave it two or three digits
_SEPARATION = 3e-9  # of a column's variance; rounding gives less


class Rounding(NamedTuple):
    """What rounding did to a fit.

    Attributes:
        rough: float64 might give another answer. It is None in float64.
        lost: a column that tells the classes apart was taken for a sum of others.
    """

    rough: Any = None
    lost: Any = np.False_


def of_factors(covariances: Array, factors: Array, offsets: Array) -> Rounding:
    """For the [G, p, p] matrices that `whiten` made of these covariances and [K, p] offsets."""
    if covariances.dtype != np.float32:
        return Rounding()
    variances = diagonal(covariances)
    dropped = (diagonal(factors) == 0) & (variances > 0)
    terms = jnp.sum((factors * jnp.sqrt(variances)[:, None]) ** 2, axis=2)
    unexplained = offsets[None] - (offsets[None] @ factors.mT) @ factors @ covariances
    telling = jnp.max(unexplained**2, axis=1) > _SEPARATION * variances
    return Rounding(jnp.any(dropped | (terms > _MOST_CANCELLED)), jnp.any(dropped & telling))


def of_axes(axes: Array, along: Array, squares: Array) -> Rounding:
    """For [m, p] principal axes, with the sums of squares along them and along the columns."""
    if axes.dtype != np.float32:
        return Rounding()
    terms = axes**2 @ squares
    return Rounding(jnp.any((terms > _MOST_CANCELLED * along) & (terms > 1e-12 * squares.max())))
