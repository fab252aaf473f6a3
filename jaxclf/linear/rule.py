"""What online rules with linear scores share."""

import jax.numpy as jnp
from jax import Array

from jaxclf.core import Classifier
from jaxclf.loops import Online, OnlineState


class LinearRule(Online, Classifier):
    """A rule W ← W + a_t c(Wx, y) xᵀ, whose `state.weights` have the bias last."""

    degree = 1

    @staticmethod
    def correction(scores: Array, y: Array, seen: Array) -> Array:
        """c, from [outputs, m] scores, [m] classes, and [K, m] marks of the classes seen."""
        raise NotImplementedError


def learns(state: OnlineState) -> Array:
    """[p + 1] ones for the weights that move. A constant column would be a second bias."""
    return jnp.append(state.seen.varied, True).astype(state.weights.dtype)
