"""Training and held-out error against the number of rows, or against a hyperparameter."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from jaxclf.fitting import checks, report
from jaxclf.fitting.checks import makes_codes
from jaxclf.fitting.data import Data
from jaxclf.fitting.frames import to_frame
from jaxclf.fitting.tabular import Tabular
from jaxclf.study import searches
from jaxclf.study.estimates import Estimate
from jaxclf.study.plans import Plan, Split, joined, random_words
from jaxclf.study.provenance import Provenance
from jaxclf.study.setting import Options, Study


@dataclass(frozen=True, repr=False, eq=False)
class Curve(Tabular):
    """Estimates at each value of something.

    Attributes:
        name, values: what varies.
        estimates: the held-out `Estimate` at each value.
    """

    name: str
    values: list[Any]
    estimates: list[Estimate]

    @property
    def provenance(self) -> Provenance:
        """The key, the versions and the hash of the data."""
        return self.estimates[0].provenance

    @property
    def held_out(self) -> np.ndarray:
        """The error, or the study's score, on the test rows; NaN where a fit failed."""
        return np.array([estimate.score for estimate in self.estimates])

    @property
    def training(self) -> np.ndarray:
        """The same on the rows that were learned."""
        return np.array([estimate.on_training_rows for estimate in self.estimates])

    def to_frame(self) -> Any:
        """A row for each value."""
        low, high = np.array([estimate.interval for estimate in self.estimates]).T
        figures = {"training": self.training, "held_out": self.held_out, "low": low, "high": high}
        return to_frame({self.name: self.values} | figures)

    def __repr__(self) -> str:
        measure = self.estimates[0].measure
        rows = [[self.name, "training", f"held-out {measure.name}", "95% interval"]]
        for value, each in zip(self.values, self.estimates, strict=True):
            figures = map(measure.show, (each.on_training_rows, each.score))
            shown = f"{value:g}" if isinstance(value, float) else value
            rows.append([shown, *figures, report.span(each.interval, measure.show)])
        failures = [f"\nWhere there is a dash, {e.failures}" for e in self.estimates if e.failures]
        return report.table(rows, ">") + "".join(failures[:1])


def validation_curve(
    model: Any,
    name: str,
    values: Iterable[Any],
    data: Data,
    splits: Any = None,
    key: checks.Key = 0,
    **options: Unpack[Options],
) -> Curve:
    """The training and the held-out error at each value of one hyperparameter."""
    study = Study(data, key, makes_codes(checks.require_model(model)), **options)
    values, plan = searches.listed_grid({name: values}, None)[name], study.plan(splits)
    models = [study.bind(model.replace(**{name: value})) for value in values]
    table = study.table(models, plan, study.scorer(plan, training=True))
    return Curve(name, values, [study.estimate(table.row(i), plan) for i in range(len(models))])


def learning_curve(
    model: Any,
    data: Data,
    sizes: Sequence[float] | np.ndarray = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0),
    splits: Any = None,
    key: checks.Key = 0,
    **options: Unpack[Options],
) -> Curve:
    """The training and the held-out error of fits on more and more of each training set.

    Each part is random, keeps the classes' shares, and holds the smaller parts.

    Args:
        sizes: whole numbers of rows, or shares of the smallest training set.
    """
    study = Study(data, key, makes_codes(model), **options)
    model, plan, live = study.bind(model), study.plan(splits), study.live
    order = _arrival(plan, live, study.seed)
    most = min(order(number).max() for number in range(plan.count)) + 1
    given = np.asarray(sizes)
    whole = given.dtype.kind in "iu"
    if (
        given.ndim != 1
        or not given.size
        or not np.all((given > 0) & (given <= (most if whole else 1)))
    ):
        raise ValueError(
            f"The sizes are shares from 0 to 1, or whole numbers up to {most}, the rows of the "
            f"smallest training set, not {sizes!r}."
        )
    rows = (given if whole else np.maximum(np.round(given * most), 1)).astype(int).tolist()
    plans = [_thinned(plan, live, size, order) for size in rows]
    table = study.table([model], joined(plans), study.scorer(plan, training=True))
    parts = (table.row(0, slice(i * plan.count, (i + 1) * plan.count)) for i in range(len(rows)))
    return Curve("rows", rows, list(map(study.estimate, parts, plans)))


def _arrival(plan: Plan, data: Data, seed: np.ndarray) -> Callable[[int], np.ndarray]:
    """For a split's number, [n] the order in which its training rows join; the others have -1."""
    y, n = data.labels, len(data)

    @functools.lru_cache(2**24 // n + 1)  # each size asks again
    def order(number: int) -> np.ndarray:
        rows = np.flatnonzero(plan.take(np.array([number])).training_counts(n))
        noise = random_words(np.append(seed, np.uint32(3)), number, 1, n)[0, rows] / 2.0**64
        rows, sizes = rows[np.argsort(y[rows] + noise)], np.bincount(y[rows])
        progress = (np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[y[rows]]) / sizes[y[rows]]
        place = np.full(n, -1, np.int32)
        place[rows[np.argsort(progress, kind="stable")]] = np.arange(len(rows))
        return place

    return order


def _thinned(plan: Plan, data: Data, size: int, order: Callable[[int], np.ndarray]) -> Plan:
    """The plan with so many rows of each training set."""

    def take(numbers: np.ndarray) -> Split:
        split, kept = plan.take(numbers), np.array(list(map(order, numbers.tolist()))) < size
        return Split(split.test, kept if split.counts is None else kept * split.counts)

    weight = (size + plan.width) * data.weight.mean()
    return dataclasses.replace(plan, take=take, partition=False, weight=weight)
