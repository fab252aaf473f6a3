"""Gaussian class laws, factorized for scoring."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.bayes.base import from_distances, too_far
from jaxclf.core import monomials
from jaxclf.core.arithmetic import safe_sqrt
from jaxclf.core.control import any_lane, apart, either, in_blocks, lane_by_lane, on_cpu
from jaxclf.core.moments import Moments, diagonal
from jaxclf.core.record import Real, Record
from jaxclf.core.whitening import Whitening

_CACHED_CELLS = 2**15  # with more for each, the fits of a study would not fit in the cache together
_WORTH_TERMS = 16  # classes, over all the fits
_MOST_COLUMNS = 64
_LARGEST_TERM = 1e6  # which leaves a distance nine decimals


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
            gaps = (x[:, None] - pivots) - (self.means[None] - pivots) / 2
            return jnp.sum((self.coefficients[None] - own) * gaps, axis=2)

        rows = 4096 // self.means.size + 8
        scores = either(far, lambda: in_blocks(about_nearest, x, rows).T, lambda: linear(x))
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
        if on_cpu() and len(x) * self.means.size > _CACHED_CELLS:
            return lane_by_lane(_distances, together=_on_shared_rows)((self, x))
        return self._distances(x)

    def _distances(self, x: Array) -> Array:
        matrices, (k, p) = self.whitening.matrices, self.means.shape
        targets = jnp.einsum("kij,kj->ki", matrices, self.means - self.center[None])

        def of(x: Array) -> Array:
            white = (matrices.reshape(k * p, p) @ (x - self.center[None]).T).reshape(k, p, -1)
            return jnp.sum((white - targets[:, :, None]) ** 2, axis=1).T

        return in_blocks(of, x, max((2**19 if on_cpu() else 2**27) // (k * p), 512))

    def scores(self, x: Array) -> Array:
        """[n, K] log posteriors, up to a constant in each row."""
        return from_distances(self.distances(x) + self.whitening.log_det[None], self.log_priors)


def _distances(given: tuple[Quadratic, Array]) -> Array:
    return given[0]._distances(given[1])


def _on_shared_rows(lanes: int, batched: Any, given: tuple[Quadratic, Array]) -> Array | None:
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
    coefficients = apart(forms[:, i, j] * np.where(i == j, 1.0, 2.0)[None])

    def of(rows: Array) -> Array:
        return (coefficients @ apart(monomials.terms(rows, "full"))).T

    def expanded() -> Array:
        return in_blocks(of, d, 4 * monomials.rows_at_once(p, "full")).T

    def whitened() -> Array:
        return lax.map(lambda own: own._distances(x).T, laws).reshape(lanes * k, -1)

    # The terms cancel if a class is thin, or far from a row.
    largest = diagonal(forms) @ jnp.append(1.0, jnp.max(d**2, axis=0))
    made = either(any_lane(~(largest.max() < _LARGEST_TERM)), whitened, expanded)
    return jnp.maximum(made, 0).reshape(lanes, k, -1).mT
