"""A table on disk, handed to a rule in pieces that fit in memory."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jaxclf.core.batch import Batch
from jaxclf.core.loops.once import OnePass
from jaxclf.core.loops.online import Online
from jaxclf.core.pipeline import Pipeline
from jaxclf.core.precision import data_precision
from jaxclf.fitting import checks, digits, pieces
from jaxclf.fitting.data import Data

PIECE_BYTES = 64 << 20
_RUN_BYTES = 16 << 10  # consecutive rows, which one read brings in


def wanted(model: Any, data: Data, wide: bool = False) -> bool:
    """Whether the rows are a large memory-mapped array, and the rule can take them in pieces."""
    stochastic = isinstance(model.final, Online) and model.final.rows_per_step is not None
    in_pieces = stochastic or (
        isinstance(model.final, OnePass)
        and (wide or not getattr(model, "needs_only_moments", False))
    )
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
            yield digits.widened(piece) if wide else piece


def _in_turn(model: Any, key: Any, batches: Callable[[], Iterator[Batch]]) -> Any:
    """The state after a pass over the pieces for each stage."""
    if isinstance(model, Pipeline):
        return model.in_turn(
            lambda stage, through: _in_turn(stage, key, lambda: map(through, batches()))
        )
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
            return model.trim(jax.device_get(_in_turn(model, key, batches)))
    if final.fields().get("early_stopping") or final.fields().get("history"):
        raise ValueError(
            "A table on disk is learned in pieces, which early stopping and histories do not "
            "span. Turn them off, or load the rows with numpy.array."
        )
    steps = np.ceil(
        max(data.weight.sum(), np.count_nonzero(data.weight)) / (final.rows_per_step or 1)
    )
    epochs = int(np.ceil(final.length / steps)) if final.length else final.passes
    start, once = (model.replace(**{f"{model.final_path}epochs": count}) for count in (0, 1))
    state = pieces.fitted(start, bits, next(_dealt(data, random, wide)))
    for epoch in range(epochs):
        for piece in _dealt(data, random, wide):
            last = model.final_state(state)
            clock = {"epochs": np.int32(epoch), "horizon": last.horizon.dtype.type(steps * epochs)}
            state = pieces.resumed(
                once, pieces.with_final(model, state, last.replace(**clock)), piece
            )
    return state
