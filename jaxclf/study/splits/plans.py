"""Splits of one table, made chunk by chunk with NumPy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Batch, Record
from jaxclf.data import Data


class Split(Record):
    """One split, or a stack of them.

    Attributes:
        test: row indices, padded with -1; the other rows are for training. If it is None, all
            rows are tested with their own weights, and none is held out.
        counts: what multiplies each row's weight. A row with 0 is absent.
        apparent: whether the `test` rows are for training too.
        y: other labels for the rows.
    """

    test: Any = None
    counts: Any = None
    apparent: Any = None
    y: Any = None

    def _rows(self, batch: Batch) -> Batch:
        batch = batch if self.y is None else batch.replace(y=self.y)
        if self.counts is None:
            return batch
        weight = batch.weight * self.counts.astype(batch.weight.dtype)
        return batch.replace(weight=weight, binary=batch.binary and self.counts.dtype == bool)

    def training(self, batch: Batch) -> Batch:
        """All the rows, with this split's training weights."""
        batch = self._rows(batch)
        if self.test is None:
            return batch
        stays = self.test < 0 if self.apparent is None else (self.test < 0) | self.apparent
        held_out = jnp.where(stays, len(batch.weight), self.test)
        weight: Array = batch.weight.at[held_out].set(0, mode="drop")
        return batch.replace(weight=weight, binary=batch.binary)

    def testing(self, batch: Batch) -> Batch:
        """The rows to predict."""
        return batch if self.test is None else self._rows(batch).take(self.test)

    def training_counts(self, rows: int) -> np.ndarray:
        """On the host, for a stack: [splits, rows] what multiplies the training weights."""
        if self.test is None:
            return self.counts
        kept = np.ones((len(self.test), rows + 1), bool)
        np.put_along_axis(
            kept, self.test, False if self.apparent is None else self.apparent[:, None], 1
        )
        return kept[:, :-1] if self.counts is None else kept[:, :-1] * self.counts

    def labeled(self, i: Any, data: Data, training: bool) -> tuple[np.ndarray, np.ndarray]:
        """On the host, the class indices and weights of split i's training rows or test rows.

        For test rows, i may be a slice.
        """
        y = data.labels if self.y is None else self.y[i]
        if training:
            return y, data.weight * jax.tree.map(lambda a: a[i : i + 1], self).training_counts(
                len(y)
            )[0]
        if self.test is None:
            return y, data.weight
        rows = self.test[i]
        counts = 1 if self.counts is None else np.take_along_axis(self.counts[i], rows, -1)
        y = y[rows] if self.y is None else np.take_along_axis(y, rows, -1)
        return y, np.where(rows >= 0, data.weight[rows] * counts, 0)


