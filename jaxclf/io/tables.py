"""Labeled tables, and tables of costs, from files."""

import itertools
import os
import warnings
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from jaxclf.data import Data, cells
from jaxclf.io import identifiers, values
from jaxclf.io.sources import Columns, Format, Request, read_columns


def read_table(
    path: str | os.PathLike[str],
    label: str | Literal[False] | None = None,
    *,
    weight: str | None = None,
    groups: str | None = None,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    categorical: Iterable[str] = (),
    copies: str | None = None,
    **form: Any,
) -> Data:
    """Read a CSV or TSV file, which may be gzipped, an .xlsx workbook or a Parquet file.

    Columns that number or name the rows are left out, with a warning, because in a file
    sorted by class they would give the label away.

    Args:
        label: the name of the label's column; by default the last, and False for none. If the
            file has no header and its first column could be the label too, it must be named.
        weight: the column of the rows' repeat counts.
        groups: the column of groups, such as patients, which no split then divides.
        drop: columns to leave out.
        keep: columns to use though they look like identifiers.
        categorical: columns, the label's too, that hold categories though they look like numbers.
        copies: as for `Data`.
        form: `header`, `separator`, `decimal`, `missing`, `encoding` and `sheet`, which are
            needed only where a message asks for them.
    """
    drop, keep, categorical = map(_names, (drop, keep, categorical))
    (weight,), (groups,) = (_names(name or ()) or [None] for name in (weight, groups))
    set_apart, label = {*drop, weight, groups} - {None}, label and cells.tidy(label)

    def chosen(names: list[str]) -> Any:
        last = next((name for name in reversed(names) if name not in set_apart), names[0])
        return last if label is None else label

    request = Request(label is False, lambda names: [chosen(names), groups, *categorical])
    table = read_columns(path, Format(**form), request)
    asked, label = label, chosen(list(table.cells))
    table.require(name for name in (label, weight, groups, *drop, *keep, *categorical) if name)
    others = [name for name in table.cells if name not in set_apart and name != label]
    y = _labels(table, label, label in categorical) if label else None
    if asked is None and not table.header and others and others[0] not in {*keep, *categorical}:
        _require_one_end(table, others, label)
    features = {}
    for name in others:
        if name in categorical:
            features[name] = table.categories(name)
            continue
        column, first = table.numbers(name), name == next(iter(table.cells))
        place = identifiers.Place(first, first and table.unnamed, table.header)
        if name not in keep and (role := identifiers.role(name, column, place, y)):
            message = f"Column {name!r} {role}, so it is left out; `keep` keeps it."
            warnings.warn(message, UserWarning, stacklevel=2)
        else:
            values.check_categories(column, name)
            features[name] = column
    if not features:
        raise ValueError(f"The table has no columns besides the label {label!r}. Add a feature.")
    data = Data(
        features,
        y,
        weight and table.numbers(weight),
        categorical=[name for name in categorical if name in features],
        groups=groups and table.categories(groups),
        copies=copies,
        lines=table.lines,
        measurements=label in categorical,
    )
    data.label = label or None
    return data


def _labels(table: Columns, name: str, declared: bool) -> Any:
    if not declared:
        values.refuse_measurements(table.numbers(name), name)
    return values.as_labels(table.categories(name), name)


def _require_one_end(table: Columns, features: list[str], label: str) -> None:
    """Refuse to take the last column for the label, if the first would do as well."""
    texts = [cells.is_categorical(cells.Cells(table.cells[name])) for name in (*features, label)]
    if values.could_be_labels(table.numbers(features[0])) and (any(texts[:-1]) or not texts[-1]):
        raise ValueError(
            f"The file has no header, and either its first column, {features[0]}, or its last, "
            f"{label}, could be the label. Say which with label= (--label)."
        )


def read_like(
    path: str | os.PathLike[str], schema: Any, copied: list[str], **form: Any
) -> tuple[Data, dict[str, Any]]:
    """The columns that a model was fitted on, and those to be `copied` beside its answers."""

    def found(names: list[str]) -> list[str]:
        own = [name for name in names if name not in copied]
        return cells.respelled(schema.names, names) if schema.names else own[-len(schema.levels) :]

    def texts(names: list[str]) -> Iterable[str]:
        return itertools.compress(found(names), schema.levels)

    table = read_columns(path, Format(**form), Request(len(schema.levels) == 1, texts, copied))
    names = found(list(table.cells))
    table.require([*names, *copied])
    count = len(names if schema.names else table.cells.keys() - copied)
    count -= table.unnamed and count > len(names)
    if count != len(schema.levels):
        raise ValueError(
            f"The model was fitted on {len(schema.levels)} columns without names, and the file "
            f"has {count}. Give it the same columns, in the same order."
        )
    levels = {name: each for name, each in zip(names, schema.levels, strict=True) if each}
    features = {
        name: table.cells[name] if name in levels else table.numbers(name) for name in names
    }
    data = Data(features, categorical=levels, lines=table.lines)
    if table.lines is None:
        return data, table.copied or {"row": [*range(1, len(data) + 1)]}
    return data, table.copied or {"line": table.lines.tolist()}


def _names(given: Iterable[str]) -> list[Any]:
    return list(map(cells.tidy, [given] if isinstance(given, str) else given))


def read_costs(path: str | os.PathLike[str]) -> dict[Any, dict[str, float]]:
    """Read costs from a file: a header of actions, then a row for each true class.

    The first column names the class. An infinite cost is written `inf` or `∞`.
    """
    table = read_columns(path, Format(header=True), Request(texts=lambda names: names[:1]))
    first, *actions = table.cells
    names = [cells.tidy(name) for name in table.categories(first).tolist()]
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
