"""Classifiers ranked over many data sets (Demšar, 2006; Benavoli, Corani and Mangili, 2016)."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from jaxclf.data import Data
from jaxclf.fitting import checks
from jaxclf.results import report
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study.comparison import Comparison, compare
from jaxclf.study.engine import own_checkpoint
from jaxclf.study.inference import LEVEL, holm, ranking
from jaxclf.study.scoring import ERROR, Measure
from jaxclf.study.study import Options


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Tabular):
    """Friedman's test over data sets, and Wilcoxon's for each pair of models.

    Attributes:
        scores: [data sets, models] errors or scores. A model that failed has NaN, and ranks last.
        comparisons: each data set's `Comparison`, if the scores were measured here.
    """

    models: list[str]
    data_sets: list[str]
    scores: np.ndarray
    measure: Measure = ERROR
    comparisons: dict[str, Comparison] = field(default_factory=dict)

    @property
    def provenance(self) -> dict[str, Provenance]:
        """For each data set, the key, the versions and its hash."""
        return {name: result.provenance for name, result in self.comparisons.items()}

    @cached_property
    def _losses(self) -> np.ndarray:
        """Scaled to at most 1. A failure is worse than any difference among them."""
        losses = self.measure.sign * self.scores
        size = np.abs(losses[np.isfinite(losses)]).max(initial=0) or 1
        return np.where(np.isfinite(losses), losses / size, 4)

    @cached_property
    def _ranks(self) -> np.ndarray:
        from scipy.stats import rankdata

        return rankdata(self._losses.round(12), axis=1)

    @cached_property
    def mean_ranks(self) -> dict[str, float]:
        """Each model's, best first. The best on a data set has rank 1, and ties share."""
        means = self._ranks.mean(axis=0)
        return {self.models[j]: float(means[j]) for j in ranking(means)}

    @property
    def statistic(self) -> float:
        """Friedman's χ², corrected for ties."""
        ranks = self._ranks - (len(self.models) + 1) / 2
        spread = np.sum(ranks**2)
        return (
            float((len(self.models) - 1) * np.sum(ranks.sum(axis=0) ** 2) / spread)
            if spread
            else 0.0
        )

    @property
    def p_value(self) -> float:
        """Of the hypothesis that all the models do equally well."""
        from scipy.special import chdtrc

        return float(chdtrc(len(self.models) - 1, self.statistic))

    @cached_property
    def p_values(self) -> dict[tuple[str, str], float]:
        """For each pair, better first, Wilcoxon's signed-rank test after Holm's correction."""
        from scipy.stats import wilcoxon

        losses = dict(zip(self.models, self._losses.T, strict=True))
        pairs = list(itertools.combinations(self.mean_ranks, 2))
        differences = ((losses[a] - losses[b]).round(12) for a, b in pairs)
        raw = [wilcoxon(each).pvalue if each.any() else 1.0 for each in differences]
        return dict(zip(pairs, holm(raw).tolist(), strict=True))

    @property
    def groups(self) -> list[list[str]]:
        """The longest runs of models, in rank order, among which no difference is significant."""
        names, runs, reached = list(self.mean_ranks), [], 0
        apart = {pair for pair, p in self.p_values.items() if max(p, self.p_value) < LEVEL}
        for start in range(len(names)):
            end = start + 1
            while end < len(names) and not any((a, names[end]) in apart for a in names[start:end]):
                end += 1
            if end > max(reached, start + 1):
                runs.append(names[start:end])
            reached = max(reached, end)
        return runs

    def to_frame(self) -> Any:
        """A row for each model, best first, with its mean rank and a column for each data set."""
        order = [self.models.index(name) for name in self.mean_ranks]
        frame = to_frame(
            dict(zip(self.data_sets, self.scores[:, order], strict=True)), list(self.mean_ranks)
        )
        frame.insert(0, "mean rank", list(self.mean_ranks.values()), allow_duplicates=True)
        return frame.rename_axis("model")

    def __repr__(self) -> str:
        rows = [["model", "mean rank", *self.data_sets]]
        for name, mean in self.mean_ranks.items():
            rows.append(
                [
                    name,
                    f"{mean:.2f}",
                    *map(self.measure.show, self.scores[:, self.models.index(name)]),
                ]
            )
        lines = [
            report.table(rows),
            "",
            f"Friedman's χ² = {self.statistic:.2f}, p = {self.p_value:.3g}.",
        ]
        lines += [
            report.plain(f"Not told apart: {', '.join(map(str, run))}.") for run in self.groups
        ]
        return "\n".join(lines)


def rank(scores: Mapping[str, Any], higher_is_better: bool = False) -> Ranking:
    """Rank errors that you have: a mapping or a pandas frame, with a column for each model."""
    names = list(scores.keys())
    table = np.column_stack([np.asarray(scores[name], float) for name in names])
    _require_enough(*table.shape)
    rows: list[Any] = list(getattr(scores, "index", range(1, len(table) + 1)))
    return Ranking(
        names, rows, table, Measure("score", "score", sign=-1 if higher_is_better else 1)
    )


def _require_enough(data_sets: int, models: int) -> None:
    if min(data_sets, models) < 2:
        raise ValueError("A ranking needs at least two models and two data sets.")


def compare_across(
    models: Mapping[str, Any],
    data_sets: Mapping[str, Data | tuple[Data, Data]],
    splits: Any = None,
    key: checks.Key = 0,
    **options: Unpack[Options],
) -> Ranking:
    """`compare` on each named data set, and the ranking over them all.

    A pair (training, test) is judged on that split, and the others on `splits`.
    """
    _require_enough(len(data_sets), len(models))
    checkpoint: Any = own_checkpoint(options.get("checkpoint"), options.get("mesh"))
    options["checkpoint"], results = checkpoint, {}
    for name, given in data_sets.items():
        data, own = given, splits
        if isinstance(given, tuple | list):
            data, training = given[0].stacked(given[1]), len(given[0])
            own = [(np.arange(training), np.arange(training, len(data)))]
        results[name] = compare(models, data, own, key, **options)  # type: ignore[arg-type]
    table = np.array([[result.scores[name] for name in models] for result in results.values()])
    return Ranking(
        list(models), list(results), table, next(iter(results.values())).measure, results
    )
