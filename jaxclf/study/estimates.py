"""One model's error over some splits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxclf.core.status import Status, failed
from jaxclf.fitting.evaluation import wilson_interval
from jaxclf.fitting.frames import to_frame
from jaxclf.fitting.report import span
from jaxclf.fitting.stakes import Stakes
from jaxclf.fitting.tabular import Tabular
from jaxclf.study import inference
from jaxclf.study.measures import Measure
from jaxclf.study.provenance import Provenance
from jaxclf.study.tallies import Failures


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Tabular):
    """Held-out errors. If any fit failed, the overall figures are NaN.

    Attributes:
        stakes: the classes, and the costs and priors that were given.
        measure: what `score`, `interval` and rankings are about.
        provenance: the key, the versions and the hash of the data.
        total_weight: that of a split's training and test rows together.
    """

    stakes: Stakes
    measure: Measure
    provenance: Provenance
    total_weight: float
    _splits: dict[str, np.ndarray]

    @property
    def classes(self) -> np.ndarray:
        """The sorted labels."""
        return self.stakes.classes

    def _per_split(self, name: str) -> np.ndarray:
        undefined = failed(self._splits["status"]) | (self._tested == 0)
        return self._splits[name] / np.where(undefined, np.nan, self._tested)

    def _pooled(self, name: str) -> float:
        return np.nan if self.failures else float(self._splits[name].sum() / self._tested.sum())

    @property
    def _tested(self) -> np.ndarray:
        return self._splits["tested"]

    @property
    def error(self) -> float:
        """The pooled rate over all test rows; for a coder, their mean squared error."""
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
    def cost(self) -> float:
        """The mean cost of the decisions taken under the costs; without any, the error."""
        return self._pooled("cost" if "cost" in self._splits else "wrong")

    @property
    def costs(self) -> np.ndarray:
        """The same for each split."""
        return self._per_split("cost" if "cost" in self._splits else "wrong")

    @cached_property
    def score(self) -> float:
        """The study's `score`, as a mean over the splits by their weights; by default the cost."""
        return self._pooled(self.measure.total)

    @property
    def scores(self) -> np.ndarray:
        """The same for each split."""
        return self._per_split(self.measure.total)

    @property
    def loss(self) -> float:
        """The score, signed so that less is better."""
        return self.measure.sign * self.score

    @property
    def on_training_rows(self) -> float:
        """The score on the rows that were learned, in the studies that measure it."""
        total, weight = (
            self._splits[f"training_{name}"].sum() for name in (self.measure.total, "tested")
        )
        return np.nan if self.failures else float(total / weight)

    @property
    def overlap(self) -> float:
        """n_test / n_train, by which overlapping training sets inflate a variance."""
        size = self._splits["held_out"].mean()
        return float(size / (self.total_weight - size))

    @property
    def standard_error(self) -> float:
        """Nadeau and Bengio's corrected standard error."""
        return inference.standard_error(self.scores, self.overlap)

    @property
    def interval(self) -> tuple[float, float]:
        """The corrected 95% interval, or Wilson's where the splits show no spread."""
        if not np.isfinite(score := self.score):
            return np.nan, np.nan
        least, most = self.measure.least, self.measure.most
        if self.standard_error > 0:
            half = inference.half_width(self.scores, self.overlap)
            return max(score - half, least), min(score + half, most)
        if not 0 < most - least < np.inf:
            return least, most
        # No costs within these bounds vary more than those that are always at one of them.
        rows = min(self._splits["held_out"].sum(), self.total_weight)
        low, high = wilson_interval(np.clip((score - least) / (most - least), 0, 1), rows)
        return least + low * (most - least), least + high * (most - least)

    @cached_property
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
        columns |= {n: self._per_split(n) for n in ("cost", "log_loss") if n in self._splits}
        columns[self.measure.column] = self.scores
        return to_frame(columns).rename_axis("split")

    def __repr__(self) -> str:
        if self.failures:
            return f"No estimate: {self.failures}"
        splits = len(self._tested)
        return (
            f"Held-out {self.measure.name} {self.measure.show(self.score)} "
            f"(95% interval {span(self.interval, self.measure.show)}) "
            f"over {splits} split{'s' * (splits > 1)}"
        )
