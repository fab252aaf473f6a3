"""How a study is cut into chunks: how many fits run at once, and whether to optimize them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxclf.backend import by_device
from jaxclf.core import Batch
from jaxclf.data import Data
from jaxclf.loops import shares_order
from jaxclf.numerics import Form
from jaxclf.study.engine.jobs import Job

CACHE_BYTES = 16 << 20  # on a CPU, a larger chunk of closed-form fits waits for memory
_LITTLE_WORK = 3e8  # cells read; unoptimized, about a second
_SCAN_LANES = 64  # on a CPU, enough to spread the fixed cost of a scan's step


class Room(NamedTuple):
    """What a program may use.

    Attributes:
        chunk: the bytes for one chunk.
        threads: the chunks that run at once.
        programs: how many the study has.
        seconds: the longest that a chunk should take, or 0 for no limit.
    """

    chunk: float
    threads: int
    programs: int
    seconds: float = 0
    mesh: Any = None


class Work(NamedTuple):
    """The fits of a job's `members`: models that differ only in their leaves.

    Attributes:
        known: gives `function(data)` for a function, and remembers it for the whole study.
    """

    job: Job
    members: np.ndarray
    batch: Batch
    known: Callable[[Callable[[Data], Any]], Any]
    seed: np.ndarray
    room: Room

    @property
    def model(self) -> Any:
        """One of the models."""
        return self.job.models[self.members[0]]

    @property
    def candidates(self) -> np.ndarray:
        """The rows that it fills in the job's table of results."""
        return self.members if self.job.choice is None else np.zeros(1, int)

    @property
    def numbers(self) -> np.ndarray:
        """The splits on which they are fitted."""
        if self.job.choice is None:
            return np.arange(self.job.plan.count)
        return np.flatnonzero(np.isin(self.job.choice, self.members))

    @property
    def scores_training(self) -> bool:
        """Whether the training rows are predicted too."""
        return getattr(self.job.scorer, "training", False)


class Shape(NamedTuple):
    """The candidates and the splits in each chunk."""

    candidates: int
    splits: int


def plain_shape(work: Work, most: float = np.inf) -> Shape:
    """A first guess of at `most` so many fits, which is checked against the program's needs."""
    model, plan, batch, threads = work.model, work.job.plan, work.batch, work.room.threads
    in_place = getattr(model, "degree", 0) == 1 and shares_order(model) and plan.binary
    copied = batch.classes + (
        2 if in_place and batch.complete else sum(np.maximum(batch.levels, 1))
    )
    each = sum(fit_bytes(work, getattr(model.final, "form", "pooled")))
    each += 3 * len(batch.x) * copied * batch.x.dtype.itemsize
    cached = _SCAN_LANES if model.is_random else max(CACHE_BYTES / each, 4)
    lanes, splits = min(work.room.chunk / each, most, by_device(cached, np.inf)), len(work.numbers)
    uneven = splits < 8 * threads and splits % threads and len(work.candidates) % threads == 0
    together, splits = cut(len(work.candidates), splits, int(lanes), threads, bool(uneven))
    whole_vectors = -splits % 8 if together == 1 and splits > 8 else 0
    return Shape(together, splits + whole_vectors)


def cut(
    candidates: int, splits: int, lanes: int, threads: int, by_candidate: bool = False
) -> Shape:
    """Equal chunks for all the threads. Candidates come first, as they share a split's rows."""

    def even(count: int, most: int, threads: int) -> int:
        return -(-count // (-(-count // (max(most, 1) * threads)) * threads))

    together = even(candidates, lanes, threads if by_candidate or splits == 1 else 1)
    return Shape(
        together, even(splits, lanes // together, threads if together == candidates else 1)
    )


def fit_bytes(work: Work, form: Form) -> tuple[int, int]:
    """Roughly what one fit needs for a scatter of this form, and for the rows that it predicts."""
    plan, (n, _), k = work.job.plan, work.batch.x.shape, work.batch.classes
    p, cell = int(sum(np.maximum(work.batch.levels, 1))), work.batch.x.dtype.itemsize
    copies = 0 if plan.draws else 5 if form == "diagonal" else 3  # of the gathered test rows

    def scoring(rows: int) -> int:
        whitened = rows * k * p if form == "full" else 0
        return 2 * k * rows + by_device(min(whitened, 2**15), whitened)

    scatter = {"diagonal": k * p, "pooled": p * p, "full": k * p * p}[form]
    testing = scoring(plan.width) + plan.width * copies * p + work.scores_training * scoring(n)
    return cell * 6 * scatter + 2 * n * (plan.sample.counts is not None), cell * testing


def worth_optimizing(work: Work, passes: int, least: float = 0) -> bool:
    """Whether fits of so many passes read enough cells. One of many programs must read more."""
    cells = len(work.candidates) * len(work.numbers) * work.batch.x.size * work.batch.classes
    return cells * passes >= (_LITTLE_WORK if work.room.programs > 3 else least)


def may_take(work: Work, shape: Shape) -> float:
    """Seconds that a chunk of plain fits is unlikely to pass: each visit touches the state once."""
    model, rows = work.model, len(work.batch.x)
    state = jax.eval_shape(model.init, jax.eval_shape(jax.random.key, 0), work.batch)
    numbers = 100 + sum(leaf.size for leaf in jax.tree.leaves(state))
    steps = getattr(model.final, "length", None)
    visits = steps * (model.final.rows_per_step or rows) if steps else model.passes * rows
    return 2e-10 * math.prod(shape) * (rows + visits) * numbers
