"""What the partitioning methods share: restarts, and the choice of the best."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.batch import Batch
from jaxclf.core.control import at, lane_by_lane, on_cpu, select
from jaxclf.core.draws import fold_in, seed_of
from jaxclf.core.history import History
from jaxclf.core.loops.iterative import Iterative, until_converged
from jaxclf.core.model import Model, State
from jaxclf.core.nearest import Quantizer
from jaxclf.core.purity import pure
from jaxclf.core.record import Real
from jaxclf.core.status import Status, failed, first_of
from jaxclf.prototypes.starts import Started

_MOST_ENTRIES = 1000  # of a history
_ROWS_ABREAST = 256  # on a CPU, enough to spread the fixed cost of a pass


class Partition(State):
    """Centers, and how well they serve the rows.

    Attributes:
        centers: [k, p].
        sizes: [k] the weight of each class.
        criterion: W, the weighted sum of the rows' squared distances to their centers.
        steps: the passes made.
        memory: what a rule carries from pass to pass.
    """

    centers: Array
    sizes: Array
    criterion: Array
    steps: Array
    memory: Any


class PartitionState(Partition):
    """The best of the restarts.

    Attributes:
        runs: all of them, as a `Partition` with a first axis of restarts.
        earlier: after `update`, the partition that stands for the rows before.
    """

    runs: Partition
    earlier: Partition | None = None


def each_restart(rule: Callable[[Any, Partition, Batch], Partition]) -> Callable[..., Any]:
    """Make `step(state, batch)` from a rule that moves one partition by one pass.

    The rule sets the status `OK` once it has converged, and the partition then stays.
    """

    def step(self: Any, state: PartitionState, batch: Batch) -> PartitionState:
        batch = _with_earlier(state, batch)

        def one(run: Partition) -> Partition:
            return select(_going(run), self.advance(run, batch, True), run)

        return self.over_restarts(one, state, batch)

    step.__doc__ = rule.__doc__
    step.rule = rule  # type: ignore[attr-defined]
    return step


class Partitioner(Started, Iterative, Quantizer):
    """A search for the k classes with the least W, from several starts."""

    k: int
    start: str | Real = "k-means++"
    restarts: int = 10
    history: bool = dataclasses.field(default=False, kw_only=True)
    active: Real | None = dataclasses.field(default=None, kw_only=True)

    size = "k"

    def validate(self) -> None:
        self.require_count("k")
        self.require_count("restarts")
        self.require_start("k-means++", "random")

    @property
    def least_rows(self) -> int:
        return self.k

    @property
    def _starts(self) -> int:
        return self.restarts if self.given is None else 1

    @property
    def independent_runs(self) -> int:
        return self._starts if self.inherits(Partitioner, "init", "loop", "finish", "fit") else 1

    def remember(self, centers: Array, batch: Batch) -> Any:
        """The first `memory`."""
        raise NotImplementedError

    def measure(self, run: Partition, batch: Batch) -> Partition:
        """With the `sizes` and the `criterion` that belong to its centers."""
        raise NotImplementedError

    def init(self, key: Array, batch: Batch) -> PartitionState:
        return self._begin(key, np.arange(self._starts), batch)

    def fit(self, key: Array, batch: Batch) -> PartitionState:
        """On a CPU the fits of a `vmap` go one by one, so that none waits for the slowest."""
        if not on_cpu() or len(batch.x) < _ROWS_ABREAST or batch.mesh is not None:
            return Model.fit(self, key, batch)
        return lane_by_lane(lambda given: Model.fit(*given))((self, key, batch))

    @pure
    def some_runs(self, key: Array, batch: Batch, numbers: Any) -> Partition:
        """The restarts with these numbers, each as `fit` leaves it."""
        return self.loop(self._begin(key, numbers, batch), batch).runs

    @pure
    def from_runs(self, runs: Partition) -> PartitionState:
        """What `fit` makes of all the restarts."""
        return self.finish(_best(runs, None))

    def _begin(self, key: Array, numbers: Any, batch: Batch) -> PartitionState:
        batch = batch.masked()

        def begin(seed: Array) -> Partition:
            return self._open(self.first_centers(seed, batch)[0], batch)

        return _best(_in_groups(begin, fold_in(seed_of(key), numbers), batch), None)

    def _open(self, centers: Array, batch: Batch) -> Partition:
        zero, memory = jnp.zeros((), centers.dtype), self.remember(centers, batch)
        run = Partition(centers, zero, zero, jnp.int32(0), memory, status=Status.NOT_CONVERGED.code)
        run = self.measure(run, batch)
        if not self.history:
            return run
        return run.replace(history=History.of(_entry(run), min(self.passes, _MOST_ENTRIES)))

    def reopen(self, state: PartitionState, batch: Batch) -> PartitionState:
        """The best restart goes on. Earlier rows stay in their classes, as one row for each."""
        earlier = Partition(state.centers, state.sizes, state.criterion, state.steps, None)
        run = self._open(state.centers, _with_earlier(state.replace(earlier=earlier), batch))
        return _best(jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], run), earlier)

    def advance(self, run: Partition, batch: Batch, measured: bool) -> Partition:
        """One pass of one restart."""
        run = type(self).step.rule(self, run, batch).replace(steps=run.steps + 1)  # type: ignore[attr-defined]
        run = self.measure(run, batch) if measured else run
        return run if run.history is None else run.replace(history=run.history.add(_entry(run)))

    def over_restarts(
        self, change: Callable[[Partition], Partition], state: PartitionState, batch: Batch
    ) -> PartitionState:
        """The state after a change to each restart."""

        def judged(run: Partition) -> Partition:
            run = change(run)
            status = first_of(
                (~batch.weight.any(), Status.TOO_FEW_ROWS),
                (~jnp.isfinite(run.criterion), Status.OUT_OF_RANGE),
                otherwise=run.status,
            )
            return run.replace(status=status)

        return _best(_in_groups(judged, state.runs, batch), state.earlier)

    def loop(self, state: PartitionState, batch: Batch) -> PartitionState:
        batch = _with_earlier(state, batch)

        def one_pass(model: Any, clock: Any, run: Partition, batch: Batch) -> Partition:
            return model.advance(run, batch, model.history)

        def to_the_end(run: Partition) -> Partition:
            return self.measure(until_converged(self, run, batch, one_pass), batch)

        return self.over_restarts(to_the_end, state, batch)

    def finish(self, state: PartitionState) -> PartitionState:
        return state.replace(status=at(state.runs.status, _winner(state.runs)))


def _going(run: Partition) -> Array:
    return run.status == Status.NOT_CONVERGED.code


def _entry(run: Partition) -> dict[str, Array]:
    return {"step": run.steps, "centers": run.centers, "criterion": run.criterion}


def _with_earlier(state: PartitionState, batch: Batch) -> Batch:
    batch = batch.masked()
    if (earlier := state.earlier) is None:
        return batch
    x, weight = jnp.vstack([batch.x, earlier.centers]), jnp.append(batch.weight, earlier.sizes)
    return Batch(x, weight=weight)


def _in_groups(function: Callable[[Any], Partition], each: Any, batch: Batch) -> Partition:
    """`vmap` over restarts. A group waits for its slowest, so on a CPU the groups are small."""
    count = len(jax.tree.leaves(each)[0])
    most = _ROWS_ABREAST // len(batch.x) if on_cpu() else 2**27 // batch.x.size
    lanes = max(size for size in range(1, max(min(most, count), 1) + 1) if count % size == 0)
    if lanes == count > 1:
        return jax.vmap(function)(each)
    return lax.map(function, each, batch_size=lanes if lanes > 1 else None)


def _winner(runs: Partition) -> Array:
    """The first restart whose criterion is the least, up to rounding."""
    criteria = jnp.where(failed(runs.status), np.inf, runs.criterion)
    margin = 1 + float(jnp.finfo(criteria.dtype).eps) ** 0.75
    return lax.argmax(criteria <= criteria.min() * margin, 0, np.int32)


def _best(runs: Partition, earlier: Partition | None) -> PartitionState:
    winner = _winner(runs)
    best = jax.tree.map(lambda leaf: at(leaf, winner), runs)
    best = best.replace(
        status=jnp.where(_going(runs).any(), Status.NOT_CONVERGED.code, best.status),
        criterion=best.criterion + (0 if earlier is None else earlier.criterion),
    )
    return PartitionState(**best.fields(), runs=runs, earlier=earlier)
