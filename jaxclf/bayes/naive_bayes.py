"""Naive Bayes for numbers, categories and missing values."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.bayes.base import BayesClassifier, floored, freedom, outcome, too_light
from jaxclf.core import Batch, PerClass, Real, Record, columns, ratio
from jaxclf.loops import MomentState
from jaxclf.numerics import Moments, diagonal_distances, from_distances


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
    degree = 2
    takes_missing = True
    takes_categories = True

    def validate(self) -> None:
        self._require_range("smoothing", 0, 1e30)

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

        variances, log_priors = floored(variances, numbers), self.log_priors(numbers)
        laws = Marginals(means, variances, probabilities, log_priors, numbers.reference())
        too_few = (0 in state.levels) & (freedom(numbers.count, self.unbiased).sum() <= 0)
        light = too_light(numbers, self.unbiased)
        return state.replace(estimate=laws, **outcome(numbers, too_few, light))

    def scores(self, state: MomentState, x: Array) -> Array:
        laws, numeric = self.estimate(state), columns.numeric(state.levels)
        numbers = x if numeric.all() else x[:, numeric]
        distances = diagonal_distances(numbers, laws.means, laws.variances, laws.center)
        scores = from_distances(distances, laws.log_priors)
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
