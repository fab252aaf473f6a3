"""A host's score over all the folds of a repeat, whose answers arrive chunk by chunk."""

from collections import defaultdict
from typing import Any

import numpy as np

from jaxclf.core import failed
from jaxclf.data import Data
from jaxclf.study.engine import Chunk
from jaxclf.study.scoring.host_scores import Answered
from jaxclf.study.scoring.measures import Measure
from jaxclf.study.scoring.tallies import Table
from jaxclf.study.splits import Plan


def under_priors(rows: Answered, priors: np.ndarray | None) -> Answered:
    """With weights that give each class its prior, and keep their sum."""
    if priors is None:
        return rows
    shares = rows.weight * priors[rows.y] / np.bincount(rows.y, rows.weight)[rows.y]
    return rows._replace(weight=shares * rows.weight.sum() / shares.sum())


class Pools:
    """Scores each pool of splits once it is whole, and enters that for all of them in the table."""

    def __init__(self, measure: Measure, priors: Any, data: Data, plan: Plan, table: Table) -> None:
        self.measure, self.priors, self.data, self.table = measure, priors, data, table
        self.pool = plan.pools
        self.sizes = np.bincount(self.pool)
        self.waiting: dict[tuple[int, int], dict[int, Any]] = defaultdict(dict)

    def collect(self, chunk: Chunk) -> None:
        """Take a chunk that the table has. Training rows are scored fit by fit."""
        for part in ("", "training_") if "training_tested" in chunk.results else ("",):
            said = chunk.results[f"{part}{self.measure.needs}"]
            for j, number in enumerate(chunk.numbers.tolist()):
                y, weight = chunk.splits.labeled(j, self.data, training=bool(part))
                live = np.flatnonzero(weight)
                for i, candidate in enumerate(chunk.candidates.tolist()):
                    rows = Answered(y[live], said[i, j, live], weight[live], 0 * live + number)
                    own = {number: None if failed(chunk.results["status"][i, j]) else rows}
                    if part:
                        self._enter(part, candidate, own)
                    else:
                        self._gather(candidate, self.pool[number], own)

    def _gather(self, candidate: int, pool: int, own: dict[int, Any]) -> None:
        self.waiting[candidate, pool] |= own
        if len(self.waiting[candidate, pool]) == self.sizes[pool]:
            self._enter("", candidate, self.waiting.pop((candidate, pool)))

    def _enter(self, part: str, candidate: int, answers: dict[int, Any]) -> None:
        numbers, value = sorted(answers), np.nan
        if all(each is not None for each in answers.values()):
            rows = Answered(*map(np.concatenate, zip(*map(answers.get, numbers), strict=True)))
            value = self.measure.on_host(under_priors(rows, self.priors))  # type: ignore[misc]
        tested = self.table.column(f"{part}tested")[candidate, numbers]
        self.table.column(part + self.measure.total)[candidate, numbers] = value * tested
