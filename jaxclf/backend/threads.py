"""Compiled programs sent from several threads, since one scan uses one core."""

import contextvars
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import jax
import numpy as np

from jaxclf.backend.device import default_device, workers
from jaxclf.backend.precision import data_precision
from jaxclf.backend.switch import switched_off

Task = TypeVar("Task")
Result = TypeVar("Result")

# Starting a thread beside busy cores takes milliseconds, so pools are kept for the next call.
_IDLE: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_IDLE.clear)


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """The results in order, with few of them waiting.

    They are computed at the data's precision, and with the caller's device and switches.
    """
    device, off, context = default_device(), switched_off.value, contextvars.copy_context()

    def run(task: Task) -> Result:
        with data_precision(), jax.default_device(device), switched_off(off):
            return context.copy().run(function, task)

    if threads == 1 or (isinstance(tasks, Sized) and len(tasks) < 2):
        yield from map(run, tasks)
        return
    try:
        pool = _IDLE[threads].pop()
    except IndexError:
        pool = ThreadPoolExecutor(threads)
    waiting: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            waiting.append(pool.submit(run, task))
            while waiting and (waiting[0].done() or len(waiting) > 4 * threads):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BaseException:  # its threads may be at work, or ended by the garbage collector
        pool.shutdown(wait=False, cancel_futures=True)
        raise
    _IDLE[threads].append(pool)


def over_blocks(function: Callable[[slice], Result], x: np.ndarray) -> list[Result]:
    """What the function makes of each block of rows; on all the cores, if there are many."""
    size = max(2**17 // max(x[:1].size, 1), 1)
    blocks = [slice(start, start + size) for start in range(0, len(x), size)]
    each = max(-(-len(blocks) // workers()), 8) if len(blocks) >= 16 else 16
    runs = [blocks[start : start + each] for start in range(0, len(blocks), each)]
    made = in_threads(lambda run: list(map(function, run)), runs, workers())
    return [result for run in made for result in run]
