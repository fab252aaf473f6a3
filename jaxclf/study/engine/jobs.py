"""What a study asks of the engine, and what it gets back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxclf.study.engine.program import Scorer
from jaxclf.study.splits import Plan, Split


def rows_at(tree: Any, index: Any) -> Any:
    """The same rows of each array."""
    return jax.tree.map(lambda array: array[index], tree)


class Chunk(NamedTuple):
    """The results of some fits, as [candidates, splits, ...] arrays by name."""

    candidates: np.ndarray
    numbers: np.ndarray
    splits: Split
    results: dict[str, np.ndarray]

    def within(self, wanted: np.ndarray) -> Iterator["Chunk"]:
        """The parts of it that are marked in a table of all [candidates, splits]."""
        marks = wanted[self.candidates[:, None], self.numbers]
        if marks.all():
            yield self
            return
        for pattern in np.unique(marks[marks.any(axis=1)], axis=0):
            rows = np.all(marks == pattern, axis=1)
            results = rows_at(self.results, np.ix_(rows, pattern))
            yield Chunk(
                self.candidates[rows], self.numbers[pattern], rows_at(self.splits, pattern), results
            )


@dataclass(frozen=True)
class Job:
    """Every model on every split. `collect` gets each result once, in the calling thread.

    Attributes:
        choice: instead, each split gets the one model at this position, or none for -1.
            They all report as candidate 0.
    """

    models: Sequence[Any]
    plan: Plan
    scorer: Scorer
    collect: Callable[[Chunk], None]
    choice: np.ndarray | None = None

    def fits(self) -> np.ndarray:
        """[candidates, splits] marks on the fits that it asks for."""
        if self.choice is None:
            return np.ones((len(self.models), self.plan.count), bool)
        return self.choice[None] >= 0
