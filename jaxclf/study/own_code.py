"""A digest of users' own code in a study's models, by which a checkpoint notices an edit."""

import functools
import os
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxclf.core.batch import Batch
from jaxclf.core.precision import cast, data_precision
from jaxclf.core.record import Record
from jaxclf.fitting.checks import as_key
from jaxclf.study import grouping
from jaxclf.study.foreign import Foreign, is_foreign
from jaxclf.study.jobs import Job, pick
from jaxclf.study.provenance import digest

_LIBRARIES = {"jaxclf", "jax", "jaxlib", "optax", "numpy", "scipy", "sklearn", "pandas", "chex"}
_LIBRARIES |= sys.stdlib_module_names - {"__main__"}


def own_code(jobs: Sequence[Job], batch: Batch) -> str:
    """The digest; empty if all the code is that of libraries.

    It covers what a model computes when it is traced, and the code and constants that it names.
    """
    facts: list[Any] = []
    for job in jobs:
        for members in grouping.by_shape(job):
            model = job.models[members[0]]
            own = [each for each in _code_in(model) if _is_own(each)]
            facts += _facts(own, set()) if own else ()
            if own and not isinstance(model, Foreign):
                facts.append(_traced(model, job, batch))
    return digest(facts) if facts else ""


def _traced(model: Any, job: Job, batch: Batch) -> str:
    def fit_and_score(model: Any, scorer: Any, batch: Batch, split: Any) -> Any:
        state = model.fit(as_key(np.zeros(2, np.uint32)), split.training(batch))
        return state, scorer.measure(model, state, batch, split)

    with data_precision():
        given = cast((model, job.scorer.essential), batch.x.dtype)
        return jax.jit(fit_and_score).lower(*given, batch, pick(job.plan.sample, 0)).as_text()


def _code_in(value: Any) -> Iterator[Any]:
    """The classes and functions of a model and its parts."""
    if isinstance(value, Foreign):
        value = value.estimator
    if isinstance(value, Record) or is_foreign(value):
        yield type(value)
        value = value.fields() if isinstance(value, Record) else value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _code_in(each)
    elif callable(value):
        yield value.func if isinstance(value, functools.partial) else value


def _is_own(thing: Any) -> bool:
    """Whether a module, a class or a function is no part of an installed library."""
    name = thing.__name__ if isinstance(thing, types.ModuleType) else thing.__module__ or ""
    return name.partition(".")[0] not in _LIBRARIES


def _facts(value: Any, seen: set[int], names: Sequence[str] = ()) -> Iterator[Any]:
    """What a value holds, and what its code can reach. Of a module, only the `names` count."""
    if value is None or isinstance(value, int | float | complex | str | bytes | os.PathLike):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic | jax.Array):
        plain = isinstance(value.dtype, np.dtype) and not value.dtype.hasobject
        yield digest(None, np.asarray(value)) if plain else repr(value)
    elif isinstance(value, set | frozenset):
        yield sorted(repr(list(_facts(each, seen))) for each in value)
    elif isinstance(value, tuple):
        for each in value:
            yield from _facts(each, seen, names)
    elif id(value) not in seen:
        inner = seen if isinstance(value, type | types.FunctionType) else seen.copy()
        inner.add(id(value))
        yield from _facts(tuple(_parts(value, names)), inner, _names(value) or names)


def _names(value: Any) -> list[str]:
    """The global names and the attributes that a function mentions."""
    code = getattr(value, "__code__", value) if isinstance(value, types.FunctionType) else value
    if not isinstance(code, types.CodeType):
        return []
    return [*code.co_names, *(name for each in code.co_consts for name in _names(each))]


def _parts(value: Any, names: Sequence[str]) -> list[Any]:
    if isinstance(value, list | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, types.ModuleType):
        return [vars(value).get(name) for name in names if _is_own(value)]
    if isinstance(value, type):
        own = [vars(base) for base in value.__mro__ if _is_own(base)]
        return [pair for each in own for pair in each.items() if not _is_bookkeeping(pair[0])]
    inner = "__wrapped__", "rule", "fget", "func", "args", "keywords", "__func__"
    if callable(value) or isinstance(value, property | functools.cached_property | classmethod):
        parts = [getattr(value, name, None) for name in inner]
    else:
        parts = []
    if isinstance(value, types.FunctionType) and not _is_made(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        reached = [value.__globals__.get(name) for name in _names(value)]
        return [*parts, value.__code__, value.__defaults__, value.__kwdefaults__, *cells, *reached]
    if isinstance(value, types.SimpleNamespace) or _is_own(type(value)):
        return [type(value), *getattr(value, "__dict__", {}).items()]
    return parts


def _is_made(function: types.FunctionType) -> bool:
    """Whether a library wrote it, perhaps as a wrapper that bears a user's name."""
    return str(function.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES


def _is_bookkeeping(name: str) -> bool:
    return name.startswith("__") and name not in ("__init__", "__post_init__", "__call__")
