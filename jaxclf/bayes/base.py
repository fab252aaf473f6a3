"""What the Bayes classifiers share: priors, and variances from moments."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import INVARIANT, Probabilistic, Status, first_of, ratio, safe_log
from jaxclf.loops import MomentModel
from jaxclf.numerics import Moments, Rounding, squares


class BayesClassifier(MomentModel, Probabilistic):
    """P(k|x) = π_k L_k(x) / evidence, with the likelihoods L_k fitted from moments."""

    invariances: ClassVar[Any] = INVARIANT

    def training_priors(self, state: Any) -> Array:
        return jnp.exp(self.log_priors(state.moments))

    def log_priors(self, moments: Moments) -> Array:
        """ln π_k, from the field `priors` or the class weights; -∞ for an absent class."""
        priors = self.hyperparameters().get("priors")
        if isinstance(priors, dict):
            raise TypeError("The pure layer knows no class names: give the priors in class order.")
        share = moments.count if priors is None else jnp.where(moments.count > 0, priors, 0)
        return safe_log(ratio(share, share.sum()))


def freedom(count: Array, unbiased: bool) -> Array:
    """What each class adds to the divisor of a variance."""
    return jnp.where(count > 0, count - float(unbiased), 0)


def floored(variance: Array, moments: Moments) -> Array:
    """Give a variance of zero a tiny share of its column's variance over all rows.

    A column that separates classes with no spread inside them then decides the class.
    """
    total = ratio(moments.total_squares(), moments.present.sum(axis=0))
    floor = float(jnp.finfo(variance.dtype).eps) ** 0.5 * total
    return jnp.where(variance > 0, variance, jnp.broadcast_to(floor, variance.shape))


def too_light(moments: Moments, unbiased: bool) -> Array:
    """[K] booleans: the classes whose rows differ, but weigh too little for the divisor."""
    differ = squares(moments.scatter, moments.form) > 0
    return jnp.any(differ & (freedom(moments.present, unbiased) <= 0), axis=1)


def outcome(
    moments: Moments,
    too_few: Any,
    light: Any = None,
    singular: Any = None,
    rounding: Rounding = Rounding(),  # noqa: B008
) -> Any:
    """How a fit ended, as fields of its state. `light` and `singular` mark the classes at fault."""
    none = np.zeros(len(moments.count), bool)
    light, singular = (none if mark is None else mark for mark in (light, singular))
    status = first_of(
        (moments.out_of_range(), Status.OUT_OF_RANGE),
        (too_few | light.any() | (moments.count.sum() <= 0), Status.TOO_FEW_ROWS),
        (singular.any(), Status.SINGULAR),
        (rounding.lost, Status.IMPRECISE),
    )
    at_fault = jnp.where(light.any(), light, singular)
    culprit = jnp.where(at_fault.any(), jnp.argmax(at_fault).astype(np.int32), -1)
    return {"status": status, "culprit": culprit, "rough": rounding.rough}
