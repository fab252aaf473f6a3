"""The true risk of a rule under a known law."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jaxclf.core import charge, class_risk, mean_risk
from jaxclf.fitting import CostTable

Decide = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Risk:
    """A rule's error, or its mean cost. `float(risk)` is its `value`.

    Attributes:
        rates: [K, D] P(action | class).
        samples: [K] the draws behind each class's rates, or None if they are exact.
    """

    cost_table: CostTable
    priors: np.ndarray
    rates: np.ndarray
    samples: np.ndarray | None = None

    @property
    def exact(self) -> bool:
        """Whether it was computed rather than simulated."""
        return self.samples is None

    @property
    def class_risk(self) -> np.ndarray:
        """[K] R(k), the mean cost within each class."""
        return class_risk(self.rates, self.cost_table.losses)

    @property
    def value(self) -> float:
        """The mean risk, Σ π_k R(k)."""
        return float(mean_risk(self.rates, self.cost_table.losses, self.priors))

    @property
    def standard_error(self) -> float:
        """That of the simulation, in which each class is sampled by itself; 0 if exact."""
        if self.samples is None or np.isinf(self.value):
            return 0.0
        weighted = charge(self.priors[:, None], self.cost_table.losses)
        departures = weighted - class_risk(self.rates, weighted)[:, None]
        return float(np.sqrt(np.sum(class_risk(self.rates, departures**2) / (self.samples - 1))))

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        how = "exact" if self.exact else f"standard error {self.standard_error:.2g}"
        return f"{self.value:.6g} ({how})"


def rates_on_a_line(
    decide: Decide, means: np.ndarray, deviations: np.ndarray, actions: int
) -> np.ndarray:
    """[K, D] P(action | class) for normal classes on a line, and any rule.

    The points where the action changes are bracketed on a grid of 1/400 of each class's
    deviation and then bisected, so only a region narrower than that can be missed.
    """
    from scipy.special import ndtr

    grid = np.unique(means[:, None] + deviations[:, None] * np.linspace(-10, 10, 8001))
    chosen = decide(grid)
    changes = np.flatnonzero(chosen[1:] != chosen[:-1])
    low, high = grid[changes], grid[changes + 1]
    for _ in range(45 if len(changes) else 0):
        middle = (low + high) / 2
        same = decide(middle) == chosen[changes]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    z = (np.concatenate([[-np.inf], high, [np.inf]]) - means[:, None]) / deviations[:, None]
    # Each stretch is measured from its nearer tail, where the probabilities keep their digits.
    mass = np.where(z[:, :-1] > 0, -np.diff(ndtr(-z)), np.diff(ndtr(z)))
    mass[mass < 1e-250] = 0  # there the posteriors have underflowed too
    return mass @ np.eye(actions)[chosen[np.append(0, changes + 1)]]
