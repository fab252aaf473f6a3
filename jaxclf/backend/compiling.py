"""How the library's programs are compiled, and how many of them are kept."""

import contextvars
import functools
import gc
import itertools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import jax
from jax.extend.core import find_top_trace

from jaxclf.backend import sharding
from jaxclf.backend.device import default_device, on_cpu, workers
from jaxclf.backend.switch import switched_off

_MAPS, _MOST_MAPS = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
_TRACES_BETWEEN_LOOKS = 40
_OPTIMIZING = contextvars.ContextVar("optimizing", default=True)
_LOCK = threading.Lock()
_traces = itertools.count(1)


class Style(IntEnum):
    """What a program is like, and how far it is optimized for a CPU."""

    LITTLE = 0  # too little work to be worth optimizing
    ONCE = 1  # algebra on moments
    SCAN = 2  # many small steps
    PASSES = 3  # passes over many rows


def compiler_options(style: Style) -> dict[str, Any]:
    """The options for a program at the top level, but for those that `XLA_FLAGS` sets."""
    return _cpu_options(style) if on_cpu() else {}


@functools.cache
def _cpu_options(style: Style) -> dict[str, Any]:
    options: dict[str, Any] = {
        "xla_backend_optimization_level": int(style),
        "xla_cpu_parallel_codegen_split_count": workers() if style else 1,
        "xla_cpu_prefer_vector_width": 512,
    }
    if style >= Style.SCAN:  # the kernel library is slow on short or masked reductions
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    if jax.__version_info__ < (0, 11):  # the older code generator takes less time
        options["xla_cpu_use_fusion_emitters"] = style == Style.PASSES
    flags = os.environ.get("XLA_FLAGS", "")
    return known_options({n: value for n, value in options.items() if f"--{n}" not in flags})


def known_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options less those that this XLA refuses."""
    try:
        jax.jit(tuple).lower().compile(options)
    except jax.errors.JaxRuntimeError:
        each = (known_options({name: options[name]}) for name in options if len(options) > 1)
        return {name: value for known in each for name, value in known.items()}
    return options


@contextmanager
def optimized(worth_it: bool) -> Iterator[None]:
    """Unless it is worth it, optimize none of the programs that this thread calls meanwhile."""
    token = _OPTIMIZING.set(worth_it and _OPTIMIZING.get())
    try:
        yield
    finally:
        _OPTIMIZING.reset(token)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit`, with the library's options and with matrix products at full precision."""

    @functools.wraps(function)
    def call(*arguments: Any, style: Style = Style.ONCE) -> Any:
        outermost = type(find_top_trace(())).__name__ == "EvalTrace"  # others can have no options
        style = style if _OPTIMIZING.get() else Style.LITTLE
        with _LOCK:  # or two threads would each compile their own
            jitted = _jitted(function, style if outermost and on_cpu() else None)
        return jitted(*arguments)

    return call


@functools.cache
def _jitted(function: Callable[..., Any], style: Style | None) -> Any:
    @functools.wraps(function)
    def traced(*arguments: Any) -> Any:
        if next(_traces) % _TRACES_BETWEEN_LOOKS == 0 and _maps_are_scarce():
            drop_programs()
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    if style is None:
        return jax.jit(traced, inline=True)
    return jax.jit(traced, compiler_options=compiler_options(style))


def _maps_are_scarce() -> bool:
    """Each program holds hundreds of the memory maps that Linux allows, and XLA crashes without."""
    return _MAPS.exists() and _MAPS.read_bytes().count(b"\n") > 0.7 * int(_MOST_MAPS.read_text())


def drop_programs() -> None:
    """Forget the library's programs. JAX frees one with its function, and the user's stay."""
    _jitted.cache_clear()
    _ahead_of_time.cache_clear()
    gc.collect()


@dataclass
class Program:
    """A program that was compiled before its first call.

    Attributes:
        memory: the bytes that one call needs beyond its inputs.
        seconds: what a call took, once one has been timed.
    """

    call: Callable[..., Any]
    memory: int
    seconds: float = 0


def program_for(function: Any, common: Any, own: Any, style: Style, mesh: Any = None) -> Program:
    """`function(common, own)` for such shapes. On a mesh it takes an `own` for each device."""
    leaves, tree = jax.tree.flatten((common, own))
    shapes = tuple((leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype)) for leaf in leaves)
    context = default_device(), switched_off.value
    style = style if _OPTIMIZING.get() else Style.LITTLE
    return _ahead_of_time(function, tree, shapes, style, mesh, context)


@functools.lru_cache(maxsize=48)
def _ahead_of_time(
    function: Any, tree: Any, shapes: Any, style: Style, mesh: Any, context: Any
) -> Program:
    common, own = jax.tree.unflatten(tree, itertools.starmap(jax.ShapeDtypeStruct, shapes))
    if mesh is None:
        jitted = jax.jit(functools.partial(function))
    else:
        own = jax.tree.map(lambda leaf: leaf.update(shape=(mesh.size, *leaf.shape)), own)
        jitted = sharding.side_by_side(function, mesh)
    with jax.default_matmul_precision("highest"):
        lowered = jitted.lower(common, own)
    program = lowered.compile(compiler_options(style))
    use: Any = program.memory_analysis()
    return Program(program, use.temp_size_in_bytes + use.output_size_in_bytes if use else 0)
