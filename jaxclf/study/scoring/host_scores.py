"""Scores that are no mean over rows, such as F1 or the ROC area, which the host computes."""

import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxclf.fitting import CostTable

_GRADED = "y_score", "y_prob", "y_proba", "probas_pred"  # scikit-learn's names for posteriors


@dataclass(frozen=True)
class Score:
    """A score of your own, computed on the host from the held-out rows of each repeat.

    For scikit-learn's metrics the two options follow from the function, and of two classes the
    second is the positive one. For others they are False and True unless they are given.

    Attributes:
        function: of the true labels and the predicted ones, or under costs the decisions. If the
            rows have weights or the study has priors, it gets them as `sample_weight`.
        posteriors: give it the [n, K] posteriors instead, in the order of the sorted classes.
        higher_is_better: False for a loss.
    """

    function: Callable[..., float]
    posteriors: bool | None = None
    higher_is_better: bool | None = None


class Answered(NamedTuple):
    """Tested rows: class indices, what was said of each, weights, and the numbers of the splits."""

    y: np.ndarray
    said: np.ndarray
    weight: np.ndarray
    split: np.ndarray

    def take(self, rows: Any) -> "Answered":
        """Some of them."""
        return Answered(*(each[rows] for each in self))


class HostScore:
    """A score of some answers. `takes_weights` says whether these may be fractions."""

    takes_weights = True

    def __call__(self, rows: Answered) -> float:
        raise NotImplementedError

    def or_nan(self, rows: Answered) -> float:
        """The same on answers that are few or made up, for which it need not be defined."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(self(rows))
        except (ValueError, ArithmeticError):
            return np.nan


class RocArea(HostScore):
    """The chance that a row of a class has more evidence for it than another row, by class.

    Rows are ranked within their own test set, since two fits have no common scale. Only if some
    test set holds a single class are they ranked together.
    """

    def __call__(self, rows: Answered) -> float:
        return self.placements(rows)[0]

    def placements(self, rows: Answered) -> tuple[float, np.ndarray]:
        """The area, and for each row the share of its rivals that it is not ranked against rightly.

        Each pair has two rows, so the mean of the classes' mean shares is twice 1 - area.
        """
        parts = np.split(np.arange(len(rows.y)), np.flatnonzero(np.diff(rows.split)) + 1)
        if len(parts) == len(rows.y) > 1:
            raise ValueError(
                "The ROC area needs two classes in each test set, and these hold one row each. "
                "Use stratified folds."
            )
        if any(np.ptp(rows.y[part]) == 0 for part in parts):
            parts = [np.arange(len(rows.y))]
        areas, shares = zip(*(_ranked(rows.take(part)) for part in parts), strict=True)
        sizes = [rows.weight[part].sum() for part in parts]
        return float(np.average(areas, None, sizes)), np.concatenate(shares)


def _ranked(rows: Answered) -> tuple[float, np.ndarray]:
    present, sizes = np.unique(rows.y), np.bincount(rows.y, rows.weight)
    if len(present) < 2:
        raise ValueError("The ROC area needs two classes among the test rows. Stratify the splits.")
    areas, shares = [], np.zeros(len(rows.y))
    judged = present[1:] if rows.said.shape[1] == 2 else present
    for k in judged:
        rank, member = np.unique(rows.said[:, k], return_inverse=True)[1], rows.y == k
        own, rest = (np.bincount(rank, rows.weight * side) for side in (member, ~member))
        beaten, beating = ((np.cumsum(each) - each / 2) / each.sum() for each in (rest, own))
        areas.append(own @ beaten / own.sum())
        shares += np.where(member, 1 - beaten[rank], beating[rank] * sizes[rows.y] / rest.sum())
    return float(np.mean(areas)), shares * len(present) / len(judged)


class OwnScore(HostScore):
    """A user's `Score`, called with the labels as they were given."""

    def __init__(self, score: Score, cost_table: CostTable) -> None:
        function = bare = score.function
        while isinstance(bare, functools.partial):
            bare = bare.func
        self.name = getattr(bare, "__name__", "score").replace("<lambda>", "score")
        self.cost_table, parameters = cost_table, _parameters(function)
        self.takes_weights = "sample_weight" in parameters or any(
            each.kind is each.VAR_KEYWORD for each in parameters.values()
        )
        self.theirs = str(getattr(bare, "__module__", "")).startswith("sklearn.")
        graded = self.theirs and (self.name == "log_loss" or bool(parameters.keys() & _GRADED))
        loss = self.theirs and self.name.endswith(("_loss", "_error"))
        self.posteriors = graded if score.posteriors is None else score.posteriors
        self.higher = not loss if score.higher_is_better is None else score.higher_is_better
        defaults = {name: each.default for name, each in parameters.items() if self.theirs}
        options, classes, self.positive = {}, cost_table.classes.tolist(), 1
        if len(classes) == 2 and "pos_label" in defaults and defaults["pos_label"] not in classes:
            options["pos_label"] = classes[1]
        if self.posteriors and len(classes) == 2 and "pos_label" in defaults:
            self.positive = classes.index(options.get("pos_label", defaults["pos_label"]))
        if len(classes) > 2 and defaults.get("multi_class") == "raise":
            options["multi_class"] = "ovr"
        self.function = functools.partial(function, **options)

    def __call__(self, rows: Answered) -> float:
        weighted = {}
        if np.any(rows.weight != 1) and self.takes_weights:
            weighted["sample_weight"] = rows.weight
        elif np.any(rows.weight % 1):
            raise TypeError(
                f"The score {self.name} must weigh the rows by their weights or priors. "
                "Give it the argument sample_weight."
            )
        else:
            rows = rows.take(np.repeat(np.arange(len(rows.y)), rows.weight.astype(int)))
        return self.function(self.cost_table.classes[rows.y], self._spelled(rows.said), **weighted)

    def _spelled(self, said: np.ndarray) -> np.ndarray:
        classes = self.cost_table.classes
        if self.posteriors:
            return said[:, self.positive] if self.theirs and len(classes) == 2 else said
        named = said.max() < len(classes) and not np.isnan(self.cost_table.mistakes[0, 0])
        return (classes if named else self.cost_table.actions)[said]


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    try:
        return dict(inspect.signature(function).parameters)
    except ValueError:  # a built-in
        return {}
