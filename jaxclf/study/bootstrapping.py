"""Bootstrap estimates of the error (Efron, 1983; Efron and Tibshirani, 1997)."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from jaxclf.core import Policy, charge, failed
from jaxclf.data import Data, with_note
from jaxclf.fitting import CostTable, cause, checks, require_count
from jaxclf.results import report
from jaxclf.results.confusion import confusion_matrix, no_information_rate
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study.engine import Chunk, Job
from jaxclf.study.scoring import Decisions, Failures, Table
from jaxclf.study.study import Resources, Study

_ESTIMATES = ("apparent", "optimism_corrected", "leave_one_out", "e632", "e632_plus")


def e632(apparent: float, leave_one_out: float) -> float:
    """0.368 e + 0.632 E₁."""
    return 0.368 * apparent + 0.632 * leave_one_out


def e632_plus(apparent: float, leave_one_out: float, no_information: float) -> float:
    """The .632 estimate, moved toward E₁ by the relative rate of overfitting R."""
    if np.isinf([apparent, leave_one_out]).any():
        return np.inf
    excess = min(leave_one_out, no_information) - apparent
    overfits = leave_one_out > apparent and no_information > apparent
    rate = excess / (no_information - apparent) if overfits else 0.0
    return e632(apparent, leave_one_out) + excess * 0.368 * 0.632 * rate / (1 - 0.368 * rate)


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Tabular):
    """Five estimates of a rule's error or mean cost. Failed replicates are left out.

    Attributes:
        confusion: the apparent [true class, action] matrix, as shares of all rows.
        confusion_optimism: what to add to each of its cells.
        leave_one_out: E₁, each row's error among the draws that omit it, averaged.
        failures: the `count` of failed replicates and their `cause`.
        provenance: the key, the versions and the hash of the data.
        copies: what became of the copies of a row, as in an `Estimate`.
    """

    cost_table: CostTable
    confusion: np.ndarray
    confusion_optimism: np.ndarray
    leave_one_out: float
    failures: Failures
    provenance: Provenance
    copies: str | None

    @property
    def apparent(self) -> float:
        """The error on the training rows."""
        return self.cost_table.total(self.confusion)

    @property
    def optimism(self) -> float:
        """The mean of a replicate's error on all rows less that on its own draw."""
        infinite = np.isinf(self.cost_table.losses)
        if np.any(self.confusion_optimism[infinite] != 0):  # some replicate paid that cost
            return np.inf
        return self.cost_table.total(self.confusion_optimism)

    @property
    def optimism_corrected(self) -> float:
        """The apparent error plus the optimism."""
        return self.apparent + self.optimism

    @property
    def no_information(self) -> float:
        """The error that the rule would have if x said nothing about the class."""
        return no_information_rate(self.confusion, self.cost_table.losses)

    @property
    def e632(self) -> float:
        """The .632 estimate."""
        return e632(self.apparent, self.leave_one_out)

    @property
    def e632_plus(self) -> float:
        """The .632+ estimate."""
        return e632_plus(self.apparent, self.leave_one_out, self.no_information)

    def to_frame(self) -> Any:
        """A row for each estimate."""
        errors = [getattr(self, name) for name in _ESTIMATES]
        return to_frame(
            {"error" if self.cost_table.costs is None else "cost": errors}, _ESTIMATES
        ).rename_axis("estimate")

    def __repr__(self) -> str:
        show = report.percent if self.cost_table.costs is None else report.number
        rows = [(name, show(getattr(self, name))) for name in _ESTIMATES]
        text = f"Bootstrap of {self.failures.fits} replicates\n{report.table(rows)}"
        text += f"\n{self.failures} They are left out." if self.failures else ""
        return with_note(text, self.copies)


