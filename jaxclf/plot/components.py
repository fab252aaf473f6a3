"""Pictures of components: axes, spectra, convergence, and compressed images."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxclf.data import Data
from jaxclf.fitting import Fitted
from jaxclf.inspection import spectra
from jaxclf.io.images import Compression
from jaxclf.plot import space, style


def principal_axes(fitted: Fitted, data: Data, *, ax: Axes | None = None) -> Axes:
    """Rows on two columns, with each axis drawn to two standard deviations either way."""
    state, ax = spectra.components_of(fitted), style.axes(ax, *space.names(fitted, 2))
    style.dots(ax, fitted.rows(data[data.weight > 0]), 12, "#777777")
    for i, reach in enumerate(2 * np.sqrt(state.variances)[:, None] * state.components):
        ends = fitted.undone(state.mean + np.array([-reach, reach]))
        style.legend(ax, {f"PC{i + 1}": ax.plot(*ends.T, color=style.color(i), linewidth=2)[0]})
    ax.set_aspect("equal" if fitted.model.final is fitted.model else "auto", "datalim")
    return ax


def spectrum(fitted: Fitted, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance, and their running sum."""
    frame, ax = spectra.spectrum(fitted), style.axes(ax, "component", "share of the variance")
    numbers = np.arange(1, len(frame) + 1)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    bars = ax.bar(numbers, frame["share"], color=style.color(0))
    (line,) = ax.plot(numbers, frame["cumulative"], ".-", color="black")
    return style.legend(ax, {"share": bars, "cumulative": line})


def convergence(result: spectra.Diagnostics, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """Each output's angle to its exact axis, step by step; with a `label`, only the largest."""
    if result.history is None:
        raise ValueError("This picture needs a history. Fit the rule with history=True.")
    ax = style.axes(ax, "step", "angle to the exact axis, degrees")
    angles = result.history["angles"]
    ax.set_yscale("log")
    each = {f"PC{i + 1}": values for i, values in enumerate(angles.T)}
    for name, values in (each if label is None else {label: angles.max(axis=1)}).items():
        style.legend(
            ax, {name: ax.plot(result.history["step"], values, color=style.next_color(ax))[0]}
        )
    return ax


def _show(
    ax: Axes | None, panels: Any, across: int, xlabel: str, ylabel: str, **shading: Any
) -> Axes:
    """Grey or color images of one shape, side by side in reading order."""
    height, width, *colors = panels[0].shape
    gap, down = max(width // 40, 1), -(-len(panels) // across)
    sheet = np.full(
        (down * (height + gap) - gap, across * (width + gap) - gap, *colors),
        1.0 if colors else np.nan,
    )
    for i, panel in enumerate(panels):
        top, left = i // across * (height + gap), i % across * (width + gap)
        sheet[top : top + height, left : left + width] = panel
    ax = style.axes(ax, xlabel, ylabel)
    ax.imshow(sheet, "gray", **shading)
    ax.set(xticks=[], yticks=[], frame_on=False)
    return ax


def _stretched(images: np.ndarray) -> np.ndarray:
    """Each image from 0 to 1, but for its most extreme values."""
    low, high = np.quantile(images, [0.005, 0.995], axis=(1, 2), keepdims=True)
    return np.clip((images - low) / np.where(high > low, high - low, 1), 0, 1)


def _across(count: int) -> int:
    return count if count <= 4 else math.ceil(math.sqrt(1.5 * count))


def basis_images(result: Compression, *, ax: Axes | None = None) -> Axes:
    """The components of a grey image's blocks, as masks with zero in mid-grey; or its codebook."""
    if (side := result.tiling.block) is None:
        raise ValueError("Basis images need blocks. For bands, see component_images.")
    state = result.fitted.final_state
    if result.codes.ndim == 2:
        rows, name = result.fitted.undone(state.centers) / result.peak, "centers"
    else:
        size = np.abs(state.components).max(axis=1, keepdims=True)
        rows, name = 0.5 + state.components / np.where(size > 0, 2 * size, 1), "components"
    panels = rows.reshape(-1, side, side)
    return _show(
        ax,
        panels,
        _across(len(panels)),
        f"{name}, in reading order",
        f"{side} × {side} pixels",
        vmin=0,
        vmax=1,
    )


def component_images(result: Compression, *, ax: Axes | None = None) -> Axes:
    """Each coordinate as an image of its own, stretched to the full range of grey."""
    panels = _stretched(np.moveaxis(np.atleast_3d(result.codes), 2, 0))
    return _show(ax, panels, _across(len(panels)), "components, in reading order", "coordinate")


def reconstruction(result: Compression, *, ax: Axes | None = None) -> Axes:
    """The image beside what its codes give back: in color if it has three bands, else the first."""
    pair = np.array([result.original, result.image], float)
    if result.tiling.axis is not None:
        pair = np.moveaxis(pair, result.tiling.axis + 1, 3)
        pair = pair[..., :3] if pair.shape[3] in (3, 4) else pair[..., 0]
    low, high = min(pair[0].min(), 0), pair[0].max()
    panels = np.clip((pair - low) / (high - low or 1), 0, 1)
    return _show(ax, panels, 2, str(result), "original, and decoded", vmin=0, vmax=1)
