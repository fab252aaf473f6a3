"""Tables of true classes against actions."""

import numpy as np

from jaxclf.core import charge


def confusion_matrix(
    y: np.ndarray, actions: np.ndarray, weight: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """[true class, action] sums of weights."""
    cells = y.astype(np.intp) * shape[1] + actions
    return np.bincount(cells.ravel(), weight.ravel(), shape[0] * shape[1]).reshape(shape)


def no_information_rate(confusion: np.ndarray, costs: np.ndarray) -> float:
    """γ: the mean cost if classes and actions were independent. For errors, Σ p_k (1 - q_k)."""
    shares = confusion / confusion.sum()
    return float(charge(np.outer(shares.sum(axis=1), shares.sum(axis=0)), costs).sum())
