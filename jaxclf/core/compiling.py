"""The compiler's settings for a CPU, where compiling is most of a small job's time."""

import contextvars
import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import jax

from jaxclf.core.control import on_cpu
from jaxclf.core.threads import workers

Style = Literal["usual", "hasty", "algebra", "scan", "products"]
"""What a program is like: unknown; too little work to be optimized; algebra on moments; the scan
of an online rule; or passes of matrix products over the rows."""

_STYLE: contextvars.ContextVar[Style | None] = contextvars.ContextVar("style", default=None)


def compiler_options(style: Style) -> dict[str, Any]:
    """Options for a program at the top level, but for those that `XLA_FLAGS` sets."""
    if style == "usual" or not on_cpu():
        return {}
    options: dict[str, Any] = {
        "xla_backend_optimization_level": {"hasty": 0, "scan": 2}.get(style, 1),
        "xla_cpu_parallel_codegen_split_count": 1 if style == "hasty" else workers(),
        "xla_cpu_prefer_vector_width": 512,
    }
    if style in ("scan", "products"):  # the kernel library is slow on short or masked reductions
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    if jax.__version_info__ < (0, 11) and style != "products":
        options["xla_cpu_use_fusion_emitters"] = False  # the older code generator is quicker
    flags = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in options.items() if f"--{name}" not in flags}


@contextmanager
def compiled_as(style: Style) -> Iterator[None]:
    """Compile the pure methods that this thread calls so, unless they are under a transform."""
    token = _STYLE.set(style)
    try:
        yield
    finally:
        _STYLE.reset(token)


def styled_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, in the style that is in force, or else in the call's `otherwise`."""

    @functools.wraps(function)
    def outermost(*arguments: Any) -> Any:
        with compiled_as("usual"):  # JAX refuses options on an inner call
            return function(*arguments)

    @functools.cache
    def jitted(style: Style) -> Any:
        options = compiler_options(style)
        return jax.jit(outermost, inline=not options, compiler_options=options)

    def call(*arguments: Any, otherwise: Style = "usual") -> Any:
        style, leaves = _STYLE.get() or otherwise, []
        if style != "usual":  # inside a user's `jit`, even a constant is traced
            leaves = jax.tree.leaves((arguments, None if _STYLE.get() else jax.device_put(0)))
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
        return jitted("usual" if traced else style)(*arguments)

    return call
