"""How well a Kohonen map serves its rows, and keeps their neighborhoods."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.data import Data
from jaxclf.fitting import Fitted, require_fitted
from jaxclf.prototypes.som import SOM
from jaxclf.results import report


@dataclass(frozen=True, repr=False, eq=False)
class MapQuality:
    """A map's errors on some rows. In a pipeline, distances are in the map's units.

    Attributes:
        quantization_error: the mean distance, not squared, from a row to its nearest unit.
        topographic_error: the share of rows whose two nearest units do not touch on the grid.
            On a rectangular grid, units that share a corner touch.
        hits: the weight that each unit wins, in the shape of the grid.
    """

    quantization_error: float
    topographic_error: float
    hits: np.ndarray

    def __repr__(self) -> str:
        return (
            f"Quantization error {report.number(self.quantization_error)}, topographic error "
            f"{report.percent(self.topographic_error)}, {np.sum(self.hits == 0)} units without rows"
        )


def map_of(fitted: Fitted) -> tuple[SOM, np.ndarray]:
    """A fitted map's model and its centers."""
    model = require_fitted(fitted).model.final
    if not isinstance(model, SOM):
        raise TypeError(f"{type(model).__name__} is not a map. Fit a SOM.")
    return model, fitted.final_state.centers


def links(model: SOM) -> np.ndarray:
    """[links, 2] the pairs of units that are 1 apart on the grid."""
    from scipy.spatial import KDTree

    return KDTree(model.positions).query_pairs(1.01, output_type="ndarray")


def u_matrix(fitted: Fitted) -> np.ndarray:
    """Each unit's mean distance to its neighbors, in the shape of the grid. Ridges part classes."""
    model, centers = map_of(fitted)
    pairs = links(model)
    lengths = np.linalg.norm(centers[pairs[:, 0]] - centers[pairs[:, 1]], axis=1)
    total, count = (
        np.bincount(pairs.ravel(), each, model.units) for each in (lengths.repeat(2), None)
    )
    return (total / np.maximum(count, 1)).reshape(model.shape)


def map_quality(fitted: Fitted, data: Any) -> MapQuality:
    """The quantization and the topographic error of a map, on a `Data` or on rows."""
    model, _ = map_of(fitted)
    weight = data.weight if isinstance(data, Data) else None
    rows, size = fitted.rows(data), max(2**22 // model.units, 1)
    rows, weight = (rows, None) if weight is None else (rows[weight > 0], weight[weight > 0])
    parts = []
    for start in range(0, len(rows), size):
        distances = fitted.distances(rows[start : start + size])
        each, first = np.arange(len(distances)), distances.argmin(axis=1)
        least, distances[each, first] = distances[each, first], np.inf
        parts.append((least, first, distances.argmin(axis=1)))
    least, first, second = map(np.concatenate, zip(*parts, strict=True))
    apart = np.linalg.norm(model.positions[first] - model.positions[second], axis=1) > 1.5
    errors = (float(np.average(each, weights=weight)) for each in (np.sqrt(least), apart))
    return MapQuality(
        next(errors), next(errors), np.bincount(first, weight, model.units).reshape(model.shape)
    )
