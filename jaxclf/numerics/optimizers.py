"""optax's optimizers and schedules, with their numbers as leaves."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Hyperparameters

_UNFIT = {
    "schedule_free": "other weights for predicting than for training",
    "lookahead": "two sets of weights",
    "dpsgd": "a gradient for each row",
    "sophia": "the objective's Hessian",
    "scale_by": "a chain, as it is only a part of an optimizer",
}


class Optax(Hyperparameters):
    """An optax optimizer or schedule, given as its factory and the factory's arguments.

    Real numbers are leaves, so a sweep of `"optimizer.b1"` is one program. An optimizer's
    first argument is left out: it is the model's `learning_rate`.

    Args:
        factory: a function such as `optax.adam`, its name in optax, or one of your own.

    >>> import optax
    >>> Optax(optax.sgd, momentum=0.9).replace(nesterov=True)
    Optax(sgd, momentum=0.9, nesterov=True)
    """

    factory: Any
    leaves: Any
    fixed: Any

    def __new__(cls, *unnamed: Any, **arguments: Any) -> Self:
        return object.__new__(cls)

    def __init__(self, factory: Callable[..., Any] | str, **arguments: Any) -> None:
        import optax

        function = getattr(optax, factory, None) if isinstance(factory, str) else factory
        if not callable(function):
            raise TypeError(
                "Expected a function that makes an optimizer, or its name in optax, as in "
                f"Optax(optax.adam, b1=0.9), not {factory!r:.60}. Do not call the function."
            )
        if "learning_rate" in arguments:
            raise TypeError("Give the learning_rate to the model, not to Optax.")
        inspect.signature(function).bind_partial(**arguments)
        fixed = _Frozen(sorted((name, _hashable(value)) for name, value in arguments.items()))
        vars(self).update(factory=function, leaves=None, fixed=fixed)

    def _fields(self) -> dict[str, Any]:
        """Finding the leaves calls the factory, so it waits for a use: `load` must call nothing."""
        if self.leaves is None:
            given = dict(self.fixed)
            reals = tuple(n for n, v in given.items() if isinstance(v, float | np.floating | Array))
            others = _Frozen(pair for pair in self.fixed if pair[0] not in reals)
            leaves = {name: given[name] for name in _traceable(self.factory, reals, others)}
            fixed = _Frozen(pair for pair in self.fixed if pair[0] not in leaves)
            vars(self).update(leaves=leaves, fixed=fixed)
        return super()._fields()

    def hyperparameters(self) -> dict[str, Any]:
        return {"factory": self.factory} | self._fields()["leaves"] | self.fixed()

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self.hyperparameters() | changes)

    def build(self, *rate: Array) -> Any:
        """What the factory makes."""
        return self.factory(*rate, **self.leaves or {}, **self.fixed())

    def __call__(self, count: Array) -> Array:
        """As a schedule, the rate after so many steps."""
        return self.build()(count)

    def start(self, weights: Any, rate: Array) -> Any:
        """As an optimizer, its first state, as a tuple of arrays that any file can hold."""
        name = getattr(self.factory, "__name__", "")
        if need := next((need for kind, need in _UNFIT.items() if kind in name), None):
            raise ValueError(f"The optimizer {name} needs {need}. Use another, such as 'adam'.")
        return _plain(self._first(weights, rate))

    def _first(self, weights: Any, rate: Array) -> Any:
        dtype = jax.tree.leaves(weights)[0].dtype
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            memory = self.build(rate).init(weights)
        return jax.tree.map(lambda leaf: _real_as(jnp.asarray(leaf), dtype), memory)

    def descend(
        self, objective: Callable[[Any], Array], weights: Any, memory: Any, rate: Array
    ) -> tuple[Any, Any]:
        """As an optimizer, the weights and its state after one step down the objective."""
        import optax

        value, gradient = jax.value_and_grad(objective)(weights)
        optimizer = optax.with_extra_args_support(self.build(rate))
        like, structure = jax.tree.flatten(jax.eval_shape(self._first, weights, rate))
        typed = [
            jax.random.wrap_key_data(leaf) if _is_key(kind) else leaf
            for leaf, kind in zip(memory, like, strict=True)
        ]
        # optax does not pass strict promotion, and may widen float32.
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            change, after = optimizer.update(
                gradient,
                jax.tree.unflatten(structure, typed),
                weights,
                value=value,
                grad=gradient,
                value_fn=objective,
            )
            moved = optax.apply_updates(weights, change), _plain(after)
        return jax.tree.map(lambda new, old: new.astype(old.dtype), moved, (weights, memory))

    def __repr__(self) -> str:
        listed = "".join(
            f", {n}={v!r}" for n, v in self.hyperparameters().items() if n != "factory"
        )
        return f"Optax({getattr(self.factory, '__name__', self.factory)}{listed})"


class _Frozen(tuple[tuple[str, Any], ...]):
    """Arguments that are static. A record takes what is callable for static."""

    def __call__(self) -> dict[str, Any]:
        return {name: dict(v) if isinstance(v, _Frozen) else v for name, v in self}


def _hashable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return _Frozen(sorted(value.items()))
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain(memory: Any) -> tuple[Array, ...]:
    """The leaves, with random keys as their bits."""
    return tuple(jax.random.key_data(a) if _is_key(a) else a for a in jax.tree.leaves(memory))


def _real_as(leaf: Array, dtype: Any) -> Array:
    return leaf.astype(dtype if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf.dtype)


@functools.cache
def _traceable(factory: Any, reals: tuple[str, ...], others: Any) -> tuple[str, ...]:
    """The real arguments, unless the factory branches on them, as `exponential_decay` does."""
    first = next(iter(inspect.signature(factory).parameters), None)
    rate = () if first in (None, *reals, *dict(others)) else (1.0,)

    def build(values: dict[str, Any]) -> None:
        factory(*rate, **values, **others())

    try:
        jax.eval_shape(build, dict.fromkeys(reals, 0.5))
    except jax.errors.ConcretizationTypeError:
        return ()
    return reals
