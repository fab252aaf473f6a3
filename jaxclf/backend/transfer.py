"""NumPy arrays on their way to XLA, which on a CPU copies any that is not aligned."""

from typing import Any

import jax
import numpy as np

from jaxclf.backend.device import on_cpu
from jaxclf.backend.threads import over_blocks

LINE = 64  # bytes in a cache line


def aligned(cells: int, dtype: np.dtype) -> np.ndarray:
    """Empty memory that begins at a cache line."""
    room = np.empty(cells * dtype.itemsize + LINE, np.uint8)
    return room[-room.ctypes.data % LINE :][: cells * dtype.itemsize].view(dtype)


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """A copy that XLA can read where it lies."""
    copy = aligned(array.size, array.dtype).reshape(array.shape)
    over_blocks(lambda rows: np.copyto(copy[rows], array[rows]), array)
    return copy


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
