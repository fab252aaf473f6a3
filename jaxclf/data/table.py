"""A table of cases, checked and encoded on the host."""

import copy
import mmap
from collections.abc import Sequence
from typing import Any, Self

import jax
import numpy as np

from jaxclf.backend import aligned_copy
from jaxclf.core import Batch
from jaxclf.data import cells
from jaxclf.data.cells import Cells
from jaxclf.data.frames import as_vector
from jaxclf.data.schema import Categorical, Schema, Table


class Data:
    """Rows, their labels and their weights.

    Args:
        x: an array, nested lists, a mapping of columns, or a pandas or polars frame.
            Columns of text are categories. NaN and None are missing values. It is copied, unless it
            is memory-mapped.
        y: labels of any one type, or None.
        weight: each row's repeat count. A row of weight zero is ignored.
        classes: all the classes, for a stream whose first rows lack some.
        categorical: columns (names or positions) that hold categories though they look
            like numbers, or a mapping from columns to all their levels.
        groups: a value for each row. No split divides the rows that share one.
        copies: whether equal rows, and whole weights, are "separate" cases as in a table of
            counts, or one case that stays "together". By default that is judged from the rows.
        lines: each row's line in a file, for messages.
        measurements: accept labels that look like measurements.

    Attributes:
        x: [n, p] floats; a category is its position in `levels`.
        codes: [n] each row's position in `classes`.
        classes: the sorted labels.
        label: the name of their column, if they came from a file.

    >>> data = Data([[1.5, "red"], [0.2, "blue"], [0.9, None]], ["yes", "no", "yes"])
    >>> data
    Data(3 rows, 2 columns, 2 classes)
    >>> data.levels
    (None, ('blue', 'red'))
    """

    label: str | None = None

    def __init__(
        self,
        x: Any,
        y: Any = None,
        weight: Any = None,
        classes: Any = None,
        *,
        categorical: Categorical = (),
        groups: Any = None,
        copies: str | None = None,
        lines: Sequence[int] | np.ndarray | None = None,
        measurements: bool = False,
    ) -> None:
        table = Table.of(x)
        n, p = table.shape
        if n == 0 or p == 0:
            lacking = "columns" if n else "rows"
            raise ValueError(f"The data have no {lacking}. Give at least one row and one column.")
        if copies not in (None, "separate", "together"):
            raise ValueError(f"The copies are 'separate' or 'together', not {copies!r}.")
        self.copies = copies
        self._lines = None if lines is None else np.array(lines)
        self.declares_classes = classes is not None
        self.schema = Schema.infer(table, categorical)
        self.x = self.schema.encode(table, self.where)
        shared = table.numbers is not None and np.may_share_memory(table.numbers, self.x)
        self.on_disk = shared and _is_mapped(self.x)
        if shared and not self.on_disk and not isinstance(x, Table):
            self.x = aligned_copy(self.x)
        self.weight = self._checked_weights(weight)
        self.groups = None if groups is None else self.group_codes(groups)
        self.classes: np.ndarray = np.array([])
        self.codes: np.ndarray | None = None
        if y is not None:
            declared = None if classes is None else as_vector(classes, "classes")
            labels = as_vector(y, "y", n)
            self.classes, self.codes = cells.encode_labels(
                labels, declared, self.where, measurements
            )
        self.columns = self.schema.columns(self.x, self.where, self.weight)

    def group_codes(self, groups: Any) -> np.ndarray:
        """[n] the index of each row's group. Every live row must have one."""
        codes = cells.distinct(as_vector(groups, "groups", len(self)))[1]
        if (lacking := (codes < 0) & (self.weight > 0)).any():
            row = self.where(int(lacking.argmax()))
            raise ValueError(f"The group of {row} is missing. Give it one, or drop the row.")
        return codes.copy()

    def _checked_weights(self, weight: Any) -> np.ndarray:
        if weight is None:
            return np.ones(len(self))
        given = Cells(as_vector(weight, "weight", len(self)))
        values = cells.to_numbers(given, "'weight'", self.where).astype(float)
        if (bad := ~np.isfinite(values) | (values < 0)).any():
            row = int(bad.argmax())
            raise ValueError(
                f"The weight of {self.where(row)} is {values[row]:g}. Weights are repeat counts: "
                "they must be finite and not negative. Use 0 to ignore a row."
            )
        if not values.any():
            raise ValueError("All the weights are zero, which leaves no rows. Make some positive.")
        return values

    @property
    def y(self) -> np.ndarray | None:
        """[n] labels."""
        return None if self.codes is None else self.classes[self.codes]

    @property
    def labels(self) -> np.ndarray:
        """[n] the `codes`, or zeros if there are no labels."""
        return np.zeros(len(self), np.int32) if self.codes is None else self.codes

    @property
    def names(self) -> tuple[str, ...] | None:
        """The columns' names, if they have any."""
        return self.schema.names

    @property
    def levels(self) -> tuple[tuple[Any, ...] | None, ...]:
        """Each column's levels, or None for a column of numbers."""
        return self.schema.levels

    def where(self, index: int) -> str:
        """A row, for a message."""
        if self._lines is None:
            return cells.array_row(index)
        return f"row {index + 1} (line {self._lines[index]} of the file)"

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> Self:
        """Some of the rows, by slice, indices or mask, with the same classes and levels."""
        indices = isinstance(rows, np.ndarray) and rows.dtype.kind in "iu"
        rows = np.atleast_1d(rows if indices else np.arange(len(self))[rows])
        if not len(rows):
            raise ValueError("That selects no rows. Keep at least one.")
        part = copy.copy(self)
        part.x, part.on_disk = self.x[rows], False
        part.codes = None if self.codes is None else self.codes[rows]
        part.groups = None if self.groups is None else self.groups[rows]
        part._lines = None if self._lines is None else self._lines[rows]
        part.weight = part._checked_weights(self.weight[rows])
        part.columns = self.schema.columns(part.x, part.where, part.weight)
        return part

    def unlabeled(self) -> Self:
        """The same rows without their labels."""
        bare = copy.copy(self)
        bare.classes, bare.codes = np.array([]), None
        return bare

    def reweighted(self, weight: np.ndarray) -> Self:
        """With other weights, which leave the same rows live."""
        other = copy.copy(self)
        other.weight = weight
        return other

    def stacked(self, *others: Self, learn: bool = False) -> Self:
        """These rows and then other tables', in these columns and classes. See `conform`."""
        parts = [self, *(other.conform(self.schema, self.classes, learn) for other in others)]
        if len({part.codes is None for part in parts}) > 1:
            raise ValueError("Only some of the tables have labels. Give them to all.")
        both = copy.copy(self)
        both.x, both.on_disk = np.vstack([part.x for part in parts]), False
        both.weight = np.concatenate([part.weight for part in parts])
        both.codes = None if self.codes is None else np.concatenate([p.labels for p in parts])
        both._lines = None
        for part in () if both.groups is None else parts[1:]:
            later = np.arange(len(part)) if part.groups is None else part.groups
            both.groups = np.append(both.groups, np.max(both.groups) + 1 + later)  # type: ignore[arg-type]
        both.columns = self.schema.columns(both.x, both.where, both.weight)
        return both

    def conform(
        self, schema: Schema, classes: np.ndarray | None = None, learn: bool = False
    ) -> Self:
        """The same rows in the columns, levels and classes of other data.

        A new level counts as missing, unless the rows are there to `learn` from.
        """
        same = copy.copy(self)
        if schema != self.schema:
            table = self.schema.decode(self.x)
            same.schema, same.x = schema, schema.encode(table, self.where)
            if learn:
                schema.refuse_new_levels(table, same.x, self.where)
            same.columns = schema.columns(same.x, self.where, self.weight)
        if classes is not None and self.codes is not None:
            found, known = self.classes.tolist(), classes.tolist()
            same.classes = classes
            same.codes = cells.class_indices(found, self.codes, known, self.where)
        return same

    def batch(self, on_device: bool = True) -> Batch:
        """The rows as JAX arrays for the pure layer; float64 only where JAX has it on."""
        levels = tuple(column.levels for column in self.columns)
        batch = Batch(self.x, self.codes, self.weight, len(self.classes), levels)  # type: ignore[arg-type]
        return jax.device_put(batch) if on_device else batch

    def __repr__(self) -> str:
        labels = "no labels" if self.codes is None else f"{len(self.classes)} classes"
        labels += f" of {self.label!r}" * (self.label is not None and self.codes is not None)
        return f"Data({len(self)} rows, {self.x.shape[1]} columns, {labels})"


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)
