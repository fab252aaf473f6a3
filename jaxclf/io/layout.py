"""Where the table is in a text file: its separator, its header and its first row."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from jaxclf.data import MOST_COLUMNS, as_number, require_columns, unquoted

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>")
"""The usual spellings of a missing value."""

COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")

POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_THOUSAND = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SAMPLE = 200  # lines
_SAMPLE_CHARACTERS = 500_000


class Layout(NamedTuple):
    """Where the table is.

    Attributes:
        width: its columns.
        cells: the most cells in a record, with the empty ones of trailing separators.
        skip: the records before the data, a title and the header included.
        decimal: the decimal mark, if it was given or the first rows show it.
        quote: the mark around a cell that holds the separator.
    """

    separator: str
    names: list[str] | None
    width: int
    cells: int
    skip: int
    first_line: int
    decimal: str | None
    quote: str


class _Record(NamedTuple):
    number: int
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """The cells up to the last that is filled."""
        return next(j for j in range(len(self.cells), 0, -1) if self.cells[j - 1])


def find_layout(
    lines: Iterable[str],
    separator: str | None,
    header: bool | None,
    decimal: str | None,
    single: bool,
) -> Layout:
    """Work out the layout from the first lines. `single` allows a table of one column."""
    separator, records = _separated(sample := _first_lines(lines), separator, single)
    widths = Counter(record.width for record in records if record.width > 1)
    width = widths.most_common(1)[0][0] if widths else 1
    records = list(itertools.dropwhile(lambda record: _is_title(record, width), records))
    while (
        header is None
        and len(records) > 2
        and not _has_numbers(records[0])
        and records[0].width < records[1].width
        and _is_header(records[1], records[2:], sure=True)
    ):
        records.pop(0)  # a title with separators in it
    first, *rest = records
    names = None
    if _is_header(first, rest) if header is None else header:
        if not rest:
            raise ValueError("The file has a header and no rows. Add at least one row of data.")
        names = first.cells[: first.width]
        if len(names) == width - 1 and len(first.cells) < len(rest[0].cells):  # R's row names
            names = ["", *names]
        names += [""] * (width - len(names))
    body, cells = records if names is None else rest, max(len(record.cells) for record in records)
    width, decimal = max(width, len(names or ()), first.width), decimal or _decimal(body, separator)
    start, quote = body[0][:2], _quote(sample, separator)
    return Layout(separator, names, width, cells, *start, decimal, quote)


def _first_lines(lines: Iterable[str]) -> list[str]:
    sample, size = [], 0
    for line in itertools.islice(lines, _SAMPLE):
        if len(line) > MOST_COLUMNS:
            require_columns(1 + max(map(line.count, "\t;,")))
        sample.append(line)
        if (size := size + len(line)) > _SAMPLE_CHARACTERS and len(sample) > 7:
            break
    return sample


def _separated(sample: list[str], separator: str | None, single: bool) -> tuple[str, list[_Record]]:
    """The separator on which most records agree, and the records."""
    # A semicolon or a tab wins a tie, since the commas of such a file are decimal ones.
    options = {mark: _records(sample, mark) for mark in separator or "\t;,|"}
    best = max(options, key=lambda mark: _agreement(options[mark]))
    if not (records := options[best]):
        raise ValueError("The file has no rows. It needs a header and at least one row of data.")
    settled = separator or (_agreement(records) and not single)
    spaced = [] if settled else _records(sample, " ")
    by_spaces = 2 * _agreement(spaced) > len(spaced)
    if (
        single
        and not by_spaces
        and records[0].width == 1
        and _agreement(records) < max(len(records) - 1, 1)
    ):
        return separator or "\t", options[separator or "\t"]
    if _agreement(records):
        return best, records
    if by_spaces:
        return " ", spaced
    raise ValueError(
        "The file has a single column, and a table needs a feature and a label. "
        "Separate them by commas, semicolons or tabs, or set the separator."
    )


def _decimal(records: list[_Record], separator: str) -> str | None:
    """A comma, if the numbers have no other mark and their commas cannot separate thousands."""
    found = [(record.line, cell) for record in records for cell in record.cells]
    commas = [cell for _, cell in found if "," in cell and _is_number(cell)]
    points = [(line, cell) for line, cell in found if "." in cell and as_number(cell) is not None]
    plain = [
        cell for cell in commas if COMMA_NUMBER.fullmatch(cell) and not _THOUSAND.fullmatch(cell)
    ]
    if plain and (grouped := [pair for pair in points if POINT_GROUPS.fullmatch(pair[1])]):
        raise ValueError(
            f"The point of {grouped[0][1]!r} on line {grouped[0][0]} could mark decimals or "
            "thousands, since other numbers have commas. Say which with decimal=',' or "
            "decimal='.' (--decimal)."
        )
    return "," if (plain or (commas and separator == ";")) and not points else None


def _quote(lines: list[str], separator: str) -> str:
    """The single quote, if it keeps a separator within some cell and no line says otherwise."""
    text, mark = "".join(lines), re.escape(separator)
    if "'" not in text or '"' in text:
        return '"'
    cell = rf" *+(?:'((?:\\.|''|[^'\\])*+)' *?|(?!')[^{mark}]*+)(?:{mark}|$)"
    lines = [line.strip("\r\n") for line in lines]
    whole = all(re.fullmatch(f"(?:{cell})*+", line) for line in lines)
    inside = (each for line in lines for each in re.findall(cell, line))
    return "'" if whole and any(separator in each for each in inside) else '"'


def quoting(quote: str) -> dict[str, Any]:
    """The arguments for a reader of CSV. Within single quotes, Weka escapes by a backslash."""
    return {"quotechar": quote, "escapechar": "\\" if quote == "'" else None}


def _records(lines: list[str], separator: str) -> list[_Record]:
    options = quoting(_quote(lines, separator))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **options)
    records, line = [], 1
    for number, cells in enumerate(reader):
        bare = [unquoted(cell) or "" if "'" in cell else cell for cell in map(str.strip, cells)]
        record = _Record(number, line, bare)
        line = reader.line_num + 1
        if any(record.cells):
            records.append(record)
    return records


def _agreement(records: list[_Record]) -> int:
    """How many records share the commonest number of cells, if that is two or more."""
    counts = Counter(len(record.cells) for record in records if record.width > 1)
    return max(counts.values(), default=0)


def _is_title(record: _Record, width: int) -> bool:
    return record.width < min(max(2, width - 1), width) and not _has_numbers(record)


def _has_numbers(record: _Record) -> bool:
    return any(map(_is_number, record.cells[1:]))


def _is_number(cell: str) -> bool:
    return as_number(cell) is not None or bool(COMMA_NUMBER.fullmatch(cell))


def _is_header(first: _Record, rest: list[_Record], sure: bool = False) -> bool:
    """Whether the first record names the columns, judged by what stands below it.

    It is `sure` only if each column of numbers has text above it.
    """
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
    if sure:
        return bool(named) and all(named)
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
