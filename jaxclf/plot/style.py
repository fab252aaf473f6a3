"""What all the pictures share: colors, axes, legends and text."""

from collections.abc import Mapping
from typing import Any

from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxclf.results.report import plain

# Okabe and Ito's palette, which readers with any common color blindness can tell apart.
_COLORS = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"
_MARKERS = "os^DvP<X>"


def color(index: int) -> str:
    """The color of the class with this index. Past eight classes the markers tell them apart."""
    return _COLORS[index % len(_COLORS)]


def next_color(ax: Axes) -> str:
    """The first color that no line on the axes has."""
    return color(len({str(line.get_color()) for line in ax.lines}))


def marker(index: int) -> str:
    """The marker of the class with this index."""
    return _MARKERS[index % len(_MARKERS)]


def text(value: Any) -> str:
    """Users' text, which matplotlib must not take for mathematics."""
    return plain(f"{value:g}" if isinstance(value, float) else value).replace("$", r"\$")


def axes(ax: Axes | None, xlabel: Any, ylabel: Any) -> Axes:
    """The given axes or new ones, with their names."""
    if ax is None:
        ax = plt.subplots(layout="constrained")[1]
    ax.set(xlabel=text(xlabel), ylabel=text(ylabel))
    return ax


def unshown_axes() -> Axes:
    """Axes on a figure that only goes to a file, and so needs no screen."""
    return Figure(layout="constrained").subplots()


def dots(ax: Axes, points: Any, size: float, colors: Any, **pen: Any) -> Any:
    """Draw [n, 2] points."""
    pen.setdefault("linewidths", 0)
    return ax.scatter(points[:, 0], points[:, 1], size, colors, **pen)


def legend(ax: Axes, entries: Mapping[Any, Any]) -> Axes:
    """Add entries to the legend, which stands beside the axes so that it hides nothing."""
    shown: dict[str, Any] = vars(ax).setdefault("_jaxclf_legend", {})
    for label, artist in entries.items():
        shown.setdefault(text(label), artist)
    box = ax.legend(
        list(shown.values()),
        [" "] * len(shown),  # some releases drop a label that begins with an underscore
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        ncols=1 + len(shown) // 16,
    )
    for item, label in zip(box.get_texts(), shown, strict=True):
        item.set_text(label)
    return ax
