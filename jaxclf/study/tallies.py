"""The numbers that a study keeps from each fit, and its report of those that failed."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxclf.core.status import failed
from jaxclf.fitting.fitted import cause
from jaxclf.study.jobs import Chunk


class Table:
    """[candidates, splits] arrays that fill up with one number from each fit."""

    def __init__(self, candidates: int, splits: int) -> None:
        self._shape = candidates, splits
        self._arrays: dict[str, np.ndarray] = {}

    def collect(self, chunk: Chunk) -> None:
        """Keep the chunk's scalar results."""
        for name, values in chunk.results.items():
            if values.ndim == 2:
                if name not in self._arrays:
                    kind = float if values.dtype.kind == "f" else values.dtype
                    self._arrays[name] = np.zeros(self._shape, kind)
                self._arrays[name][chunk.candidates[:, None], chunk.numbers] = values

    def row(self, candidate: int, splits: slice = slice(None)) -> dict[str, Any]:
        """One candidate's results, by name."""
        return {name: values[candidate, splits] for name, values in self._arrays.items()}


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
