"""Restarts that do not wait for each other."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxclf.backend import data_precision, in_threads, lane_by_lane, workers
from jaxclf.core import Batch, plain_fit, pure
from jaxclf.data import Data
from jaxclf.fitting import checks
from jaxclf.loops import Restarted, first_runs, over_runs, until_converged

_WORTH_THREADS = 15_000  # rows times further runs


def each_to_its_end(model: Any, state: Any, batch: Batch) -> Any:
    """Each run makes its own steps, and is measured only after the last."""
    if not isinstance(model, Restarted) or state.history is not None:
        return None

    def one_pass(model: Any, clock: Any, run: Any, rows: Batch) -> Any:
        return type(model).step.rule(model, run, rows)

    def finished(run: Any, rows: Batch) -> Any:
        return model.measure(until_converged(model, run, rows, one_pass), rows)

    return over_runs(model, finished, state, batch)


def one_fit_at_a_time(model: Any, key: Array, batch: Batch) -> Any:
    """The fits of a `vmap` go in turn, so that none waits for the slowest."""
    if not isinstance(model, Restarted) or len(batch.x) < 256 or batch.mesh is not None:
        return None
    return lane_by_lane(lambda given: plain_fit.plain(*given))((model, key, batch))


def dealt_to_the_cores(model: Any, bits: np.ndarray, data: Data, wide: bool) -> Any:
    """The state of a fit whose runs are made in several threads."""
    if not isinstance(model, Restarted) or (model.starts - 1) * len(data) < _WORTH_THREADS or wide:
        return None
    each = -(-model.starts // workers())
    dealt = np.arange(model.starts + -model.starts % each).reshape(-1, each)
    with data_precision():
        some = functools.partial(
            _some_runs, model, checks.as_key(bits), checks.training_batch(data)
        )
        parts = in_threads(lambda numbers: jax.device_get(some(numbers)), dealt, workers())
        runs = jax.tree.map(lambda *leaves: np.concatenate(leaves)[: model.starts], *parts)
        return jax.device_get(_from_runs(model, runs))


@pure
def _some_runs(model: Restarted, key: Array, batch: Batch, numbers: Any) -> Any:
    return model.loop(first_runs(model, key, batch, numbers), batch).runs


@pure
def _from_runs(model: Restarted, runs: Any) -> Any:
    return model.finish(model.with_runs(None, runs))
