"""Work on a long table a tile of rows at a time, to bound its memory or to stay in a cache."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend.switch import replaceable

T = TypeVar("T")
Join = Literal["sum", "min", "rows"]


class Tile(NamedTuple):
    """So many rows from the `first`. The last tile overlaps the one before, which ends at `new`."""

    first: Any
    size: int
    new: Any

    def of(self, array: Array) -> Array:
        """Its rows of an array."""
        return lax.dynamic_slice_in_dim(array, self.first, self.size, allow_negative_indices=False)

    @property
    def repeated(self) -> Array:
        """Marks on its rows that an earlier tile had."""
        return self.first + np.arange(self.size, dtype=np.int32) < self.new


def over_tiles(part: Callable[[Tile], T], n: int, rows: int, join: Join) -> T:
    """`part` of each tile of at most so many of n rows: their sum, their least, or their rows."""
    count = -(-n // max(rows, 1))
    if count <= 1:
        return part(Tile(np.int32(0), n, np.int32(0)))
    size = -(-n // count)

    @functools.partial(jax.jit, inline=True)  # so that it is traced once
    def numbered(i: Array) -> tuple[Array, T]:
        tile = Tile(jnp.minimum(i * size, n - size), size, i * size)
        return tile.first, part(tile)

    def blank(like: Any) -> Array:
        shape = (n, *like.shape[1:]) if join == "rows" else like.shape
        return jnp.full(shape, np.inf if join == "min" else 0, like.dtype)

    def add(i: Array, total: T) -> T:
        first, made = numbered(i)
        insert = functools.partial(lax.dynamic_update_slice_in_dim, start_index=first, axis=0)
        joins: Any = {"sum": jnp.add, "min": jnp.minimum, "rows": insert}
        return jax.tree.map(joins[join], total, made)

    start = jax.tree.map(blank, numbered.eval_shape(np.int32(0))[1])
    return lax.fori_loop(np.int32(0), np.int32(count), add, start)


def map_tiles(function: Callable[[Any], T], x: Any, rows: int) -> T:
    """Apply a row-wise function to at most so many rows at a time, of one array or of several."""
    n = len(jax.tree.leaves(x)[0])
    return over_tiles(lambda tile: function(jax.tree.map(tile.of, x)), n, rows, "rows")


@replaceable
def row_wise(function: Callable[[Array], Array], x: Array) -> Array:
    """Apply a function that treats each row by itself."""
    return function(x)


def map_rows(function: Callable[[Any], T], x: Any, cells: int) -> T:
    """Apply a row-wise function that needs so many cells for each row, within a bound on memory."""
    return map_tiles(function, x, 2**20 // cells)
