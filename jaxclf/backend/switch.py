"""Where plain code may give way to a short cut, and the switch that forbids it.

Nothing imports `fast/`. A `replaceable` function looks itself up in the table there.
"""

import functools
import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec, TypeVar

import jax

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

switched_off = jax.make_user_context(frozenset())
"""The names of the short cuts that are off in this thread. `jit` keeps a trace for each value."""


def _table() -> Any:
    return importlib.import_module("jaxclf.fast.table")


@contextmanager
def shortcuts(on: bool, *names: str) -> Iterator[None]:
    """Turn the short cuts off, or on again, in this thread. The plain path gives the same answers.

    Args:
        names: only these, from the table in `jaxclf/fast/table.py`.

    >>> import jaxclf as jc
    >>> with jc.shortcuts(False):
    ...     jc.cross_validate(jc.LDA(), jc.datasets.iris(), jc.LeaveOneOut()).error
    0.02
    """
    known = [each.name for each in _table().SHORTCUTS]
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"There is no short cut {unknown[0]!r}. There are: {', '.join(known)}.")
    chosen = frozenset(names or known)
    with switched_off(switched_off.value - chosen if on else switched_off.value | chosen):
        yield


class replaceable(Generic[Arguments, Result]):
    """Marks a `plain` function in whose place the table's first short cut that applies is run."""

    def __init__(self, plain: Callable[Arguments, Result]) -> None:
        self.plain = plain
        functools.update_wrapper(self, plain)

    def __call__(self, *given: Arguments.args, **named: Arguments.kwargs) -> Result:
        for shortcut in _table().replacing(self.plain.__name__):
            if shortcut.name not in switched_off.value:
                result = shortcut.attempt(self.plain.__name__, *given, **named)
                if result is not None:
                    return result
        return self.plain(*given, **named)
