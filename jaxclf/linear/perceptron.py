"""Rosenblatt's perceptron, with Gallant's pocket."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.loops.online import Online, OnlineState, stochastic
from jaxclf.core.model import Classifier
from jaxclf.core.schedules import Rate


class Perceptron(Online, Classifier):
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
    """

    learning_rate: Rate = 1.0
    epochs: int = 50
    pocket: bool = True

    def init(self, key: Array, batch: Batch) -> OnlineState:
        outputs = 1 if batch.classes == 2 else batch.classes
        return self.start(key, batch, jnp.zeros((outputs, batch.x.shape[1] + 1), batch.x.dtype))

    @stochastic
    def step(self, state: OnlineState, batch: Batch, rate: Array) -> Array:
        """w ← w + a_t Σ t x, over the rows that are wrong."""
        x = _with_bias(batch.x)
        wrong, t = _mistakes(state, x, batch)
        pull = rate * jnp.where(wrong, batch.weight, 0)[:, None] * t
        change = jnp.sum(pull[:, :, None] * x[:, None, :], axis=0)
        # A constant column would be a second bias, so its weights stay zero.
        return state.weights + jnp.where(jnp.append(state.seen.varied, True)[None], change, 0)

    def loss(self, state: OnlineState, batch: Batch) -> Array:
        wrong, _ = _mistakes(state, _with_bias(batch.x), batch)
        return jnp.sum(jnp.where(wrong, batch.weight, 0))

    def scores(self, state: OnlineState, x: Array) -> Array:
        scores = _with_bias(x) @ state.weights.T
        if len(state.seen.classes) == 2:
            scores = jnp.concatenate([-scores, scores], axis=1)
        return jnp.where(state.seen.classes[None], scores, -np.inf)


def _with_bias(x: Array) -> Array:
    return jnp.pad(x, ((0, 0), (0, 1)), constant_values=1)


def _mistakes(state: OnlineState, x: Array, batch: Batch) -> tuple[Array, Array]:
    """[n] which rows are wrong, and [n, outputs] the sign t of each output's correction."""
    scores = (state.weights @ x.T).T
    if batch.classes == 2:
        t = (2 * batch.y - 1).astype(x.dtype)[:, None]
        return ~((t * scores)[:, 0] > 0), t
    own = batch.indicators()
    rivals = jnp.where(own | ~state.seen.classes[None], -np.inf, scores)
    rival = jnp.argmax(rivals, axis=1)[:, None] == jnp.arange(batch.classes)[None]
    wrong = ~(jnp.sum(jnp.where(own, scores, 0), axis=1) > rivals.max(axis=1))
    return wrong, own.astype(x.dtype) - rival.astype(x.dtype)
