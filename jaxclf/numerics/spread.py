"""Where each column lies and how far it spreads, over the live rows of all classes."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import replaceable
from jaxclf.core import Batch, Record, Status, first_of, ratio, reciprocal, safe_sqrt
from jaxclf.numerics.moments import Moments, summarize


def distance_from(center: Array, batch: Batch) -> Array:
    """[p] the root mean square of each column about a center. A gap counts as the center."""
    d = jnp.where((batch.weight[:, None] > 0) & ~jnp.isnan(batch.x), batch.x - center[None], 0)
    return safe_sqrt(batch.shares() @ d**2)


def scale_with_new_spread(center: Array, scale: Array, batch: Batch) -> Array:
    """The scale of (x - center) · scale, with one for each column that has had no spread so far."""
    return jnp.where(scale > 0, scale, reciprocal(distance_from(center, batch)))


@replaceable
def column_ranges(batch: Batch) -> tuple[Array, Array]:
    """[p] the least and the greatest value of each column, in the live rows."""
    live = (batch.weight[:, None] > 0) & ~jnp.isnan(batch.x)
    return jnp.where(live, batch.x, np.inf).min(0), jnp.where(live, batch.x, -np.inf).max(0)


class Seen(Record):
    """The range of each column and the classes, over the live rows so far."""

    low: Array
    high: Array
    classes: Array

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """What one batch shows."""
        return cls(*column_ranges(lax.stop_gradient(batch)), batch.present_classes())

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

    def with_new_spread(self, batch: Batch) -> Self:
        """With the same means, and the batch's spread in the columns that have none."""
        old, reach = self.moments, distance_from(self.mean, batch) / self.unit
        wakes = ((self.deviation == 0) & (reach > 0))[None]
        present = jnp.where(wakes, jnp.maximum(old.present, 2), old.present)
        scatter = jnp.where(wakes, reach[None] ** 2 * (present - 1), old.scatter)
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
    def biased_deviation(self) -> Array:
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
