"""Whether a classifier does better than it would with the labels shuffled."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from jaxclf.fitting import checks
from jaxclf.fitting.checks import require_count
from jaxclf.fitting.data import Data
from jaxclf.fitting.frames import to_frame
from jaxclf.fitting.tabular import Tabular
from jaxclf.study.estimates import Estimate
from jaxclf.study.given_splits import Splits, as_splitter
from jaxclf.study.plans import Plan, Split, random_words, sorted_rows
from jaxclf.study.provenance import Provenance
from jaxclf.study.setting import Options, Study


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

    If the splits have groups, labels are shuffled within each group; or, if each group has one
    label, among the groups.
    """
    require_count("The number of permutations", permutations, 1)
    study, splitter = Study(data, key, **options), as_splitter(splits)
    model, plan, y = study.bind(model), study.plan(splitter), study.live.labels
    group = splitter.group_of(data, data.weight > 0)
    follows = group is None and not isinstance(splitter, Splits)
    kind, first = np.min_scalar_type(-len(data.classes)), plan.take(np.arange(plan.count))

    def take(numbers: np.ndarray) -> Split:
        shuffle, number = np.divmod(numbers, plan.count)
        least, position = shuffle[0], shuffle - shuffle[0]
        noise = random_words(np.append(study.seed, np.uint32(4)), least, position[-1] + 1, len(y))
        each, position = np.unique(position, return_inverse=True)
        source, test = _shuffles(noise[each], y, group), first.test[number]
        if least == 0:
            source[0] = np.arange(len(y))  # shuffle 0 leaves the labels as they are
        if follows:  # the folds go with the labels, and so stay stratified
            place = np.full((len(each), len(y) + 1), -1, np.int32)
            np.put_along_axis(place, source, np.arange(len(y), dtype=np.int32), axis=1)
            test = place[position[:, None], test]
        counts = None if first.counts is None else first.counts[number]
        return Split(test, counts, y=y.astype(kind)[source][position])

    shuffled: Plan = dataclasses.replace(plan, repeats=plan.repeats * (permutations + 1), take=take)
    table = study.table([model], shuffled, study.scorer(plan))
    parts = (slice(i, i + plan.count) for i in range(0, shuffled.count, plan.count))
    true, *others = (study.estimate(table.row(0, part), plan) for part in parts)
    true.failures.warn()
    return PermutationTest(true, np.array([estimate.score for estimate in others]))


def _shuffles(noise: np.ndarray, y: np.ndarray, group: np.ndarray | None) -> np.ndarray:
    """[shuffles, n] the row whose label each row takes, from as many random words."""
    order = sorted_rows if len(y) <= 4096 else np.argsort  # among more, the high bits could tie
    if group is None:
        return order(noise)
    leaders = np.unique(group, return_index=True)[1]
    if np.all(y == y[leaders][group]):
        return leaders[order(noise[:, : len(leaders)])][:, group]
    source = np.empty(noise.shape, int)
    source[:, np.argsort(group, kind="stable")] = np.lexsort(np.broadcast_arrays(noise, group))
    return source
