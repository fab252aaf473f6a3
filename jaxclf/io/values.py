"""What the values in a file's column mean, and which ones are likely slips."""

import re
from typing import Any

import numpy as np

from jaxclf.fitting import cells
from jaxclf.fitting.cells import Cells
from jaxclf.io.layout import COMMA_NUMBER, MISSING, Layout

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|index|row[\W_]?(names?|num(ber)?)?|unnamed: 0)|.*[a-z](Id|ID)"
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s*\d[\d\s.,'’/:]*[%$€£¥)]?|\d{4}-\d\d-\d\d.*")
_FEW_ROWS = 20  # below this, a count or a run of distinct names may be a real feature


def without_markers(values: np.ndarray) -> np.ndarray:
    """Text tidied, with None for each spelling of a missing value."""
    if values.dtype != object:
        return values
    found, codes = cells.distinct(values)
    kept = [None if value in MISSING else value for value in found]
    return np.array([*kept, None], object)[codes]


def as_labels(values: np.ndarray, name: str) -> np.ndarray:
    """Whole numbers as integers, and no two spellings of one class."""
    if (
        values.dtype.kind == "f"
        and np.all(np.abs(values) < 2**53)
        and np.all(values == values.round())
    ):
        return values.astype(np.int64)
    if values.dtype == object:
        _refuse_two_cases(cells.distinct(values)[0], name)
    return values


def check_categories(values: np.ndarray, name: str) -> None:
    """Refuse text that would be taken for categories, and is likelier a slip."""
    if not cells.is_categorical(Cells(values)):
        return
    found = cells.distinct(values)[0]
    _refuse_two_cases(found, name)
    dressed = [value for value in found if _DRESSED_NUMBER.fullmatch(str(value))]
    if 2 * len(dressed) > len(found):
        raise ValueError(
            f"Column {name!r} has formatted numbers or dates, such as {dressed[0]!r}. Save them "
            "as plain numbers, drop the column, or declare it categorical."
        )


def _refuse_two_cases(found: list[Any], name: str) -> None:
    spelling: dict[str, str] = {}
    for value in found:
        first = spelling.setdefault(str(value).casefold(), value)
        if first != value:
            raise ValueError(
                f"The values {first!r} and {value!r} in column {name!r} differ only by case. "
                "Spell them alike, or rename one if they are meant to differ."
            )


def decimal_points(values: np.ndarray, name: str, layout: Layout) -> np.ndarray:
    """Rewrite decimal commas, unless they might as well separate thousands."""
    if values.dtype != object:
        return values
    found, codes = cells.distinct(values)
    commas = [cell for cell in found if COMMA_NUMBER.fullmatch(str(cell))]
    if not commas:
        return values
    doubtful = layout.separator != ";" and all(map(_THOUSANDS.fullmatch, commas))
    points = [cell for cell in found if "." in str(cell) and cells.as_number(cell) is not None]
    if doubtful or (points and any(map(_THOUSANDS.fullmatch, commas))):
        raise ValueError(
            f"In column {name!r}, the comma of {commas[0]!r} could mark decimals or thousands. "
            "Save the numbers with decimal points and no thousands separators."
        )
    rewritten = {cell: cell.replace(",", ".") for cell in commas}
    return np.array([*(rewritten.get(cell, cell) for cell in found), None], object)[codes]


def identifies_rows(name: str, values: np.ndarray, first: bool, unnamed: bool) -> bool:
    """Whether a column is row names, a running number, or named like an identifier."""
    suspect, enough = (first and unnamed) or _ID_NAME.fullmatch(name), len(values) >= _FEW_ROWS
    if cells.is_categorical(Cells(values)):
        found = cells.distinct(values)[0]
        words = enough and not _DRESSED_NUMBER.fullmatch(str(found[0]))
        return bool(suspect or words) and len(found) > 0.9 * len(values)
    if values.dtype.kind not in "iuf" or np.any(values != values.round()):
        return False
    if suspect:
        return len(np.unique(values)) > 0.9 * len(values)
    steps = np.diff(values)  # in the first column, a count may have gaps where rows were deleted
    return enough and bool(np.all(steps > 0 if first else steps == 1))
