"""Which floating-point type a computation runs in."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxclf.backend.device import has_float64


@contextmanager
def data_precision() -> Iterator[None]:
    """Let float64 arrays stay float64 in this thread, on hardware that has the type.

    A mesh that the caller has set is put aside, since the library places its own arrays.
    """
    aside = nullcontext() if jax.sharding.get_abstract_mesh().empty else jax.set_mesh(None)
    with aside, jax.enable_x64(has_float64()):
        yield


def derived(method: Callable[[Any], Any]) -> Any:
    """A property of a state, which for a state on the host keeps float64 and gives NumPy."""

    @functools.wraps(method)
    def get(state: Any) -> Any:
        if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(state)):
            return method(state)
        with data_precision():
            return jax.device_get(method(state))

    return property(get)


def is_float(leaf: Any) -> bool:
    """Whether a leaf is an array of real numbers."""
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jnp.floating)


def working_dtype(arguments: Any) -> np.dtype:
    """The type of the first real array among the arguments, as JAX would hold it."""
    first = next(filter(is_float, jax.tree.leaves(arguments)), None)
    dtype = np.float32 if first is not None and first.dtype.itemsize <= 4 else np.float64
    return jax.dtypes.canonicalize_dtype(dtype)


def as_dtype(value: Any, dtype: Any) -> Any:
    """Cast an array without moving it, and without compiling if it is on the host."""
    if not isinstance(value, jax.Array):
        return np.asarray(value, dtype)
    return value if value.dtype == dtype and not value.weak_type else value.astype(dtype)


def cast(tree: Any, dtype: np.dtype) -> Any:
    """Cast every leaf of a tree."""
    return jax.tree.map(lambda leaf: as_dtype(leaf, dtype), tree)


def holds_float64(tree: Any) -> bool:
    """Whether any of its arrays is of that type."""
    return any(is_float(leaf) and leaf.dtype == np.float64 for leaf in jax.tree.leaves(tree))


def refuse_silent_downcast(state: Any) -> None:
    """Raise if JAX would round a float64 state to float32."""
    if jax.enable_x64.value:
        return
    if holds_float64(state):
        raise TypeError(
            "This state is float64, and JAX's float64 is off. Call the method inside "
            "`with jax.enable_x64(True):`, use the methods of the Fitted object, or fit "
            "on float32 data."
        )


def cast_floats(tree: Any, dtype: Any) -> Any:
    """With its real arrays in that type."""
    return jax.tree.map(lambda leaf: leaf.astype(dtype) if is_float(leaf) else leaf, tree)
