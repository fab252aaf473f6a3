"""Tests between two classifiers on one data set (Dietterich, 1998)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from jaxclf.data import Cases, Data, with_note
from jaxclf.fitting import Fitted, checks, require_fitted
from jaxclf.results import report
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.results.uncertainty import Evidence, Range, Tests
from jaxclf.study.inference import Estimate
from jaxclf.study.splits import KFold
from jaxclf.study.study import Options, Study


@dataclass(frozen=True, repr=False, eq=False)
class McNemar(Tabular):
    """The test that two fitted rules err equally often.

    Attributes:
        counts: [2, 2] rows by whether the first is right or wrong (down), and the second (across).
        p_value: two-sided. For separate rows it is exact, from the binomial law of those on which
            just one is wrong. With groups or copies it is the paired test on the cases.
    """

    counts: np.ndarray
    p_value: float

    def to_frame(self) -> Any:
        """The counts."""
        columns = dict(zip(["second right", "second wrong"], self.counts.T, strict=True))
        return to_frame(columns, ["first right", "first wrong"])

    def __repr__(self) -> str:
        return (
            f"Of {self.counts.sum()} rows, only the first errs on {self.counts[1, 0]} and only "
            f"the second on {self.counts[0, 1]}: McNemar's p = {self.p_value:.3g}"
        )


def mcnemar(first: Fitted, second: Fitted, test: Data) -> McNemar:
    """Compare two fitted classifiers on rows that neither has seen. Weights must be whole."""
    from scipy.special import bdtr

    checks.require_labels(test)
    if np.any(test.weight % 1):
        raise ValueError("McNemar's test counts rows, so their weights must be whole numbers.")
    wrong = []
    for fitted in map(require_fitted, (first, second)):
        fitted.require_classifier()
        wrong.append(fitted.predict(test) != test.conform(fitted.schema, fitted.classes).y)
    counts = np.bincount(2 * wrong[0] + wrong[1], test.weight, 4).reshape(2, 2).astype(int)
    cases = Cases.of(test)
    if test.groups is None and cases.copies in (None, "separate"):
        fewer, more = sorted([int(counts[0, 1]), int(counts[1, 0])])
        return McNemar(counts, min(2 * float(bdtr(fewer, fewer + more, 0.5)), 1.0))
    tests = Tests.of(cases, cases.live.groups)
    one, other = (Evidence.of_mean(tests, each[cases.rows], Range(0, 1)) for each in wrong)
    return McNemar(counts, one.p_value(other))


@dataclass(frozen=True, repr=False, eq=False)
class FiveByTwo(Tabular):
    """The test that two methods do equally well, from five repeats of two folds.

    The five repeats share one sample, whose luck their spread does not show. So neither p-value
    is ever less than that of the paired test on the cases.

    Attributes:
        first, second: their `Estimate`s.
    """

    first: Estimate
    second: Estimate

    @property
    def provenance(self) -> Provenance:
        """The key, the versions and the hash of the data."""
        return self.first.provenance

    @property
    def differences(self) -> np.ndarray:
        """[5, 2] the first's error, or score, less the second's."""
        return (self.first.scores - self.second.scores).reshape(5, 2)

    @cached_property
    def _on_cases(self) -> float:
        return self.first.p_value(self.second)

    def _over_variance(self, square: float) -> float:
        variance = np.var(self.differences, axis=1, ddof=1).mean()
        if variance == 0:
            return np.inf if square else 0.0
        return float(square / variance)

    @property
    def t(self) -> float:
        """Dietterich's statistic, with 5 degrees of freedom."""
        first = self.differences[0, 0]
        return float(np.copysign(self._over_variance(first**2) ** 0.5, first))

    @property
    def t_p_value(self) -> float:
        """Its two-sided p-value. It rests on one of the ten differences."""
        from scipy.special import stdtr

        return float(np.maximum(2 * stdtr(5, -abs(self.t)), self._on_cases))

    @property
    def f(self) -> float:
        """Alpaydın's statistic, with 10 and 5 degrees of freedom, which uses all ten."""
        return self._over_variance(np.mean(self.differences**2))

    @property
    def p_value(self) -> float:
        """Its p-value."""
        from scipy.special import fdtrc

        return float(np.maximum(fdtrc(10, 5, self.f), self._on_cases))

    def to_frame(self) -> Any:
        """A row for each split."""
        return to_frame({"first": self.first.scores, "second": self.second.scores}).rename_axis(
            "split"
        )

    def __repr__(self) -> str:
        measure = self.first.measure
        text = (
            f"Held-out {measure.name} {measure.show(self.first.score)} against "
            f"{measure.show(self.second.score)}: 5×2 F = {report.number(self.f)}, "
            f"p = {self.p_value:.3g} (t = {report.number(self.t)}, p = {self.t_p_value:.3g})"
        )
        return with_note(text, self.first.copies)


def five_by_two(
    first: Any,
    second: Any,
    data: Data,
    key: checks.Key = 0,
    *,
    groups: Any = None,
    **options: Unpack[Options],
) -> FiveByTwo:
    """Compare two models on five random halvings of the rows, or of their `groups`."""
    study = Study(data, key, **options)
    plan = study.plan(KFold(2, repeats=5, groups=groups))
    estimates = study.estimates([study.bind(first), study.bind(second)], plan)
    for estimate in estimates:
        estimate.failures.warn()
    return FiveByTwo(*estimates)
