"""The Hebbian rules as compiled loops, with jaxclf's default rates and length."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import rows
from rows import Row

STEPS = 100_000


@numba.njit(fastmath=True)
def _learn(rule: str, w: np.ndarray, x: np.ndarray, order: np.ndarray, given: float) -> None:
    m, p = w.shape
    y, variances, rest, c = np.zeros(m), np.zeros(m), np.zeros(p), np.zeros((m, m))
    apex, hebb, instar = rule == "APEX", rule == "Hebb", rule == "Instar"
    for t, i in enumerate(order):
        rate, forget, reach = 0.003 / (1 + 10 * t / len(order)), max(10 / (t + 10), 1e-4), 0.0
        for q in range(p):
            rest[q] = x[i, q]
            reach += rest[q] ** 2
        for j in range(m):
            total = 0.0
            for q in range(p):
                total += w[j, q] * rest[q]
            for q in range(j * apex):
                total += c[j, q] * y[q]
            y[j] = total
        for j in range(m):
            out = y[j]
            variances[j] += (out**2 - variances[j]) * forget
            a = given or rate / max(variances[j], 2 * rate * abs(out) * reach**0.5)
            if instar:
                for q in range(p * (out > 0)):
                    w[j, q] += rate * (rest[q] - w[j, q])
            elif hebb:
                length = 0.0
                for q in range(p):
                    w[j, q] += a * out * rest[q]
                    length += w[j, q] ** 2
                w[j] *= length**-0.5
            elif apex:
                for q in range(p):
                    w[j, q] += a * out * (rest[q] - out * w[j, q])
                for q in range(j):
                    c[j, q] -= a * out * (y[q] + out * c[j, q])
            else:
                for q in range(p):
                    rest[q] -= out * w[j, q]
                    w[j, q] += a * out * rest[q]


def call(row: Row, x: np.ndarray) -> Callable[[], Any]:
    """One run, or one for each rate."""

    def fit(rate: float) -> Callable[[], float]:
        random, centered = np.random.default_rng(0), x - x.mean(axis=0)
        w = random.normal(size=(8 if row.model in ("Sanger", "APEX") else 1, x.shape[1]))
        w /= np.linalg.norm(w, axis=1, keepdims=True)
        order = np.concatenate([random.permutation(len(x)) for _ in range(STEPS // len(x))])
        _learn(row.model, w, centered, order, rate)

        def left() -> float:
            kept = np.sum((centered @ np.linalg.qr(w.T).Q) ** 2)
            return np.nan if row.model == "Instar" else (np.sum(centered**2) - kept) / len(x)

        return left

    if row.kind == "rates":
        return lambda: (list(map(fit, rows.HEBBIAN_RATES)), np.nan)[1]
    return lambda: fit(0.0)
