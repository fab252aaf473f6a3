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

from jaxclf.core.control import apart, rows_of, with_batching
from jaxclf.core.kernels import tight_scan

_STRETCH_CELLS = 2**19  # so many are fetched on all the cores, and stay in their common cache

Correction = Callable[[Array, Array, Array], Array]
"""c from [outputs, m] scores, [m] classes, and [K, m] marks of the classes seen."""


class Lap(NamedTuple):
    """A run of steps.

    Attributes:
        weights: [p + 1, outputs] at the start, with the bias last.
        x, y: [n, p] finite rows, and [n] their classes.
        rows, rates: [steps] what is visited, and a_t, which is zero for an empty step.
        pull, gains: the slopes move along x · gains - pull[:-1], and the bias by
            pull[-1] - x @ pull[:-1]. An empty `pull` stands for (0, ..., 0, 1).
        seen: [K] the classes that have had rows.
    """

    weights: Array
    x: Array
    y: Array
    rows: Array
    rates: Array
    pull: Array
    gains: Array
    seen: Array


def scan_linear(correction: Correction, lap: Lap) -> Array:
    """The [p + 1, outputs] weights after the lap."""
    return _batchable(correction, 1, (False,) * len(lap))(lap)[0]


@functools.cache
def _batchable(
    correction: Correction, lanes: int, mapped: tuple[bool, ...]
) -> Callable[[Lap], Array]:
    """The scan of so many lanes. Each `vmap` around it adds to these."""
    scan = jax.jit(functools.partial(_scan, correction, lanes, mapped), inline=True)  # one trace

    def many(size: int, batched: Any, lap: Lap) -> tuple[Array, bool]:
        if batched[0].x or batched[0].rows:  # the lanes share no rows
            axes = Lap(*(0 if own else None for own in batched[0]))  # type: ignore[arg-type]
            return jax.vmap(scan, (axes,))(lap), True

        def merged(array: Array, outer: bool, inner: bool) -> Array:
            if not (outer or inner):
                return array
            array = jnp.expand_dims(array, [0] * (not outer) + [1] * (not inner))
            return jnp.broadcast_to(array, (size, lanes, *array.shape[2:])).reshape(
                size * lanes, *array.shape[2:]
            )

        wider = _batchable(correction, size * lanes, tuple(map(operator.or_, batched[0], mapped)))
        weights = wider(Lap(*map(merged, lap, batched[0], mapped)))
        return weights.reshape(size, lanes, *weights.shape[1:]), True

    return with_batching(scan, many)


def _scan(correction: Correction, lanes: int, mapped: Sequence[bool], lap: Lap) -> Array:
    """[lanes, p + 1, outputs] weights. A field that is `mapped` has a first axis of lanes."""
    weights, _, y, _, rates, pull, gains, seen = (
        jnp.moveaxis(array, 0, -1) if own else array[..., None]
        for array, own in zip(lap, mapped, strict=True)
    )
    p, outputs, alone = len(gains), weights.shape[1], lanes == 1  # a lone fit has its columns last

    def step(operands: Any, now: tuple[Array, Array], visit: Any) -> tuple[Any, None]:
        (pull, gains, seen), (slopes, bias), (row, y, rate) = operands, now, visit
        scores = slopes @ row if alone else row @ slopes.reshape(p, -1)
        change = rate[None] * correction(scores.reshape(bias.shape) + bias, y, seen)
        change = apart(jnp.where(rate[None] != 0, change, 0))
        along, last = row[:, None] * gains, 1
        if len(pull):
            along, last = along - pull[:-1], (pull[-1] - row @ pull[:-1])[None]
        slopes += change * along.T if alone else along[:, None] * change[None]
        return (slopes, bias + change * last), None

    def stretch(now: tuple[Array, Array], visits: Any) -> tuple[Any, None]:
        """Rows that are fetched together wait for memory together."""
        rows, rates = visits
        visits = rows_of(lap.x, rows), rows_of(y, rows), rates
        return tight_scan(step, (pull, gains, seen), now, visits)

    weights = jnp.broadcast_to(weights, (p + 1, outputs, lanes))
    first = weights[:-1, :, 0].T if alone else weights[:-1], weights[-1]
    visits = [_stacked(each, max(_STRETCH_CELLS // p, 16)) for each in (lap.rows, rates)]
    slopes, bias = lax.scan(stretch, first, visits)[0]
    return jnp.moveaxis(jnp.vstack([slopes.T[..., None] if alone else slopes, bias[None]]), -1, 0)


def _stacked(array: Array, most: int) -> Array:
    """[blocks, rows, ...] equal blocks of at most so many rows, the last one filled with zeros."""
    blocks = -(-len(array) // max(most, 1))
    padding = [(0, -len(array) % blocks)] + [(0, 0)] * (array.ndim - 1)
    return jnp.pad(array, padding).reshape(blocks, -1, *array.shape[1:])
