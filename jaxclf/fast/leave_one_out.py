"""Leave-one-out scores from the fit on all the rows, by the Sherman-Morrison formula.

A row of weight w in a class of weight m takes c d dᵀ from the scatter, with d = x - μ and
c = w m / (m - w), and its distance from the class's mean grows by the factor m / (m - w).
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import by_device
from jaxclf.bayes.base import freedom
from jaxclf.bayes.lda import LDA
from jaxclf.bayes.qda import QDA
from jaxclf.core import Batch, Status, diagonal, ratio, safe_log
from jaxclf.fast.shared_sums import SumsRunner
from jaxclf.fitting import as_key
from jaxclf.loops import MomentState
from jaxclf.numerics import from_distances
from jaxclf.study.engine.precomputed import PrecomputedPosteriors, measure_precomputed
from jaxclf.study.engine.program import Common, Own, redo
from jaxclf.study.engine.runner import Runner
from jaxclf.study.engine.sizing import CACHE_BYTES, Shape, Work, cut
from jaxclf.study.splits import Split


def by_updating(model: Any, work: Work) -> Runner | None:
    """The runner of LDA without shrinkage or of QDA, if each split just leaves out one row."""
    job, split = work.job, work.job.plan.sample
    plain = all(part is None for part in (split.counts, split.apparent, split.y, job.choice))
    models = (job.models[i] for i in work.members)
    exact = all(type(each) is QDA or (type(each) is LDA and each.shrinkage == 0) for each in models)
    applies = plain and job.plan.width == 1 and not work.scores_training and exact
    return _UpdatingRunner(work) if applies else None


def _by_formula(common: Common, own: Own, axes: Any) -> Callable[[Any], dict[str, Array]]:
    """Stands for `plain_fits`."""
    batch, rule = common.batch, PrecomputedPosteriors()

    def score(split: Split, scores: Array, priors: Array, lost: Array) -> dict[str, Array]:
        results = measure_precomputed(common.scorer, rule, (scores[None], priors), batch, split)
        return results | {"status": Status.OK.code, "culprit": np.int32(-1), "redo": lost}

    def of(model: Any) -> dict[str, Array]:
        state = common.shared or model.fit(as_key(own.keys), batch)
        scores, priors, doubtful = _left_out(model, state, batch.take(own.splits.test[:, 0]))
        return jax.vmap(score)(own.splits, scores, priors, redo(state, doubtful))

    return of


class _UpdatingRunner(SumsRunner):
    over_splits = staticmethod(_by_formula)

    def first_shape(self) -> Shape:
        batch, splits = self.work.batch, len(self.numbers)
        room = min(self.room.chunk, by_device(CACHE_BYTES, np.inf))
        lanes = int(room // (16 * batch.classes * (batch.x.shape[1] + 8)))
        if lanes < splits and len(self.candidates) == 1:  # the chunks share the one fit
            self.shared = self.work.model.fit(as_key(self.work.seed), batch)
        return cut(1, splits, lanes, 1 if lanes >= splits else self.room.threads)


def _left_out(model: Any, state: MomentState, rows: Batch) -> tuple[Array, Array, Array]:
    """[n, K] scores and priors of the fit without each row, and [n] marks where these fail."""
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
    return scores + safe_log(priors), priors, ~sound | laws.whitening.flat.any()
