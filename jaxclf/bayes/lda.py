"""Linear discriminant analysis."""

from typing import Any

from jax import Array

from jaxclf.bayes.base import BayesClassifier, freedom, verdict
from jaxclf.bayes.gaussians import Linear, shrink
from jaxclf.core.arithmetic import ratio
from jaxclf.core.loops.once import MomentState
from jaxclf.core.record import Real
from jaxclf.core.settings import PerClass
from jaxclf.core.whitening import whiten


class LDA(BayesClassifier):
    """Gaussian classes with one covariance Σ (Fisher, 1936).

    The rule minimizes (x - μ_k)ᵀ Σ⁻¹ (x - μ_k) - 2 ln π_k.

    Attributes:
        shrinkage: from 0 to 1; Σ becomes (1 - shrinkage) Σ + shrinkage diag(Σ).
        priors: π_k, in class order or by class name. By default the classes' shares.
        unbiased: divide the pooled scatter by n - K, as R does, rather than by n.

    >>> import jaxclf as jc
    >>> fitted = jc.fit(jc.LDA(), jc.Data([0, 2, 4, 6], [0, 0, 1, 1]))
    >>> fitted.posterior([[2]]).round(6)
    array([[0.880797, 0.119203]])
    """

    shrinkage: Real = 0.0
    priors: PerClass = None
    unbiased: bool = True

    form = "pooled"

    def validate(self) -> None:
        self.require_range("shrinkage", 0, 1)

    def finish(self, state: MomentState) -> MomentState:
        return pooled_fit(state, self.log_priors(state.moments), self.shrinkage, self.unbiased)

    def scores(self, state: MomentState, x: Array) -> Array:
        return self.estimate(state).scores(x)


def pooled_fit(state: MomentState, log_priors: Array, shrinkage: Any, unbiased: bool) -> Any:
    """Finish a state of pooled moments with the linear rule."""
    moments = state.moments
    divisor = freedom(moments.count, unbiased).sum()
    covariance, offsets = shrink(ratio(moments.scatter, divisor), shrinkage), moments.offsets()
    factor = whiten(covariance[None], offsets).matrices[0]
    laws = Linear.of(moments, lambda rows: (rows @ factor.T) @ factor, log_priors)
    return state.replace(estimate=laws, **verdict(moments, divisor <= 0))
