"""Ranks, and the correction of p-values for many tests."""

from collections.abc import Sequence

import numpy as np

LEVEL = 0.05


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
