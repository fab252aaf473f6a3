"""What the partitioning methods share: k classes with the least W, from several starts."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.core import Batch, Real, State, Status
from jaxclf.loops import History, Restarted
from jaxclf.prototypes.starts import Started

_MOST_ENTRIES = 1000  # of a history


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


class Partitioner(Started, Restarted):
    """A search for the k classes with the least W. It writes `remember`, `measure` and `step`."""

    k: int
    start: str | Real = "k-means++"
    restarts: int = 10
    history: bool = dataclasses.field(default=False, kw_only=True)
    active: Real | None = dataclasses.field(default=None, kw_only=True)

    kind = PartitionState

    def validate(self) -> None:
        self._require_count("k")
        self._require_count("restarts")
        self._require_start("k-means++", "random")

    @property
    def starts(self) -> int:
        return self.restarts if self.given is None else 1

    def remember(self, centers: Array, batch: Batch) -> Any:
        """The first `memory`."""
        raise NotImplementedError

    def observe(self, run: Partition) -> dict[str, Array]:
        return {"step": run.steps, "centers": run.centers, "criterion": run.criterion}

    def first_run(self, seed: Array, batch: Batch) -> Partition:
        return self._from(self.first_centers(seed, batch)[0], batch)

    def _from(self, centers: Array, batch: Batch) -> Partition:
        zero, memory = jnp.zeros((), centers.dtype), self.remember(centers, batch)
        run = Partition(centers, zero, zero, jnp.int32(0), memory, status=Status.NOT_CONVERGED.code)
        run = self.measure(run, batch)
        room = min(self.passes, _MOST_ENTRIES)
        return run.replace(history=History.of(self.observe(run), room)) if self.history else run

    def reopen(self, state: PartitionState, batch: Batch) -> PartitionState:
        """The best restart goes on. Earlier rows stay in their classes, as one row for each."""
        earlier = Partition(state.centers, state.sizes, state.criterion, state.steps, None)
        state = state.replace(earlier=earlier)
        run = self._from(state.centers, self.rows(state, batch))
        return self.with_runs(state, jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], run))

    def rows(self, state: PartitionState, batch: Batch) -> Batch:
        batch = batch.masked()
        if (earlier := state.earlier) is None:
            return batch
        x, weight = jnp.vstack([batch.x, earlier.centers]), jnp.append(batch.weight, earlier.sizes)
        return Batch(x, weight=weight)

    def with_runs(self, state: Any, runs: Partition) -> PartitionState:
        state = super().with_runs(state, runs)
        return state.replace(criterion=state.criterion + getattr(state.earlier, "criterion", 0))
