"""Columns that name or number the rows, and so would give away the class of a sorted file."""

import re
from typing import Any

import numpy as np

from jaxclf.fitting import cells
from jaxclf.fitting.cells import Cells
from jaxclf.io.values import DRESSED_NUMBER

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id([\W_].*)?|index|idx|#|n[or]\.?|unnamed: 0"
    r"|(row|case|sample|patient|subject|record|serial)[\W_]?(names?|n[or]\.?|num(ber)?|code|id)?)"
    r"|.*[a-z](Id|ID)"
)
_FEW_ROWS = 20  # below this, a run of distinct values may be a real feature
_ROWS, _GROUPS = (
    "identifies the rows",
    "identifies groups of rows, which `groups` would keep together",
)


def role(name: str, column: Any, first: bool, unnamed: bool, y: Any) -> str | None:
    """What a column identifies, if anything. `y` has the labels, or is None."""
    suspect, n = bool((first and unnamed) or _ID_NAME.fullmatch(name)), len(column)
    if cells.is_categorical(Cells(column)):
        found, codes = cells.distinct(column)
        words = n >= _FEW_ROWS and not DRESSED_NUMBER.fullmatch(str(found[0]))
        if (suspect or words) and len(found) > 0.9 * np.sum(codes >= 0) > 0.45 * n:
            return _ROWS
        return _GROUPS if suspect and _nested(codes, len(found), y) else None
    if column.dtype.kind not in "iuf" or not (_whole(column[:64]) and _whole(column)):
        return None
    known = ~np.isnan(column)
    numbers, steps = column[known], np.diff(column[known].astype(float))
    if 2 * len(numbers) <= n:
        return None
    if (
        (n >= _FEW_ROWS or (n > 7 and numbers[0] in (0, 1)))
        and np.all(np.abs(steps) == 1)
        and not np.diff(steps).any()
    ):
        return _ROWS
    if not suspect and (n < _FEW_ROWS or len(np.unique(numbers[:200])) <= 0.9 * len(numbers[:200])):
        return None
    distinct, codes = np.unique(numbers, return_inverse=True)
    y = None if y is None else cells.distinct(y[known])[1]
    if len(distinct) <= 0.9 * len(numbers):
        return _GROUPS if suspect and _nested(codes, len(distinct), y) else None
    ordered = np.all(steps > 0) or np.all(steps < 0)
    dense = float(distinct[-1]) - float(distinct[0]) < 1.5 * len(distinct)
    # Distinct whole numbers among which each class has ranges of its own.
    telling = (
        y is not None and np.count_nonzero(np.diff(y[np.argsort(codes)])) <= y.max() + n // 100
    )
    return (
        _ROWS
        if suspect or (ordered and first) or (telling and (ordered or dense or first))
        else None
    )


def _whole(numbers: np.ndarray) -> bool:
    return numbers.dtype.kind != "f" or not np.any(
        np.isinf(numbers) | (np.floor(numbers) < numbers)
    )


def _nested(codes: np.ndarray, count: int, y: Any) -> bool:
    """Whether there are many values, and each goes with one class alone."""
    if y is None:
        return False
    classes, y = cells.distinct(y)
    pairs = np.unique((codes * (len(classes) + 1) + y + 1)[codes >= 0])
    return count >= max(2 * len(classes), 6) and len(pairs) == count
