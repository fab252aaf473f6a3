"""Columns of numbers and columns of categories, side by side in one array."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


class Column(NamedTuple):
    """What the host knows about a column before anything is compiled."""

    name: str
    levels: int = 0
    missing: str | None = None
    """Where its first missing value is, if it has one."""


def numeric(levels: tuple[int, ...]) -> np.ndarray:
    """[p] booleans that mark the columns of numbers."""
    return np.array(levels, dtype=int) == 0


def sources(levels: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each column that `expand` makes, the column and the level it stands for."""
    widths = np.maximum(levels, 1)
    column = np.repeat(np.arange(len(levels)), widths)
    return column, np.arange(len(column)) - (np.cumsum(widths) - widths)[column]


def expand(levels: tuple[int, ...], x: Array, missing: float = np.nan) -> Array:
    """Replace each category by one indicator per level, in place.

    A code that is NaN, or no level's, puts `missing` in all of its indicators.
    """
    if not any(levels):
        return x
    column, level = sources(levels)
    count = np.array(levels, x.dtype)[None, column]
    values = x[:, column]
    indicators = (values == level.astype(x.dtype)[None]).astype(x.dtype)
    known = (values >= 0) & (values < count)
    return jnp.where(count == 0, values, jnp.where(known, indicators, missing))
