"""Whether a classifier does better than it would with the labels shuffled."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from jaxclf.data import Data
from jaxclf.fitting import checks, require_count
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study.inference import Estimate
from jaxclf.study.splits import as_splitter, shuffled
from jaxclf.study.study import Options, Study


@dataclass(frozen=True, repr=False, eq=False)
class PermutationTest(Tabular):
    """Ojala and Garriga's test that the labels have nothing to do with the rows.

    Attributes:
        estimate: the cross-validation with the true labels.
        permuted: its error, or the study's score, for each shuffle; NaN if a fit failed.
    """

    estimate: Estimate
    permuted: np.ndarray

    @property
    def provenance(self) -> Provenance:
        """The key, the versions and the hash of the data."""
        return self.estimate.provenance

    @property
    def p_value(self) -> float:
        """The share of the shuffles, and the true labels, that did as well. A failure counts so."""
        loss, sign = self.estimate.loss, self.estimate.measure.sign
        worse = sign * self.permuted > loss + 1e-9 * abs(loss)
        return np.nan if np.isnan(loss) else float(1 + np.sum(~worse)) / (1 + len(worse))

    def to_frame(self) -> Any:
        """A row for each shuffle."""
        return to_frame({self.estimate.measure.column: self.permuted}).rename_axis("permutation")

    def __repr__(self) -> str:
        if self.estimate.failures:
            return repr(self.estimate)
        middle = self.estimate.measure.show(
            float(np.ma.median(np.ma.masked_invalid(self.permuted)))
        )
        return (
            f"{self.estimate}\nWith shuffled labels the median is {middle}: "
            f"p = {self.p_value:.3g} from {len(self.permuted)} permutations"
        )


def permutation_test(
    model: Any,
    data: Data,
    splits: Any = None,
    key: checks.Key = 0,
    *,
    permutations: int = 999,
    **options: Unpack[Options],
) -> PermutationTest:
    """Cross-validate with the true labels, and with many shuffles of them.

    If the splits have groups, those that have one label trade labels with each other. The others
    trade with groups of their own size, and are shuffled within.
    """
    require_count("The number of permutations", permutations, 1)
    study, splitter = Study(data, key, **options), as_splitter(splits)
    study = study.of_whole_cases(splitter.group_of(data, study.cases.rows))
    model, plan = study.bind(model), study.plan(splitter)
    every = shuffled(study.cases, splitter, plan, study.seed, permutations)
    results = study.results([model], every, study.scorer(plan))
    true, starts = results.estimate(0, plan), range(plan.count, every.count, plan.count)
    true.failures.warn()
    by_class = study.cost_table.priors is not None or study.measure.total == "balanced"
    if plan.groups is None or study.measure.on_host or not by_class:
        return PermutationTest(true, np.array([results.estimate(0, plan, i).score for i in starts]))

    def reweighed(start: int) -> float:
        """Groups that trade labels change the classes' sizes, and so their rows' weights."""
        part = replace(plan, width=every.width, take=lambda numbers: every.take(numbers + start))
        return results.estimate(0, part, start).recounted()

    return PermutationTest(true, np.array(list(map(reweighed, starts))))
