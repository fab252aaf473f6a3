"""Pictures of codebooks: centers on the move, prototypes, maps, and the choice of k."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxclf.data import Data
from jaxclf.fitting import Fitted, require_fitted
from jaxclf.inspection import maps
from jaxclf.plot import space, style
from jaxclf.study.clusters import ChoiceOfK

_OUTLINED = {"edgecolors": "black", "linewidths": 1, "zorder": 4}


def _stars(ax: Axes, centers: np.ndarray, colors: list[str]) -> Any:
    style.dots(ax, centers, 190, colors, marker="*", **_OUTLINED)
    return Line2D(
        [], [], color="black", marker="*", linestyle="", markerfacecolor="white", markersize=12
    )


def _in_data_units(fitted: Fitted, centers: Any = None) -> np.ndarray:
    """The fit's centers, or others in their place, taken back through any scalers."""
    now = fitted.final_state.centers
    return fitted.undone(now if centers is None else centers)


def trajectories(fitted: Fitted, data: Data, *, ax: Axes | None = None) -> Axes:
    """On two columns: the classes, the hyperplanes between them, and the centers.

    A model with `history=True` also shows each center's path from its start.
    """
    ax = style.axes(ax, *space.names(require_fitted(fitted), 2))
    rows = fitted.rows(data[data.weight > 0])
    codes, centers = fitted.encode(rows), _in_data_units(fitted)
    paths = centers[None]
    if fitted.final_state.history is not None:
        past = fitted.history["centers"]
        paths = _in_data_units(fitted, past.reshape(-1, past.shape[-1])).reshape(len(past), -1, 2)
    style.dots(ax, rows, 9, list(map(style.color, codes)), alpha=0.6)
    space.borders(ax, np.vstack([rows, *paths]), fitted.encode, color="#555555", linestyle="-")
    entries: dict[str, Any] = {"border": Line2D([], [], color="#555555")}
    if len(paths) > 1:
        entries["path"] = ax.plot(*paths.transpose(2, 0, 1), ".-", color="black", linewidth=1)[0]
        entries["start"] = style.dots(ax, paths[0], 50, "white", **_OUTLINED)
    colors = list(map(style.color, range(len(centers))))
    entries["center"] = _stars(ax, centers, colors)
    return style.legend(ax, entries)


def prototypes(fitted: Fitted, data: Data, *, ax: Axes | None = None) -> Axes:
    """The prototypes of `LVQ` or a relative, on their decision regions."""
    state = require_fitted(fitted).final_state
    if not hasattr(state, "labels"):
        raise TypeError("This picture needs prototypes with classes. Fit LVQ, GLVQ or GMLVQ.")
    ax = space.decision_regions(fitted, data, ax=ax)
    centers = _in_data_units(fitted)[state.placed]
    colors = list(map(style.color, state.labels[state.placed]))
    stars = _stars(ax, centers, colors)
    return style.legend(ax, {"prototype": stars})


def map_grid(
    fitted: Fitted, data: Data, epoch: int | None = None, *, ax: Axes | None = None
) -> Axes:
    """A map's units and their links, among rows on two columns; with a history, at any `epoch`."""
    model, centers = maps.map_of(fitted)
    if epoch is not None:
        centers = fitted.history["centers"][np.abs(fitted.history["epoch"] - epoch).argmin()]
    ax, centers = style.axes(ax, *space.names(fitted, 2)), _in_data_units(fitted, centers)
    style.dots(ax, fitted.rows(data[data.weight > 0]), 6, style.color(4))
    ax.add_collection(
        LineCollection(list(centers[maps.links(model)]), color="black", linewidth=0.8)
    )
    ax.plot(*centers.T, ".", color="black", markersize=4)
    return ax


def u_matrix(fitted: Fitted, data: Data | None = None, *, ax: Axes | None = None) -> Axes:
    """A map's U-matrix. With labeled data, each unit is marked with its commonest class."""
    model, _ = maps.map_of(fitted)
    ax = style.axes(ax, "column of the grid", "row of the grid")
    sides = 6 if model.grid == "hexagonal" else 4
    angles = 2 * np.pi * (np.arange(sides) + 0.5) / sides
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))
    cells = PolyCollection(
        list(model.positions[:, None] + corners), array=maps.u_matrix(fitted).ravel(), cmap="Greys"
    )
    ax.add_collection(cells)
    ax.autoscale()
    ax.set(aspect="equal", xticks=[], yticks=[], ylim=sorted(ax.get_ylim(), reverse=True))
    ax.figure.colorbar(
        cells, ax.inset_axes((1.04, 0, 0.03, 0.5)), label="mean distance to neighbors"
    )
    if data is not None and data.codes is not None:
        counts = np.zeros((model.units, len(data.classes)))
        np.add.at(counts, (fitted.encode(data), data.codes), data.weight)
        for k, label in enumerate(data.classes):
            x, y = model.positions[(counts.argmax(axis=1) == k) & counts.any(axis=1)].T
            style.legend(
                ax,
                {
                    label: ax.scatter(
                        x,
                        y,
                        30,
                        style.color(k),
                        marker=style.marker(k),
                        edgecolors="white",
                        linewidths=0.5,
                    )
                },
            )
    return ax


def choice_of_k(result: ChoiceOfK, *, ax: Axes | None = None) -> Axes:
    """The criterion by k, as the share of the inertia lost, with silhouettes and stability."""
    ax, frame = style.axes(ax, "k", "share, or index"), result.to_frame().sort_values("k")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    for name, label in ("lost", "criterion / total"), ("silhouette",) * 2, ("stability",) * 2:
        (line,) = ax.plot(frame["k"], frame[name], ".-", color=style.next_color(ax))
        style.legend(ax, {label: line})
    return ax
