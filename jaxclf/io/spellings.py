"""Labels, levels and groups, in which `01` and `1` may name different things."""

import re
import warnings
from typing import Any

import numpy as np

from jaxclf.data import Factor, cells

_CODE = re.compile(r"[-+]?(0\d+(\.\d*)?|\d*\.\d*[1-9]0+)")  # with zeros that a number would lose
_WHOLE = re.compile(r"[-+]?\d+")
_TRUTHS = {way(str(truth)): truth for truth in (False, True) for way in (str, str.upper, str.lower)}


def with_truths(column: Any) -> Any:
    """A column whose cells all spell true or false, as those."""
    if not isinstance(column, Factor) or not column.found or column.found - _TRUTHS.keys():
        return column
    return Factor.of([_TRUTHS[text] for text in column.found], column.codes)


def as_names(column: Any, numbers: Any, name: str) -> Any:
    """A column that was read as text, as numbers unless that would lose something.

    Args:
        numbers: the same column, read as numbers if all its cells spell them.
    """
    if not isinstance(column, Factor) or isinstance(numbers, Factor):
        return column
    texts, values = list(map(str, column.found)), np.full(len(column.found) + 1, np.nan)
    values[column.codes] = numbers
    if any(map(_CODE.fullmatch, texts)):
        return column
    if all(map(_WHOLE.fullmatch, texts)):
        whole = np.array(list(map(int, texts)))
        exact = whole.dtype.kind == "i" and np.all(column.codes >= 0)
        values = whole if exact else values
    first: dict[float, str] = {}
    twins = [
        (known, text)
        for text, value in zip(texts, values.tolist(), strict=False)
        if (known := first.setdefault(value, text)) != text
    ]
    if twins and (np.any(values % 1 > 0) or np.nanmax(np.abs(values)) >= 2**53):
        return column
    if twins:
        message = f"In column {name!r}, {cells.listed(twins[0])} are one number, and are merged."
        warnings.warn(message, UserWarning, stacklevel=3)
    return values[column.codes]
