"""Pictures of results: contributions, confusion matrices, comparisons and sweeps."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from jaxclf.inspection.discriminants import FisherScore
from jaxclf.plot import style
from jaxclf.study.comparison import Comparison
from jaxclf.study.inference import LEVEL, Estimate
from jaxclf.study.sweeps import Sweep

_MOST_NUMBERED = 12  # rows or columns of a matrix whose cells have room for numbers
_MOST_TICKS = 30


def _label(axis: Any, values: Any) -> None:
    """Name the positions 0, 1, ... along an axis."""
    labels, step = list(map(style.text, values)), 1 + len(values) // (_MOST_TICKS + 1)
    crowded = axis.axis_name == "x" and len(labels[::step]) * (max(map(len, labels)) - 1) > 24
    turn = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(range(0, len(labels), step), labels[::step], **turn)


def _color_bar(ax: Axes, image: Any, **options: Any) -> Any:
    return ax.figure.colorbar(image, ax.inset_axes((1.03, 0, 0.04, 1)), **options)


def name_measure(estimate: Estimate, axis: Any) -> None:
    """Name the axis that shows errors or costs."""
    axis.set_label_text(style.text(f"held-out {estimate.measure.name}"))
    if estimate.measure.is_rate:
        axis.set_major_formatter(PercentFormatter(1))


def contributions(score: FisherScore, x: Any, most: int = 12, *, ax: Axes | None = None) -> Axes:
    """What each variable adds to one row's Fisher score, in the color of the class it favors."""
    frame = score.contributions(x)
    if len(frame) != 1:
        raise ValueError(f"This picture explains one row, not {len(frame)}. Pick one, as data[3].")
    terms = frame.iloc[0].sort_values(key=abs, ascending=False)
    names, values = list(terms.index[:most]), list(terms.iloc[:most])
    if len(terms) > most:
        names, values = [*names, f"{len(terms) - most} others"], [*values, terms.iloc[most:].sum()]
    colors = [style.color(score.rule.classes.tolist().index(name)) for name in score.classes]
    ax = style.axes(ax, f"contribution to the score of {terms.sum():.3g}", "variable")
    ax.barh(range(len(values)), values, color=[colors[int(value < 0)] for value in values])
    ax.axvline(0, color="black", linewidth=0.8)
    _label(ax.yaxis, names)
    ax.set_ylim(len(values) - 0.5, -0.5)
    return style.legend(
        ax, {f"for {n}": Patch(color=c) for n, c in zip(score.classes, colors, strict=True)}
    )


def confusion(result: Any, *, ax: Axes | None = None) -> Axes:
    """The matrix of an evaluation, a cross-validation or a bootstrap, shaded by row."""
    table, cost_table = result.confusion, result.cost_table
    ax = style.axes(ax, "predicted class" if cost_table.costs is None else "action", "true class")
    sizes = table.sum(axis=1, keepdims=True)
    shares = table / np.where(sizes > 0, sizes, 1)
    image = ax.imshow(shares, "Greys", vmin=0, vmax=1, aspect="auto")
    _color_bar(ax, image, label="share of the true class", format=PercentFormatter(1))
    _label(ax.xaxis, cost_table.actions)
    _label(ax.yaxis, cost_table.classes)
    if max(table.shape) <= _MOST_NUMBERED:
        for (k, d), count in np.ndenumerate(table):
            shade = "white" if shares[k, d] > 0.55 else "black"
            shown = f"{count:.0f}" if count % 1 == 0 or count > 99 else f"{count:.2g}"
            ax.text(d, k, shown, ha="center", va="center", color=shade, fontsize="small")
    return ax


