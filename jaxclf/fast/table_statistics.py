"""What short cuts need to know of a table, found on the host."""

import numpy as np

from jaxclf.backend import over_blocks
from jaxclf.data import Data

_SAMPLE = 2**14  # rows


def squares_in_range(data: Data) -> bool:
    """Whether moments can be had without a scaler, which keeps squares from overflowing."""
    parts = over_blocks(lambda rows: np.fmax.reduce(np.abs(data.x[rows])), data.x)
    size, limit = np.fmax.reduce(parts), np.finfo(data.x.dtype).max ** 0.25
    return not np.any((size > limit) | ((size > 0) & (size < 1 / limit)))


def class_members(data: Data, step: int = 1) -> list[np.ndarray]:
    """The indices of each class's live rows; of one row in so many."""
    live = step * np.flatnonzero(data.weight[::step] > 0)
    y = data.labels[live].astype(np.int16)
    ends = np.cumsum(np.bincount(y, minlength=len(data.classes)))
    return np.split(live[np.argsort(y, kind="stable")], ends[:-1])


def central_rows(data: Data) -> np.ndarray:
    """[K + 1, p] medians of some rows of each class, then of all classes.

    A median is near the mean, and is exact for a constant column.
    """
    members = class_members(data, len(data) // _SAMPLE + 1)
    members = members if all(map(len, members)) or len(data) < _SAMPLE else class_members(data)
    shares, any_row = np.arange(1, 30, 2), np.concatenate(members)[:1]
    picks = [own[len(own) * shares // 30] if len(own) else any_row.repeat(15) for own in members]
    medians = _median(data.x[np.array(picks)])
    return np.concatenate([medians, _median(medians[None])])


def _median(stacks: np.ndarray) -> np.ndarray:
    middle = np.sum(~np.isnan(stacks), axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(stacks, axis=1), middle, axis=1)[:, 0]  # NaN sorts last
