"""The nearest class mean."""

import jax.numpy as jnp
from jax import Array

from jaxclf.bayes.base import BayesClassifier, floored, freedom, outcome
from jaxclf.bayes.lda import pooled_fit
from jaxclf.core import ratio, safe_log
from jaxclf.loops import MomentState
from jaxclf.numerics import Form, Linear, Moments


class NearestMean(BayesClassifier):
    """The class whose mean is nearest, whatever the classes' sizes.

    Posteriors are those of Gaussian classes with equal priors and one covariance, which
    is spherical for the Euclidean metric.

    Attributes:
        metric: "euclidean", or "mahalanobis", which is LDA with equal priors.
    """

    metric: str = "euclidean"

    degree = 1

    @property
    def form(self) -> Form:  # type: ignore[override]
        """Euclidean distances need no products of columns."""
        return "diagonal" if self.metric == "euclidean" else "pooled"

    @property
    def invariances(self) -> frozenset[str]:
        return super().invariances - ({"units"} if self.metric == "euclidean" else set())

    def validate(self) -> None:
        self._require_choice("metric", "euclidean", "mahalanobis")

    def log_priors(self, moments: Moments) -> Array:
        seen = (moments.count > 0).astype(moments.count.dtype)
        return safe_log(ratio(seen, seen.sum()))

    def finish(self, state: MomentState) -> MomentState:
        moments, log_priors = state.moments, self.log_priors(state.moments)
        if self.metric == "mahalanobis":
            return pooled_fit(state, log_priors, 0.0, unbiased=True)
        divisor = freedom(moments.count, unbiased=True).sum()
        within = ratio(moments.scatter.sum(axis=0), jnp.maximum(divisor, 0))
        variances = floored(within, moments)
        variance = ratio(variances.sum(), jnp.sum(variances > 0, dtype=variances.dtype))
        laws = Linear.of(moments, lambda rows: ratio(rows, variance), log_priors)
        light = (divisor <= 0) & (moments.scatter.sum() > 0)
        return state.replace(estimate=laws, **outcome(moments, light))

    def scores(self, state: MomentState, x: Array) -> Array:
        return self.estimate(state).scores(x)
