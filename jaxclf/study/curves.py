"""Training and held-out error against the number of rows, or against a hyperparameter."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import jax
import numpy as np

from jaxclf.data import Cases, Data, first_members, with_note
from jaxclf.fitting import checks, makes_codes
from jaxclf.results import report
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study import searches
from jaxclf.study.engine import rows_at
from jaxclf.study.inference import Estimate
from jaxclf.study.splits import Plan, Split, joined, random_words
from jaxclf.study.study import Options, Study

_BLOCK_CELLS = 2**16  # rows times splits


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
        return with_note(report.table(rows, ">") + "".join(failures[:1]), self.estimates[0].copies)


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
    results = study.results(models, plan, study.scorer(plan, training=True))
    return Curve(name, values, [results.estimate(i) for i in range(len(models))])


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
        sizes: whole numbers of cases, or shares of the smallest training set.
    """
    study = Study(data, key, makes_codes(model), **options)
    model, plan, live = study.bind(model), study.plan(splits), study.live
    arrivals = _arrivals(plan, study.cases, study.seed)
    blocks = plan.count * len(live) // _BLOCK_CELLS
    parts = np.array_split(np.arange(plan.count), min(blocks + 1, plan.count))
    most = min(arrivals(numbers)[1].max(axis=1).min() for numbers in parts) + 1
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
    plans = [_thinned(plan, live, size, arrivals) for size in rows]
    results = study.results([model], joined(plans), study.scorer(plan, training=True))
    found = [results.estimate(0, each, i * plan.count) for i, each in enumerate(plans)]
    return Curve("rows", rows, found)


Arrivals = Callable[[np.ndarray], tuple[Split, np.ndarray]]
"""Some splits, and [splits, n] the order in which their training rows join; the others have -1."""


def _arrivals(plan: Plan, cases: Cases, seed: np.ndarray) -> Arrivals:
    data, case = cases.live, cases.case if plan.groups is None else None
    n, k, size = len(data), max(len(data.classes), 1), _BLOCK_CELLS // len(data) + 1
    leaders = slice(None) if case is None else first_members(case)  # copies join together

    @functools.lru_cache(2**24 // (n * size) + 1)  # each size asks again
    def block(first: int) -> tuple[Split, np.ndarray]:
        splits = plan.take(np.arange(first, min(first + size, plan.count)))
        y = np.where(splits.training_counts(n) > 0, data.labels, k)[:, leaders]
        noise = random_words(np.append(seed, np.uint32(3)), first, *y.shape) / 2.0**64
        places = np.empty(y.shape, np.int32)
        for place, own, rows in zip(places, y, np.argsort(y + noise), strict=True):
            sizes = np.bincount(own, minlength=k + 1)[:k]
            start, whole = (np.repeat(each, sizes) for each in (sizes.cumsum() - sizes, sizes))
            turn = np.arange(len(start))
            place[:] = -1
            place[rows[np.argsort((turn - start) / whole, kind="stable")]] = turn
        return splits, places if case is None else places[:, case]

    def take(numbers: np.ndarray) -> tuple[Split, np.ndarray]:
        firsts = numbers // size * size
        parts = (
            rows_at(block(first), numbers[firsts == first] - first) for first in np.unique(firsts)
        )
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    return take


def _thinned(plan: Plan, data: Data, size: int, arrivals: Arrivals) -> Plan:
    """The plan with so many rows of each training set."""

    def take(numbers: np.ndarray) -> Split:
        split, places = arrivals(numbers)
        kept = places < size
        return Split(split.test, kept if split.counts is None else kept * split.counts)

    weight = (size + plan.width) * data.weight.mean()
    return dataclasses.replace(plan, take=take, partition=False, weight=weight)
