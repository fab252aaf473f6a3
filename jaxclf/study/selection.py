"""Forward and backward selection of variables, by cross-validation."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from jaxclf.compose import ColumnMask, Pipeline
from jaxclf.core import Model
from jaxclf.data import Data
from jaxclf.fitting import checks, require_count
from jaxclf.results import report
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study import nesting
from jaxclf.study.inference import Estimate, ranking
from jaxclf.study.splits import Plan, Split, as_splitter
from jaxclf.study.study import Options, Study


class Round(NamedTuple):
    """The column that a round added or removed (None at the start), and what that gave."""

    column: int | None
    mask: np.ndarray
    loss: float


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Tabular):
    """The variables chosen on all the rows, and the error of choosing so.

    Attributes:
        names: every column's name, or its index.
        rounds: the search on all the rows. Its errors are optimistic, since they steered it.
        mask: [p] marks on the columns chosen.
        model: the classifier behind that mask, not yet fitted. It takes all the columns.
        estimate: from outer folds, each of which ran the search on its training rows alone.
        frequencies: [p] the share of those folds that chose each column.
    """

    names: list[Any]
    rounds: list[Round]
    mask: np.ndarray
    model: Model
    estimate: Estimate
    frequencies: np.ndarray

    @property
    def selected(self) -> list[Any]:
        """The names of the columns chosen, in the table's order."""
        return [name for name, kept in zip(self.names, self.mask, strict=True) if kept]

    @property
    def error(self) -> float:
        """The error on the outer folds."""
        return self.estimate.error

    def _columns(self) -> dict[str, list[Any]]:
        return {
            "variable": [None if r.column is None else self.names[r.column] for r in self.rounds],
            "columns": [int(r.mask.sum()) for r in self.rounds],
            f"inner_{self.estimate.measure.column}": [
                self.estimate.measure.sign * r.loss for r in self.rounds
            ],
        }

    def to_frame(self) -> Any:
        """A row for each round."""
        return to_frame(self._columns())

    def __repr__(self) -> str:
        forward, show = self.rounds[0].column is not None, self.estimate.measure.show
        rows = [
            ["added" if forward else "removed", "columns", f"inner {self.estimate.measure.name}"]
        ]
        for name, count, cost in zip(*self._columns().values(), strict=True):
            rows.append(["-" if name is None else name, count, show(cost)])
        chosen = report.plain(", ".join(map(str, self.selected)))
        return f"{report.table(rows)}\nSelected: {chosen}\nOn outer folds: {self.estimate}"


def select_variables(
    model: Model,
    data: Data,
    splits: Any = None,
    key: checks.Key = 0,
    *,
    direction: str = "forward",
    most: int | None = None,
    patience: int = 3,
    outer: Any = None,
    **options: Unpack[Options],
) -> Selection:
    """Add or remove one column at a time, whichever gives the least held-out error.

    The subset with the least error is chosen, and among equals the smallest.

    Args:
        splits: judge the subsets; by default `KFold(5)`.
        direction: "forward" from no column, or "backward" from all.
        most: the most columns to choose.
        patience: stop after so many rounds that found nothing better.
        outer: estimate the error of the whole procedure; by default like `splits`.
        options: as for `cross_validate`.
    """
    if direction not in ("forward", "backward"):
        raise ValueError(f"The direction is 'forward' or 'backward', not {direction!r}.")
    study, splits = Study(data, key, **options), as_splitter(splits, 5)
    p, n = len(data.columns), len(study.live)
    most = p if most is None else most
    require_count("most", most, 1)
    require_count("The patience", patience, 1)
    model, folds = study.bind(model), study.plan(splits if outer is None else outer)
    scorer = study.scorer(folds, intervals=False)

    @functools.lru_cache(4096)  # the searches mostly try the same subsets
    def built(marks: bytes) -> Model:
        return Pipeline(select=ColumnMask(np.frombuffer(marks, bool).copy()), model=model)

    def behind(mask: np.ndarray) -> Model:
        return built(mask.tobytes())

    def search(plan: Plan) -> list[Round]:
        plan = plan.remembered()

        def losses_of(masks: np.ndarray) -> np.ndarray:
            models = list(map(behind, np.resize(masks, (p, p))))  # always p, for one program
            results = study.results(models, plan, scorer)
            return np.array([results.estimate(i).loss for i in range(len(masks))])

        return _search(losses_of, p, direction == "forward", most, patience)

    counts = folds.take(np.arange(folds.count)).training_counts(n)
    and_all = Split(counts=np.vstack([counts, np.ones(n, bool)]))
    searches = list(map(search, nesting.inner_plans(study, splits, and_all)))
    *masks, mask = (rounds[_best(rounds, most)].mask for rounds in searches)
    chosen = list(map(behind, masks))
    estimate = study.results(chosen, folds, None, np.arange(folds.count)).estimate(0)
    if np.isnan([each.loss for each in searches[-1]]).all():
        raise ValueError(f"The model failed on every subset. On outer folds, {estimate.failures}")
    estimate.failures.warn()
    names = list(data.names or range(p))
    return Selection(names, searches[-1], mask, behind(mask), estimate, np.mean(masks, axis=0))


def _search(
    losses_of: Callable[[np.ndarray], np.ndarray], p: int, forward: bool, most: int, patience: int
) -> list[Round]:
    mask = np.full(p, not forward)
    rounds = [] if forward else [Round(None, mask, losses_of(mask[None])[0])]
    while mask.sum() < min(most, p) if forward else mask.sum() > 1:
        columns = np.flatnonzero(mask != forward)
        masks = mask ^ (columns[:, None] == np.arange(p))
        costs = losses_of(masks)
        best = ranking(costs)[0]
        mask = masks[best]
        rounds.append(Round(int(columns[best]), mask, float(costs[best])))
        stale = len(rounds) - 1 - _best(rounds, most)
        if mask.sum() <= most and stale >= patience:
            break
    return rounds


def _best(rounds: list[Round], most: int) -> int:
    """The position of the least error within the limit; among equals, of the fewest columns."""
    sizes = np.array([each.mask.sum() for each in rounds])
    order = np.argsort(sizes)[: max(np.sum(sizes <= most), 1)]
    return int(order[ranking(np.array([rounds[i].loss for i in order]))[0]])
