"""Models and states as JSON and plain arrays, from which they are rebuilt without running code."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

import jaxclf
from jaxclf.core import KINDS, Hyperparameters, Model, Record, kind_name
from jaxclf.numerics import Optax

Function = TypeVar("Function", bound=Callable[..., Any])

_REGISTERED: dict[str, Any] = {}

ADDED: dict[str, dict[str, Any]] = {
    "MLP": {"standardize": False},
    "EmpiricalPosterior": {"folds": None},
}
"""Hyperparameters that a stored model may lack, with the values under which it was fitted."""


class Unknown(LookupError):
    """A file names a class or a function that this program does not have."""


def register(function: Function, name: str | None = None) -> Function:
    """Name a function that a model holds, so that the model can be saved or checkpointed.

    The program that loads the model registers it too. Those of optax and `jax.nn` need not be.
    """
    name = name or function.__name__
    if name == "<lambda>":
        raise ValueError("A lambda has no name. Give one, as in jaxclf.register(f, 'my_loss').")
    _REGISTERED[name] = function
    return function


def _library(name: str) -> Any:
    import optax

    return {"optax": optax, "optax.schedules": optax.schedules, "jax.nn": jax.nn}.get(name)


def _function_name(function: Any) -> str:
    for name, known in _REGISTERED.items():
        if known is function:
            return name
    name = getattr(function, "__name__", "")
    for library in "optax", "optax.schedules", "jax.nn":
        if getattr(_library(library), name, None) is function:
            return f"{library}:{name}"
    raise TypeError(
        f"The model holds the function {name or function!r}, and a file holds no code. "
        "Call jaxclf.register(function) first, here and in the program that reads the file."
    )


def _function(name: str) -> Any:
    library, _, member = name.rpartition(":")
    found = _REGISTERED.get(name) or vars(_library(library) or object).get(member)
    if not callable(found) or member.startswith("_"):
        raise Unknown(f"the function {name!r}. Call jaxclf.register(function) first")
    return found


def describe(value: Any, arrays: list[np.ndarray]) -> Any:
    """The value as JSON. Its arrays are appended to the list, and stand as their positions."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        arrays.append(np.asarray(value))
        return {"array": len(arrays) - 1}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Record):
        fields = value.hyperparameters() if isinstance(value, Hyperparameters) else value._fields()
        described = {name: describe(item, arrays) for name, item in fields.items()}
        return {"record": kind_name(type(value)), "fields": described}
    if isinstance(value, tuple | list):
        return [describe(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"pairs": describe(list(value.items()), arrays)}
    if callable(value):
        return {"function": _function_name(value)}
    raise TypeError(
        f"A file holds numbers and text, and no {type(value).__name__} such as {value!r}. "
        "Turn such labels or levels into text before the fit."
    )


def rebuild(described: Any, arrays: Sequence[np.ndarray]) -> Any:
    """The value again, with tuples for sequences.

    Raises:
        Unknown: for a class or a function that this program does not have.
    """
    match described:
        case list():
            return tuple(rebuild(item, arrays) for item in described)
        case {"array": int(position)}:
            return arrays[position]
        case {"pairs": pairs}:
            return dict(rebuild(pairs, arrays))
        case {"function": str(name)}:
            return _function(name)
        case {"record": str(name), "fields": dict(fields)}:
            kind = _kind(name)
            return kind(**_added(kind) | {n: rebuild(item, arrays) for n, item in fields.items()})
    return described


def _added(kind: type) -> dict[str, Any]:
    return {n: v for base in kind.__mro__ for n, v in ADDED.get(kind_name(base), {}).items()}


def as_first_stored(model: Any) -> Any:
    """The model, with the values that stand for the lack of those hyperparameters."""
    if not isinstance(model, Model):
        return model
    inner = {n: v for n, v in model.hyperparameters().items() if isinstance(v, Model)}
    return model.replace(**{n: as_first_stored(v) for n, v in inner.items()} | _added(type(model)))


def _kind(name: str) -> Any:
    for public in () if name in KINDS else dir(jaxclf):
        if public[0].isupper():
            getattr(jaxclf, public)
    if name not in KINDS:
        raise Unknown(f"the class {name}. Import or define it first")
    return KINDS[name]


def essentials(value: Any) -> Any:
    """A record less its fields that are at their defaults, so that new fields change nothing."""
    if isinstance(value, tuple | list):
        return [essentials(item) for item in value]
    if not isinstance(value, Record) or isinstance(value, Optax):
        return getattr(value, "identity", value)
    defaults = {field.name: field.default for field in dataclasses.fields(value)}  # type: ignore[arg-type]
    defaults |= _added(type(value))
    fields = value.hyperparameters() if isinstance(value, Hyperparameters) else value._fields()
    idle = {n for n, v in fields.items() if (v is None or v is False) and defaults.get(n, 0) is v}
    return [kind_name(type(value)), {n: essentials(v) for n, v in fields.items() if n not in idle}]
