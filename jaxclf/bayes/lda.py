"""Linear discriminant analysis."""

from typing import Any, Literal

from jax import Array

from jaxclf.bayes.base import freedom, outcome
from jaxclf.bayes.shrinkage import Shrinkable
from jaxclf.core import PerClass, Real, ratio
from jaxclf.loops import MomentState
from jaxclf.numerics import Linear, rounding, shrink, whiten


class LDA(Shrinkable):
    """Gaussian classes with one covariance Σ (Fisher, 1936).

    The rule minimizes (x - μ_k)ᵀ Σ⁻¹ (x - μ_k) - 2 ln π_k.

    Attributes:
        shrinkage: from 0 to 1; Σ becomes (1 - shrinkage) Σ + shrinkage diag(Σ).
            "auto" takes Ledoit and Wolf's estimate.
        priors: π_k, in class order or by class name. By default the classes' shares.
        unbiased: divide the pooled scatter by n - K, as R does, rather than by n.

    >>> import jaxclf as jc
    >>> fitted = jc.fit(jc.LDA(), jc.Data([0, 2, 4, 6], [0, 0, 1, 1]))
    >>> fitted.posterior([[2]]).round(6)
    array([[0.880797, 0.119203]])
    """

    shrinkage: Real | Literal["auto"] = 0.0
    priors: PerClass = None
    unbiased: bool = True

    form = "pooled"
    degree = 1

    def finish(self, state: MomentState) -> MomentState:
        log_priors = self.log_priors(state.moments)
        return pooled_fit(state, log_priors, self.shrinkage_used(state), self.unbiased)

    def scores(self, state: MomentState, x: Array) -> Array:
        return self.estimate(state).scores(x)

    def mahalanobis(self, state: MomentState, x: Array) -> Array:
        """[n, K] squared Mahalanobis distances to the class means."""
        return self.estimate(state).distances(x)

    def transform(self, state: MomentState, x: Array) -> Array:
        """[n, min(K - 1, p)] coordinates on the discriminant axes."""
        origin, axes, _ = self.estimate(state).axes()
        return (x - origin[None]) @ axes.T


def pooled_fit(state: MomentState, log_priors: Array, shrinkage: Any, unbiased: bool) -> Any:
    """Finish a state of pooled moments with the linear rule."""
    moments = state.moments
    divisor = freedom(moments.count, unbiased).sum()
    covariance, offsets = shrink(ratio(moments.scatter, divisor), shrinkage), moments.offsets()
    whitening = whiten(covariance[None], offsets)
    factor = whitening.matrices[0]
    laws = Linear.of(moments, lambda rows: (rows @ factor.T) @ factor, log_priors)
    rounded = rounding.of_factors(covariance[None], whitening.matrices, offsets)
    ending = outcome(moments, divisor <= 0, rounding=rounded)
    return state.replace(estimate=laws.replace(whitening=whitening), **ending)
