"""Immutable pytrees with named fields: the stuff of models, states and batches."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np

_REAL_TYPES = re.compile(r"\b(float|Array|Real|Rate|PerClass|ndarray|ArrayLike)\b")

Real = float | jax.Array | np.ndarray
"""A real-valued field. It is a leaf, so it may be traced or batched."""


KINDS: dict[str, type] = {}
"""The classes of records, by the names under which files hold them."""


def is_ours(thing: Any) -> bool:
    """Whether a class or a function is the library's, and not a user's."""
    return thing.__module__.startswith("jaxclf.")


def overrides(record: Any, *names: str) -> bool:
    """Whether a user's class among the record's defines any of these names."""
    theirs = (cls for cls in type(record).__mro__[:-1] if not is_ours(cls))
    return any(name in vars(cls) for cls in theirs for name in names)


def kind_name(cls: type) -> str:
    """The library's own classes go by their bare names, so that they may move between files."""
    return cls.__name__ if is_ours(cls) else f"user.{cls.__qualname__}"


def _is_whole(value: object) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(item, str) or _is_whole(item) for item in value)
    return isinstance(value, int | np.integer)


def _is_static(value: object, real: bool) -> bool:
    if isinstance(value, Record):
        return False
    return isinstance(value, str) or callable(value) or (not real and _is_whole(value))


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Record:
    """A frozen dataclass that is a pytree.

    Strings, booleans, functions and whole numbers are static. Everything else is a
    child, as is a whole number in a field annotated `float`, `Real` or `Array`.
    """

    _real: ClassVar[Mapping[str, bool]] = {}

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(init="__init__" not in vars(cls), frozen=True, eq=False, repr=False)(
            cls
        )
        KINDS[kind_name(cls)], fields = cls, dataclasses.fields(cls)  # type: ignore[arg-type]
        cls._real = {f.name: bool(_REAL_TYPES.search(str(f.type))) for f in fields}
        # register_dataclass would give classes with equal fields equal tree
        # structures, and jit would then run one class's trace for another.
        jax.tree_util.register_pytree_with_keys(
            cls, cls._flatten_with_keys, cls._unflatten, cls._flatten
        )

    def _layout(self) -> tuple[Any, ...]:
        # Remembered, because JAX rebuilds records with placeholders for leaves.
        if "_known_layout" not in vars(self):
            values = self._fields()
            static = {n: v for n, v in values.items() if _is_static(v, self._real[n])}
            children = tuple(name for name in values if name not in static)
            vars(self)["_known_layout"] = (type(self), children, tuple(static.items()))
        return vars(self)["_known_layout"]

    def _flatten(self) -> tuple[list[Any], tuple[Any, ...]]:
        layout = self._layout()
        return [vars(self)[name] for name in layout[1]], layout

    def _flatten_with_keys(self) -> tuple[list[Any], tuple[Any, ...]]:
        children, layout = self._flatten()
        keys = map(jax.tree_util.GetAttrKey, layout[1])
        return list(zip(keys, children, strict=True)), layout

    @classmethod
    def _unflatten(cls, layout: tuple[Any, ...], children: Any) -> Self:
        record = object.__new__(cls)
        vars(record).update(zip(layout[1], children, strict=True), _known_layout=layout)
        vars(record).update(layout[2])
        return record

    def __getstate__(self) -> dict[str, Any]:
        return self._fields()

    def _fields(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._real}

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return type(self)(**(self._fields() | changes))

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self._fields().items())
        return f"{type(self).__name__}({listed})"
