"""Categories as indicator columns."""

from jax import Array

from jaxclf.core import Batch, Column, State, Transformer, expand
from jaxclf.loops import OnePass


class OneHotState(State):
    """The number of levels of each column."""

    levels: tuple[int, ...]


class OneHot(OnePass, Transformer):
    """Replace each column of categories by one 0/1 column per level.

    A missing category is all zeros. Columns of numbers pass through.
    """

    takes_missing = True
    takes_categories = True
    learns = False
    keeps_numbers = True

    def output(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(
            Column(column.name) if column.levels else column
            for column in columns
            for _ in range(column.levels or 1)
        )

    def init(self, key: Array, batch: Batch) -> OneHotState:
        return OneHotState(batch.levels)

    def step(self, state: OneHotState, batch: Batch) -> OneHotState:
        return state

    def predict(self, state: OneHotState, x: Array) -> Array:
        return expand(state.levels, x, missing=0)
