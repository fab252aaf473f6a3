"""What is measured on each fit, inside the compiled program."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.batch import Batch
from jaxclf.core.model import Probabilistic
from jaxclf.study.plans import Split
from jaxclf.study.program import Scorer

_BLOCK_CELLS = 2**22


def _in_blocks(method: Callable[[Any, Array], Array], state: Any, rows: Batch) -> Array:
    """Predict many rows a block at a time, since a rule may need K × p cells for each."""
    n, p = rows.x.shape
    blocks = -(-n * p * rows.classes // _BLOCK_CELLS)
    if blocks == 1:
        return method(state, rows.x)
    x = jnp.pad(rows.x, ((0, -n % blocks), (0, 0))).reshape(blocks, -1, p)
    answers = lax.map(lambda block: method(state, block), x)
    return answers.reshape(-1, *answers.shape[2:])[:n]


class HeldOut(Scorer):
    """The weight `tested` and the weight `wrong`, and on request more about each row.

    Attributes:
        details: also give `predictions` and, where there are posteriors, `log_loss`.
        posteriors: also give `posteriors`.
    """

    details: bool = False
    posteriors: bool = False

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        rows, results = split.testing(batch), {}
        if self.details and isinstance(model.final, Probabilistic):
            scores = _in_blocks(model.scores, state, rows).T  # with classes first, sums vectorize
            predicted = lax.argmax(scores, 0, np.int32)
            log_posterior = jax.nn.log_softmax(scores, axis=0)
            own = rows.indicators().T & (rows.weight[None] > 0)
            results["log_loss"] = -jnp.sum(rows.weight[None] * jnp.where(own, log_posterior, 0))
            if self.posteriors:
                results["posteriors"] = jnp.exp(log_posterior).T
        else:
            predicted = _in_blocks(model.predict, state, rows).astype(np.int32)
        if self.details:
            results["predictions"] = predicted
        wrong = jnp.sum(jnp.where(predicted != rows.y, rows.weight, 0))
        return results | {"wrong": wrong, "tested": rows.weight.sum()}


class Resampled(Scorer):
    """A replicate's confusion matrices `on_all` rows and `on_draw`, and the rows `missed`."""

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        predicted = _in_blocks(model.predict, state, batch).astype(np.int32)
        truth = jnp.where(batch.indicators(), batch.weight[:, None], 0)  # [n, K]
        chosen = batch.replace(y=predicted).indicators().T.astype(truth.dtype)  # [K, n]
        drawn = chosen * split.counts.astype(truth.dtype)[None]
        return {
            "on_all": (chosen @ truth).T,
            "on_draw": (drawn @ truth).T,
            "missed": predicted != batch.y,
        }
