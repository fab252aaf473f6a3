"""Ledoit and Wolf's (2004) shrinkage, estimated on standardized within-class residuals."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxclf.bayes.base import BayesClassifier
from jaxclf.core import Batch, Record, diagonal, ratio, reciprocal, safe_sqrt
from jaxclf.loops import MomentState
from jaxclf.numerics import Moments, Spread, summarize


class FourthMoments(Record):
    """The moments of (d, d²), with d = (x - origin) / unit, which merge like any others."""

    origin: Array
    unit: Array
    moments: Moments

    @classmethod
    def empty(cls, batch: Batch) -> Self:
        """Those of no rows, about the batch's class means."""
        first = summarize(batch, "diagonal")
        origin = first.center()[None] + first.offsets()
        doubled = batch.replace(x=jnp.tile(batch.x, (1, 2)), levels=())
        return cls(origin, Spread.empty(batch).unit, Moments.empty(doubled, "full"))

    def merge(self, batch: Batch) -> Self:
        """With one more batch."""
        d = batch.replace(x=(batch.x - self.origin[batch.y]) / self.unit[None]).masked().x
        rows = batch.replace(x=jnp.concatenate([d, d**2], axis=1), levels=())
        return self.replace(moments=self.moments.merge(summarize(rows, "full")))

    def shrinkage(self) -> Array:
        """The estimated variance of the correlations, over their sum of squares; at most 1."""
        p, count, scatter = len(self.unit), self.moments.count, self.moments.scatter
        n, mean, second = count.sum(), self.moments.mean[:, :p], scatter[:, :p, :p]
        # A squared residual is d² - 2 mean d + mean², which is linear in (d, d²).
        third = scatter[:, p:, :p] * mean[:, None]
        spread = (
            scatter[:, p:, p:]
            - 2 * (third + third.mT)
            + 4 * mean[:, :, None] * mean[:, None] * second
        )
        squares = diagonal(second)
        fourth = spread.sum(axis=0) + ratio(squares, count[:, None]).T @ squares

        precision = reciprocal(squares.sum(axis=0))
        root = safe_sqrt(precision)
        correlation = jnp.sum((second.sum(axis=0) * root[:, None] * root[None]) ** 2)
        noise = precision @ fourth @ precision - ratio(correlation, n)
        off_diagonal = correlation - jnp.sum(precision > 0, dtype=n.dtype)
        return jnp.clip(ratio(noise, jnp.maximum(off_diagonal, 0)), 0, 1)


class Shrinkable(BayesClassifier):
    """A classifier with a field `shrinkage`: a number from 0 to 1, or "auto"."""

    @property
    def needs_more(self) -> bool:
        return isinstance(self.hyperparameters()["shrinkage"], str)

    def validate(self) -> None:
        if self.needs_more:
            self._require_choice("shrinkage", "auto")
        else:
            self._require_range("shrinkage", 0, 1)

    def more(self, batch: Batch) -> FourthMoments:
        return FourthMoments.empty(batch)

    def shrinkage_used(self, state: MomentState) -> Any:
        """The shrinkage that was given, or the one estimated."""
        return state.more.shrinkage() if self.needs_more else self.hyperparameters()["shrinkage"]
