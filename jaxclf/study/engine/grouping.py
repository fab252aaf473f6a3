"""Which of a job's models can share a compiled program."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxclf.backend import replaceable
from jaxclf.core import Model
from jaxclf.study.engine.jobs import Job


@replaceable
def equivalent_models(models: Sequence[Any], known: Any) -> Sequence[Any]:
    """Models that give the answers of these. `known` is as in a `Work`."""
    return models


@replaceable
def alike_models(models: Sequence[Any]) -> Sequence[Any]:
    """The same, with as much in common of what is static in them as can be."""
    return models


def by_shape(job: Job) -> list[np.ndarray]:
    """The positions of the models that are used, grouped by what is static in them."""
    groups: dict[Any, list[int]] = {}
    for position, model in enumerate(job.models):
        shape = shape_of(model) if isinstance(model, Model) else position
        groups.setdefault(shape, []).append(position)
    every = [np.array(members) for members in groups.values()]
    return [each for each in every if job.choice is None or np.isin(each, job.choice).any()]


def shape_of(model: Model) -> Any:
    """What is static in a model."""
    leaves, tree = jax.tree.flatten(model)
    return tree, tuple(map(np.shape, leaves))
