"""A fitted rule's error on test rows."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from jaxclf.fitting import report
from jaxclf.fitting.frames import to_frame

CONFIDENCE = 0.95


def wilson_interval(rate: float, rows: float) -> tuple[float, float]:
    """Wilson's 95% score interval for a rate measured on independent rows."""
    pseudo = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) ** 2 / rows
    middle = (rate + pseudo / 2) / (1 + pseudo)
    half = np.sqrt(pseudo * rate * (1 - rate) + pseudo**2 / 4) / (1 + pseudo)
    return float(np.clip(middle - half, 0, rate)), float(np.clip(middle + half, rate, 1))


def confusion_matrix(
    y: np.ndarray, predicted: np.ndarray, weight: np.ndarray, k: int
) -> np.ndarray:
    """[true class, predicted class] sums of weights."""
    return np.bincount((y.astype(np.intp) * k + predicted).ravel(), weight.ravel(), k * k).reshape(
        k, k
    )


def off_diagonal(confusion: np.ndarray) -> np.ndarray:
    """The weight of the errors in a confusion matrix, or in each of a stack."""
    return np.sum(confusion * (1 - np.eye(confusion.shape[-1])), axis=(-2, -1))


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """How a rule did on test rows.

    Attributes:
        classes: the labels, in the order of the matrix.
        confusion: [true class, predicted class] sums of the rows' weights.
    """

    classes: np.ndarray
    confusion: np.ndarray

    @property
    def error(self) -> float:
        """The share of the weight that was misclassified."""
        return float(off_diagonal(self.confusion) / self.confusion.sum())

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the error."""
        return wilson_interval(self.error, self.confusion.sum())

    def to_frame(self) -> Any:
        """The confusion matrix, with a row for each true class."""
        return to_frame(dict(zip(self.classes, self.confusion.T, strict=True)), self.classes)

    def __repr__(self) -> str:
        rows = [["true \\ predicted", *self.classes]]
        for name, counts in zip(self.classes, self.confusion, strict=True):
            rows.append([name, *(f"{count:.10g}" for count in counts)])
        return (
            f"Error {report.percent(self.error)} (95% interval {report.span(self.interval)}) "
            f"on {self.confusion.sum():.10g} rows\n{report.table(rows)}"
        )
