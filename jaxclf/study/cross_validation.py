"""The held-out error of one model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jaxclf.core.model import Model, Probabilistic
from jaxclf.core.status import failed
from jaxclf.fitting import checks
from jaxclf.fitting.data import Data
from jaxclf.fitting.evaluation import confusion_matrix
from jaxclf.study import engine, setting
from jaxclf.study.estimates import Estimate
from jaxclf.study.scorers import HeldOut
from jaxclf.study.splits import Splitter


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Estimate):
    """An `Estimate`, with what was predicted for each held-out row.

    Attributes:
        posteriors: [n, K], or [repeats, n, K] for several repeats, if they were asked for.
            A row that was not tested has NaN.
    """

    posteriors: np.ndarray | None
    _predicted: np.ndarray  # [repeats, n] class indices, or -1
    _y: np.ndarray
    _weight: np.ndarray

    @property
    def log_loss(self) -> float | None:
        """The mean of -ln P(true class), or None if the model has no posteriors."""
        return self._pooled("log_loss") if "log_loss" in self._splits else None

    @cached_property
    def confusion(self) -> np.ndarray:
        """[true class, predicted class] weights, summed over all splits."""
        tested, k = self._predicted >= 0, len(self.classes)
        rows = np.nonzero(tested)[1]
        counts = confusion_matrix(self._y[rows], self._predicted[tested], self._weight[rows], k)
        return counts * (np.nan if self.failures else 1)

    @cached_property
    def predictions(self) -> np.ndarray:
        """Held-out labels: [n], or [repeats, n]. A masked array if some rows have none."""
        codes = self._predicted[0] if len(self._predicted) == 1 else self._predicted
        labels = self.classes[codes]
        return np.ma.array(labels, mask=codes < 0) if (codes < 0).any() else labels

    def __repr__(self) -> str:
        shown = self.log_loss is not None and not self.failures
        return super().__repr__() + (f"; log loss {self.log_loss:.4f}" if shown else "")


def cross_validate(
    model: Model,
    data: Data,
    splits: Splitter | None = None,
    key: checks.Key = 0,
    *,
    posteriors: bool = False,
    memory: float = engine.MEMORY,
) -> CrossValidation:
    """Fit on each training set and predict its test rows.

    Args:
        splits: by default `KFold(10)`.
        key: decides the splits and whatever is random in the fits.
        posteriors: keep the held-out posteriors too.
        memory: the budget, in bytes beyond the data.

    >>> import jaxclf as jc
    >>> jc.cross_validate(jc.LDA(), jc.datasets.iris(), jc.LeaveOneOut()).error
    0.02
    """
    model, live, seed = (
        setting.classifier(model, data),
        setting.live_rows(data),
        checks.key_bits(key),
    )
    if posteriors and not isinstance(model.final, Probabilistic):
        raise TypeError(f"{type(model.final).__name__} has no posteriors to keep.")
    plan, k = setting.plan_of(splits, data, seed), len(data.classes)
    table = setting.Table(1, plan.count)
    # One more column takes the padding, whose index is -1.
    position = np.append(np.flatnonzero(data.weight), len(data))
    kept = {"predictions": np.full((plan.repeats, len(data) + 1), -1, np.min_scalar_type(-k))}
    if posteriors:
        kept["posteriors"] = np.full((plan.repeats, len(data) + 1, k), np.nan, data.x.dtype)

    def collect(chunk: engine.Chunk) -> None:
        table.collect(chunk)
        usable = ~failed(chunk.results["status"][0])
        rows = position[np.where(usable[:, None], chunk.splits.test, -1)]
        for name, array in kept.items():
            array[chunk.numbers[:, None] // plan.folds, rows] = chunk.results[name][0]

    scorer = HeldOut(details=True, posteriors=posteriors)
    engine.run([engine.Job([model], plan, scorer, collect)], live, seed, memory)
    held_out = (
        kept["posteriors"][0 if plan.repeats == 1 else slice(None), :-1] if posteriors else None
    )
    result = CrossValidation(
        data.classes,
        data.weight.sum(),
        table.row(0),
        held_out,
        kept["predictions"][:, :-1],
        checks.require_labels(data),
        data.weight,
    )
    result.failures.warn()
    return result
