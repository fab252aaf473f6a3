"""Arithmetic that is defined at zero, in its value and in its gradient."""

import jax.numpy as jnp
import numpy as np
from jax import Array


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
