"""One column of users' values: numbers, categories or labels."""

import numbers
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

Where = Callable[[int], str]
"""Names the row with a given index, for a message."""

MOST_COLUMNS = 1_000_000
MOST_LEVELS = 10_000
MOST_CLASSES = 10_000


def array_row(index: int) -> str:
    """A row of an array or a frame."""
    return f"row {index + 1} (index {index})"


@dataclass(frozen=True)
class Factor:
    """A column as its distinct tidy values, and each cell's position among them or -1.

    It stands for an array of objects, and spares a pass over the cells at each use.
    """

    found: list[Any]
    codes: np.ndarray

    dtype, ndim = np.dtype(object), 1

    @classmethod
    def of(cls, values: Sequence[Any], codes: np.ndarray) -> "Factor":
        """From values among which some may be the same, or None."""
        position: dict[Any, int] = {}
        merged = [-1 if v is None else position.setdefault(v, len(position)) for v in values]
        return cls(list(position), np.array([*merged, -1], dtype=int)[codes])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Factor":
        return Factor(self.found, self.codes[rows])

    def tolist(self) -> list[Any]:
        """The cells."""
        return np.array([*self.found, None], object)[self.codes].tolist()


def require_columns(count: int) -> None:
    """Refuse a table that is too wide."""
    if count > MOST_COLUMNS:
        raise ValueError(
            f"The table has {count:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that the cases are in its rows."
        )


class Cells(NamedTuple):
    """A column as it was given. `levels` are those that its type declares, if any."""

    values: Any
    levels: Sequence[Any] | None = None


def tidy(value: Any) -> Any:
    """None for a missing value, and one spelling for text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip("\0").strip() or None
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return None if value != value else value


def unquoted(value: Any) -> Any:
    """Text without the single quotes that Weka and SQL put around it."""
    if isinstance(value, str) and len(value) > 1 and value[0] == value[-1] == "'":
        return tidy(value[1:-1].replace("\\'", "'").replace("''", "'"))
    return value


def respelled(found: Sequence[Any], known: Sequence[Any]) -> list[Any]:
    """Each value as the one known value that it stands for, or else as it is.

    A column may be read as numbers from one file and as text from another, or with its quotes.
    """

    def meaning(value: Any) -> Any:
        number = as_number(text := unquoted(value))
        return text if number is None or abs(number) >= 2**53 else number

    if (exact := set(known)).issuperset(found):
        return list(found)
    alike = defaultdict(list)
    for value in known:
        alike[meaning(value)].append(value)

    def match(value: Any) -> Any:
        rivals = alike[meaning(value)]
        if isinstance(value, str):  # two texts that spell one number are different codes
            rivals = [r for r in rivals if not isinstance(r, str) or unquoted(r) == unquoted(value)]
        elif len(rivals) > 1:
            rivals = [r for r in rivals if unquoted(r) == str(value).removesuffix(".0")]
        return rivals[0] if len(rivals) == 1 else value

    return [value if value in exact else match(value) for value in found]


def _small_whole_numbers(values: np.ndarray) -> np.ndarray | None:
    if values.dtype.kind not in "iuf" or not len(values):
        return None
    if not 0 <= values.min() <= values.max().item() < 2**16:
        return None
    whole = values.astype(np.intp, copy=False)
    return whole if values.dtype.kind != "f" or np.array_equal(whole, values) else None


def distinct(values: Any) -> tuple[list[Any], np.ndarray]:
    """The distinct tidy values, and each cell's position among them, or -1 if missing."""
    if isinstance(values, Factor):
        return values.found, values.codes
    if (whole := _small_whole_numbers(values)) is not None:
        met = np.bincount(whole) > 0  # counting beats sorting
        codes = whole if met.all() else (np.cumsum(met) - 1).take(whole)
        return np.flatnonzero(met).astype(values.dtype).tolist(), codes
    if values.dtype.kind in "OUS":
        seen = dict.fromkeys(cells := values.tolist(), 0)
        seen = {value: position for position, value in enumerate(seen)}
        raw, inverse = list(seen), np.fromiter(map(seen.__getitem__, cells), int, len(cells))
    else:
        unique, inverse = np.unique(values, return_inverse=True)
        raw = unique.tolist()
    factor = Factor.of(list(map(tidy, raw)), inverse)
    return factor.found, factor.codes


def positions(found: Sequence[Any], codes: np.ndarray, known: Sequence[Any]) -> np.ndarray:
    """Recode from positions in `found` to positions in `known`; -1 if it is not there."""
    index = {value: position for position, value in enumerate(known)}
    return np.array([*(index.get(value, -1) for value in found), -1], dtype=np.int32)[codes]


