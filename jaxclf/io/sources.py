"""The columns of a file, whether it is text, a workbook or Parquet."""

import csv
import functools
import gzip
import importlib
import io
import mmap
import os
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple

import numpy as np

from jaxclf.data import Factor, cells
from jaxclf.io import spellings, values
from jaxclf.io.layout import MISSING, Layout, find_layout, quoting


@dataclass(frozen=True)
class Format:
    """How a file is written. What is None is worked out from the file.

    Attributes:
        header: whether the first row names the columns. If not, they are V1, V2 and so on.
        separator: what stands between the cells.
        decimal: "." or ",". The other mark may then separate thousands.
        missing: the spellings of a missing value, beside the empty cell.
        encoding: that of a text file.
        sheet: the name of a workbook's sheet.
    """

    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    missing: Iterable[str] | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None

    def __post_init__(self) -> None:
        given = MISSING if self.missing is None else self.missing
        vars(self)["missing"] = ("", *([given] if isinstance(given, str) else given))
        vars(self)["separator"] = {"\\t": "\t", "tab": "\t"}.get(
            self.separator or "", self.separator
        )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.separator is not None and len(self.separator) != 1:
            raise ValueError(f"The separator is one character, not {self.separator!r}.")


class Request(NamedTuple):
    """What a reader wants of a file.

    Attributes:
        single: a table of one column will do.
        texts: picks, from the columns' names, those whose cells are to keep their spelling.
        copied: columns that are also wanted just as they are written.
    """

    single: bool = False
    texts: Callable[[list[str]], Iterable[Any]] = lambda names: ()
    copied: Sequence[str] = ()


