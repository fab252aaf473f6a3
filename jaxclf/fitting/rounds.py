"""A table on disk, handed to a rule in pieces that fit in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxclf.core.loops.once import OnePass
from jaxclf.core.loops.online import Online
from jaxclf.fitting import pieces
from jaxclf.fitting.data import Data

PIECE_BYTES = 64 << 20
_RUN_BYTES = 16 << 10  # consecutive rows, which one read brings in


def wanted(model: Any, data: Data) -> bool:
    """Whether the rows are a large memory-mapped array, and the rule can take them in pieces."""
    stochastic = isinstance(model.final, Online) and model.final.rows_per_step is not None
    in_pieces = stochastic or (
        isinstance(model.final, OnePass) and not getattr(model, "needs_only_moments", False)
    )
    return data.on_disk and data.x.nbytes > 2 * PIECE_BYTES and in_pieces


def _dealt(data: Data, random: np.random.Generator) -> Iterator[Data]:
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
            yield piece


def fitted(model: Any, bits: np.ndarray, data: Data) -> Any:
    """The state after all the epochs, in each of which every piece is visited once.

    The earlier stages of a pipeline are fitted on the first piece.
    """
    final, random, state = model.final, np.random.default_rng(bits), None
    if not isinstance(final, Online):
        for piece in _dealt(data, random):
            state = (
                pieces.fitted(model, bits, piece)
                if state is None
                else pieces.resumed(model, state, piece)
            )
        return state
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
    state = pieces.fitted(start, bits, next(_dealt(data, random)))
    for epoch in range(epochs):
        for piece in _dealt(data, random):
            last = model.final_state(state)
            clock = {"epochs": np.int32(epoch), "horizon": last.horizon.dtype.type(steps * epochs)}
            state = pieces.resumed(
                once, pieces.with_final(model, state, last.replace(**clock)), piece
            )
    return state
