"""Hebb's rule, and the remedies for its divergence."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.components.hebbian import Hebbian, HebbianState
from jaxclf.core import Batch, Real, reciprocal, safe_sqrt
from jaxclf.loops import stochastic

UNITS = {"linear": lambda z: z, "tanh": jnp.tanh, "logistic": jax.nn.sigmoid}


class Hebb(Hebbian):
    """Δw = a_t y x, with y = f(wᵀx) on centered x (Hebb, 1949).

    On its own this makes w grow without end, along the first principal axis. `state.weights`
    holds w itself, and `state.components` its direction.

    Attributes:
        rule: "plain"; "forgetting", Δw = a_t y x - α w; "gated", Δw = a_t y x - α y w; or
            "normalized", which scales w to length 1 after each step. Forgetting bounds w only
            if y is bounded, and gated forgetting only if y is also positive.
        unit: f: "linear", or the bounded "tanh" or "logistic".
        forgetting: α. The other arguments are those of `Hebbian`.
    """

    rule: str = "normalized"
    unit: str = "linear"
    forgetting: Real = 0.01

    def validate(self) -> None:
        super().validate()
        self._require_choice("rule", "plain", "forgetting", "gated", "normalized")
        self._require_choice("unit", *UNITS)
        self._require_range("forgetting", 0, 1)

    @stochastic
    def step(self, state: HebbianState, batch: Batch, rate: Array) -> tuple[Array, Array]:
        """w ← w + a_t y x, averaged over the rows, with the rule's remedy."""
        x, w = self.centered(state, batch), jnp.where(state.seen.varied[None], state.weights, 0)
        z = x @ w.T
        y = UNITS[self.unit](z)
        # The rate goes by the variance along w, so that it does not hide w's growth.
        a, variances = self.paced(state, batch, z * reciprocal(_length(w)), rate)
        new = state.weights + (a * y).T @ x
        if self.rule == "normalized":
            after = _length(jnp.where(state.seen.varied[None], new, 0))
            return jnp.where(after > 0, new * reciprocal(after), new), variances
        gate = {"plain": 0, "forgetting": 1, "gated": batch.shares() @ y[:, 0]}[self.rule]
        return new - self.forgetting * gate * w, variances


def _length(w: Array) -> Array:
    return safe_sqrt(jnp.sum(w**2))