class Columns(NamedTuple):
    """A file's columns by name, without blank rows.

    Attributes:
        lines: each row's line in the file, if it has lines.
        header: whether the file names its columns.
        unnamed: whether the first column's header is empty, as above R's row names.
        copied: the cells of the columns that were to be copied.
        decimal: the decimal mark, if the user gave it.
        commas: whether the first rows have decimal commas.
    """

    cells: dict[str, Any]
    lines: np.ndarray | None
    header: bool
    unnamed: bool
    copied: dict[str, list[Any]]
    decimal: str | None
    commas: bool = False

    def numbers(self, name: str) -> Any:
        """A column, with its numbers read as such however they are written."""
        return values.with_plain_numbers(self.cells[name], name, self.decimal, self.commas)

    def categories(self, name: str) -> Any:
        """A column of names, as numbers only if no spelling is lost by that."""
        return spellings.as_names(self.cells[name], self.numbers(name), name)

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that no column has."""
        if absent := [name for name in names if name not in self.cells]:
            known = cells.listed(list(self.cells))
            raise ValueError(f"There is no column {absent[0]!r}. The columns are {known}.")


def read_columns(path: str | os.PathLike[str], form: Format, request: Request) -> Columns:
    """Read a file by the ending of its name."""
    path = os.fspath(path)
    ending = os.path.splitext(path)[1].lower()
    if ending in (".parquet", ".pq"):
        return _parquet(path, form, request)
    if ending in (".xlsx", ".xlsm"):
        text = _sheet_as_text(path, form.sheet)
        return _text(lambda: io.StringIO(text), replace(form, separator="\t"), request)
    if ending in (".xls", ".ods", ".numbers"):
        raise ValueError(f"Files that end in {ending} are not read. Save it as .xlsx or as CSV.")
    opener: Any = gzip.open if ending == ".gz" else open
    opened = functools.partial(opener, path, "rt", encoding=form.encoding)
    try:
        if os.path.isfile(path):
            return _text(opened, form, request, path * (ending != ".gz"))
        with opened() as pipe:  # which can be read only once
            return _text(functools.partial(io.StringIO, pipe.read()), form, request)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"The file is not a whole gzip file ({error}).") from error
    except (UnicodeError, LookupError) as error:
        if isinstance(error, KeyError | IndexError):
            raise
        raise ValueError(
            f"The file is not {form.encoding.removesuffix('-sig')} text ({error}). Save it as "
            "UTF-8 CSV, or give its encoding, such as cp1252 or utf-16 (--encoding)."
        ) from error


def _text(opened: Callable[[], IO[str]], form: Format, request: Request, path: str = "") -> Columns:
    import pandas

    def parse(used: Sequence[int]) -> Any:
        """The frame, if the columns at these positions are the table's."""
        place = dict(zip(_names([given[j] for j in used]), used, strict=True))
        copied = {place[name] for name in request.copied if name in place}
        texts = {place[name] for name in request.texts(list(place)) if name in place}
        options = _options(layout, form, texts, copied)
        if (frame := _in_chunks(path, form.encoding, options) if plain else None) is not None:
            return frame
        with opened() as file:
            return pandas.read_csv(file, low_memory=False, **options)

    try:
        with opened() as file:
            layout = find_layout(file, form.separator, form.header, form.decimal, request.single)
            plain = path and file.newlines in ("\n", "\r\n")  # type: ignore[attr-defined]
        given = layout.names or [""] * layout.width
        frame = parse(range(layout.width))
        used = [j for j in range(layout.width) if given[j] or _has_values(frame[j], form)]
        frame = frame if len(used) == layout.width else parse(used)
    except (csv.Error, pandas.errors.ParserError) as error:
        detail = str(error).rpartition("error: ")[2].strip()
        raise ValueError(
            f"The rows do not line up: {detail}. Check its quotes and separators."
        ) from error
    arrays = [_column(series, form, quoted=True) for _, series in frame.items()]
    filled = np.array(list(map(values.present, arrays)))
    lines = layout.first_line + np.arange(len(frame))
    if (too_long := filled[layout.width :].any(axis=0)).any():
        raise ValueError(
            f"Line {lines[too_long.argmax()]} has more than the table's {layout.width} cells. "
            "Put quotes around a cell that holds the separator."
        )
    kept = slice(None) if (rows := filled.any(axis=0)).all() else rows
    place = dict(zip(_names([given[j] for j in used]), used, strict=True))
    columns = {name: spellings.with_truths(arrays[j][kept]) for name, j in place.items()}
    copied = {
        name: [cells.unquoted(cell.strip()) for cell in frame[place[name]][kept].fillna("")]
        for name in request.copied
        if name in place
    }
    header, commas = bool(layout.names), layout.decimal == ","
    unnamed = header and not given[used[0]]
    return Columns(columns, lines[kept], header, unnamed, copied, form.decimal, commas)


def _options(layout: Layout, form: Format, texts: set[int], copied: set[int]) -> dict[str, Any]:
    """The arguments for pandas."""
    import pandas

    commas, parsed = layout.decimal == ",", layout.separator != ","
    missing = list(form.missing or ())
    every = range(layout.cells + 1)  # one more, to catch a row that is too long
    # Before 3.1 the quick parser of pandas drops the digits after the seventeenth, zeros included.
    early = tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1)
    return quoting(layout.quote) | {
        **({"float_precision": "round_trip"} if early else {}),
        "sep": layout.separator,
        "header": None,
        "names": every,
        "dtype": object if commas and not parsed else dict.fromkeys(texts | copied, object),
        "decimal": "," if commas and parsed else ".",
        "skiprows": layout.skip,
        "skip_blank_lines": False,
        "skipinitialspace": True,
        "keep_default_na": False,
        "na_values": {j: [] if j in copied else missing for j in every} if copied else missing,
    }


def _has_values(series: Any, form: Format) -> bool:
    return bool(values.present(_column(series, form, quoted=True)).any())


