"""Arithmetic that is defined at zero, in value and in gradient, and a quick `argmin`."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.control import apart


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


def first_least(values: Array, axis: int = 0) -> Array:
    """`argmin`, as two plain reductions, which a CPU does in vectors. With a NaN it is 0."""
    values = apart(lax.stop_gradient(values))  # both must see the same digits
    index = lax.broadcasted_iota(np.int32, values.shape, axis)
    least = values.min(axis, keepdims=True)
    return jnp.where(values > least, values.shape[axis] - 1, index).min(axis)
