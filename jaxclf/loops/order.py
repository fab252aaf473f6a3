"""The order in which an epoch visits the rows.

Weights become visits: an epoch is a random order of Σw slots, and a row owns as many
slots as its weight. The order comes from a keyed bijection, which costs a few
nanoseconds a row where sorting random keys costs hundreds.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import any_lane, barrier
from jaxclf.core import Batch, Record, ratio
from jaxclf.numerics import Seen, fold_in, ranks, scramble, uniform

_ROUNDS = 6
_FEW_DISTINCT = 20


def shuffle(position: Array, size: Array, seed: Array) -> Array:
    """Where a random permutation of range(size) sends each position below `size`.

    This is a Feistel network on a rectangle of about √size by √size that holds the range.
    A position that lands outside the range is sent on until it is back inside.
    """
    size = jnp.maximum(size, 1).astype(np.uint32)
    bits = jnp.maximum((33 - lax.clz(size - 1)) // 2, 2)
    mask, height = (1 << bits) - 1, jnp.maximum(((size - 1) >> bits) + 1, 4)
    salts = scramble(scramble(jnp.arange(_ROUNDS, dtype=np.uint32), seed), ~seed).reshape(-1, 2)

    def permute(value: Array) -> Array:
        row, column = value >> bits, value & mask
        for i in range(len(salts)):
            row += ((scramble(column, salts[i, 0]) >> 16) * height) >> 16
            row = jnp.where(row < height, row, row - height)
            column = (column + (scramble(row, salts[i, 1]) >> 16)) & mask
        return (row << bits) | column

    def walk(at: tuple[Array, Array]) -> tuple[Array, Array]:
        """Send on the values from `least` up: at first all, and then those outside."""
        value, least = at
        return jnp.where(value >= least, barrier(permute(value)), value), size

    start = jnp.minimum(position.astype(np.uint32), size - 1), jnp.zeros_like(size)
    return lax.while_loop(lambda at: at[0].max() >= at[1], walk, start)[0].astype(np.int32)


class Epoch(Record):
    """One epoch's order, handed out in laps of about n slots.

    Attributes:
        ends: [n] where each row's slots end, or None when slot i is row i.
        slots: their number.
        shape: a lap's steps, and the rows in each step.
    """

    seed: Array
    ends: Array | None
    slots: Array
    shape: tuple[int, int]

    def has_lap(self, lap: Array) -> Array:
        """Whether the epoch reaches this lap, counted from 0."""
        return lap * np.int32(np.prod(self.shape)) < self.slots

    def rows(self, lap: Array) -> Array:
        """[steps, batch size] row indices; -1 once the slots have run out."""
        length = self.shape[0] * self.shape[1]
        position = lap * length + jnp.arange(length, dtype=np.int32)
        rows = shuffle(position, self.slots, self.seed)
        if (ends := self.ends) is not None:
            uneven = any_lane(jnp.any(jnp.diff(ends, prepend=np.int32(0)) != 1))
            rows = lax.cond(uneven, _owners, lambda ends, slots: slots, ends, rows)
        return jnp.where(position < self.slots, rows, -1).reshape(self.shape)


def _owners(ends: Array, slots: Array) -> Array:
    return jnp.searchsorted(ends, slots, side="right").astype(np.int32)


def total_visits(weight: Array) -> Array:
    """The expected length of an epoch: Σw, or the number of live rows if that is more."""
    return lax.stop_gradient(jnp.maximum(jnp.sum(weight), jnp.sum(weight > 0, dtype=weight.dtype)))


def _distinct(batch: Batch) -> tuple[Array, Array]:
    """[n] a rank from 1 up that equal live rows share, and [n] marks on the first with each.

    The ranks depend neither on the rows' order nor on the columns' origins and units.
    """
    seen, live, n = Seen.of(batch), batch.weight > 0, len(batch.weight)
    low, width = (jnp.where(seen.varied, a, 0)[None] for a in (seen.low, seen.high - seen.low))
    places = jnp.nan_to_num(ratio(lax.stop_gradient(batch.x) - low, width), nan=-1)
    factors = uniform(jnp.uint32(1), places.dtype, ranks(seen.varied))
    keys = jnp.where(live, jnp.sum(places * factors[None], axis=1), np.inf)
    keys, rows = lax.sort_key_val(keys, np.arange(n, dtype=np.int32))
    new = jnp.isfinite(keys) & (jnp.diff(keys, prepend=keys[:1] - 1) > 0)
    rank, first = (
        jnp.zeros_like(each).at[rows].set(each, unique_indices=True)
        for each in (jnp.cumsum(new, dtype=np.int32), new)
    )
    return rank, first


def set_aside(seed: Array, batch: Batch, share: Array) -> Array:
    """[n] marks on a random share of each class's distinct rows, rounded down, and their copies."""
    n, (number, first) = len(batch.weight), _distinct(batch)
    place = shuffle(jnp.arange(n, dtype=np.int32), jnp.int32(n), fold_in(seed[0], seed[-1]))
    member = batch.take(place).indicators() & first[place][:, None]
    rank = jnp.sum(jnp.where(member, jnp.cumsum(member, 0, dtype=batch.x.dtype), 0), axis=1)
    aside = (rank > 0) & (jnp.floor(rank * share) > jnp.floor((rank - 1) * share))
    return jnp.zeros(n + 1, bool).at[number[place]].max(aside)[number] & (batch.weight > 0)


def dealt(batch: Batch, folds: int) -> Array:
    """[n] a fold for each live row, which equal rows share; -1 if too few differ to spare any."""
    rank, first = _distinct(batch)
    return jnp.where((batch.weight > 0) & (first.sum() >= _FEW_DISTINCT), rank % folds, -1)


def epoch(seed: Array, number: Array, batch: Batch, batch_size: int) -> Epoch:
    """The order of an epoch.

    With 0/1 weights and one row a step, every row keeps one slot and those of weight
    zero are empty steps. The order then does not depend on the weights, and the folds
    of a study can share it. A fractional weight is rounded up or down at random, after
    scaling that gives the live rows one visit each on average, if they had less.
    """
    weight, n = batch.weight, len(batch.weight)
    seed = scramble(scramble(number.astype(np.uint32), seed[0]), seed[-1])
    batch_size = min(batch_size, n)
    shape = (-(-n // batch_size), batch_size)
    if batch.binary and batch_size == 1:
        return Epoch(seed, None, jnp.int32(n), shape)
    weight = lax.stop_gradient(weight * (total_visits(weight) / jnp.sum(weight)))
    coin = scramble(scramble(jnp.arange(n, dtype=np.uint32), ~seed), seed) >> 8
    up = coin.astype(weight.dtype) < (weight % 1) * 2**24
    visits = jnp.where(batch.weight > 0, weight.astype(np.int32) + up.astype(np.int32), 0)
    if batch_size == 1:
        visits = jnp.where(jnp.all((batch.weight == 0) | (batch.weight == 1)), 1, visits)
    ends = jnp.cumsum(visits, dtype=np.int32)
    return Epoch(seed, ends, ends[-1], shape)
