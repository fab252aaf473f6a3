"""NumPy's passes over a large table, in blocks that stay in the cache."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from jaxclf.core.threads import in_threads, workers

Result = TypeVar("Result")

LINE = 64  # bytes in a cache line


def over_blocks(function: Callable[[slice], Result], x: np.ndarray) -> list[Result]:
    """What the function makes of each block of rows; on all the cores, if there are many."""
    size = max(2**17 // max(x[:1].size, 1), 1)
    blocks = [slice(start, start + size) for start in range(0, len(x), size)]
    each = max(-(-len(blocks) // workers()), 8) if len(blocks) >= 16 else 16
    runs = [blocks[start : start + each] for start in range(0, len(blocks), each)]
    made = in_threads(lambda run: list(map(function, run)), runs, workers())
    return [result for run in made for result in run]


def aligned(cells: int, dtype: np.dtype) -> np.ndarray:
    """Empty memory that begins at a cache line."""
    room = np.empty(cells * dtype.itemsize + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][: cells * dtype.itemsize].view(dtype)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """A copy that XLA can read where it lies."""
    copy = aligned(array.size, array.dtype).reshape(array.shape)
    over_blocks(lambda rows: np.copyto(copy[rows], array[rows]), array)
    return copy


def extremes(x: np.ndarray) -> np.ndarray:
    """[2, p] each column's least and greatest value; NaN if it has none."""

    def of(rows: np.ndarray) -> np.ndarray:
        run = max(1024 // x.shape[1], 1)  # rows laid end to end, since NumPy is slow on short ones
        whole = len(rows) // run * run
        long = rows[:whole].reshape(-1, run * x.shape[1])
        parts = (
            (pick, pick.reduce(long, initial=np.nan).reshape(run, -1))
            for pick in (np.fmin, np.fmax)
        )
        return np.array([pick.reduce(np.vstack([part, rows[whole:]])) for pick, part in parts])

    return of(np.vstack(over_blocks(lambda block: of(x[block]), x)))