def as_number(value: Any) -> float | None:
    """The number that a cell holds or spells, if any."""
    try:
        return None if isinstance(value, str) and "_" in value else float(value)
    except (TypeError, ValueError):
        return None


def is_categorical(cells: Cells) -> bool:
    """Whether a column declares levels, or most of its values are not numbers."""
    if cells.levels is not None or cells.values.dtype.kind in "biuf":
        return cells.levels is not None
    found, codes = distinct(cells.values)
    text = np.array([as_number(value) is None for value in found], dtype=bool)
    if text.all():
        return len(text) > 0
    # By distinct values too, so that a column that is mostly "n.d." still holds numbers.
    return bool(text.sum() > (~text).sum() and text[codes[codes >= 0]].mean() > 0.5)


def to_numbers(cells: Cells, name: str, where: Where) -> np.ndarray:
    """A column of numbers, with NaN for what is missing."""
    if cells.values.dtype.kind in "biuf":
        return cells.values
    found, codes = distinct(cells.values)
    parsed = [as_number(value) for value in found]
    if None in parsed:
        row = int(np.argmax(np.array([number is None for number in parsed] + [False])[codes]))
        raise ValueError(
            f"Column {name} holds numbers, but {where(row)} has the text {found[codes[row]]!r}. "
            "Correct that cell, empty it if the value is missing, or declare the column "
            "categorical."
        )
    return np.array([*parsed, np.nan])[codes]


def levels_of(cells: Cells, name: str) -> tuple[Any, ...]:
    """The levels of a column of categories: those declared, or else those found, sorted."""
    if cells.levels is not None:
        levels = list(dict.fromkeys(map(tidy, cells.levels)))
    else:
        levels = sorted(
            distinct(cells.values)[0], key=lambda level: (isinstance(level, str), level)
        )
    if len(levels) > MOST_LEVELS:
        raise ValueError(
            f"Column {name} has {len(levels):,} different categories, and the limit is "
            f"{MOST_LEVELS:,}. If it identifies the rows, leave it out."
        )
    return tuple(levels)


def to_codes(cells: Cells, levels: Sequence[Any]) -> np.ndarray:
    """Each cell's level, or NaN if it is missing or none of the levels."""
    found, codes = distinct(cells.values)
    known_at = positions(respelled(found, levels), np.arange(len(found) + 1), levels)
    return np.where(known_at < 0, np.nan, known_at).astype(np.float32).take(codes)


def encode_labels(
    y: Any, declared: Any, where: Where, measurements: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the labels' own type, and each row's index among them."""
    found, codes = distinct(y)
    if (codes < 0).any():
        raise ValueError(
            f"The label of {where(int(np.argmin(codes)))} is missing. Fill it in, or drop the row."
        )
    kinds = [isinstance(label, numbers.Number) for label in found]
    if len(set(kinds)) > 1:
        odd = int(np.argmax(np.array(kinds)[codes] != kinds[codes[0]]))
        raise TypeError(
            f"The labels are of mixed types: {where(0)} has {found[codes[0]]!r} and {where(odd)} "
            f"has {found[codes[odd]]!r}. Make them all numbers or all text."
        )
    fractional = any(isinstance(label, float) and label % 1 for label in found)
    if (
        declared is None
        and not measurements
        and fractional
        and len(found) > max(10, min(len(y) // 5, 100))
    ):
        raise ValueError(
            f"The labels look like measurements: {len(found):,} different numbers, such as "
            f"{found[codes[0]]!r}. Choose the column that holds the classes, or declare `classes`."
        )
    classes = sorted(found if declared is None else distinct(declared)[0])
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"The labels name {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            "Check that the right column is the label."
        )
    indices = class_indices(found, codes, classes, where)
    return np.array(
        classes, dtype=y.dtype if y.dtype.kind in "biuf" and declared is None else None
    ), indices


def class_indices(
    found: Sequence[Any], codes: np.ndarray, classes: Sequence[Any], where: Where
) -> np.ndarray:
    """Recode labels as indices into `classes`, all of which must be known."""
    indices = positions(respelled(found, classes), codes, classes)
    if (indices < 0).any():
        row = int(np.argmin(indices))
        raise ValueError(
            f"The label {found[codes[row]]!r} of {where(row)} is not one of the classes "
            f"{listed(classes)}. Correct it, or declare it from the start with Data(classes=...)."
        )
    return indices


def listed(values: Sequence[Any]) -> str:
    """The first few values, for a message."""
    return ", ".join(map(repr, values[:12])) + (", ..." if len(values) > 12 else "")