def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each model's held-out figure and 95% interval. Hollow ones are significantly worse."""
    ax, entries = style.axes(ax, "", "model"), {}
    name_measure(result.estimates[result.best], ax.xaxis)
    for row, (name, estimate) in enumerate(result.estimates.items()):
        worse = result.p_values.get(name, 1) < LEVEL
        ax.plot(estimate.interval, [row, row], color="black", linewidth=1.2)
        dot = ax.plot(
            estimate.score, row, "o", color="black", markerfacecolor="white" if worse else None
        )
        entries["worse than the best" if worse else "not shown worse"] = dot[0]
    if result.measure.total in ("wrong", "cost"):
        entries["ignoring x"] = ax.axvline(result.baseline, color="#999999", linestyle="--")
    _label(ax.yaxis, [*result.estimates, *(f"{name} (failed)" for name in result.failures)])
    ax.set_ylim(len(result.errors) - 0.5, -0.5)
    return style.legend(ax, entries)


def sweep(result: Sweep, *, ax: Axes | None = None) -> Axes:
    """A curve with its intervals over one hyperparameter, or a heat map over two."""
    tried = {name: [each[name] for each in result.candidates] for name in result.grid}
    varied = {
        name: values for name, values in tried.items() if values.count(values[0]) < len(values)
    }
    if len(varied) not in (1, 2):
        raise ValueError(
            f"This picture shows one or two hyperparameters that vary, not {len(varied)}."
        )
    if len(varied) == 2 and not result.is_grid:
        return _scatter(result, varied, ax)
    if len(varied) == 2:
        varied = {name: result.grid[name] for name in varied}
    (name, values), *second = varied.items()
    if second:
        ax = style.axes(ax, second[0][0], name)
        table = result.scores.reshape(len(values), -1)
        image = ax.imshow(table, "viridis", origin="lower", aspect="auto")
        name_measure(result.estimates[0], _color_bar(ax, image).ax.yaxis)
        _label(ax.xaxis, second[0][1])
        _label(ax.yaxis, values)
        row, column = divmod(result.best_index, table.shape[1])
        ax.plot(column, row, "*", color="white", markeredgecolor="black", markersize=16)
        return ax
    ax = style.axes(ax, name, "")
    x, _, entries = held_out_curve(ax, values, result.estimates)
    best = result.best_index
    (star,) = ax.plot(
        x[best], result.scores[best], "*", color="white", markeredgecolor="black", markersize=14
    )
    return style.legend(ax, entries | {"best": star})


def _scatter(result: Sweep, varied: dict[str, list[Any]], ax: Axes | None) -> Axes:
    """The candidates of a random search, shaded by their scores."""
    ax, places = style.axes(ax, *varied), []
    for axis, values in zip("xy", varied.values(), strict=True):
        numeric = all(type(value) in (int, float) for value in values)
        places.append(values if numeric else list(map(style.text, values)))
        if numeric and 0 < 50 * min(values) < max(values):
            ax.set(**{f"{axis}scale": "log"})
    dots = ax.scatter(places[0], places[1], c=result.scores)
    name_measure(result.estimates[0], _color_bar(ax, dots).ax.yaxis)
    best = (each[result.best_index] for each in places)
    ax.plot(
        *([value] for value in best), "*", color="white", markeredgecolor="black", markersize=16
    )
    return ax


def held_out_curve(
    ax: Axes, values: list[Any], estimates: list[Estimate]
) -> tuple[Any, Any, dict[str, Any]]:
    """Draw estimates over values. Gives their places, their order and the legend's entries."""
    name_measure(estimates[0], ax.yaxis)
    numeric = all(type(value) in (int, float) and np.isfinite(value) for value in values)
    x = np.array(values if numeric else range(len(values)), float)
    order = np.argsort(x)
    score, low, high = np.array([(each.score, *each.interval) for each in estimates])[order].T
    band = ax.fill_between(x[order], low, high, color="black", alpha=0.12, linewidth=0)
    (line,) = ax.plot(x[order], score, ".-", color="black")
    if not numeric:
        _label(ax.xaxis, values)
    elif x.min() > 0 and x.max() > 50 * x.min():
        ax.set_xscale("log")
    return x, order, {"held out": line, "95% interval": band}
