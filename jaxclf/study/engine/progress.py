"""A progress bar that appears only in a terminal, and only on long work."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE = 1.0  # seconds


@contextmanager
def progress(fits: int) -> Iterator[Callable[[int], None]]:
    """Give a function to call with the number of fits that have just finished."""
    done, finished = 0, threading.Event()

    def advance(count: int) -> None:
        nonlocal done
        done += count

    def show() -> None:
        if finished.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(f"{fits:,} fits", total=fits)
            while not finished.wait(0.1):
                bar.update(task, completed=done)

    if not (sys.stderr and sys.stderr.isatty()):
        yield advance
        return
    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield advance
    finally:
        finished.set()
        thread.join()
