"""Pictures of learning: histories, the perceptron's lines, and pruning."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxclf.data import Data, listed
from jaxclf.fitting import Fitted, require_fitted
from jaxclf.inspection.pruning import METHODS, Pruning
from jaxclf.plot import space, style
from jaxclf.theory.boundaries import boundary

_USUAL = ("loss", "validation_loss"), ("mistakes", "errors"), ("criterion",)
_MOST_LINES = 40


def history(fitted: Fitted, *names: str, label: Any = None, ax: Axes | None = None) -> Axes:
    """Entries of the history, pass by pass. Calling it again on the same axes adds curves.

    By default these are a network's training and validation loss, the perceptron's mistakes
    and errors, the errors of prototypes, or a quantizer's criterion.
    """
    entries = require_fitted(fitted).history
    numbers = entries.numbers()
    usual = (tuple(name for name in each if name in numbers) for each in _USUAL)
    names = names or next(filter(None, usual), ())
    if not names or not set(names) <= set(numbers):
        raise ValueError(f"Name some of the history's numbers: {listed(list(numbers))}.")
    clock = "epoch" if "epoch" in numbers else "step"
    ax = style.axes(ax, clock, ", ".join(names).replace("_", " "))
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    for name in names:
        start = int(name == "mistakes")  # there are none before the first epoch
        (line,) = ax.plot(numbers[clock][start:], numbers[name][start:], color=style.next_color(ax))
        parts = [name.replace("_", " ")] * (label is None or len(names) > 1)
        style.legend(ax, {", ".join(parts if label is None else [str(label), *parts]): line})
    return ax


def separating_lines(fitted: Fitted, data: Data, *, ax: Axes | None = None) -> Axes:
    """A linear rule's line on two columns at each epoch's end, and in black the one returned."""
    entries = require_fitted(fitted).history
    if getattr(fitted.model, "degree", None) != 1 or len(fitted.classes) != 2:
        raise ValueError("This picture needs a linear rule for two classes, such as Perceptron.")
    ax = space.points(fitted, data, ax)
    epochs = entries["epoch"]
    shades = ScalarMappable(Normalize(1, max(epochs[-1], 2)), "viridis")
    for i in np.unique(np.linspace(1, len(epochs) - 1, _MOST_LINES).round().astype(int)):
        then = fitted.with_weights(entries["weights"][i].ravel())
        line(then, ax, color=shades.to_rgba(epochs[i]), linewidth=0.9, alpha=0.8)
    bar = ax.figure.colorbar(shades, ax.inset_axes((1.04, 0, 0.03, 0.55)), label="epoch")
    bar.ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return line(fitted, ax, "returned", color="black", linewidth=2)


def line(fitted: Fitted, ax: Axes, label: Any = None, **pen: Any) -> Axes:
    """Lay a linear rule's line on two columns over the axes, which keep their limits."""
    plane, limits = boundary(fitted), {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    if not plane.is_linear or len(plane.gradient) != 2:
        raise ValueError("A line needs a linear rule on two columns.")
    if not plane.gradient.any():
        return ax
    foot = fitted.center - plane.value * plane.gradient / np.sum(plane.gradient**2)
    slope = -plane.gradient[0] / plane.gradient[1] if plane.gradient[1] else np.inf
    drawn = ax.axline(tuple(foot), slope=slope, **pen)
    ax.set(**limits)
    return ax if label is None else style.legend(ax, {label: drawn})


def pruning(result: Pruning, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Training (dashed) and test error against the weights pruned. A second call adds curves."""
    ax = style.axes(ax, f"weights pruned, of {result.total}", "error")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    name, color = METHODS[result.method] if label is None else label, style.next_color(ax)
    for part, errors, dashes in (
        ("training", result.errors, "--"),
        ("test", result.test_errors, "-"),
    ):
        if errors is not None:
            (curve,) = ax.plot(result.pruned, errors, dashes, color=color, marker=".")
            style.legend(ax, {f"{name}, {part}": curve})
    return ax
