"""The loop of stochastic rules: a `lax.scan` over shuffled rows, epoch after epoch."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core import order
from jaxclf.core.batch import Batch
from jaxclf.core.control import repeat, select
from jaxclf.core.loops.iterative import until_converged
from jaxclf.core.model import Model, State
from jaxclf.core.schedules import Schedule, rate_at
from jaxclf.core.spread import Seen
from jaxclf.core.status import Status, first_of

_LAPS_UNDER_GRAD = 16  # so gradients are available up to this mean weight


class OnlineState(State):
    """The weights of an online rule, and what the loop keeps beside them.

    Attributes:
        weights: what the rule learns and `predict` uses: an array, or any tree of them.
        steps, epochs: the clock, which counts the updates and the whole epochs so far.
        seed: the key's bits, from which each epoch's order comes.
        best, best_loss: the pocket: the weights of the epoch with the least loss.
        latest: where learning goes on from, once `finish` has put `best` in `weights`.
    """

    weights: Any
    steps: Array
    epochs: Array
    seed: Array
    seen: Seen
    best: Any
    best_loss: Array
    latest: Any = dataclasses.field(default=None, kw_only=True)

    def unfinished(self) -> Self:
        """The state from which learning goes on."""
        return self if self.latest is None else self.replace(weights=self.latest, latest=None)


def stochastic(rule: Callable[[Any, Any, Batch, Array], Any]) -> Callable[[Any, Any, Batch], Any]:
    """Make `step(state, batch)` from a rule `(state, batch, rate) -> new weights`.

    The step finds the rate a_t and advances the clock. A batch whose weights are all
    zero leaves the state as it was.
    """

    def step(self: "Online", state: OnlineState, batch: Batch) -> OnlineState:
        state = state.unfinished().replace(seen=state.seen.widen(batch))
        weights, steps = self._advance(state, batch.masked())
        status = _status(weights, otherwise=state.status)
        return state.replace(weights=weights, steps=steps, status=status)

    step.__doc__ = rule.__doc__
    step.rule = rule  # type: ignore[attr-defined]
    return step


def later(steps: Array, more: Array) -> Array:
    """The count of steps, which stops short of overflow on an endless stream."""
    return steps + jnp.minimum(more.astype(np.int32), np.iinfo(np.int32).max - steps)


def _status(weights: Any, *cases: tuple[Array, Status], otherwise: Any) -> Array:
    finite = [jnp.all(jnp.isfinite(leaf)) for leaf in jax.tree.leaves(weights)]
    diverged = ~functools.reduce(jnp.logical_and, finite)
    return first_of((diverged, Status.DIVERGED), *cases, otherwise=otherwise)


class Online(Model):
    """A model that learns a row or a minibatch at a time.

    It has the fields `learning_rate` and `epochs`, and may have `batch_size` and
    `pocket`. Its `init` returns `self.start(...)`, and its `step` is `@stochastic`.
    """

    @property
    def passes(self) -> int:
        return self.fields()["epochs"]

    @property
    def rows_per_step(self) -> int:
        """The size of a minibatch."""
        return self.fields().get("batch_size", 1)

    @property
    def is_random(self) -> bool:
        return True

    @property
    def shares_order(self) -> bool:
        return self.rows_per_step == 1

    def validate(self) -> None:
        self.require_count("epochs")
        if "batch_size" in self.fields():
            self.require_count("batch_size")
        if not isinstance(self.fields()["learning_rate"], Schedule):
            self.require_range("learning_rate", 0)

    def start(self, key: Array, batch: Batch, weights: Any) -> OnlineState:
        """The state with these first weights and the clock at zero."""
        zero, seed, seen = jnp.int32(0), jax.random.key_data(key), Seen.of(batch)
        loss = jnp.asarray(np.inf, batch.x.dtype)
        status = Status.NOT_CONVERGED.code
        return OnlineState(weights, zero, zero, seed, seen, weights, loss, status=status)

    def loss(self, state: OnlineState, batch: Batch) -> Array | None:
        """What the pocket minimizes; zero stops the loop. None runs every epoch."""
        return None

    def _advance(self, state: OnlineState, batch: Batch) -> tuple[Any, Array]:
        rate = rate_at(self.fields()["learning_rate"], state.steps, state.epochs, batch.x.dtype)
        weights = type(self).step.rule(self, state, batch, rate)  # type: ignore[attr-defined]
        live = jnp.any(batch.weight > 0)
        return select(live, weights, state.weights), later(state.steps, live)

    def _visit(self, batch: Batch, rows: Array) -> Batch:
        visit = batch.take(rows)
        return visit.replace(weight=(visit.weight > 0).astype(batch.x.dtype))

    def scan(self, state: OnlineState, batch: Batch, rows: Array) -> tuple[Any, Array]:
        """The weights and the count of steps after visiting [steps, batch size] rows."""

        def step(carry: tuple[Any, Array], rows: Array) -> tuple[tuple[Any, Array], None]:
            now = state.replace(weights=carry[0], steps=carry[1])
            return self._advance(now, self._visit(batch, rows)), None

        return lax.scan(step, (state.weights, state.steps), rows)[0]

    def batches(self, state: OnlineState, batch: Batch) -> Iterator[Batch]:
        epoch = order.epoch(state.seed, jnp.asarray(state.epochs), batch, self.rows_per_step)
        lap = jnp.int32(0)
        while epoch.has_lap(lap):
            yield from (self._visit(batch, rows) for rows in np.asarray(epoch.rows(lap)))
            lap += 1

    def end_pass(self, state: OnlineState, batch: Batch) -> OnlineState:
        state = state.replace(epochs=state.epochs + 1)
        cases = [(~state.seen.classes.any(), Status.TOO_FEW_ROWS)]
        loss = self.loss(state, batch)
        if loss is not None:
            cases.append((loss == 0, Status.OK))
            better = loss < state.best_loss
            best = select(better, (state.weights, loss), (state.best, state.best_loss))
            state = state.replace(best=best[0], best_loss=best[1])
        unsettled = Status.NOT_CONVERGED.code
        return state.replace(status=_status(state.weights, *cases, otherwise=unsettled))

    def finish(self, state: OnlineState) -> OnlineState:
        """Take the pocket's weights, if there is one, and empty it for the next rows."""
        if not self.fields().get("pocket") or state.latest is not None:
            return state
        weights = select(jnp.isfinite(state.best_loss), state.best, state.weights)
        empty = jnp.full_like(state.best_loss, np.inf)
        return state.replace(weights=weights, latest=state.weights, best_loss=empty)

    def reopen(self, state: OnlineState, batch: Batch) -> OnlineState:
        return state.unfinished().replace(seen=state.seen.widen(batch))

    def loop(self, state: OnlineState, batch: Batch) -> OnlineState:
        return until_converged(self, state, batch.masked(), Online._epoch)

    def _epoch(self, at: tuple[OnlineState, Array], state: OnlineState, batch: Batch) -> Any:
        # The order comes from the first state and the loop's counter, which lanes share.
        first, i = at
        epoch = order.epoch(first.seed, first.epochs + i, batch, self.rows_per_step)
        operands = self, state.replace(seen=first.seen), batch, epoch
        carry = state.weights, state.steps
        if epoch.ends is None:
            carry = _lap(operands, jnp.int32(0), carry)
        else:
            carry = repeat(_lap, _has_lap, operands, carry, _LAPS_UNDER_GRAD)
        return self.end_pass(state.replace(weights=carry[0], steps=carry[1]), batch)


def _has_lap(operands: Any, lap: Array, carry: Any) -> Array:
    return operands[-1].has_lap(lap)


def _lap(operands: Any, lap: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
    model, state, batch, epoch = operands
    return model.scan(state.replace(weights=carry[0], steps=carry[1]), batch, epoch.rows(lap))
