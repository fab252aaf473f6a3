"""The user's own splits: pairs of indices, or a splitter from scikit-learn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.data import Cases
from jaxclf.study.splits.plans import Plan, Split
from jaxclf.study.splits.splitters import KFold, Splitter

Sides = tuple[np.ndarray, np.ndarray]
"""How often a split trains on each row, and marks on those that it tests."""


@dataclass(frozen=True, eq=False)
class Splits(Splitter):
    """Splits that you make. Studies also take the `source` itself, if it needs no `groups`.

    A row in neither part of a split is left out of it, and a training row may be repeated.
    A split that divides a group is refused. Where copies of a row are one case, those of a test
    row are left out of training.

    Attributes:
        source: (training, test) pairs of row indices or masks, or an object with
            `split(x, y, groups)`, such as scikit-learn's splitters.
    """

    source: Any

    def __post_init__(self) -> None:
        if not hasattr(self.source, "split"):
            vars(self)["source"] = list(self.source)

    def _sides(self, cases: Cases, among: Any, y: np.ndarray | None) -> Iterator[Sides]:
        """The source's splits, for all the live rows or for those at some positions."""
        table, pairs, size = cases.table, self.source, len(cases.table)
        rows = cases.rows if among is None else cases.rows[among]
        if not isinstance(pairs, list):
            # It gets the rows of weight zero too, so that indices of its own stay right.
            dead = np.flatnonzero(table.weight == 0) if among is None else rows[:0]
            shown = np.sort(np.append(rows, dead))
            labels, live = table.labels[shown], table.weight[shown] > 0
            labels[live] = labels[live] if y is None else y if among is None else y[among]
            pairs = list(self.source.split(table.x[shown], labels, self.group_of(table, shown)))
            # Indices that fit the table, and not the rows shown, are the source's own.
            last = max((np.max(part, initial=0) for pair in pairs for part in pair), default=0)
            own = len(shown) > len(table) > last or last >= len(shown)
            if among is not None or not own:
                size, rows = len(shown), np.flatnonzero(live)
        for number, pair in enumerate(pairs, 1):
            parts = _indices(pair, number, size)
            training, test = (np.bincount(part, minlength=size)[rows] for part in parts)
            yield training, test > 0

    def plan(
        self, cases: Cases, seed: np.ndarray, among: Any = None, y: np.ndarray | None = None
    ) -> Plan:
        return self.of_sides(cases, self._sides(cases, among, y), among)

    def of_sides(self, cases: Cases, sides: Iterable[Sides], among: Any = None) -> Plan:
        """The plan of such splits."""
        where = slice(None) if among is None else among
        group, rows = self.group_of(cases.table, cases.rows[where]), len(cases.rows[where])
        unit = group if group is not None or cases.case is None else cases.case[where]
        tests, trainings, complete = [], [], True
        for number, (training, tested) in enumerate(sides, 1):
            complete &= bool(np.all(training + tested == 1))
            if unit is not None:
                shared = (np.bincount(unit, tested)[unit] > 0) & (training > 0)
                if group is not None and shared.any():
                    _refuse_divided(number, cases.table.where(cases.rows[where][shared.argmax()]))
                training = training * ~shared
            if training.any() and tested.any():
                tests.append(np.flatnonzero(tested))
                own = training + tested
                trainings.append(None if np.all(own == 1) else own.astype(np.int32))
            elif among is None:
                raise ValueError(f"Split {number} has no training rows or no test rows.")
        if not tests:
            raise ValueError("There are no splits. An iterator of them can be read only once.")
        test = np.full((len(tests), max(map(len, tests))), -1, np.int32)
        for row, indices in zip(test, tests, strict=True):
            row[: len(indices)] = indices
        folds = _folds(tests, rows) if complete else 0
        shape = len(test) // (folds or 1), folds or 1, test.shape[1]
        if all(own is None for own in trainings):
            return Plan(*shape, lambda n: Split(test[n]), bool(folds), groups=group)
        counts = np.array([np.ones(rows, np.int32) if c is None else c for c in trainings])
        weight = counts.mean(axis=0) @ cases.live.weight[where]
        counts = counts.astype(bool) if counts.max() == 1 else counts
        return Plan(*shape, lambda n: Split(test[n], counts[n]), weight=weight, groups=group)


def _refuse_divided(number: int, row: str) -> None:
    raise ValueError(
        f"Split {number} divides a group: it trains on {row} and tests others of that row's "
        "group, which would flatter the model. Use jaxclf.KFold(), or a splitter of whole "
        "groups such as GroupKFold."
    )


def _indices(pair: Any, number: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        training, test = (np.arange(rows)[np.asarray(part)].ravel() for part in pair)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"Split {number} must be a pair (training, test) of indices among the {rows} rows."
        ) from error
    if len(both := test[np.bincount(training, minlength=rows)[test] > 0]):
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
