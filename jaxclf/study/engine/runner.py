"""One compiled program, and the chunks of a job that go through it."""

import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxclf.backend import Style, cast, program_for, replaceable, sharding
from jaxclf.core import style_of
from jaxclf.loops import shares_order
from jaxclf.study.engine import sizing
from jaxclf.study.engine.jobs import Chunk, rows_at
from jaxclf.study.engine.program import Common, Layout, Own, plain_fits
from jaxclf.study.engine.sizing import Shape, Work, may_take, plain_shape
from jaxclf.study.splits import random_words

Cut = tuple[np.ndarray, np.ndarray]
"""The positions of a chunk's candidates among the members, and the numbers of its splits."""


def _padded(values: np.ndarray, size: int) -> np.ndarray:
    """The values, with the last one repeated until there are `size`."""
    return values[np.minimum(np.arange(size), len(values) - 1)]


@replaceable
def runner_for(model: Any, work: Work) -> "Runner":
    """What runs the fits of models like this one."""
    return Runner(work)


class Runner:
    """Fits each model on each split's rows.

    Attributes:
        over_splits, shared: the program's function for one candidate, and its further input.
        unit: the number of splits that must stay in one chunk.
    """

    over_splits: Any = staticmethod(plain_fits)
    shared: Any = None
    common: Common
    unit = 1

    def __init__(self, work: Work) -> None:
        self.work, self.job, self.room = work, work.job, work.room
        self.candidates, self.numbers = work.candidates, work.numbers
        leaves = zip(*(jax.tree.leaves(self.job.models[i]) for i in work.members), strict=True)
        self.stacks = [np.array(leaf, work.batch.x.dtype) for leaf in leaves]
        self._compile(self.first_shape())
        while self.memory > self.room.chunk and self.shape != (1, 1):
            self._compile(self.smaller(0.9 * self.room.chunk / self.memory))
        if self.room.mesh is not None:
            self.common = sharding.placed(self.common, self.room.mesh, sharding.ALL)

    def first_shape(self) -> Shape:
        """A guess at the chunks. Under a limit on their time, one fit is timed if need be."""
        shape, limit = plain_shape(self.work), self.room.seconds
        if not limit or may_take(self.work, shape) <= limit:
            return shape
        self._compile(Shape(1, 1), alone=True)
        if not self.program.seconds:
            start = time.perf_counter()
            jax.block_until_ready(self.program.call(self.common, self._own(self.cut(0))))
            self.program.seconds = time.perf_counter() - start
        seconds = sharding.of_all_hosts(np.array(self.program.seconds), self.room.mesh).max()
        return plain_shape(self.work, 2 ** np.floor(np.log2(limit / seconds)))

    def smaller(self, factor: float) -> Shape:
        """Chunks with about so many times the fits."""
        candidates, splits = self.shape
        if splits > self.unit:
            return Shape(candidates, self.unit * max(1, int(splits * factor) // self.unit))
        return Shape(max(1, int(candidates * factor)), splits)

    def optimizes(self) -> bool:
        """Whether the compiler should spend time on its program."""
        return sizing.worth_optimizing(self.work, 5 * min(self.work.model.passes + 3, 25))

    def keys(self, numbers: np.ndarray) -> np.ndarray:
        """The bits of a key for each split, or of one for all where that gives them one order."""
        work, first = self.work, numbers[0]
        if work.batch.binary and self.job.plan.binary and shares_order(work.model):
            return work.seed
        words = random_words(np.append(work.seed, np.uint32(1)), first, numbers[-1] - first + 1, 1)
        return words.view(np.uint32)[numbers - first]

    @property
    def memory(self) -> int:
        """The bytes that a chunk needs."""
        return self.program.memory

    def _compile(self, shape: Shape, alone: bool = False) -> None:
        batch, paired = self.work.batch, self.job.choice is not None
        several, mesh = shape.candidates > 1 or paired, None if alone else self.room.mesh
        varying = tuple(several and bool(np.any(stack != stack[:1])) for stack in self.stacks)
        self.shape, self.layout = shape, Layout(self.over_splits, varying, shape.candidates, paired)
        self.common = Common(cast(self.job.scorer, batch.x.dtype), batch, self.shared)
        own = self._own((self.cut(0)[0], self.numbers[:1]))
        style = style_of(self.work.model) if self.optimizes() else Style.LITTLE
        self.program = program_for(self.layout, self.common, own, style, mesh)

    def cut(self, chunk: int) -> Cut:
        """What a chunk holds."""
        height, width = self.shape
        row, column = divmod(chunk, -(-len(self.numbers) // width))
        positions = np.arange(row * height, min((row + 1) * height, len(self.candidates)))
        return positions, self.numbers[column * width : (column + 1) * width]

    def touching(self, wanted: np.ndarray) -> list[int]:
        """The chunks that hold a fit that is marked in the job's [candidates, splits]."""
        marks = wanted[self.candidates[:, None], self.numbers]
        for axis, size in enumerate(self.shape):
            marks = np.logical_or.reduceat(marks, np.arange(0, marks.shape[axis], size), axis)
        return np.flatnonzero(marks).tolist()

    def _own(self, cut: Cut) -> Own:
        (positions, numbers), plan = map(_padded, cut, self.shape), self.job.plan
        if self.job.choice is not None:
            positions = np.searchsorted(self.work.members, self.job.choice[numbers])
        stacks = zip(self.stacks, self.layout.varying, strict=True)
        leaves = [stack[positions if varies else positions[0]] for stack, varies in stacks]
        models = jax.tree.unflatten(jax.tree.structure(self.work.model), leaves)
        splits = plan.take(numbers) if numbers[-1] else rows_at(plan.sample, numbers)
        return Own(models, splits, self.keys(numbers))

    def run(self, chunks: Sequence[int]) -> list[Chunk]:
        """Run one chunk, or on a mesh up to one for each device."""
        cuts = list(map(self.cut, chunks))
        owns = list(map(self._own, cuts))
        if (mesh := self.room.mesh) is None:
            outputs = [self.program.call(self.common, own) for own in owns]
        else:
            stacked = jax.tree.map(lambda *each: _padded(np.stack(each), mesh.size), *owns)
            made = self.program.call(self.common, sharding.placed(stacked, mesh, sharding.EACH))
            whole = sharding.gathered(made)
            outputs = [rows_at(whole, i) for i in range(len(cuts))]
        return list(map(self._chunk, cuts, owns, outputs))

    def _chunk(self, cut: Cut, own: Own, output: dict[str, Any]) -> Chunk:
        positions, numbers = cut
        results = {n: np.asarray(v)[: len(positions), : len(numbers)] for n, v in output.items()}
        splits = rows_at(own.splits, slice(len(numbers)))
        return Chunk(self.candidates[positions], numbers, splits, results)
