"""Running a fit from the host: on one device, or with its rows divided among several."""

from typing import Any

import jax
import numpy as np

from jaxclf.core import sharding
from jaxclf.core.batch import Batch
from jaxclf.core.compiling import Style, compiled_as
from jaxclf.core.control import on_cpu
from jaxclf.core.handover import padded
from jaxclf.core.host_rows import extremes
from jaxclf.core.loops.once import OnePass
from jaxclf.core.model import Model
from jaxclf.core.precision import data_precision
from jaxclf.core.threads import in_threads, workers
from jaxclf.fitting import checks, summing
from jaxclf.fitting.data import Data

_WORTH_THREADS = 15_000  # rows times further runs
_LITTLE_WORK = 2e5  # products of two cells; unoptimized, under a millisecond


def fitted(model: Model, bits: np.ndarray, data: Data) -> Any:
    """The state of a fit, on the host."""
    with data_precision(), compiled_as(_style(model, data)):
        if (state := summing.large_fit(model, data)) is not None:
            return model.trim(jax.device_get(state))
        if on_cpu() and (model.independent_runs - 1) * len(data) >= _WORTH_THREADS:
            return _side_by_side(model, bits, data)
        return model.trim(jax.device_get(model.fit(checks.as_key(bits), _needed(model, data))))


def _style(model: Model, data: Data) -> Style:
    once = isinstance(model.final, OnePass) and not model.is_random
    little = data.x.size * data.x.shape[1] < _LITTLE_WORK
    return "hasty" if once and little else model.final.compile_style


def _side_by_side(model: Any, bits: np.ndarray, data: Data) -> Any:
    """The state of a fit whose runs are dealt to the cores."""
    key, batch, count = checks.as_key(bits), checks.training_batch(data), model.independent_runs
    each = -(-count // workers())
    dealt = np.arange(count + -count % each).reshape(-1, each)

    def run(numbers: np.ndarray) -> Any:
        return jax.device_get(model.some_runs(key, batch, numbers))

    parts = in_threads(run, dealt, workers())
    runs = jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)
    return model.trim(jax.device_get(model.from_runs(runs)))


def _needed(model: Model, data: Data) -> Batch:
    """The rows, or two that stand for them."""
    if getattr(model, "needs_only_extremes", False) and data.weight.all():
        return data.batch(False).replace(x=extremes(data.x), y=None, weight=None)
    return checks.training_batch(data)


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
    with data_precision(), compiled_as(_style(model, data)):
        return model.trim(jax.device_get(model.resume(state, checks.training_batch(data))))


def with_final(model: Model, state: Any, final: Any) -> Any:
    """A state on the host, with that of its last stage replaced."""
    with data_precision():
        return jax.device_get(model.with_final_state(state, final))
