"""What a study ranks by: the error, a cost, another score, or the user's own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.data import listed
from jaxclf.fitting import CostTable
from jaxclf.results import report
from jaxclf.study.scoring.host_scores import HostScore, OwnScore, RocArea, Score


@dataclass(frozen=True)
class Measure:
    """A figure of the test rows.

    Attributes:
        total: the name of its weighted sum among a fit's results.
        sign: 1 if less is better, else -1.
        needs: what the compiled program must give for it.
        on_host: what computes it from that result, if the program does not add it up.
    """

    name: str
    total: str
    least: float = 0
    most: float = np.inf
    sign: int = 1
    needs: str | None = None
    on_host: HostScore | None = None

    def show(self, value: float) -> str:
        """A value, as text."""
        return report.percent(value) if self.is_rate else report.number(value)

    def unsigned(self, losses: tuple[float, float]) -> tuple[float, float]:
        """An interval of the loss, as one of the score."""
        return losses if self.sign > 0 else (0 - losses[1], 0 - losses[0])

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


ERROR = Measure("error", "wrong", most=1)
COST = Measure("cost", "cost", -np.inf)
SQUARED_ERROR = Measure("squared error", "wrong")
_NAMED = {
    "error": ERROR,
    "balanced_error": Measure("balanced error", "balanced", most=1, needs="balanced"),
    "brier": Measure("Brier score", "brier", most=2, needs="brier"),
    "log_loss": Measure("log loss", "log_loss", needs="log_loss"),
    "roc_area": Measure("ROC area", "score", 0, 1, -1, "evidence", RocArea()),
}


def measure_of(score: Any, cost_table: CostTable) -> Measure:
    """From a study's `score`: a name, a `Score`, or a function."""
    if score is None:
        return ERROR if cost_table.costs is None else COST
    if isinstance(score, str) and score in _NAMED:
        if score == "balanced_error" and np.isnan(cost_table.mistakes).any():
            raise ValueError(
                "The balanced error counts wrong classes, and these costs' actions are not the "
                "classes. Give equal priors instead, and rank by the cost."
            )
        return _NAMED[score]
    given = Score(score) if callable(score) else score
    if not isinstance(given, Score):
        raise ValueError(f"The score is {listed(list(_NAMED))} or a function, not {score!r}.")
    own = OwnScore(given, cost_table)
    labels = "predictions" if cost_table.costs is None else "decisions"
    needs = "posteriors" if own.posteriors else labels
    return Measure(own.name, "score", -np.inf, np.inf, -1 if own.higher else 1, needs, own)
