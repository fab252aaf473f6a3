"""A fitted rule's error on test rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxclf.core import class_risk
from jaxclf.data import Cases, Data, with_note
from jaxclf.fitting.costs import CostTable
from jaxclf.results import report
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.results.uncertainty import Evidence, Tests


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Tabular):
    """How a rule's decisions did on test rows.

    Attributes:
        confusion: [true class, action] sums of the rows' weights. Without costs, an
            action is a predicted class.
    """

    cost_table: CostTable
    confusion: np.ndarray
    _test: Data
    _actions: np.ndarray

    @cached_property
    def _cases(self) -> Cases:
        return Cases.of(self._test)

    @property
    def copies(self) -> str | None:
        """Whether copies of a row count as "separate" cases or stay "together", if any do."""
        return self._cases.copies if self._test.groups is None else None

    @property
    def classes(self) -> np.ndarray:
        """The labels of the matrix's rows."""
        return self.cost_table.classes

    @property
    def _shares(self) -> np.ndarray:
        """The matrix as shares of all rows, with each class at its prior if those are given."""
        weights = self.cost_table.class_weights(self.confusion.sum(axis=1))
        return self.confusion * weights[:, None] / self.confusion.sum()

    @property
    def error(self) -> float:
        """The share of rows given to a wrong class. Other actions, such as referring, are none."""
        return float(np.sum(self._shares * self.cost_table.mistakes))

    @property
    def interval(self) -> tuple[float, float]:
        """The error's 95% interval, which for separate rows without priors is Wilson's."""
        if np.isnan(self.error):
            return np.nan, np.nan
        cases, cost_table = self._cases, self.cost_table
        tests = Tests.of(cases, cases.live.groups)
        actions = self._actions[cases.rows]
        return Evidence.of_actions(tests, actions, cost_table.mistakes, cost_table.priors).interval

    @property
    def class_risk(self) -> np.ndarray:
        """[K] each class's mean cost, or its error rate; NaN for a class with no rows."""
        sizes = self.confusion.sum(axis=1, keepdims=True)
        return class_risk(
            self.confusion / np.where(sizes > 0, sizes, np.nan), self.cost_table.losses
        )

    @property
    def cost(self) -> float:
        """The mean risk: the mean cost of the decisions, or their error."""
        return self.cost_table.total(self._shares)

    def to_frame(self) -> Any:
        """The confusion matrix, with a row for each true class."""
        return to_frame(
            dict(zip(self.cost_table.actions, self.confusion.T, strict=True)), self.classes
        )

    def __repr__(self) -> str:
        costed = self.cost_table.costs is not None
        rows = [[f"true \\ {'action' if costed else 'predicted'}", *self.cost_table.actions]]
        for name, counts in zip(self.classes, self.confusion, strict=True):
            rows.append([name, *(f"{count:.10g}" for count in counts)])
        error = f"Error {report.percent(self.error)} (95% interval {report.span(self.interval)})"
        headline = f"Mean cost {report.number(self.cost)}" if costed else error
        text = f"{headline} on {self.confusion.sum():.10g} rows\n{report.table(rows)}"
        return with_note(text, None if costed else self.copies)
