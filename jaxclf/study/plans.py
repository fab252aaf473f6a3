"""Splits of one table, made chunk by chunk with NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.record import Record


class Split(Record):
    """One split, or a stack of them. It has either `test` or `counts`.

    Attributes:
        test: row indices, padded with -1. The other rows are for training.
        counts: how often each row is drawn for training. All rows are tested.
        apparent: whether the `test` rows are for training too.
        absent: like `test`, rows that are neither for training nor tested.
    """

    test: Any = None
    counts: Any = None
    apparent: Any = None
    absent: Any = None

    def training(self, batch: Batch) -> Batch:
        """All the rows, with this split's training weights."""
        if self.test is None:
            return batch.replace(weight=batch.weight * self.counts.astype(batch.weight.dtype))
        stays = self.test < 0 if self.apparent is None else (self.test < 0) | self.apparent
        held_out = jnp.where(stays, len(batch.weight), self.test)
        if self.absent is not None:
            held_out = jnp.append(held_out, jnp.where(self.absent < 0, len(batch.x), self.absent))
        weight: Array = batch.weight.at[held_out].set(0, mode="drop")
        return batch.replace(weight=weight, binary=batch.binary)

    def testing(self, batch: Batch) -> Batch:
        """The rows to predict."""
        return batch if self.test is None else batch.take(self.test)


@dataclass(frozen=True)
class Plan:
    """The splits of a study. Each depends on its number alone, not on the chunks.

    Attributes:
        repeats, folds: there are repeats × folds splits.
        width: the most test rows in a split.
        take: gives the stack of the splits with the given rising numbers.
        partition: whether the folds of a repeat test every row once.
        draws: whether splits are counts rather than test rows.
    """

    repeats: int
    folds: int
    width: int
    take: Callable[[np.ndarray], Split]
    partition: bool = False
    draws: bool = False

    @property
    def count(self) -> int:
        """The number of splits."""
        return self.repeats * self.folds


def random_words(seed: np.ndarray, first: int, count: int, length: int) -> np.ndarray:
    """Rows first to first + count of an endless table of random 64-bit words."""
    stream = np.random.PCG64(seed).advance(int(first) * length)
    return stream.random_raw((count, length))  # type: ignore[return-value]


def bootstrap_plan(rows: int, replicates: int, seed: np.ndarray) -> Plan:
    """Split 0 trains on every row once, and each later one on n draws with replacement."""

    def take(numbers: np.ndarray) -> Split:
        first, count = numbers[0], numbers[-1] - numbers[0] + 1
        words = random_words(seed, first, count, rows)
        words >>= 32
        words *= rows
        words >>= 32
        drawn = words.view(np.int64)
        drawn += rows * np.arange(count)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=count * rows).astype(np.uint8)
        counts = counts.reshape(count, rows)[numbers - first]
        counts[numbers == 0] = 1
        return Split(counts=counts)

    return Plan(replicates + 1, 1, rows, take, draws=True)


def with_apparent(plan: Plan) -> Plan:
    """A partition with one more repeat, whose folds are tested by fits on all the rows."""

    def take(numbers: np.ndarray) -> Split:
        extra = numbers >= plan.count
        parts = numbers[~extra], numbers[extra] - plan.count
        tests = [plan.take(part).test for part in parts if len(part)]
        return Split(np.concatenate(tests), apparent=extra)

    return replace(plan, repeats=plan.repeats + 1, take=take)


def apparent_plan(rows: int) -> Plan:
    """One split that trains and tests on all the rows."""
    return bootstrap_plan(rows, 0, np.zeros(2, np.uint32))