def _in_chunks(path: str, encoding: str, options: dict[str, Any]) -> Any:
    """The frame by pandas's fast way; None if its chunks disagree on a column's type."""
    import pandas

    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        quote = options["quotechar"].encode()
        if options["sep"] != " " and min(text.find(quote), text.find(b" ")) < 0:
            options = options | {"skipinitialspace": False}  # it is slow, and only quotes need it
    with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
        frame = pandas.read_csv(
            os.path.abspath(path), encoding=encoding, compression=None, **options
        )
    kinds = (pandas.api.types.infer_dtype(frame[j]) for j in frame if frame[j].dtype == object)
    return None if any(kind.startswith("mixed") for kind in kinds) else frame


def _names(given: list[Any]) -> list[str]:
    names = [cells.tidy(str(name)) or f"V{j + 1}" for j, name in enumerate(given)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Two columns are named {twice[0]!r}. Rename one of them.")
    return names


def _column(series: Any, form: Format, quoted: bool = False) -> Any:
    """An array of numbers, or else a `Factor`. `quoted` text may be in single quotes."""
    if series.dtype.kind in "biuf" and isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if series.dtype.kind in "iuf":
        return series.to_numpy(float, na_value=np.nan)
    if series.dtype.kind in "mM":
        series = series.astype(str)
    codes, found = series.factorize()
    tidied = map(cells.tidy, found.tolist())
    tidied = map(cells.unquoted, tidied) if quoted else tidied
    return Factor.of([None if value in form.missing else value for value in tidied], codes)  # type: ignore[operator]


def _library(name: str, files: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ValueError(
            f'{files} need {error.name}. In the clone, run: pip install ".[tables]"'
        ) from error


def _parquet(path: str, form: Format, request: Request) -> Columns:
    arrow, parquet = _library("pyarrow", "Parquet files"), _library("pyarrow.parquet", "They")
    with open(path, "rb") as file:
        try:
            source = parquet.ParquetFile(file)
            cells.require_columns(source.metadata.num_columns)
            frame = (table := source.read()).to_pandas()
        except arrow.ArrowException as error:
            raise ValueError(f"The file is not a whole Parquet file ({error}).") from error
    if frame.index.name is not None or type(frame.index).__name__ != "RangeIndex":
        levels = [j for j, name in enumerate(frame.index.names) if name not in frame.columns]
        for j in reversed(levels):
            level = frame.index.get_level_values(j)
            frame.insert(0, level.name or "", level, allow_duplicates=True)
    given = dict(zip(_names(list(frame.columns)), (each for _, each in frame.items()), strict=True))
    columns = {name: _column(series, form) for name, series in given.items()}
    exact = given | {n: table[n].to_pylist() for n in request.copied if n in table.column_names}
    copied = {name: list(exact[name]) for name in request.copied if name in exact}
    return Columns(columns, None, True, frame.columns[0] == "", copied, form.decimal)


def _sheet_as_text(path: str, name: str | None) -> str:
    """A sheet's values, line for row, so that titles and headers are found as in a text file."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    with closing(_rows(path, name, True)) as shown, closing(_rows(path, name, False)) as written:
        for line, (row, formulas) in enumerate(zip(shown, written, strict=True), 1):
            if any(
                cell.data_type == "n" and cell.value is None and formula.data_type == "f"
                for cell, formula in zip(row, formulas, strict=True)
            ):
                raise ValueError(
                    f"Row {line} has a formula whose value was not saved. Open the workbook in "
                    "a spreadsheet program, and save it again."
                )
            writer.writerow([cell.value for cell in row])
    return text.getvalue()


def _rows(path: str, name: str | None, computed: bool) -> Any:
    openpyxl = _library("openpyxl", "Workbooks")
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=computed)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # which some programs write wrongly
            names = [sheet.title for sheet in book.worksheets if any(map(any, sheet.values))]
            if name not in names and (name is not None or len(names) > 1):
                raise ValueError(
                    f"The workbook has tables on the sheets {cells.listed(names)}. "
                    "Choose one with sheet= (--sheet)."
                )
            yield from book[name or names[0]].iter_rows() if names else ()
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise ValueError(f"The file is not a whole .xlsx workbook ({error}).") from error
