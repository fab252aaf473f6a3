"""The batching engine: every study is some jobs, run in chunks on all the cores or devices."""

import functools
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

from jaxclf.backend import sharding
from jaxclf.backend.device import by_device, default_device, has_float64, usual_memory, workers
from jaxclf.backend.precision import cast_floats, data_precision
from jaxclf.backend.threads import in_threads
from jaxclf.compose import ignores_origin
from jaxclf.data import Data
from jaxclf.fitting import as_float64, centered_on_host, checks, serialization
from jaxclf.results.provenance import Provenance, digest
from jaxclf.study.engine import sizing
from jaxclf.study.engine.checkpoints import OWN_CODE, Checkpoint
from jaxclf.study.engine.grouping import alike_models, by_shape, equivalent_models
from jaxclf.study.engine.jobs import Chunk, Job
from jaxclf.study.engine.progress import progress
from jaxclf.study.engine.runner import runner_for
from jaxclf.study.engine.sizing import Work
from jaxclf.study.engine.sklearn_models import HostRunner, SklearnModel
from jaxclf.study.engine.user_code import user_code_digest
from jaxclf.study.splits import Split

_CHUNK_SECONDS = 1.2  # under a checkpoint, about the most that a kill may cost

Done = tuple[int, Chunk]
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
        self.data, self.seed, self.provenance = data, seed, provenance
        self.mesh = None if mesh is None else sharding.in_a_row(mesh)
        self.device = default_device() if mesh is None else mesh.local_devices[0].platform
        self.checkpoint = own_checkpoint(checkpoint, mesh)
        self.known = functools.cache(lambda function: function(data))
        with jax.default_device(self.device), data_precision():
            self.memory, self.batch = memory or usual_memory(), checks.training_batch(data)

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

            with jax.default_device(self.device), self._resumed(jobs, wanted, deliver) as keep:
                for number, chunk in self._precisely(jobs, wanted):
                    for part in deliver(number, chunk):
                        keep(number, part)

    def _as_begun(self, jobs: Sequence[Job]) -> Sequence[Job]:
        """The jobs, with the defaults under which their checkpoint was begun."""
        if self.checkpoint is None or not self.checkpoint.is_early:
            return jobs
        begun = [
            replace(job, models=[*map(serialization.as_first_stored, job.models)]) for job in jobs
        ]
        if any(list(new.models) != old.models for new, old in zip(jobs, begun, strict=True)):
            warnings.warn(
                f"The checkpoint {self.checkpoint.path} keeps the defaults under which it was "
                f"begun: {serialization.ADDED}. Delete it to use the present ones.",
                stacklevel=1,
            )
        return begun

    def _precisely(self, jobs: Sequence[Job], wanted: list[np.ndarray]) -> Iterator[Done]:
        """The chunks. A fit that lost digits is made again in float64, and then from its rows."""
        widens = self.data.x.dtype == np.float32 and has_float64()
        engine, due = self, wanted
        for attempt in range(attempts := 2 + widens):
            last, again = attempt == attempts - 1, [np.zeros_like(marks) for marks in wanted]
            runner_of = runner_for.plain if last else runner_for
            for number, chunk in engine._compute(jobs, due, runner_of):
                lost = chunk.results.pop("redo")
                if engine is not self:
                    chunk = chunk._replace(results=cast_floats(chunk.results, np.float32))
                if last or not lost.any():
                    yield number, chunk
                    continue
                place = np.ix_(chunk.candidates, chunk.numbers)
                again[number][place] |= lost & wanted[number][place]
                yield from ((number, part) for part in chunk.within(~again[number]))
            if not any(marks.any() for marks in again):
                return
            engine, due = self.on(as_float64(self.data)) if widens else self, again

    def _room(self, programs: int) -> sizing.Room:
        """Half the budget is for chunks; the rest for shared sums, compiling and results."""
        at_once = sharing = workers()
        if (mesh := self.mesh) is not None:  # a host's CPU devices share its memory
            at_once, sharing = mesh.size, by_device(len(mesh.local_devices), 1)
        seconds = _CHUNK_SECONDS if self.checkpoint else 0
        return sizing.Room(self.memory / 2 / sharing, at_once, programs, seconds, mesh)

    def _compute(
        self, jobs: Sequence[Job], due: list[np.ndarray], runner_of: Any
    ) -> Iterator[Done]:
        """Models that differ only in their leaves share a program."""
        models = (alike_models(equivalent_models(job.models, self.known)) for job in jobs)
        jobs = [replace(job, models=own) for job, own in zip(jobs, models, strict=True)]
        groups = [(n, members) for n, job in enumerate(jobs) for members in by_shape(job)]
        needed = [(n, m) for n, m in groups if due[n][m if jobs[n].choice is None else 0].any()]
        room, moved = self._room(len(groups)), centered_on_host(self.data)
        centered = self if moved is self.data else self.on(moved)
        threads, abreast = (room.threads, 1) if self.mesh is None else (1, self.mesh.size)

        def prepare(group: tuple[int, np.ndarray]) -> Any:
            job, members = jobs[group[0]], group[1]
            if isinstance(model := job.models[members[0]], SklearnModel):
                return HostRunner(job, members[0], self.batch)
            own = centered if ignores_origin(model) else self
            return runner_of(model, Work(job, members, own.batch, own.known, self.seed, room))

        def tasks() -> Iterator[tuple[int, Any, list[int]]]:
            runners = in_threads(prepare, needed, threads)
            for (number, _), runner in zip(needed, runners, strict=True):
                chunks = runner.touching(due[number])
                for first in range(0, len(chunks), abreast):
                    yield number, runner, chunks[first : first + abreast]

        def run(task: tuple[int, Any, list[int]]) -> list[Done]:
            number, runner, chunks = task
            guest_alone = in_turn and isinstance(runner, HostRunner)
            too_large = runner.memory > room.chunk  # as one fit may be
            with alone if guest_alone or too_large else nullcontext():
                return [(number, chunk) for chunk in runner.run(chunks)]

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
            return digest(serialization.describe(serialization.essentials(values), arrays), *arrays)

        plans = [(job.plan.repeats, job.plan.folds, job.plan.sample) for job in jobs]
        return {
            "data": self.provenance.data_hash,
            "random draws (another key)": str(self.provenance.key),
            "models, or another grid": of([(list(job.models), job.choice) for job in jobs]),
            "splits": of(plans),
            "costs, priors or scores": of([job.scorer.essential for job in jobs]),
            OWN_CODE: user_code_digest(jobs, self.batch),
        }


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
