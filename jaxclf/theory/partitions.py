"""The criterion of a partition, the count of partitions, and the best one by enumeration."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.fitting import checks
from jaxclf.results import report
from jaxclf.theory.agreement import partition_of

MOST_PARTITIONS = 50_000_000
MOST_ROWS = 22


@dataclass(frozen=True, repr=False, eq=False)
class Inertia:
    """Weighted sums of squared distances. By Huygens' theorem, total = within + between.

    Attributes:
        within: W, from the rows to their classes' centers.
        between: from those centers to the mean.
        total: from the rows to the mean.
        labels: [n] each row's class index.
        centers, sizes: each class's mean and weight.
    """

    within: float
    between: float
    total: float
    labels: np.ndarray
    centers: np.ndarray
    sizes: np.ndarray

    @property
    def lost(self) -> float:
        """The share of the information that is lost when the centers replace the rows."""
        return self.within / self.total if self.total else 0.0

    def __repr__(self) -> str:
        within, between, total = map(report.number, (self.within, self.between, self.total))
        return (
            f"Within {within} + between {between} = total {total}; {report.percent(self.lost)} lost"
        )


def inertia(data: Any, labels: Any = None) -> Inertia:
    """The criterion of any partition; by default of the data's own classes.

    >>> inertia([0, 2, 10, 12], ["a", "a", "b", "b"])
    Within 4.000 + between 100.0 = total 104.0; 3.85% lost
    """
    data, codes = partition_of(data, labels)
    live = data.weight > 0
    x, weight, own = data.x[live].astype(float), data.weight[live], codes[live]
    origin, sizes = x[0].copy(), np.bincount(codes, data.weight)
    x -= origin
    sums = np.column_stack([np.bincount(own, weight * column, len(sizes)) for column in x.T])
    centers, mean = sums / np.where(sizes > 0, sizes, np.nan)[:, None], sums.sum(0) / sizes.sum()
    pairs = (x, centers[own]), (centers[own], mean), (x, mean)
    within, between, total = (float(weight @ np.sum((a - b) ** 2, axis=1)) for a, b in pairs)
    return Inertia(within, between, total, codes, centers + origin, sizes)


def partition_count(rows: int, k: int) -> int:
    """Stirling's S(rows, k): the ways to divide the rows into k classes, none empty.

    >>> partition_count(10, 3)
    9330
    """
    checks.require_count("The number of rows", rows, 0)
    checks.require_count("k", k, 1)
    if k > rows:
        return 0
    if k * rows > 10**7:
        raise ValueError("That count has too many digits. It is about k ** rows / k!.")
    terms = ((-1) ** (k - j) * math.comb(k, j) * j ** int(rows) for j in range(k + 1))
    return sum(terms) // math.factorial(k)


def optimal_partition(data: Any, k: int) -> Inertia:
    """The partition into k classes with the least W, found by trying them all.

    It takes at most 22 rows and 50 million partitions: 17 rows in 3 classes, or 14 in 4.
    """
    data = checks.numbers(data)
    live = np.flatnonzero(data.weight)
    checks.require_count("k", k, 1)
    if k > len(live):
        raise ValueError(f"k is {k}, which is more than the {len(live)} rows. Ask for fewer.")
    if len(live) > MOST_ROWS or partition_count(len(live), k) > MOST_PARTITIONS:
        raise ValueError(
            f"{len(live)} rows have too many partitions into {k} classes. Enumeration takes at "
            f"most {MOST_ROWS} rows and {MOST_PARTITIONS:,} partitions. Use TransferKMeans."
        )
    costs = _costs_of_subsets(data.x[live].astype(float), data.weight[live])
    best = min(
        (
            (total.min(), masks[total.argmin()])
            for masks in _partitions(np.zeros((1, k), np.int32), 0, len(live))
            for total in [costs[masks].sum(axis=1)]
        ),
        key=lambda found: found[0],
    )[1]
    labels = np.zeros(len(data), int)
    labels[live] = np.argmax(best[:, None] >> np.arange(len(live)) & 1, axis=0)
    return inertia(data, labels)


def _costs_of_subsets(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """[2ⁿ] the inertia of each subset of the rows: Σ w_i w_j d_ij² over its pairs, by Σ w."""

    def over_subsets(values: np.ndarray) -> np.ndarray:
        return functools.reduce(
            lambda sums, value: np.append(sums, sums + value), values, np.zeros(1)
        )

    pairs = np.zeros(1)
    for i in range(len(x)):
        with_earlier = weight[i] * weight[:i] * np.sum((x[:i] - x[i]) ** 2, axis=1)
        pairs = np.append(pairs, pairs + over_subsets(with_earlier))
    return pairs / np.append(1, over_subsets(weight)[1:])


def _partitions(masks: np.ndarray, row: int, rows: int) -> Iterator[np.ndarray]:
    """Blocks of [partitions, k] classes as bit masks. A row joins a class or opens the next."""
    if row == rows:
        yield masks
        return
    k, opened = masks.shape[1], np.count_nonzero(masks, axis=1)
    joins = np.arange(k) < opened[:, None]
    allowed = (joins & (k - opened < rows - row)[:, None]) | (np.arange(k) == opened[:, None])
    parent, target = np.nonzero(allowed)
    masks = masks[parent]
    masks[np.arange(len(masks)), target] |= 1 << row
    for start in range(0, len(masks), 2**16):
        yield from _partitions(masks[start : start + 2**16], row + 1, rows)
