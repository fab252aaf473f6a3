"""Held-out errors over a grid of hyperparameters."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxclf.core.model import Model
from jaxclf.fitting import checks, report
from jaxclf.fitting.data import Data
from jaxclf.fitting.frames import to_frame
from jaxclf.fitting.stakes import Stakes
from jaxclf.study import engine, inference, setting
from jaxclf.study.estimates import Estimate
from jaxclf.study.splits import Splitter

_ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Sweep:
    """The candidates of a grid, in its order: the last name varies fastest.

    Attributes:
        grid: the values tried for each name.
        candidates: each one's values.
        models: each one's model.
        estimates: each one's `Estimate`.
    """

    grid: dict[str, list[Any]]
    candidates: list[dict[str, Any]]
    models: list[Model]
    estimates: list[Estimate]

    @property
    def errors(self) -> np.ndarray:
        """Each candidate's pooled error; NaN if one of its fits failed."""
        return np.array([estimate.error for estimate in self.estimates])

    @property
    def costs(self) -> np.ndarray:
        """Each one's mean cost, by which they are ranked; without costs, its error."""
        return np.array([estimate.cost for estimate in self.estimates])

    @property
    def best_index(self) -> int:
        """The position of the best. A tie goes to the first; a failure never wins."""
        index = int(inference.ranking(self.costs)[0])
        if failures := self.estimates[index].failures:
            raise ValueError(f"Every candidate failed. For the first, {failures}")
        return index

    @property
    def best(self) -> dict[str, Any]:
        """The best candidate's values."""
        return self.candidates[self.best_index]

    @property
    def best_model(self) -> Model:
        """The model with those values, not yet fitted."""
        return self.models[self.best_index]

    def to_frame(self) -> Any:
        """A row for each candidate."""
        columns = {name: [values[name] for values in self.candidates] for name in self.grid}
        return to_frame(
            columns
            | {
                "error": self.errors,
                self.estimates[0].measure: self.costs,
                "standard_error": [estimate.standard_error for estimate in self.estimates],
                "failed_fits": [estimate.failures.count for estimate in self.estimates],
            }
        )

    def __repr__(self) -> str:
        measure, show = self.estimates[0].measure, self.estimates[0].show
        rows = [[*self.grid, measure, "95% interval"]]
        for index in inference.ranking(self.costs)[:_ROWS_SHOWN]:
            values = [
                f"{v:g}" if isinstance(v, float) else v for v in self.candidates[index].values()
            ]
            estimate = self.estimates[index]
            rows.append([*values, show(estimate.cost), report.span(estimate.interval, show)])
        lines = [report.table(rows, ">")]
        if len(self.models) > _ROWS_SHOWN:
            lines.append(f"... and {len(self.models) - _ROWS_SHOWN} more, in to_frame().")
        if failures := [estimate.failures for estimate in self.estimates if estimate.failures]:
            lines.append(f"Failed candidates: {len(failures)}. For the first, {failures[0]}")
        lines.append(f"The least {measure} is optimistic, since the same splits chose it.")
        return "\n".join(lines)


def sweep(
    model: Model,
    grid: Mapping[str, Iterable[Any]],
    data: Data,
    splits: Splitter | None = None,
    key: checks.Key = 0,
    *,
    costs: Any = None,
    priors: Any = None,
    memory: float = engine.MEMORY,
) -> Sweep:
    """Cross-validate every combination of values, on the same splits.

    Args:
        grid: values by hyperparameter. `"rda.shrinkage"` reaches into a pipeline, and a
            stage's own name tries other models in its place. Real values share one
            compiled program; each combination of the others compiles once.
        costs, priors: as for `cross_validate`. With costs, the least mean cost wins.
    """
    live, seed, values = setting.live_rows(data), checks.key_bits(key), _listed(grid)
    stakes = Stakes.of(data.classes, costs, priors)
    candidates = [
        dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())
    ]
    models = [setting.classifier(model.replace(**changes), data, stakes) for changes in candidates]
    plan = setting.plan_of(splits, data, seed)
    table = setting.Table(len(models), plan.count)
    scorer = setting.held_out_scorer(stakes, live, plan)
    engine.run([engine.Job(models, plan, scorer, table.collect)], live, seed, memory)
    weight = data.weight.sum()
    estimates = [Estimate(stakes, weight, table.row(i)) for i in range(len(models))]
    return Sweep(values, candidates, models, estimates)


def _listed(grid: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError('The grid maps hyperparameters to values, as in {"shrinkage": [0, 0.5]}.')
    values = {}
    for name, given in grid.items():
        given = given.tolist() if hasattr(given, "tolist") else given
        several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        values[name] = list(given) if several else []
        if not values[name]:
            raise ValueError(f"The grid needs a list of values for {name!r}, not {given!r}.")
    return values
