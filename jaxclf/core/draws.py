"""Random numbers addressed by index, so that unit i gets the same one whatever their count.

They are hashes, which compile in a small part of the time that `jax.random` takes.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def scramble(value: Array, salt: Array) -> Array:
    """A hash of unsigned 32-bit integers: two rounds of shifting and multiplying."""
    value = (value ^ salt) * np.uint32(0x9E3779B1)
    value = (value ^ (value >> 15)) * np.uint32(0x85EBCA6B)
    return value ^ (value >> 13)


def seed_of(key: Array) -> Array:
    """One word from a key."""
    bits = jax.random.key_data(key)
    return scramble(scramble(bits[0], np.uint32(0x6A09E667)), bits[-1])  # type: ignore[arg-type]


def fold_in(seed: Array, *indices: Any) -> Array:
    """New words, one for each combination of the broadcast indices."""
    for index in indices:
        word = jnp.asarray(index).astype(np.uint32)
        seed = scramble(scramble(word, seed), ~seed)
    return seed


def uniform(seed: Array, dtype: Any, *indices: Any) -> Array:
    """Numbers strictly between 0 and 1, the same in float32 as in float64."""
    return ((fold_in(seed, *indices) >> 9).astype(dtype) + 0.5) / 2**23


def ranks(varied: Array) -> Array:
    """[p] indices for the columns' draws, on which constant columns have no effect."""
    position = np.arange(len(varied), dtype=np.int32)
    return jnp.where(varied, jnp.cumsum(varied, dtype=np.int32) - 1, len(varied) + position)
