"""Arrays, lists, and pandas or polars objects, as NumPy columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxclf.data.cells import Cells, Factor, require_columns


def as_array(values: Any) -> np.ndarray:
    """An array in which numbers among text stay numbers, and masked cells are missing."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    if hasattr(values, "toarray"):
        raise TypeError("Sparse matrices are not supported. Pass `x.toarray()`.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError("The rows differ in length. Give each one a value per column.") from error
    if array.dtype.kind in "cmM":
        raise TypeError(f"Values of the type {array.dtype} cannot be used. Convert them to floats.")
    retyped = array.dtype.kind == "U" and not isinstance(values, np.ndarray)
    return np.array(values, dtype=object) if retyped else array


def as_vector(values: Any, what: str, rows: int | None = None) -> np.ndarray:
    """One value for each row."""
    array: Any = values if isinstance(values, Factor) else as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{what} must have one value per row, not the shape {array.shape}.")
    if rows is not None and len(array) != rows:
        raise ValueError(
            f"The lengths differ: x has {rows} rows and {what} has {len(array)}. "
            "Give one value for each row."
        )
    return array


def named_columns(x: Any) -> dict[str, Cells] | None:
    """The columns of a frame or a mapping, or None if `x` is neither."""
    if isinstance(x, Mapping):
        require_columns(len(x))
        rows = len(next(iter(x.values()), ()))
        return {str(name): Cells(as_vector(x[name], f"column {name!r}", rows)) for name in x}
    if not hasattr(x, "columns"):
        return None
    import narwhals as nw

    require_columns(len(x.columns))
    columns = {}
    for series in nw.from_native(x, eager_only=True).iter_columns():
        name, dtype, levels = str(series.name), series.dtype, None
        if dtype.is_temporal():
            raise TypeError(
                f"Column {name!r} holds dates or times. Convert it to numbers, or leave it out."
            )
        if isinstance(dtype, nw.Enum):
            levels = list(dtype.categories)
        elif isinstance(dtype, nw.Categorical):
            if series.implementation.is_pandas_like():
                levels = series.to_native().cat.categories.tolist()
            else:  # the categories of polars are shared by all its columns
                levels = series.drop_nulls().unique().sort().to_list()
        columns[name] = Cells(series.to_numpy(), levels)
    return columns