def bootstrap(
    model: Any,
    data: Data,
    replicates: int = 1000,
    key: checks.Key = 0,
    *,
    costs: Any = None,
    priors: Any = None,
    **options: Unpack[Resources],
) -> Bootstrap:
    """Refit on n cases drawn with replacement, many times. If the data have groups, on these.

    With `costs` all five estimates are of the mean cost of decisions taken under them.
    `priors` and the other options are as for `cross_validate`.

    Raises:
        ValueError: if the model cannot be fitted to the data themselves.
    """
    require_count("The number of replicates", replicates, 1)
    if "score" in options:
        raise TypeError("The bootstrap's estimates are of the error or a cost, and take no score.")
    study = Study(data, key, costs=costs, priors=priors, **options)
    model, plan = study.bind(model), study.replicates(replicates)
    tally = _Tally(type(model.final).__name__, study.live, study.cost_table, plan.count)
    scorer = Decisions(Policy(study.cost_table.costs, study.cost_table.priors))
    study.run([Job([model], plan, scorer, tally.collect)])
    result = tally.result(study.provenance, study.cases.copies if data.groups is None else None)
    result.failures.warn()
    return result


class _Tally:
    """The sums over the replicates, which arrive chunk by chunk."""

    def __init__(self, name: str, data: Data, cost_table: CostTable, splits: int) -> None:
        self.name, self.cost_table, self.table = name, cost_table, Table(1, splits)
        self.y, self.weight = checks.require_labels(data), data.weight
        self.shares = self._shares(np.ones((1, len(data))))[0]
        cost_table.class_weights(np.bincount(self.y, self.weight, len(data.classes)))
        self.apparent, self.optimism = np.zeros((2, *cost_table.losses.shape))
        self.omitted, self.charged = np.zeros((2, len(data)))

    def _shares(self, counts: np.ndarray) -> np.ndarray:
        """Each row's share of each draw; under priors, each class drawn has its prior."""
        weights = counts * self.weight
        if (priors := self.cost_table.priors) is not None:
            sizes = np.array([np.bincount(self.y, row, len(priors)) for row in weights])
            weights *= (priors / np.where(sizes > 0, sizes, np.inf))[:, self.y]
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return weights

    def collect(self, chunk: Chunk) -> None:
        self.table.collect(chunk)
        decided = chunk.results["decisions"][0]
        counts = chunk.splits.counts
        shape = self.apparent.shape
        status = chunk.results["status"][0]
        if chunk.numbers[0] == 0:  # all rows once: no optimism, and none omitted
            if failed(status[0]):
                why = cause(status[0], chunk.results["culprit"][0, 0], self.cost_table.classes)
                raise ValueError(f"{self.name} could not be fitted: {why}.")
            self.apparent = confusion_matrix(self.y, decided[0], self.shares, shape)
        if failed(status).all():
            return
        if failed(status).any():
            decided, counts = decided[~failed(status)], counts[~failed(status)]
        excess = self._shares(counts)
        excess -= self.shares
        self.optimism -= confusion_matrix(self.y, decided, excess, shape)
        out_of_bag = counts == 0
        self.omitted += out_of_bag.sum(axis=0, dtype=np.int32)
        if self.cost_table.costs is None:  # the same, but faster
            self.charged += (out_of_bag & (decided != self.y)).sum(axis=0, dtype=np.int32)
        else:
            self.charged += charge(out_of_bag, self.cost_table.costs[self.y, decided]).sum(axis=0)

    def result(self, provenance: Provenance, copies: str | None) -> Bootstrap:
        ends = self.table.row(0, slice(1, None))
        failures = Failures.among(ends["status"], ends["culprit"], self.cost_table.classes)
        tested, kept = self.omitted > 0, (failures.fits - failures.count) or np.nan
        means = self.charged / np.maximum(self.omitted, 1)
        leave_one_out = (
            charge(self._shares(tested[None])[0], means).sum() if tested.any() else np.nan
        )
        return Bootstrap(
            self.cost_table,
            self.apparent,
            self.optimism / kept,
            float(leave_one_out),
            failures,
            provenance,
            copies,
        )
