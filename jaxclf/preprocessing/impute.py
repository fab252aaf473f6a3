"""Filling in missing values."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Batch, Column, Status, Transformer, columns, first_of
from jaxclf.loops import MomentModel, MomentState


class Impute(MomentModel, Transformer):
    """Replace a missing number by its column's mean, and a category by the commonest.

    A column with no value in the training rows is filled with zeros.
    """

    form = "diagonal"
    takes_missing = True
    takes_categories = True
    keeps_numbers = True

    def features(self, batch: Batch) -> Batch:
        return batch.unlabeled().expanded()

    def output(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(column._replace(missing=None) for column in columns)

    def decode(self, state: MomentState, codes: Array) -> Array:
        """The rows as they are, with their gaps filled."""
        return codes

    def finish(self, state: MomentState) -> MomentState:
        mean, levels = state.moments.mean[0], state.levels
        column, level = columns.sources(levels)
        # [p, most levels] positions in `mean`; a short row repeats its first.
        table = np.repeat(np.flatnonzero(level == 0)[:, None], level.max() + 1, axis=1)
        table[column, level] = np.arange(len(column))
        shares = mean[table]
        # Equal counts may differ by rounding once they are shares; the first level wins.
        tied = shares >= shares.max(axis=1, keepdims=True) * (1 - 32 * jnp.finfo(mean.dtype).eps)
        commonest = jnp.argmax(tied, axis=1).astype(mean.dtype)
        status = first_of(
            (~jnp.isfinite(mean).all(), Status.OUT_OF_RANGE),
            (state.moments.count[0] <= 0, Status.TOO_FEW_ROWS),
        )
        fill = jnp.where(columns.numeric(levels), shares[:, 0], commonest)
        return state.replace(estimate=fill, status=status)

    def predict(self, state: MomentState, x: Array) -> Array:
        return jnp.where(jnp.isnan(x), self.estimate(state)[None], x)
