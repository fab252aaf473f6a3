"""Which of a job's models can share a compiled program, and the plainest form of each."""

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxclf.core.model import Model
from jaxclf.core.pipeline import Pipeline
from jaxclf.fitting.survey import Survey
from jaxclf.study.jobs import Job


def simplified(job: Job, survey: Survey) -> Job:
    """With a range of sizes at one capacity, and without the scalers that change nothing."""
    models = list(job.models)
    if any(isinstance(model, Pipeline) for model in models) and survey.squares_in_range:
        models = [m.without_idle_scalers() if isinstance(m, Pipeline) else m for m in models]
    sizes = list(map(_sizes, models))
    if len({tuple(each.items()) for each in sizes if each}) > 1:
        models = _widened(models, sizes)
    return dataclasses.replace(job, models=models)


def by_shape(job: Job) -> list[np.ndarray]:
    """The positions of the models that are used, grouped by what is static in them."""
    groups: dict[Any, list[int]] = {}
    for position, model in enumerate(job.models):
        groups.setdefault(_shape(model) if isinstance(model, Model) else position, []).append(
            position
        )
    every = [np.array(members) for members in groups.values()]
    return [each for each in every if job.choice is None or np.isin(each, job.choice).any()]


def _shape(model: Model) -> Any:
    leaves, tree = jax.tree.flatten(model)
    return tree, tuple(map(np.shape, leaves))


def _sizes(model: Any, prefix: str = "") -> dict[str, int]:
    """The whole numbers that could be capacities, by dotted name."""
    if isinstance(model, Pipeline):
        parts = (
            _sizes(stage, f"{prefix}{name}.") for name, stage in model.hyperparameters().items()
        )
        return {path: size for part in parts for path, size in part.items()}
    size: Any = model.fields().get(model.size) if getattr(model, "size", None) else None
    free = isinstance(size, int) and model.active is None and getattr(model, "given", None) is None
    return {prefix + model.size: size} if free else {}


def _widened(models: list[Model], sizes: list[dict[str, int]]) -> list[Model]:
    """Models that differ in a size get the largest, with their own as `active`."""
    kin: dict[Any, list[int]] = {}
    for position, (model, own) in enumerate(zip(models, sizes, strict=True)):
        if own:
            kin.setdefault(_shape(model.replace(**dict.fromkeys(own, 1))), []).append(position)
    for members in kin.values():
        for path in sizes[members[0]]:
            values = [sizes[i][path] for i in members]
            active = path[: path.rfind(".") + 1] + "active"
            for i in members if len(set(values)) > 1 else ():
                models[i] = models[i].replace(**{path: max(values), active: sizes[i][path]})
    return models
