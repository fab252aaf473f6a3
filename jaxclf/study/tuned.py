"""A model that chooses its own hyperparameters, and so nested cross-validation."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from jaxclf.data import Data
from jaxclf.fitting import Fitted, Procedure, checks
from jaxclf.study import nesting, searches
from jaxclf.study.splits import Plan, as_splitter
from jaxclf.study.study import Study
from jaxclf.study.sweeps import Sweep, sweep

_AT_ONCE = 2**24  # rows times outer splits, whose inner searches go to the engine together
_MOST_ESTIMATES = 100_000

_RULES: dict[str, Callable[[Sweep], dict[str, Any]]] = {
    "best": lambda result: result.best,
    "one_standard_error": Sweep.one_standard_error,
}


@dataclass(frozen=True, eq=False)
class Tuned(Procedure):
    """A sweep on the training rows, then a fit of its winner. It goes wherever a model does.

    In a study each split runs its own sweep, so the test rows have no say in the choice.
    `jaxclf.fit` gives the winner's `Fitted`, with the sweep as its `search`.

    Attributes:
        model, grid, draws, halving: as for `sweep`.
        splits: those of the sweep; by default `KFold(5)`.
        rule: "best", "one_standard_error" for the first candidate that is nearly as good, or
            a function from the `Sweep` to one of its `candidates`.
        costs, priors, score: what the sweep ranks by. If none is given, it takes those of the
            study that it is in.

    >>> import jaxclf as jc
    >>> tuned = jc.Tuned(jc.LDA(), {"shrinkage": [1, 0]})
    >>> jc.fit(tuned, jc.datasets.iris()).model.shrinkage
    0.0
    """

    model: Any
    grid: Mapping[str, Any]
    splits: Any = None
    _: KW_ONLY
    draws: int | None = None
    halving: int | None = None
    rule: str | Callable[[Sweep], dict[str, Any]] = "best"
    costs: Any = None
    priors: Any = None
    score: Any = None

    def __post_init__(self) -> None:
        checks.require_model(self.model)
        if not callable(self.rule) and self.rule not in _RULES:
            raise ValueError(
                f"The rule is 'best', 'one_standard_error' or a function, not {self.rule!r}."
            )
        grid = searches.listed_grid(self.grid, self.draws)
        vars(self).update(grid=grid, splits=as_splitter(self.splits, 5))

    @property
    def final(self) -> Any:
        first = {name: values[0] for name, values in self.grid.items() if isinstance(values, list)}
        return self.model.replace(**first).final

    def replace(self, **changes: Any) -> Self:
        """A copy whose model has other values."""
        return dataclasses.replace(self, model=self.model.replace(**changes))

    def inside(self, name: str, whole: Callable[[Any], Any]) -> Self:
        """The tuning of `whole(model)`, a pipeline in which the model is the stage so named."""
        grid = {f"{name}.{path}": values for path, values in self.grid.items()}
        return dataclasses.replace(self, model=whole(self.model), grid=grid)

    @property
    def _judging(self) -> dict[str, Any]:
        given = {"costs": self.costs, "priors": self.priors, "score": self.score}
        return {name: value for name, value in given.items() if value is not None}

    def _pick(self, result: Sweep) -> dict[str, Any]:
        return (self.rule if callable(self.rule) else _RULES[self.rule])(result)

    def fit(self, data: Data, key: checks.Key, **options: Any) -> Fitted:
        options |= self._judging | {"draws": self.draws, "halving": self.halving}
        result = sweep(self.model, self.grid, data, self.splits, key, **options)
        return result.refit(self._pick(result))

    def check(self, study: Study) -> None:
        study.bind(self.model.replace(**searches.candidates(self.grid, self.draws, study.seed)[0]))

    def choose(self, study: Study, plan: Plan, numbers: np.ndarray) -> tuple[list[Any], Any]:
        tried = searches.candidates(self.grid, self.draws, study.seed)
        inner = study.judged_by(**self._judging) if self._judging else study
        models = [inner.bind(self.model.replace(**changes)) for changes in tried]
        size = max(min(_AT_ONCE // len(study.live), _MOST_ESTIMATES // len(models)), 1)
        scorer = inner.scorer(Plan.of_all(len(study.live)), intervals=self.rule != "best")
        chosen = []
        for part in np.array_split(numbers, -(-len(numbers) // size)):
            plans = nesting.inner_plans(study, self.splits, plan.take(part))
            for outcome in searches.search(inner, models, plans, scorer, self.halving):
                result = Sweep(dict(self.grid), tried, models, *outcome, study.data)
                # If all failed, the outer fit is left to fail or not by itself.
                chosen.append(
                    0 if np.isnan(result.scores).all() else result.position(self._pick(result))
                )
        return models, np.array(chosen)
