"""Two ways in which a logistic fit that has settled can still be unsound."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import ratio
from jaxclf.core.batch import Batch


def separated(batch: Batch, scores: Array, posterior: Array, change: Array) -> Array:
    """Whether the likelihood has no maximum, from [K, n] scores and a last step's change in them.

    That shows as classes between which no row is in doubt, or as margins that still grow.
    """
    own, seen = batch.indicators().T, batch.present_classes()
    rivals = ~own & seen[:, None] & (batch.weight[None] > 0)
    margin, growth = (jnp.where(own, a, 0).sum(0, keepdims=True) - a for a in (scores, change))
    growing = rivals & (growth > 0.3) & (margin < 60)  # an outlier's margin is huge, and harmless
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
