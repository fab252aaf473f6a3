"""Sanger's rule, the generalized Hebbian algorithm."""

import jax.numpy as jnp
from jax import Array

from jaxclf.backend import replaceable
from jaxclf.components.hebbian import HebbianState, SeveralOutputs
from jaxclf.core import Batch
from jaxclf.loops import stochastic


class Sanger(SeveralOutputs):
    """ΔW = a_t (y xᵀ - LT[y yᵀ] W), with y = Wx on centered x (Sanger, 1989).

    LT keeps the diagonal and what is below it, so each output learns by Oja's rule from what
    the earlier ones leave. The rows of W tend to the principal axes, in order.
    The arguments are those of `SeveralOutputs`.
    """

    @stochastic
    def step(self, state: HebbianState, batch: Batch, rate: Array) -> tuple[Array, Array]:
        """W ← W + a_t (y xᵀ - LT[y yᵀ] W), averaged over the rows."""
        x, w = self.centered(state, batch), state.weights
        y = x @ w.T
        a, variances = self.paced(state, batch, y, rate)
        return w + (a * y).T @ x - lower_product(a * y, y, w), variances


@replaceable
def lower_product(u: Array, y: Array, w: Array) -> Array:
    """LT[uᵀy] W."""
    return jnp.tril(u.T @ y) @ w
