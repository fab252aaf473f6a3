"""The state of an online rule, and the decorator that makes a `step` from its equation."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core import Batch, State, Status, first_of, select
from jaxclf.numerics import Seen


class OnlineState(State):
    """The weights of an online rule, and what the loop keeps beside them.

    Attributes:
        weights: what the rule learns and `predict` uses: an array, or any tree of them.
        steps, epochs: the clock, which counts the updates and the whole epochs so far.
        horizon: the number of steps planned for the first fit.
        seed: the key's bits, from which each epoch's order comes.
        memory: what else the rule carries from step to step, such as an optimizer's state.
        mask: like the weights; those where it is zero stay zero.
        average: the mean of the weights over all steps.
        tally: the sum of `Online.tally` over this epoch's steps, for the history.
        best, best_loss, stale: the pocket: the weights of the epoch with the least loss,
            and the count of epochs since.
        latest: where learning goes on from, once `finish` has put `best` or `average`
            in `weights`.
    """

    weights: Any
    steps: Array
    epochs: Array
    horizon: Array
    seed: Array
    seen: Seen
    _: KW_ONLY
    memory: Any = None
    mask: Any = None
    average: Any = None
    tally: Any = None
    best: Any = None
    best_loss: Any = None
    stale: Any = None
    latest: Any = None

    def unfinished(self) -> Self:
        """The state from which learning goes on."""
        return self if self.latest is None else self.replace(weights=self.latest, latest=None)

    def moving(self) -> dict[str, Any]:
        """The fields that a step changes: all that a scan carries."""
        names = "weights", "steps", "memory", "average", "tally"
        return {name: getattr(self, name) for name in names}

    def keep(self, weights: Any) -> Any:
        """The weights, with the masked ones at zero."""
        return weights if self.mask is None else jax.tree.map(jnp.multiply, weights, self.mask)

    def outcome(self, *cases: tuple[Array, Status], otherwise: Any) -> Self:
        """With the status of the first case that holds, unless the weights are not finite."""
        finite = [jnp.all(jnp.isfinite(leaf)) for leaf in jax.tree.leaves(self.weights)]
        diverged = ~functools.reduce(jnp.logical_and, finite), Status.DIVERGED
        return self.replace(status=first_of(diverged, *cases, otherwise=otherwise))


def stochastic(rule: Callable[[Any, Any, Batch, Array], Any]) -> Callable[..., Any]:
    """Make `step(state, batch)` from a rule `(state, batch, rate) -> new weights`.

    The step finds the rate a_t and advances the clock. A batch whose weights are all
    zero leaves the state as it was. If the state has a `memory`, the rule returns the
    pair (new weights, new memory). `step(state, batch, rate)` is the rule alone, on which
    a subclass's own rule can build.
    """

    def step(self: Any, state: OnlineState, batch: Batch, rate: Any = None) -> Any:
        if rate is not None:
            return rule(self, state, batch, rate)
        state = state.unfinished() if batch.met else self.meet(state, batch)
        moved = advance(self, rule, state, batch.masked(), self.rate(state))
        state = state.replace(**select(jnp.any(batch.weight > 0), moved, state.moving()))
        return state if batch.met else state.outcome(otherwise=state.status)

    step.__doc__, step.rule = rule.__doc__, rule  # type: ignore[attr-defined]
    return step


def row_by_row(rule: Callable[[Any, Any, Array, Array, Array], Any]) -> Callable[..., Any]:
    """Make a batch's rule from `(state, x, y, rate) -> (weights, memory)` for each row in turn."""

    def in_turn(model: Any, state: OnlineState, batch: Batch, rate: Array) -> Any:
        def one(now: Any, row: Any) -> tuple[Any, None]:
            moved = rule(model, state.replace(weights=now[0], memory=now[1]), row[0], row[1], rate)
            return select(row[2] > 0, moved, now), None

        return lax.scan(one, (state.weights, state.memory), (batch.x, batch.y, batch.weight))[0]

    in_turn.__doc__ = rule.__doc__
    return in_turn


def advance(model: Any, rule: Any, state: OnlineState, batch: Batch, rate: Array) -> dict[str, Any]:
    """The moving fields after the rule has been applied to a batch that is not empty."""
    moved = rule(model, state, batch, rate)
    weights, memory = (moved, None) if state.memory is None else moved
    weights, steps = state.keep(weights), later(state.steps, 1)
    after = state.replace(weights=weights, memory=memory, steps=steps).moving()
    if state.average is not None:
        count = steps.astype(state.horizon.dtype)
        after["average"] = jax.tree.map(lambda a, w: a + (w - a) / count, state.average, weights)
    if state.tally is not None:
        after["tally"] += model.tally(state, batch)
    return after


def later(steps: Array, more: Any) -> Array:
    """The count of steps, which stops short of overflow on an endless stream."""
    return steps + jnp.minimum(jnp.asarray(more, np.int32), np.iinfo(np.int32).max - steps)
