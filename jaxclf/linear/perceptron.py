"""Rosenblatt's perceptron, with Gallant's pocket."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Batch, Rate, first_least
from jaxclf.linear.rule import LinearRule, learns
from jaxclf.loops import OnlineState, stochastic
from jaxclf.numerics import Design, linear_outputs, with_bias


class Perceptron(LinearRule):
    """If t wᵀx ≤ 0, then w ← w + a_t t x, with t = ±1 and a final 1 in x (Rosenblatt, 1958).

    With K > 2 classes there are K scores, and a mistake adds x to the true class's
    weights and takes it from the best rival's. Learning stops once no row is wrong.
    The rule depends on the columns' units, so put `Standardize` before it.

    `state.weights` is [1, p + 1] for two classes, positive on the second class's side,
    and [K, p + 1] otherwise. The bias comes last.

    Attributes:
        learning_rate: a number, or a schedule.
        epochs: the most passes over the rows, each in a new order.
        pocket: return the weights with the fewest errors at the end of any epoch.
        average: return the mean of the weights over all steps. The pocket and the stopping
            rule then judge that mean.
        history: note by epoch the `weights`, the `mistakes` made during it, the `errors` at
            its end, and Rosenblatt's `criterion` -Σ t wᵀx over the rows that are wrong.
    """

    learning_rate: Rate = 1.0
    epochs: int = 50
    pocket: bool = True
    average: bool = False
    history: bool = False

    def init(self, key: Array, batch: Batch) -> OnlineState:
        count = 1 if batch.classes == 2 else batch.classes
        return self.first_state(key, batch, jnp.zeros((count, batch.x.shape[1] + 1), batch.x.dtype))

    @staticmethod
    def correction(scores: Array, y: Array, seen: Array) -> Array:
        """The sign t with which x joins each output's weights; zero if the row is right."""
        if len(seen) == 2:
            t = (2 * y - 1).astype(scores.dtype)[None]
            return jnp.where(t * scores > 0, 0, t)
        classes, info = np.arange(len(seen), dtype=np.int32)[:, None], jnp.finfo(scores.dtype)
        own = classes == y[None]
        # The true class loses a tie, so it wins only when the row is right.
        scores = jnp.where(own, scores - (jnp.abs(scores) * info.eps + info.tiny), scores)
        winner = first_least(jnp.where(seen, -scores, np.inf))
        return own.astype(scores.dtype) - (classes == winner[None]).astype(scores.dtype)

    @stochastic
    def step(self, state: OnlineState, batch: Batch, rate: Array) -> Array:
        """w ← w + a_t Σ t x, over the rows that are wrong."""
        x = with_bias(batch.x)
        t = self.correction(state.weights @ x.T, batch.y, state.seen.classes[:, None])
        return state.weights + rate * (t * batch.weight[None]) @ (x * learns(state)[None])

    def judge(self, state: OnlineState, batch: Batch) -> Array:
        """The weight of the rows that are wrong."""
        return jnp.sum(jnp.where(_margins(state, batch) > 0, 0, batch.weight))

    tally = judge

    def observe(self, state: OnlineState, batch: Batch) -> dict[str, Any]:
        criterion = batch.weight @ jnp.maximum(-_margins(state, batch), 0)
        counts = {"mistakes": state.tally, "errors": self.judge(state, batch)}
        return counts | {"criterion": criterion, "weights": state.weights}

    def scores(self, state: OnlineState, x: Array) -> Array:
        return _by_class(state, linear_outputs(state.weights, x)).T


def _margins(state: OnlineState, batch: Batch) -> Array:
    """[n] t wᵀx; with K classes, the true class's score less the best rival's."""
    values, own = Design.of(batch).scores(state.weights), batch.indicators().T
    if batch.classes == 2:
        return jnp.where(own[1], values[0], -values[0])
    scores = _by_class(state, values)
    rival = jnp.where(own, -np.inf, scores).max(axis=0)
    return jnp.where(own, values, 0).sum(axis=0) - rival


def _by_class(state: OnlineState, values: Array) -> Array:
    """[K, n] scores from the outputs, of which two classes have just one."""
    if len(state.seen.classes) == 2:
        values = values * np.array([[-1], [1]], values.dtype)
    return jnp.where(state.seen.classes[:, None], values, -np.inf)
