"""What the commands write. Users' text stays text, in a terminal and in a spreadsheet."""

import csv
import os
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from jaxclf.results.report import plain


def tell(message: object) -> None:
    """One line on standard error."""
    print(f"jaxclf: {plain(message)}", file=sys.stderr)


def cell(value: Any) -> Any:
    """A value for a CSV file. Text that would begin a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        return "" if value != value else value
    text = plain(value)
    number = text[1:].replace(".", "", 1).isdigit() and text[0] in "+-"
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) and not number else text


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A table on standard output, from cells that are already safe."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, header))
    writer.writerows(rows)


def require_writable(path: str, *inputs: str | None) -> None:
    """Refuse, before any work, a path that is one of the inputs, no file, or in no folder."""
    if os.path.exists(path) and any(os.path.samefile(path, each) for each in inputs if each):
        raise ValueError(f"{path} is read by this command, and would be lost. Give another name.")
    if (os.path.exists(path) and not os.path.isfile(path)) or not os.path.isdir(
        os.path.dirname(path) or "."
    ):
        raise ValueError(f"{path} cannot be written. Give a file name in a folder that exists.")
