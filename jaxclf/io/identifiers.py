"""Columns that name or number the rows, and so would give away the class of a sorted file."""

import re
from typing import Any, NamedTuple

import numpy as np

from jaxclf.data import Cells, cells
from jaxclf.io.values import DRESSED_NUMBER

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id([\W_].*)?|index|idx|#|n[or]\.?|unnamed: 0"
    r"|(row|case|sample|patient|subject|record|serial)"
    r"([\W_]?(names?|n[or]\.?|num(ber)?|code|id)){0,2})"
    r"|.*[a-z](Id|ID)"
)
_FEW_ROWS = 20  # below this, a run of distinct values may be a real feature
_ROWS = "identifies the rows"
_GROUPS = "identifies groups of rows, which `groups` would keep together"


class Place(NamedTuple):
    """Whether a column is the first, is that and has an empty header, and is in a file with one."""

    first: bool
    unnamed: bool
    header: bool


def role(name: str, column: Any, place: Place, y: Any) -> str | None:
    """What a column identifies, if anything. `y` has the labels, or is None."""
    first, n = place.first, len(column)
    suspect = place.unnamed or bool(_ID_NAME.fullmatch(name))
    if cells.is_categorical(Cells(column)):
        found, codes = cells.distinct(column)
        words = n >= _FEW_ROWS and not DRESSED_NUMBER.fullmatch(str(found[0]))
        filled = np.sum(codes >= 0)
        if (
            (suspect or words)
            and len(found) > (0.5 if suspect else 0.9) * filled
            and 2 * filled > n
        ):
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
    if first and not place.header and n >= _FEW_ROWS:
        suspect = _sample_codes(numbers, None if y is None else cells.distinct(y[known])[1])
    if not suspect and (n < _FEW_ROWS or len(np.unique(numbers[:200])) <= 0.9 * len(numbers[:200])):
        return None
    distinct, codes = np.unique(numbers, return_inverse=True)
    y = None if y is None else cells.distinct(y[known])[1]
    if len(distinct) <= 0.9 * len(numbers):
        if suspect and _nested(codes, len(distinct), y):
            return _GROUPS
        # Row numbers start again where tables were stacked.
        renumbered = place.unnamed and np.mean(steps > 0) > 0.7
        return _ROWS if renumbered or (suspect and 2 * len(distinct) > len(numbers)) else None
    ordered = np.all(steps > 0) or np.all(steps < 0)
    dense = float(distinct[-1]) - float(distinct[0]) < 1.5 * len(distinct)
    # Distinct whole numbers among which each class has ranges of its own.
    telling = y is not None and _in_ranges(codes, y, n)
    return (
        _ROWS
        if suspect or (ordered and first) or (telling and (ordered or dense or first))
        else None
    )


def _sample_codes(numbers: np.ndarray, y: np.ndarray | None) -> bool:
    """Whether whole numbers are long and mostly distinct, and do not act like a measurement.

    One that is worth keeping tells something of the class, without giving each a range of its own.
    """
    distinct, ranks = np.unique(numbers, return_inverse=True)
    if np.median(numbers) < 10_000 or 2 * len(distinct) <= len(numbers):
        return False
    if (rising := np.mean(np.diff(ranks) >= 0) > 0.7) or y is None:
        return bool(rising)
    means = np.bincount(y, ranks)[y] / np.bincount(y)[y]
    by_chance = (y.max() + 6 * y.max() ** 0.5) / len(y)
    apart = _in_ranges(ranks, y, len(y))
    return bool(apart or means.var() < max(0.1, by_chance) * ranks.var())


def _in_ranges(ranks: np.ndarray, y: np.ndarray, rows: int) -> bool:
    """Whether each class has a range of the ranks to itself, but for one row in a hundred."""
    return bool(np.count_nonzero(np.diff(y[np.argsort(ranks)])) <= y.max() + rows // 100)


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
