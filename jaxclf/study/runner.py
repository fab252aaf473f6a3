"""One compiled program, and the chunks of a job that go through it."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxclf.core import sharding
from jaxclf.core.batch import Batch
from jaxclf.core.compiling import compiled_as
from jaxclf.core.precision import cast
from jaxclf.fitting.survey import Survey
from jaxclf.study import shared_sums, sizing
from jaxclf.study.jobs import Chunk, Job, pick
from jaxclf.study.plans import random_words
from jaxclf.study.program import Common, Layout, Own, compiled

_REDONE_AT_ONCE = 8

Cut = tuple[np.ndarray, np.ndarray]
"""The positions of a chunk's candidates among the members, and the numbers of its splits."""


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    """The values, with the last one repeated until there are `size`."""
    return values[np.minimum(np.arange(size), len(values) - 1)]


class Runner:
    """The fits of the job's `members`: models that differ only in their leaves."""

    def __init__(
        self,
        job: Job,
        members: np.ndarray,
        survey: Survey,
        batch: Batch,
        seed: np.ndarray,
        room: sizing.Room,
    ) -> None:
        self.job, self.members, self.seed, self.room = job, members, seed, room
        self.model, self.plan = job.models[members[0]], job.plan
        self.paired = job.choice is not None
        leaves = zip(*(jax.tree.leaves(job.models[i]) for i in members), strict=True)
        self.stacks = [np.array(leaf, batch.x.dtype) for leaf in leaves]
        self.candidates, self.numbers = members, np.arange(job.plan.count)
        if job.choice is not None:
            self.candidates = np.zeros(1, int)
            self.numbers = np.flatnonzero(np.isin(job.choice, members))
            count = len(self.numbers)
            self.plan = dataclasses.replace(job.plan, repeats=count, folds=1, partition=False)
        self.one_key = batch.binary and job.plan.binary and self.model.final.shares_order
        self.plain = Common(cast(job.scorer, batch.x.dtype), batch)

        sums = survey.moments_suffice(self.model, batch)
        updates = sums and self._can_update()
        kinds = sums, updates, getattr(job.scorer, "training", False), self.paired
        self.work = work = sizing.Work(self.model, len(self.candidates), self.plan, batch, *kinds)
        shape = sizing.choose(work, room)
        if shape.route == "plain" and room.seconds and sizing.may_take(work, shape) > room.seconds:
            lanes = 2 ** np.floor(np.log2(room.seconds / self._seconds_for_one()))
            shape = sizing.choose(work, room, lanes)
        while True:
            self._adopt(shape, survey)
            if self.program.memory <= room.chunk or shape[1:] == (1, 1):
                break
            shape = sizing.shrink(shape, self.plan, room.chunk / self.program.memory)
        self.everywhere = room.mesh and sharding.placed(self.common, room.mesh, sharding.ALL)

    def _can_update(self) -> bool:
        """Whether each split just leaves out one row, and every model has a formula for that."""
        job, split = self.job, self.job.plan.sample
        plain = all(part is None for part in (split.counts, split.apparent, split.y, job.choice))
        one_row = plain and job.plan.width == 1 and not getattr(job.scorer, "training", False)
        return one_row and all(getattr(job.models[i], "updates", False) for i in self.members)

    @property
    def memory(self) -> int:
        """The bytes that a chunk needs."""
        return self.program.memory

    def _layout(self, shape: sizing.Shape) -> Layout:
        several = shape.candidates > 1 or self.paired
        varying = tuple(several and bool(np.any(stack != stack[:1])) for stack in self.stacks)
        folds = self.plan.folds if shape.route == "other folds" else 0
        style = sizing.style(self.work, self.room, shape.route)
        manner = style, sizing.judged_in_turn(self.work)
        return Layout(shape.route, folds, varying, shape.candidates, self.paired, *manner)

    def _adopt(self, shape: sizing.Shape, survey: Survey) -> None:
        self.shape, self.across = shape, -(-len(self.numbers) // shape.splits)
        self.chunks = self.across * -(-len(self.candidates) // shape.candidates)
        self.layout, self.common, batch = self._layout(shape), self.plain, self.plain.batch
        if shape.route != "plain" and (shape.route != "update" or self.chunks > 1):
            central, shared = survey.central_rows, None
            if shape.route in ("subtract", "update"):
                with compiled_as(self.layout.style):
                    shared = shared_sums.total(self.model, batch, central)
            self.common = self.plain._replace(central=central, shared=shared)
        own = self._own(self.layout, shape.splits, (self.cut(0)[0], self.numbers[:1]))
        self.program = compiled(self.layout, self.common, own, self.room.mesh)

    def _seconds_for_one(self) -> float:
        layout = self._layout(sizing.Shape("plain", 1, 1))
        own = self._own(layout, 1, (np.arange(1), self.numbers[:1]))
        if not (program := compiled(layout, self.plain, own)).seconds:
            start = time.perf_counter()
            jax.block_until_ready(program.call(self.plain, own))
            program.seconds = time.perf_counter() - start
        return float(sharding.of_all_hosts(np.array(program.seconds), self.room.mesh).max())

    def cut(self, chunk: int) -> Cut:
        """What a chunk holds."""
        (row, column), (_, height, width) = divmod(chunk, self.across), self.shape
        positions = np.arange(row * height, min((row + 1) * height, len(self.candidates)))
        return positions, self.numbers[column * width : (column + 1) * width]

    def touching(self, wanted: np.ndarray) -> list[int]:
        """The chunks that hold a fit that is marked in the job's [candidates, splits]."""
        marks = wanted[self.candidates[:, None], self.numbers]
        for axis, size in enumerate(self.shape[1:]):
            marks = np.logical_or.reduceat(marks, np.arange(0, marks.shape[axis], size), axis)
        return np.flatnonzero(marks).tolist()

    def _own(self, layout: Layout, width: int, cut: Cut) -> Own:
        positions, numbers = _padded(cut[0], layout.candidates), _padded(cut[1], width)
        if self.job.choice is not None:
            positions = np.searchsorted(self.members, self.job.choice[numbers])
        leaves = [
            stack[positions if varies else positions[0]]
            for stack, varies in zip(self.stacks, layout.varying, strict=True)
        ]
        keys, first = self.seed, numbers[0]
        if not self.one_key and layout.route == "plain":
            words = random_words(
                np.append(self.seed, np.uint32(1)), first, numbers[-1] - first + 1, 1
            )
            keys = words.view(np.uint32)[numbers - first]
        models = jax.tree.unflatten(jax.tree.structure(self.model), leaves)
        plan = self.job.plan
        return Own(models, plan.take(numbers) if numbers[-1] else pick(plan.sample, numbers), keys)

    def run(self, chunks: Sequence[int]) -> list[Chunk]:
        """Run one chunk, or on a mesh up to one for each device."""
        cuts = list(map(self.cut, chunks))
        owns = [self._own(self.layout, self.shape.splits, cut) for cut in cuts]
        if (mesh := self.room.mesh) is None:
            outputs = [self.program.call(self.common, own) for own in owns]
        else:
            stacked = jax.tree.map(lambda *each: _padded(np.stack(each), mesh.size), *owns)
            made = self.program.call(self.everywhere, sharding.placed(stacked, mesh, sharding.EACH))
            whole = sharding.gathered(made)
            outputs = [pick(whole, i) for i in range(len(cuts))]
        return list(map(self._chunk, cuts, owns, outputs))

    def _chunk(self, cut: Cut, own: Own, output: dict[str, Any]) -> Chunk:
        positions, numbers = cut
        results = {n: np.asarray(v)[: len(positions), : len(numbers)] for n, v in output.items()}
        if (lost := results.pop("redo").any(axis=0)).any():
            results = self._redone(cut, np.flatnonzero(lost), results)
        splits = pick(own.splits, slice(len(numbers)))
        return Chunk(self.candidates[positions], numbers, splits, results)

    def _redone(
        self, cut: Cut, lost: np.ndarray, results: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Replace the fits whose shared sums lost their digits by plain ones."""
        results = {name: values.copy() for name, values in results.items()}
        layout = self.layout._replace(route="plain", folds=0)
        size = sizing.plain_lanes(self.model, self.plan, self.plain.batch, self.room.chunk)
        size = int(np.clip(size // layout.candidates, 1, _REDONE_AT_ONCE))
        for start in range(0, len(lost), size):
            lanes = lost[start : start + size]
            own = self._own(layout, size, (cut[0], cut[1][lanes]))
            again = compiled(layout, self.plain, own).call(self.plain, own)
            for name, values in results.items():
                values[:, lanes] = np.asarray(again[name])[: len(values), : len(lanes)]
        return results
