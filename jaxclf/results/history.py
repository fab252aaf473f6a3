"""A fit's history on the host."""

from typing import Any, Self

import numpy as np

from jaxclf.results import report
from jaxclf.results.tabular import to_frame

_ROWS_SHOWN = 12


class History(dict[str, np.ndarray]):
    """Arrays by name, with a row for the start and one for the end of each pass."""

    @classmethod
    def of(cls, kept: Any, earlier: "History | None" = None) -> Self:
        """From a state's history. Its first entry repeats the last of the `earlier` one."""
        rows = {name: values[: kept.length] for name, values in kept.entries.items()}
        if earlier is None:
            return cls(rows)
        return cls({name: np.concatenate([earlier[name], rows[name][1:]]) for name in rows})

    def numbers(self) -> dict[str, np.ndarray]:
        """The entries that are one number a pass, with the clock first."""
        names = sorted(self, key=lambda name: name not in ("epoch", "step"))
        return {name: self[name] for name in names if self[name].ndim == 1}

    def to_frame(self) -> Any:
        """Those entries as a frame."""
        return to_frame(self.numbers())

    def __repr__(self) -> str:
        numbers = self.numbers()
        rows = [[f"{value:.6g}" for value in row] for row in zip(*numbers.values(), strict=True)]
        if len(rows) > _ROWS_SHOWN:
            rows[_ROWS_SHOWN // 2 : -_ROWS_SHOWN // 2] = [["..."] * len(numbers)]
        arrays = ", ".join(f"{name} {self[name].shape}" for name in self if name not in numbers)
        return report.table([list(numbers), *rows], ">") + f"\nAlso: {arrays}" * bool(arrays)
