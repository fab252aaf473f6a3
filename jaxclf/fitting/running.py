"""Running a fit from the host: on one device, or with its rows divided among several."""

from typing import Any

import jax
import numpy as np

from jaxclf.backend import data_precision, optimized, padded, sharding
from jaxclf.compose import trimmed
from jaxclf.core import Model
from jaxclf.data import Data
from jaxclf.fitting import checks
from jaxclf.loops import OnePass

_LITTLE_WORK = 2e5  # products of two cells; unoptimized, under a millisecond


def worth_optimizing(model: Model, data: Data) -> bool:
    """Whether a fit has so much to do that the compiler should spend time on it."""
    once = isinstance(model.final, OnePass) and not model.is_random
    return not once or data.x.size * data.x.shape[1] >= _LITTLE_WORK


def fitted(model: Model, bits: np.ndarray, data: Data) -> Any:
    """The state of a fit on rows in memory, on the host."""
    with data_precision(), optimized(worth_optimizing(model, data)):
        return trimmed(model, model.fit(checks.as_key(bits), checks.training_batch(data)))


def sharded(model: Model, bits: np.ndarray, data: Data, mesh: Any) -> Any:
    """The state of a fit whose rows are divided among the devices of a mesh."""
    mesh, batch = sharding.in_a_row(mesh), checks.host_batch(data)
    if not (isinstance(model.final, OnePass) or getattr(model.final, "divides_rows", False)):
        raise TypeError(
            f"One fit of {type(model.final).__name__} cannot divide its rows among devices. "
            "The models of moments and KMeans can; any study can divide its fits."
        )
    size = len(data) + -len(data) % mesh.size
    batch = jax.tree.map(lambda rows: padded(rows, size), batch).replace(mesh=mesh, full=False)
    with data_precision():
        state = model.fit(checks.as_key(bits), sharding.placed(batch, mesh, sharding.EACH))
        return trimmed(model, sharding.gathered(state))


def resumed(model: Model, state: Any, data: Data) -> Any:
    """The state after more rows, on the host."""
    with data_precision(), optimized(worth_optimizing(model, data)):
        return trimmed(model, model.resume(state, checks.training_batch(data)))
