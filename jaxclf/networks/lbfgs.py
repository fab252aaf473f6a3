"""Full-batch L-BFGS: optax's direction, and a step that meets the weak Wolfe conditions.

It has a line search of its own, since `grad` cannot pass through that of optax.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jaxclf.core import Record

_TRIALS = 30


class Curvature(Record):
    """optax's pairs of differences, and the share of the objective that the last step saved."""

    pairs: Any
    gain: Array


class LBFGS:
    """It has the methods that `Optax` has as an optimizer."""

    @staticmethod
    def start(weights: Any, rate: Any = None) -> Curvature:
        """The first state."""
        import optax

        flat = ravel_pytree(weights)[0]
        pairs = optax.scale_by_lbfgs().init(flat)
        pairs = pairs._replace(weights_memory=pairs.weights_memory.astype(flat.dtype))
        return Curvature(tuple(pairs), jnp.ones((), flat.dtype))

    @staticmethod
    def descend(
        objective: Callable[[Any], Array], weights: Any, memory: Curvature, rate: Array
    ) -> tuple[Any, Curvature]:
        """The weights and the state after one step. The rate plays no part."""
        import optax

        flat, unravel = ravel_pytree(weights)
        evaluate = jax.value_and_grad(lambda flat: objective(unravel(flat)))
        value, gradient = evaluate(flat)
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            direction, pairs = optax.scale_by_lbfgs().update(
                gradient, optax.ScaleByLBFGSState(*memory.pairs), flat
            )
        pairs = jax.tree.map(lambda new, old: new.astype(old.dtype), tuple(pairs), memory.pairs)
        # Rounding, or a step on other rows, may leave pairs that point uphill.
        direction = -jnp.where(gradient @ direction > 0, direction.astype(flat.dtype), gradient)

        def along(size: Array) -> tuple[Array, Array]:
            there, slope = evaluate(flat + size * direction)
            return lax.stop_gradient((there, slope @ direction))

        size, reached = _wolfe(along, *lax.stop_gradient((value, gradient @ direction)))
        gain = lax.stop_gradient((value - reached) / (jnp.abs(value) + 1e-3))
        return unravel(flat + size * direction), Curvature(pairs, gain)


def _wolfe(
    along: Callable[[Array], tuple[Array, Array]], value: Array, slope: Array
) -> tuple[Array, Array]:
    """A step size and the value there, by doubling and bisection (Lewis and Overton)."""

    def attempt(at: tuple[Array, ...]) -> tuple[Array, ...]:
        size, low, high, reached, _, count = at
        there, slope_there = along(size)
        lower = there <= value + 1e-4 * size * slope
        low, high = jnp.where(lower, size, low), jnp.where(lower, high, size)
        size = jnp.where(jnp.isfinite(high), (low + high) / 2, 2 * low)
        done = lower & (slope_there >= 0.9 * slope)
        return size, low, high, jnp.where(lower, there, reached), done, count + 1

    one = jnp.ones_like(value)
    start: Any = one, 0 * one, np.inf * one, value, jnp.bool_(False), jnp.int32(0)
    _, low, _, reached, *_ = lax.while_loop(lambda at: ~at[4] & (at[5] < _TRIALS), attempt, start)
    return low, reached
