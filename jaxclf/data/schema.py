"""The columns that a table has, and how to bring other rows into that form."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from jaxclf.backend import over_blocks
from jaxclf.core import Column
from jaxclf.data import cells
from jaxclf.data.cells import Cells, Where
from jaxclf.data.frames import as_array, named_columns

Categorical = Iterable[str | int] | Mapping[Any, Sequence[Any]]


@dataclass(frozen=True)
class Table:
    """Users' rows before encoding: an array of numbers, or separate columns."""

    names: tuple[str, ...] | None
    content: np.ndarray | list[Cells]
    _factors: dict[int, Cells] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, x: Any) -> Self:
        """From an array, nested lists, a mapping or a frame. A vector is one column."""
        if isinstance(x, cls):
            return x
        if (columns := named_columns(x)) is not None:
            return cls(tuple(columns), list(columns.values()))
        array = as_array(x)
        if array.ndim not in (1, 2):
            raise ValueError(f"x must be a table of rows and columns, not of shape {array.shape}.")
        cells.require_columns(array.shape[1] if array.ndim == 2 else 1)
        return cls(None, array[:, None] if array.ndim == 1 else array)

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns."""
        if isinstance(self.content, np.ndarray):
            return self.content.shape
        return len(self.content[0].values) if self.content else 0, len(self.content)

    @property
    def numbers(self) -> np.ndarray | None:
        """The array, if the table is one of numbers."""
        array = self.content
        return array if isinstance(array, np.ndarray) and array.dtype.kind in "biuf" else None

    def column(self, j: int) -> Cells:
        """Column j."""
        return Cells(self._turned[j]) if isinstance(self.content, np.ndarray) else self.content[j]

    def factor(self, j: int) -> Cells:
        """Column j as its distinct values, which are found only once."""
        if j not in self._factors:
            found, codes = cells.distinct((column := self.column(j)).values)
            small = codes.astype(np.min_scalar_type(-len(found) - 1))
            self._factors[j] = column._replace(values=cells.Factor(found, small))
        return self._factors[j]

    @functools.cached_property
    def _turned(self) -> np.ndarray:
        """The array's transpose. One of numbers is copied, so that each column lies together."""
        if (numbers := self.numbers) is None:
            return np.transpose(self.content)  # type: ignore[arg-type]
        turned = np.empty(numbers.shape[::-1], numbers.dtype)
        over_blocks(lambda block: np.copyto(turned[:, block], numbers[block].T), numbers)
        return turned


