"""Running a fit from the host: at once, or a block of rows at a time."""

import functools
from typing import Any

import jax
import numpy as np

from jaxclf.core import sharding
from jaxclf.core.batch import Batch
from jaxclf.core.control import on_cpu
from jaxclf.core.loops.once import OnePass
from jaxclf.core.model import Model, pure
from jaxclf.core.precision import data_precision
from jaxclf.core.threads import in_threads, workers
from jaxclf.fitting import checks
from jaxclf.fitting.data import Data

_BLOCK_BYTES = 2 << 20  # on a CPU, a block and its copies then stay in the cache


def padded(rows: Any, size: int) -> np.ndarray:
    """The rows, followed by zeros up to that many."""
    extra = [(0, size - len(rows))] + [(0, 0)] * (rows.ndim - 1)
    return np.pad(rows, extra) if len(rows) < size else rows


def fitted(model: Model, bits: np.ndarray, data: Data) -> Any:
    """The state of a fit, on the host."""
    with data_precision():
        if (state := _in_blocks(model, data)) is not None:
            return model.trim(jax.device_get(model.finish(state)))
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
    batch = jax.tree.map(lambda rows: padded(rows, size), batch).replace(mesh=mesh)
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


@pure
def _alone(model: Any, batch: Batch) -> Any:
    return model.step(model.init(jax.random.key(0), batch), batch)


@pure
def _merged(model: Any, state: Any, other: Any) -> Any:
    return model.merge(state, other)


def _in_blocks(model: Model, data: Data) -> Any:
    """The unfinished state of a model that can merge states, if the table is large."""
    n, p = data.x.shape
    size = max(
        _BLOCK_BYTES * (1 if on_cpu() else 128) // data.x[0].nbytes, 8 * p, 64 * len(data.classes)
    )
    if not getattr(model, "merges", False) or n < 2 * size:
        return None
    whole = checks.host_batch(data)

    def block(start: int) -> Any:
        x, y, weight = (
            padded(a[start : start + size], size) for a in (whole.x, whole.y, whole.weight)
        )
        return jax.block_until_ready(
            _alone(model, whole.replace(x=x, y=y, weight=weight, complete=whole.complete))
        )

    states = in_threads(block, range(0, n, size), workers())
    return functools.reduce(functools.partial(_merged, model), states)
