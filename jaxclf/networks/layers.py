"""A stack of layers. Each is a matrix [units, inputs + 1], with the biases last."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.numerics import draws

Layers = tuple[Array, ...]

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "logistic": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "relu": jax.nn.relu,
    "ramp": jax.nn.hard_tanh,
    "heaviside": lambda z: (z > 0).astype(z.dtype),
}


def forward(layers: Layers, activation: Callable[[Array], Array], x: Array) -> Array:
    """[n, outputs] the last layer's sums, before any activation."""
    z = x.T  # [units, n]
    for depth, layer in enumerate(layers):
        z = layer[:, :-1] @ (activation(z) if depth else z) + layer[:, -1:]
    return z.T


def random_layers(key: Array, varied: Array, sizes: Sequence[int], dtype: Any) -> Layers:
    """Uniform weights of variance 1 / inputs, and zeros on the columns without spread.

    A stream whose first rows show no spread at all draws weights for every column.
    """
    seed, used, layers = draws.seed_of(key), varied | ~varied.any(), []
    for depth, (before, units) in enumerate(itertools.pairwise([len(varied), *sizes])):
        inputs = jnp.append(used if depth == 0 else np.ones(before, bool), True)
        index = np.arange(units, dtype=np.int32)[:, None] << 20 | draws.ranks(inputs)[None]
        reach = jnp.sqrt(3 / jnp.sum(inputs, dtype=dtype))
        values = reach * (2 * draws.uniform(seed, dtype, depth, index) - 1)
        layers.append(jnp.where(inputs[None], values, 0))
    return tuple(layers)


def shapes(columns: int, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """The shape of each layer."""
    return [(units, before + 1) for before, units in itertools.pairwise([columns, *sizes])]
