"""NumPy arrays handed to XLA on a CPU, which copies any that is not aligned to a cache line."""

import math
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
from jax import Array, lax

from jaxclf.core.control import on_cpu
from jaxclf.core.record import Record

_LINE = 64  # bytes


def padded(rows: Any, size: int) -> np.ndarray:
    """The rows, followed by zeros up to that many."""
    if len(rows) >= size:
        return rows
    whole = np.zeros((size, *rows.shape[1:]), rows.dtype)
    whole[: len(rows)] = rows
    return whole


def on_device(tree: Any) -> Any:
    """`jax.device_put`. NumPy makes a large copy much faster, as it asks for huge pages."""

    def aligned(array: np.ndarray) -> np.ndarray:
        ready = array.ctypes.data % _LINE == 0 and array.flags.c_contiguous
        if array.nbytes < 4 << 20 or ready or not on_cpu():
            return array
        room = np.empty(array.nbytes + _LINE, np.uint8)
        copy = (
            room[-room.ctypes.data % _LINE :][: array.nbytes].view(array.dtype).reshape(array.shape)
        )
        copy[...] = array
        return copy

    return jax.device_put(jax.tree.map(aligned, tree))


class Window(Record):
    """A block of rows that is read where it lies, a tile at a time.

    Attributes:
        stretch: aligned memory that holds the block.
        offset: where the block begins in it.
        shape: the tiles, the rows of each, and a row's shape.
    """

    stretch: Any
    offset: Any
    shape: tuple[int, ...]

    @classmethod
    def of(cls, rows: np.ndarray, start: int, tiles: int, size: int) -> Self:
        """So many tiles of that many rows, from the row given. Past the end they hold zeros."""
        shape, spare = (tiles, size, *rows.shape[1:]), _LINE // rows.itemsize
        first, length = start * math.prod(shape[2:]), math.prod(shape) + spare
        offset = (rows.ctypes.data // rows.itemsize + first) % spare
        if rows.flags.c_contiguous and offset <= first <= rows.size - length:
            stretch = rows.reshape(-1)[first - offset :][:length]
        else:
            stretch, offset = padded(rows[start : start + tiles * size].ravel(), length), 0
        return cls(stretch, np.array(offset, np.int32), shape)

    def tile(self, i: Any) -> Array:
        """One tile."""
        size = math.prod(self.shape[1:])
        first = self.offset + i * size
        cells = lax.dynamic_slice_in_dim(self.stretch, first, size, allow_negative_indices=False)
        return cells.reshape(self.shape[1:])

    def map(self, function: Callable[[Array], Array]) -> Array:
        """A row-wise function of the whole block."""
        made = lax.map(lambda i: function(self.tile(i)), np.arange(self.shape[0], dtype=np.int32))
        return made.reshape(-1, *made.shape[2:])


def tile_rows(columns: int) -> int:
    """The rows of a tile that stays, with its copies, in a core's own cache."""
    return 1 << int(np.clip(np.log2(2**13 / columns), 6, 12))
