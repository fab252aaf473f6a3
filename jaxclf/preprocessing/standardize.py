"""Scaling to mean 0 and standard deviation 1."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxclf.backend import derived
from jaxclf.core import INVARIANT, Batch, State, Transformer, columns, reciprocal
from jaxclf.loops import OnePass
from jaxclf.numerics import Spread


class Scaler(OnePass, Transformer):
    """A map (x - origin) / width of each column of numbers.

    A column without spread becomes zero. Categories and missing values pass through.
    """

    takes_missing = True
    takes_categories = True
    rescales = True
    invariances = INVARIANT

    def extent(self, state: Any) -> tuple[Array, Array]:
        """Each column's origin and width."""
        raise NotImplementedError

    def affine(self, state: Any) -> tuple[Array, Array]:
        """The origin and the scale of the map (x - origin) · scale."""
        (origin, width), numeric = self.extent(state), columns.numeric(state.levels)
        return jnp.where(numeric & (width > 0), origin, 0), jnp.where(numeric, reciprocal(width), 1)

    def predict(self, state: Any, x: Array) -> Array:
        origin, scale = self.affine(state)
        return (x - origin[None]) * scale[None]

    def decode(self, state: Any, codes: Array) -> Array:
        """The rows in their first units."""
        (origin, width), numeric = self.extent(state), columns.numeric(state.levels)
        return jnp.where(numeric[None], origin[None] + codes * width[None], codes)


class StandardizeState(State):
    """Each column's `mean` and standard `deviation`."""

    spread: Spread
    levels: tuple[int, ...]

    @property
    def mean(self) -> Array:
        """[p] means."""
        return self.spread.mean

    @derived
    def deviation(self) -> Array:
        """[p] standard deviations."""
        return self.spread.deviation


class Standardize(Scaler):
    """(x - mean) / standard deviation, with the divisor n - 1 as in R's `scale`."""

    def init(self, key: Array, batch: Batch) -> StandardizeState:
        return StandardizeState(Spread.empty(batch), batch.levels)

    def step(self, state: StandardizeState, batch: Batch) -> StandardizeState:
        spread = state.spread.merge(batch)
        return state.replace(spread=spread, status=spread.status)

    def with_new_spread(self, state: StandardizeState, batch: Batch) -> StandardizeState:
        return state.replace(spread=state.spread.with_new_spread(batch))

    def extent(self, state: StandardizeState) -> tuple[Array, Array]:
        return state.mean, state.deviation
