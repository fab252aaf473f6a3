"""Models that give a study's answers with less work, or in fewer programs."""

import operator
from collections.abc import Sequence
from typing import Any

from jaxclf.compose import Pipeline
from jaxclf.core import is_ours
from jaxclf.fast.table_statistics import squares_in_range
from jaxclf.study.engine import shape_of


def without_idle_scalers(models: Sequence[Any], known: Any) -> list[Any] | None:
    """Pipelines, less the scalers at their start that the next stage would not notice."""
    bare = list(map(_unscaled, models))
    changed = any(map(operator.is_not, bare, models))
    return bare if changed and known(squares_in_range) else None


def _unscaled(model: Any) -> Any:
    if type(model) is not Pipeline:
        return model
    first, *rest = model.stages
    if not rest:
        return first
    if not (getattr(first, "rescales", False) and {"origin", "units"} <= rest[0].invariances):
        return model
    return _unscaled(Pipeline(**dict(zip(model.names[1:], rest, strict=True))))


def at_one_capacity(models: Sequence[Any]) -> list[Any] | None:
    """Models that differ in a size get the largest, with their own as `active`."""
    if len(models) < 2:
        return None
    models, sizes = list(models), [_sizes(each) if _may_grow(each) else {} for each in models]
    if len({tuple(each.items()) for each in sizes if each}) < 2:
        return None
    kin: dict[Any, list[int]] = {}
    for position, (model, own) in enumerate(zip(models, sizes, strict=True)):
        if own:
            kin.setdefault(shape_of(model.replace(**dict.fromkeys(own, 1))), []).append(position)
    for members in kin.values():
        for path in sizes[members[0]]:
            values = [sizes[i][path] for i in members]
            active = path[: path.rfind(".") + 1] + "active"
            for i in members if len(set(values)) > 1 else ():
                models[i] = models[i].replace(**{path: max(values), active: sizes[i][path]})
    return models


def _may_grow(model: Any) -> bool:
    stages = getattr(model, "stages", [model])
    return any(hasattr(s, "active") or hasattr(s, "stages") for s in stages) and _all_ours(model)


def _all_ours(model: Any) -> bool:
    return is_ours(type(model)) and all(map(_all_ours, getattr(model, "stages", ())))


def _sizes(model: Any, prefix: str = "") -> dict[str, int]:
    """The whole numbers that could be capacities, by dotted name."""
    if isinstance(model, Pipeline):
        parts = (_sizes(model[name], f"{prefix}{name}.") for name in model.names)
        return {path: size for part in parts for path, size in part.items()}
    free = getattr(model, "active", 0) is None and getattr(model, "given", None) is None
    sizes = {name: getattr(model, name, None) for name in ("k", "components")}
    return {prefix + name: size for name, size in sizes.items() if free and isinstance(size, int)}
