"""Labeled tables, and tables of costs, from files."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from jaxclf.fitting import cells
from jaxclf.fitting.data import Data
from jaxclf.io import identifiers, values
from jaxclf.io.sources import Format, read_columns


def read_table(
    path: str | os.PathLike[str],
    label: str | Literal[False] | None = None,
    *,
    weight: str | None = None,
    groups: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    categorical: Iterable[str] = (),
    **form: Any,
) -> Data:
    """Read a CSV or TSV file, which may be gzipped, an .xlsx workbook or a Parquet file.

    Columns that number or name the rows are left out, with a warning, because in a file
    sorted by class they would give the label away.

    Args:
        label: the name of the label's column; by default the last, and False for none.
        weight: the column of the rows' repeat counts.
        groups: the column of groups, such as patients, which no split then divides.
        drop: columns to leave out.
        keep: columns to use though they look like identifiers.
        categorical: columns, the label's too, that hold categories though they look like numbers.
        form: `header`, `separator`, `decimal`, `missing`, `encoding` and `sheet`, which are
            needed only where a message asks for them.
    """
    drop, keep, categorical = map(_names, (drop, keep, categorical))
    (weight,), (groups,) = (_names(name or ()) or [None] for name in (weight, groups))
    table = read_columns(path, Format(**form), single=label is False)
    first, set_apart = next(iter(table.cells)), {*drop, weight, groups} - {None}
    if label is None:
        label = next((name for name in reversed(table.cells) if name not in set_apart), first)
    label = label and cells.tidy(label)
    table.require(name for name in (label, weight, groups, *drop, *keep, *categorical) if name)
    y = None
    if label:
        declared = label in categorical
        y = values.as_labels(
            table.cells[label] if declared else table.numbers(label), label, declared
        )
    features = {}
    for name in (name for name in table.cells if name not in set_apart and name != label):
        if name in categorical:
            features[name] = table.cells[name]
            continue
        column, place = table.numbers(name), (name == first, table.unnamed)
        if name not in keep and (role := identifiers.role(name, column, *place, y)):
            message = f"Column {name!r} {role}, so it is left out; `keep` keeps it."
            warnings.warn(message, UserWarning, stacklevel=2)
        else:
            values.check_categories(column, name)
            features[name] = column
    if not features:
        raise ValueError(f"The table has no columns besides the label {label!r}. Add a feature.")
    return Data(
        features,
        y,
        weight and table.numbers(weight),
        categorical=[name for name in categorical if name in features],
        groups=groups and table.cells[groups],
        lines=table.lines,
        measurements=label in categorical,
    )


def read_like(
    path: str | os.PathLike[str], schema: Any, copied: list[str], **form: Any
) -> tuple[Data, dict[str, Any]]:
    """The columns that a model was fitted on, and those to be `copied` beside its answers."""
    table = read_columns(path, Format(**form), single=len(schema.levels) == 1)
    names = schema.names or tuple(name for name in table.cells if name not in copied)
    table.require([*names, *copied])
    if len(names) != len(schema.levels):
        raise ValueError(
            f"The model was fitted on {len(schema.levels)} columns without names, and the file "
            f"has {len(names)}. Give it the same columns, in the same order."
        )
    levels = {name: each for name, each in zip(names, schema.levels, strict=True) if each}
    features = {
        name: table.cells[name] if name in levels else table.numbers(name) for name in names
    }
    beside = {name: table.cells[name] for name in copied}
    numbered = (
        {"row": np.arange(len(features[names[0]])) + 1}
        if table.lines is None
        else {"line": table.lines}
    )
    return Data(features, categorical=levels, lines=table.lines), beside or numbered


def _names(given: Iterable[str]) -> list[Any]:
    return list(map(cells.tidy, [given] if isinstance(given, str) else given))


def read_costs(path: str | os.PathLike[str]) -> dict[Any, dict[str, float]]:
    """Read costs from a file: a header of actions, then a row for each true class.

    The first column names the class. An infinite cost is written `inf` or `∞`.
    """
    table = read_columns(path, Format(header=True))
    first, *actions = table.cells
    names = [cells.tidy(name) for name in table.cells[first].tolist()]
    if None in names or len(set(names)) < len(names):
        raise ValueError("The first column of the costs must name each true class once.")
    costs: dict[Any, dict[str, float]] = {name: {} for name in names}
    for action in actions:
        for row, (name, value) in enumerate(
            zip(names, table.numbers(action).tolist(), strict=True)
        ):
            cost = np.inf if value == "∞" else cells.as_number(value)
            if cost is None or np.isnan(cost):
                line = row + 1 if table.lines is None else table.lines[row]
                raise ValueError(
                    f"Line {line} of the costs needs a number, or inf, for the action {action!r}."
                )
            costs[name][action] = cost
    return costs
