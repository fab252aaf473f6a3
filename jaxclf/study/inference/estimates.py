"""One model's error over some splits."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from jaxclf.core import Status, failed
from jaxclf.data import with_note
from jaxclf.fitting import CostTable
from jaxclf.results.provenance import Provenance
from jaxclf.results.report import span
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.results.uncertainty import Evidence, Range
from jaxclf.study.inference.held_out import HeldOutAnswers
from jaxclf.study.inference.linearization import evidence_for
from jaxclf.study.scoring import Answered, Failures, Measure, under_priors


@dataclass(frozen=True, repr=False, eq=False)
class Estimate(Tabular):
    """Held-out errors. If any fit failed, the overall figures are NaN.

    Attributes:
        cost_table: the classes, and the costs and priors that were given.
        measure: what `score`, `interval` and rankings are about.
        provenance: the key, the versions and the hash of the data.
        total_weight: that of a split's training and test rows together.
        copies: whether copies of a row were "separate" cases or stayed "together", or "mixed".
            It is None if there are none, or if groups decided.
    """

    cost_table: CostTable
    measure: Measure
    provenance: Provenance
    total_weight: float
    copies: str | None
    _splits: dict[str, np.ndarray]
    _answers: HeldOutAnswers
    _random: bool

    @property
    def classes(self) -> np.ndarray:
        """The sorted labels."""
        return self.cost_table.classes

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
        """The study's `score`, over all the test rows; by default the cost."""
        return self._pooled(self.measure.total)

    @cached_property
    def scores(self) -> np.ndarray:
        """The same for each split. NaN where a small test set leaves it undefined."""
        if (score := self.measure.on_host) is None:
            return self._per_split(self.measure.total)
        tests, said = self._answers.flat(whole=True)
        rows = Answered(tests.y, said[self.measure.needs or ""], tests.weight, tests.split)
        ends = np.searchsorted(tests.split, np.arange(len(self._tested) + 1))
        parts = (rows.take(slice(*pair)) for pair in itertools.pairwise(ends))
        values = [score.or_nan(under_priors(part, self.cost_table.priors)) for part in parts]
        return np.where(failed(self._splits["status"]), np.nan, values)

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
        """n_test / n_train."""
        size = self._splits["held_out"].mean()
        return float(size / (self.total_weight - size))

    @property
    def tested_share(self) -> float:
        """The weight of all the test sets, as a share of the rows'; at most 1."""
        return min(float(self._splits["held_out"].sum()) / self.total_weight, 1)

    def evidence(self, measure: Measure | None = None) -> Evidence:
        """How the score, or another measure, rests on the cases."""
        measure = measure or self.measure
        found = evidence_for(measure, self.cost_table, *self._answers.flat())
        loss, (least, most) = measure.sign * self._pooled(measure.total), found.limits
        limits = Range(min(least, loss), max(most, loss))
        return replace(found, loss=loss, limits=limits, random=self._random)

    def recounted(self) -> float:
        """The score, from the answers of all the splits and not from the program's sums."""
        if not np.isfinite(self.score):
            return self.score
        return evidence_for(self.measure, self.cost_table, *self._answers.flat(whole=True)).loss

    @cached_property
    def _spread(self) -> tuple[float, ...]:
        if not np.isfinite(self.score):
            return np.nan, np.nan, np.nan
        evidence = self.evidence()
        return evidence.standard_error, *self.measure.unsigned(evidence.interval)

    @property
    def standard_error(self) -> float:
        """The score's, from the independent cases and the overlap of the training sets."""
        return self._spread[0]

    @property
    def interval(self) -> tuple[float, float]:
        """The score's 95% interval."""
        return self._spread[1], self._spread[2]

    def p_value(self, other: "Estimate") -> float:
        """The paired test that another model, on the same splits, does as well."""
        defined = np.isfinite([self.score, other.score]).all()
        return self.evidence().p_value(other.evidence()) if defined else np.nan

    @cached_property
    def failures(self) -> Failures:
        """The `count` of failed fits and their `cause`."""
        return Failures.among(self._splits["status"], self._splits["culprit"], self.classes)

    @property
    def not_converged(self) -> int:
        """The number of fits that reached no optimum. They count like the others."""
        return int(np.isin(self._splits["status"], [Status.NOT_CONVERGED, Status.SEPARATED]).sum())

    def to_frame(self) -> Any:
        """A row for each split."""
        names = [Status(code).name.lower() for code in self._splits["status"].tolist()]
        columns = {"error": self.errors, "tested": self._tested, "status": names}
        columns |= {n: self._per_split(n) for n in ("cost", "log_loss") if n in self._splits}
        columns[self.measure.column] = self.scores
        return to_frame(columns).rename_axis("split")

    def _summary(self) -> str:
        splits = len(self._tested)
        return (
            f"Held-out {self.measure.name} {self.measure.show(self.score)} "
            f"(95% interval {span(self.interval, self.measure.show)}) "
            f"over {splits} split{'s' * (splits > 1)}"
        )

    def __repr__(self) -> str:
        if self.failures:
            return f"No estimate: {self.failures}"
        return with_note(self._summary(), self.copies)
