"""A fitted rule's error on test rows."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from jaxclf.core.decisions import class_risk
from jaxclf.fitting import report
from jaxclf.fitting.frames import to_frame
from jaxclf.fitting.stakes import Stakes
from jaxclf.fitting.tabular import Tabular

CONFIDENCE = 0.95


def wilson_interval(rate: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% score interval for a rate measured on independent rows."""
    pseudo = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / rows
    middle = (rate + pseudo / 2) / (1 + pseudo)
    half = np.sqrt(pseudo * rate * (1 - rate) + pseudo**2 / 4) / (1 + pseudo)
    return float(np.clip(middle - half, 0, rate)), float(np.clip(middle + half, rate, 1))


def confusion_matrix(
    y: np.ndarray, actions: np.ndarray, weight: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """[true class, action] sums of weights."""
    cells = y.astype(np.intp) * shape[1] + actions
    return np.bincount(cells.ravel(), weight.ravel(), shape[0] * shape[1]).reshape(shape)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Tabular):
    """How a rule's decisions did on test rows.

    Attributes:
        confusion: [true class, action] sums of the rows' weights. Without costs, an
            action is a predicted class.
    """

    stakes: Stakes
    confusion: np.ndarray

    @property
    def classes(self) -> np.ndarray:
        """The labels of the matrix's rows."""
        return self.stakes.classes

    @property
    def _shares(self) -> np.ndarray:
        """The matrix as shares of all rows, with each class at its prior if those are given."""
        weights = self.stakes.class_weights(self.confusion.sum(axis=1))
        return self.confusion * weights[:, None] / self.confusion.sum()

    @property
    def error(self) -> float:
        """The share of rows given to a wrong class. Other actions, such as referring, are none."""
        k = len(self.classes)
        if self.stakes.actions[:k].tolist() != self.classes.tolist():
            return np.nan
        return float(np.sum(self._shares[:, :k] * (1 - np.eye(k))))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the error; under priors, with Kish's effective rows."""
        sizes = self.confusion.sum(axis=1)
        rows = sizes.sum() ** 2 / np.sum(sizes * self.stakes.class_weights(sizes) ** 2)
        return wilson_interval(self.error, rows)

    @property
    def class_risk(self) -> np.ndarray:
        """[K] each class's mean cost, or its error rate; NaN for a class with no rows."""
        sizes = self.confusion.sum(axis=1, keepdims=True)
        return class_risk(self.confusion / np.where(sizes > 0, sizes, np.nan), self.stakes.losses)

    @property
    def cost(self) -> float:
        """The mean risk: the mean cost of the decisions, or their error."""
        return self.stakes.total(self._shares)

    def to_frame(self) -> Any:
        """The confusion matrix, with a row for each true class."""
        return to_frame(dict(zip(self.stakes.actions, self.confusion.T, strict=True)), self.classes)

    def __repr__(self) -> str:
        costed = self.stakes.costs is not None
        rows = [[f"true \\ {'action' if costed else 'predicted'}", *self.stakes.actions]]
        for name, counts in zip(self.classes, self.confusion, strict=True):
            rows.append([name, *(f"{count:.10g}" for count in counts)])
        error = f"Error {report.percent(self.error)} (95% interval {report.span(self.interval)})"
        headline = f"Mean cost {report.number(self.cost)}" if costed else error
        return f"{headline} on {self.confusion.sum():.10g} rows\n{report.table(rows)}"
