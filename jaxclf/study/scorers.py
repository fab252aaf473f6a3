"""What is measured on each fit, inside the compiled program."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.batch import Batch
from jaxclf.core.control import in_blocks
from jaxclf.core.decisions import Policy, charge, decide
from jaxclf.core.model import Probabilistic
from jaxclf.study.plans import Split
from jaxclf.study.program import Scorer

_BLOCK_CELLS = 2**22


def _in_blocks(method: Callable[[Any, Array], Array], state: Any, rows: Batch) -> Array:
    """Predict many rows a block at a time, since a rule may need K × p cells for each."""
    block = _BLOCK_CELLS // (rows.x.shape[1] * rows.classes)
    return in_blocks(lambda x: method(state, x), rows.x, block)


class Judge(Scorer):
    """A scorer that takes its decisions under a policy."""

    policy: Policy

    def _decide(self, model: Any, state: Any, rows: Batch) -> Array:
        policy = self.policy if isinstance(model.final, Probabilistic) else Policy()
        return _in_blocks(functools.partial(policy.decide, model), state, rows).astype(np.int32)


class HeldOut(Judge):
    """The weight `tested`, the weight `wrong` and, under costs, the total `cost`.

    Attributes:
        class_weights: what multiplies the test weights of each class, under given priors.
        details: also give each row's `predictions` and `decisions`, and the `log_loss`.
        posteriors: also give `posteriors`.
    """

    class_weights: Any = None
    details: bool = False
    posteriors: bool = False

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        rows, costs = split.testing(batch), self.policy.costs
        weight = rows.weight * (1 if self.class_weights is None else self.class_weights[rows.y])
        results = {"tested": weight.sum(), "held_out": rows.weight.sum()}
        if isinstance(model.final, Probabilistic):
            # With classes first, sums over them vectorize.
            scores = _in_blocks(functools.partial(self.policy.scores, model), state, rows).T
            predicted, log_posterior = (
                lax.argmax(scores, 0, np.int32),
                jax.nn.log_softmax(scores, 0),
            )
            posterior = jnp.exp(log_posterior).T
            decided = predicted if costs is None else decide(posterior, costs)
            if self.details:
                own = rows.indicators().T & (weight[None] > 0)
                results["log_loss"] = -jnp.sum(weight[None] * jnp.where(own, log_posterior, 0))
            if self.posteriors:
                results["posteriors"] = posterior
        else:
            predicted = decided = self._decide(model, state, rows)
        results["wrong"] = jnp.sum(jnp.where(predicted != rows.y, weight, 0))
        if costs is not None:
            results["cost"] = jnp.sum(charge(weight, costs[rows.y, decided]))
        if self.details:
            results |= {"predictions": predicted} | (
                {} if costs is None else {"decisions": decided}
            )
        return results


class Decisions(Judge):
    """The `decisions` for the test rows."""

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        return {"decisions": self._decide(model, state, split.testing(batch)).astype(np.int16)}
