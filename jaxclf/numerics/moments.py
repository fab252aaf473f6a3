"""Weighted counts, means and scatter of each class, in one go or in pieces."""

from typing import Any, Literal, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import any_lane, replaceable
from jaxclf.core import Batch, Record, diagonal, ratio, rows_of, sum_over_rows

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
        shift = other.mean - self.mean
        return self.replace(
            count=self.count + other.count,
            present=present,
            mean=self.mean + share * shift,
            scatter=self.scatter
            + other.scatter
            + _products(self.present * share * shift, shift, self.form),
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


@replaceable
def class_sums(values: Array, labels: Array, k: int) -> Array:
    """[k, m] the sums of [n, m] values by label."""
    return (np.arange(k, dtype=np.int32)[:, None] == labels[None]).astype(values.dtype) @ values


@replaceable
def weighted_class_sums(values: Array, batch: Batch) -> Array:
    """[K, m] the same by the batch's classes and weights."""
    return jnp.where(batch.indicators(), batch.weight[:, None], 0).T @ values


@replaceable
def power_sums(batch: Batch, origin: Array, form: Form, unit: Array | None) -> Sums:
    """The sums of some rows, or of x / unit, about one origin for each class."""
    (n, p), k = batch.x.shape, batch.classes
    x = batch.x if unit is None else batch.x / unit[None]
    usable = batch.weight[:, None] > 0
    if has_gaps := form == "diagonal" and not batch.complete:
        usable = usable & ~jnp.isnan(x)
    d = x - (origin if k == 1 else rows_of(origin, batch.y))
    # Otherwise a weight of zero meets one factor before any square can overflow.
    if form == "diagonal" or batch.binary or not batch.complete:
        d = jnp.where(usable, d, 0)
    present = count = weighted_class_sums(jnp.ones_like(d[:, :1]), batch)
    if has_gaps:
        present = weighted_class_sums(usable.astype(d.dtype), batch)
    if form == "diagonal":
        present, second = jnp.broadcast_to(present, (k, p)), weighted_class_sums(d**2, batch)
    elif form == "pooled":
        second = (d if batch.binary else batch.weight[:, None] * d).T @ d
    else:
        member = jnp.where(batch.indicators(), batch.weight[:, None], 0)
        second = ((member.T[:, None] * d.T[None]).reshape(-1, n) @ d).reshape(k, p, p)
    return Sums(count[:, 0], present, weighted_class_sums(d, batch), second, form)


def sums(batch: Batch, origin: Array, form: Form, unit: Array | None = None) -> Sums:
    """The same for a batch whose rows may be divided among devices."""

    def term(common: Any, rows: Batch, first: Array) -> Sums:
        return power_sums(rows, common[0], form, common[1])

    return sum_over_rows(term, (origin, unit), batch, len(batch.x))


def summarize(batch: Batch, form: Form, unit: Array | None = None) -> Moments:
    """The moments of a batch, or of x / unit, to full precision.

    The means are found about a row of each class, so a constant column cancels exactly.
    That row may have missing values in the diagonal form, which takes one more pass.
    """
    live = batch.indicators() & (batch.weight[:, None] > 0)
    row, seen = jnp.asarray(batch.x)[jnp.argmax(live, axis=0)], live.any(axis=0)[:, None]
    has_gaps = any_lane(jnp.any(seen & jnp.isnan(row)))
    row = lax.stop_gradient(row if unit is None else row / unit[None])
    row = jnp.where(jnp.isfinite(row) & seen, row, 0)

    def means(_: Any, origin: Array) -> Array:
        cheapest: Form = "pooled" if form == "full" else form
        return sums(lax.stop_gradient(batch), origin, cheapest, unit).moments(origin).mean

    if form == "diagonal" and not batch.complete:
        origin = lax.fori_loop(np.int32(0), 1 + has_gaps.astype(np.int32), means, row)
    else:
        origin = means(None, row)
    return sums(batch, origin, form, unit).moments(origin)


def squares(scatter: Array, form: Form) -> Array:
    """The sums of squares in a scatter: [K, p], or [1, p] when it is pooled."""
    return scatter if form == "diagonal" else diagonal(scatter).reshape(-1, scatter.shape[-1])


def _products(a: Array, b: Array, form: Form) -> Array:
    if form == "diagonal":
        return a * b
    return a.T @ b if form == "pooled" else a[:, :, None] * b[:, None, :]
