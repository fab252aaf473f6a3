"""Classes whose laws are known, so that the best rule and any rule's true error are too."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import data_precision
from jaxclf.bayes.lda import LDA
from jaxclf.bayes.qda import QDA
from jaxclf.core import Probabilistic, State, safe_log
from jaxclf.data import Data, Schema, listed, tidy
from jaxclf.fitting import CostTable, Fitted, checks
from jaxclf.loops import MomentState
from jaxclf.numerics import Moments
from jaxclf.theory.boundaries import boundary, rule_of
from jaxclf.theory.risks import Decide, Risk, rates_on_a_line

_SAMPLES = 200_000
_BLOCK = 2**16


class Law:
    """The base of `Discrete` and `Gaussians`.

    Attributes:
        classes: the sorted labels.
        priors: [K].
        rule: the Bayes rule, as a `Fitted`.
    """

    rule: Fitted

    def __init__(self, by_class: Any, priors: Any) -> None:
        named = isinstance(by_class, Mapping)
        given = [tidy(name) for name in by_class] if named else list(range(len(by_class)))
        if len(given) < 2:
            raise ValueError("A law needs at least two classes. Give a row for each.")
        self.classes, self._sorted = np.array(sorted(given)), given == sorted(given)
        priors = np.ones(len(given)) if priors is None else self._in_order(priors, "priors")
        self.priors = checks.priors_in_order(priors, self.classes.tolist())

    def _in_order(self, values: Any, what: str) -> np.ndarray:
        if hasattr(values, "keys"):
            values = checks.by_name(values, self.classes.tolist(), what)
        elif not self._sorted:
            raise ValueError(f"The classes are named out of order, so give the {what} by name too.")
        try:
            return np.array(values, dtype=float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The {what} must be numbers, in the same shape for each class."
            ) from error

    def posterior(self, x: Any, priors: Any = None) -> np.ndarray:
        """[n, K] the true posteriors."""
        return self.rule.posterior(x, priors)

    def decide(self, x: Any, costs: Any, priors: Any = None) -> np.ndarray:
        """[n] the Bayes rule's actions, as for `Fitted.decide`."""
        return self.rule.decide(x, costs, priors)

    def sample(self, n: int, key: checks.Key = 0) -> Data:
        """n independent rows, whose classes are drawn from the priors."""
        random = np.random.default_rng(checks.key_bits(key))
        y = random.choice(len(self.classes), n, p=self.priors)
        levels = {j: each for j, each in enumerate(self.rule.schema.levels) if each}
        data = Data(
            self._draw(y, random), self.classes[y], classes=self.classes, categorical=levels
        )
        data.declares_classes = False  # it is no stream, so a failed fit raises at once
        return data

    def bayes_error(self, **simulation: Any) -> Risk:
        """The least error that any rule can have. See `risk` for the options."""
        return self.risk(self.rule, **simulation)

    def bayes_risk(self, costs: Any, **simulation: Any) -> Risk:
        """The least mean cost that any rule can have."""
        return self.risk(self.rule, costs, **simulation)

    def true_error(self, fitted: Fitted, **simulation: Any) -> Risk:
        """How often a fitted rule errs on new rows from this law."""
        return self.risk(fitted, **simulation)

    def risk(
        self, fitted: Fitted, costs: Any = None, *, samples: int | None = None, key: checks.Key = 0
    ) -> Risk:
        """The true mean cost of a fitted rule that decides under these costs.

        It is exact where that is possible, and else simulated from 200,000 rows. Giving
        `samples` always simulates.
        """
        rule = rule_of(fitted)
        if rule.classes.tolist() != self.classes.tolist():
            raise ValueError(
                f"The rule's classes are {listed(rule.classes.tolist())}, and the law's are "
                f"{listed(self.classes.tolist())}. Fit it on the law's own samples."
            )
        cost_table = CostTable.of(self.classes, costs)

        def decide(x: np.ndarray) -> np.ndarray:
            return rule.decide(x, cost_table.costs)

        rates = self._exact_rates(rule, decide, cost_table) if samples is None else None
        if rates is not None:
            return Risk(cost_table, self.priors, rates)
        random, (k, actions) = np.random.default_rng(checks.key_bits(key)), cost_table.losses.shape
        each, counts = max((samples or _SAMPLES) // k, 2), np.zeros((k, actions))
        for y in range(k):
            for start in range(0, each, _BLOCK):
                x = self._draw(np.full(min(_BLOCK, each - start), y), random)
                counts[y] += np.bincount(decide(x), minlength=actions)
        return Risk(cost_table, self.priors, counts / each, np.full(k, each))

    def _draw(self, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
        raise NotImplementedError

    def _exact_rates(
        self, rule: Fitted, decide: Decide, cost_table: CostTable
    ) -> np.ndarray | None:
        raise NotImplementedError


class _TableState(State):
    joint: Array


class _Table(Probabilistic):
    """The Bayes rule of a table of P(class, outcome). An impossible outcome says nothing."""

    takes_categories = True

    def check(self, columns: Any) -> None:
        if columns[0].missing:
            raise ValueError(f"The value in {columns[0].missing} is none of the law's outcomes.")

    def training_priors(self, state: _TableState) -> Array:
        return state.joint.sum(axis=1)

    def scores(self, state: _TableState, x: Array) -> Array:
        joint = state.joint.T[x[:, 0].astype(np.int32)]
        possible = joint.any(axis=1, keepdims=True)
        return safe_log(jnp.where(possible, joint, self.training_priors(state)[None]))


class Discrete(Law):
    """A table of likelihoods P(outcome | class). A row of data is one outcome.

    Args:
        likelihoods: a row for each class that sums to one; a mapping names the classes.
        priors: equal by default.
        outcomes: the columns' names; by default 0, 1 and so on.

    >>> law = Discrete({"deadly": [0.9, 0.1], "good": [0.2, 0.8]}, [0.05, 0.95], ["volva", "none"])
    >>> law.evidence, law.bayes_error()
    (array([0.235, 0.765]), 0.05 (exact))
    """

    def __init__(
        self, likelihoods: Any, priors: Any = None, outcomes: Sequence[Any] | None = None
    ) -> None:
        super().__init__(likelihoods, priors)
        table = self.likelihoods = self._in_order(likelihoods, "likelihoods")
        if table.ndim != 2 or not (np.all(table >= 0) and np.allclose(table.sum(axis=1), 1)):
            raise ValueError(
                "Each class's likelihoods must be a row of probabilities that sum to one."
            )
        self.outcomes = tuple(map(tidy, range(table.shape[1]) if outcomes is None else outcomes))
        if not len(set(self.outcomes)) == len(self.outcomes) == table.shape[1]:
            raise ValueError(f"The table needs {table.shape[1]} different names for its outcomes.")
        state: Any = _TableState(self.priors[:, None] * table)  # type: ignore[arg-type]
        schema = Schema(None, (self.outcomes,), np.dtype(float))
        self.rule = Fitted(_Table(), state, self.classes, schema, np.zeros(1))

    @property
    def evidence(self) -> np.ndarray:
        """The probability of each outcome."""
        return self.priors @ self.likelihoods

    def _draw(self, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
        ends = np.cumsum(self.likelihoods, axis=1)[y, :-1]
        return np.array(self.outcomes, object)[np.sum(random.random((len(y), 1)) >= ends, axis=1)]

    def _exact_rates(self, rule: Fitted, decide: Decide, cost_table: CostTable) -> np.ndarray:
        return (
            self.likelihoods
            @ np.eye(len(cost_table.actions))[decide(np.array(self.outcomes, object))]
        )


class Gaussians(Law):
    """Normal classes with given parameters.

    Risks are exact in one dimension, for the Bayes rule of two classes with one
    covariance, and for the error of a hyperplane between two classes.

    Args:
        means: [K, p], or [K] in one dimension; a mapping names the classes.
        covariances: one for all or one for each class, as [p, p] matrices or as numbers,
            which are variances and multiply the identity.
        priors: equal by default.

    >>> Gaussians([0, 2], 1, priors=[0.8, 0.2]).bayes_error()
    0.112067 (exact)
    """

    def __init__(self, means: Any, covariances: Any = 1, priors: Any = None) -> None:
        super().__init__(means, priors)
        k = len(self.classes)
        self.means = self._in_order(means, "means").reshape(k, -1)
        p = self.means.shape[1]
        common = not hasattr(covariances, "keys") and np.ndim(covariances) in (0, 2)
        given = (
            np.array([covariances] * k, float)
            if common
            else self._in_order(covariances, "covariances")
        )
        self.covariances = given[:, None, None] * np.eye(p) if given.ndim == 1 else given
        if self.covariances.shape != (k, p, p):
            raise ValueError(f"Give one covariance or {k}, each a number or a {p} × {p} matrix.")
        finite = np.isfinite(self.means).all() and np.isfinite(self.covariances).all()
        if not (finite and np.allclose(self.covariances, self.covariances.mT, atol=0)):
            raise ValueError(
                "The means and covariances must be finite, and the covariances symmetric."
            )
        try:
            self._factors = np.linalg.cholesky(self.covariances)
        except np.linalg.LinAlgError as error:
            raise ValueError("Each covariance must be positive definite.") from error
        self.rule = self._bayes_rule()

    def _bayes_rule(self) -> Fitted:
        """The discriminant fitted to moments that are the law's own."""
        shared = np.all(self.covariances == self.covariances[0])
        priors = self.priors
        p = self.means.shape[1]
        model: Any = (LDA if shared else QDA)(priors=priors, unbiased=False)
        scatter = self.covariances.sum(axis=0) if shared else self.covariances
        ones: Any = np.ones(len(priors))
        moments = Moments(ones, ones[:, None], self.means, scatter, model.form)  # type: ignore[arg-type]
        with data_precision():
            state = jax.device_get(model.finish(MomentState(moments, (0,) * p)))
        schema = Schema(None, (None,) * p, np.dtype(float))
        return rule_of(Fitted(model, state, self.classes, schema, priors @ self.means))

    def _draw(self, y: np.ndarray, random: np.random.Generator) -> np.ndarray:
        x = random.standard_normal((len(y), self.means.shape[1]))
        for k in np.unique(y):
            x[y == k] = self.means[k] + x[y == k] @ self._factors[k].T
        return x

    def _exact_rates(
        self, rule: Fitted, decide: Decide, cost_table: CostTable
    ) -> np.ndarray | None:
        from scipy.special import ndtr

        actions, (k, p) = len(cost_table.actions), self.means.shape
        if p == 1:
            return rates_on_a_line(decide, self.means[:, 0], self._factors[:, 0, 0], actions)
        if k == 2 and rule is self.rule and isinstance(rule.model, LDA):
            # The posterior depends only on how far x is along the way from one mean to the other.
            way = self.means[1] - self.means[0]
            distance = np.linalg.norm(np.linalg.solve(self._factors[0], way)) or 1.0
            return rates_on_a_line(
                lambda t: decide(self.means[0] + t[:, None] * way),
                np.arange(2.0),
                np.ones(2) / distance,
                actions,
            )
        if (
            k == 2
            and cost_table.costs is None
            and getattr(rule.model, "degree", None) == 1
            and rule is not self.rule
        ):
            plane = boundary(rule)
            spread = np.sqrt(self.covariances @ plane.b @ plane.b)
            if spread.all():
                return ndtr((plane(self.means) / spread)[:, None] * [1, -1])
        return None
