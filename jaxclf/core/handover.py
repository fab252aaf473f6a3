"""NumPy arrays handed to XLA on a CPU, which copies any that is not aligned to a cache line."""

import itertools
import math
from collections.abc import Callable
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.control import apart, on_cpu, put
from jaxclf.core.host_rows import LINE, aligned, aligned_copy
from jaxclf.core.record import Record
from jaxclf.core.threads import workers

T = TypeVar("T")


def padded(rows: Any, size: int) -> np.ndarray:
    """The rows, followed by zeros up to that many."""
    if len(rows) >= size:
        return rows
    whole = np.zeros((size, *rows.shape[1:]), rows.dtype)
    whole[: len(rows)] = rows
    return whole


def on_device(tree: Any) -> Any:
    """`jax.device_put`. NumPy makes a large copy much faster, as it asks for huge pages."""

    def prepared(array: np.ndarray) -> np.ndarray:
        ready = array.ctypes.data % LINE == 0 and array.flags.c_contiguous
        return array if array.nbytes < 4 << 20 or ready or not on_cpu() else aligned_copy(array)

    return jax.device_put(jax.tree.map(prepared, tree))


class Window(Record):
    """A block of rows that is read where it lies, a tile at a time.

    Attributes:
        stretch: aligned memory that holds the block.
        offset, tiles: where the block begins in it, and how many tiles it has.
        shape: the most tiles, the rows of each, and a row's shape.
    """

    stretch: Any
    offset: Any
    tiles: Any
    shape: tuple[int, ...]

    @staticmethod
    def cuts(rows: np.ndarray, tiles: int, size: int) -> list[slice]:
        """Blocks of at most so many tiles of that size. Those at the ends must be copied."""
        n, edge = len(rows), -(-LINE // (size * rows[0].nbytes)) * on_cpu()
        inner = max(n // size - 2 * edge, 0)
        blocks = -(-inner // (tiles * workers())) * workers()
        starts = {*range(edge), *(edge + i * inner // blocks for i in range(blocks))}
        starts |= {*range(edge + inner, n // size + 1)}
        marks = sorted({min(size * start, n) for start in starts} | {n})
        return [slice(*pair) for pair in itertools.pairwise(marks)]

    @classmethod
    def of(cls, rows: np.ndarray, cut: slice, tiles: int, size: int) -> Self:
        """One of those blocks. Past its end, its last tile holds zeros."""
        shape, spare = (tiles, size, *rows.shape[1:]), LINE // rows.itemsize
        width, count = rows[0].size, -(-(cut.stop - cut.start) // size)
        first, needed, length = cut.start * width, count * size * width, math.prod(shape) + spare
        begin = min(first, rows.size - length)
        begin -= (rows.ctypes.data // rows.itemsize + begin) % spare
        if rows.flags.c_contiguous and 0 <= begin >= first + needed - length:
            stretch, offset = rows.reshape(-1)[begin:][:length], first - begin
        else:
            stretch, offset, block = aligned(length, rows.dtype), 0, rows[cut]
            np.copyto(stretch[: block.size].reshape(block.shape), block)
            stretch[block.size : needed] = 0
        return cls(stretch, np.array(offset, np.int32), np.array(count, np.int32), shape)

    @classmethod
    def gathered(cls, rows: np.ndarray, which: np.ndarray, tiles: int, size: int) -> Self:
        """A copy of the rows with these indices. Past their end, its last tile repeats row 0."""
        shape, count = (tiles, size, *rows.shape[1:]), -(-len(which) // size)
        stretch = aligned(math.prod(shape), rows.dtype)
        block = stretch.reshape(-1, *shape[2:])[: count * size]
        rows.take(padded(which, len(block)), 0, block, "clip")
        return cls(stretch, np.array(0, np.int32), np.array(count, np.int32), shape)

    def fold(self, add: Callable[[T, Array, Array], T], total: T) -> T:
        """Apply `total = add(total, a tile's number, the tile)` over the tiles."""
        size = math.prod(self.shape[1:])

        def visit(i: Array, total: T) -> T:
            first = self.offset + i * size
            tile = lax.dynamic_slice_in_dim(self.stretch, first, size, allow_negative_indices=False)
            return add(total, i, apart(tile.reshape(self.shape[1:])))

        return lax.fori_loop(np.int32(0), self.tiles, visit, total)

    def map(self, function: Callable[[Array], Array]) -> tuple[Array, Array]:
        """A row-wise function of the block, and the sum of its cells, which shows any NaN."""
        traced, dtype = jax.jit(function, inline=True), self.stretch.dtype
        like = traced.eval_shape(jax.ShapeDtypeStruct(self.shape[1:], dtype))

        def add(now: tuple[Array, Array], i: Array, tile: Array) -> tuple[Array, Array]:
            return put(now[0], i, traced(tile)), now[1] + tile.sum(dtype=dtype)

        blank = jnp.zeros((self.shape[0], *like.shape), like.dtype)
        made, total = self.fold(add, (blank, jnp.zeros((), dtype)))
        return made.reshape(-1, *like.shape[1:]), total


def tile_rows(columns: int) -> int:
    """The rows of a tile that stays, with its copies, in a core's own cache."""
    return 1 << int(np.clip(np.log2(2**13 / columns), 6, 12))
