"""How a model's methods are compiled, and brought to the precision of their arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

from jaxclf.core.batch import Batch
from jaxclf.core.compiling import styled_jit
from jaxclf.core.handover import Window
from jaxclf.core.housekeeping import note_trace
from jaxclf.core.precision import cast, refuse_silent_downcast, working_dtype

Method = TypeVar("Method", bound=Callable[..., Any])

_PURE = (
    *("init", "step", "end_pass", "finish", "fit", "resume", "final_batch"),
    *("predict", "scores", "posterior", "transform", "training_priors", "mahalanobis"),
    *("distances", "undo", "encode", "decode", "squared_error"),
)


def pure(method: Method) -> Method:
    """Jit-compile a model's method, to run in the precision of its state or its data.

    Matrix products inside it are at full precision, which GPUs and TPUs would lower.
    """
    signature = inspect.signature(method)

    @styled_jit
    @functools.wraps(method)
    def compiled(*arguments: Any) -> Any:
        note_trace()
        with jax.default_matmul_precision("highest"):
            if isinstance(arguments[-1], Window):
                return arguments[-1].map(functools.partial(method, *arguments[:-1]))
            return method(*arguments)

    @functools.wraps(method)
    def call(model: Any, *arguments: Any, **named: Any) -> Any:
        if named:
            arguments = signature.bind(model, *arguments, **named).args[1:]
        first, *rest = arguments
        refuse_silent_downcast(first)
        dtype = working_dtype(arguments)
        model, rest = cast(model, dtype), [_cast_rows(rows, dtype) for rows in rest]
        if method.__name__ in ("fit", "resume"):
            batch, style = rest[0].inspected(), model.final.compile_style
            return compiled(model, first, batch, *rest[1:], otherwise=style)
        return compiled(model, first, *rest)

    return call  # type: ignore[return-value]


def _cast_rows(rows: Any, dtype: np.dtype) -> Any:
    if isinstance(rows, Window):
        return rows
    if not isinstance(rows, Batch):
        return cast(np.asarray(rows) if isinstance(rows, list) else rows, dtype)
    return rows if rows.x.dtype == dtype else rows.replace(x=cast(rows.x, dtype))


def compile_methods(cls: type) -> None:
    """Make `pure` those of the contract's methods that the class defines."""
    for name in _PURE:
        if name in vars(cls):
            setattr(cls, name, pure(vars(cls)[name]))
