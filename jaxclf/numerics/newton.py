"""Newton's method for any smooth convex objective: the direction, and the size of the step."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core import Real, ratio, reciprocal


class Objective(Protocol):
    """A function about some [K, p] weights: its `value` and `gradient` there, and its Hessian H.

    Attributes:
        inverse: [p, p], near the inverse of H's block for each row of the weights.
    """

    value: Array
    gradient: Array
    inverse: Array

    def hessian(self, direction: Array) -> Array:
        """H d."""

    def along(self, direction: Array) -> Callable[[Array], Array]:
        """The value at weights - a d, as a function of a."""


def newton_direction(objective: Objective) -> Array:
    """H⁻¹g by preconditioned conjugate gradients, more tightly as the optimum nears."""
    value, gradient, inverse = objective.value, objective.gradient, objective.inverse
    eps = float(jnp.finfo(value.dtype).eps)
    left = lax.stop_gradient(ratio(jnp.sum(gradient * (gradient @ inverse)), value))
    # But not beyond the objective's own digits.
    share = jnp.clip(eps**0.9 * reciprocal(left), jnp.clip(left, eps**0.5, 1e-2), 0.1)

    def iterate(share: Any, product: Callable[[Array], Array], target: Array) -> Array:
        first = jnp.sum(target * (target @ inverse))
        goal = first * share

        def improve(at: tuple[Array, ...]) -> tuple[Array, ...]:
            solution, residual, direction, size, count = at
            image = product(direction)
            length = ratio(size, jnp.maximum(jnp.sum(direction * image), 0))
            residual -= length * image
            guided = residual @ inverse
            new_size = jnp.where(length > 0, jnp.sum(residual * guided), 0)
            turned = guided + ratio(new_size, size) * direction
            return solution + length * direction, residual, turned, new_size, count + 1

        start: Any = jnp.zeros_like(target), target, target @ inverse, first, jnp.int32(0)
        cap = min(2 * target.size, 250)
        return lax.while_loop(lambda at: (at[3] > goal) & (at[4] < cap), improve, start)[0]

    forward, backward = (functools.partial(iterate, each) for each in (share, eps**0.5))
    return lax.custom_linear_solve(objective.hessian, gradient, forward, backward, symmetric=True)


def step_size(objective: Objective, direction: Array) -> Array:
    """Halve a step that gains too little. Lengthen one that gains more than its quadratic said."""
    value, after, noise = objective.value, objective.along(direction), _noise(direction)
    decrease = jnp.sum(objective.gradient * direction)

    def attempt(at: Any) -> Any:
        size, best, least, _ = at
        new = lax.stop_gradient(after(size))
        good = (new <= value * (1 + noise) - 1e-4 * size * decrease) & (new < least)
        longer = good & (size >= 1) & (size < 8) & (value - new > 0.52 * decrease + noise * value)
        shorter = ~good & (best == 0) & (size > noise)
        best = jnp.where(good | (size <= noise), size, best)
        size = jnp.where(longer, size * 1.5, size / 2)
        return size, best, jnp.where(good, new, least), longer | shorter

    one = jnp.ones((), value.dtype)
    return lax.while_loop(lambda at: at[3], attempt, (one, 0 * one, np.inf * one, np.True_))[1]


def has_settled(objective: Objective, direction: Array, size: Array, tolerance: Real) -> Array:
    """Whether the step promised less than this share of the objective, or could not be taken."""
    decrease, noise = jnp.sum(objective.gradient * direction), _noise(direction)
    return (decrease <= jnp.maximum(tolerance, noise) * objective.value) | (size <= noise)


def _noise(like: Array) -> float:
    return 8 * float(jnp.finfo(like.dtype).eps)
