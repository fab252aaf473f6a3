"""What a model said of each held-out row, on which its intervals and tests rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxclf.data import Cases
from jaxclf.results.uncertainty import OVERLAP, Tests
from jaxclf.study.splits import Plan

_ENOUGH_REPEATS = 10  # more tests of each row tell next to nothing about a variance


@dataclass(frozen=True, eq=False)
class TestSets:
    """The rows that a plan tests, worked out when they are first needed."""

    cases: Cases
    plan: Plan
    whole: bool = False

    @cached_property
    def count(self) -> int:
        """The splits that are looked at: the first repeats, unless the `whole` is wanted."""
        plan = self.plan
        each = plan.folds if plan.folds > 1 else -(-len(self.cases.live) // plan.width)
        return plan.count if self.whole else min(plan.count, _ENOUGH_REPEATS * each)

    @cached_property
    def all(self) -> "TestSets":
        """The same for all the splits."""
        return self if self.count == self.plan.count else replace(self, whole=True)

    @cached_property
    def layout(self) -> tuple[np.ndarray, Tests]:
        """[splits, width] marks on the places that hold a test, and those tests."""
        live, parts = self.cases.live, []
        for numbers in np.array_split(np.arange(self.count), self.count * len(live) // 2**24 + 1):
            if len(numbers):
                split = self.plan.take(numbers)
                parts.append((split.test, *split.labeled(slice(None), live, training=False)))
        rows, y, weight = map(np.concatenate, zip(*parts, strict=True))
        marks = weight > 0
        tests = Tests.of(self.cases, self.plan.groups, rows[marks])
        own: dict[str, Any] = {
            "y": y[marks],
            "weight": weight[marks],
            "split": np.nonzero(marks)[0],
        }
        return marks, replace(tests, **own, overlap=OVERLAP)


@dataclass(frozen=True, eq=False)
class HeldOutAnswers:
    """One model's answers on such rows.

    Attributes:
        recall: gives them for the first so many splits, as [splits, width, ...] arrays by name.
    """

    sets: TestSets
    recall: Callable[[int], dict[str, np.ndarray]]

    def flat(self, whole: bool = False) -> tuple[Tests, dict[str, np.ndarray]]:
        """The tests, and what was said in each."""
        sets = self.sets.all if whole else self.sets
        marks, tests = sets.layout
        return tests, {name: each[marks] for name, each in self.recall(sets.count).items()}

    def __reduce__(self) -> Any:
        """A plan holds functions, so a pickle holds what they give."""
        return _Stored, (self.flat(), self.flat(whole=True))


@dataclass(frozen=True, eq=False)
class _Stored:
    first: Any
    whole: Any

    def flat(self, whole: bool = False) -> Any:
        return self.whole if whole else self.first
