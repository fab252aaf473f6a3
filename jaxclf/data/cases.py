"""A table's rows as independent cases, so that whole weights and repeated rows are one thing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jaxclf.data.copies import equal_rows, first_members, numbered, recur_by_chance
from jaxclf.data.table import Data

_MOST_ROWS = 2**17  # that counts are spelled out as; more if each row needs `_PARTS`
_PARTS, _MOST_CELLS = 20, 2**26
_POINT_MASS = 10  # copies of one x

_NOTES = {
    "separate": "Equal rows and whole weights count as separate cases.",
    "together": "Copies of a row count as one case, since chance cannot explain them.",
    "mixed": "Copies of a row count as one case, but for rows that recur under several labels.",
}


def with_note(text: str, copies: str | None) -> str:
    """A result's text, and what became of the copies if there were any."""
    return text if copies is None else f"{text}\n{_NOTES[copies]}"


@dataclass(frozen=True, eq=False)
class Cases:
    """The live rows of a table, with each count of separate cases spelled out as rows.

    Attributes:
        table, live: the rows before and after.
        rows: [m] where each live row is in the table.
        case: [m] a number shared by the rows that are one case; None if no two are.
        separate: [m] the cases that each stands for, if counts were too large to spell out.
        copies: "separate", "together" or "mixed"; None if no row has a copy.
    """

    table: Data
    live: Data
    rows: np.ndarray
    case: np.ndarray | None = None
    separate: np.ndarray | None = None
    copies: str | None = None

    @classmethod
    def of(cls, table: Data) -> Self:
        """Decide what the table's copies are, unless its own `copies` says."""
        rows = np.flatnonzero(table.weight)
        live = table if len(rows) == len(table) else table[rows]
        whole = not np.any(live.weight != live.weight.round())
        counts, same_x = live.weight if whole else np.ones(len(live)), equal_rows(live.x)
        if same_x is None and counts.max() == 1:
            return cls(table, live, rows)
        same_x = np.arange(len(live)) if same_x is None else same_x
        case = numbered(same_x * (len(live.classes) + 1) + live.labels)
        first, totals = first_members(case), np.bincount(case, counts)
        if totals.max() == 1:
            return cls(table, live, rows)
        apart = _by_chance(live, first, totals, same_x[first])[case]
        copies = "separate" if apart.all() else "mixed" if apart.any() else "together"
        source, parts = _spelled_out(np.where(apart, counts, 1), live.x.shape[1])
        if len(source) > len(live):
            live = live[source].reweighted(np.where(apart[source], parts, live.weight[source]))
        case = numbered(np.where(apart[source], -1 - np.arange(len(source)), case[source]))
        shared = case if case.max() + 1 < len(case) else None
        return cls(table, live, rows[source], shared, parts if parts.max() > 1 else None, copies)

    def units(self, groups: np.ndarray | None) -> np.ndarray | None:
        """[m] what is independent: the given groups, or else the cases. None if each row is."""
        return self.case if groups is None else groups

    def by_table_row(self, values: np.ndarray, blank: float) -> np.ndarray:
        """[r, m, ...] values of the live rows, as [r, n, ...]: each table row gets its first."""
        if self.live is self.table:
            return values
        whole = np.full((len(values), len(self.table), *values.shape[2:]), blank, values.dtype)
        rows, first = np.unique(self.rows, return_index=True)
        whole[:, rows] = values[:, first]
        return whole

    def merged(self, groups: np.ndarray | None) -> Self:
        """With the rows of each case in a group as one, which has their weight."""
        if self.case is None:
            return self
        case = self.case if groups is None else numbered(groups * len(groups) + self.case)
        first = first_members(case)
        live = self.live[first].reweighted(np.bincount(case, self.live.weight))
        separate = None if self.separate is None else self.separate[first]
        return type(self)(self.table, live, self.rows[first], None, separate, self.copies)


def _by_chance(data: Data, first: np.ndarray, counts: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each distinct row, whether its copies are separate cases. `x` numbers its features."""
    if data.copies is not None:
        return np.full(len(first), data.copies == "separate")
    if recur_by_chance(np.column_stack([data.x[first], data.labels[first]]), counts):
        return np.ones(len(first), bool)
    # Among measurements there may yet be a point that recurs, such as a row of zeros.
    return ((np.bincount(x) > 1) & (np.bincount(x, counts) >= _POINT_MASS))[x]


def _spelled_out(counts: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The source of each new row, and its part of the count: 1, unless there are too many."""
    most = max(_MOST_ROWS, min(_PARTS * len(counts), _MOST_CELLS // columns))
    parts = np.ceil(counts / max(counts.sum() / most, 1)).astype(int)
    source = np.repeat(np.arange(len(counts)), parts)
    turn = np.arange(len(source)) - (np.cumsum(parts) - parts)[source]
    return source, (counts[source] + turn) // parts[source]
