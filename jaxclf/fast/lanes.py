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
from jax import Array

from jaxclf.backend import barrier, with_batching
from jaxclf.core import Batch, reciprocal
from jaxclf.fast.online import scan_fetched, steps_in_one_loop, timetable
from jaxclf.linear.rule import LinearRule, learns
from jaxclf.loops import OnlineState, later, run_steps
from jaxclf.numerics import Design, unscaled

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


def steps_in_lanes(model: Any, state: OnlineState, batch: Batch, rows: Array) -> Any:
    """The steps of one fit are its own. Those of a `vmap` that visit the same rows go in lanes."""
    extras = state.mask, state.average, state.tally
    if not isinstance(model, LinearRule) or rows.shape[1] > 1 or jax.tree.leaves(extras):
        return None

    def alone(given: tuple[Any, OnlineState, Batch, Array]) -> dict[str, Any]:
        return (steps_in_one_loop(*given) or run_steps.plain(*given)).moving()

    def many(size: int, batched: Any, given: Any) -> Any:
        _, _, its, order = batched[0]
        shared = not (order or (its.source.raw if its.source else its.x))
        axes = jax.tree.map(lambda own: 0 if own else None, batched[0])
        moved = jax.vmap(_in_a_lane if shared else alone, (axes,))(given)
        return moved, jax.tree.map(lambda _: True, moved)

    return state.replace(**with_batching(alone, many)((model, state, batch, rows)))


def _in_a_lane(given: tuple[LinearRule, OnlineState, Batch, Array]) -> dict[str, Any]:
    """Behind a scaler the scan runs on the raw rows, which the folds of a study share."""
    model, state, batch, _ = given
    x, (order, live, _, rates) = Design.of(batch), timetable(*given)
    start, gains = unscaled(state.weights, x.origin, x.scale).T, x.scale**2 * learns(state)[:-1]
    pull = x.origin * gains
    pull = pull[:0] if batch.source is None else jnp.append(pull, 1 + pull @ x.origin)
    rates, seen = jnp.where(live, rates, 0), state.seen.classes
    lap = Lap(start, x.raw, jnp.asarray(batch.y), order, rates, pull, gains, seen)
    end = _batchable(model.correction, 1, (False,) * len(lap))(lap)[0].T
    slopes, bias = end[:, :-1], end[:, -1] + end[:, :-1] @ x.origin
    weights = jnp.column_stack([slopes * reciprocal(x.scale)[None], bias])
    return state.replace(weights=weights, steps=later(state.steps, live.sum())).moving()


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
    p, outputs = len(gains), weights.shape[1]

    def step(operands: Any, now: tuple[Array, Array], visit: Any) -> tuple[Any, None]:
        (pull, gains, seen), (slopes, bias), (row, y, rate) = operands, now, visit
        scores = row @ slopes.reshape(p, -1)
        change = rate[None] * correction(scores.reshape(bias.shape) + bias, y, seen)
        change = barrier(jnp.where(rate[None] != 0, change, 0))
        along, last = row[:, None] * gains, 1
        if len(pull):
            along, last = along - pull[:-1], (pull[-1] - row @ pull[:-1])[None]
        slopes += along[:, None] * change[None]
        return (slopes, bias + change * last), None

    weights = jnp.broadcast_to(weights, (p + 1, outputs, lanes))
    first = weights[:-1], weights[-1]
    slopes, bias = scan_fetched(step, (pull, gains, seen), first, (lap.x, y), lap.rows, rates)
    return jnp.moveaxis(jnp.vstack([slopes, bias[None]]), -1, 0)
