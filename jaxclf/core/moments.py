"""Weighted counts, means and scatter of each class, in one go or in pieces."""

from collections.abc import Callable
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import class_sums, ratio, symmetric_product
from jaxclf.core.batch import Batch
from jaxclf.core.control import any_lane, at, on_cpu, rows_of
from jaxclf.core.handover import tile_rows
from jaxclf.core.record import Record

_MANY_CLASSES = 16  # a product with their indicators is then slower than adding row by row
_TILE_CELLS = 2**18  # in one program, XLA divides only so large a tile among the cores
_TILED_FROM = 2**21  # cells; a copy of so many would not stay in a CPU's cache

Form = Literal["diagonal", "pooled", "full"]
"""The scatter kept: [K, p] sums of squares that skip NaN, one [p, p] matrix summed
over the classes, or [K, p, p] matrices."""


class Moments(Record):
    """The statistics on which closed-form models depend.

    Attributes:
        count: [K] weight of each class.
        present: [K, p] weight of the rows that have a value; [K, 1] unless diagonal.
        mean: [K, p], exact for a column that is constant in the class.
        scatter: centered sums of squares and products, in the shape of `form`.
        anchor: [p], a point amid the rows that many fits have in common, if there is one.
    """

    count: Array
    present: Array
    mean: Array
    scatter: Array
    form: Form
    anchor: Array | None = None

    @classmethod
    def empty(cls, batch: Batch, form: Form) -> Self:
        """The moments of no rows, in the shapes of those of `batch`."""
        k, p = batch.classes, batch.x.shape[1]
        scatter = {"diagonal": (k, p), "pooled": (p, p), "full": (k, p, p)}[form]
        shapes = (k,), (k, p if form == "diagonal" else 1), (k, p), scatter
        count, present, mean, zeros = (jnp.zeros(shape, batch.x.dtype) for shape in shapes)
        return cls(count, present, mean, zeros, form)

    def merge(self, other: Self) -> Self:
        """The moments of both sets of rows, by Chan's formula."""
        present = self.present + other.present
        share = ratio(other.present, present)
        gap = other.mean - self.mean
        return self.replace(
            count=self.count + other.count,
            present=present,
            mean=self.mean + share * gap,
            scatter=self.scatter
            + other.scatter
            + _products(self.present * share * gap, gap, self.form),
        )

    def center(self) -> Array:
        """[p] mean of all rows, exact for a constant column."""
        largest = jnp.max(jnp.where(self.present > 0, self.mean, -np.inf), axis=0)
        largest = jnp.where(jnp.isneginf(largest), 0, largest)
        return largest + ratio(
            jnp.sum(self.present * (self.mean - largest[None]), axis=0), self.present.sum(axis=0)
        )

    def reference(self) -> Array:
        """[p] a point to measure new rows from. Fits that share it share that work."""
        return self.center() if self.anchor is None else self.anchor

    def offsets(self) -> Array:
        """[K, p] class means less the center; zero for a class without values."""
        return jnp.where(self.present > 0, self.mean - self.center()[None], 0)

    def total_squares(self) -> Array:
        """[p] sums of squares about the center: within classes, plus between them."""
        within = squares(self.scatter, self.form).sum(axis=0)
        return within + jnp.sum(self.present * self.offsets() ** 2, axis=0)

    def total_scatter(self) -> Array:
        """[p, p] the same with the products, for the forms that keep them."""
        within, offsets = self.scatter.reshape(-1, *self.scatter.shape[-2:]).sum(0), self.offsets()
        return within + (self.present * offsets).T @ offsets

    def pooled(self) -> Self:
        """The moments of all the classes as one, from a form that keeps products."""
        count = self.count.sum(keepdims=True)
        return type(self)(count, count[None], self.center()[None], self.total_scatter(), "pooled")

    def diagonal(self) -> Self:
        """The sums of squares alone, from the full form or from one class's."""
        present = jnp.broadcast_to(self.present, self.mean.shape)
        scatter = jnp.maximum(squares(self.scatter, self.form), 0)
        return type(self)(self.count, present, self.mean, scatter, "diagonal")

    def mapped(self, affine: Callable[[Array], Array]) -> Self:
        """The moments of the rows after an affine map, from a form that keeps products."""

        def along_rows(matrices: Array) -> Array:
            rows = matrices.reshape(-1, matrices.shape[-1])
            moved = jax.jvp(affine, (jnp.zeros_like(rows),), (rows,))[1]
            return moved.reshape(*matrices.shape[:-1], -1)

        mean = jnp.where(self.present > 0, affine(self.mean), 0)
        return self.replace(mean=mean, scatter=along_rows(along_rows(self.scatter).mT), anchor=None)

    def cancelled(self, terms: "Sums") -> Array:
        """Whether they are so much smaller than their terms that rounding shows in them."""
        allowed = float(jnp.finfo(self.mean.dtype).eps) ** -0.25
        result, before = squares(self.scatter, self.form), squares(terms.second, terms.form)
        kept = jnp.all(before <= allowed * result) & jnp.all(
            terms.present <= allowed * self.present
        )
        return ~kept

    def out_of_range(self) -> Array:
        """Whether a value was NaN, or its square overflowed or underflowed."""
        total = self.total_squares()
        vanished = (total == 0) & jnp.any(self.offsets() != 0, axis=0)
        return jnp.any(~jnp.isfinite(total) | vanished)


