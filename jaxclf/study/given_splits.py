"""The user's own splits: pairs of indices, or a splitter from scikit-learn."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.fitting.data import Data
from jaxclf.study.plans import Plan, Split
from jaxclf.study.splits import KFold, Splitter


@dataclass(frozen=True, eq=False)
class Splits(Splitter):
    """Splits that you make. Studies also take the `source` itself, if it needs no `groups`.

    A row in neither part of a split is left out of it, and a training row may be repeated.

    Attributes:
        source: (training, test) pairs of row indices or masks, or an object with
            `split(x, y, groups)`, such as scikit-learn's splitters.
    """

    source: Any

    def __post_init__(self) -> None:
        if not hasattr(self.source, "split"):
            vars(self)["source"] = list(self.source)

    def _pairs(self, data: Data, rows: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Indices among all the data's rows."""
        if isinstance(self.source, list):
            for number, pair in enumerate(self.source, 1):
                yield _indices(pair, number, len(data))
            return
        groups = self.group_of(data, rows)
        for training, test in self.source.split(data.x[rows], data.labels[rows], groups):
            yield rows[training], rows[test]

    def plan(self, data: Data, seed: np.ndarray, rows: np.ndarray | None = None) -> Plan:
        live = np.flatnonzero(data.weight) if rows is None else rows
        place = np.full(len(data), -1, np.int32)
        place[live] = np.arange(len(live))
        tests, trainings = [], []
        for pair in self._pairs(data, np.arange(len(data)) if rows is None else rows):
            training, test = (
                part[part >= 0] for part in (place[pair[0]], place[np.unique(pair[1])])
            )
            if len(training) and len(test):
                tests.append(test)
                own = np.bincount(np.append(training, test), minlength=len(live))
                trainings.append(None if np.all(own == 1) else own.astype(np.int32))
            elif rows is None:
                raise ValueError(f"Split {len(tests) + 1} has no training rows or no test rows.")
        if not tests:
            raise ValueError("There are no splits. An iterator of them can be read only once.")
        test = np.full((len(tests), max(map(len, tests))), -1, np.int32)
        for row, indices in zip(test, tests, strict=True):
            row[: len(indices)] = indices
        if all(own is None for own in trainings):
            folds = _folds(tests, len(live))
            plan = Plan(
                len(test) // (folds or 1), folds or 1, test.shape[1], lambda n: Split(test[n])
            )
            return dataclasses.replace(plan, partition=bool(folds))
        counts = np.array([np.ones(len(live), np.int32) if c is None else c for c in trainings])
        weight = counts.mean(axis=0) @ data.weight[live]
        counts = counts.astype(bool) if counts.max() == 1 else counts
        return Plan(len(test), 1, test.shape[1], lambda n: Split(test[n], counts[n]), weight=weight)


def _indices(pair: Any, number: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        training, test = (np.arange(rows)[np.asarray(part)].ravel() for part in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"Split {number} must be a pair (training, test) of indices among the {rows} rows."
        ) from error
    if len(both := np.intersect1d(training, test)):
        raise ValueError(
            f"Split {number} tests the row at index {both[0]}, on which it also trains. "
            "That would flatter the model: keep the two parts apart."
        )
    return training, test


def _folds(tests: list[np.ndarray], rows: int) -> int:
    """The number of folds, if the test sets are repeated partitions of the rows; else 0."""
    folds = int(np.searchsorted(np.cumsum(list(map(len, tests))), rows)) + 1
    repeats = (np.concatenate(tests[i : i + folds]) for i in range(0, len(tests), folds))
    whole = all(len(each) == rows == len(np.unique(each)) for each in repeats)
    return folds if whole and len(tests) % folds == 0 else 0


def as_splitter(splits: Any, folds: int = 10) -> Splitter:
    """Whatever was given as `splits`; by default so many stratified folds."""
    if splits is None or isinstance(splits, int | np.integer):
        return KFold(folds if splits is None else int(splits))
    if isinstance(splits, Splitter):
        return splits
    if isinstance(splits, str | type) or not (
        hasattr(splits, "split") or isinstance(splits, Iterable)
    ):
        raise TypeError(
            "The splits must be a KFold(), LeaveOneOut(), HoldOut(), a splitter from scikit-learn "
            f"or pairs of indices, not {splits!r}."
        )
    return Splits(splits)
