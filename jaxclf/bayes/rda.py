"""Regularized discriminant analysis."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array

from jaxclf.bayes.base import freedom, outcome, too_light
from jaxclf.bayes.shrinkage import Shrinkable
from jaxclf.core import PerClass, Real, ratio
from jaxclf.loops import MomentState
from jaxclf.numerics import Quadratic, rounding, shrink, whiten


class RDA(Shrinkable):
    """Gaussian classes whose covariances are drawn together (after Friedman, 1989).

    With Σ the pooled covariance, A_k = (1 - pooling) Σ_k + pooling Σ, and class k gets
    (1 - shrinkage) A_k + shrinkage diag(A_k). The corners are QDA (0, 0), LDA (1, 0)
    and Gaussian naive Bayes (0, 1). A class of one row takes Σ for Σ_k.

    Attributes:
        pooling, shrinkage: from 0 to 1. The shrinkage "auto" is Ledoit and Wolf's for Σ.
        priors: π_k, in class order or by class name. By default the classes' shares.
        unbiased: divide by n_k - 1 and n - K, as R does, rather than by n_k and n.
    """

    pooling: Real = 0.5
    shrinkage: Real | Literal["auto"] = 0.1
    priors: PerClass = None
    unbiased: bool = True

    form = "full"
    degree = 2

    def validate(self) -> None:
        self._require_range("pooling", 0, 1)
        super().validate()

    def finish(self, state: MomentState) -> MomentState:
        log_priors, shrinkage = self.log_priors(state.moments), self.shrinkage_used(state)
        return quadratic_fit(state, log_priors, self.pooling, shrinkage, self.unbiased)

    def scores(self, state: MomentState, x: Array) -> Array:
        return self.estimate(state).scores(x)

    def mahalanobis(self, state: MomentState, x: Array) -> Array:
        """[n, K] squared Mahalanobis distances to the class means."""
        return self.estimate(state).distances(x)


def quadratic_fit(
    state: MomentState, log_priors: Array, pooling: Any, shrinkage: Any, unbiased: bool
) -> MomentState:
    """Finish a state of full moments with the quadratic rule."""
    moments = state.moments
    divisors = freedom(moments.count, unbiased)
    pooled = ratio(moments.scatter.sum(axis=0), divisors.sum())[None]
    own = ratio(moments.scatter, divisors[:, None, None])
    own = jnp.where(divisors[:, None, None] > 0, own, pooled)
    covariances = shrink((1 - pooling) * own + pooling * pooled, shrinkage)
    whitening = whiten(covariances, moments.offsets())

    unregularized = (pooling == 0) & (shrinkage == 0)
    singular = unregularized & (whitening.flat | (divisors <= 0))
    rounded = rounding.of_factors(covariances, whitening.matrices, moments.offsets())
    light = too_light(moments, unbiased)
    return state.replace(
        estimate=Quadratic(moments.mean, moments.reference(), whitening, log_priors),
        **outcome(moments, divisors.sum() <= 0, light, singular & (moments.count > 0), rounded),
    )
