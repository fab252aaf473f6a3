"""The batching engine: every study is some jobs, run in chunks on all the cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxclf.core.batch import Batch
from jaxclf.core.model import Model
from jaxclf.core.pipeline import Pipeline
from jaxclf.core.precision import cast, data_precision
from jaxclf.core.threads import in_threads, workers
from jaxclf.fitting import checks
from jaxclf.fitting.data import Data
from jaxclf.study import shared_sums, sizing
from jaxclf.study.plans import Plan, Split, random_words
from jaxclf.study.program import Inputs, Layout, Scorer, compiled
from jaxclf.study.progress import progress

MEMORY = 2 << 30
"""The default budget of a study, in bytes beyond the data."""

_REDONE_AT_ONCE = 8


class Chunk(NamedTuple):
    """The results of some fits, as [candidates, splits, ...] arrays by name."""

    candidates: np.ndarray
    numbers: np.ndarray
    splits: Split
    results: dict[str, np.ndarray]


@dataclass(frozen=True)
class Job:
    """Every model on every split. `collect` gets the chunks in order, in the calling thread."""

    models: Sequence[Model]
    plan: Plan
    scorer: Scorer
    collect: Callable[[Chunk], None]


def run(jobs: Sequence[Job], data: Data, seed: np.ndarray, memory: float = MEMORY) -> None:
    """Do the jobs on data whose rows are all live.

    Models that differ only in their leaves share one program, and the programs are
    compiled side by side.
    """
    if not memory > 0:
        raise ValueError(f"The memory budget is a positive number of bytes, not {memory!r}.")
    with data_precision():
        batch = checks.training_batch(data)
    if any(isinstance(model, Pipeline) for job in jobs for model in job.models):
        jobs = _simplified(jobs, data)
    groups = [(job, members) for job in jobs for members in _same_shape(job.models)]
    budget, threads = memory / 2, workers()  # the rest: shared sums, compiling, results

    def prepare(group: tuple[Job, np.ndarray]) -> _Runner:
        room = sizing.Room(budget / threads, budget / 2 / len(groups), threads, len(groups))
        return _Runner(*group, data, batch, seed, room)

    with progress(sum(len(job.models) * job.plan.count for job in jobs)) as advance:
        runners = list(in_threads(prepare, groups, threads))
        largest = max(runner.program.memory for runner in runners)
        at_once = int(np.clip(budget // max(largest, 1), 1, threads))
        tasks = [(runner, i) for runner in runners for i in range(runner.chunks)]
        chunks = in_threads(lambda task: task[0].chunk(task[1]), tasks, at_once)
        for (runner, _), chunk in zip(tasks, chunks, strict=True):
            runner.job.collect(chunk)
            advance(len(chunk.candidates) * len(chunk.numbers))


def _simplified(jobs: Sequence[Job], data: Data) -> Sequence[Job]:
    """Drop the scalers that change nothing, which may open the fast path to a pipeline."""
    size = np.fmax.reduce(np.abs(data.x), axis=0)
    limit = np.finfo(data.x.dtype).max ** 0.25
    if np.any((size > limit) | ((size > 0) & (size < 1 / limit))):  # they keep squares in range
        return jobs

    def plainest(model: Model) -> Model:
        return model.without_idle_scalers() if isinstance(model, Pipeline) else model

    return [replace(job, models=list(map(plainest, job.models))) for job in jobs]


def _same_shape(models: Sequence[Model]) -> list[np.ndarray]:
    """The positions of the models, grouped by what is static in them."""
    groups: dict[Any, list[int]] = {}
    for position, model in enumerate(models):
        leaves, tree = jax.tree.flatten(model)
        groups.setdefault((tree, tuple(map(np.shape, leaves))), []).append(position)
    return [np.array(members) for members in groups.values()]


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    """The values, with the last one repeated until there are `size`."""
    return values[np.minimum(np.arange(size), len(values) - 1)]


def _pick(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda array: array[index], tree)


class _Runner:
    """One compiled program, and the chunks that go through it."""

    def __init__(
        self,
        job: Job,
        members: np.ndarray,
        data: Data,
        batch: Batch,
        seed: np.ndarray,
        room: sizing.Room,
    ) -> None:
        self.job, self.members, self.seed, self.room = job, members, seed, room
        self.models = [job.models[i] for i in members]
        leaves = zip(*map(jax.tree.leaves, self.models), strict=True)
        self.stacks = [np.array(leaf, batch.x.dtype) for leaf in leaves]
        self.varying = tuple(bool(np.any(stack != stack[:1])) for stack in self.stacks)
        model, plan = self.models[0], job.plan
        self.one_key = batch.binary and not plan.draws and model.final.shares_order
        self.base = Inputs(None, cast(job.scorer, batch.x.dtype), batch, Split(), seed)

        self.hasty = sizing.hasty(model, len(members), plan, batch, room)
        shape = sizing.choose(model, len(members), plan, batch, room)
        while True:
            self._adopt(shape, data)
            self.program = compiled(self.layout, self._inputs(*self._cut(0)))
            if self.program.memory <= room.chunk or shape[1:] == (1, 1):
                break
            shape = sizing.shrink(shape, plan, room.chunk / self.program.memory)

    def _adopt(self, shape: sizing.Shape, data: Data) -> None:
        plan, batch = self.job.plan, self.base.batch
        self.shape, self.across = shape, -(-plan.count // shape.splits)
        self.chunks = self.across * -(-len(self.members) // shape.candidates)
        folds = plan.folds if shape.route == "other folds" else 0
        varying = tuple(varies and shape.candidates > 1 for varies in self.varying)
        self.layout = Layout(shape.route, folds, varying, shape.candidates, self.hasty)
        if shape.route != "plain":
            central = shared_sums.central_rows(data.x, checks.require_labels(data), batch.classes)
            shared = shared_sums.prepare(shape.route, self.models[0], batch, central)
            self.base = self.base._replace(central=central, shared=shared)

    def _cut(self, chunk: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of a chunk's candidates, and the numbers of its splits."""
        row, column = divmod(chunk, self.across)
        _, height, width = self.shape
        return (
            np.arange(row * height, min((row + 1) * height, len(self.members))),
            np.arange(column * width, min((column + 1) * width, self.job.plan.count)),
        )

    def _inputs(self, candidates: np.ndarray, numbers: np.ndarray) -> Inputs:
        candidates = _padded(candidates, self.shape.candidates)
        leaves = [
            stack[candidates if varies else candidates[0]]
            for stack, varies in zip(self.stacks, self.layout.varying, strict=True)
        ]
        keys = self.seed
        if not self.one_key:
            words = random_words(np.append(self.seed, np.uint32(1)), numbers[0], len(numbers), 1)
            keys = _padded(words.view(np.uint32), self.shape.splits)
        return self.base._replace(
            models=jax.tree.unflatten(jax.tree.structure(self.models[0]), leaves),
            splits=self.job.plan.take(_padded(numbers, self.shape.splits)),
            keys=keys,
        )

    def chunk(self, index: int) -> Chunk:
        """Run one chunk."""
        candidates, numbers = self._cut(index)
        inputs = self._inputs(candidates, numbers)
        results = {
            name: np.asarray(values)[: len(candidates), : len(numbers)]
            for name, values in self.program.call(inputs).items()
        }
        if results["redo"].any():
            results = self._redone(inputs, results)
        splits = _pick(inputs.splits, slice(len(numbers)))
        return Chunk(self.members[candidates], numbers, splits, results)

    def _redone(self, inputs: Inputs, results: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Replace the fits whose shared sums lost their digits by plain ones."""
        results = {name: values.copy() for name, values in results.items()}
        lost = np.flatnonzero(results["redo"].any(axis=0))
        layout = self.layout._replace(route="plain", folds=0)
        plain = inputs._replace(keys=self.seed, central=None, shared=None)
        size = sizing.plain_lanes(self.models[0], self.job.plan, inputs.batch, self.room.chunk)
        size = int(np.clip(size // layout.candidates, 1, _REDONE_AT_ONCE))
        for start in range(0, len(lost), size):
            lanes = lost[start : start + size]
            again = plain._replace(splits=_pick(inputs.splits, _padded(lanes, size)))
            for name, values in compiled(layout, again).call(again).items():
                results[name][:, lanes] = np.asarray(values)[: len(results[name]), : len(lanes)]
        return results
