"""Running a fit from the host: on one device, or with its rows divided among several."""

from typing import Any

import jax
import numpy as np

from jaxclf.core import sharding
from jaxclf.core.handover import padded
from jaxclf.core.loops.once import OnePass
from jaxclf.core.model import Model
from jaxclf.core.precision import data_precision
from jaxclf.fitting import checks, summing
from jaxclf.fitting.data import Data


def fitted(model: Model, bits: np.ndarray, data: Data) -> Any:
    """The state of a fit, on the host."""
    with data_precision():
        if (state := summing.large_fit(model, data)) is not None:
            return model.trim(jax.device_get(state))
        return model.trim(
            jax.device_get(model.fit(checks.as_key(bits), checks.training_batch(data)))
        )


def sharded(model: Model, bits: np.ndarray, data: Data, mesh: Any) -> Any:
    """The state of a fit whose rows are divided among the devices of a mesh."""
    mesh, batch = sharding.in_a_row(mesh), checks.host_batch(data)
    if not (isinstance(model.final, OnePass) or getattr(model.final, "shards_rows", False)):
        raise TypeError(
            f"One fit of {type(model.final).__name__} cannot divide its rows among devices. "
            "The models of moments and KMeans can; any study can divide its fits."
        )
    size = len(data) + -len(data) % mesh.size
    batch = jax.tree.map(lambda rows: padded(rows, size), batch).replace(mesh=mesh, full=False)
    with data_precision():
        state = model.fit(checks.as_key(bits), sharding.placed(batch, mesh, sharding.EACH))
        return model.trim(sharding.gathered(state))


def resumed(model: Model, state: Any, data: Data) -> Any:
    """The state after more rows, on the host."""
    with data_precision():
        return model.trim(jax.device_get(model.resume(state, checks.training_batch(data))))


def with_final(model: Model, state: Any, final: Any) -> Any:
    """A state on the host, with that of its last stage replaced."""
    with data_precision():
        return jax.device_get(model.with_final_state(state, final))
