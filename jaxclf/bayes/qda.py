"""Quadratic discriminant analysis."""

from jax import Array

from jaxclf.bayes.base import BayesClassifier
from jaxclf.bayes.rda import quadratic_fit
from jaxclf.core import PerClass
from jaxclf.loops import MomentState


class QDA(BayesClassifier):
    """Gaussian classes, each with its own covariance Σ_k.

    The rule minimizes (x - μ_k)ᵀ Σ_k⁻¹ (x - μ_k) + ln|Σ_k| - 2 ln π_k. The fit fails if
    a class is singular along a direction in which the data vary; `RDA` copes with that.

    Attributes:
        priors: π_k, in class order or by class name. By default the classes' shares.
        unbiased: divide each scatter by n_k - 1, as R does, rather than by n_k.
    """

    priors: PerClass = None
    unbiased: bool = True

    form = "full"
    degree = 2

    def finish(self, state: MomentState) -> MomentState:
        return quadratic_fit(state, self.log_priors(state.moments), 0.0, 0.0, self.unbiased)

    def scores(self, state: MomentState, x: Array) -> Array:
        return self.estimate(state).scores(x)

    def mahalanobis(self, state: MomentState, x: Array) -> Array:
        """[n, K] squared Mahalanobis distances to the class means."""
        return self.estimate(state).distances(x)
