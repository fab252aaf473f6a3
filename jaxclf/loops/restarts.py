"""The loop of models that iterate from several starts, and keep the best run."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import by_device
from jaxclf.core import Batch, Status, at, failed, first_of, select
from jaxclf.loops.iterative import Iterative
from jaxclf.numerics import fold_in, seed_of


class Restarted(Iterative):
    """A model that makes several runs, each a `State` with a `criterion` and a count of `steps`.

    It writes `first_run`, `measure` and a `step` that is `@each_restart`. Its state, a `kind`, has
    the fields of the run with the least criterion, and all of them stacked as `runs`.
    """

    kind: ClassVar[Any]

    @property
    def starts(self) -> int:
        """The number of runs."""
        return self.hyperparameters()["restarts"]

    def first_run(self, seed: Array, batch: Batch) -> Any:
        """A run before any step."""
        raise NotImplementedError

    def measure(self, run: Any, batch: Batch) -> Any:
        """The run, with the criterion that it has now."""
        raise NotImplementedError

    def observe(self, run: Any) -> dict[str, Array]:
        """An entry for the run's history, if it has one."""
        raise NotImplementedError

    def rows(self, state: Any, batch: Batch) -> Batch:
        """What the runs are fitted on."""
        return batch.masked()

    def with_runs(self, state: Any, runs: Any) -> Any:
        """The state, or if that is None a new one, with these runs."""
        best = jax.tree.map(functools.partial(at, index=best_run(runs)), runs)
        status = first_of((_is_going(runs).any(), Status.NOT_CONVERGED), otherwise=best.status)
        fields = best._fields() | {"runs": runs, "status": status}
        return self.kind(**fields) if state is None else state.replace(**fields)

    def init(self, key: Array, batch: Batch) -> Any:
        return first_runs(self, key, batch, np.arange(self.starts))

    def finish(self, state: Any) -> Any:
        return state.replace(status=at(state.runs.status, best_run(state.runs)))


def each_restart(rule: Callable[[Any, Any, Batch], Any]) -> Callable[..., Any]:
    """Make `step(state, batch)` from a rule that moves one run by one pass.

    The rule sets the status `OK` once the run has converged, and the run then stays.
    """

    def advance(model: Any, run: Any, batch: Batch) -> Any:
        return rule(model, run, batch).replace(steps=run.steps + 1)

    def step(model: Any, state: Any, batch: Batch) -> Any:
        def one(run: Any, rows: Batch) -> Any:
            new = model.measure(advance(model, run, rows), rows)
            if run.history is not None:
                new = new.replace(history=run.history.add(model.observe(new)))
            return select(_is_going(run), new, run)

        return over_runs(model, one, state, batch)

    step.__doc__, step.rule = rule.__doc__, advance  # type: ignore[attr-defined]
    return step


def first_runs(model: Restarted, key: Array, batch: Batch, numbers: Any) -> Any:
    """The first state of the runs with these numbers."""
    rows, seeds = batch.masked(), fold_in(seed_of(key), numbers)
    return model.with_runs(None, _in_groups(lambda seed: model.first_run(seed, rows), seeds, rows))


def over_runs(
    model: Restarted, change: Callable[[Any, Batch], Any], state: Any, batch: Batch
) -> Any:
    """The state after `change(run, rows)` to each run."""
    rows = model.rows(state, batch)

    def checked(run: Any) -> Any:
        run = change(run, rows)
        empty, broken = ~rows.weight.any(), ~jnp.isfinite(run.criterion)
        cases = (empty, Status.TOO_FEW_ROWS), (broken, Status.OUT_OF_RANGE)
        return run.replace(status=first_of(*cases, otherwise=run.status))

    return model.with_runs(state, _in_groups(checked, state.runs, rows))


def best_run(runs: Any) -> Array:
    """The first run whose criterion is the least, up to rounding. One that failed never wins."""
    criteria = jnp.where(failed(runs.status), np.inf, runs.criterion)
    margin = float(jnp.finfo(criteria.dtype).eps) ** 0.75 * jnp.abs(criteria.min())
    return lax.argmax(criteria <= criteria.min() + margin, 0, np.int32)


def _is_going(run: Any) -> Array:
    return run.status == Status.NOT_CONVERGED.code


def _in_groups(function: Callable[[Any], Any], each: Any, batch: Batch) -> Any:
    """`vmap` over runs. A group waits for its slowest, so on a CPU the groups are small."""
    count = len(jax.tree.leaves(each)[0])
    most = by_device(256 // len(batch.x), 2**27 // batch.x.size)
    lanes = max(size for size in range(1, max(min(most, count), 1) + 1) if count % size == 0)
    if lanes == count > 1:
        return jax.vmap(function)(each)
    return lax.map(function, each, batch_size=lanes if lanes > 1 else None)
