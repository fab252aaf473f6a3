"""The held-out error of one model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxclf.core.model import Model
from jaxclf.core.status import failed
from jaxclf.fitting import checks
from jaxclf.fitting.data import Data
from jaxclf.fitting.evaluation import confusion_matrix
from jaxclf.fitting.stakes import Stakes, require_posteriors
from jaxclf.study import engine, setting
from jaxclf.study.estimates import Estimate
from jaxclf.study.splits import Splitter


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Estimate):
    """An `Estimate`, with what was predicted for each held-out row.

    Attributes:
        posteriors: [n, K], or [repeats, n, K] for several repeats, if they were asked for.
            A row that was not tested has NaN.
        data: the rows.
    """

    posteriors: np.ndarray | None
    _predicted: np.ndarray  # [repeats, n] class indices, or -1
    _decided: np.ndarray
    data: Data

    @property
    def log_loss(self) -> float | None:
        """The mean of -ln P(true class), or None if the model has no posteriors."""
        return self._pooled("log_loss") if "log_loss" in self._splits else None

    @cached_property
    def confusion(self) -> np.ndarray:
        """[true class, predicted class or action] weights, summed over all splits."""
        tested, y = self._decided >= 0, checks.require_labels(self.data)
        rows, shape = np.nonzero(tested)[1], self.stakes.losses.shape
        counts = confusion_matrix(y[rows], self._decided[tested], self.data.weight[rows], shape)
        return counts * (np.nan if self.failures else 1)

    @cached_property
    def predictions(self) -> np.ndarray:
        """Held-out labels: [n], or [repeats, n]. A masked array if some rows have none."""
        return _by_row(self.classes[self._predicted], self._predicted < 0)

    @cached_property
    def decisions(self) -> np.ndarray:
        """The indices of the actions taken, in the same form."""
        return _by_row(self._decided.astype(int), self._decided < 0)

    def __repr__(self) -> str:
        shown = self.log_loss is not None and not self.failures
        return super().__repr__() + (f"; log loss {self.log_loss:.4f}" if shown else "")


def _by_row(values: np.ndarray, untested: np.ndarray) -> np.ndarray:
    values = np.ma.array(values, mask=untested) if untested.any() else values
    return values[0] if len(values) == 1 else values


def cross_validate(
    model: Model,
    data: Data,
    splits: Splitter | None = None,
    key: checks.Key = 0,
    *,
    costs: Any = None,
    priors: Any = None,
    posteriors: bool = False,
    memory: float = engine.MEMORY,
) -> CrossValidation:
    """Fit on each training set and predict its test rows.

    Args:
        splits: by default `KFold(10)`.
        key: decides the splits and whatever is random in the fits.
        costs: `costs[true class, action]`. The result's `cost` is then the mean cost of
            decisions taken under them; its `error` stays that of the likeliest class.
        priors: weigh each class by its prior, and adjust posteriors to them.
        posteriors: keep the held-out posteriors too.
        memory: the budget, in bytes beyond the data.

    >>> import jaxclf as jc
    >>> jc.cross_validate(jc.LDA(), jc.datasets.iris(), jc.LeaveOneOut()).error
    0.02
    """
    live, seed = setting.live_rows(data), checks.key_bits(key)
    stakes = Stakes.of(data.classes, costs, priors)
    model = setting.classifier(model, data, stakes)
    if posteriors:
        require_posteriors(model)
    plan, k = setting.plan_of(splits, data, seed), len(data.classes)
    table = setting.Table(1, plan.count)
    # One more column takes the padding, whose index is -1.
    position = np.append(np.flatnonzero(data.weight), len(data))
    names, kind = (
        ["predictions"] + ["decisions"] * (costs is not None),
        np.min_scalar_type(-max(stakes.losses.shape)),
    )
    kept = {name: np.full((plan.repeats, len(data) + 1), -1, kind) for name in names}
    if posteriors:
        kept["posteriors"] = np.full((plan.repeats, len(data) + 1, k), np.nan, data.x.dtype)

    def collect(chunk: engine.Chunk) -> None:
        table.collect(chunk)
        usable = ~failed(chunk.results["status"][0])
        rows = position[np.where(usable[:, None], chunk.splits.test, -1)]
        for name, array in kept.items():
            array[chunk.numbers[:, None] // plan.folds, rows] = chunk.results[name][0]

    scorer = setting.held_out_scorer(stakes, live, plan, details=True, posteriors=posteriors)
    engine.run([engine.Job([model], plan, scorer, collect)], live, seed, memory)
    held_out = (
        kept["posteriors"][0 if plan.repeats == 1 else slice(None), :-1] if posteriors else None
    )
    result = CrossValidation(
        stakes,
        data.weight.sum(),
        table.row(0),
        held_out,
        kept["predictions"][:, :-1],
        kept[names[-1]][:, :-1],
        data,
    )
    result.failures.warn()
    return result
