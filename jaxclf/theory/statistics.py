"""Weighted means, variances and covariances, with R's divisor n - 1.

Each takes a `Data`, or rows and their `weight`s, which are repeat counts. A plain list of
numbers is one column, and gives one number. `unbiased=False` divides by n.
"""

from typing import Any

import jax
import numpy as np

from jaxclf.backend import data_precision
from jaxclf.core import Batch
from jaxclf.data import Data
from jaxclf.fitting import checks
from jaxclf.numerics import Moments, Spread, summarize


@jax.jit
def _in_units(batch: Batch) -> tuple[Moments, Any]:
    unit = Spread.empty(batch).unit
    with jax.default_matmul_precision("highest"):
        return summarize(batch.unlabeled().replace(x=batch.x / unit[None]), "pooled"), unit


def _spread(x: Any, weight: Any) -> Spread:
    with data_precision():
        return jax.device_get(jax.jit(Spread.of)(checks.host_batch(checks.numbers(x, weight))))


def _divisor(moments: Moments, unbiased: bool) -> Any:
    if not (divisor := moments.count[0] - unbiased) > 0:
        raise ValueError(
            "A variance needs more than one row. Weights are repeat counts: add rows, scale the "
            "weights up, or pass unbiased=False."
        )
    return divisor


def _shaped(values: Any, x: Any) -> Any:
    return values.item() if not isinstance(x, Data) and np.ndim(x) == 1 else values


def mean(x: Any, weight: Any = None) -> Any:
    """[p] each column's mean."""
    return _shaped(_spread(x, weight).mean, x)


def standard_deviation(x: Any, weight: Any = None, unbiased: bool = True) -> Any:
    """[p] each column's standard deviation."""
    spread = _spread(x, weight)
    return _shaped(
        np.sqrt(spread.moments.scatter[0] / _divisor(spread.moments, unbiased)) * spread.unit, x
    )


def variance(x: Any, weight: Any = None, unbiased: bool = True) -> Any:
    """[p] each column's variance.

    >>> round(variance([8, 9, 11, 12]), 6)
    3.333333
    """
    return standard_deviation(x, weight, unbiased) ** 2


def _products(x: Any, weight: Any) -> tuple[Moments, np.ndarray]:
    with data_precision():
        return jax.device_get(_in_units(checks.host_batch(checks.numbers(x, weight))))


def covariance(x: Any, weight: Any = None, unbiased: bool = True) -> np.ndarray:
    """[p, p] R, the covariances of the columns."""
    moments, unit = _products(x, weight)
    scatter = np.asarray(moments.scatter + moments.scatter.T) / 2
    return scatter / _divisor(moments, unbiased) * np.outer(unit, unit)


def correlation(x: Any, weight: Any = None) -> np.ndarray:
    """[p, p] the correlations; NaN for a column without spread."""
    scatter = np.asarray(_products(x, weight)[0].scatter)
    squares = np.where(scatter.diagonal() > 0, scatter.diagonal(), np.nan)
    return np.clip((scatter + scatter.T) / 2 / np.sqrt(np.outer(squares, squares)), -1, 1)


def variance_along(x: Any, direction: Any, weight: Any = None, unbiased: bool = True) -> Any:
    """qᵀRq, with q the direction scaled to length 1; or [m] of them, for [m, p] directions."""
    data, q = checks.numbers(x, weight), np.asarray(direction, float)
    if q.ndim not in (1, 2) or q.shape[-1] != len(data.columns) or not q.any(axis=-1).all():
        raise ValueError(f"A direction has {len(data.columns)} numbers, which are not all zero.")
    rows = data.x[data.weight > 0]
    along = (rows - rows[0]) @ (q / np.linalg.norm(q, axis=-1, keepdims=True)).T
    return variance(along, data.weight[data.weight > 0], unbiased)