@dataclass(frozen=True)
class Plan:
    """The splits of a study. Each depends on its number alone, not on the chunks.

    Attributes:
        repeats, folds: there are repeats × folds splits.
        width: the most test rows in a split.
        take: gives the stack of the splits with the given rising numbers.
        partition: whether the folds of a repeat test, once, every row that is not absent.
        weight: that of a split's training and test rows together, if some rows are absent.
        groups: each row's, if the splits keep groups whole.
        parts: the plans that it joins.
    """

    repeats: int
    folds: int
    width: int
    take: Callable[[np.ndarray], Split]
    partition: bool = False
    weight: Any = None
    groups: Any = None
    parts: Sequence["Plan"] = ()

    @classmethod
    def of_all(cls, rows: int) -> "Plan":
        """One split that trains and tests on all the rows."""
        return bootstrap_plan(rows, 0, np.zeros(2, np.uint32))

    @property
    def count(self) -> int:
        """The number of splits."""
        return self.repeats * self.folds

    @cached_property
    def sample(self) -> Split:
        """The first split, which shows what kind they are."""
        return self.take(np.arange(1))

    @property
    def draws(self) -> bool:
        """Whether the splits are counts alone, and test every row."""
        return self.sample.test is None

    @property
    def binary(self) -> bool:
        """Whether weights of 0 and 1 stay so."""
        return self.sample.counts is None or self.sample.counts.dtype == bool

    @property
    def pools(self) -> np.ndarray:
        """[count] a number for the splits that are scored together: a repeat's, or else all."""
        if not self.parts:
            return np.arange(self.count) // (self.folds if self.folds > 1 else self.count)
        each = [part.pools for part in self.parts]
        starts = np.cumsum([0] + [own[-1] + 1 for own in each[:-1]])
        return np.concatenate([own + start for own, start in zip(each, starts, strict=True)])

    def spread(self, case: np.ndarray) -> "Plan":
        """A plan of cases as one of their rows. `case` numbers each row's."""
        sizes, members = np.append(np.bincount(case), 0), np.argsort(case, kind="stable")
        blocks = np.array_split(np.arange(self.count), -(-self.count * self.width // 2**20))
        tests = (self.take(numbers).test for numbers in blocks if len(numbers))
        width, ends = int(max(sizes[test].sum(axis=1).max() for test in tests)), np.cumsum(sizes)

        def take(numbers: np.ndarray) -> Split:
            tested = self.take(numbers).test
            each, test = sizes[tested], np.full((len(numbers), width), -1, np.int32)
            offsets = np.repeat(ends[tested].ravel() - np.cumsum(each), each.ravel())
            filled = np.arange(width) < each.sum(axis=1, keepdims=True)
            test[filled] = members[offsets + np.arange(len(offsets))]
            return Split(test)

        return replace(self, width=width, take=take)

    def tests(self, rows: int) -> np.ndarray:
        """[rows] in proportion to how often each is tested."""
        if self.partition or self.draws:
            return np.ones(rows)
        each = (self.take(np.array([number])).test[0] for number in range(self.count))
        return sum(np.bincount(test + 1, minlength=rows + 1)[1:] for test in each)  # type: ignore[return-value]

    def remembered(self) -> "Plan":
        """The same, made once for the many rounds of a search, if it is small."""
        if self.count * sum(leaf.nbytes for leaf in jax.tree.leaves(self.sample)) > 2**20:
            return self
        every = self.take(np.arange(self.count))
        return replace(self, take=lambda numbers: jax.tree.map(lambda a: a[numbers], every))

    def widened(self, width: int) -> "Plan":
        """With the test rows padded to this many."""

        def take(numbers: np.ndarray) -> Split:
            split, test = self.take(numbers), np.full((len(numbers), width), -1, np.int32)
            test[:, : self.width] = split.test
            return split.replace(test=test)

        return self if width == self.width else replace(self, width=width, take=take)


def joined(plans: Sequence[Plan]) -> Plan:
    """The splits of plans of one kind and width, one plan after another."""
    if len(plans) == 1:
        return plans[0]
    starts = np.cumsum([0] + [plan.count for plan in plans])

    def take(numbers: np.ndarray) -> Split:
        owner = np.searchsorted(starts, numbers, "right") - 1
        parts = [plans[i].take(numbers[owner == i] - starts[i]) for i in np.unique(owner)]
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    alike = all(plan.partition and plan.folds == plans[0].folds for plan in plans)
    folds = plans[0].folds if alike else 1
    return Plan(int(starts[-1]) // folds, folds, plans[0].width, take, alike, parts=plans)


def random_words(seed: np.ndarray, first: int, count: int, length: int) -> np.ndarray:
    """Rows first to first + count of an endless table of random 64-bit words."""
    stream = np.random.PCG64(seed).advance(int(first) * length)
    return stream.random_raw((count, length))  # type: ignore[return-value]


def sorted_rows(words: np.ndarray) -> np.ndarray:
    """`argsort` of each row of 64-bit words by their high bits, as one quicker plain sort."""
    mask = np.uint64(2 ** words.shape[1].bit_length() - 1)
    words = (words & ~mask) | np.arange(words.shape[1], dtype=np.uint64)
    words.sort(axis=1)
    return (words & mask).astype(np.int32)


def bootstrap_plan(
    rows: int, replicates: int, seed: np.ndarray, groups: np.ndarray | None = None
) -> Plan:
    """Split 0 trains on every row once, and each later one on n draws with replacement.

    With groups, or numbers that the rows of a case share, it is these that are drawn.
    """
    if groups is not None:
        found, group = np.unique(groups, return_inverse=True)
        plan = bootstrap_plan(len(found), replicates, seed)
        return replace(plan, width=rows, take=lambda n: Split(counts=plan.take(n).counts[:, group]))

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

    return Plan(replicates + 1, 1, rows, take)


def with_apparent(plan: Plan) -> Plan:
    """A partition with one more repeat, whose folds are tested by fits on all the rows."""

    def take(numbers: np.ndarray) -> Split:
        extra = numbers >= plan.count
        parts = numbers[~extra], numbers[extra] - plan.count
        tests = [plan.take(part).test for part in parts if len(part)]
        return Split(np.concatenate(tests), apparent=extra)

    return replace(plan, repeats=plan.repeats + 1, take=take)
