"""Gaussian class laws, factorized for scoring."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.bayes.base import floored, from_distances
from jaxclf.core.arithmetic import ratio, reciprocal, safe_sqrt
from jaxclf.core.control import rarely
from jaxclf.core.moments import Moments, diagonal
from jaxclf.core.record import Real, Record
from jaxclf.core.whitening import correlations, independent, inverse_factor, ridged, unit_scale


def shrink(covariances: Array, shrinkage: Real) -> Array:
    """(1 - shrinkage) A + shrinkage diag(A)."""
    on_diagonal = np.eye(covariances.shape[-1], dtype=bool)
    on_diagonal = on_diagonal.reshape((1,) * (covariances.ndim - 2) + on_diagonal.shape)
    return jnp.where(on_diagonal, covariances, (1 - shrinkage) * covariances)


class Whitening(Record):
    """G covariances, factorized over the columns that carry information.

    Attributes:
        matrices: [G, p, p], with |M d|² = dᵀ Σ⁻¹ d. Constant and collinear columns are zero.
        log_det: [G] ln|Σ| over the other columns.
        flat: [G] whether some direction has no spread in Σ, though it has in the data.
            Such a direction gets a tiny variance.
        broken: [G] whether even that could not be factorized.
    """

    matrices: Array
    log_det: Array
    flat: Array
    broken: Array

    @classmethod
    def of(cls, covariances: Array, moments: Moments) -> Self:
        """Factorize [G, p, p] covariances of the data that have these moments."""
        variances = floored(diagonal(covariances), moments)
        scale = reciprocal(safe_sqrt(variances))
        inverse = inverse_factor(correlations(covariances, scale))
        regular = independent(inverse).all(axis=1)

        def without_collinear() -> tuple[Array, Array, Array]:
            kept = jnp.where(_informative(covariances, variances, moments)[None], scale, 0)
            reduced = correlations(covariances, kept)
            exact, raised = inverse_factor(jnp.stack([reduced, ridged(reduced)]))
            regular = independent(exact).all(axis=1)
            return jnp.where(regular[:, None, None], exact, raised), kept, regular

        inverse, scale, regular = rarely(~regular.all(), without_collinear, (inverse, scale, regular))
        pivots = diagonal(inverse) * scale
        return cls(
            inverse * scale[:, None, :],
            -2 * jnp.log(jnp.where(pivots > 0, pivots, 1)).sum(axis=1),
            ~regular | jnp.any((scale > 0) & (diagonal(covariances) <= 0), axis=1),
            jnp.any(diagonal(inverse) <= 0, axis=1),
        )


def _informative(covariances: Array, variances: Array, moments: Moments) -> Array:
    """[p] booleans: the columns that earlier ones do not determine, over all rows."""
    offsets = moments.offsets()
    # Distant classes are drawn in, or every column would seem to repeat the first.
    reach = ratio(jnp.abs(offsets), safe_sqrt(variances.mean(axis=0))[None]).max(axis=1)
    offsets = offsets / jnp.maximum(reach, 1)[:, None]
    total = covariances.mean(axis=0) + offsets.T @ offsets / len(offsets)
    inverse = inverse_factor(ridged(correlations(total, unit_scale(total))))
    return independent(inverse) | (diagonal(inverse) <= 0)


class Linear(Record):
    """Gaussian laws with one covariance Σ, whose scores are linear.

    Attributes:
        means: [K, p].
        center: [p], the mean of all rows.
        coefficients: [K, p], Σ⁻¹(μ_k - center).
        log_priors: [K].
    """

    means: Array
    center: Array
    coefficients: Array
    log_priors: Array

    @classmethod
    def of(cls, moments: Moments, coefficients: Array, log_priors: Array) -> Self:
        """The laws with these moments' means. An absent class sits at the center."""
        center = moments.center()
        means = jnp.where(moments.present > 0, moments.mean, center[None])
        return cls(means, center, coefficients, log_priors)

    def scores(self, x: Array) -> Array:
        """[n, K] log posteriors, up to a constant in each row."""
        distances = jnp.sum(self.coefficients * (self.means - self.center[None]), axis=1)
        linear = (x - self.center[None]) @ self.coefficients.T
        scores = linear + (self.log_priors - distances / 2)[None]
        cancels = distances.max() > float(jnp.finfo(x.dtype).eps) ** -0.5
        return rarely(cancels, lambda: self._about(jnp.argmax(scores, axis=1), x), scores)

    def _about(self, nearest: Array, x: Array) -> Array:
        """The scores about each row's nearest mean, where far classes cost no digits."""
        gaps = self.means[:, None] - self.means[None]
        between = jnp.sum((self.coefficients[:, None] - self.coefficients[None]) * gaps, axis=2)
        linear = (x - self.means[nearest]) @ self.coefficients.T
        linear -= jnp.take_along_axis(linear, nearest[:, None], axis=1)
        return linear - between[nearest] / 2 + self.log_priors[None]


class Quadratic(Record):
    """Gaussian laws with a covariance for each class.

    Attributes:
        means: [K, p].
        center: [p], the mean of all rows.
        whitening: the K covariances, factorized.
        log_priors: [K].
    """

    means: Array
    center: Array
    whitening: Whitening
    log_priors: Array

    def distances(self, x: Array) -> Array:
        """[n, K] squared Mahalanobis distances to the class means."""
        matrices, (k, p) = self.whitening.matrices, self.means.shape
        targets = jnp.sum(matrices * (self.means - self.center[None])[:, None], axis=2)
        white = (matrices.reshape(k * p, p) @ (x - self.center[None]).T).reshape(k, p, -1)
        return jnp.sum((white - targets[:, :, None]) ** 2, axis=1).T

    def scores(self, x: Array) -> Array:
        """[n, K] log posteriors, up to a constant in each row."""
        return from_distances(self.distances(x) + self.whitening.log_det[None], self.log_priors)
