"""The batching engine: every study is some jobs, run in chunks on all the cores or devices."""

import os
import threading
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxclf.core import sharding
from jaxclf.core.control import on_cpu
from jaxclf.core.precision import data_precision, has_float64
from jaxclf.core.threads import in_threads, workers
from jaxclf.fitting import checks, description, digits
from jaxclf.fitting.data import Data
from jaxclf.fitting.survey import Survey
from jaxclf.study import grouping, sizing
from jaxclf.study.checkpoints import OWN_CODE, Checkpoint
from jaxclf.study.foreign import Foreign, HostRunner
from jaxclf.study.jobs import Chunk, Job
from jaxclf.study.own_code import own_code
from jaxclf.study.plans import Split
from jaxclf.study.progress import progress
from jaxclf.study.provenance import Provenance, digest
from jaxclf.study.runner import Runner

MEMORY = 2 << 30
"""The default budget of a study in bytes beyond the data, where the device reports no memory."""

_CHUNK_SECONDS = 1.2  # under a checkpoint, about the most that a kill may cost

Deliver = Callable[[int, Chunk], list[Chunk]]


class Engine:
    """Runs jobs on data whose rows are all live."""

    def __init__(
        self,
        data: Data,
        seed: np.ndarray,
        provenance: Provenance,
        memory: float | None = None,
        checkpoint: str | os.PathLike[str] | Checkpoint | None = None,
        mesh: Any = None,
    ) -> None:
        if memory is not None and not memory > 0:
            raise ValueError(f"The memory budget is a positive number of bytes, not {memory!r}.")
        self.survey, self.seed, self.provenance = Survey(data), seed, provenance
        self.mesh = None if mesh is None else sharding.in_a_row(mesh)
        self.memory = memory or _usual_memory(self.mesh)
        self.checkpoint = own_checkpoint(checkpoint, mesh)
        with data_precision():
            self.batch = checks.training_batch(data)

    def on(self, data: Data) -> "Engine":
        """An engine like it for other rows."""
        return Engine(data, self.seed, self.provenance, self.memory, self.checkpoint, self.mesh)

    def run(self, jobs: Sequence[Job]) -> None:
        """Do the jobs, less what the checkpoint holds."""
        jobs = self._as_begun(jobs)
        wanted = [job.fits() for job in jobs]
        with progress(sum(int(marks.sum()) for marks in wanted)) as advance:

            def deliver(number: int, chunk: Chunk) -> list[Chunk]:
                parts = list(chunk.within(wanted[number]))
                for part in parts:
                    wanted[number][part.candidates[:, None], part.numbers] = False
                    advance(len(part.candidates) * len(part.numbers))
                    jobs[number].collect(part)
                return parts

            with self._resumed(jobs, wanted, deliver) as keep:
                for number, chunk in self._precisely(jobs, wanted):
                    for part in deliver(number, chunk):
                        keep(number, part)

    def _as_begun(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """The jobs, with the defaults under which their checkpoint was begun."""
        if self.checkpoint is None or not self.checkpoint.is_early:
            return jobs
        begun = [
            replace(job, models=[*map(description.as_first_stored, job.models)]) for job in jobs
        ]
        if any(list(new.models) != old.models for new, old in zip(jobs, begun, strict=True)):
            warnings.warn(
                f"The checkpoint {self.checkpoint.path} keeps the defaults under which it was "
                f"begun: {description.ADDED}. Delete it to use the present ones.",
                stacklevel=1,
            )
        return begun

    def _precisely(
        self, jobs: Sequence[Job], wanted: list[np.ndarray]
    ) -> Iterator[tuple[int, Chunk]]:
        """The chunks, with the fits for which float32 was too rough made again in float64."""
        again = [np.zeros_like(marks) for marks in wanted]
        for number, chunk in self._compute(jobs, wanted):
            place, rough = np.ix_(chunk.candidates, chunk.numbers), chunk.results.pop("rough", None)
            if rough is not None and rough.any() and has_float64():
                again[number][place] |= rough & wanted[number][place]
                yield from ((number, part) for part in chunk.within(~again[number]))
            else:
                yield number, chunk
        if any(marks.any() for marks in again):
            for number, chunk in self.on(digits.widened(self.survey.data))._compute(jobs, again):
                yield number, chunk._replace(results=digits.cast(chunk.results, np.float32))

    def _room(self, programs: int) -> sizing.Room:
        """Half the budget is for chunks; the rest for shared sums, compiling and results."""
        at_once = sharing = workers()
        if (mesh := self.mesh) is not None:  # a host's CPU devices share its memory
            at_once, sharing = mesh.size, len(mesh.local_devices) if on_cpu() else 1
        seconds = _CHUNK_SECONDS if self.checkpoint else 0
        return sizing.Room(self.memory / 2 / sharing, at_once, programs, seconds, mesh)

    def _compute(
        self, jobs: Sequence[Job], wanted: list[np.ndarray]
    ) -> Iterator[tuple[int, Chunk]]:
        """Models that differ only in their leaves share a program."""
        jobs = [grouping.simplified(job, self.survey) for job in jobs]
        groups = [(n, members) for n, job in enumerate(jobs) for members in grouping.by_shape(job)]
        needed = [(n, m) for n, m in groups if wanted[n][m if jobs[n].choice is None else 0].any()]
        if not needed:
            return
        room, mesh = self._room(len(groups)), self.mesh
        moved = digits.centered(self.survey.data)
        centered = self if moved is self.survey.data else self.on(moved)
        threads, abreast = (room.threads, 1) if mesh is None else (1, mesh.size)

        def prepare(group: tuple[int, np.ndarray]) -> Any:
            if isinstance(jobs[group[0]].models[group[1][0]], Foreign):
                return HostRunner(jobs[group[0]], group[1][0], self.batch)
            own = centered if digits.ignores_origin(jobs[group[0]].models[group[1][0]]) else self
            return Runner(jobs[group[0]], group[1], own.survey, own.batch, self.seed, room)

        def tasks() -> Iterator[tuple[int, Any, list[int]]]:
            runners = in_threads(prepare, needed, threads)
            for (number, _), runner in zip(needed, runners, strict=True):
                chunks = runner.touching(wanted[number])
                for first in range(0, len(chunks), abreast):
                    yield number, runner, chunks[first : first + abreast]

        def run(task: tuple[int, Any, list[int]]) -> list[tuple[int, Chunk]]:
            number, runner, chunks = task
            guest_alone = in_turn and isinstance(runner, HostRunner)
            too_large = runner.memory > room.chunk  # as one fit may be
            with alone if guest_alone or too_large else nullcontext():
                return [(number, chunk) for chunk in runner.run(chunks)]

        # The longest work starts first, and runs while the other programs compile.
        needed.sort(key=lambda group: -jobs[group[0]].models[group[1][0]].final.effort)
        alone = threading.Lock()
        # Any guest's fit may reseed a generator from which another is drawing.
        in_turn = any(getattr(jobs[n].models[m[0]], "shares_generator", False) for n, m in needed)
        for results in in_threads(run, tasks() if len(needed) > 1 else list(tasks()), threads):
            yield from results

    @contextmanager
    def _resumed(
        self, jobs: Sequence[Job], wanted: list[np.ndarray], deliver: Deliver
    ) -> Iterator[Callable[[int, Chunk], None]]:
        """Deliver what the checkpoint holds, and give a function that adds to it."""
        if (checkpoint := self.checkpoint) is None:
            yield lambda number, chunk: None
            return

        def keep(number: int, chunk: Chunk) -> None:
            where = {"candidates": chunk.candidates, "numbers": chunk.numbers}
            file.add(number, chunk.results | where | {"splits": _checksum(chunk.splits)})

        with checkpoint.next_round(self._identity(jobs)) as file:
            held: list[Any] = [np.ones_like(marks) for marks in wanted]
            if self.mesh is not None and self.mesh.is_multi_process:  # all skip the same fits
                held = [np.zeros_like(marks) for marks in wanted]
                for number, arrays in file.kept():
                    held[number][arrays["candidates"][:, None], arrays["numbers"]] = True
                held = [sharding.of_all_hosts(marks, self.mesh).all(axis=0) for marks in held]
            for number, arrays in file.kept():
                candidates, numbers = arrays.pop("candidates"), arrays.pop("numbers")
                splits = jobs[number].plan.take(numbers)
                if arrays.pop("splits") != _checksum(splits):
                    raise checkpoint.refusal("splits")
                for part in Chunk(candidates, numbers, splits, arrays).within(held[number]):
                    deliver(number, part)
            yield keep

    def _identity(self, jobs: Sequence[Job]) -> dict[str, str]:
        def of(values: list[Any]) -> str:
            arrays: list[np.ndarray] = []
            return digest(description.describe(description.essentials(values), arrays), *arrays)

        plans = [(job.plan.repeats, job.plan.folds, job.plan.sample) for job in jobs]
        return {
            "data": self.provenance.data_hash,
            "random draws (another key)": str(self.provenance.key),
            "models, or another grid": of([(list(job.models), job.choice) for job in jobs]),
            "splits": of(plans),
            "costs, priors or scores": of([job.scorer.essential for job in jobs]),
            OWN_CODE: own_code(jobs, self.batch),
        }


def _usual_memory(mesh: Any) -> float:
    """Half of what an accelerator may use, or else `MEMORY`."""
    device = jax.local_devices()[0] if mesh is None else mesh.local_devices[0]
    return (device.memory_stats() or {}).get("bytes_limit", 2 * MEMORY) / 2


def own_checkpoint(given: Any, mesh: Any) -> Checkpoint | None:
    """The checkpoint at a path. Each host after the first has a file of its own beside it."""
    if given is None or isinstance(given, Checkpoint):
        return given
    host = 0 if mesh is None else jax.process_index()
    return Checkpoint(os.fspath(given) + f".host{host}" * bool(host))


def _checksum(splits: Split) -> np.ndarray:
    total = 0
    for leaf in jax.tree.leaves(splits):
        total = zlib.crc32(np.ascontiguousarray(leaf).data, total)
    return np.array(total)
