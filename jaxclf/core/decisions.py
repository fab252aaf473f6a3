"""Bayes decisions and their risks, as pure functions.

`costs[k, d]` is the cost of action d when the class is k. It may be rectangular and may
hold infinity, where 0 · ∞ is 0.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import first_least, ratio, safe_log
from jaxclf.core.record import Record, overrides


def charge(shares: Any, costs: Any) -> Any:
    """shares · costs, cell by cell, with 0 · ∞ = 0. NumPy arrays stay NumPy arrays."""
    xp = np if isinstance(shares, np.ndarray) and isinstance(costs, np.ndarray) else jnp
    return shares * xp.where(shares == 0, 0, costs)


def class_risk(rates: Any, costs: Any) -> Any:
    """[K] R(k) = Σ_d costs[k, d] P(d|k), from the [K, D] rates P(d|k)."""
    return charge(rates, costs).sum(axis=-1)


def mean_risk(rates: Any, costs: Any, priors: Any) -> Any:
    """Σ_k π_k R(k), which is also the expected posterior risk of the action taken."""
    return charge(priors, class_risk(rates, costs)).sum(axis=-1)


@jax.jit
def posterior_risk(posterior: Array, costs: Array) -> Array:
    """[n, D] R(d|x) = Σ_k costs[k, d] P(k|x), from [n, K] posteriors."""
    costs = costs.astype(posterior.dtype)
    infinite = jnp.isposinf(costs)
    # One product gives the finite part of each risk, and the probability of an infinite cost.
    both = jnp.concatenate([jnp.where(infinite, 0, costs), infinite.astype(costs.dtype)], axis=1)
    finite, peril = jnp.split(jnp.matmul(both.T, posterior.T, precision="highest"), 2)
    return jnp.where(peril > 0, np.inf, finite).T


@jax.jit
def decide(posterior: Array, costs: Array) -> Array:
    """[n] the index of the least risky action. Ties, up to rounding, go to the first."""
    risks = posterior_risk(posterior, costs).T
    least = risks.min(axis=0, keepdims=True)
    return lax.argmax(
        risks <= least + jnp.abs(least) * (4 * jnp.finfo(risks.dtype).eps), 0, np.int32
    )


def with_priors(scores: Array, training: Array, priors: Array) -> Array:
    """[n, K] log posteriors, up to a constant in each row, under other priors."""
    return scores + safe_log(ratio(priors, training))[None]


class Policy(Record):
    """The costs and the priors under which a model's posteriors are used. Either may be None."""

    costs: Any = None
    priors: Any = None

    def scores(self, model: Any, state: Any, x: Array) -> Array:
        """[n, K] the model's log posteriors under these priors."""
        if overrides(model.final, "posterior"):
            scores = safe_log(model.posterior(state, x))
        else:
            scores = model.scores(state, x)
        if self.priors is None:
            return scores
        return with_priors(scores, model.training_priors(state), self.priors)

    def posterior(self, model: Any, state: Any, x: Array) -> Array:
        """[n, K] posteriors under these priors."""
        return jax.nn.softmax(self.scores(model, state, x).T, axis=0).T

    def risk(self, model: Any, state: Any, x: Array) -> Array:
        """[n, D] posterior risks."""
        return posterior_risk(self.posterior(model, state, x), self.costs)

    def decide(self, model: Any, state: Any, x: Array) -> Array:
        """[n] the least risky actions; without costs, the likeliest classes."""
        if self.costs is not None:
            scores = self.scores(model, state, x).T  # no need to divide by the evidence
            return decide(jnp.exp(scores - scores.max(axis=0, keepdims=True)).T, self.costs)
        if self.priors is None:
            return model.predict(state, x)
        return first_least(-self.scores(model, state, x).T)
