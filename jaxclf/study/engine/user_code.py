"""A digest of users' own code in a study's models, by which a checkpoint notices an edit."""

import dis
import functools
import os
import re
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxclf.backend import cast, data_precision
from jaxclf.core import Batch, Record
from jaxclf.fitting import as_key
from jaxclf.results.provenance import digest
from jaxclf.study.engine.grouping import by_shape
from jaxclf.study.engine.jobs import Job, rows_at
from jaxclf.study.engine.sklearn_models import SklearnModel, is_sklearn

_LIBRARIES = {"jaxclf", "jax", "jaxlib", "optax", "numpy", "scipy", "sklearn", "pandas", "chex"}
_LIBRARIES |= sys.stdlib_module_names - {"__main__"}
_INSTALLED = re.compile("(site|dist)-packages")
_WRAPPED = "__wrapped__", "__func__", "fget", "func", "args", "keywords", "rule"


def user_code_digest(jobs: Sequence[Job], batch: Batch) -> str:
    """The digest; empty if all the code is that of libraries.

    It covers what a model computes when it is traced, and the code and constants that it names.
    """
    facts: list[Any] = []
    for job in jobs:
        for members in by_shape(job):
            model = job.models[members[0]]
            own = [each for each in _code_in(model) if _is_own(each)]
            facts += _facts(tuple(own), {})
            if own and not isinstance(model, SklearnModel):
                facts.append(_traced(model, job, batch))
    return digest(facts) if facts else ""


def _traced(model: Any, job: Job, batch: Batch) -> str:
    def fit_and_score(model: Any, scorer: Any, batch: Batch, split: Any) -> Any:
        state = model.fit(as_key(np.zeros(2, np.uint32)), split.training(batch))
        return state, scorer.measure(model, state, batch, split)

    with data_precision():
        given = cast((model, job.scorer.essential), batch.x.dtype)
        return jax.jit(fit_and_score).lower(*given, batch, rows_at(job.plan.sample, 0)).as_text()


def _code_in(value: Any) -> Iterator[Any]:
    """The classes and functions of a model and its parts."""
    if isinstance(value, SklearnModel):
        value = value.estimator
    if isinstance(value, Record) or is_sklearn(value):
        yield type(value)
        value = value._fields() if isinstance(value, Record) else value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _code_in(each)
    elif callable(value):
        yield value.func if isinstance(value, functools.partial) else value


def _is_own(thing: Any) -> bool:
    """Whether a class or a function comes from none of the libraries that this one builds on."""
    return (getattr(thing, "__module__", None) or "").partition(".")[0] not in _LIBRARIES


def _is_edited(module: str) -> bool:
    """Whether the module so named is one that a user writes, and not an installed one."""
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] not in _LIBRARIES and not _INSTALLED.search(path)


def _facts(value: Any, seen: dict[Any, Any], names: tuple[str, ...] = ()) -> Iterator[Any]:
    """What a value holds, and what its code can reach. Of a module, only the `names` count."""
    key = id(value), names * isinstance(value, types.ModuleType)
    if value is None or isinstance(value, int | float | complex | str | bytes | os.PathLike):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic | jax.Array):
        plain = isinstance(value.dtype, np.dtype) and not value.dtype.hasobject
        yield digest(None, np.asarray(value)) if plain else repr(value)
    elif isinstance(value, set | frozenset):
        yield sorted(repr(list(_facts(each, {}))) for each in value)
    elif isinstance(value, tuple):
        for each in value:
            yield from _facts(each, seen, names)
    elif key not in seen:
        seen[key] = value
        if isinstance(value, types.FunctionType):
            names = tuple(_mentioned(value.__code__, ""))
        yield from _facts(tuple(_parts(value, names)), seen, names)


def _mentioned(code: types.CodeType, operation: str) -> Iterator[str]:
    """The names that some code uses in operations of this kind."""
    for each in dis.get_instructions(code):
        if isinstance(each.argval, types.CodeType):
            yield from _mentioned(each.argval, operation)
        elif each.opcode in dis.hasname and operation in each.opname:
            yield each.argval


def _parts(value: Any, names: Sequence[str]) -> list[Any]:
    if isinstance(value, list | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, types.ModuleType):
        return [vars(value).get(name) for name in names if _is_edited(value.__name__)]
    if isinstance(value, type):
        own = [vars(base) for base in value.__mro__ if _is_edited(base.__module__)]
        return [pair for each in own for pair in each.items() if not _is_bookkeeping(pair[0])]
    if isinstance(value, types.SimpleNamespace) or _is_edited(type(value).__module__):
        return [type(value), *getattr(value, "__dict__", {}).items()]
    wraps = callable(value) or isinstance(value, property | functools.cached_property | classmethod)
    parts = [getattr(value, name, None) for name in _WRAPPED if wraps]
    if isinstance(value, types.FunctionType) and _is_edited(value.__globals__.get("__name__", "")):
        parts += [value.__code__, value.__defaults__, value.__kwdefaults__]
        parts += [cell.cell_contents for cell in value.__closure__ or ()]
        parts += map(value.__globals__.get, _mentioned(value.__code__, "GLOBAL"))
    return parts


def _is_bookkeeping(name: str) -> bool:
    return name.startswith("__") and name not in ("__init__", "__post_init__", "__call__")
