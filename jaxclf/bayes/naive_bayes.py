"""Naive Bayes for numbers, categories and missing values."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.bayes.base import (
    BayesClassifier,
    floored,
    freedom,
    from_distances,
    too_far,
    too_light,
    verdict,
)
from jaxclf.core import columns
from jaxclf.core.arithmetic import ratio, reciprocal
from jaxclf.core.batch import Batch
from jaxclf.core.control import any_lane, either, in_blocks
from jaxclf.core.loops.once import MomentState
from jaxclf.core.moments import Moments
from jaxclf.core.record import Real, Record
from jaxclf.core.settings import PerClass


class Marginals(Record):
    """The law of each column in each class.

    Attributes:
        means, variances: [K, columns of numbers]. A constant column has the variance 0.
        probabilities: [K, levels of all the columns of categories].
        log_priors: [K].
        center: [columns of numbers], a point amid the rows.
    """

    means: Array
    variances: Array
    probabilities: Array
    log_priors: Array
    center: Array

    def distances(self, x: Array) -> Array:
        """[n, K] Σ_j (x_j - μ_kj)² / σ²_kj + ln σ²_kj, over the numbers that are there."""
        if not x.shape[1]:
            return jnp.zeros((len(x), len(self.means)), x.dtype)
        precisions = reciprocal(self.variances)
        logs = jnp.log(jnp.where(self.variances > 0, self.variances, 1))

        def direct(x: Array) -> Array:
            usable = ~jnp.isnan(x)[:, None] & (precisions > 0)[None]
            gaps = jnp.where(usable, x[:, None] - self.means[None], 0)
            return jnp.where(usable, gaps**2 * precisions[None] + logs[None], 0).sum(axis=2)

        # Matrix products are faster, but cannot skip values and cancel for distant classes.
        d, offsets = x - self.center[None], self.means - self.center[None]
        reach = jnp.sum(precisions * offsets**2, axis=1)
        expanded = precisions @ (d**2).T - (2 * precisions * offsets) @ d.T
        return either(
            any_lane(too_far(reach) | ~jnp.isfinite(expanded.sum())),
            lambda: in_blocks(direct, x, 8192 // self.means.size + 8).T,
            lambda: expanded + (reach + logs.sum(axis=1))[:, None],
        ).T


class NaiveBayes(BayesClassifier):
    """Columns that are independent within each class: L_k(x) = Π_j L_kj(x_j).

    A column of numbers is Gaussian. A level of a category has the probability
    (count + smoothing) / (rows + smoothing · levels). Missing values are skipped, in
    fitting and in predicting. A class with one value in a column takes the pooled
    variance there, and a class with none takes the law of all rows.

    Attributes:
        smoothing: what is added to the count of each level.
        priors: π_k, in class order or by class name. By default the classes' shares.
        unbiased: divide sums of squares by n_k - 1, as R does, rather than by n_k.
    """

    smoothing: Real = 1.0
    priors: PerClass = None
    unbiased: bool = True

    form = "diagonal"
    takes_missing = True
    takes_categories = True

    @property
    def degree(self) -> int:
        return 2

    def validate(self) -> None:
        self.require_range("smoothing", 0, 1e30)

    def features(self, batch: Batch) -> Batch:
        # The frequency of a level is the mean of its indicator.
        return batch.expanded()

    def finish(self, state: MomentState) -> MomentState:
        levels = np.array(state.levels)[columns.sources(state.levels)[0]]
        numbers, indicators = (_pick(state.moments, which) for which in (levels == 0, levels > 0))

        sizes = levels[None, levels > 0].astype(indicators.mean.dtype)
        counts, rows = indicators.mean * indicators.present, indicators.present
        rows = rows + self.smoothing * sizes
        probabilities = jnp.where(rows > 0, ratio(counts + self.smoothing, rows), 1 / sizes)

        divisors = freedom(numbers.present, self.unbiased)
        pooled = ratio(numbers.scatter.sum(axis=0), jnp.maximum(divisors, 0).sum(axis=0))
        overall = ratio(numbers.total_squares(), numbers.present.sum(axis=0))
        borrowed = jnp.where(numbers.present > 0, pooled[None], overall[None])
        variances = jnp.where(divisors > 0, ratio(numbers.scatter, divisors), borrowed)
        means = jnp.where(numbers.present > 0, numbers.mean, numbers.center()[None])

        laws = Marginals(
            means,
            floored(variances, numbers),
            probabilities,
            self.log_priors(numbers),
            numbers.reference(),
        )
        too_few = (0 in state.levels) & (freedom(numbers.count, self.unbiased).sum() <= 0)
        light = too_light(numbers, self.unbiased)
        return state.replace(estimate=laws, **verdict(numbers, too_few, light))

    def scores(self, state: MomentState, x: Array) -> Array:
        laws, numeric = self.estimate(state), columns.numeric(state.levels)
        scores = from_distances(
            laws.distances(x if numeric.all() else x[:, numeric]), laws.log_priors
        )
        if numeric.all():
            return scores
        indicators = columns.expand(tuple(filter(None, state.levels)), x[:, ~numeric], missing=0)
        probabilities = jnp.maximum(laws.probabilities, jnp.finfo(x.dtype).tiny)
        return scores + indicators @ jnp.log(probabilities).T


def _pick(moments: Moments, which: np.ndarray) -> Moments:
    """The diagonal moments of some of the columns."""
    if which.all():
        return moments
    return moments.replace(
        present=moments.present[:, which],
        mean=moments.mean[:, which],
        scatter=moments.scatter[:, which],
        anchor=None if moments.anchor is None else moments.anchor[which],
    )
