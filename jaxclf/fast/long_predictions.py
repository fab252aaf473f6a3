"""Predictions for a long table, whose blocks are read where they lie."""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxclf.backend import LINE, Style, Tile, aligned, barrier, compiled, over_tiles
from jaxclf.core import Model
from jaxclf.fast.sums import cached_rows


def answers_in_place(method: Any, state: Any, rows: Any, first: int, size: int, check: Any) -> Any:
    """The block is read from aligned memory that holds it, and looked over inside the program."""
    if isinstance(getattr(method, "__self__", None), Model):
        method = Partial(method.__func__, method.__self__)
    if len(rows) <= size or not isinstance(method, Partial):
        return None
    spare, width, block = LINE // rows.itemsize, rows[0].size, rows[first : first + size]
    offset, length = block.ctypes.data // rows.itemsize % spare, size * width + spare
    if rows.flags.c_contiguous and 0 <= (begin := first * width - offset) <= rows.size - length:
        stretch = rows.reshape(-1)[begin : begin + length]
    else:
        stretch, offset = aligned(length, rows.dtype), 0
        np.copyto(stretch[: block.size].reshape(block.shape), block)
        stretch[block.size :] = 0
    program = _read_in_tiles(size, rows.shape[1:])
    made, totals = program(method, state, stretch, np.int32(offset), style=Style.PASSES)
    if not np.isfinite(np.asarray(totals)).all():
        check()
    return np.asarray(made)[: len(block)]


@functools.cache
def _read_in_tiles(size: int, shape: tuple[int, ...]) -> Any:
    width = math.prod(shape)

    def of_block(method: Any, state: Any, stretch: Array, offset: Array) -> Any:
        def of(tile: Tile) -> tuple[Array, Array]:
            cells = Tile(offset + tile.first * width, tile.size * width, 0).of(stretch)
            x = barrier(cells.reshape(tile.size, *shape))
            return method(state, x), jnp.full(tile.size, x.sum(dtype=x.dtype))

        return over_tiles(of, size, cached_rows(width), "rows")

    return compiled(of_block)
