"""What every study starts from, and how it reports failed fits."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxclf.core.decisions import Policy
from jaxclf.core.model import Classifier, Model
from jaxclf.core.status import failed
from jaxclf.fitting import checks
from jaxclf.fitting.data import Data
from jaxclf.fitting.fitted import cause
from jaxclf.fitting.stakes import Stakes
from jaxclf.study.engine import Chunk
from jaxclf.study.plans import Plan
from jaxclf.study.scorers import HeldOut
from jaxclf.study.splits import KFold, Splitter


def live_rows(data: Data) -> Data:
    """The rows of positive weight, of which there must be two classes."""
    checks.require_two_classes(data)
    return data if data.weight.all() else data[data.weight > 0]


def classifier(model: Model, data: Data, stakes: Stakes) -> Model:
    """A classifier that suits the data and can decide under the stakes."""
    model = checks.bind(model, data)
    if not isinstance(model.final, Classifier):
        name = type(model.final).__name__
        raise TypeError(f"{name} is not a classifier. End a Pipeline with one to measure errors.")
    stakes.policy(model)
    return model


def plan_of(splits: Splitter | None, data: Data, seed: np.ndarray) -> Plan:
    """The plan of some splits; by default ten stratified folds."""
    if not isinstance(splits, Splitter | None):
        raise TypeError(f"The splits must be a KFold, LeaveOneOut or HoldOut, not {splits!r}.")
    return (splits or KFold()).plan(data, seed)


def held_out_scorer(stakes: Stakes, live: Data, plan: Plan, **wanted: bool) -> HeldOut:
    """The scorer under these stakes, in which each class's test rows weigh as its prior."""
    policy = Policy(stakes.costs, stakes.priors)
    if stakes.priors is None:
        return HeldOut(policy, None, **wanted)
    tests = np.ones(len(live) + 1)
    if not (plan.partition or plan.draws):
        tests[:] = 0
        for number in range(plan.count):
            tests[plan.take(np.array([number])).test[0]] += 1
    sizes = np.bincount(checks.require_labels(live), live.weight * tests[:-1], len(live.classes))
    return HeldOut(policy, stakes.class_weights(sizes), **wanted)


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
                self._arrays[name][chunk.candidates, chunk.numbers[0] : chunk.numbers[-1] + 1] = (
                    values
                )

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
