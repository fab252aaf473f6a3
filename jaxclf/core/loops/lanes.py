"""A faster scan for linear rules, W ← W + a_t c(Wx, y) xᵀ, when many visit the same rows.

`vmap` would put the fits on the first axis and leave short rows for the vector units.
Here they go on the last axis, so that one instruction serves several fits.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxclf.core.control import at, with_batching

Correction = Callable[[Array, Array, Array], Array]
"""c from [outputs, m] scores, [m] classes, and [K, m] marks of the classes seen."""


class Lap(NamedTuple):
    """A run of steps.

    Attributes:
        weights: [p, outputs] at the start.
        x, y: [steps, p] finite rows and [steps] classes, in the order of their visits.
        rates: [steps], zero for an empty step.
        origin, gains: [p]; the weights move along (x - origin) · gains.
        last: [steps], what replaces the last entry of that direction.
        seen: [K] the classes that have had rows.
    """

    weights: Array
    x: Array
    y: Array
    rates: Array
    origin: Array
    gains: Array
    last: Array
    seen: Array


def scan_linear(correction: Correction, lap: Lap) -> Array:
    """The [p, outputs] weights after the lap."""
    return _batchable(correction)(lap)


@functools.cache
def _batchable(correction: Correction) -> Callable[[Lap], Array]:
    def single(lap: Lap) -> Array:
        return _scan(correction, 1, [False] * len(lap), lap)[0]

    def many(lanes: int, batched: Any, lap: Lap) -> tuple[Array, bool]:
        if batched[0].x:  # the lanes share no rows
            axes = Lap(*(0 if own else None for own in batched[0]))  # type: ignore[arg-type]
            return jax.vmap(single, (axes,))(lap), True
        return _scan(correction, lanes, batched[0], lap), True

    return with_batching(single, many)


def _scan(correction: Correction, lanes: int, mapped: Sequence[bool], lap: Lap) -> Array:
    """[lanes, p, outputs] weights. A field that is `mapped` has a first axis of lanes."""
    weights, x, y, rates, origin, gains, last, seen = (
        jnp.moveaxis(array, 0, -1) if own else array[..., None]
        for array, own in zip(lap, mapped, strict=True)
    )
    p, outputs, _ = weights.shape
    is_last = jnp.arange(p)[:, None] == p - 1

    def moved(weights: Array, change: Array, i: Array) -> Array:
        direction = jnp.where(is_last, at(last, i)[None], (at(x, i) - origin) * gains)
        return weights + direction[:, None] * change[None]

    # Each change is applied at the start of the next step. Applied at once, XLA would
    # fuse it into the update and work it out again for every column.
    def step(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        weights, row, rate = moved(*carry, jnp.maximum(i - 1, 0)), at(x, i), at(rates, i)[None]
        scores = row[:, 0] @ weights.reshape(p, -1)
        change = rate * correction(scores.reshape(outputs, lanes), at(y, i), seen)
        return weights, jnp.where(rate != 0, change, 0)

    weights = jnp.broadcast_to(weights, (p, outputs, lanes))
    weights, change = lax.fori_loop(0, len(x), step, (weights, jnp.zeros_like(weights[0])))
    return jnp.moveaxis(moved(weights, change, jnp.int32(len(x) - 1)), -1, 0)
