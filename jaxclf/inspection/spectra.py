"""What components capture: their shares, their loadings, and their angles to the exact axes."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxclf.backend import data_precision
from jaxclf.components.pca import PCA
from jaxclf.compose import final_batch, final_columns
from jaxclf.data import Data
from jaxclf.fitting import Fitted, checks, fit, require_fitted
from jaxclf.numerics import Projector, orthonormalized
from jaxclf.results import report
from jaxclf.results.history import History
from jaxclf.results.tabular import Tabular, to_frame


def components_of(fitted: Fitted) -> Any:
    """The state of a model of components, also at a pipeline's end."""
    if not isinstance(final := require_fitted(fitted).model.final, Projector):
        raise TypeError(f"{type(final).__name__} has no components. Fit PCA or a Hebbian rule.")
    return fitted.final_state


def _names(count: int) -> list[str]:
    return [f"PC{i + 1}" for i in range(count)]


def spectrum(fitted: Fitted) -> Any:
    """A frame of each component's variance, its share of the total, and their running sum."""
    state = components_of(fitted)
    shares = state.variances / (state.total or 1)
    columns = {"variance": state.variances, "share": shares, "cumulative": np.cumsum(shares)}
    return to_frame(columns, _names(len(shares)))


def loadings(fitted: Fitted) -> Any:
    """A frame of the axes, with a row for each named column, like the `rotation` of R's prcomp."""
    axes = components_of(fitted).components
    return to_frame(
        dict(zip(_names(len(axes)), axes, strict=True)),
        fitted.named(functools.partial(final_columns, fitted.model)),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Diagnostics(Tabular):
    """How near learned weights are to the principal axes of some rows.

    Attributes:
        angles: [m] in degrees, between each output's weights and its exact axis.
        captured: the variance in the weights' span, as a share of that in PCA's.
        departure: the distance from orthonormality, |W Wᵀ - I| in Frobenius's norm.
        history: the same by epoch, if the model kept its history.
    """

    angles: np.ndarray
    captured: float
    departure: float
    history: History | None

    def to_frame(self) -> Any:
        """A row for each component."""
        return to_frame({"angle": self.angles}, _names(len(self.angles)))

    def __repr__(self) -> str:
        return (
            f"Captures {report.percent(self.captured)} of PCA's variance; |WWᵀ - I| = "
            f"{self.departure:.2g}; angles {', '.join(f'{angle:.2f}°' for angle in self.angles)}"
        )


def diagnose(fitted: Fitted, data: Data) -> Diagnostics:
    """Compare a Hebbian rule's weights with the exact PCA of the data."""
    state, data = components_of(fitted), checks.require_data(data).conform(fitted.schema)
    data = data[data.weight > 0]
    with data_precision():
        x = np.asarray(final_batch(fitted.model, fitted.state, data.batch()).x, float)
    last = (
        np.where(state.seen.varied, state.forward, 0)
        if hasattr(state, "forward")
        else state.components
    )
    past = None if state.history is None else fitted.history
    weights = np.array([*(() if past is None else past["weights"]), last], float)
    exact = fit(PCA(), Data(x, weight=data.weight)).state
    lengths, m = np.linalg.norm(weights, axis=2, keepdims=True), len(last)
    directions, axes = weights / np.where(lengths > 0, lengths, 1), exact.components[:m]
    along = np.sum(directions * axes, axis=2)
    angles = np.degrees(
        np.arctan2(np.linalg.norm(directions - along[..., None] * axes, axis=2), np.abs(along))
    )
    with data_precision():
        spans = np.asarray(jax.jit(jax.vmap(orthonormalized))(directions))
    captured = (
        np.sum((spans @ exact.components.T) ** 2 @ exact.variances, axis=1)
        / exact.variances[:m].sum()
    )
    departure = np.linalg.norm(weights @ weights.mT - np.eye(m), axis=(1, 2))
    entries = {"angles": angles, "captured": captured, "departure": departure}
    history = past and History(
        {n: past[n] for n in ("epoch", "step")} | {n: v[:-1] for n, v in entries.items()}
    )
    return Diagnostics(angles[-1], float(captured[-1]), float(departure[-1]), history)
