"""What the values in a file's column mean, and which ones are likely slips.

A column is an array of numbers, or a `Factor`.
"""

import re
import unicodedata
from typing import Any

import numpy as np

from jaxclf.data import Cells, Factor, cells
from jaxclf.io.layout import COMMA_NUMBER, POINT_GROUPS

DRESSED_NUMBER = re.compile(
    r"[-+(<>~]?[$€£¥]?\s*-?\d[\d\s.,'’/:]*(\s?[%$€£¥)]|\s[^\W\d]{1,3})?|\d{4}-\d\d-\d\d.*"
    r"|\d\d?[-. ][^\W\d]{3,9}\.?[-. ]\d{2,4}|[^\W\d]{3,9}\.? \d\d?, \d{4}"
)
_COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_SPACE_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}([\s'’]\d{3})+([.,]\d+)?")
_MOST_LIKELY_CLASSES = 50
_SPACES = re.compile(r"[\s'’]")


def present(column: Any) -> np.ndarray:
    """[n] marks on the cells that are not missing."""
    return column.codes >= 0 if isinstance(column, Factor) else column == column


def as_labels(column: Any, name: str) -> Any:
    """Whole numbers as integers. Two spellings of one class are refused."""
    if isinstance(column, Factor):
        _refuse_two_spellings(column.found, name)
        return column
    return column.astype(np.int64) if column.dtype.kind == "f" and _all_whole(column) else column


def _all_whole(column: np.ndarray) -> bool:
    return column.dtype.kind != "f" or bool(np.all((np.abs(column) < 2**53) & (column % 1 == 0)))


def could_be_labels(column: Any) -> bool:
    """Whether every row has one of a few names or whole numbers, each of which recurs."""
    if not present(column).all() or not (isinstance(column, Factor) or _all_whole(column)):
        return False
    sizes = np.bincount(cells.distinct(column)[1])
    return 1 < len(sizes) <= min(_MOST_LIKELY_CLASSES, len(column) / 3) and sizes.min() > 1


def refuse_measurements(column: Any, name: str) -> None:
    """Refuse a column of labels that has too many different values."""
    found, codes = cells.distinct(column)
    n, sizes = len(column), np.bincount(codes[codes >= 0])
    if isinstance(column, Factor):
        many = len(found) > max(0.9 * n, 10)
    else:  # measurements thin out toward their ends
        few = 10 if _all_whole(column) else 5
        many = len(found) > max(n / 3, few) or (len(found) > 20 and int(np.sum(sizes <= 2)) > 1)
    if many:
        raise ValueError(
            f"The label column {name!r} looks like measurements or identifiers: it has "
            f"{len(found):,} different values in {n:,} rows. Choose the column of classes with "
            "label= (--label), or declare this one categorical."
        )


def check_categories(column: Any, name: str) -> None:
    """Refuse text that would be taken for categories, and is likelier a slip."""
    if not cells.is_categorical(Cells(column)):
        return
    _refuse_two_spellings(column.found, name)
    dressed = [value for value in column.found if DRESSED_NUMBER.fullmatch(str(value))]
    if 2 * len(dressed) > len(column.found):
        raise ValueError(
            f"Column {name!r} has formatted numbers or dates, such as {dressed[0]!r}. Save them "
            "as plain numbers, drop the column, or declare it categorical."
        )


def _refuse_two_spellings(found: list[Any], name: str) -> None:
    spelling: dict[str, str] = {}
    for value in found:
        bare = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split()).rstrip(".")
        if (first := spelling.setdefault(bare, value)) != value:
            by = (
                "case"
                if str(first).casefold() == str(value).casefold()
                else "spacing, a period or the letters' form"
            )
            raise ValueError(
                f"The values {first!r} and {value!r} in column {name!r} differ only by {by}. "
                "Spell them alike, or rename one if they are meant to differ."
            )


def with_plain_numbers(column: Any, name: str, decimal: str | None, commas: bool) -> Any:
    """The column as numbers, if all its cells spell them; else with those that do made plain.

    Args:
        decimal: the decimal mark, if the user gave it.
        commas: whether the file's first rows have decimal commas.
    """
    if not isinstance(column, Factor):
        return column
    texts = [cell.replace("−", "-") if isinstance(cell, str) else "" for cell in column.found]
    comma = (decimal or _decimal_mark(texts, name, commas)) == ","
    plain = [_plain(text, comma) for text in texts]
    numbers = [
        cells.as_number(new if text else old)
        for old, text, new in zip(column.found, texts, plain, strict=True)
    ]
    if None not in numbers and not any(isinstance(cell, bool) for cell in column.found):
        return np.array([*numbers, np.nan], float)[column.codes]
    if 2 * numbers.count(None) > len(numbers) or not any(texts):
        return column
    spelled = zip(column.found, plain, numbers, strict=True)
    return Factor.of([old if n is None else new or old for old, new, n in spelled], column.codes)


def _decimal_mark(texts: list[str], name: str, commas: bool) -> str:
    """The column's decimal mark. A number such as 1,500 is refused unless others explain it."""
    marked = [text for text in texts if "," in text or "." in text]
    grouped = [t for t in marked if _COMMA_GROUPS.fullmatch(t) or POINT_GROUPS.fullmatch(t)]
    doubtful = {text: None for text in grouped if text.count(",") + text.count(".") == 1}
    if proof := next((text for text in grouped if text not in doubtful), None):
        return "." if _COMMA_GROUPS.fullmatch(proof) else ","
    others = [re.sub(_SPACES, "", text) for text in marked if text not in doubtful]
    commas = commas or any(map(COMMA_NUMBER.fullmatch, others))
    points = any(cells.as_number(text) is not None for text in others)
    for text in doubtful:
        if commas if "." in text else points or not commas:
            raise ValueError(
                f"In column {name!r}, the mark in {text!r} could be for decimals or thousands. "
                "Say which is the decimal mark, with decimal=',' or decimal='.' (--decimal)."
            )
    return "," if commas else "."


def _plain(text: str, comma: bool) -> str:
    if _SPACE_GROUPS.fullmatch(text):
        text = re.sub(_SPACES, "", text)
    if (POINT_GROUPS if comma else _COMMA_GROUPS).fullmatch(text):
        text = text.replace("." if comma else ",", "")
    return text.replace(",", ".") if comma and COMMA_NUMBER.fullmatch(text) else text
