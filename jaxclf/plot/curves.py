"""Curves for one class against the rest: ROC, cost and calibration.

Each takes a fitted model or a law with test `data`, or the result of
`cross_validate(..., posteriors=True)`. The `positive` class is by default the last.
Calling one again on the same axes adds a curve, named by `label`.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxclf.core import Probabilistic
from jaxclf.data import Data
from jaxclf.fitting import checks
from jaxclf.plot import style
from jaxclf.study.cross_validation import CrossValidation
from jaxclf.theory.boundaries import rule_of

_DASHES = "-", "--", "-.", ":"


class _Sample:
    """The evidence for one class in each tested row, whether it is true, and its weight."""

    def __init__(self, source: Any, data: Data | None, positive: Any, probabilities: bool) -> None:
        if isinstance(source, CrossValidation):
            if source.posteriors is None:
                raise ValueError("This curve needs cross_validate(..., posteriors=True).")
            data, scores, probabilities = source.data, source.posteriors, True
        else:
            rule = rule_of(source)
            if data is None:
                raise ValueError("This curve needs test data beside the fitted model.")
            data = data.conform(rule.schema, rule.classes)
            probabilities |= isinstance(rule.model.final, Probabilistic)
            scores = rule.posterior(data) if probabilities else rule.scores(data)
        classes = data.classes.tolist()
        self.index = k = checks.class_index(positive, classes)
        self.name = classes[k]
        evidence = scores[..., k] - (0 if probabilities else np.delete(scores, k, -1).max(axis=-1))
        tested = ~np.isnan(evidence) & (data.weight > 0)
        rows = np.nonzero(tested)[-1]
        self.evidence, self.weight = evidence[tested], data.weight[rows]
        self.true = checks.require_labels(data)[rows] == k
        if self.true.all() or not self.true.any():
            raise ValueError(f"This curve needs test rows of class {self.name!r} and of another.")

    def rates(self) -> np.ndarray:
        """The false and the true positive rates, as the threshold falls."""
        rank = np.unique(-self.evidence, return_inverse=True)[1] + 1
        totals = np.array(
            [np.bincount(rank, self.weight * side) for side in (~self.true, self.true)]
        )
        return totals.cumsum(axis=1) / totals.sum(axis=1, keepdims=True)

    def draw(self, ax: Axes, x: Any, y: Any, label: Any, **pen: Any) -> Axes:
        """Draw a curve in the class's color, dashed otherwise than its earlier ones."""
        color = style.color(self.index)
        dashes = _DASHES[sum(line.get_color() == color for line in ax.lines) % len(_DASHES)]
        (line,) = ax.plot(x, y, color=color, linestyle=dashes, **pen)
        return style.legend(ax, {label: line})


def _guide(ax: Axes, x: Any, y: Any, label: str) -> None:
    style.legend(ax, {label: ax.plot(x, y, color="#999999", linewidth=0.8, zorder=1)[0]})


def roc(
    source: Any,
    data: Data | None = None,
    positive: Any = None,
    *,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The true against the false positive rate, with the area under the curve."""
    sample = _Sample(source, data, positive, probabilities=False)
    ax, (false, true) = style.axes(ax, "false positive rate", "true positive rate"), sample.rates()
    _guide(ax, [0, 1], [0, 1], "chance")
    name = sample.name if label is None else label
    return sample.draw(ax, false, true, f"{name}, area {np.trapezoid(true, false):.3f}")


def cost_curve(
    source: Any,
    data: Data | None = None,
    positive: Any = None,
    *,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Drummond and Holte's curve: the best threshold's cost, for all priors and costs.

    The horizontal axis is the positive class's share of prior × cost of an error. The
    threshold is chosen on the same rows, so the curve is a little optimistic.
    """
    sample = _Sample(source, data, positive, probabilities=False)
    ax = style.axes(ax, "positive class's share of prior × cost", "normalized mean cost")
    (false, true), shares = sample.rates(), np.linspace(0, 1, 201)
    _guide(ax, [0, 0.5, 1], [0, 0.5, 0], "ignoring x")
    least = [np.min(share * (1 - true) + (1 - share) * false) for share in shares]
    return sample.draw(ax, shares, least, sample.name if label is None else label)


def calibration(
    source: Any,
    data: Data | None = None,
    positive: Any = None,
    *,
    bins: int = 10,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """How often the class is true against its mean posterior, in equal bins of the latter."""
    sample = _Sample(source, data, positive, probabilities=True)
    ax = style.axes(ax, "mean posterior", "observed frequency")
    cell = np.minimum((sample.evidence * bins).astype(int), bins - 1)
    total, said, seen = (
        np.bincount(cell, sample.weight * v) for v in (1, sample.evidence, sample.true)
    )
    _guide(ax, [0, 1], [0, 1], "calibrated")
    x, y = (values[total > 0] / total[total > 0] for values in (said, seen))
    name = sample.name if label is None else label
    return sample.draw(ax, x, y, name, marker=style.marker(sample.index), markersize=4)
