"""Costs and priors as users give them, matched to the classes by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxclf.core import Model, Policy, Probabilistic, charge
from jaxclf.data import listed
from jaxclf.fitting.checks import as_class, by_name, priors_in_order


def reject_costs(classes: int | Sequence[Any] | np.ndarray, cost: float) -> np.ndarray:
    """[K, K + 1] costs of the reject rule: 1 for an error, and `cost` for the last action.

    A row is then referred when no posterior reaches 1 - `cost`.
    """
    k = int(classes) if isinstance(classes, int | np.integer) else len(classes)
    return np.column_stack([1 - np.eye(k), np.full(k, cost)])


def require_posteriors(model: Model) -> None:
    """Refuse a model that has only scores, and name the remedy."""
    if not isinstance(model.final, Probabilistic):
        raise TypeError(
            f"{type(model.final).__name__} has no posteriors. Wrap it in "
            "jaxclf.EmpiricalPosterior(model), which learns them from its scores."
        )


@dataclass(frozen=True, eq=False)
class CostTable:
    """Costs and priors in class order. Either may be None.

    Attributes:
        actions: the names of the costs' columns. Without costs they are the classes.
    """

    classes: np.ndarray
    actions: np.ndarray
    costs: np.ndarray | None = None
    priors: np.ndarray | None = None

    @classmethod
    def of(cls, classes: np.ndarray, costs: Any = None, priors: Any = None) -> Self:
        """Check users' costs and priors."""
        names = classes.tolist()
        priors = None if priors is None else priors_in_order(priors, names)
        if costs is None:
            return cls(classes, classes, None, priors)
        rows, actions = _rows_and_actions(costs, names)
        matrix = _matrix(rows, names)
        if actions is None:
            extra = range(len(names), matrix.shape[1])
            fewer = matrix.shape[1] < len(names)
            actions = (
                list(range(matrix.shape[1])) if fewer else [*names, *(f"action {d}" for d in extra)]
            )
        else:
            order, actions = _classes_first(actions, names)
            matrix = matrix[:, order]
        return cls(
            classes, classes if actions == names else np.array(actions, object), matrix, priors
        )

    @property
    def losses(self) -> np.ndarray:
        """The costs; by default 1 for each error."""
        return 1 - np.eye(len(self.classes)) if self.costs is None else self.costs

    @property
    def mistakes(self) -> np.ndarray:
        """[class, action] 1 for naming a wrong class; NaN if the actions are not the classes."""
        k, marks = len(self.classes), np.zeros(self.losses.shape)
        if self.actions[:k].tolist() != self.classes.tolist():
            return marks * np.nan
        marks[:, :k] = 1 - np.eye(k)
        return marks

    def total(self, table: np.ndarray) -> float:
        """The cost of a [true class, action] table of weights."""
        return float(charge(table, self.losses).sum())

    def policy(self, model: Model) -> Policy:
        """How this model decides. One without posteriors keeps its predictions."""
        if isinstance(model.final, Probabilistic):
            return Policy(self.costs, self.priors)
        errors = 1 - np.eye(len(self.classes))
        unit = self.losses.max()
        if not (0 < unit < np.inf and np.array_equal(self.losses, unit * errors)):
            require_posteriors(model)
        return Policy()

    def class_weights(self, sizes: np.ndarray) -> np.ndarray:
        """What multiplies the weights of each class, of these sizes, to give it its prior."""
        if self.priors is None:
            return np.ones(len(sizes))
        if (lacking := (sizes == 0) & (self.priors > 0)).any():
            raise ValueError(
                f"Class {self.classes.tolist()[lacking.argmax()]!r} has a prior but no test rows, "
                "so its error is unknown. Test some of its rows, or give it the prior 0."
            )
        return self.priors * sizes.sum() / np.where(sizes > 0, sizes, 1)


def _rows_and_actions(costs: Any, classes: list[Any]) -> tuple[Any, list[Any] | None]:
    """The rows in class order, and the actions' names if they have any."""
    if hasattr(costs, "columns"):
        actions, rows = list(costs.columns), costs.to_numpy().tolist()
        if not hasattr(costs, "index"):  # polars has no index: the first column names the classes
            named = {row[0]: row[1:] for row in rows}
            return by_name(named, classes, "costs"), actions[1:]
        index, columns = (
            type(axis).__name__ != "RangeIndex" for axis in (costs.index, costs.columns)
        )
        if index:
            if costs.index.has_duplicates:
                raise ValueError("The costs have two rows for one class. Keep one of them.")
            rows = by_name(dict(zip(costs.index, rows, strict=True)), classes, "costs")
        elif columns and _classes_first(actions, classes)[0] != list(range(len(actions))):
            raise ValueError("The costs name their columns but not their rows. Set the index.")
        return rows, actions if columns else None
    if not isinstance(costs, Mapping):
        return costs, None
    rows = by_name(costs, classes, "costs")
    if not all(isinstance(row, Mapping) for row in rows):
        return rows, None
    actions = list(next(iter(costs.values())))
    if any(set(row) != set(actions) for row in rows):
        raise ValueError(f"Each class's costs must name the same actions: {listed(actions)}.")
    return [[row[action] for action in actions] for row in rows], actions


def _matrix(rows: Any, classes: list[Any]) -> np.ndarray:
    wanted = f"a row for each of the {len(classes)} classes ({listed(classes)})"
    wanted += " and a column for each action"
    try:
        matrix = np.array(rows, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The costs must be a table of numbers, with {wanted}.") from error
    if matrix.ndim != 2 or len(matrix) != len(classes) or not matrix.size:
        raise ValueError(f"The costs have the shape {matrix.shape}. They need {wanted}.")
    if (bad := ~(matrix > -np.inf)).any():
        k, d = np.argwhere(bad)[0]
        raise ValueError(
            f"The cost in column {d + 1} for class {classes[k]!r} is {matrix[k, d]:g}. "
            "Give a number, or infinity for an action that must never be risked."
        )
    return matrix


def _classes_first(actions: list[Any], classes: list[Any]) -> tuple[list[int], list[Any]]:
    """If every class is an action, those come first and in class order."""
    actions = [as_class(action, classes) for action in actions]
    others = [action for action in actions if action not in classes]
    if len(set(actions)) < len(actions):
        raise ValueError(f"The costs name an action twice: {listed(actions)}. Rename one.")
    if len(actions) == len(classes) and 0 < len(others) < len(classes):
        raise ValueError(
            f"The costs' column {others[0]!r} is an unknown class among known ones. The classes "
            f"are {listed(classes)}. Correct it, or name no action after a class."
        )
    ordered = classes + others if len(actions) - len(others) == len(classes) else actions
    return [actions.index(action) for action in ordered], ordered
