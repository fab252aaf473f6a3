"""Scaling to the unit interval."""

import jax.numpy as jnp
from jax import Array

from jaxclf.core import Batch, State, Status, first_of
from jaxclf.numerics import Seen
from jaxclf.preprocessing.standardize import Scaler


class MinMaxState(State):
    """Each column's range: `seen.low` and `seen.high`."""

    seen: Seen
    levels: tuple[int, ...]


class MinMax(Scaler):
    """(x - min) / (max - min). New rows may fall outside [0, 1]."""

    def init(self, key: Array, batch: Batch) -> MinMaxState:
        no_rows = batch.unlabeled().take(jnp.full(1, -1))
        return MinMaxState(Seen.of(no_rows), batch.levels)

    def step(self, state: MinMaxState, batch: Batch) -> MinMaxState:
        seen = state.seen.widen(batch.unlabeled())
        status = first_of(
            (jnp.any(seen.varied & ~jnp.isfinite(seen.high - seen.low)), Status.OUT_OF_RANGE),
            (~seen.classes[0], Status.TOO_FEW_ROWS),
        )
        return state.replace(seen=seen, status=status)

    def with_new_spread(self, state: MinMaxState, batch: Batch) -> MinMaxState:
        seen, new = state.seen, Seen.of(batch)
        low = jnp.where(jnp.isfinite(seen.low), seen.low, new.low)  # the earlier rows stay at zero
        high = low + jnp.maximum(new.high - low, low - new.low)
        high = jnp.where(seen.varied | jnp.isnan(high), seen.high, high)
        return state.replace(seen=seen.replace(low=low, high=high))

    def extent(self, state: MinMaxState) -> tuple[Array, Array]:
        seen = state.seen
        return seen.low, jnp.where(seen.varied, seen.high - seen.low, 0)
