"""A row-wise method run on a table of any length, in blocks of few sizes, on all the cores."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxclf.core.control import on_cpu
from jaxclf.core.handover import Window, padded, tile_rows
from jaxclf.core.precision import data_precision
from jaxclf.core.threads import in_threads, workers

_BLOCK_CELLS = 2**19  # a block's rows and its scratch space then stay in the cache


def in_blocks(
    method: Callable[[Any, Any], Any],
    state: Any,
    rows: np.ndarray,
    cells: int,
    tiled: bool = False,
    check: Callable[[np.ndarray], Any] = id,
) -> np.ndarray:
    """The answers of a pure `method(state, x)`.

    Args:
        cells: about how many numbers it needs for each row.
        tiled: whether it costs so little to start that each block may go in small tiles.
        check: is called on each block first.
    """
    n, most = len(rows), max(_BLOCK_CELLS * (2 if tiled else 1) // cells, 256)
    size = 1 << max(4, (min(n, most) - 1).bit_length())
    tile = min(tile_rows(rows[:1].size or 1), size) if tiled and on_cpu() else size
    with data_precision():
        state = jax.device_put(state) if n > size else state

    def run(start: int) -> np.ndarray:
        check(block := rows[start : start + size])
        given = Window.of(rows, start, size // tile, tile) if n > size else padded(block, size)
        return np.asarray(method(state, given))[: len(block)]

    return np.concatenate(list(in_threads(run, range(0, max(n, 1), size), workers())))
