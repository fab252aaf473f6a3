"""What a loop notes after each pass, when a model has `history=True`."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxclf.core import Record, put


class History(Record):
    """Arrays by name, with a row for each entry. The first entry is the start.

    Attributes:
        length: the number of entries so far. The rows after them are zeros.
    """

    entries: dict[str, Array]
    length: Array

    @classmethod
    def of(cls, first: dict[str, Any], room: int) -> Self:
        """With one entry, and room for so many more."""
        blank = {
            name: jnp.zeros((room + 1, *jnp.shape(value)), jnp.result_type(value))
            for name, value in first.items()
        }
        return cls(blank, jnp.int32(0)).add(first)

    @property
    def room(self) -> int:
        """The most entries after the first."""
        return len(next(iter(self.entries.values()))) - 1

    def add(self, entry: dict[str, Any], due: Any = True) -> Self:
        """With one more entry, if it is `due`. Once full, it overwrites its last."""
        row = jnp.minimum(self.length, self.room)
        entries = {name: put(self.entries[name], row, value) for name, value in entry.items()}
        return type(self)(entries, jnp.where(due, row + 1, self.length))
