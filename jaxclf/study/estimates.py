"""One model's error over some splits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.core.status import Status, failed
from jaxclf.fitting.evaluation import wilson_interval
from jaxclf.fitting.frames import to_frame
from jaxclf.fitting.report import percent, span
from jaxclf.study import inference
from jaxclf.study.setting import Failures


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """Held-out errors. If any fit failed, the overall figures are NaN.

    Attributes:
        classes: the sorted labels.
        total_weight: that of all the rows.
    """

    classes: np.ndarray
    total_weight: float
    _splits: dict[str, np.ndarray]

    def _per_split(self, name: str) -> np.ndarray:
        return np.where(failed(self._splits["status"]), np.nan, self._splits[name] / self._tested)

    def _pooled(self, name: str) -> float:
        return np.nan if self.failures else float(self._splits[name].sum() / self._tested.sum())

    @property
    def _tested(self) -> np.ndarray:
        return self._splits["tested"]

    @property
    def error(self) -> float:
        """The pooled rate: the weight of all held-out errors over that of all test rows."""
        return self._pooled("wrong")

    @property
    def errors(self) -> np.ndarray:
        """Each split's error rate."""
        return self._per_split("wrong")

    @property
    def mean_error(self) -> float:
        """The mean of the splits' rates."""
        return float(self.errors.mean())

    @property
    def overlap(self) -> float:
        """n_test / n_train, by which overlapping training sets inflate a variance."""
        return float(self._tested.mean() / (self.total_weight - self._tested.mean()))

    @property
    def standard_error(self) -> float:
        """Nadeau and Bengio's corrected standard error."""
        return inference.standard_error(self.errors, self.overlap)

    @property
    def interval(self) -> tuple[float, float]:
        """The corrected 95% interval, or Wilson's where the splits show no spread."""
        if self.failures:
            return np.nan, np.nan
        if not self.standard_error > 0:
            return wilson_interval(self.error, min(self._tested.sum(), self.total_weight))
        half = inference.half_width(self.errors, self.overlap)
        return max(self.error - half, 0.0), min(self.error + half, 1.0)

    @property
    def failures(self) -> Failures:
        """The `count` of failed fits and their `cause`."""
        return Failures.among(self._splits["status"], self._splits["culprit"], self.classes)

    @property
    def not_converged(self) -> int:
        """The number of fits that stopped at their cap. They count like the others."""
        return int(np.sum(self._splits["status"] == Status.NOT_CONVERGED))

    def to_frame(self) -> Any:
        """A row for each split."""
        names = np.array([status.name.lower() for status in Status])[self._splits["status"]]
        columns = {"error": self.errors, "tested": self._tested, "status": names}
        if "log_loss" in self._splits:
            columns["log_loss"] = self._per_split("log_loss")
        return to_frame(columns).rename_axis("split")

    def __repr__(self) -> str:
        if self.failures:
            return f"No estimate: {self.failures}"
        splits = len(self._tested)
        return (
            f"Held-out error {percent(self.error)} (95% interval {span(self.interval)}) "
            f"over {splits} split{'s' * (splits > 1)}"
        )
