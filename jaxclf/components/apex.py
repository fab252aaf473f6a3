"""Adaptive principal component extraction."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxclf.components.hebbian import HebbianState, SeveralOutputs
from jaxclf.core import Batch
from jaxclf.loops import stochastic
from jaxclf.numerics import Seen


class APEXState(HebbianState):
    """`weights` is the pair of W, [m, p], and the lateral weights c, [m, m]."""

    @property
    def forward(self) -> Array:
        return self.weights[0]

    @property
    def lateral(self) -> Array:
        """[m, m] c_ji, from each output i to the later outputs j."""
        return self.weights[1]


class APEX(SeveralOutputs):
    """Oja's rule for each output, with anti-Hebbian lateral weights (Kung and Diamantaras, 1990).

    y_j = w_jᵀx + Σ_{i<j} c_ji y_i. The c tend to zero, and the w_j to the principal axes.
    The arguments are those of `SeveralOutputs`.
    """

    kind = APEXState

    def first_weights(self, key: Array, batch: Batch, seen: Seen) -> Any:
        lateral = jnp.zeros((self.components, self.components), batch.x.dtype)
        return super().first_weights(key, batch, seen), lateral

    @stochastic
    def step(self, state: APEXState, batch: Batch, rate: Array) -> tuple[Any, Array]:
        """Δw_j = a_t (y_j x - y_j² w_j) and Δc_ji = -a_t (y_j y_i + y_j² c_ji)."""
        x, (w, c) = self.centered(state, batch), state.weights
        y = x @ w.T
        for i in range(self.components - 1):
            y += y[:, i, None] * c[None, :, i]
        a, variances = self.paced(state, batch, y, rate)
        decay = jnp.sum(a * y**2, axis=0)[:, None]
        lateral = c - jnp.tril((a * y).T @ y, -1) - decay * c
        return (w + (a * y).T @ x - decay * w, lateral), variances

    def observe(self, state: Any, batch: Batch) -> dict[str, Any]:
        return super().observe(state, batch) | {"lateral": state.lateral}
