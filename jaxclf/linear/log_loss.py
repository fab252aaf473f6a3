"""The objective of logistic regression, and two ways in which its optimum can be unsound."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import replaceable
from jaxclf.core import Batch, ratio, safe_sqrt
from jaxclf.numerics import Design, pseudo_inverse


def quadratic(d: Array, matrix: Array) -> Array:
    """½ Σ_k d_kᵀ M d_k."""
    return jnp.sum(d @ matrix * d) / 2


@replaceable
def loss_hessian(x: Design, batch: Batch, posterior: Array, direction: Array) -> Array:
    """Σ w (diag(P) - PPᵀ) (d x) xᵀ: the rows' part of H d."""
    change = x.scores(direction)
    change -= jnp.sum(posterior * change, axis=0, keepdims=True)
    return x.sums(batch.weight[None] * posterior * change)


class LogLoss:
    """L(W) = -Σ w ln P(y|x) + ½ Σ_k (W_k - A_k)ᵀ M (W_k - A_k), as an `Objective` about a state.

    A and M are the state's `anchor` and `memory`. Arrays have the classes first.
    """

    def __init__(self, state: Any, batch: Batch) -> None:
        self.state, self.batch, self.weight = state, batch, batch.weight[None]
        self.x = Design.standardized(batch, state.center, state.scale)
        self.counts = jnp.where(state.counts > 0, state.counts, batch.class_weights())
        self.scores = self.x.scores(state.weights)
        self.value, self.posterior = self._at(state.weights, self.scores)
        residuals = self.posterior - batch.indicators().T.astype(batch.x.dtype)
        pull = (state.weights - state.anchor) @ state.memory
        self.gradient = self.x.sums(self.weight * residuals) + pull
        # One block of H for all the classes: exact for two, and a preconditioner for more.
        rivals = jnp.maximum(jnp.sum(self.counts > 0, dtype=batch.x.dtype) - 1, 1)
        doubt = jnp.sum(self.weight * self.posterior * (1 - self.posterior), axis=0) / rivals
        self.block = self.x.gram(doubt) + state.memory
        scaled = ratio(self.gradient, safe_sqrt(batch.weight.sum()))
        self.inverse, self.rounding = pseudo_inverse(self.block, scaled)

    def _at(self, weights: Array, scores: Array) -> tuple[Array, Array]:
        """L, and the [K, n] posteriors, of weights that have these scores."""
        scores = jnp.where(self.counts[:, None] > 0, scores, -np.inf)
        scores -= lax.stop_gradient(scores).max(axis=0, keepdims=True)
        odds, own = jnp.exp(scores), self.batch.indicators().T & (self.weight > 0)
        total = odds.sum(axis=0)
        loss = self.batch.weight @ (jnp.log(total) - jnp.where(own, scores, 0).sum(axis=0))
        return loss + quadratic(weights - self.state.anchor, self.state.memory), odds / total[None]

    def hessian(self, direction: Array) -> Array:
        """H d."""
        of_rows = loss_hessian(self.x, self.batch, self.posterior, direction)
        return of_rows + direction @ self.state.memory

    def along(self, direction: Array) -> Callable[[Array], Array]:
        """L(W - a d) as a function of a."""
        change = self.x.scores(direction)
        return lambda a: self._at(self.state.weights - a * direction, self.scores - a * change)[0]

    def separated(self, direction: Array) -> Array:
        """Whether the likelihood has no maximum, from the direction of a last step.

        That shows as classes between which no row is in doubt, or as margins that still grow.
        """
        given = self.batch, self.scores, self.posterior, -self.x.scores(direction)
        batch, scores, posterior, change = lax.stop_gradient(given)
        own, seen = batch.indicators().T, batch.present_classes()
        rivals = ~own & seen[:, None] & (batch.weight[None] > 0)
        margin, growth = (jnp.where(own, a, 0).sum(0, keepdims=True) - a for a in (scores, change))
        growing = (
            rivals & (growth > 0.3) & (margin < 60)
        )  # an outlier's margin is huge, and harmless
        doubt = jnp.where(batch.weight[None] > 0, posterior, 0)
        doubt = doubt @ doubt.T

        def spread(_: Any, reached: Array) -> Array:
            return reached | jnp.any((doubt > 1e-3) & reached[None], axis=1)

        first = np.arange(len(seen), dtype=np.int32) == lax.argmax(seen, 0, np.int32)
        linked = lax.fori_loop(0, len(seen), spread, first)
        return jnp.any(seen & ~linked) | growing.any() | jnp.all(~rivals | (margin > 0))


def outgrown(counts: Array, new: Array, charge: Array) -> Array:
    """Whether a quadratic cannot stand for the earlier rows, once new ones have been learned.

    That is so if the classes' shares have shifted, by Pearson's χ², or if it charges much for the
    move, and so is far from where it holds.

    Args:
        counts, new: [K] the class weights of all the rows, and of the new ones.
    """
    table, total = jnp.stack([counts - new, new]), counts.sum()
    expected = table.sum(axis=1, keepdims=True) * ratio(counts, total)[None]
    chi_square = jnp.sum(ratio((table - expected) ** 2, expected))
    freedom = jnp.maximum(jnp.sum(counts > 0, dtype=total.dtype) - 1, 1)
    shifted = (chi_square > freedom + 8 * jnp.sqrt(2 * freedom)) & (chi_square > 0.1 * total)
    return (shifted | (charge > 0.2 * total)) & (table[0].sum() > 1e-3 * total)
