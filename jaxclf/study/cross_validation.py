"""The held-out error of one model."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from jaxclf.core import failed
from jaxclf.data import Cases, Data
from jaxclf.fitting import checks, makes_codes, require_posteriors
from jaxclf.results.confusion import confusion_matrix
from jaxclf.study.engine import Chunk
from jaxclf.study.inference import Estimate
from jaxclf.study.study import Options, Study


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Estimate):
    """An `Estimate`, with what was predicted for each held-out row.

    Attributes:
        posteriors: [n, K], or [repeats, n, K] for several repeats, if they were asked for.
            A row that was not tested has NaN, and a row of several cases has its first's.
        data: the rows.
    """

    posteriors: np.ndarray | None
    _predicted: np.ndarray  # [repeats, live rows] class indices, or -1
    _decided: np.ndarray
    _cases: Cases
    data: Data

    @property
    def log_loss(self) -> float | None:
        """The mean of -ln P(true class), or None if the model has no posteriors."""
        return self._pooled("log_loss") if "log_loss" in self._splits else None

    @cached_property
    def confusion(self) -> np.ndarray:
        """[true class, predicted class or action] weights, summed over all splits."""
        tested, live = self._decided >= 0, self._cases.live
        rows, shape = np.nonzero(tested)[1], self.cost_table.losses.shape
        counts = confusion_matrix(
            live.labels[rows], self._decided[tested], live.weight[rows], shape
        )
        return counts * (np.nan if self.failures else 1)

    @cached_property
    def predictions(self) -> np.ndarray:
        """Held-out labels: [n], or [repeats, n]. A masked array if some rows have none."""
        predicted = self._cases.by_table_row(self._predicted, -1)
        return _by_row(self.classes[predicted], predicted < 0)

    @cached_property
    def decisions(self) -> np.ndarray:
        """The indices of the actions taken, in the same form."""
        decided = self._cases.by_table_row(self._decided, -1)
        return _by_row(decided.astype(int), decided < 0)

    def _summary(self) -> str:
        shown = self.log_loss is not None and self.measure.total != "log_loss"
        return super()._summary() + (f"; log loss {self.log_loss:.4f}" if shown else "")


def _by_row(values: np.ndarray, untested: np.ndarray) -> np.ndarray:
    values = np.ma.array(values, mask=untested) if untested.any() else values
    return values[0] if len(values) == 1 else values


def cross_validate(
    model: Any,
    data: Data,
    splits: Any = None,
    key: checks.Key = 0,
    *,
    posteriors: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Fit on each training set and predict its test rows.

    A classifier gives a `CrossValidation`. A quantizer or a model of components needs no labels,
    and gives an `Estimate` whose `error` is the mean squared error that its codes leave.

    Args:
        splits: by default `KFold(10)`.
        key: decides the splits and whatever is random in the fits.
        posteriors: keep the held-out posteriors too.
        options: `costs`, `priors`, `score`, `memory`, `checkpoint` and `mesh`; see `Options`.

    >>> import jaxclf as jc
    >>> jc.cross_validate(jc.LDA(), jc.datasets.iris(), jc.LeaveOneOut()).error
    0.02
    """
    study = Study(data, key, makes_codes(model), **options)
    model, plan = study.bind(model), study.plan(splits)
    if posteriors:
        require_posteriors(model)
    if study.unlabeled:
        (estimate,) = study.estimates([model], plan)
        estimate.failures.warn()
        return estimate
    # One more column takes the padding, whose index is -1.
    shape = plan.repeats, len(study.live) + 1
    names = ["predictions"] + ["decisions"] * (study.cost_table.costs is not None)
    kind = np.min_scalar_type(-max(study.cost_table.losses.shape))
    kept = {name: np.full(shape, -1, kind) for name in names}
    if posteriors:
        kept["posteriors"] = np.full((*shape, len(data.classes)), np.nan, data.x.dtype)
    job, results = study.job([model], plan, study.scorer(plan, "log_loss", *kept))

    def collect(chunk: Chunk) -> None:
        job.collect(chunk)
        usable = ~failed(chunk.results["status"][0])
        rows = np.where(usable[:, None], chunk.splits.test, -1)
        places = chunk.numbers[:, None] // plan.folds * shape[1] + rows  # one index is quicker
        for name, array in kept.items():
            array.reshape(-1, *array.shape[2:])[places] = chunk.results[name][0]

    study.run([dataclasses.replace(job, collect=collect)])
    graded = study.cases.by_table_row(kept["posteriors"][:, :-1], np.nan) if posteriors else None
    result = CrossValidation(
        **vars(results.estimate(0)),
        posteriors=graded[0] if graded is not None and plan.repeats == 1 else graded,
        _predicted=kept["predictions"][:, :-1],
        _decided=kept[names[-1]][:, :-1],
        _cases=study.cases,
        data=data,
    )
    result.failures.warn()
    return result
