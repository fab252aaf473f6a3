"""Labeled tables from CSV files."""

import csv
import gzip
import io
import os
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxclf.fitting import cells
from jaxclf.fitting.data import Data
from jaxclf.io import values
from jaxclf.io.layout import Layout, find_layout


def read_table(
    path: str | os.PathLike[str],
    label: str | None = None,
    *,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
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
        keep: columns to use though they look like identifiers.
        categorical: columns that hold categories though they look like numbers.
        header: whether the first row names the columns; by default judged from the rows.
            Without one they are named V1, V2 and so on.
        separator: by default whichever of comma, semicolon and tab fits the file.
    """
    drop, keep, categorical = map(_names, (drop, keep, categorical))
    columns, lines, layout = _read(os.fspath(path), header, separator, encoding)
    first, unnamed = next(iter(columns)), layout.names is not None and not layout.names[0]
    if label is None:
        label = next((name for name in reversed(columns) if name not in drop), first)
    for name in (label := cells.tidy(label), *drop, *keep, *categorical):
        if name not in columns:
            known = cells.listed(list(columns))
            raise ValueError(f"There is no column {name!r}. The columns are {known}.")
    y = values.as_labels(columns.pop(label), label)
    features = {name: column for name, column in columns.items() if name not in drop}
    categorical = [name for name in categorical if name in features]
    for name in [name for name in features if name not in categorical]:
        column = features[name] = values.decimal_points(features[name], name, layout)
        if name not in keep and values.identifies_rows(name, column, name == first, unnamed):
            message = f"Column {name!r} identifies the rows, so it is left out; `keep` keeps it."
            warnings.warn(message, UserWarning, stacklevel=2)
            del features[name]
        else:
            values.check_categories(column, name)
    if not features:
        raise ValueError(f"The table has no columns besides the label {label!r}. Add a feature.")
    return Data(features, y, categorical=categorical, lines=lines)


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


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
    for action, column in actions:
        written = values.decimal_points(column, action, layout).tolist()
        for name, line, value in zip(names, lines, written, strict=True):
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
    arrays = [values.without_markers(frame[j].to_numpy()) for j in frame]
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
