"""Oja's rule."""

import jax.numpy as jnp
from jax import Array

from jaxclf.components.hebbian import Hebbian, HebbianState
from jaxclf.core import Batch
from jaxclf.loops import stochastic


class Oja(Hebbian):
    """Δw = a_t y (x - y w), with y = wᵀx on centered x (Oja, 1982).

    w tends to the first principal axis, with length 1. The arguments are those of `Hebbian`.
    """

    @stochastic
    def step(self, state: HebbianState, batch: Batch, rate: Array) -> tuple[Array, Array]:
        """w ← w + a_t y (x - y w), averaged over the rows."""
        x, w = self.centered(state, batch), state.weights
        y = x @ w.T
        a, variances = self.paced(state, batch, y, rate)
        return w + jnp.sum(a * y * (x - y * w), axis=0, keepdims=True), variances
