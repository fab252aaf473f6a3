"""Whether a hyperplane separates two classes: a linear program, with a proof either way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.data import Data, listed
from jaxclf.fitting import checks
from jaxclf.linear.perceptron import Perceptron

_ROWS_AT_ONCE = 500


@dataclass(frozen=True, repr=False, eq=False)
class Separability:
    """The answer, as which it is true or false, and its certificate.

    Attributes:
        positive: the class with t = +1. All the others have t = -1.
        weights: if separable, [p + 1] with the bias last, such that t wᵀx ≥ 1 in every row.
        point: if not, [p] a point inside both sides' convex hulls.
        mixture: then also [n] shares, which sum to one on each side and average its rows
            to that point.
    """

    positive: Any
    weights: np.ndarray | None = None
    point: np.ndarray | None = None
    mixture: np.ndarray | None = None

    @property
    def separable(self) -> bool:
        """Whether there are separating weights."""
        return self.weights is not None

    def __bool__(self) -> bool:
        return self.separable

    def __repr__(self) -> str:
        proof: Any = self.weights if self else self.point
        values = ", ".join(f"{value:.6g}" for value in proof)
        if self:
            return f"Class {self.positive!r} is separable from the rest, by the weights ({values})"
        return f"Class {self.positive!r} is not separable: both convex hulls hold ({values})"


def separability(data: Data, positive: Any = None) -> Separability:
    """Test whether one class is linearly separable from the rest.

    Hulls that come within about 10⁻⁹ of the columns' ranges count as touching.

    Args:
        positive: the class. With two it may be left out, and is the second.

    >>> import jaxclf as jc
    >>> jc.separability(jc.Data([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]))
    Class 1 is not separable: both convex hulls hold (0.5, 0.5)
    """
    checks.require_two_classes(data)
    Perceptron().check(data.columns)
    classes, live = data.classes.tolist(), np.flatnonzero(data.weight)
    if positive is None and len(classes) > 2:
        raise ValueError(f"Name the class to separate from the rest: {listed(classes)}.")
    k = checks.class_index(positive, classes)
    x, t = data.x[live].astype(float), np.where(checks.require_labels(data)[live] == k, 1, -1)
    if t.max() < 0:
        raise ValueError(f"Class {classes[k]!r} has no rows. Name another.")
    origin, width = x.mean(axis=0), np.ptp(x, axis=0)
    scale = np.divide(1, width, out=np.zeros_like(width), where=width > 0)
    signed = t[:, None] * np.column_stack([(x - origin) * scale, np.ones(len(x))])
    # Few rows decide the answer, so the program starts small and adds those that are wrong.
    rows = np.concatenate([np.flatnonzero(t == side)[:_ROWS_AT_ONCE] for side in (1, -1)])
    while True:
        weights, margin, shares = _widest(signed[rows])
        margins = signed @ weights
        if margin <= 1e-9 or margins[rows].min() <= 0:
            mixture = np.zeros(len(data))
            mixture[live[rows]] = shares
            for side in 1, -1:
                mixture[live[t == side]] /= mixture[live[t == side]].sum()
            return Separability(classes[k], point=mixture[live] @ x / 2, mixture=mixture)
        if margins.min() > 0:
            slopes = weights[:-1] * scale
            weights = np.append(slopes, weights[-1] - slopes @ origin)
            return Separability(classes[k], weights=weights / margins.min())
        rows = np.union1d(rows, np.argsort(margins)[:_ROWS_AT_ONCE])


def _widest(signed: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """The w within ±1 that maximizes the least t wᵀx, that margin, and the rows' dual values."""
    from scipy.optimize import linprog

    n, size = signed.shape
    bounds = [(-1, 1)] * (size - 1) + [(None, None)] * 2  # the bias and the margin are free
    tight = {f"{side}_feasibility_tolerance": 1e-10 for side in ("primal", "dual")}
    program = np.append(np.zeros(size), -1), np.column_stack([-signed, np.ones(n)]), np.zeros(n)
    solution = linprog(*program, bounds=bounds, options=tight)
    if not solution.success:
        raise ValueError(f"The linear program was not solved: {solution.message}")
    return solution.x[:-1], solution.x[-1], np.maximum(-solution.ineqlin.marginals, 0)
