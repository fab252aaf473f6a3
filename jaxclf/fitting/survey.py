"""What short cuts need to know of a table."""

import functools
from typing import Any

import numpy as np

from jaxclf.core.axes import Projector, is_wide
from jaxclf.core.batch import Batch
from jaxclf.core.host_rows import extremes
from jaxclf.core.pipeline import Pipeline
from jaxclf.fitting.data import Data

_SAMPLE = 2**14  # rows


class Survey:
    """The facts about one table, each found when it is first needed."""

    def __init__(self, data: Data) -> None:
        self.data = data

    def moments_suffice(self, model: Any, batch: Batch) -> bool:
        """Whether the model's fit on these data depends on nothing but their moments."""
        if isinstance(model, Pipeline):
            return model.collapses(batch) and self.squares_in_range
        if isinstance(model, Projector) and is_wide(*self.data.x.shape):
            return False
        return getattr(model, "needs_only_moments", False)

    @functools.cached_property
    def squares_in_range(self) -> bool:
        """Whether moments can be had without a scaler, which keeps squares from overflowing."""
        size = np.abs(extremes(self.data.x)).max(axis=0)
        limit = np.finfo(self.data.x.dtype).max ** 0.25
        return not np.any((size > limit) | ((size > 0) & (size < 1 / limit)))

    def members(self, step: int = 1) -> list[np.ndarray]:
        """The indices of each class's live rows; of one row in so many."""
        live = step * np.flatnonzero(self.data.weight[::step] > 0)
        y = self.data.labels[live].astype(np.int16)
        ends = np.cumsum(np.bincount(y, minlength=len(self.data.classes)))
        return np.split(live[np.argsort(y, kind="stable")], ends[:-1])

    @functools.cached_property
    def central_rows(self) -> np.ndarray:
        """[K + 1, p] medians of some rows of each class, then of all classes.

        A median is near the mean, and is exact for a constant column.
        """
        members = self.members(len(self.data) // _SAMPLE + 1)
        members = members if all(map(len, members)) or len(self.data) < _SAMPLE else self.members()
        shares, any_row = np.arange(1, 30, 2), np.concatenate(members)[:1]
        picks = [
            own[len(own) * shares // 30] if len(own) else any_row.repeat(15) for own in members
        ]
        medians = _median(self.data.x[np.array(picks)])
        return np.concatenate([medians, _median(medians[None])])


def _median(stacks: np.ndarray) -> np.ndarray:
    middle = np.sum(~np.isnan(stacks), axis=1, keepdims=True) // 2
    return np.take_along_axis(np.sort(stacks, axis=1), middle, axis=1)[:, 0]  # NaN sorts last
