"""Several models on the same splits, with paired tests."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from jaxclf.core import charge
from jaxclf.data import Data, with_note
from jaxclf.fitting import CostTable, checks
from jaxclf.results import report
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study.inference import LEVEL, Estimate, Selected, holm, ranking, selected
from jaxclf.study.scoring import Measure
from jaxclf.study.splits import Plan, with_apparent
from jaxclf.study.study import Options, Study

_SMALL = 2_000_000  # cells read by one repeat


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Tabular):
    """Models ranked by held-out error or, under costs, by mean cost, or by a score.

    Attributes:
        estimates: the `Estimate` of each model that could be fitted, best first.
        apparent: the same measure on the training rows.
        failures: why each of the others could not.
        baseline: the error or cost of the best rule that ignores x.
        measure: what ranks them.
        provenance: the key, the versions and the hash of the data.
    """

    cost_table: CostTable
    estimates: dict[str, Estimate]
    apparent: dict[str, float]
    failures: dict[str, str]
    baseline: float
    measure: Measure
    provenance: Provenance

    @property
    def best(self) -> str:
        """The name of the best model. A tie goes to the first given."""
        if not self.estimates:
            raise ValueError(f"No model could be fitted.\n{self._causes()}")
        return next(iter(self.estimates))

    @property
    def errors(self) -> dict[str, float]:
        """Each model's pooled error, best first; NaN for one that failed."""
        errors = {name: estimate.error for name, estimate in self.estimates.items()}
        return errors | dict.fromkeys(self.failures, np.nan)

    @property
    def scores(self) -> dict[str, float]:
        """The same for what ranks them."""
        scores = {name: estimate.score for name, estimate in self.estimates.items()}
        return scores | dict.fromkeys(self.failures, np.nan)

    @cached_property
    def selected(self) -> Selected:
        """The `error` and `interval` to expect of the best. Its own are flattered by its luck."""
        return selected([self.estimates[name] for name in (self.best, *self._others)])

    @property
    def copies(self) -> str | None:
        """What became of the copies of a row, as in an `Estimate`."""
        return next((estimate.copies for estimate in self.estimates.values()), None)

    @property
    def _others(self) -> list[str]:
        return list(self.estimates)[1:]

    @cached_property
    def p_values(self) -> dict[str, float]:
        """For each other model, the paired test against the best.

        Any model might have come first, so Holm's correction is for all the pairs.
        """
        if not self._others:
            return {}
        found = {
            n: each.evidence() for n, each in self.estimates.items() if np.isfinite(each.score)
        }
        pairs = list(itertools.combinations(found, 2))
        adjusted = holm([found[a].p_value(found[b]) for a, b in pairs]).tolist()
        by_pair = dict(zip(pairs, adjusted, strict=True))
        return {name: by_pair.get((self.best, name), np.nan) for name in self._others}

    def paired_test(self, first: str, second: str) -> float:
        """The p-value that two models, named beforehand, do equally well."""
        return self.estimates[first].p_value(self.estimates[second])

    @property
    def _costed(self) -> bool:
        return self.cost_table.costs is not None

    def records(self) -> list[dict[str, Any]]:
        """A row for each model. What does not apply to it is None."""
        rows = []
        for name in self.errors:
            estimate, p_value = self.estimates.get(name), self.p_values.get(name)
            low, high = estimate.interval if estimate else (None, None)
            rows.append(
                {
                    "model": name,
                    "error": estimate.error if estimate else None,
                    **({"cost": estimate and estimate.cost} if self._costed else {}),
                    self.measure.column: estimate and estimate.score,
                    "low": low,
                    "high": high,
                    "apparent": self.apparent.get(name),
                    "p_value": p_value,
                    "significant": None if p_value is None else p_value < LEVEL,
                    "failure": self.failures.get(name),
                }
            )
        return rows

    def to_frame(self) -> Any:
        """The records as a frame."""
        rows = self.records()
        return to_frame({column: [row[column] for row in rows] for column in rows[0]})

    def _causes(self) -> str:
        return "\n".join(report.plain(f"{name}: {why}") for name, why in self.failures.items())

    def _against_best(self, name: str) -> str:
        p_value = self.p_values.get(name)
        if p_value is None or np.isnan(p_value):
            return "best" if p_value is None else "no test is possible"
        shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
        return f"{'worse' if p_value < LEVEL else 'not significant'} ({shown})"

    def __repr__(self) -> str:
        measure, show = self.measure.name, self.measure.show
        rows = [["model", measure, "95% interval", "apparent", "against the best"]]
        for name, estimate in self.estimates.items():
            figures = (
                show(estimate.score),
                report.span(estimate.interval, show),
                show(self.apparent[name]),
            )
            rows.append([name, *figures, self._against_best(name)])
        rows += [[name, "-", "-", "-", "failed"] for name in self.failures]
        blind = (
            "taking the cheapest action costs"
            if self._costed
            else "answering the majority class errs"
        )
        baseline = (report.number if self._costed else report.percent)(self.baseline)
        lines = [report.table(rows, "<>>><"), "", f"Always {blind} {baseline}."]
        lines[2:2] = [repr(self.selected)] if self.estimates else []
        return with_note(
            "\n".join([*lines, self._causes()] if self.failures else lines), self.copies
        )


def compare(
    models: Mapping[str, Any],
    data: Data,
    splits: Any = None,
    key: checks.Key = 0,
    **options: Unpack[Options],
) -> Comparison:
    """Cross-validate named models on the same splits, and test each against the best.

    A model that cannot use the data, or whose fit fails, is listed with its cause.
    The options are as for `cross_validate`.
    """
    if not isinstance(models, Mapping) or not models:
        raise TypeError('Give the models by name, as in {"lda": LDA(), "qda": QDA()}.')
    study = Study(data, key, **options)
    plan, usable, failures = study.plan(splits), {}, {}
    for name, model in models.items():
        try:
            usable[name] = study.bind(model)
        except ValueError as error:
            failures[name] = str(error)
    if not usable:
        raise ValueError(next(iter(failures.values())))

    # On a small table, a few more fits cost less than a second program for each model.
    small = plan.partition and plan.folds * study.live.x.size < _SMALL and not study.measure.on_host
    plans = [with_apparent(plan)] if small else [plan, Plan.of_all(len(study.live))]
    scorers = [study.scorer(each, intervals=not each.draws) for each in plans]
    jobs, found = zip(
        *map(functools.partial(study.job, [*usable.values()]), plans, scorers), strict=True
    )
    study.run(jobs)
    names, cost_table = list(usable), study.cost_table
    once = (replace(plan, repeats=1), plan.count) if small else ()
    held_out = [found[0].estimate(i, plan) for i in range(len(names))]
    training = [found[-1].estimate(i, *once) for i in range(len(names))]
    estimates, apparent = {}, {}
    for i in ranking(np.array([estimate.loss for estimate in held_out])):
        if held_out[i].failures:
            failures[names[i]] = str(held_out[i].failures)
        else:
            estimates[names[i]], apparent[names[i]] = held_out[i], training[i].score
    sizes = np.bincount(data.labels, data.weight, len(data.classes))
    shares = sizes * cost_table.class_weights(sizes) / sizes.sum()
    baseline = float(charge(shares[:, None], cost_table.losses).sum(axis=0).min())
    return Comparison(
        cost_table, estimates, apparent, failures, baseline, study.measure, study.provenance
    )
