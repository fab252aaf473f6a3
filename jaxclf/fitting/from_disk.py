"""A table on disk, handed to a rule in pieces that fit in memory."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxclf.backend import data_precision
from jaxclf.compose import Pipeline, final_path, final_state, through, trimmed, with_final_state
from jaxclf.core import Batch
from jaxclf.data import Data
from jaxclf.fitting import checks, running
from jaxclf.fitting.float_types import as_float64
from jaxclf.loops import OnePass, Online

PIECE_BYTES = 64 << 20
_RUN_BYTES = 16 << 10  # consecutive rows, which one read brings in


def wanted(model: Any, data: Data) -> bool:
    """Whether the rows are a large memory-mapped array, and the rule can take them in pieces."""
    stochastic = isinstance(model.final, Online) and model.final.rows_per_step is not None
    in_pieces = stochastic or isinstance(model.final, OnePass)
    return data.on_disk and data.x.nbytes > 2 * PIECE_BYTES and in_pieces


def _dealt(data: Data, random: np.random.Generator, wide: bool) -> Iterator[Data]:
    """Pieces of one size, each a sample of the whole: runs of rows are dealt to them at random."""
    count, run = -(-data.x.nbytes // PIECE_BYTES), max(_RUN_BYTES // data.x[0].nbytes, 1)
    rounds = -(-len(data) // (run * count))
    runs = random.permuted(np.arange(rounds * count).reshape(rounds, count), axis=1)
    for own in runs.T:
        rows = (own[:, None] * run + np.arange(run)).ravel()
        inside = np.minimum(rows, len(data) - 1)
        if data.weight[rows[rows < len(data)]].any():
            piece = data[inside]
            piece.weight[rows >= len(data)] = 0
            yield as_float64(piece) if wide else piece


def _in_turn(model: Any, key: Any, batches: Callable[[], Iterator[Batch]]) -> Any:
    """The state after a pass over the pieces for each stage."""
    if isinstance(model, Pipeline):
        states: list[Any] = []

        def reaching() -> Iterator[Batch]:
            for batch in batches():
                for stage, state in zip(model.stages, states, strict=False):
                    batch = through(stage, state, batch)
                yield batch

        for stage in model.stages:
            states.append(_in_turn(stage, key, reaching))
        return model.state_of(*states)
    state = None
    for batch in batches():
        state = model.fit(key, batch) if state is None else model.resume(state, batch)
        jax.block_until_ready(state)  # so that pieces do not pile up
    return state


def fitted(model: Any, bits: np.ndarray, data: Data, wide: bool) -> Any:
    """The state after all the epochs, in each of which every piece is visited once.

    The stages before an online rule are fitted on the first piece, a sample of the whole.
    """
    final, random, key = model.final, np.random.default_rng(bits), checks.as_key(bits)

    def batches() -> Iterator[Batch]:
        return map(checks.training_batch, _dealt(data, np.random.default_rng(bits), wide))

    if not isinstance(final, Online):
        with data_precision():
            return trimmed(model, _in_turn(model, key, batches))
    if final.hyperparameters().get("early_stopping") or final.hyperparameters().get("history"):
        raise ValueError(
            "A table on disk is learned in pieces, which early stopping and histories do not "
            "span. Turn them off, or load the rows with numpy.array."
        )
    steps = np.ceil(
        max(data.weight.sum(), np.count_nonzero(data.weight)) / (final.rows_per_step or 1)
    )
    epochs = int(np.ceil(final.length / steps)) if final.length else final.passes
    start, once = (model.replace(**{f"{final_path(model)}epochs": count}) for count in (0, 1))
    state = running.fitted(start, bits, next(_dealt(data, random, wide)))
    for epoch in range(epochs):
        for piece in _dealt(data, random, wide):
            last = final_state(state)
            clock = {"epochs": np.int32(epoch), "horizon": last.horizon.dtype.type(steps * epochs)}
            state = with_final_state(model, state, last.replace(**clock))
            state = running.resumed(once, state, piece)
    return state
