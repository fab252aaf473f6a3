"""Rows as the pure layer sees them."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import ratio, reciprocal
from jaxclf.core.columns import expand
from jaxclf.core.control import at, on_cpu, rows_of
from jaxclf.core.handover import on_device
from jaxclf.core.host_rows import over_blocks
from jaxclf.core.precision import as_dtype, working_dtype
from jaxclf.core.record import Record
from jaxclf.core.sharding import added_up

T = TypeVar("T")

_WORTH_A_LOOK = 2**20  # cells


class Rescaling(Record):
    """Rows written as (raw - origin) · scale, where many fits have `raw` in common."""

    raw: Array
    origin: Array
    scale: Array

    @classmethod
    def of(cls, raw: Array, origin: Array, scale: Array) -> Self:
        """With `raw` brought within ±1, so that maps of it neither cancel nor overflow."""
        first, middle, last = raw[0], raw[len(raw) // 2], raw[-1]
        median = jnp.clip(middle, jnp.minimum(first, last), jnp.maximum(first, last))
        unit = lax.stop_gradient(jnp.maximum(raw.max(axis=0) - median, median - raw.min(axis=0)))
        origin = jnp.where(scale == 0, 0, ratio(origin - median, unit))
        return cls((raw - median[None]) * reciprocal(unit)[None], origin, scale * unit)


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
        source: how a scaler made x, for rules that can work on the rows before it.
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
    source: Rescaling | None = None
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

    def inspected(self) -> Self:
        """With the promise `complete`, if a look at a long table in a CPU's memory bears it out.

        That costs less than masking. The weights have no say, as new ones must cause no new trace.
        """
        if (
            self.complete
            or self.x.size < _WORTH_A_LOOK
            or not all(map(_at_hand, (self.x, self.weight)))
        ):
            return self
        x, live = np.asarray(self.x), np.asarray(self.weight) > 0
        if not all(over_blocks(lambda block: np.isfinite(x[block]).all(), x)):
            return self
        # Rows that are not masked help to choose origins and units, so the ignored ones must go.
        rows = self.x if live.all() else on_device(np.where(live[:, None], x, x[live.argmax()]))
        return self.replace(x=rows, complete=True)

    def take(self, rows: Array) -> Self:
        """The given rows. The index -1 is padding, and gives a row of weight zero."""
        x, y, weight = (rows_of(a, jnp.maximum(rows, 0)) for a in (self.x, self.y, self.weight))
        weight = jnp.where(rows >= 0, weight, 0)
        return self.replace(x=x, y=y, weight=weight, mesh=None, **self.promises)

    @property
    def promises(self) -> dict[str, bool]:
        """Those that hold for any part of the rows, also with some weights set to zero."""
        return {"binary": self.binary, "complete": self.complete}

    def row(self, i: Array) -> Self:
        """One row, with the weight 1."""
        x, y = (at(jnp.asarray(array), i)[None] for array in (self.x, self.y))
        return self.replace(x=x, y=y, weight=jnp.ones(1, x.dtype), complete=self.complete)

    def plain(self) -> Self:
        """With weights that the compiler knows to be ones, if they are."""
        if not self.full:
            return self
        return super().replace(weight=jnp.ones(len(self.x), self.x.dtype))

    def summed(self, part: Callable[[Any, Self, Any], T], common: Any) -> T:
        """Sums over the rows, `part(common, rows, their device's number)`, over all devices."""
        if self.mesh is None:
            return part(common, self, np.int32(0))
        return added_up(part, self.mesh, common, self.replace(mesh=None, source=None))

    def in_tiles(self, part: Callable[[Self, Array], T], rows: int, merging: Any = None) -> T:
        """The sum of `part(tile, its first row)` over tiles of at most so many rows.

        Args:
            merging: in place of adding, a function of two results, and the result for no rows.
        """
        n, tiles = len(self.x), -(-len(self.x) // max(rows, 1))
        if tiles == 1:
            return part(self.plain(), jnp.int32(0))
        size = min(-(-n // (64 * tiles)) * 64, n)
        tiles = -(-n // size)

        @functools.partial(jax.jit, inline=True)
        def of(i: Array) -> T:
            first = jnp.minimum(i * size, n - size)  # the last tile overlaps the one before
            x, y, weight = (
                lax.dynamic_slice_in_dim(array, first, size, allow_negative_indices=False)
                for array in (self.x, self.y, self.weight)
            )
            weight = jnp.where(first + np.arange(size, dtype=np.int32) < i * size, 0, weight)
            return part(self.replace(x=x, y=y, weight=weight, **self.promises), first)

        zero, last = np.int32(0), np.int32(tiles)
        merge, none = merging or (
            functools.partial(jax.tree.map, jnp.add),
            jax.tree.map(jnp.zeros_like, of.eval_shape(zero)),
        )
        return lax.fori_loop(zero, last, lambda i, total: merge(total, of(i)), none)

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


def _at_hand(array: Any) -> bool:
    """Whether NumPy can read it where it lies."""
    if isinstance(array, jax.core.Tracer) or not on_cpu():
        return False
    return not isinstance(array, jax.Array) or len(array.devices()) == 1
