"""Rows as the pure layer sees them."""

from collections.abc import Callable
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import Tile, as_dtype, over_tiles, sharding, working_dtype
from jaxclf.core.arithmetic import ratio, rows_of
from jaxclf.core.columns import expand
from jaxclf.core.record import Record

T = TypeVar("T")


class Batch(Record):
    """Rows, their class indices and their weights.

    Attributes:
        x: [n, p] floats. A category is its code, and NaN is a missing value.
        y: [n] class indices; zeros when there are no labels.
        weight: [n] repeat counts; ones by default. A row of weight zero is ignored.
        classes: the number of classes. It must be given when `y` is traced.
        levels: for each column its number of levels, or 0 if it holds numbers.
        binary: a promise that all weights are 0 or 1, so vmapped fits can share an order.
        complete: a promise that x is finite, so nothing need be masked.
        full: a promise that all weights are 1. No promise changes a result.
        source: x as a `Design` on rows that many fits have in common, if there is one.
        met: whether the state has already taken note of these rows, in `init` or `reopen`.
        mesh: the devices among which the rows are divided, if they are.
    """

    x: Array
    y: Array = None  # type: ignore[assignment]
    weight: Array = None  # type: ignore[assignment]
    classes: int = 0
    levels: tuple[int, ...] = ()
    binary: bool = False
    complete: bool = False
    source: Any = None
    met: bool = False
    full: bool = False
    mesh: Any = None

    def __post_init__(self) -> None:
        x = self.x if isinstance(self.x, jax.Array) else np.asarray(self.x)
        if x.ndim != 2:
            raise ValueError(f"A Batch's x has the shape (rows, columns), not {x.shape}.")
        dtype = working_dtype(x) if isinstance(x, jax.Array) or x.dtype != float else x.dtype
        y = np.zeros(len(x)) if self.y is None else self.y
        weight = np.ones(len(x)) if self.weight is None else self.weight
        if not self.classes and isinstance(y, jax.core.Tracer):
            raise TypeError("Traced labels cannot be counted: pass Batch(..., classes=K).")
        vars(self).update(
            x=as_dtype(x, dtype),
            y=as_dtype(y, np.int32),
            weight=as_dtype(weight, dtype),
            classes=int(self.classes or np.asarray(y).max(initial=0) + 1),
            levels=tuple(self.levels) or (0,) * x.shape[1],
        )

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. A new array withdraws the promise about it."""
        withdrawn: dict[str, Any] = {"binary": False, "full": False} if "weight" in changes else {}
        withdrawn |= {"complete": False, "source": None} if "x" in changes else {}
        return super().replace(**withdrawn | changes)

    def take(self, rows: Array) -> Self:
        """The given rows. The index -1 is padding, and gives a row of weight zero."""
        x, y, weight = (rows_of(a, jnp.maximum(rows, 0)) for a in (self.x, self.y, self.weight))
        return self.part(x=x, y=y, weight=jnp.where(rows >= 0, weight, 0), mesh=None)

    def part(self, **changes: Any) -> Self:
        """With some of its rows, or with some weights set to zero, so that the promises hold."""
        return self.replace(**changes, binary=self.binary, complete=self.complete)

    def masked(self) -> Self:
        """With zeros in the rows of weight zero, since 0 · NaN and 0 · ∞ are NaN."""
        if self.complete:
            return self
        return self.replace(x=jnp.where(self.weight[:, None] > 0, self.x, 0))

    def expanded(self) -> Self:
        """With one indicator column for each level, NaN where the category is missing."""
        return self.replace(x=expand(self.levels, self.x), levels=()) if any(self.levels) else self

    def unlabeled(self) -> Self:
        """With all rows in one class."""
        return self.replace(y=None, classes=1)

    def present_classes(self) -> Array:
        """[K] booleans that mark the classes with a live row."""
        return jnp.any(self.indicators() & (self.weight[:, None] > 0), axis=0)

    def shares(self) -> Array:
        """[n] the weights, scaled to sum to one."""
        return ratio(self.weight, self.weight.sum())

    def class_weights(self) -> Array:
        """[K] the weight of each class."""
        return jnp.where(self.indicators(), self.weight[:, None], 0).sum(axis=0)

    def indicators(self) -> Array:
        """[n, K] booleans that mark each row's class."""
        return self.y[:, None] == np.arange(self.classes, dtype=np.int32)[None]


def sum_over_rows(
    term: Callable[[Any, Batch, Array], T], common: Any, batch: Batch, at_once: int
) -> T:
    """The sum of `term(common, some rows, the first one's index)`, over all rows on all devices."""

    def on_device(common: Any, own: Batch, number: Any) -> T:
        def of(tile: Tile) -> T:
            weight = jnp.where(tile.repeated, 0, tile.of(own.weight))
            rows = own.part(x=tile.of(own.x), y=tile.of(own.y), weight=weight)
            return term(common, rows, number * len(own.x) + tile.first)

        if len(own.x) <= at_once:
            rows = own.part(weight=jnp.ones_like(own.weight)) if own.full else own
            return term(common, rows, number * len(own.x))
        return over_tiles(of, len(own.x), at_once, "sum")

    if batch.mesh is None:
        return on_device(common, batch, np.int32(0))
    return sharding.added_up(on_device, batch.mesh, common, batch.replace(mesh=None, source=None))