@dataclass(frozen=True)
class Schema:
    """Column names (None for an array), each column's levels (None for numbers), and dtype.

    Attributes:
        origin: what encoding takes from each column, for a device without float64.
    """

    names: tuple[str, ...] | None
    levels: tuple[tuple[Any, ...] | None, ...]
    dtype: np.dtype
    origin: tuple[float, ...] | None = None

    @classmethod
    def infer(cls, table: Table, categorical: Categorical) -> Self:
        """Decide which columns are categories, and fix their levels."""
        p = table.shape[1]
        wanted = [categorical] if isinstance(categorical, str) else categorical
        given = wanted if isinstance(wanted, Mapping) else dict.fromkeys(wanted)
        declared = {_position(table.names, p, name): levels for name, levels in given.items()}
        levels: list[tuple[Any, ...] | None] = [None] * p
        dtypes = set() if table.numbers is None else {table.numbers.dtype}
        for j in range(p) if table.numbers is None else declared:
            column = table.column(j)
            column = (
                table.factor(j) if j in declared or column.values.dtype.kind in "OUS" else column
            )
            if declared.get(j) is not None:
                column = column._replace(levels=declared[j])
            if j in declared or cells.is_categorical(column):
                levels[j] = cells.levels_of(column, _title(table.names, j)) or None
            else:
                dtypes.add(column.values.dtype)
        single = dtypes == {np.dtype(np.float32)}
        return cls(table.names, tuple(levels), np.dtype(np.float32 if single else np.float64))

    def title(self, j: int) -> str:
        """Column j, for a message."""
        return _title(self.names, j)

    def encode(self, table: Table, where: Where) -> np.ndarray:
        """The rows as one float array. Named columns are matched by name."""
        x = self._encode(table, where)
        return x if self.origin is None else x - self.origin

    def _encode(self, table: Table, where: Where) -> np.ndarray:
        order = self._match(table)
        with np.errstate(over="ignore"):  # infinities are found and named by `columns`
            if table.numbers is not None and not any(self.levels):
                return table.numbers.astype(self.dtype, copy=False)
            columns = [
                cells.to_codes(table.factor(source), levels)
                if levels
                else cells.to_numbers(table.column(source), self.title(j), where)
                for j, (source, levels) in enumerate(zip(order, self.levels, strict=True))
            ]
        x = np.empty((table.shape[0], len(order)), self.dtype)

        def fill(block: slice) -> None:  # a block is turned over within the cache
            with np.errstate(over="ignore"):
                x[block] = np.array([each[block] for each in columns]).T

        over_blocks(fill, x)
        return x

    def refuse_new_levels(self, table: Table, x: np.ndarray, where: Where) -> None:
        """Raise if a category of the table was lost when it was encoded as `x`."""
        for j, source in enumerate(self._match(table)):
            if self.levels[j]:
                found, codes = cells.distinct(table.factor(source).values)
                if (lost := np.isnan(x[:, j]) & (codes >= 0)).any():
                    row = int(lost.argmax())
                    raise ValueError(
                        f"Column {self.title(j)} has the new level {found[codes[row]]!r} in "
                        f"{where(row)}. Declare all its levels in the first rows of the stream, "
                        "with Data(categorical={column: levels})."
                    )

    def _match(self, table: Table) -> Sequence[int]:
        if self.names is not None and table.names is not None:
            index = {name: j for j, name in enumerate(table.names)}
            names = cells.respelled(self.names, table.names)
            if absent := [name for name in names if name not in index]:
                raise ValueError(
                    f"The model was fitted with columns that these rows lack: "
                    f"{cells.listed(absent)}. Add or rename them."
                )
            return [index[name] for name in names]
        if table.shape[1] != len(self.levels):
            raise ValueError(
                f"The model was fitted on {len(self.levels)} columns, and these rows have "
                f"{table.shape[1]}. Give the same columns, and write one row as [[...]]."
            )
        return range(len(self.levels))

    def columns(self, x: np.ndarray, where: Where, weight: Any = None) -> tuple[Column, ...]:
        """Describe encoded rows for `Model.check`. An infinity in a live row is refused."""
        missing: dict[int, str] = {}
        for rows, columns in filter(
            None, over_blocks(functools.partial(_first_gaps, x, weight), x)
        ):
            if (infinite := np.isinf(x[rows, columns])).any():
                row, j = rows[infinite][0], columns[infinite][0]
                raise ValueError(
                    f"Column {self.title(j)} is infinite in {where(row)}, or too large for "
                    f"{self.dtype}. Give a finite number, or NaN for a missing value."
                )
            first = zip(columns.tolist(), rows.tolist(), strict=True)
            missing = {j: where(row) for j, row in first if j not in missing} | missing
        if not missing:
            return self._complete
        return tuple(
            column._replace(missing=missing.get(j)) for j, column in enumerate(self._complete)
        )

    @functools.cached_property
    def _complete(self) -> tuple[Column, ...]:
        return tuple(Column(self.title(j), len(each or ())) for j, each in enumerate(self.levels))

    def decode(self, x: np.ndarray) -> Table:
        """Encoded rows as a table of values again."""
        x = x if self.origin is None else x + self.origin
        if self.names is None and not any(self.levels):
            return Table(None, x)
        columns = [
            Cells(np.array([*levels, None], object)[np.nan_to_num(values, nan=-1).astype(int)])
            if levels
            else Cells(values)
            for values, levels in zip(x.T, self.levels, strict=True)
        ]
        return Table(self.names, columns)


def _first_gaps(x: np.ndarray, weight: Any, block: slice) -> Any:
    """The rows and columns of a block's first live infinity, or of each column's first NaN."""
    if (finite := np.isfinite(x[block])).all():
        return None
    rows, columns = np.divmod(np.flatnonzero(~finite) + block.start * x.shape[1], x.shape[1])
    live = slice(None) if weight is None else weight[rows] > 0
    rows, columns = rows[live], columns[live]
    infinite = np.flatnonzero(np.isinf(x[rows, columns]))
    first = infinite[:1] if len(infinite) else np.unique(columns, return_index=True)[1]
    return rows[first], columns[first]


def _title(names: tuple[str, ...] | None, j: int) -> str:
    return f"{j + 1} (index {j})" if names is None else repr(names[j])


def _position(names: tuple[str, ...] | None, p: int, column: str | int) -> int:
    if names is not None and str(column) in names:
        return names.index(str(column))
    if isinstance(column, int | np.integer) and 0 <= column < p:
        return int(column)
    known = f"0 to {p - 1}" if names is None else cells.listed(names)
    raise ValueError(f"There is no column {column!r}. The columns are {known}.")
