"""Grossberg's instar."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.core import Annealed, Batch, Column, Rate, Real, Transformer, at
from jaxclf.loops import Online, OnlineState, stochastic
from jaxclf.numerics import pick, seed_of, uniform


class InstarState(OnlineState):
    """`weights` is [1, p]."""

    @property
    def components(self) -> Array:
        """[1, p] w: the mean of the rows that fire the unit."""
        return self.weights


class Instar(Online, Transformer):
    """Δw = a_t y (x - w), so w tends to the mean of the inputs that fire it (Grossberg, 1976).

    The rows are not centered. `predict` gives y.

    Attributes:
        unit: "threshold", for y = 1 where wᵀx exceeds the `threshold` and else 0, or "logistic",
            for y = 1 / (1 + exp(threshold - wᵀx)).
        start: the first w. By default a random row.
        learning_rate: a number or a schedule.
        epochs: the passes over the rows. By default whole epochs run until `steps` are made.
        batch_size: the rows whose updates are averaged in a step; None for all.
        history: note the `weights` by epoch.
    """

    unit: str = "threshold"
    threshold: Real = 0.0
    start: Real | None = None
    learning_rate: Rate = Annealed(0.02, 40)
    epochs: int | None = None
    steps: int = 20_000
    batch_size: int | None = 1
    history: bool = False

    def validate(self) -> None:
        super().validate()
        self._require_choice("unit", "threshold", "logistic")

    def check(self, columns: tuple[Column, ...]) -> None:
        super().check(columns)
        if self.start is not None and jnp.size(self.start) != len(columns):
            self._refuse("start", f"one number for each of the {len(columns)} columns")

    def output(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return (Column("output"),)

    def init(self, key: Array, batch: Batch) -> InstarState:
        row = at(batch.masked().x, pick(batch.weight, uniform(seed_of(key), batch.x.dtype, 0)))
        first = row if self.start is None else self.start
        return self.first_state(key, batch, jnp.reshape(first, (1, -1)), InstarState)

    @stochastic
    def step(self, state: InstarState, batch: Batch, rate: Array) -> Any:
        """w ← w + a_t y (x - w), averaged over the rows."""
        y = self.predict(state, batch.x)[:, 0]
        return state.weights + rate * ((batch.shares() * y) @ (batch.x - state.weights))[None]

    def predict(self, state: InstarState, x: Array) -> Array:
        """[n, 1] y. A column without spread would only move the threshold, and is left out."""
        z = jnp.where(state.seen.varied[None], x, 0) @ state.weights.T - self.threshold
        return jax.nn.sigmoid(z) if self.unit == "logistic" else (z > 0).astype(x.dtype)
