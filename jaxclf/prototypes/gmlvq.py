"""Generalized matrix LVQ, which also learns its metric."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.core.arithmetic import ratio, safe_sqrt
from jaxclf.core.batch import Batch
from jaxclf.core.control import in_blocks
from jaxclf.core.loops.progress import stochastic
from jaxclf.core.nearest import nearest, rows_at_once, squared_distances
from jaxclf.core.precision import derived
from jaxclf.core.schedules import Annealed, Rate, rate_at
from jaxclf.core.spread import Seen, Spread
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
        self.require_rate("metric_rate")

    def init(self, key: Array, batch: Batch) -> GMLVQState:
        first, seen = self.first_prototypes(key, batch), Seen.of(batch)
        omega = _of_unit_trace(jnp.eye(batch.x.shape[1], dtype=batch.x.dtype), seen)
        weights, more = (first.pop("weights"), omega), {"spread": Spread.of(batch), "seen": seen}
        return self.first_state(key, batch, weights, GMLVQState, **first, **more)

    def with_centers(self, state: Any, centers: Array) -> Any:
        return state.replace(weights=(centers, state.weights[1]))

    def squared_length(self, weights: Any, differences: Array) -> Array:
        return jnp.sum((differences @ weights[1].T) ** 2, axis=1)

    def gaps(self, weights: Any, seen: Seen, x: Array) -> Array:
        return squared_distances(*(_mapped(weights, seen, rows) for rows in (x, weights[0])))

    def nearest_prototype(self, state: GMLVQState, x: Array) -> Array:
        centers = self.transform(state, state.centers)

        def assign(rows: Array) -> Array:
            return nearest(self.transform(state, rows), centers, state.placed)

        return in_blocks(assign, x, rows_at_once(*centers.shape))

    def transform(self, state: GMLVQState, x: Array) -> Array:
        """[n, p] the rows in a space where the learned distance is Euclidean."""
        return _mapped(state.weights, state.seen, x)

    @stochastic
    def step(self, state: GMLVQState, batch: Batch, rate: Array) -> Any:
        """c ← c - a_t ∂f(μ)/∂c and Ω ← Ω - b_t ∂f(μ)/∂Ω, then Ω is scaled."""
        (centers, omega), slopes = state.weights, jax.grad(self.cost)(state.weights, state, batch)
        omega -= rate_at(self.metric_rate, state.steps, state.epochs, state.horizon) * slopes[1]
        return centers - rate * slopes[0], _of_unit_trace(omega, state.seen)


def _mapped(weights: Any, seen: Seen, x: Array) -> Array:
    return (
        jnp.where(seen.varied[None], x - jnp.where(seen.varied, seen.low, 0)[None], 0)
        @ weights[1].T
    )


def _of_unit_trace(omega: Array, seen: Seen) -> Array:
    length = safe_sqrt(jnp.sum(jnp.where(seen.varied[None], omega**2, 0)))
    return jnp.where(length > 0, ratio(omega, length), omega)