class Sums(Record):
    """Weighted sums of powers of (x - origin). Unlike moments, they add up linearly."""

    count: Array
    present: Array
    first: Array
    second: Array
    form: Form

    def moments(self, origin: Array) -> Moments:
        """The moments. Digits cancel unless `origin`, [K, p], is near the class means."""
        shift = ratio(self.first, self.present)
        scatter = self.second - _products(self.first, shift, self.form)
        mean = jnp.where(self.present > 0, origin + shift, 0)
        return Moments(self.count, self.present, mean, scatter, self.form)


def sums(batch: Batch, origin: Array, form: Form, unit: Array | None = None) -> Sums:
    """The sums of a batch, or of x / unit, about one origin for each class."""

    def of(common: tuple[Array, Array | None], rows: Batch, device: Any) -> Sums:
        def part(tile: Batch, first: Any = None) -> Sums:
            origin, unit = common
            scaled = tile if unit is None else tile.replace(x=tile.x / unit[None], **tile.promises)
            return _sums(scaled, origin, form)

        if rows.x.size < _TILED_FROM or not on_cpu():
            return part(rows)
        p = rows.x.shape[1]
        return rows.in_tiles(part, max(tile_for(form, p), _TILE_CELLS // p))

    return batch.summed(of, (origin, unit))


def tile_for(form: Form, columns: int) -> int:
    """The rows to sum at a time on a CPU: few, but enough to be worth adding up a scatter."""
    least = {"diagonal": 1, "pooled": columns, "full": 2**20 // columns}[form]
    return max(tile_rows(columns), least)


def sorts(rows: int, classes: int) -> bool:
    """Whether the full form is summed from sorted rows. Masking does K times the work."""
    return classes >= 3 and rows >= 48 * classes


def _sums(batch: Batch, origin: Array, form: Form) -> Sums:
    n, k = len(batch.x), batch.classes
    if form == "full" and sorts(n, k):
        return _sorted_sums(batch, origin)
    member = jnp.where(batch.indicators(), batch.weight[:, None], 0)  # [n, K]
    d = batch.x - (origin if k == 1 else rows_of(origin, batch.y))
    usable = batch.weight[:, None] > 0
    if form == "diagonal" and not batch.complete:
        usable = usable & ~jnp.isnan(batch.x)
    # Otherwise a weight of zero meets one factor before any square can overflow.
    if form == "diagonal" or batch.binary or not batch.complete:
        d = jnp.where(usable, d, 0)

    def by_class(values: Array) -> Array:
        if k >= _MANY_CLASSES:
            return class_sums(batch.weight[:, None] * values, batch.y, k)
        return member.T @ values

    count = by_class(jnp.ones_like(d[:, :1]))[:, 0] if k >= _MANY_CLASSES else member.sum(axis=0)
    present = count[:, None]
    if form == "diagonal":
        whole, second = jnp.tile(present, (1, d.shape[1])), by_class(d**2)
        present = whole if batch.complete else by_class(usable.astype(d.dtype))
    elif form == "pooled":
        second = symmetric_product((d if batch.binary else batch.weight[:, None] * d).T, d.T)
    else:
        second = ((member.T[:, None] * d.T[None]).reshape(-1, n) @ d).reshape(k, d.shape[1], -1)
    return Sums(count, present, by_class(d), second, form)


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


def _sorted_sums(batch: Batch, origin: Array) -> Sums:
    """Those of the full form, from the rows sorted into tiles of one class each."""
    p, k = batch.x.shape[1], batch.classes

    def of(own: Array) -> tuple[Sums, Array]:
        tile = batch.take(own)
        return _sums(tile.unlabeled(), at(origin, tile.y[0])[None], "pooled"), tile.y[0]

    parts, classes = jax.vmap(of)(class_tiles(batch, max(tile_rows(p) if on_cpu() else 1024, p))[0])
    owner = (np.arange(k, dtype=np.int32)[:, None] == classes[None]).astype(origin.dtype)
    total = jax.tree.map(lambda part: jnp.tensordot(owner, part, 1), parts)
    return Sums(total.count[:, 0], total.count, total.first[:, 0], total.second, "full")


def summarize(batch: Batch, form: Form, unit: Array | None = None) -> Moments:
    """The moments of a batch, or of x / unit, to full precision.

    The means are found about a row of each class, so a constant column cancels exactly.
    That row may have missing values in the diagonal form, which takes one more pass.
    """
    live = batch.indicators() & (batch.weight[:, None] > 0)
    row, seen = jnp.asarray(batch.x)[jnp.argmax(live, axis=0)], live.any(axis=0)[:, None]
    gaps = any_lane(jnp.any(seen & jnp.isnan(row)))
    row = lax.stop_gradient(row if unit is None else row / unit[None])
    row = jnp.where(jnp.isfinite(row) & seen, row, 0)

    def means(_: Any, origin: Array) -> Array:
        cheapest: Form = "pooled" if form == "full" else form
        return sums(lax.stop_gradient(batch), origin, cheapest, unit).moments(origin).mean

    def about_means() -> Moments:
        if form == "diagonal" and not batch.complete:
            origin = lax.fori_loop(np.int32(0), 1 + gaps.astype(np.int32), means, row)
        else:
            origin = means(None, row)
        return sums(batch, origin, form, unit).moments(origin)

    if batch.x.size < _TILED_FROM or batch.x.dtype != np.float64:
        return about_means()
    # On a long table one pass is worth a try, as float64 has digits to spare.
    moments = (terms := sums(batch, row, form, unit)).moments(row)
    return lax.cond(gaps | any_lane(moments.cancelled(terms)), about_means, lambda: moments)


def squares(scatter: Array, form: Form) -> Array:
    """The sums of squares in a scatter: [K, p], or [1, p] when it is pooled."""
    return scatter if form == "diagonal" else diagonal(scatter).reshape(-1, scatter.shape[-1])


def diagonal(matrices: Array) -> Array:
    """The diagonals of a stack of square matrices, as one strided slice."""
    p = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], p * p)[..., :: p + 1]


def _products(a: Array, b: Array, form: Form) -> Array:
    if form == "diagonal":
        return a * b
    return a.T @ b if form == "pooled" else a[:, :, None] * b[:, None, :]
