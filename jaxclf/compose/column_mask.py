"""Leaving columns out without changing a shape."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Batch, Column, Real, State, Transformer, numeric
from jaxclf.loops import OnePass


class MaskState(State):
    """Each column's number of levels."""

    levels: tuple[int, ...]


class ColumnMask(OnePass, Transformer):
    """Blanks the columns where `mask` is zero: a number becomes 0, and a category missing.

    A column without spread changes no model, so the next stage is fitted as if on the other
    columns alone. The mask is a leaf, so many subsets run in one `vmap`.
    """

    mask: Real | Sequence[float]

    takes_missing = True
    takes_categories = True

    def validate(self) -> None:
        self._require_range("mask", 0, 1)

    def check(self, columns: tuple[Column, ...]) -> None:
        if np.shape(self.mask) not in ((), (len(columns),)):
            self._refuse("mask", f"a 0 or a 1 for each of the {len(columns)} columns")

    def init(self, key: Array, batch: Batch) -> MaskState:
        return MaskState(batch.levels)

    def step(self, state: MaskState, batch: Batch) -> MaskState:
        return state

    def predict(self, state: MaskState, x: Array) -> Array:
        blank = np.where(numeric(state.levels), 0, np.nan).astype(x.dtype)
        return jnp.where(jnp.reshape(jnp.asarray(self.mask), (1, -1)) > 0, x, blank[None])
