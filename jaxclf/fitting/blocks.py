"""A row-wise method run on a table of any length, in blocks of few sizes, on all the cores."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxclf.core.compiling import compiled_as
from jaxclf.core.control import on_cpu
from jaxclf.core.handover import Window, padded, tile_rows
from jaxclf.core.precision import data_precision
from jaxclf.core.threads import in_threads, workers

_BLOCK_CELLS = 2**21
_LITTLE_WORK = 1e5  # rows times the numbers in the state; unoptimized, under a millisecond


def answered(
    method: Callable[[Any, Any], Any],
    state: Any,
    rows: np.ndarray,
    cells: int,
    check: Callable[[], Any] = tuple,
) -> np.ndarray:
    """The answers of a pure `method(state, x)`.

    Args:
        cells: about how many numbers it needs for each row.
        check: is called if the rows may not all be finite.
    """
    n, most = len(rows), max(_BLOCK_CELLS // cells, 256)
    size = 1 << max(4, (min(n, most) - 1).bit_length())
    if n <= size:
        check()
        little = size * max(cells, sum(map(np.size, jax.tree.leaves(state)))) < _LITTLE_WORK
        with data_precision(), compiled_as("hasty" if little else "usual"):
            return np.array(method(state, padded(rows, size)))[:n]
    tile = min(tile_rows(rows[0].size), size) if on_cpu() else size
    with data_precision():
        state = jax.device_put(state)

    def answers(cut: slice) -> np.ndarray:
        made, total = jax.device_get(method(state, Window.of(rows, cut, size // tile, tile)))
        if not np.isfinite(total):
            check()
        return made[: cut.stop - cut.start]

    first, *others = Window.cuts(rows, size // tile, tile)
    with data_precision():
        some = answers(first)
    whole = np.empty((n, *some.shape[1:]), some.dtype)
    whole[first] = some
    list(in_threads(lambda cut: np.copyto(whole[cut], answers(cut)), others, workers()))
    return whole
