"""What is measured on each fit, inside the compiled program."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.batch import Batch
from jaxclf.core.control import in_blocks
from jaxclf.core.model import Probabilistic
from jaxclf.study.plans import Split
from jaxclf.study.program import Scorer

_BLOCK_CELLS = 2**22


def _in_blocks(method: Callable[[Any, Array], Array], state: Any, rows: Batch) -> Array:
    """Predict many rows a block at a time, since a rule may need K × p cells for each."""
    block = _BLOCK_CELLS // (rows.x.shape[1] * rows.classes)
    return in_blocks(lambda x: method(state, x), rows.x, block)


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


class Predictions(Scorer):
    """The `predictions` for the test rows."""

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        predicted = _in_blocks(model.predict, state, split.testing(batch))
        return {"predictions": predicted.astype(np.int16)}
