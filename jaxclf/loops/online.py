"""The loop of stochastic rules: a `lax.scan` over shuffled rows, epoch after epoch."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Batch, Model, Rate, Schedule, Status, rate_at, select
from jaxclf.loops import order
from jaxclf.loops.epochs import one_epoch, visit
from jaxclf.loops.history import History
from jaxclf.loops.iterative import until_converged
from jaxclf.loops.online_state import OnlineState
from jaxclf.numerics import Seen

_ENTRIES = 200  # of a history, when the length is counted in steps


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

    is_random = True

    def _option(self, name: str, default: Any = None) -> Any:
        return self.hyperparameters().get(name, default)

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

    def validate(self) -> None:
        if self._option("epochs") is not None or "steps" not in self.hyperparameters():
            self._require_count("epochs", 0)
        for name in "batch_size", "steps", "patience":
            if self._option(name) is not None:
                self._require_count(name)
        if self._option("learning_rate") is not None or (
            type(self).default_rate is Online.default_rate
        ):
            self._require_rate("learning_rate")

    def _require_rate(self, name: str) -> None:
        """Refuse anything but a number that is not negative, a schedule or a function."""
        if not (isinstance(rate := self._option(name), Schedule) or callable(rate)):
            self._require_range(name, 0)

    # What a rule may write, beside `init` and `step`.

    @property
    def usual_steps(self) -> int:
        """What `steps=None` stands for."""
        raise NotImplementedError

    def default_rate(self, state: Any) -> Rate:
        """What `learning_rate=None` stands for."""
        raise NotImplementedError

    def rate(self, state: Any) -> Array:
        """a_t for the next step."""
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
        """An entry for the history."""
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
        state = self.absorb(state.unfinished(), batch)
        return state.replace(seen=state.seen.widen(batch))

    def batches(self, state: OnlineState, batch: Batch) -> Iterator[Batch]:
        batch = self.training(state, batch).replace(met=True)
        if self.rows_per_step is None:
            yield batch
            return
        epoch = order.epoch(state.seed, jnp.asarray(state.epochs), batch, self.rows_per_step)
        lap = jnp.int32(0)
        while epoch.has_lap(lap):
            yield from (visit(batch, rows) for rows in np.asarray(epoch.rows(lap)))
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
        state = state.outcome(*cases, otherwise=Status.NOT_CONVERGED.code)
        if (history := state.history) is None:
            return state
        every = -(-self.passes // max(history.room, 1)) * by_steps
        due = (state.steps >= every * history.length) | (state.status != Status.NOT_CONVERGED.code)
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
        return until_converged(self, state, batch.masked(), one_epoch) if self.passes else state


def _answering(state: OnlineState) -> OnlineState:
    return state if state.average is None else state.replace(weights=state.average)


def shares_order(model: Any) -> bool:
    """Whether fits with one key and 0/1 weights visit the rows in one order."""
    final = model.final
    if not isinstance(final, Online):
        return isinstance(getattr(final, "model", None), Model) and shares_order(final.model)
    return final.rows_per_step == 1 and not final._option("early_stopping")
