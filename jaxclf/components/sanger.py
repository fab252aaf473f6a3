"""Sanger's rule, the generalized Hebbian algorithm."""

import jax.numpy as jnp
from jax import Array, lax

from jaxclf.components.hebbian import HebbianState, SeveralOutputs
from jaxclf.core.batch import Batch
from jaxclf.core.loops.progress import stochastic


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
        return w + (a * y).T @ x - _lower(a * y, y, w), variances


def _lower(u: Array, y: Array, w: Array) -> Array:
    """LT[uᵀy] W. For one row it is a running sum, in m p products rather than m² p."""
    if len(y) > 1:
        return jnp.tril(u.T @ y) @ w

    def add(total: Array, output: tuple[Array, Array]) -> tuple[Array, Array]:
        total += output[0] * output[1]
        return total, total

    return u.T * lax.scan(add, jnp.zeros_like(w[0]), (y[0], w))[1]
