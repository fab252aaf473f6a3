"""Generalized LVQ: gradient descent on the relative distance."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Annealed, Batch, Rate, Real, first_least, ratio
from jaxclf.loops import stochastic
from jaxclf.numerics import Spread
from jaxclf.prototypes.supervised import PrototypeClassifier, PrototypeState


class GLVQState(PrototypeState):
    """Prototypes, and the `spread` of the rows so far, to which the default rate is relative."""

    spread: Spread


class GLVQ(PrototypeClassifier):
    """Descend Σ f(μ), with μ = (d⁺ - d⁻) / (d⁺ + d⁻) (Sato and Yamada, 1995).

    d⁺ and d⁻ are the squared distances to the nearest prototypes of the row's class and of
    any other, so μ is negative where the row is classified correctly.

    Attributes:
        prototypes, start, labels, history: as for `LVQ`.
        learning_rate: a number or a schedule, in the squared units of x. By default it is
            relative to the sum of the columns' variances.
        epochs: the passes over the rows, each in a new order.
        batch_size: the rows whose gradients are averaged in a step; None for all.
        activation: f: "identity", or "logistic" for 1 / (1 + exp(-slope · μ)).
    """

    prototypes: int
    learning_rate: Rate | None = None
    epochs: int = 20
    batch_size: int | None = 1
    activation: str = "logistic"
    slope: Real = 5.0
    start: str | Real = "neighbors"
    labels: tuple[int, ...] | None = None
    history: bool = False

    def validate(self) -> None:
        super().validate()
        self._require_choice("activation", "identity", "logistic")
        self._require_range("slope", 0)

    def default_rate(self, state: GLVQState) -> Rate:
        return Annealed(0.03 * state.spread.total)

    def init(self, key: Array, batch: Batch) -> GLVQState:
        first = self.first_prototypes(key, batch)
        return self.first_state(key, batch, kind=GLVQState, spread=Spread.of(batch), **first)

    def absorb(self, state: GLVQState, batch: Batch) -> GLVQState:
        return super().absorb(state, batch).replace(spread=state.spread.merge(batch))

    def cost(self, weights: Any, state: GLVQState, batch: Batch) -> Array:
        """The mean of f(μ) over the rows."""
        distances = self.distances(state.replace(weights=weights), batch.x)
        own = state.labels[None] == batch.y[:, None]
        right, wrong = _least(distances, own), _least(distances, ~own)
        mu = ratio(right - wrong, right + wrong)
        costs = jax.nn.sigmoid(self.slope * mu) if self.activation == "logistic" else mu
        return jnp.where(jnp.any(~own & state.placed[None], axis=1), costs, 0) @ batch.shares()

    @stochastic
    def step(self, state: GLVQState, batch: Batch, rate: Array) -> Any:
        """c ← c - a_t ∂f(μ)/∂c."""
        return state.weights - rate * jax.grad(self.cost)(state.weights, state, batch)

    def observe(self, state: GLVQState, batch: Batch) -> dict[str, Any]:
        return super().observe(state, batch) | {"cost": self.cost(state.weights, state, batch)}


def _least(distances: Array, among: Array) -> Array:
    """[n] the least of each row's marked distances; zero if it has none."""
    nearest = first_least(jnp.where(among, distances, np.inf).T)
    chosen = np.arange(among.shape[1], dtype=np.int32)[None] == nearest[:, None]
    return jnp.sum(jnp.where(chosen & jnp.isfinite(distances), distances, 0), axis=1)
