"""What a study ranks by: the error, a cost, another score, or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.fitting import report
from jaxclf.fitting.cells import listed
from jaxclf.fitting.data import Data
from jaxclf.fitting.stakes import Stakes
from jaxclf.study.jobs import Chunk


@dataclass(frozen=True)
class Score:
    """A score of your own, computed on the host for each test set.

    Attributes:
        function: of the true labels and the predicted ones, as scikit-learn's metrics are.
            If the rows have weights, it gets them as `sample_weight`.
        posteriors: give it the [n, K] posteriors instead, in the order of the sorted classes.
        higher_is_better: False for a loss.
    """

    function: Callable[..., float]
    posteriors: bool = False
    higher_is_better: bool = True


@dataclass(frozen=True)
class Measure:
    """A mean over test rows.

    Attributes:
        total: the name of its weighted sum among a fit's results.
        sign: 1 if less is better, else -1.
        needs: what the compiled program must give for it.
        on_host: a test set's value, from its class indices, that result, its weights and
            the data, if the program does not add it up.
    """

    name: str
    total: str
    least: float = 0
    most: float = np.inf
    sign: int = 1
    needs: str | None = None
    on_host: Callable[[np.ndarray, np.ndarray, np.ndarray, Data], float] | None = None

    def show(self, value: float) -> str:
        """A value, as text."""
        return report.percent(value) if self.is_rate else report.number(value)

    @property
    def is_rate(self) -> bool:
        """Whether it reads as a percentage."""
        return self.name in ("error", "balanced error")

    @property
    def column(self) -> str:
        """Its name in a frame."""
        return self.name.lower().replace(" ", "_")

    @property
    def needs_posteriors(self) -> bool:
        """Whether a model must have them."""
        return self.needs in ("posteriors", "brier", "log_loss")

    def completed(self, chunk: Chunk, data: Data) -> Chunk:
        """The chunk, with the totals that are found on the host."""
        if self.on_host is None:
            return chunk
        results, usable = dict(chunk.results), chunk.results["status"] <= 1
        for part in ("", "training_") if "training_tested" in results else ("",):
            said, values = results[f"{part}{self.needs}"], np.full(usable.shape, np.nan)
            for j in range(len(chunk.numbers)):
                y, weight = chunk.splits.judged(j, data, training=bool(part))
                live = weight > 0
                for i in np.flatnonzero(usable[:, j]):
                    values[i, j] = self.on_host(y[live], said[i, j][live], weight[live], data)
            results[part + self.total] = values * results[f"{part}tested"]
        return chunk._replace(results=results)


def roc_area(y: np.ndarray, evidence: np.ndarray, weight: np.ndarray, data: Data) -> float:
    """The chance that a row of a class has more evidence for it than another row, by class."""
    if len(present := np.unique(y)) < 2:
        raise ValueError(
            "The ROC area needs two classes in each test set. Use fewer, stratified folds."
        )
    areas = []
    for k in present[1:] if len(data.classes) == 2 else present:
        rank = np.unique(evidence[:, k], return_inverse=True)[1]
        own, rest = (np.bincount(rank, weight * side) for side in (y == k, y != k))
        areas.append(own @ (np.cumsum(rest) - rest / 2) / (own.sum() * rest.sum()))
    return float(np.mean(areas))


ERROR = Measure("error", "wrong", most=1)
SQUARED_ERROR = Measure("squared error", "wrong")
_NAMED = {
    "error": ERROR,
    "balanced_error": Measure("balanced error", "balanced", most=1, needs="balanced"),
    "brier": Measure("Brier score", "brier", most=2, needs="brier"),
    "log_loss": Measure("log loss", "log_loss", needs="log_loss"),
    "roc_area": Measure("ROC area", "score", 0, 1, -1, "evidence", roc_area),
}


def measure_of(score: Any, stakes: Stakes) -> Measure:
    """From a study's `score`: a name, a `Score`, or a function of which more is better."""
    if score is None:
        least, most = float(stakes.losses.min()), float(stakes.losses.max())
        return ERROR if stakes.costs is None else Measure("cost", "cost", least, most)
    if isinstance(score, str) and score in _NAMED:
        return _NAMED[score]
    own = Score(score) if callable(score) else score
    if not isinstance(own, Score):
        raise ValueError(f"The score is {listed(list(_NAMED))} or a function, not {score!r}.")

    def on_host(y: np.ndarray, said: np.ndarray, weight: np.ndarray, data: Data) -> float:
        weighted = {} if np.all(weight == 1) else {"sample_weight": weight}
        return own.function(
            data.classes[y], said if own.posteriors else data.classes[said], **weighted
        )

    name = getattr(own.function, "__name__", "score").replace("<lambda>", "score")
    needs = "posteriors" if own.posteriors else "predictions"
    return Measure(
        name, "score", -np.inf, np.inf, -1 if own.higher_is_better else 1, needs, on_host
    )
