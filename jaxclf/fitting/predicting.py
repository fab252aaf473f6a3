"""A row-wise method run on a table of any length, in blocks of few sizes."""

from typing import Any

import jax
import numpy as np

from jaxclf.backend import data_precision, in_threads, optimized, padded, replaceable, workers

_BLOCK_CELLS = 2**21
_LITTLE_WORK = 1e5  # rows times the numbers in the state; unoptimized, under a millisecond


def answered(method: Any, state: Any, rows: np.ndarray, cells: int, check: Any = tuple) -> Any:
    """The answers of a pure `method(state, x)`.

    Args:
        cells: about how many numbers it needs for each row.
        check: is called if the rows may not all be finite.
    """
    size = 1 << max(4, (min(len(rows), max(_BLOCK_CELLS // cells, 256)) - 1).bit_length())
    work = size * max(cells, sum(map(np.size, jax.tree.leaves(state))))
    with data_precision(), optimized(work >= _LITTLE_WORK):
        if len(rows) <= size:
            return np.array(block_answers(method, state, rows, 0, size, check))
        state, size, whole = jax.device_put(state), size // 2, None
        firsts = range(0, len(rows), size)

        def answers(first: int) -> np.ndarray:
            return block_answers(method, state, rows, first, size, check)

        for first, some in zip(firsts, in_threads(answers, firsts, workers()), strict=True):
            whole = np.empty((len(rows), *some.shape[1:]), some.dtype) if whole is None else whole
            whole[first : first + size] = some
        return whole


@replaceable
def block_answers(method: Any, state: Any, rows: Any, first: int, size: int, check: Any) -> Any:
    """Those for so many rows from the first."""
    check()
    block = rows[first : first + size]
    return np.asarray(method(state, padded(block, size)))[: len(block)]
