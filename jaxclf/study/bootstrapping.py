"""Bootstrap estimates of the error (Efron, 1983; Efron and Tibshirani, 1997)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.core.model import Model
from jaxclf.core.status import failed
from jaxclf.fitting import checks, report
from jaxclf.fitting.data import Data
from jaxclf.fitting.evaluation import confusion_matrix, off_diagonal
from jaxclf.fitting.fitted import cause
from jaxclf.fitting.frames import to_frame
from jaxclf.study import engine, setting
from jaxclf.study.plans import bootstrap_plan
from jaxclf.study.scorers import Predictions
from jaxclf.study.splits import require_count

_ESTIMATES = ("apparent", "optimism_corrected", "leave_one_out", "e632", "e632_plus")


def no_information_rate(confusion: np.ndarray) -> float:
    """γ = Σ p_k (1 - q_k): the error if labels and predictions were independent."""
    shares = confusion / confusion.sum()
    return float(off_diagonal(np.outer(shares.sum(axis=1), shares.sum(axis=0))))


def e632(apparent: float, leave_one_out: float) -> float:
    """0.368 e + 0.632 E₁."""
    return 0.368 * apparent + 0.632 * leave_one_out


def e632_plus(apparent: float, leave_one_out: float, no_information: float) -> float:
    """The .632 estimate, moved toward E₁ by the relative rate of overfitting R."""
    excess = min(leave_one_out, no_information) - apparent
    overfits = leave_one_out > apparent and no_information > apparent
    rate = excess / (no_information - apparent) if overfits else 0.0
    return e632(apparent, leave_one_out) + excess * 0.368 * 0.632 * rate / (1 - 0.368 * rate)


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """Five estimates of a rule's error. Failed replicates are left out of them.

    Attributes:
        confusion: the apparent [true class, predicted class] matrix, as shares of all rows.
        confusion_optimism: what to add to each of its cells.
        leave_one_out: E₁, each row's error among the draws that omit it, averaged.
        failures: the `count` of failed replicates and their `cause`.
    """

    classes: np.ndarray
    confusion: np.ndarray
    confusion_optimism: np.ndarray
    leave_one_out: float
    failures: setting.Failures

    @property
    def apparent(self) -> float:
        """The error on the training rows."""
        return float(off_diagonal(self.confusion))

    @property
    def optimism(self) -> float:
        """The mean of a replicate's error on all rows less that on its own draw."""
        return float(off_diagonal(self.confusion_optimism))

    @property
    def optimism_corrected(self) -> float:
        """The apparent error plus the optimism."""
        return self.apparent + self.optimism

    @property
    def no_information(self) -> float:
        """The error that the rule would have if x said nothing about the class."""
        return no_information_rate(self.confusion)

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
        return to_frame({"error": errors}, _ESTIMATES).rename_axis("estimate")

    def __repr__(self) -> str:
        rows = [(name, report.percent(getattr(self, name))) for name in _ESTIMATES]
        text = f"Bootstrap of {self.failures.fits} replicates\n{report.table(rows)}"
        return f"{text}\n{self.failures} They are left out." if self.failures else text


def bootstrap(
    model: Model,
    data: Data,
    replicates: int = 1000,
    key: checks.Key = 0,
    *,
    memory: float = engine.MEMORY,
) -> Bootstrap:
    """Refit on n rows drawn with replacement, many times. A drawn row keeps its weight.

    Raises:
        ValueError: if the model cannot be fitted to the data themselves.
    """
    require_count("The number of replicates", replicates, 1)
    model, data, seed = (
        setting.classifier(model, data),
        setting.live_rows(data),
        checks.key_bits(key),
    )
    n, k = len(data), len(data.classes)
    plan = bootstrap_plan(n, replicates, seed)
    table = setting.Table(1, plan.count)
    apparent, optimism, (omitted, missed) = np.zeros((k, k)), np.zeros((k, k)), np.zeros((2, n))

    y, shares = checks.require_labels(data), data.weight / data.weight.sum()

    def collect(chunk: engine.Chunk) -> None:
        table.collect(chunk)
        predicted, counts = chunk.results["predictions"][0], chunk.splits.counts
        status = chunk.results["status"][0]
        if chunk.numbers[0] == 0:  # all rows once: no optimism, and none omitted
            if failed(status[0]):
                why = cause(status[0], chunk.results["culprit"][0, 0], data.classes)
                raise ValueError(f"{type(model.final).__name__} could not be fitted: {why}.")
            apparent[:] = confusion_matrix(y, predicted[0], shares, k)
        if failed(status).any():
            predicted, counts = predicted[~failed(status)], counts[~failed(status)]
        # Each row's share of all rows, less its share of the draw.
        excess = counts * shares
        excess *= -1 / excess.sum(axis=1, keepdims=True)
        excess += shares
        optimism[:] += confusion_matrix(y, predicted, excess, k)
        out_of_bag = counts == 0
        omitted[:] += out_of_bag.sum(axis=0, dtype=np.int32)
        missed[:] += (out_of_bag & (predicted != y)).sum(axis=0, dtype=np.int32)

    engine.run([engine.Job([model], plan, Predictions(), collect)], data, seed, memory)
    ends = table.row(0)
    failures = setting.Failures.among(ends["status"][1:], ends["culprit"][1:], data.classes)
    failures.warn()
    tested, kept = omitted > 0, (replicates - failures.count) or np.nan
    rates, weight = missed[tested] / omitted[tested], data.weight[tested]
    leave_one_out = float(np.average(rates, weights=weight)) if tested.any() else np.nan
    return Bootstrap(data.classes, apparent, optimism / kept, leave_one_out, failures)
