"""Widrow and Hoff's Adaline: least mean squares."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import only_if
from jaxclf.core import Annealed, Batch, Rate, Status
from jaxclf.linear.least_squares import LeastSquares
from jaxclf.linear.rule import LinearRule, learns
from jaxclf.loops import Network, OnlineState, stochastic
from jaxclf.numerics import Design, linear_outputs, with_bias

_RUNAWAY = 1e3  # an output this far from targets of 0 and 1 is on its way to overflow


class Adaline(LinearRule, Network):
    """W ← W + a_t (d - Wx) xᵀ, with d the class indicators and a final 1 in x (1960).

    It tends to the solution of `LeastSquares`, the faster the more alike the columns'
    scales are, so put `Standardize` before it. `state.weights` is [K, p + 1] with the bias
    last; for two classes, the second row less the first is the textbook's unit for t = ±1.

    Attributes:
        learning_rate: a number or a schedule. By default `Annealed(2 / R²)`, where R bounds
            ‖x‖ by the columns' ranges, so that no step can overshoot.
        epochs: the passes over the rows, each in a new order.
        batch_size: the rows whose updates are averaged in a step; None for all.
        initial: "zeros", or "least_squares" to start at the solution.
        average: return the mean of the weights over all steps.
        history: note the `loss`, the `errors` and the flattened `weights` by epoch.
    """

    learning_rate: Rate | None = None
    epochs: int = 50
    batch_size: int | None = 1
    initial: str = "zeros"
    average: bool = False
    history: bool = False

    def validate(self) -> None:
        super().validate()
        self._require_choice("initial", "zeros", "least_squares")

    def init(self, key: Array, batch: Batch) -> OnlineState:
        weights = jnp.zeros((batch.classes, batch.x.shape[1] + 1), batch.x.dtype)
        if self.initial == "least_squares":
            weights = LeastSquares().fit(key, batch).estimate.weights
        return self.first_state(key, batch, weights)

    def default_rate(self, state: OnlineState) -> Rate:
        reach = jnp.where(state.seen.varied, _reach(state), 0)
        return Annealed(2 / (1 + jnp.sum(reach**2)))

    @staticmethod
    def correction(scores: Array, y: Array, seen: Array) -> Array:
        """d - Wx."""
        own = np.arange(len(scores), dtype=np.int32)[:, None] == y[None]
        return own.astype(scores.dtype) - scores

    @stochastic
    def step(self, state: OnlineState, batch: Batch, rate: Array) -> Array:
        """W ← W + a_t (d - Wx) xᵀ, averaged over the rows."""
        x = with_bias(batch.x)
        residuals = self.correction(state.weights @ x.T, batch.y, state.seen.classes[:, None])
        return state.weights + rate * (residuals * batch.shares()[None]) @ (x * learns(state)[None])

    def endings(self, state: OnlineState, batch: Batch) -> list[tuple[Array, Status]]:
        def far() -> Array:
            squares = Design.of(batch).scores(state.weights) ** 2 @ batch.shares()
            return ~(squares.max() < _RUNAWAY**2)

        bounds = jnp.abs(state.weights) @ jnp.append(_reach(state), 1)
        return [(only_if(~(bounds.max() < _RUNAWAY), far, jnp.bool(False)), Status.DIVERGED)]

    def outputs(self, weights: Any, x: Array) -> Array:
        return linear_outputs(weights, x).T

    def scores(self, state: OnlineState, x: Array) -> Array:
        return jnp.where(state.seen.classes[:, None], linear_outputs(state.weights, x), -np.inf).T


def _reach(state: OnlineState) -> Array:
    """[p] the largest size of each column."""
    return jnp.maximum(-state.seen.low, state.seen.high)
