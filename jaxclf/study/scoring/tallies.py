"""The numbers that a study keeps from each fit, and its report of those that failed."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxclf.core import failed
from jaxclf.fitting import cause
from jaxclf.study.engine import Chunk


class Table:
    """[candidates, splits] arrays that fill up with one number from each fit.

    It also keeps the results so `named` that have an entry for each test row, if they have `room`.
    """

    def __init__(
        self, candidates: int, splits: int, named: Sequence[str] = (), room: float = 0
    ) -> None:
        self._shape, self._named, self._room = (candidates, splits), named, room
        self._arrays: dict[str, np.ndarray] = {}
        self._answers: dict[str, np.ndarray] = {}
        self._answered = np.zeros(self._shape, bool)

    def column(self, name: str, kind: Any = float) -> np.ndarray:
        """The array of that name."""
        if name not in self._arrays:
            self._arrays[name] = np.zeros(self._shape, kind)
        return self._arrays[name]

    def collect(self, chunk: Chunk) -> None:
        """Keep the chunk's results."""
        place = chunk.candidates[:, None], chunk.numbers
        for name, values in chunk.results.items():
            if values.ndim == 2:
                self.column(name, float if values.dtype.kind == "f" else values.dtype)[place] = (
                    values
                )
        if not self._named or not all(name in chunk.results for name in self._named):
            return
        answers = {name: chunk.results[name] for name in self._named}
        if sum(each[0, 0].nbytes for each in answers.values()) * self._answered.size <= self._room:
            for name, values in answers.items():
                if name not in self._answers:
                    self._answers[name] = np.empty(self._shape + values.shape[2:], values.dtype)
                self._answers[name][place] = values
            self._answered[place] = True

    def row(self, candidate: int, splits: slice = slice(None)) -> dict[str, Any]:
        """One candidate's results, by name."""
        return {name: values[candidate, splits] for name, values in self._arrays.items()}

    def answers(self, candidate: int, splits: slice) -> dict[str, np.ndarray] | None:
        """Its results for each test row, if they were kept."""
        kept = self._answered[candidate, splits].all()
        return {n: each[candidate, splits] for n, each in self._answers.items()} if kept else None


@dataclass(frozen=True)
class Failures:
    """How many of some fits failed, and the commonest cause. It is false if none did."""

    count: int
    fits: int
    cause: str = ""

    @classmethod
    def among(cls, status: np.ndarray, culprit: np.ndarray, classes: np.ndarray) -> Self:
        """From each fit's status and culprit."""
        bad = failed(status)
        if not bad.any():
            return cls(0, len(status))
        kinds, counts = np.unique([status[bad], culprit[bad]], axis=1, return_counts=True)
        code, at_fault = kinds[:, counts.argmax()]
        return cls(int(bad.sum()), len(status), cause(code, at_fault, classes))

    def warn(self) -> None:
        """Tell the caller of a study, if any fit failed."""
        if self:
            warnings.warn(str(self), RuntimeWarning, stacklevel=3)

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return f"{self.count} of {self.fits} fits failed" + (f": {self.cause}." if self else ".")
