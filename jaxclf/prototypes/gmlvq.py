"""Generalized matrix LVQ, which also learns its metric."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.backend import derived
from jaxclf.core import Annealed, Batch, Rate, rate_at, ratio, safe_sqrt
from jaxclf.loops import stochastic
from jaxclf.numerics import Seen, Spread
from jaxclf.prototypes.glvq import GLVQ, GLVQState


class GMLVQState(GLVQState):
    """`weights` is the pair of the prototypes and Ω."""

    @property
    def centers(self) -> Array:
        """[m, p]."""
        return self.weights[0]

    @derived
    def metric(self) -> Array:
        """[p, p] Λ = ΩᵀΩ, of trace 1."""
        omega = jnp.where(self.seen.varied[None], self.weights[1], 0)
        return omega.T @ omega

    @property
    def relevances(self) -> Array:
        """[p] the diagonal of Λ: each column's share in the distance."""
        return self.metric.diagonal()


class GMLVQ(GLVQ):
    """`GLVQ` with the distance |Ω(x - c)|² (Schneider, Biehl and Hammer, 2009).

    Ω descends the same cost, and is scaled after each step so that ΩᵀΩ has trace 1.
    `state.relevances` compare columns only if these have been standardized.

    Attributes:
        metric_rate: the learning rate of Ω, which has no units.
    """

    metric_rate: Rate = Annealed(0.005)

    def validate(self) -> None:
        super().validate()
        self._require_rate("metric_rate")

    def init(self, key: Array, batch: Batch) -> GMLVQState:
        first, seen = self.first_prototypes(key, batch), Seen.of(batch)
        omega = _of_unit_trace(jnp.eye(batch.x.shape[1], dtype=batch.x.dtype), seen)
        weights, more = (first.pop("weights"), omega), {"spread": Spread.of(batch), "seen": seen}
        return self.first_state(key, batch, weights, GMLVQState, **first, **more)

    def with_centers(self, state: Any, centers: Array) -> Any:
        return state.replace(weights=(centers, state.weights[1]))

    def transform(self, state: GMLVQState, x: Array) -> Array:
        """[n, p] the rows in a space where the learned distance is Euclidean."""
        origin = jnp.where(state.seen.varied, state.seen.low, 0)
        return super().embedded(state, x - origin[None]) @ state.weights[1].T

    def embedded(self, state: GMLVQState, x: Array) -> Array:
        return self.transform(state, x)

    @stochastic
    def step(self, state: GMLVQState, batch: Batch, rate: Array) -> Any:
        """c ← c - a_t ∂f(μ)/∂c and Ω ← Ω - b_t ∂f(μ)/∂Ω, then Ω is scaled."""
        (centers, omega), slopes = state.weights, jax.grad(self.cost)(state.weights, state, batch)
        omega -= rate_at(self.metric_rate, state.steps, state.epochs, state.horizon) * slopes[1]
        return centers - rate * slopes[0], _of_unit_trace(omega, state.seen)


def _of_unit_trace(omega: Array, seen: Seen) -> Array:
    length = safe_sqrt(jnp.sum(jnp.where(seen.varied[None], omega**2, 0)))
    return jnp.where(length > 0, ratio(omega, length), omega)
