"""Records of hyperparameters: checked when built, and changed by dotted name."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np

from jaxclf.core.record import Real, Record

PerClass = Real | Sequence[float] | Mapping[Any, float] | None
"""One number per class: in the order of the classes, or by class name."""


class Hyperparameters(Record):
    """The base of models and schedules. Those with equal values compare and hash alike."""

    def __new__(cls, *args: Any, **named: Any) -> Self:
        for name in named:
            if name not in cls._real:
                raise TypeError(_unknown(cls.__name__, name, list(cls._real)))
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, value in self._fields().items():
            vars(self)[name] = _canonical(value, self._real[name])
        self.validate()

    def validate(self) -> None:
        """Raise if a hyperparameter makes no sense, whatever the data."""

    def _require_range(self, name: str, low: float, high: float = math.inf) -> None:
        """Refuse a real hyperparameter outside [low, high], unless it is traced."""
        value = getattr(self, name)
        if isinstance(value, jax.core.Tracer):
            return
        numeric = isinstance(value, float | np.ndarray | jax.Array)
        if not (numeric and np.all((np.asarray(value) >= low) & (np.asarray(value) <= high))):
            span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            self._refuse(name, f"a number {span}")

    def _require_count(self, name: str, least: int = 1) -> None:
        """Refuse anything but a whole number from `least` up."""
        if type(getattr(self, name)) is not int or getattr(self, name) < least:
            self._refuse(name, f"a whole number of at least {least}")

    def _require_counts(self, name: str) -> None:
        """Refuse anything but a tuple of positive whole numbers."""
        value = getattr(self, name)
        if not (isinstance(value, tuple) and all(type(n) is int and n > 0 for n in value)):
            self._refuse(name, "a tuple of whole numbers of at least 1")

    def _require_choice(self, name: str, *choices: object) -> None:
        """Refuse anything but one of the choices."""
        if getattr(self, name) not in choices:
            self._refuse(name, " or ".join(map(repr, choices)))

    def _refuse(self, name: str, wanted: str) -> None:
        owner, value = type(self).__name__, getattr(self, name)
        raise ValueError(f"{owner}'s {name} must be {wanted}, not {value!r}.")

    def replace(self, **changes: Any) -> Self:
        """A copy with new values. A dotted name, `"rda.shrinkage"`, reaches inside."""
        values = self.hyperparameters()
        for path in sorted(changes, key=lambda path: path.count(".")):
            name, _, rest = path.partition(".")
            if name not in values or (rest and not isinstance(values[name], Hyperparameters)):
                raise ValueError(_unknown(type(self).__name__, path, self._paths()))
            values[name] = values[name].replace(**{rest: changes[path]}) if rest else changes[path]
        return type(self)(**values)

    def hyperparameters(self) -> dict[str, Any]:
        """The arguments that would build it again."""
        return self._fields()

    def _scalars(self) -> set[str]:
        """The hyperparameters that are single numbers in any one fit."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {f.name for f in fields if isinstance(f.default, float) or f.name == "learning_rate"}

    def _paths(self) -> list[str]:
        paths = []
        for name, value in self.hyperparameters().items():
            inner = value._paths() if isinstance(value, Hyperparameters) else []
            paths += [f"{name}.{path}" for path in inner] or [name]
        return paths

    def __eq__(self, other: object) -> bool:
        mine: Any = jax.tree.flatten(self)
        theirs: Any = jax.tree.flatten(other)
        return mine[1] == theirs[1] and all(map(np.array_equal, mine[0], theirs[0]))

    def __hash__(self) -> int:
        return hash(jax.tree.structure(self))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.hyperparameters().items())
        return f"{type(self).__name__}({listed})"


def _unknown(owner: str, name: str, known: list[str]) -> str:
    return f"{owner} has no hyperparameter {name!r}. It has: {', '.join(known) or 'none'}."


def _canonical(value: Any, real: bool) -> Any:
    """One form for each value, so that `1`, `1.0` and `np.float32(1)` share a trace."""
    if isinstance(value, np.generic):
        value = value.item()
    if not real:
        several = type(value) in (list, tuple)
        return tuple(_canonical(item, False) for item in value) if several else value
    if isinstance(value, int):
        return float(value)
    if hasattr(value, "keys"):  # a mapping or a pandas Series
        return dict(value.items())
    if isinstance(value, list | tuple | np.ndarray):
        traced = any(isinstance(item, jax.Array) for item in jax.tree.leaves(value))
        return jax.numpy.asarray(value) if traced else np.array(value, dtype=float)
    return value
