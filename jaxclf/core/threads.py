"""Compiled programs sent from several threads, since one scan uses one core."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from jaxclf.core.control import on_cpu
from jaxclf.core.precision import data_precision

Task = TypeVar("Task")
Result = TypeVar("Result")

# Starting a thread beside busy cores takes milliseconds, so pools are kept for the next call.
_IDLE: defaultdict[int, list[ThreadPoolExecutor]] = defaultdict(list)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_IDLE.clear)


def workers() -> int:
    """How many programs to keep running at once."""
    if not on_cpu():
        return 2  # one prepares its chunk while the other's runs
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return min(len(cores) if cores else os.cpu_count() or 1, 16)


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """The results in order, computed at the data's precision, with few of them waiting."""

    def run(task: Task) -> Result:
        with data_precision():
            return function(task)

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
