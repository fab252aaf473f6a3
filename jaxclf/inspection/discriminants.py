"""What a fitted Gaussian discriminant says: distances, Fisher's score and the axes."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxclf.backend import data_precision
from jaxclf.bayes.lda import LDA
from jaxclf.bayes.naive_bayes import Marginals
from jaxclf.fitting import Fitted
from jaxclf.results import report
from jaxclf.results.tabular import to_frame
from jaxclf.theory.boundaries import pair_of, rule_of


def mahalanobis(source: Any, x: Any) -> np.ndarray:
    """[n, K] squared distances (x - μ_k)ᵀ Σ_k⁻¹ (x - μ_k); infinite for an absent class."""
    rule = rule_of(source)
    if not hasattr(rule.model.final, "mahalanobis"):
        raise TypeError(f"Mahalanobis distances need LDA, QDA or RDA, not {rule.model!r}.")
    distances = rule.apply(rule.model.mahalanobis, x)
    return np.where(rule.final_state.moments.count > 0, distances, np.inf)


def generalized_distance(source: Any, x: Any) -> np.ndarray:
    """[n, K] the squared Mahalanobis distance + ln|Σ_k| - 2 ln π_k, which the rule minimizes."""
    distances, laws = mahalanobis(source, x), rule_of(source).final_state.estimate
    with data_precision():
        return distances + np.asarray(laws.whitening.log_det) - 2 * laws.log_priors


def gaussian_parameters(source: Any) -> tuple[np.ndarray, np.ndarray]:
    """The [K, p] means and [K, p, p] covariances that a rule uses; NaN for an absent class."""
    rule = rule_of(source)
    laws = getattr(rule.state, "estimate", None)
    if getattr(laws, "whitening", None) is not None:
        factors = np.linalg.pinv(laws.whitening.matrices, 0)  # type: ignore[union-attr]
        covariances = factors @ factors.mT
    elif isinstance(laws, Marginals):
        covariances = np.asarray(laws.variances)[:, None] * np.eye(laws.variances.shape[1])
    else:
        raise TypeError(f"This needs a bare LDA, QDA, RDA or NaiveBayes, not {rule.model!r}.")
    means = np.where(rule.state.moments.count[:, None] > 0, rule.state.estimate.means, np.nan)
    return means, np.broadcast_to(covariances, (*means.shape, means.shape[1]))


def _lda(source: Any) -> Fitted:
    rule = rule_of(source)
    if not isinstance(rule.model, LDA):
        raise TypeError(f"This needs a fitted LDA, which needs no scaler, not {rule.model!r}.")
    return rule


def _names(rule: Fitted) -> list[str]:
    return list(rule.schema.names or (f"x{j}" for j in range(len(rule.center))))


@dataclass(frozen=True, eq=False, repr=False)
class FisherScore:
    """s(x) = αᵀ(x - m) = ln L_first / L_second. Calling it gives each row's score.

    Attributes:
        coefficients: α = Σ⁻¹(μ_first - μ_second).
        pivot: m, halfway between the two means.
        log_prior_odds: P(first|x) is logistic(s(x) + this), among these two classes.
    """

    rule: Fitted
    classes: tuple[Any, ...]
    coefficients: np.ndarray
    pivot: np.ndarray
    log_prior_odds: float

    def _terms(self, x: Any) -> np.ndarray:
        return self.coefficients * (self.rule.rows(x) - self.pivot)

    def __call__(self, x: Any) -> np.ndarray:
        return self._terms(x).sum(axis=1)

    def contributions(self, x: Any) -> Any:
        """A frame of α_j (x_j - m_j) by column name. Each row adds up to its score."""
        return to_frame(dict(zip(_names(self.rule), self._terms(x).T, strict=True)))

    def to_frame(self) -> Any:
        """The coefficient and the pivot of each column."""
        return to_frame({"coefficient": self.coefficients, "pivot": self.pivot}, _names(self.rule))

    def __repr__(self) -> str:
        figures = (map(report.number, column) for column in (self.coefficients, self.pivot))
        rows = [("column", "coefficient", "pivot"), *zip(_names(self.rule), *figures, strict=True)]
        first, second = self.classes
        return f"Fisher's score for {first!r} against {second!r}\n{report.table(rows)}"


def fisher_score(source: Any, first: Any = None, second: Any = None) -> FisherScore:
    """The two-class score of a fitted LDA, positive on the side of `first`."""
    rule = _lda(source)
    (i, j), laws = pair_of(rule, first, second), rule.state.estimate
    if not rule.state.moments.count[[i, j]].all():
        raise ValueError("One of these classes has no training rows, so there is no score.")
    return FisherScore(
        rule,
        tuple(rule.classes[[i, j]].tolist()),
        laws.coefficients[i] - laws.coefficients[j],
        (laws.means[i] + laws.means[j]) / 2,
        float(laws.log_priors[i] - laws.log_priors[j]),
    )


@dataclass(frozen=True, eq=False, repr=False)
class DiscriminantAxes:
    """The directions on which `transform` projects, with unit variance within classes.

    Attributes:
        axes: [min(K - 1, p), p], one in each row.
        singular_values: each one's ratio of between- to within-class deviation, as in R.
    """

    names: list[str]
    axes: np.ndarray
    singular_values: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """Each axis's share of the variance between the classes."""
        return self.singular_values**2 / np.sum(self.singular_values**2)

    def to_frame(self) -> Any:
        """A row for each column of the data, and a column for each axis."""
        return to_frame({f"LD{i}": axis for i, axis in enumerate(self.axes, 1)}, self.names)

    def __repr__(self) -> str:
        rows = [["", *(f"LD{i + 1}" for i in range(len(self.axes)))]]
        rows += [
            [name, *map(report.number, row)]
            for name, row in zip(self.names, self.axes.T, strict=True)
        ]
        return report.table([*rows, ["share", *map(report.percent, self.shares)]])


def discriminant_axes(source: Any) -> DiscriminantAxes:
    """The discriminant axes of a fitted LDA."""
    rule = _lda(source)
    with data_precision():
        _, axes, spreads = jax.device_get(
            jax.jit(type(rule.state.estimate).axes)(rule.state.estimate)
        )
    count = rule.state.moments.count
    return DiscriminantAxes(
        _names(rule), axes, spreads * np.sqrt(count.sum() / max(np.sum(count > 0) - 1, 1))
    )
