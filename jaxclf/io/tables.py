"""Labeled tables from CSV files."""

import csv
import gzip
import io
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxclf.fitting import cells
from jaxclf.fitting.cells import Cells
from jaxclf.fitting.data import Data
from jaxclf.io.layout import COMMA_NUMBER, MISSING, Layout, find_layout

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|index|row[\W_]?(names?|num(ber)?)?|unnamed: 0)|.*[a-z](Id|ID)"
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s*\d[\d\s.,'’/:]*[%$€£¥)]?|\d{4}-\d\d-\d\d.*")
_FEW_ROWS = 20  # below this, a count or a run of distinct names may be a real feature


def read_table(
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    drop: Iterable[str] = (),
    categorical: Iterable[str] = (),
    header: bool | None = None,
    separator: str | None = None,
    encoding: str = "utf-8-sig",
) -> Data:
    """Read a CSV or TSV file, which may be gzipped.

    Columns that number or name the rows are left out, with a warning, because in a file
    sorted by class they would give the label away.

    Args:
        label: the name of the label's column; by default the last.
        drop: columns to leave out.
        categorical: columns that hold categories though they look like numbers.
        header: whether the first row names the columns; by default judged from the rows.
            Without one they are named V1, V2 and so on.
        separator: by default whichever of comma, semicolon and tab fits the file.
    """
    drop, categorical = (
        [given] if isinstance(given, str) else list(given) for given in (drop, categorical)
    )
    columns, lines, layout = _read(os.fspath(path), header, separator, encoding)
    label = (
        [name for name in columns if name not in drop][-1] if label is None else cells.tidy(label)
    )
    for name in (label, *drop, *categorical):
        if name not in columns:
            raise ValueError(
                f"There is no column {name!r}. The columns are {cells.listed(list(columns))}."
            )
    y = _labels(columns.pop(label), label)
    features = {
        name: values if name in categorical else _decimal_points(values, name, layout)
        for name, values in columns.items()
        if name not in drop
    }
    unnamed_first = layout.names is not None and layout.names[0] == ""
    for name in [name for name in features if name not in categorical]:
        if _identifies_rows(name, features[name], unnamed_first and name == "V1"):
            warnings.warn(
                f"Column {name!r} identifies the rows, so it is left out.",
                UserWarning,
                stacklevel=2,
            )
            del features[name]
        else:
            _check_categories(features[name], name)
    if not features:
        raise ValueError(f"The table has no columns besides the label {label!r}. Add a feature.")
    return Data(
        features, y, categorical=[name for name in categorical if name in features], lines=lines
    )


def read_costs(path: str | os.PathLike[str]) -> dict[Any, dict[str, float]]:
    """Read costs from a CSV file: a header of actions, then a row for each true class.

    The first column names the class. An infinite cost is written `inf` or `∞`.
    """
    columns, lines, layout = _read(os.fspath(path), True, None, "utf-8-sig")
    (_, classes), *actions = columns.items()
    names = [cells.tidy(name) for name in classes]
    if None in names or len(set(names)) < len(names):
        raise ValueError("The first column of the costs must name each true class once.")
    costs: dict[Any, dict[str, float]] = {name: {} for name in names}
    for action, values in actions:
        values = _decimal_points(values, action, layout).tolist()
        for name, line, value in zip(names, lines, values, strict=True):
            cost = np.inf if value == "∞" else cells.as_number(value)
            if cost is None or np.isnan(cost):
                raise ValueError(
                    f"Line {line} of the costs needs a number, or inf, for the action {action!r}."
                )
            costs[name][action] = cost
    return costs


def _read(
    path: str, header: bool | None, separator: str | None, encoding: str
) -> tuple[dict[str, np.ndarray], np.ndarray, Layout]:
    """The columns by name, and each row's line. Blank rows and columns are dropped."""
    import pandas

    opener: Any = gzip.open if path.endswith(".gz") else open
    try:
        with opener(path, "rt", encoding=encoding) as file:
            text = file.read()
    except (UnicodeDecodeError, LookupError, EOFError) as error:
        raise ValueError(
            f"The file is not {encoding.removesuffix('-sig')} text ({error}). "
            "Save it as UTF-8 CSV, or give its encoding."
        ) from error
    try:
        layout = find_layout(io.StringIO(text), separator, header)
        frame = pandas.read_csv(
            io.StringIO(text),
            sep=layout.separator,
            header=None,
            names=range(layout.cells + 1),  # one more, to catch a row that is too long
            skiprows=layout.skip,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    except (csv.Error, pandas.errors.ParserError) as error:
        detail = str(error).rpartition("error: ")[2].strip()
        raise ValueError(
            f"The rows do not line up: {detail}. Check its quotes and separators."
        ) from error
    arrays = [_without_markers(frame[j].to_numpy()) for j in frame]
    filled = np.array([pandas.notna(array) for array in arrays])
    lines = layout.first_line + np.arange(len(frame))
    if (too_long := filled[layout.width :].any(axis=0)).any():
        raise ValueError(
            f"Line {lines[too_long.argmax()]} has more than the table's {layout.width} cells. "
            "Put quotes around a cell that holds the separator."
        )
    given = layout.names or [""] * layout.width
    used = [j for j in range(layout.width) if given[j] or filled[j].any()]
    names = [cells.tidy(given[j]) or f"V{j + 1}" for j in used]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two columns are named {twice[0]!r}. Rename one of them.")
    rows = filled.any(axis=0)
    return {name: arrays[j][rows] for name, j in zip(names, used, strict=True)}, lines[rows], layout


def _without_markers(values: np.ndarray) -> np.ndarray:
    """Text tidied, with None for each spelling of a missing value."""
    if values.dtype != object:
        return values
    found, codes = cells.distinct(values)
    return np.array([*(None if value in MISSING else value for value in found), None], object)[
        codes
    ]


def _labels(values: np.ndarray, name: str) -> np.ndarray:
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


def _check_categories(values: np.ndarray, name: str) -> None:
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


def _decimal_points(values: np.ndarray, name: str, layout: Layout) -> np.ndarray:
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


def _identifies_rows(name: str, values: np.ndarray, unnamed_first: bool) -> bool:
    """Whether a column is row names, a running number, or named like an identifier."""
    if cells.is_categorical(Cells(values)):
        found = cells.distinct(values)[0]
        words = len(values) >= _FEW_ROWS and not _DRESSED_NUMBER.fullmatch(str(found[0]))
        return bool(unnamed_first or _ID_NAME.fullmatch(name) or words) and len(found) > 0.9 * len(
            values
        )
    if values.dtype.kind not in "iuf" or np.any(values != values.round()):
        return False
    if unnamed_first or _ID_NAME.fullmatch(name):
        return len(np.unique(values)) > 0.9 * len(values)
    return len(values) >= _FEW_ROWS and bool(np.all(np.diff(values) == 1))
