"""Studies of a quantizer without labels: its stability, and the choice of k."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import jax
import numpy as np

from jaxclf.backend import data_precision
from jaxclf.compose import final_batch, final_path
from jaxclf.core import failed
from jaxclf.data import Data
from jaxclf.fitting import checks, require_count
from jaxclf.numerics import Quantizer
from jaxclf.results import report
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study import searches
from jaxclf.study.engine import Chunk, Job
from jaxclf.study.inference import Estimate
from jaxclf.study.scoring import Codes
from jaxclf.study.study import Resources, Study
from jaxclf.theory.agreement import rand_index, silhouette_widths

_SILHOUETTE_ROWS = 5000


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Tabular):
    """How well fits on bootstrap replicates agree with the fit on the data.

    Attributes:
        indices: each replicate's adjusted Rand index over all the rows; NaN if its fit failed.
        labels: the classes of the live rows, under the fit on the data.
        criterion: W for that fit.
    """

    indices: np.ndarray
    labels: np.ndarray
    criterion: float
    provenance: Provenance

    @property
    def mean(self) -> float:
        """1 if the classes always come back, and near 0 if they are chance."""
        return float(np.ma.masked_invalid(self.indices).mean())

    def to_frame(self) -> Any:
        """A row for each replicate."""
        return to_frame({"adjusted_rand": self.indices}).rename_axis("replicate")

    def __repr__(self) -> str:
        low, high = np.nanquantile(self.indices, [0.05, 0.95])
        return (
            f"Adjusted Rand index {self.mean:.3f} over {len(self.indices)} replicates "
            f"(nine in ten from {low:.3f} to {high:.3f})"
        )


def _stabilities(study: Study, models: Sequence[Any], replicates: int) -> list[Stability]:
    require_count("The number of replicates", replicates, 1)
    if not isinstance(final := models[0].final, Quantizer):
        raise TypeError(f"{type(final).__name__} makes no classes. Use one such as KMeans.")
    live, indices = study.live, np.full((len(models), replicates + 1), np.nan)
    whole, criteria = np.zeros((len(models), len(live)), int), np.zeros(len(models))
    early: list[Any] = [[] for _ in models]

    def collect(chunk: Chunk) -> None:
        for (i, j), status in np.ndenumerate(chunk.results["status"]):
            model, number = chunk.candidates[i], chunk.numbers[j]
            due = [] if failed(status) else [(number, chunk.results["codes"][i, j])]
            if number == 0:
                whole[model] = chunk.results["codes"][i, j]
                criteria[model] = chunk.results["criterion"][i, j]
                due, early[model] = early[model], None
            if early[model] is not None:  # the fit on the data has not come yet
                early[model] += due
                continue
            for number, codes in due:
                indices[model, number] = rand_index(whole[model], codes, live.weight)

    study.run([Job(models, study.replicates(replicates), Codes(), collect)])
    whole = study.cases.by_table_row(whole, -1)[:, study.data.weight > 0]
    return [
        Stability(own[1:], labels, float(criterion), study.provenance)
        for own, labels, criterion in zip(indices, whole, criteria, strict=True)
    ]


def stability(
    model: Any, data: Data, replicates: int = 100, key: checks.Key = 0, **options: Unpack[Resources]
) -> Stability:
    """Refit a quantizer on bootstrap replicates, and compare the classes that each one finds."""
    study = Study(data, key, True, **options)
    return _stabilities(study, [study.bind(model)], replicates)[0]


@dataclass(frozen=True, repr=False, eq=False)
class ChoiceOfK(Tabular):
    """What speaks for each number of classes. In a pipeline, distances are the last stage's.

    Attributes:
        total: the inertia about the mean.
        silhouettes: the mean width, on at most 5000 random rows; NaN for one class.
        estimates: the held-out mean squared error of each k.
    """

    ks: list[int]
    total: float
    silhouettes: np.ndarray
    estimates: list[Estimate]
    stabilities: list[Stability]

    @property
    def provenance(self) -> Provenance:
        """The key, the versions and the hash of the data."""
        return self.estimates[0].provenance

    @property
    def criteria(self) -> np.ndarray:
        """W on all the rows."""
        return np.array([each.criterion for each in self.stabilities])

    @property
    def best(self) -> int:
        """The k with the widest silhouettes. W and the held-out error only fall as k grows."""
        return self.ks[int(np.argmax(np.nan_to_num(self.silhouettes, nan=-2)))]

    def _columns(self) -> dict[str, Any]:
        return {
            "k": self.ks,
            "criterion": self.criteria,
            "lost": self.criteria / (self.total or 1),
            "held_out_error": [each.error for each in self.estimates],
            "silhouette": self.silhouettes,
            "stability": [each.mean for each in self.stabilities],
        }

    def to_frame(self) -> Any:
        """A row for each k."""
        return to_frame(self._columns())

    def __repr__(self) -> str:
        rows = [["k", "criterion", "lost", "held-out error", "silhouette", "stability"]]
        for k, criterion, lost, *others in zip(*self._columns().values(), strict=True):
            rows.append(
                [k, report.number(criterion), report.percent(lost), *map(report.number, others)]
            )
        return f"{report.table(rows, '>')}\nThe silhouettes are widest at k = {self.best}."


def choose_k(
    model: Any,
    ks: Iterable[int],
    data: Data,
    splits: Any = None,
    key: checks.Key = 0,
    *,
    replicates: int = 20,
    **options: Unpack[Resources],
) -> ChoiceOfK:
    """The criterion, held-out error, silhouette and stability of each k, run side by side.

    Args:
        model: one with a `k`, such as `KMeans(2)`, or a pipeline that ends with it.
        splits: for the held-out error; by default `KFold(5)`.
    """
    study = Study(data, key, True, **options)
    path = final_path(checks.require_model(model)) + "k"
    ks = searches.listed_grid({"k": ks}, None)["k"]
    models = [study.bind(model.replace(**{path: k})) for k in ks]
    stabilities = _stabilities(study, models, replicates)
    estimates = study.estimates(models, study.plan(5 if splits is None else splits))
    x, weight = study.live.x, study.live.weight
    if model.final is not model:
        with data_precision():
            state = models[0].init(checks.as_key(study.seed), study.engine.batch)
            x = jax.device_get(final_batch(models[0], state, study.engine.batch).x)
    total = float(weight @ np.sum((x - np.average(x, 0, weight)) ** 2, axis=1))
    rows = np.sort(np.random.default_rng(study.seed).permutation(len(x))[:_SILHOUETTE_ROWS])
    own = np.searchsorted(np.flatnonzero(data.weight), study.cases.rows[rows])
    widths = silhouette_widths(x[rows], [each.labels[own] for each in stabilities], weight[rows])
    return ChoiceOfK(ks, total, np.average(widths, 1, weight[rows]), estimates, stabilities)
