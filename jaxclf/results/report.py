"""Results as plain text."""

import math
from collections.abc import Callable, Sequence
from typing import Any


def plain(value: Any) -> str:
    """A cell's text, with control characters spelled out so that a terminal shows them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def percent(rate: float) -> str:
    """A rate in per cent; a dash if it is undefined."""
    return "-" if math.isnan(rate) else f"{100 * rate:.2f}%"


def significant(value: float, digits: int, zeros: bool = False) -> str:
    """A number to so many digits, but with all those before the point. `zeros` keeps final ones."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:.0f}"
    return f"{value:{'#' * zeros}.{digits}g}".removesuffix(".")


def number(value: float) -> str:
    """A cost, to four digits; a dash if it is undefined."""
    return "-" if math.isnan(value) else significant(value, 4, zeros=True)


def span(interval: tuple[float, float], show: Callable[[float], str] = percent) -> str:
    """An interval."""
    return "-" if math.isnan(interval[0]) else f"{show(interval[0])} to {show(interval[1])}"


def table(rows: Sequence[Sequence[Any]], align: str = "") -> str:
    """Rows in aligned columns. `align` has "<" or ">" for each; by default "<>>>..."."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = (align or "<").ljust(len(widths), ">")
    return "\n".join(
        "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True)).rstrip()
        for row in cells
    )
