"""The loop of stochastic rules: a `lax.scan` over shuffled rows, epoch after epoch."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import order
from jaxclf.core.batch import Batch
from jaxclf.core.compiling import Style
from jaxclf.core.control import at, repeat, select
from jaxclf.core.history import History
from jaxclf.core.kernels import tight_scan
from jaxclf.core.loops.iterative import until_converged
from jaxclf.core.loops.progress import OnlineState, later
from jaxclf.core.model import Model
from jaxclf.core.schedules import Rate, Schedule, rate_at
from jaxclf.core.spread import Seen
from jaxclf.core.status import Status

_LAPS_UNDER_GRAD = 1024  # so gradients are available up to this mean weight
_TOO_HEAVY = f"Gradients need a mean weight of at most {_LAPS_UNDER_GRAD}. Scale the weights down."
_ENTRIES = 200  # of a history, when the length is counted in steps

Moving = dict[str, Any]


class Online(Model):
    """A model that learns a row or a minibatch at a time.

    Its `init` returns `self.first_state(...)`, and its `step` is `@stochastic`. It has the fields
    `learning_rate` and `epochs`, and the loop acts on these others if it has them:

    - `batch_size`: the rows in a step; None for all of them.
    - `steps`: with `epochs=None`, whole epochs run until so many steps are made.
    - `pocket`: return the weights of the epoch that `judge` likes best.
    - `early_stopping`, `validation`, `patience`: the same on rows set aside.
    - `average`: return the mean of the weights over all steps.
    - `history`: note what `observe` gives at the start and after each epoch.
    """

    def _option(self, name: str, default: Any = None) -> Any:
        return self.fields().get(name, default)

    @property
    def length(self) -> int | None:
        """The number of steps planned, unless the epochs decide it."""
        by_steps = self._option("epochs") is None
        return self._option("steps") or self.usual_steps if by_steps else None

    @property
    def passes(self) -> int:
        return self.length or self._option("epochs")

    @property
    def rows_per_step(self) -> int | None:
        """The size of a minibatch; None for all the rows."""
        return self._option("batch_size", 1)

    @property
    def is_random(self) -> bool:
        return True

    @property
    def compile_style(self) -> Style:
        return "scan"

    @property
    def shares_order(self) -> bool:
        return self.rows_per_step == 1 and not self._option("early_stopping")

    def validate(self) -> None:
        if self._option("epochs") is not None or "steps" not in self.fields():
            self.require_count("epochs", 0)
        for name in "batch_size", "steps", "patience":
            if self._option(name) is not None:
                self.require_count(name)
        if self._option("learning_rate") is not None or (
            type(self).default_rate is Online.default_rate
        ):
            self.require_rate("learning_rate")

    def require_rate(self, name: str) -> None:
        """Refuse anything but a number that is not negative, a schedule or a function."""
        if not (isinstance(rate := self._option(name), Schedule) or callable(rate)):
            self.require_range(name, 0)

    # What a rule may write, beside `init` and `step`.

    @property
    def usual_steps(self) -> int:
        """What `steps=None` stands for."""
        raise NotImplementedError

    def default_rate(self, state: Any) -> Rate:
        """What `learning_rate=None` stands for."""
        raise NotImplementedError

    def rate(self, state: Any) -> Array:
        """a_t for the next step. It may depend on the clock, but not on what is learned."""
        given = self._option("learning_rate")
        rate = self.default_rate(state) if given is None else given
        return rate_at(rate, state.steps, state.epochs, state.horizon)

    def absorb(self, state: Any, batch: Batch) -> Any:
        """Take note of rows that are new to the state, once, before they are learned."""
        return state

    def judge(self, state: Any, batch: Batch) -> Array | None:
        """The loss that the pocket minimizes; zero stops the loop. None runs every epoch."""
        return None

    def endings(self, state: Any, batch: Batch) -> list[tuple[Array, Status]]:
        """Other conditions that stop the loop after an epoch, each with its status."""
        return []

    def tally(self, state: Any, batch: Batch) -> Array | None:
        """A number to add up over an epoch's steps, for the history."""
        return None

    def observe(self, state: Any, batch: Batch) -> dict[str, Any]:
        return {"weights": state.weights}

    # The loop.

    def first_state(
        self, key: Array, batch: Batch, weights: Any, kind: Any = OnlineState, **more: Any
    ) -> Any:
        """The state with these first weights and the clock at zero.

        Args:
            kind: a subclass of `OnlineState`, whose fields, like `memory`, are in `more`.
        """
        zero, seed, dtype = jnp.int32(0), jax.random.key_data(key), batch.x.dtype
        more = {"seen": Seen.of(batch), "status": Status.NOT_CONVERGED.code} | more
        state = kind(weights, zero, zero, jnp.ones((), dtype), seed, **more)
        visits, size = order.total_visits(self.training(state, batch).weight), self.rows_per_step
        each = jnp.ones((), dtype) if size is None else jnp.ceil(visits / size)
        horizon = jnp.maximum(self.length, each) if self.length else max(self.passes, 1) * each
        state = state.replace(horizon=jnp.maximum(horizon, 1))
        if self._option("average"):
            state = state.replace(average=weights)
        if self._option("pocket") or self._option("early_stopping"):
            state = state.replace(best=weights, best_loss=jnp.full((), np.inf, dtype), stale=zero)
        return self._open_history(state, batch)

    def _open_history(self, state: OnlineState, batch: Batch) -> OnlineState:
        if not self._option("history"):
            return state
        if (tally := self.tally(state, batch)) is not None:
            state = state.replace(tally=jnp.zeros_like(tally))
        room = self.passes if self._option("epochs") is not None else min(self.passes, _ENTRIES)
        return state.replace(history=History.of(self._entry(state, batch), room))

    def _entry(self, state: OnlineState, batch: Batch) -> dict[str, Any]:
        clock = {"epoch": state.epochs, "step": state.steps}
        return clock | self.observe(_answering(state), batch.masked())

    def training(self, state: OnlineState, batch: Batch) -> Batch:
        """The batch, with weight zero in the rows that early stopping sets aside."""
        if not self._option("early_stopping"):
            return batch
        aside = order.set_aside(state.seed, batch, self._option("validation"))
        return batch.replace(weight=jnp.where(aside, 0, batch.weight), binary=batch.binary)

    def validating(self, state: OnlineState, batch: Batch) -> Batch:
        """The batch with weight in those rows alone; the whole if there are none."""
        aside = batch.weight - self.training(state, batch).weight
        return batch.replace(weight=jnp.where(aside.any(), aside, batch.weight))

    def meet(self, state: OnlineState, batch: Batch) -> OnlineState:
        """The state from which a step on this batch starts."""
        state = state.unfinished() if batch.met else self.absorb(state.unfinished(), batch)
        return state.replace(seen=state.seen.widen(batch))

    def _move(self, state: OnlineState, batch: Batch, rate: Any = None) -> Moving:
        rate = self.rate(state) if rate is None else rate
        moved = type(self).step.rule(self, state, batch, rate)  # type: ignore[attr-defined]
        weights, memory = (moved, None) if state.memory is None else moved
        weights, steps = state.keep(weights), later(state.steps, 1)
        after = state.replace(weights=weights, memory=memory, steps=steps).moving()
        if state.average is not None:
            count = steps.astype(state.horizon.dtype)
            after["average"] = jax.tree.map(
                lambda a, w: a + (w - a) / count, state.average, weights
            )
        if state.tally is not None:
            after["tally"] += self.tally(state, batch)
        return after

    def advance(self, state: OnlineState, batch: Batch) -> Moving:
        """The moving fields after one step, which an empty batch leaves as they were."""
        return select(jnp.any(batch.weight > 0), self._move(state, batch), state.moving())

    def scan(self, state: OnlineState, batch: Batch, rows: Array) -> Moving:
        """The moving fields after visiting [steps, batch size] rows."""
        if rows.shape[1] > 1:  # the empty steps come last, and need not be run
            operands = self, state, batch, rows, jnp.sum(rows[:, 0] >= 0, dtype=np.int32)
            return repeat(_minibatch, _has_minibatch, operands, state.moving(), len(rows))

        # What depends on the clock alone is worked out for all the steps at once.
        rows = rows[:, 0]
        live = (rows >= 0) & (batch.weight[rows] > 0)
        clock, rates = self.timetable(state, live)
        first = {name: value for name, value in state.moving().items() if name != "steps"}
        visits = jnp.maximum(rows, 0), live, clock, rates
        last = tight_scan(_one_row, (self, state, batch), first, visits)[0]
        return last | {"steps": later(state.steps, live.sum())}

    def timetable(self, state: OnlineState, live: Array) -> tuple[Array, Array]:
        """The clock and the rate at each of a run of steps, of which those marked are not empty."""
        clock = later(state.steps, jnp.cumsum(live, dtype=np.int32) - live.astype(np.int32))
        return clock, jax.vmap(lambda steps: self.rate(state.replace(steps=steps)))(clock)

    def batches(self, state: OnlineState, batch: Batch) -> Iterator[Batch]:
        batch = self.training(state, batch).replace(met=True)
        if self.rows_per_step is None:
            yield batch
            return
        epoch = order.epoch(state.seed, jnp.asarray(state.epochs), batch, self.rows_per_step)
        lap = jnp.int32(0)
        while epoch.has_lap(lap):
            yield from (_visit(batch, rows) for rows in np.asarray(epoch.rows(lap)))
            lap += 1

    def end_pass(self, state: OnlineState, batch: Batch) -> OnlineState:
        state, batch = state.replace(epochs=state.epochs + 1), batch.masked()
        cases = [(~state.seen.classes.any(), Status.TOO_FEW_ROWS), *self.endings(state, batch)]
        early, answering = self._option("early_stopping"), _answering(state)
        loss = self.judge(answering, self.validating(state, batch) if early else batch)
        if loss is not None:
            cases.append((loss == 0, Status.OK))
        if loss is not None and state.best is not None:
            new = answering.weights, loss, jnp.int32(0)
            old = state.best, state.best_loss, state.stale + 1
            best, loss, stale = select(loss < state.best_loss, new, old)
            state = state.replace(best=best, best_loss=loss, stale=stale)
        if early:
            cases.append((state.stale >= self._option("patience"), Status.OK))
        by_steps = self._option("epochs") is None
        if by_steps:
            cases.append(((state.steps >= self.passes) | ~batch.weight.any(), Status.OK))
        state = state.verdict(*cases, otherwise=Status.NOT_CONVERGED.code)
        if (history := state.history) is None:
            return state
        gap = -(-self.passes // max(history.room, 1)) * by_steps
        due = (state.steps >= gap * history.length) | (state.status != Status.NOT_CONVERGED.code)
        history = history.add(self._entry(state, batch), due)
        return state.replace(history=history, tally=jax.tree.map(jnp.zeros_like, state.tally))

    def finish(self, state: OnlineState) -> OnlineState:
        """Take the pocket's weights or the average, and empty the pocket for the next rows."""
        if state.latest is not None or (state.best is None and state.average is None):
            return state
        done = _answering(state).replace(latest=state.weights)
        if state.best is None:
            return done
        weights = select(jnp.isfinite(state.best_loss), state.best, done.weights)
        return done.replace(weights=weights, best_loss=jnp.full_like(state.best_loss, np.inf))

    def reopen(self, state: OnlineState, batch: Batch) -> OnlineState:
        return self._open_history(self.meet(state, batch), batch)

    def loop(self, state: OnlineState, batch: Batch) -> OnlineState:
        return until_converged(self, state, batch.masked(), Online._epoch) if self.passes else state

    def _epoch(self, clock: tuple[OnlineState, Array], state: OnlineState, batch: Batch) -> Any:
        # The order comes from the first state and the loop's counter, which lanes share.
        first, i = clock
        now, rows = state.replace(seen=first.seen), self.training(first, batch)
        if self.rows_per_step is None:
            return self.end_pass(state.replace(**self.advance(now, rows)), batch)
        epoch = order.epoch(first.seed, first.epochs + i, rows, self.rows_per_step)
        operands = self, now, rows, epoch
        if epoch.ends is None:
            moving = _lap(operands, jnp.int32(0), state.moving())
        else:
            moving = repeat(_lap, _has_lap, operands, state.moving(), _LAPS_UNDER_GRAD, _TOO_HEAVY)
        return self.end_pass(state.replace(**moving), batch)


def _answering(state: OnlineState) -> OnlineState:
    return state if state.average is None else state.replace(weights=state.average)


def _visit(batch: Batch, rows: Array) -> Batch:
    visit = batch.take(rows)
    return visit.replace(weight=(visit.weight > 0).astype(batch.x.dtype))


def _one_row(operands: Any, moving: Moving, visit: tuple[Array, ...]) -> tuple[Moving, None]:
    (model, state, batch), (row, live, steps, rate) = operands, visit
    moved = model._move(state.replace(**moving, steps=steps), batch.row(row), rate)
    del moved["steps"]
    return moved if batch.full else select(live, moved, moving), None


def _has_minibatch(operands: Any, i: Array, moving: Moving) -> Array:
    return i < operands[-1]


def _minibatch(operands: Any, i: Array, moving: Moving) -> Moving:
    model, state, batch, rows, _ = operands
    return model._move(state.replace(**moving), _visit(batch, at(rows, i)))


def _has_lap(operands: Any, lap: Array, moving: Moving) -> Array:
    return operands[-1].has_lap(lap)


def _lap(operands: Any, lap: Array, moving: Moving) -> Moving:
    model, state, batch, epoch = operands
    return model.scan(state.replace(**moving), batch, epoch.rows(lap))
