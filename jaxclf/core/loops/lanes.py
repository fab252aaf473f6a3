"""A faster scan for linear rules, W ← W + a_t c(Wx, y) xᵀ, when many visit the same rows.

`vmap` would put the fits on the first axis and leave short rows for the vector units.
Here they go on the last axis, so that one instruction serves several fits.
"""

import functools
import operator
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
    return _batchable(correction, 1, (False,) * len(lap))(lap)[0]


@functools.cache
def _batchable(
    correction: Correction, lanes: int, mapped: tuple[bool, ...]
) -> Callable[[Lap], Array]:
    """The scan of so many lanes. Each `vmap` around it adds to these."""
    scan = functools.partial(_scan, correction, lanes, mapped)

    def many(size: int, batched: Any, lap: Lap) -> tuple[Array, bool]:
        if batched[0].x:  # the lanes share no rows
            axes = Lap(*(0 if own else None for own in batched[0]))  # type: ignore[arg-type]
            return jax.vmap(scan, (axes,))(lap), True

        def merged(array: Array, outer: bool, inner: bool) -> Array:
            if not (outer or inner):
                return array
            array = jnp.expand_dims(array, [0] * (not outer) + [1] * (not inner))
            return jnp.broadcast_to(array, (size, lanes, *array.shape[2:])).reshape(
                -1, *array.shape[2:]
            )

        wider = _batchable(correction, size * lanes, tuple(map(operator.or_, batched[0], mapped)))
        weights = wider(Lap(*map(merged, lap, batched[0], mapped)))
        return weights.reshape(size, lanes, *weights.shape[1:]), True

    return with_batching(scan, many)


def _scan(correction: Correction, lanes: int, mapped: Sequence[bool], lap: Lap) -> Array:
    """[lanes, p, outputs] weights. A field that is `mapped` has a first axis of lanes."""
    weights, x, y, rates, origin, gains, last, seen = (
        jnp.moveaxis(array, 0, -1) if own else array[..., None]
        for array, own in zip(lap, mapped, strict=True)
    )
    (p, outputs, _), alone = weights.shape, lanes == 1  # a lone fit has its columns last
    is_last = jnp.arange(p)[:, None] == p - 1

    def moved(weights: Array, change: Array, i: Array) -> Array:
        direction = jnp.where(is_last, at(last, i)[None], (at(x, i) - origin) * gains)
        return weights + (change * direction.T if alone else direction[:, None] * change[None])

    # Each change is applied at the start of the next step. Applied at once, XLA would
    # fuse it into the update and work it out again for every column.
    def step(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        weights, row, rate = moved(*carry, jnp.maximum(i - 1, 0)), at(x, i), at(rates, i)[None]
        scores = weights @ row[:, 0] if alone else row[:, 0] @ weights.reshape(p, -1)
        change = rate * correction(scores.reshape(outputs, lanes), at(y, i), seen)
        return weights, jnp.where(rate != 0, change, 0)

    first = weights[..., 0].T if alone else jnp.broadcast_to(weights, (p, outputs, lanes))
    weights, change = lax.fori_loop(0, len(x), step, (first, jnp.zeros((outputs, lanes), x.dtype)))
    weights = moved(weights, change, jnp.int32(len(x) - 1))
    return weights.T[None] if alone else jnp.moveaxis(weights, -1, 0)
