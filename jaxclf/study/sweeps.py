"""Held-out errors over a grid of hyperparameters, or over random ones."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from jaxclf.data import Data, with_note
from jaxclf.fitting import Fitted, checks, fit, makes_codes
from jaxclf.results import report
from jaxclf.results.provenance import Provenance
from jaxclf.results.tabular import Tabular, to_frame
from jaxclf.study import searches
from jaxclf.study.inference import Estimate, Selected, ranking, selected
from jaxclf.study.study import Options, Study

_ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Sweep(Tabular):
    """The candidates of a grid, in its order: the last name varies fastest.

    Attributes:
        grid: the values, or the distribution, for each name.
        candidates: each one's values.
        models: each one's model.
        estimates: each one's `Estimate`.
        shares: the share of its epochs that each had. It is below 1 if halving dropped it.
        data: the rows.
    """

    grid: dict[str, Any]
    candidates: list[dict[str, Any]]
    models: list[Any]
    estimates: list[Estimate]
    shares: np.ndarray
    data: Data

    @property
    def provenance(self) -> Provenance:
        """The key, the versions and the hash of the data."""
        return self.estimates[0].provenance

    @property
    def is_grid(self) -> bool:
        """Whether the candidates are all the combinations, in order."""
        lists = all(isinstance(values, list) for values in self.grid.values())
        whole = lists and np.prod([len(values) for values in self.grid.values()]) == len(
            self.models
        )
        return bool(whole) and self.candidates == searches.candidates(self.grid, None, np.zeros(2))

    @property
    def errors(self) -> np.ndarray:
        """Each candidate's pooled error; NaN if one of its fits failed."""
        return np.array([estimate.error for estimate in self.estimates])

    @property
    def costs(self) -> np.ndarray:
        """Each one's mean cost; without costs, its error."""
        return np.array([estimate.cost for estimate in self.estimates])

    @property
    def scores(self) -> np.ndarray:
        """Each one's value of what ranks them: the study's score, or else the cost."""
        return np.array([estimate.score for estimate in self.estimates])

    @cached_property
    def _ranking(self) -> np.ndarray:
        order = ranking(np.array([estimate.loss for estimate in self.estimates]))
        return order[np.lexsort((-self.shares[order], np.isnan(self.scores[order])))]

    @property
    def best_index(self) -> int:
        """The position of the best. A tie goes to the first; a failure never wins."""
        index = int(self._ranking[0])
        if failures := self.estimates[index].failures:
            raise ValueError(f"Every candidate failed. For the first, {failures}")
        return index

    @property
    def best(self) -> dict[str, Any]:
        """The best candidate's values."""
        return self.candidates[self.best_index]

    @cached_property
    def selected(self) -> Selected:
        """The `error` and `interval` to expect of the best. Its own are flattered by its luck."""
        return selected([self.estimates[i] for i in (self.best_index, *self._ranking[1:])])

    @property
    def copies(self) -> str | None:
        """What became of the copies of a row, as in an `Estimate`."""
        return self.estimates[0].copies

    @property
    def best_model(self) -> Any:
        """The model with those values, not yet fitted."""
        return self.models[self.best_index]

    @cached_property
    def fitted(self) -> Fitted:
        """That model, fitted on all the rows with the sweep's key."""
        return self.refit(self.best)

    def refit(self, values: dict[str, Any]) -> Fitted:
        """One of the `candidates`, fitted on all the rows."""
        fitted = fit(self.models[self.position(values)], self.data, self.provenance.key)
        return dataclasses.replace(fitted, search=self)

    def position(self, values: dict[str, Any]) -> int:
        """Where a candidate is in `candidates`."""
        same = [i for i, each in enumerate(self.candidates) if each is values]
        return same[0] if same else self.candidates.index(values)

    def one_standard_error(
        self, smallest: str | None = None, largest: str | None = None
    ) -> dict[str, Any]:
        """The simplest candidate within one standard error of the best.

        That is the first in the grid, or the one with the `smallest` or `largest` value of
        the hyperparameter named.
        """
        best, name = self.estimates[self.best_index], smallest or largest
        if name is not None and name not in self.grid:
            raise ValueError(f"The grid has no {name!r}. It has: {', '.join(self.grid)}.")
        limit = best.loss + np.nan_to_num(best.standard_error)
        close = [
            values
            for values, estimate, share in zip(
                self.candidates, self.estimates, self.shares, strict=True
            )
            if estimate.loss <= limit and share == self.shares[self.best_index]
        ]
        return (min if smallest else max)(close, key=lambda each: each[name]) if name else close[0]

    def _epochs(self) -> dict[str, list[int]]:
        if np.all(self.shares == 1):
            return {}
        return {"epochs_run": list(map(searches.epochs_at, self.models, self.shares))}

    def to_frame(self) -> Any:
        """A row for each candidate."""
        columns = {name: [values[name] for values in self.candidates] for name in self.grid}
        return to_frame(
            columns
            | self._epochs()
            | {
                "error": self.errors,
                self.estimates[0].measure.column: self.scores,
                "standard_error": [estimate.standard_error for estimate in self.estimates],
                "failed_fits": [estimate.failures.count for estimate in self.estimates],
            }
        )

    def __repr__(self) -> str:
        measure, epochs = self.estimates[0].measure, self._epochs()
        rows: list[list[Any]] = [
            [*self.grid, *["epochs run"] * len(epochs), measure.name, "95% interval"]
        ]
        for i in self._ranking[:_ROWS_SHOWN]:
            values = [f"{v:g}" if isinstance(v, float) else v for v in self.candidates[i].values()]
            figures = (
                measure.show(self.estimates[i].score),
                report.span(self.estimates[i].interval, measure.show),
            )
            rows.append([*values, *(each[i] for each in epochs.values()), *figures])
        lines = [report.table(rows, ">")]
        if len(self.models) > _ROWS_SHOWN:
            lines.append(f"... and {len(self.models) - _ROWS_SHOWN} more, in to_frame().")
        if failures := [estimate.failures for estimate in self.estimates if estimate.failures]:
            lines.append(f"Failed candidates: {len(failures)}. For the first, {failures[0]}")
        if not self.estimates[self._ranking[0]].failures:
            lines.append(
                f"The top row is optimistic, since these splits chose it.\n{self.selected}"
            )
        return with_note("\n".join(lines), self.copies)


def sweep(
    model: Any,
    grid: Mapping[str, Any],
    data: Data,
    splits: Any = None,
    key: checks.Key = 0,
    *,
    draws: int | None = None,
    halving: int | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """Cross-validate every combination of values, on the same splits.

    Args:
        grid: values by hyperparameter. `"rda.shrinkage"` reaches into a pipeline, and a
            stage's own name tries other models in its place. Real values, `k` and `components`
            share one compiled program; each combination of the others compiles once.
        draws: try so many random combinations instead. The grid may then hold SciPy's
            distributions.
        halving: successive halving by this factor. All candidates get a small share of their
            epochs, and the best go on to longer fits, until the last have them all.
        options: as for `cross_validate`.
    """
    study = Study(data, key, makes_codes(model), **options)
    values = searches.listed_grid(grid, draws)
    tried, plan = searches.candidates(values, draws, study.seed), study.plan(splits)
    checks.require_model(model)
    models = [study.bind(model.replace(**changes)) for changes in tried]
    (outcome,) = searches.search(study, models, [plan], study.scorer(plan), halving)
    return Sweep(values, tried, models, *outcome, data)
