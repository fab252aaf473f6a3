"""Scores that were found some other way, in the guise of a model, so that any scorer takes them."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Batch, Classifier, Probabilistic


class Precomputed(Classifier):
    """A rule whose state holds its scores for every row, and whose x is the row's index."""

    def scores(self, state: Any, x: Array) -> Array:
        return state[0].at[x[:, 0].astype(np.int32)].get(mode="clip")


class PrecomputedPosteriors(Precomputed, Probabilistic):
    """The same with log posteriors, and the training priors after them."""

    def training_priors(self, state: Any) -> Array:
        return state[1]


def measure_precomputed(
    scorer: Any, model: Precomputed, state: Any, batch: Batch, split: Any
) -> dict[str, Array]:
    """The scorer's results for such a rule."""
    indices = jnp.arange(len(batch.x), dtype=batch.x.dtype)[:, None]
    return scorer.measure(model, state, batch.replace(x=indices, levels=()), split)
