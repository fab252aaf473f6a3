"""Where the table is in a text file: its separator, its header and its first row."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from jaxclf.fitting.cells import as_number

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>")
"""The spellings of a missing value."""

COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")

_POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_SAMPLE = 200  # lines


class Layout(NamedTuple):
    """Where the table is.

    Attributes:
        width: its columns.
        cells: the most cells in a record, with the empty ones of trailing separators.
        skip: the records before the data, a title and the header included.
    """

    separator: str
    names: list[str] | None
    width: int
    cells: int
    skip: int
    first_line: int


class _Record(NamedTuple):
    number: int
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The cells up to the last that is filled."""
        return max(j for j, cell in enumerate(self.cells, 1) if cell)


def find_layout(lines: Iterable[str], separator: str | None, header: bool | None) -> Layout:
    """Work out the layout from the first lines."""
    sample = list(itertools.islice(lines, _SAMPLE))
    # A semicolon or a tab wins a tie, since the commas of such a file are decimal ones.
    options = {mark: _records(sample, mark) for mark in separator or "\t;,"}
    separator = max(options, key=lambda mark: _agreement(options[mark]))
    records = options[separator]
    if not records:
        raise ValueError("The file has no rows. It needs a header and at least one row of data.")
    if not _agreement(records):
        raise ValueError(
            "The file has a single column, and a table needs a feature and a label. "
            "Separate them by commas, semicolons or tabs, or set the separator."
        )
    width = Counter(record.width for record in records if record.width > 1).most_common(1)[0][0]
    start = next(i for i, record in enumerate(records) if not _is_title(record, width))
    _refuse_thousands_points(records[start:])
    cells = max(len(record.cells) for record in records)
    first, rest = records[start], records[start + 1 :]
    if not (_is_header(first, rest) if header is None else header):
        return Layout(separator, None, max(width, first.width), cells, first.number, first.line)
    if not rest:
        raise ValueError("The file has a header and no rows. Add at least one row of data.")
    names = first.cells[: first.width]
    if len(names) == width - 1 and len(first.cells) < len(rest[0].cells):  # as R writes row names
        names = ["", *names]
    names += [""] * (width - len(names))
    return Layout(separator, names, len(names), cells, rest[0].number, rest[0].line)


def _refuse_thousands_points(records: list[_Record]) -> None:
    """Among decimal commas, 1.500 is likelier to be fifteen hundred than one and a half."""
    found = [(record.line, cell) for record in records for cell in record.cells]
    grouped = [(line, cell) for line, cell in found if _POINT_GROUPS.fullmatch(cell)]
    if grouped and any(COMMA_NUMBER.fullmatch(cell) for _, cell in found):
        raise ValueError(
            f"The point of {grouped[0][1]!r} on line {grouped[0][0]} could mark decimals or "
            "thousands, since other numbers have commas. Save them with no thousands separators."
        )


def _records(lines: list[str], separator: str) -> list[_Record]:
    reader, records, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), [], 1
    for number, cells in enumerate(reader):
        record = _Record(number, line, [cell.strip() for cell in cells])
        line = reader.line_num + 1
        if any(record.cells):
            records.append(record)
    return records


def _agreement(records: list[_Record]) -> int:
    """How many records share the commonest number of cells, if that is two or more."""
    counts = Counter(len(record.cells) for record in records if record.width > 1)
    return max(counts.values(), default=0)


def _is_title(record: _Record, width: int) -> bool:
    short = record.width < max(2, width - 1)
    return short and not any(map(_is_number, record.cells[1:]))


def _is_number(cell: str) -> bool:
    return as_number(cell) is not None or bool(COMMA_NUMBER.fullmatch(cell))


def _is_header(first: _Record, rest: list[_Record]) -> bool:
    """Whether the first record names the columns, judged by what stands below it."""
    numbers: list[tuple[str, list[str]]] = []
    texts: list[tuple[str, list[str]]] = []
    for j, cell in enumerate(first.cells):
        below = [r.cells[j] for r in rest if j < len(r.cells) and r.cells[j] not in MISSING]
        if below and cell not in MISSING:
            numeric = 2 * sum(map(_is_number, below)) > len(below)
            (numbers if numeric else texts).append((cell, below))
    named = [not _is_number(cell) for cell, _ in numbers]
    recurs = [cell in below for cell, below in texts]
    counting = [cell for cell, _ in numbers] == [str(j) for j in range(max(len(numbers), 2))]
    if not any(recurs) and (any(named) or not numbers or (counting and texts)):
        return True
    if named and all(named):
        return True
    if not any(named) and all(recurs) and not (counting and len(numbers) > 3):
        return False
    raise ValueError(
        f"Line {first.line} could be a header or a row of data. "
        "Say which with header=True or False (--header or --no-header)."
    )
