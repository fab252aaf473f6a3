"""Arithmetic that is defined at zero, in value and in gradient, and what XLA is slow at."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.control import apart, on_cpu

_WRITTEN_OUT = 12  # comparisons
_BANDED_FROM = 400  # rows and columns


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


def lesser(a: tuple[Array, Any], b: tuple[Array, Any]) -> tuple[Array, Array]:
    """Of two pairs of values and indices, the lesser values and theirs. A tie goes to `a`."""
    return jnp.minimum(a[0], b[0]), jnp.where(b[0] < a[0], b[1], a[1])


def first_least(values: Array) -> Array:
    """`argmin` over the first axis, in ways that a CPU does in vectors."""
    values, count = lax.stop_gradient(values), len(values)
    if 1 < count <= _WRITTEN_OUT:
        pairs: Any = zip(lax.unstack(values), np.arange(count, dtype=np.int32), strict=True)
        return apart(functools.reduce(lesser, pairs)[1])
    if values.size > 2**16:  # a second pass would not find them in the cache
        return lax.argmin(values, 0, np.int32)
    values = apart(values)  # both reductions must see the same digits
    index = lax.broadcasted_iota(np.int32, values.shape, 0)
    return jnp.where(values > values.min(axis=0, keepdims=True), count - 1, index).min(axis=0)


def symmetric_product(a: Array, b: Array) -> Array:
    """a bᵀ, where that is symmetric. XLA has no such product, so it is made of its lower blocks."""
    if min(a.shape) < _BANDED_FROM or not on_cpu():
        return a @ b.T
    left, right = (jnp.array_split(each, 4) for each in (a, b))
    made = [[left[i] @ right[j].T for j in range(i + 1)] for i in range(4)]
    span = range(4)
    return jnp.block([[made[i][j] if j <= i else made[j][i].T for j in span] for i in span])


def class_sums(values: Array, labels: Array, k: int) -> Array:
    """[k, m] the sums of [n, m] values by label."""
    if not on_cpu() or len(values) == 1:  # elsewhere a scatter adds in no fixed order
        return (np.arange(k, dtype=np.int32)[:, None] == labels[None]).astype(values.dtype) @ values
    return lax.scatter_add(
        jnp.zeros((k, values.shape[1]), values.dtype),
        labels[:, None],
        values[:, None],
        lax.ScatterDimensionNumbers((1, 2), (), (0,)),
        mode="promise_in_bounds",
    )
