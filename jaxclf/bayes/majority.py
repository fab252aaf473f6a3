"""The baseline that every classifier should beat."""

import jax.numpy as jnp
from jax import Array

from jaxclf.bayes.base import BayesClassifier, outcome
from jaxclf.core import Batch, PerClass
from jaxclf.loops import MomentState


class Majority(BayesClassifier):
    """Ignore x: the posterior is the prior, and the largest prior wins.

    Attributes:
        priors: π_k, in class order or by class name. By default the classes' shares.
    """

    priors: PerClass = None

    form = "diagonal"
    takes_missing = True
    takes_categories = True

    def features(self, batch: Batch) -> Batch:
        return batch.replace(x=jnp.zeros_like(batch.x[:, :1]), levels=(0,))

    def finish(self, state: MomentState) -> MomentState:
        log_priors = self.log_priors(state.moments)
        return state.replace(estimate=log_priors, **outcome(state.moments, too_few=False))

    def scores(self, state: MomentState, x: Array) -> Array:
        return jnp.tile(self.estimate(state)[None], (len(x), 1))
