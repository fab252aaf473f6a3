"""Random numbers addressed by index, so that unit i gets the same one whatever their count.

They are hashes, which compile in a small part of the time that `jax.random` takes.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core import at


def scramble(value: Any, salt: Any) -> Array:
    """A hash of unsigned 32-bit integers: two rounds of shifting and multiplying."""
    value = (value ^ salt) * np.uint32(0x9E3779B1)
    value = (value ^ (value >> 15)) * np.uint32(0x85EBCA6B)
    return value ^ (value >> 13)


def seed_of(key: Array) -> Array:
    """One word from a key."""
    bits = jax.random.key_data(key)
    return scramble(scramble(bits[0], np.uint32(0x6A09E667)), bits[-1])


def fold_in(seed: Array, *indices: Any) -> Array:
    """New words, one for each combination of the broadcast indices."""
    for index in indices:
        word = jnp.asarray(index).astype(np.uint32)
        seed = scramble(scramble(word, seed), ~seed)
    return seed


def uniform(seed: Array, dtype: Any, *indices: Any) -> Array:
    """Numbers strictly between 0 and 1, the same in float32 as in float64."""
    return ((fold_in(seed, *indices) >> 9).astype(dtype) + 0.5) / 2**23


def pick(weights: Array, share: Array) -> Array:
    """The index at which the running total of the weights passes this share of their sum.

    Its weight is positive, if any is. With a uniform share it is a weighted draw.
    """
    width = math.isqrt(len(weights) - 1) + 1  # two short running totals cost less than a long one
    blocks = jnp.pad(weights, (0, -len(weights) % width)).reshape(-1, width)
    totals = blocks.sum(axis=1)
    block, rest = _passing(totals, share * totals.sum())
    return block * width + _passing(at(blocks, block), rest)[0]


def _passing(weights: Array, mark: Array) -> tuple[Array, Array]:
    before = jnp.cumsum(weights) - weights
    position = jnp.arange(len(weights), dtype=np.int32)
    first = lax.argmax(weights > 0, 0, np.int32)
    index = jnp.max(jnp.where((weights > 0) & (before <= mark), position, first))
    return index, mark - at(before, index)


def ranks(varied: Array) -> Array:
    """[p] indices for the columns' draws, on which constant columns have no effect."""
    position = np.arange(len(varied), dtype=np.int32)
    return jnp.where(varied, jnp.cumsum(varied, dtype=np.int32) - 1, len(varied) + position)
