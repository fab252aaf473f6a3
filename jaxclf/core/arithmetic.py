"""Arithmetic that is defined at zero, in value and in gradient, and indexing without checks."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import replaceable

T = TypeVar("T")


def ratio(numerator: Array, denominator: Array) -> Array:
    """The quotient, or zero where the denominator is zero; so is its gradient."""
    empty = denominator == 0
    return jnp.where(empty, 0, numerator / jnp.where(empty, 1, denominator))


def reciprocal(value: Array) -> Array:
    """1 / value, or zero where the value is zero."""
    return ratio(jnp.ones_like(value), value)


def safe_log(value: Array) -> Array:
    """The logarithm, with a finite gradient where it is -∞."""
    return jnp.where(value > 0, jnp.log(jnp.where(value > 0, value, 1)), -np.inf)


def safe_sqrt(value: Array) -> Array:
    """The square root, with a finite gradient at zero."""
    return jnp.where(value == 0, 0, jnp.sqrt(jnp.where(value == 0, 1, value)))


@replaceable
def first_least(values: Array) -> Array:
    """The index of the least value along the first axis. A tie goes to the first."""
    return lax.argmin(values, 0, np.int32)


def at(array: Array, index: Any, axis: int = 0) -> Array:
    """One slice, at an index that is known to be in range."""
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)


def rows_of(table: Array, index: Any) -> Array:
    """The table's rows at indices that are known to be in range."""
    return jnp.asarray(table).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def put(array: Array, index: Any, value: Any) -> Array:
    """The array with that row replaced."""
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def select(condition: Array, new: T, old: T) -> T:
    """`jnp.where` on whole trees."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), new, old)


def diagonal(matrices: Array) -> Array:
    """The diagonals of a stack of square matrices, as one strided slice."""
    p = matrices.shape[-1]
    return matrices.reshape(*matrices.shape[:-2], p * p)[..., :: p + 1]
