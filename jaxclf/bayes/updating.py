"""Leave-one-out scores from the fit on all the rows, by the Sherman-Morrison formula.

A row of weight w in a class of weight m takes c d dᵀ from the scatter, with d = x - μ and
c = w m / (m - w), and its distance from the class's mean grows by the factor m / (m - w).
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.bayes.base import freedom, from_distances
from jaxclf.core.arithmetic import ratio, safe_log
from jaxclf.core.batch import Batch
from jaxclf.core.loops.once import MomentState
from jaxclf.core.moments import diagonal


class LeftOut(NamedTuple):
    """For each row, from the fit without it: [n, K] scores and priors, and [n] marks where the
    formula does not hold or has lost its digits."""

    scores: Array
    priors: Array
    doubtful: Array


def left_out(model: Any, state: MomentState, rows: Batch) -> LeftOut:
    """For a model whose covariances are those of LDA or of QDA, without shrinkage."""
    laws, counts, pooled = state.estimate, state.moments.count, model.form == "pooled"
    own, w, distances = rows.indicators(), rows.weight, laws.distances(rows.x)
    divisors = freedom(counts, model.unbiased)
    size, divisor = counts[rows.y], divisors.sum() if pooled else divisors[rows.y]
    mine, stretch = jnp.where(own, distances, 0).sum(axis=1), ratio(size, size - w)
    taken, shrunk = w * stretch / divisor, 1 - w / divisor
    left = 1 - taken * mine  # the share of the determinant that remains
    to_own = shrunk * stretch**2 * mine / left
    if pooled:
        along = (mine[:, None] + distances - laws.distances(laws.means)[rows.y]) / 2
        to_others = shrunk[:, None] * (distances + (taken / left)[:, None] * along**2)
    else:
        rank, log_det = jnp.sum(diagonal(laws.whitening.matrices)[0] > 0), laws.whitening.log_det
        to_own += log_det[rows.y] + safe_log(left) - rank.astype(w.dtype) * safe_log(shrunk)
        to_others = distances + log_det[None]
    shares = counts[None] - jnp.where(own, w[:, None], 0)
    shares = shares if model.priors is None else jnp.where(shares > 0, model.priors[None], 0)
    priors = ratio(shares, shares.sum(axis=1, keepdims=True))
    scores = from_distances(jnp.where(own, to_own[:, None], to_others), jnp.zeros_like(counts))
    least = float(jnp.finfo(w.dtype).eps) ** 0.25
    sound = (left > least) & (shrunk > least) & (size - w >= 1) & (state.status == np.int32(0))
    return LeftOut(scores + safe_log(priors), priors, ~sound | laws.whitening.flat.any())
