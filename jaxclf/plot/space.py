"""Pictures in the space of the features: regions, densities and ellipses."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from jaxclf.data import Data
from jaxclf.fitting import Fitted, checks
from jaxclf.inspection.discriminants import gaussian_parameters
from jaxclf.plot import style
from jaxclf.theory.boundaries import rule_of, training_priors

_PIXELS = 400


def names(rule: Fitted, columns: int) -> tuple[str, ...]:
    """The names of a rule's columns, of which there must be so many."""
    if len(rule.center) != columns or any(rule.schema.levels):
        raise ValueError(
            f"This picture needs a rule on {columns} column{'s' * (columns > 1)} of numbers, and "
            f"this one has {len(rule.center)}. Fit it on the columns to be shown."
        )
    return rule.schema.names or (("x",) if columns == 1 else ("x0", "x1"))


def _span(values: np.ndarray) -> np.ndarray:
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.06 * (high - low) or 1
    return np.linspace(low - margin, high + margin, _PIXELS)


def _action_color(rule: Fitted, action: Any, index: int) -> str:
    classes = rule.classes.tolist()
    if action in classes:
        return style.color(classes.index(action))
    return ("#777777", *map(style.color, range(len(classes), len(classes) + 7)))[index % 8]


def borders(
    ax: Axes, rows: np.ndarray, choose: Any, color: str, linestyle: str
) -> tuple[Any, np.ndarray]:
    """Draw where `choose(points)` changes, around these rows. Gives the grid and its choices."""
    grid = np.meshgrid(*map(_span, rows.T))
    chosen = choose(np.stack(grid, axis=2).reshape(-1, 2)).reshape(_PIXELS, -1)
    for action in np.unique(chosen)[:-1]:  # each border once, from the side of the earlier action
        sides: Any = np.ma.array(chosen == action, mask=chosen < action, dtype=float)
        ax.contour(*grid, sides, [0.5], colors=color, linestyles=linestyle, linewidths=1.2)
    return grid, chosen


def decision_regions(
    source: Any,
    data: Data,
    costs: Any = None,
    priors: Any = None,
    *,
    outline: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The regions of a classifier on two columns, or of a law's Bayes rule, under the data.

    With `outline`, only their borders are drawn, dashed and with that name in the legend,
    to lay a second rule over a first.
    """
    rule = rule_of(source)
    checks.require_labels(data)
    ax, data = style.axes(ax, *names(rule, 2)), data.conform(rule.schema, rule.classes)
    actions = rule.actions(costs).tolist()
    pen: dict[str, Any] = {
        "color": "black" if outline else "#555555",
        "linestyle": "--" if outline else "-",
    }
    grid, chosen = borders(
        ax, data.x[data.weight > 0], lambda x: rule.decide(x, costs, priors), **pen
    )
    if outline:
        return style.legend(ax, {outline: Line2D([], [], **pen)})
    others = [action for action in actions if action not in rule.classes.tolist()]
    colors = [_action_color(rule, a, others.index(a) if a in others else 0) for a in actions]
    ax.imshow(
        chosen,
        ListedColormap(colors),
        extent=(*grid[0][0, [0, -1]], *grid[1][[0, -1], 0]),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        alpha=0.2,
        vmin=-0.5,
        vmax=len(actions) - 0.5,
    )
    points(rule, data, ax)
    return style.legend(ax, {a: Patch(color=colors[actions.index(a)], alpha=0.2) for a in others})


def points(rule: Fitted, data: Data, ax: Axes | None) -> Axes:
    """The live rows on a rule's two columns, by class."""
    checks.require_labels(data)
    ax, data = style.axes(ax, *names(rule, 2)), data.conform(rule.schema, rule.classes)
    for k, label in enumerate(rule.classes):
        x, y = data.x[(data.codes == k) & (data.weight > 0)].T
        dots = ax.scatter(x, y, 14, style.color(k), marker=style.marker(k), linewidths=0, zorder=3)
        style.legend(ax, {label: dots})
    return ax


def densities(
    source: Any, costs: Any = None, priors: Any = None, *, ax: Axes | None = None
) -> Axes:
    """π_k L_k(x) for Gaussian classes on one column, and the points where the decision changes."""
    rule = rule_of(source)
    ax = style.axes(ax, names(rule, 1)[0], "prior × density")
    (means, covariances) = gaussian_parameters(rule)
    weights = (
        training_priors(rule)
        if priors is None
        else checks.priors_in_order(priors, rule.classes.tolist())
    )
    mean, deviation = means[:, :1], np.sqrt(covariances[:, 0])
    x = np.unique(mean + deviation * np.linspace(-4, 4, 2001))
    x = x[~np.isnan(x)]
    curves = (
        weights[:, None]
        * np.exp(-(((x - mean) / deviation) ** 2) / 2)
        / deviation
        / np.sqrt(2 * np.pi)
    )
    entries = {}
    for k, label in enumerate(rule.classes):
        (entries[label],) = ax.plot(x, curves[k], color=style.color(k))
        ax.fill_between(x, curves[k], color=style.color(k), alpha=0.15, linewidth=0)
    for change in np.flatnonzero(np.diff(rule.decide(x, costs, priors))):
        entries["boundary"] = ax.axvline(
            x[change : change + 2].mean(), color="black", linestyle="--"
        )
    ax.set_ylim(bottom=0)
    return style.legend(ax, entries)


def ellipses(source: Any, level: float = 0.9, *, ax: Axes | None = None) -> Axes:
    """For Gaussian classes on two columns, the ellipses that hold the share `level` of each."""
    if not 0 < level < 1:
        raise ValueError(f"The level is a share between 0 and 1, not {level}.")
    rule = rule_of(source)
    ax, (means, covariances) = style.axes(ax, *names(rule, 2)), gaussian_parameters(rule)
    angle = np.linspace(0, 2 * np.pi, 200)
    circle = np.sqrt(-2 * np.log(1 - level)) * np.stack([np.cos(angle), np.sin(angle)])
    entries = {}
    for k in np.flatnonzero(~np.isnan(means[:, 0])).tolist():
        variances, directions = np.linalg.eigh(covariances[k])
        curve = means[k, :, None] + directions * np.sqrt(np.maximum(variances, 0)) @ circle
        (entries[rule.classes[k]],) = ax.plot(*curve, color=style.color(k), linewidth=2)
        ax.plot(*means[k], style.marker(k), color=style.color(k), markeredgecolor="black")
    return style.legend(ax, entries)
