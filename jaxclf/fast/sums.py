"""Sums over the rows, in orders that save work or stay in a CPU's cache."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import Tile, any_lane, by_device, map_tiles, over_tiles
from jaxclf.core import Batch, at, sum_over_rows
from jaxclf.numerics import Form, Sums, class_sums, offset_sums, power_sums

_LONG = 2**21  # cells; a copy of so many would not stay in the cache
_TILE_CELLS = 2**18  # in one program, XLA divides only so large a tile among the cores


def cached_rows(columns: int) -> int:
    """The rows of a tile that stays, with its copies, in a core's own cache."""
    return 1 << int(np.clip(np.log2(2**13 / columns), 6, 12))


def rows_to_sum(form: Form, columns: int) -> int:
    """So few rows, but enough to be worth adding up a scatter."""
    least = {"diagonal": 1, "pooled": columns, "full": 2**20 // columns}[form]
    return max(cached_rows(columns), least)


def sums_in_tiles(batch: Batch, origin: Array, form: Form, unit: Array | None) -> Sums | None:
    """Those of a long table."""
    p = batch.x.shape[1]
    at_once = max(rows_to_sum(form, p), _TILE_CELLS // p)
    if batch.x.size < _LONG or len(batch.x) <= at_once:
        return None
    return sum_over_rows(
        lambda _, rows, i: power_sums(rows, origin, form, unit), None, batch, at_once
    )


def ranges_in_tiles(batch: Batch) -> tuple[Array, Array] | None:
    """Those of a long table, from the least in each place of a tile, which is found in vectors."""
    if batch.mesh is not None or batch.x.size <= 2**13:
        return None

    def of(tile: Tile) -> tuple[Array, Array]:
        x = tile.of(batch.x)
        live = (tile.of(batch.weight)[:, None] > 0) & ~jnp.isnan(x)
        return jnp.where(live, x, np.inf), jnp.where(live, -x, np.inf)

    low, high = over_tiles(of, len(batch.x), 2**11 // batch.x.shape[1], "min")
    return low.min(axis=0), -high.min(axis=0)


def rows_in_tiles(function: Callable[[Array], Array], x: Array) -> Array | None:
    """A row-wise function of a long table."""
    return map_tiles(function, x, max(_TILE_CELLS // x.shape[1], 256)) if x.size > _LONG else None


def scattered(values: Array, labels: Array, k: int) -> Array | None:
    """Class sums, added up row by row. Off a CPU that would be in no fixed order."""
    if len(values) == 1:
        return None
    zeros, numbers = jnp.zeros((k, values.shape[1]), values.dtype), ((1, 2), (), (0,))
    where = lax.ScatterDimensionNumbers(*numbers)
    return lax.scatter_add(zeros, labels[:, None], values[:, None], where, mode="promise_in_bounds")


def scattered_by_weight(values: Array, batch: Batch) -> Array | None:
    """The same with weights, where a product with so many indicators would be slower."""
    many = batch.classes >= 16
    return scattered(batch.weight[:, None] * values, batch.y, batch.classes) if many else None


def sorts(rows: int, classes: int) -> bool:
    """Whether each class's scatter is best summed from its own rows, at 1/K of the work."""
    return classes >= 3 and rows >= 48 * classes


def class_tiles(batch: Batch, most: int) -> tuple[Array, Array]:
    """[tiles, size] indices of one class to a tile, padded with -1; and the tiles in use."""
    n, k = len(batch.x), batch.classes
    size = max(min(n // (3 * k), most), 1)
    rank = jnp.cumsum(batch.indicators(), axis=0, dtype=np.int32)
    tiles = -(-rank[-1] // size)
    start = jnp.cumsum(tiles) - tiles
    slot = start[batch.y] * size + jnp.take_along_axis(rank, batch.y[:, None], axis=1)[:, 0] - 1
    rows = jnp.full((n // size + k) * size, -1, np.int32)
    rows = rows.at[slot].set(np.arange(n, dtype=np.int32), unique_indices=True)
    return rows.reshape(-1, size), tiles.sum(dtype=np.int32)


def sorted_sums(batch: Batch, origin: Array, form: Form, unit: Array | None) -> Sums | None:
    """Those of the full form, from the rows sorted into tiles of one class each."""
    (n, p), k = batch.x.shape, batch.classes
    if form != "full" or not sorts(n, k):
        return None

    def of(own: Array) -> tuple[Sums, Array]:
        tile = batch.take(own)
        return power_sums(tile.unlabeled(), at(origin, tile.y[0])[None], "pooled", unit), tile.y[0]

    parts, classes = jax.vmap(of)(class_tiles(batch, max(by_device(cached_rows(p), 1024), p))[0])
    owner = (np.arange(k, dtype=np.int32)[:, None] == classes[None]).astype(origin.dtype)
    total = jax.tree.map(lambda part: jnp.tensordot(owner, part, 1), parts)
    return Sums(total.count[:, 0], total.count, total.first[:, 0], total.second, "full")


def sums_of_raw_rows(
    rows: Batch, labels: Array, centers: Array, usable: Array, sizes: Array
) -> Any:
    """Σ x - n c saves a pass, but costs digits if the rows lie far out.

    And an empty class must not take a row that only rounding keeps from its center.
    """
    if centers.dtype != np.float64 or len(labels) <= 512:
        return None
    k, far = len(centers), jnp.abs(centers).max() > 1e3 * jnp.abs(centers - centers[:1]).max()
    weighted = not rows.binary and jnp.any((rows.weight != 0) & (rows.weight != 1))

    def quick() -> Array:
        totals = class_sums(rows.x, jnp.where(rows.weight > 0, labels, k), k + 1)
        return totals[:k] - sizes[:, None] * centers

    plain = functools.partial(offset_sums.plain, rows, labels, centers, usable, sizes)
    return lax.cond(any_lane(far | weighted | jnp.any(usable & (sizes == 0))), plain, quick)
