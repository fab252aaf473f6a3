"""The surface on which a rule is undecided between two classes."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from jaxclf.backend import data_precision
from jaxclf.core import Probabilistic, pure
from jaxclf.data import Table, array_row, listed
from jaxclf.fitting import CostTable, Fitted, as_class, require_fitted, require_posteriors


@dataclass(frozen=True, eq=False, repr=False)
class Boundary:
    """The quadric xᵀAx + bᵀx + c = 0, positive on the first class's side.

    Calling it gives the left-hand side at each row. It is kept about the `center` of the
    training rows, as the `value` and `gradient` there, so that far data lose no digits.
    """

    rule: Fitted
    pair: tuple[int, int]
    A: np.ndarray
    gradient: np.ndarray
    value: float

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels of the positive side and the negative side."""
        return tuple(self.rule.classes[list(self.pair)].tolist())

    @property
    def b(self) -> np.ndarray:
        """[p] the linear coefficients."""
        return self.gradient - 2 * self.A @ self.rule.center

    @property
    def c(self) -> float:
        """The constant."""
        center = self.rule.center
        return float(self.value - self.gradient @ center + center @ self.A @ center)

    @property
    def is_linear(self) -> bool:
        """Whether it is a hyperplane."""
        return not self.A.any()

    def __call__(self, x: Any) -> np.ndarray:
        d = self.rule.schema.encode(Table.of(x), array_row) - self.rule.center
        return np.sum(d @ self.A * d, axis=1) + d @ self.gradient + self.value

    def roots(self) -> np.ndarray:
        """In one dimension, the zero, one or two boundary points, in rising order."""
        if len(self.gradient) != 1:
            raise ValueError(f"Roots need one column, and this rule has {len(self.gradient)}.")
        if not np.isfinite(self.value):
            return np.array([])
        roots = np.roots([self.A[0, 0], self.gradient[0], self.value])
        return np.unique(roots[roots.imag == 0].real) + self.rule.center[0]

    def shifted(self, amount: float) -> Self:
        """The boundary with `amount` added to c, in favor of the first class."""
        return dataclasses.replace(self, value=self.value + amount)

    def __repr__(self) -> str:
        kind, (first, second) = "Hyperplane" if self.is_linear else "Quadric", self.classes
        quadratic = "" if self.is_linear else f"A = {self.A.round(6).tolist()}, "
        terms = f"{quadratic}b = {self.b.round(6).tolist()}, c = {self.c:.6g}"
        return f"{kind} between {first!r} (positive) and {second!r}: {terms}"


def rule_of(source: Any) -> Fitted:
    """A usable fitted model, or the Bayes rule of a known law."""
    return require_fitted(getattr(source, "rule", source))


def pair_of(rule: Fitted, first: Any, second: Any) -> tuple[int, int]:
    """The indices of two named classes. With just two, either name may be left out."""
    classes = rule.classes.tolist()
    named = [None if name is None else as_class(name, classes) for name in (first, second)]
    if unknown := [name for name in named if name is not None and name not in classes]:
        raise ValueError(f"There is no class {unknown[0]!r}. The classes are {listed(classes)}.")
    spare = [name for name in classes if name not in named] if len(classes) == 2 else []
    named = [spare.pop(0) if name is None and spare else name for name in named]
    if None in named or named[0] == named[1]:
        raise ValueError(f"Name two different classes, out of {listed(classes)}.")
    return classes.index(named[0]), classes.index(named[1])


def boundary(
    source: Any, first: Any = None, second: Any = None, costs: Any = None, priors: Any = None
) -> Boundary:
    """Where a linear or quadratic rule is undecided between two classes, the others aside.

    For a rule with posteriors this is ln P(first|x) - ln P(second|x) = 0. New priors and
    unequal costs move only its constant.

    Args:
        source: a fitted model, or a known law.
        costs: with an action for each class, as for `Fitted.decide`.
    """
    rule = rule_of(source)
    if getattr(rule.model, "degree", None) is None or any(rule.schema.levels):
        raise TypeError(
            f"{rule.model!r} has no linear or quadratic boundary in these columns. That needs "
            "columns of numbers, and a linear or Gaussian rule behind at most a scaler."
        )
    pair, cost_table = pair_of(rule, first, second), CostTable.of(rule.classes, costs, priors)
    with data_precision():
        terms = _expansion(rule.model, rule.state, rule.center, np.array(pair, float))
    values, gradients, hessians = (np.asarray(term, float) for term in terms)
    if not np.isfinite(values).all():
        raise ValueError("One of these classes has no training rows or no prior, so no boundary.")
    rounding = 1e3 * np.finfo(rule.center.dtype).eps * np.abs(hessians).max(axis=0)
    quadratic = hessians[0] - hessians[1]
    quadratic = np.where(np.all(np.abs(quadratic) <= rounding), 0, quadratic / 2)
    plain = Boundary(rule, pair, quadratic, gradients[0] - gradients[1], values[0] - values[1])
    return plain.shifted(_shift(rule, cost_table, pair))


@pure
def _expansion(model: Any, state: Any, center: Any, pair: Any) -> tuple[Array, Array, Array]:
    """Two scores and their derivatives at the center, which say all about a quadratic."""

    def scores(x: Array) -> Array:
        return model.scores(state, x[None])[0, pair.astype(np.int32)]

    flat = jax.numpy.zeros((2, len(center), len(center)), center.dtype)
    hessians = jax.jacfwd(jax.jacfwd(scores))(center) if model.degree == 2 else flat
    return scores(center), jax.jacfwd(scores)(center), hessians


def training_priors(rule: Fitted) -> np.ndarray:
    """[K] the priors that a rule's posteriors assume."""
    require_posteriors(rule.model)
    with data_precision():
        return np.asarray(rule.model.training_priors(rule.state), float)


def _shift(rule: Fitted, cost_table: CostTable, pair: tuple[int, int]) -> float:
    if cost_table.priors is None and not isinstance(rule.model.final, Probabilistic):
        cost_table.policy(rule.model)  # raises unless all errors cost the same
    if cost_table.actions[: len(rule.classes)].tolist() != rule.classes.tolist():
        raise ValueError("A boundary between classes needs costs with an action for each class.")
    (i, j), costs = pair, cost_table.losses
    with np.errstate(divide="ignore", invalid="ignore"):
        stake = np.array([costs[i, j] - costs[i, i], costs[j, i] - costs[j, j]])
        if cost_table.priors is not None:
            stake *= (cost_table.priors / training_priors(rule))[[i, j]]
        shift = np.log(stake[0]) - np.log(stake[1])
    if np.isnan(shift):
        raise ValueError(
            "These costs set no boundary: for each of the two classes, the error must cost at "
            "least the right action, and the two errors cannot both be free or both infinite."
        )
    return float(shift)
