"""Where each column lies and how far it spreads, over the live rows of all classes."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import ratio, reciprocal, safe_sqrt
from jaxclf.core.batch import Batch
from jaxclf.core.control import on_cpu
from jaxclf.core.moments import Moments, summarize
from jaxclf.core.record import Record
from jaxclf.core.status import Status, first_of

_TILE_CELLS = 2**15  # XLA reads a tile column by column, so it must stay in the cache


def distance_from(center: Array, batch: Batch) -> Array:
    """[p] the root mean square of each column about a center. A gap counts as the center."""
    gaps = jnp.where((batch.weight[:, None] > 0) & ~jnp.isnan(batch.x), batch.x - center[None], 0)
    return safe_sqrt(batch.shares() @ gaps**2)


def woken_scale(center: Array, scale: Array, batch: Batch) -> Array:
    """The scale of (x - center) · scale, with one for each column that has had no spread so far."""
    return jnp.where(scale > 0, scale, reciprocal(distance_from(center, batch)))


class Seen(Record):
    """The range of each column and the classes, over the live rows so far."""

    low: Array
    high: Array
    classes: Array

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """What one batch shows."""
        x = lax.stop_gradient(batch.x)
        if batch.full and batch.complete:
            return cls(jnp.min(x, axis=0), jnp.max(x, axis=0), batch.present_classes())
        infinity = np.array(np.inf, x.dtype)

        def wider(a: Any, b: Any) -> tuple[Array, Array]:
            return jnp.minimum(a[0], b[0]), jnp.maximum(a[1], b[1])

        def part(tile: Batch, first: Array) -> tuple[Array, Array]:
            live = (tile.weight[:, None] > 0) & ~jnp.isnan(tile.x)
            ends = jnp.where(live, tile.x, infinity), jnp.where(live, tile.x, -infinity)
            # As one reduction of two operands, XLA keeps no masked copy of the rows.
            return lax.reduce(ends, (infinity, -infinity), wider, (0,))

        tiled = on_cpu() and batch.mesh is None and x.size > 8 * _TILE_CELLS
        rows = _TILE_CELLS // x.shape[1] if tiled else len(x)
        none = jnp.full_like(x[0], infinity), jnp.full_like(x[0], -infinity)
        ends = batch.replace(x=x).in_tiles(part, max(rows, 16), (wider, none))
        return cls(*ends, batch.present_classes())

    def widen(self, batch: Batch) -> Self:
        """With one more batch."""
        new = self.of(batch)
        low, high = jnp.minimum(self.low, new.low), jnp.maximum(self.high, new.high)
        return type(self)(low, high, self.classes | new.classes)

    @property
    def varied(self) -> Array:
        """[p] booleans that mark the columns with spread."""
        return self.high > self.low


class Spread(Record):
    """The mean and standard deviation of each column, skipping missing values.

    The moments are those of x / unit, where each column's unit is a power of two near
    its largest value: that is exact, and no square then overflows or underflows.
    """

    moments: Moments
    unit: Array

    @classmethod
    def empty(cls, batch: Batch) -> Self:
        """The spread of no rows, in units that suit the batch."""
        x = batch.x if batch.complete else jnp.where(jnp.isnan(batch.x), 0, batch.masked().x)
        largest = jnp.maximum(jnp.max(x, axis=0), -jnp.min(x, axis=0))
        exponent = jnp.frexp(lax.stop_gradient(largest))[1]
        unit = jnp.ldexp(jnp.ones_like(largest), exponent - 1)
        return cls(Moments.empty(batch.unlabeled(), "diagonal"), unit)

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """The spread of one batch."""
        return cls.empty(batch).merge(batch)

    def merge(self, batch: Batch) -> Self:
        """With one more batch."""
        more = summarize(batch.unlabeled(), "diagonal", lax.stop_gradient(self.unit))
        return self.replace(moments=self.moments.merge(more))

    def woken(self, batch: Batch) -> Self:
        """With the same means, and the batch's spread in the columns that have none."""
        old, gap = self.moments, distance_from(self.mean, batch) / self.unit
        wakes = ((self.deviation == 0) & (gap > 0))[None]
        present = jnp.where(wakes, jnp.maximum(old.present, 2), old.present)
        scatter = jnp.where(wakes, gap[None] ** 2 * (present - 1), old.scatter)
        return self.replace(moments=old.replace(present=present, scatter=scatter))

    @property
    def mean(self) -> Array:
        """[p] means."""
        return self.moments.mean[0] * self.unit

    @property
    def deviation(self) -> Array:
        """[p] standard deviations, with the divisor n - 1."""
        divisor = jnp.maximum(self.moments.present[0] - 1, 0)
        return safe_sqrt(ratio(self.moments.scatter[0], divisor)) * self.unit

    @property
    def plain(self) -> Array:
        """[p] the same with the divisor n, which light weights leave defined."""
        return safe_sqrt(ratio(self.moments.scatter[0], self.moments.present[0])) * self.unit

    @property
    def total(self) -> Array:
        """The mean squared distance of the rows from their mean."""
        return jnp.sum(ratio(self.moments.scatter[0], self.moments.present[0]) * self.unit**2)

    @property
    def status(self) -> Array:
        """Whether the deviations are defined."""
        light = jnp.any((self.moments.present <= 1) & (self.moments.scatter > 0))
        return first_of(
            (self.moments.out_of_range(), Status.OUT_OF_RANGE),
            (light | (self.moments.count[0] <= 0), Status.TOO_FEW_ROWS),
        )
