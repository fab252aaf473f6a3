"""Intervals and tests for errors measured on overlapping splits."""

from collections.abc import Sequence

import numpy as np

from jaxclf.fitting.evaluation import CONFIDENCE


def standard_error(values: np.ndarray, overlap: float) -> float:
    """Nadeau and Bengio's √((1/J + n_test/n_train) s²), for the mean of J splits' values."""
    if len(values) < 2 or not np.isfinite(values).all():
        return np.nan
    return float(np.sqrt((1 / len(values) + overlap) * np.var(values - values[0], ddof=1)))


def half_width(values: np.ndarray, overlap: float) -> float:
    """Half the 95% interval of the mean, with J - 1 degrees of freedom."""
    from scipy.special import stdtrit

    return float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * standard_error(values, overlap))


def paired_p_value(differences: np.ndarray, overlap: float) -> float:
    """The two-sided corrected t-test that the mean difference is zero."""
    from scipy.special import stdtr

    mean, spread = abs(differences.mean()), standard_error(differences, overlap)
    if spread == 0:
        return float(mean == 0)
    return float(2 * stdtr(len(differences) - 1, -mean / spread))


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment. NaN stays NaN and is not counted."""
    adjusted = np.array(p_values, dtype=float)
    order = np.argsort(adjusted)[: np.sum(~np.isnan(adjusted))]
    raised = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(raised), 1)
    return adjusted


def ranking(errors: np.ndarray) -> np.ndarray:
    """Positions from best to worst, with NaN last. Errors equal but for rounding tie."""
    order = np.argsort(errors, kind="stable")
    ranked = errors[order]
    apart = ~np.isclose(ranked[1:], ranked[:-1], rtol=1e-12, atol=0)
    return order[np.lexsort((order, np.cumsum(np.append(False, apart))))]
