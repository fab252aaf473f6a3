"""MacQueen's k-means, or competitive learning."""

import dataclasses

import jax.numpy as jnp
from jax import Array

from jaxclf.core import Batch, Rate, Real, reciprocal, rows_of
from jaxclf.loops import stochastic
from jaxclf.numerics import class_sums, seed_of
from jaxclf.prototypes.competitive import CodebookState, Competitive
from jaxclf.prototypes.starts import refill


class OnlineKMeans(Competitive):
    """c ← c + a_t (x - c) for the center nearest to each row (MacQueen, 1967).

    `state.memory` counts the rows that each center has won.

    Attributes:
        k, start, active: as for `KMeans`.
        learning_rate: a number or a schedule. By default 1 / count, so that each center is
            the running mean of the rows it has won.
        epochs: the passes over the rows, each in a new order.
        batch_size: the rows in a step. With more than one it is minibatch k-means.
        history: note the `centers` and the `criterion` by epoch.
    """

    k: int
    start: str | Real = "k-means++"
    learning_rate: Rate | None = None
    epochs: int = 10
    batch_size: int | None = 1
    history: bool = False
    active: Real | None = dataclasses.field(default=None, kw_only=True)

    def validate(self) -> None:
        super().validate()
        self._require_count("k")
        self._require_start("k-means++", "random")

    def default_rate(self, state: CodebookState) -> Rate:
        return 1.0

    def init(self, key: Array, batch: Batch) -> CodebookState:
        centers, placed = self.first_centers(seed_of(key), batch.masked())
        counts = jnp.zeros(self.k, batch.x.dtype)
        return self.first_state(key, batch, centers, CodebookState, placed=placed, memory=counts)

    def absorb(self, state: CodebookState, batch: Batch) -> CodebookState:
        batch, wanted = batch.masked(), self._in_use(self.k)
        choose = self.drawn(state.seed[-1], batch)
        centers, lacking = refill(state.centers, state.placed, wanted, batch, choose)
        return state.replace(weights=centers, placed=wanted & ~lacking)

    @stochastic
    def step(self, state: CodebookState, batch: Batch, rate: Array) -> tuple[Array, Array]:
        """Each winner moves toward the mean of the rows that it wins."""
        winners, weight = self.winners(state, batch.x), batch.weight[:, None]
        won = class_sums(weight, winners, self.k)[:, 0]
        pulls = class_sums(weight * (batch.x - rows_of(state.centers, winners)), winners, self.k)
        counts = state.memory + won
        gain = rate * reciprocal(counts if self.learning_rate is None else won)
        return state.centers + gain[:, None] * pulls, counts
