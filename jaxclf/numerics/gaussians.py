"""Gaussian class laws, factorized for scoring."""

from collections.abc import Callable
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import any_lane, by_device, either, map_tiles, replaceable
from jaxclf.core import Real, Record, reciprocal, safe_sqrt
from jaxclf.numerics.moments import Moments
from jaxclf.numerics.whitening import Whitening


def shrink(covariances: Array, shrinkage: Real) -> Array:
    """(1 - shrinkage) A + shrinkage diag(A)."""
    on_diagonal = np.eye(covariances.shape[-1], dtype=bool)
    on_diagonal = on_diagonal.reshape((1,) * (covariances.ndim - 2) + on_diagonal.shape)
    return jnp.where(on_diagonal, covariances, (1 - shrinkage) * covariances)


class Linear(Record):
    """Gaussian laws with one covariance Σ, whose scores are linear.

    Attributes:
        means: [K, p].
        center: [p], a point amid the rows.
        coefficients: [K, p], Σ⁻¹(μ_k - center).
        log_priors: [K].
        whitening: Σ, factorized, unless it is a multiple of the identity.
    """

    means: Array
    center: Array
    coefficients: Array
    log_priors: Array
    whitening: Any = None

    @classmethod
    def of(cls, moments: Moments, solve: Callable[[Array], Array], log_priors: Array) -> Self:
        """The laws with these means; `solve` multiplies rows by Σ⁻¹."""
        center = moments.reference()
        means = jnp.where(moments.present > 0, moments.mean, center[None])
        return cls(means, center, solve(means - center[None]), log_priors)

    def distances(self, x: Array) -> Array:
        """[n, K] squared Mahalanobis distances to the class means."""
        factor = self.whitening.matrices[0]
        rows, means = ((points - self.center[None]) @ factor.T for points in (x, self.means))
        return jnp.sum((rows[:, None] - means[None]) ** 2, axis=2)

    def axes(self) -> tuple[Array, Array, Array]:
        """The mean under the priors, the discriminant axes as rows, and their spreads.

        Each axis has unit variance within the classes, and its largest entry is positive.
        Its spread is the standard deviation of the class means along it.
        """
        priors, factor = jnp.exp(self.log_priors), self.whitening.matrices[0]
        origin = self.center + priors @ (self.means - self.center[None])
        white = safe_sqrt(priors)[:, None] * (self.means - origin[None]) @ factor.T
        _, spreads, directions = jnp.linalg.svd(white, full_matrices=False)
        count = min(len(priors) - 1, len(origin))
        axes = directions[:count] @ factor
        largest = jnp.take_along_axis(axes, jnp.abs(axes).argmax(axis=1, keepdims=True), axis=1)
        return origin, jnp.where(largest < 0, -axes, axes), spreads[:count]

    def scores(self, x: Array) -> Array:
        """[n, K] log posteriors, up to a constant in each row."""
        distances = jnp.sum(self.coefficients * (self.means - self.center[None]), axis=1)
        biases, far = (self.log_priors - distances / 2)[:, None], any_lane(too_far(distances))

        def linear(x: Array) -> Array:
            return self.coefficients @ (x - self.center[None]).T

        def about_nearest(x: Array) -> Array:
            """Against each row's likeliest class, so that far classes cost no digits."""
            nearest = lax.argmax(linear(x) + biases, 0, np.int32)
            pivots, own = self.means[nearest][:, None], self.coefficients[nearest][:, None]
            d = (x[:, None] - pivots) - (self.means[None] - pivots) / 2
            return jnp.sum((self.coefficients[None] - own) * d, axis=2)

        rows = 4096 // self.means.size + 8
        scores = either(far, lambda: map_tiles(about_nearest, x, rows).T, lambda: linear(x))
        return (scores + jnp.where(far, self.log_priors[:, None], biases)).T


class Quadratic(Record):
    """Gaussian laws with a covariance for each class.

    Attributes:
        means: [K, p].
        center: [p], a point amid the rows.
        whitening: the K covariances, factorized.
        log_priors: [K].
    """

    means: Array
    center: Array
    whitening: Whitening
    log_priors: Array

    def distances(self, x: Array) -> Array:
        """[n, K] squared Mahalanobis distances to the class means."""
        return whitened_distances(self, x)

    def scores(self, x: Array) -> Array:
        """[n, K] log posteriors, up to a constant in each row."""
        return from_distances(self.distances(x) + self.whitening.log_det[None], self.log_priors)


@replaceable
def whitened_distances(laws: Quadratic, x: Array) -> Array:
    """[n, K] |M_k (x - μ_k)|², with M_k the class's whitening matrix."""
    matrices, (k, p) = laws.whitening.matrices, laws.means.shape
    targets = jnp.einsum("kij,kj->ki", matrices, laws.means - laws.center[None])

    def of(x: Array) -> Array:
        white = (matrices.reshape(k * p, p) @ (x - laws.center[None]).T).reshape(k, p, -1)
        return jnp.sum((white - targets[:, :, None]) ** 2, axis=1).T

    return map_tiles(of, x, max(by_device(2**19, 2**27) // (k * p), 512))


@replaceable
def diagonal_distances(x: Array, means: Array, variances: Array, center: Array) -> Array:
    """[n, K] Σ_j (x_j - μ_kj)² / σ²_kj + ln σ²_kj, over the values there are and σ² > 0."""
    precisions, logs = reciprocal(variances), jnp.log(jnp.where(variances > 0, variances, 1))

    def of(x: Array) -> Array:
        usable = ~jnp.isnan(x)[:, None] & (precisions > 0)[None]
        d = jnp.where(usable, x[:, None] - means[None], 0)
        return jnp.where(usable, d**2 * precisions[None] + logs[None], 0).sum(axis=2)

    return map_tiles(of, x, 8192 // max(means.size, 1) + 8)


def too_far(distances: Array) -> Array:
    """Whether class means this far from the center spoil an expanded squared distance."""
    return distances.max() > float(jnp.finfo(distances.dtype).eps) ** -0.5


def from_distances(distances: Array, log_priors: Array) -> Array:
    """Scores from [n, K] generalized distances, finite even where these overflow."""
    capped = jnp.minimum(distances, jnp.finfo(distances.dtype).max / 4)
    return log_priors[None] - capped / 2
