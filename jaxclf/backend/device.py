"""The device that the work runs on: JAX's default, which `jax.default_device` changes."""

import os
from contextlib import nullcontext
from typing import Any, TypeVar

import jax

T = TypeVar("T")

USUAL_MEMORY = 2 << 30
"""The bytes that a study may use beyond its data, where the device reports no memory."""


def default_device() -> Any:
    """The device, or the name of the platform, that this thread has chosen; else None."""
    return jax.default_device.value


def _platform() -> str:
    return getattr(default_device(), "platform", default_device()) or jax.default_backend()


def on_cpu() -> bool:
    """Whether programs run on a CPU, which gains little from wide batches and needs its cache."""
    return _platform() == "cpu"


def by_device(cpu: T, accelerator: T) -> T:
    """One value on a CPU, and another elsewhere."""
    return cpu if on_cpu() else accelerator


def has_float64() -> bool:
    """Whether the hardware has the type."""
    return _platform() != "tpu"


def workers() -> int:
    """How many programs to keep running at once. An accelerator's are prepared while one runs."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return by_device(min(cores or 1, 16), 2)


def usual_memory() -> float:
    """Half of what an accelerator may use, or else `USUAL_MEMORY`."""
    stats = jax.local_devices(backend=_platform())[0].memory_stats()
    return (stats or {}).get("bytes_limit", 2 * USUAL_MEMORY) / 2


def device_of(tree: Any) -> Any:
    """A context whose default device is of the kind to which these arrays are committed."""
    for leaf in jax.tree.leaves(tree) if jax.default_backend() != "cpu" else ():
        if not isinstance(leaf, jax.core.Tracer) and getattr(leaf, "committed", False):
            return jax.default_device(next(iter(leaf.devices())).platform)
    return nullcontext()
