"""How a model's methods are compiled, and brought to the precision of their arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jaxclf.backend.compiling import Style, compiled
from jaxclf.backend.device import device_of
from jaxclf.backend.precision import cast, refuse_silent_downcast, working_dtype
from jaxclf.backend.switch import replaceable
from jaxclf.core.batch import Batch

Method = TypeVar("Method", bound=Callable[..., Any])


def pure(method: Method) -> Method:
    """Jit-compile a model's method, to run in the precision of its state or its data."""
    signature, program = inspect.signature(method), compiled(method)

    @functools.wraps(method)
    def call(model: Any, *arguments: Any, **named: Any) -> Any:
        if named:
            arguments = signature.bind(model, *arguments, **named).args[1:]
        first, *rest = arguments
        refuse_silent_downcast(first)
        dtype = working_dtype(arguments)
        rest = [_cast_rows(each, dtype) for each in rest]
        style = style_of(model) if rest and isinstance(rest[0], Batch) else Style.ONCE
        with device_of(arguments):
            return program(cast(model, dtype), first, *rest, style=style)

    return call  # type: ignore[return-value]


def style_of(model: Any) -> Style:
    """What a model's fit is like, for the compiler."""
    return Style.SCAN if model.is_random else Style.PASSES if model.passes > 1 else Style.ONCE


def _cast_rows(rows: Any, dtype: np.dtype) -> Any:
    if not isinstance(rows, Batch):
        return cast(np.asarray(rows) if isinstance(rows, list) else rows, dtype)
    return with_promises(rows if rows.x.dtype == dtype else rows.replace(x=cast(rows.x, dtype)))


@replaceable
def with_promises(batch: Batch) -> Batch:
    """The batch, with any promises that it is found to keep."""
    return batch
