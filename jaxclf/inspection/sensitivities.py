"""How much a fitted classifier's answer depends on each variable."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxclf.core import Probabilistic, pure
from jaxclf.data import Data
from jaxclf.fitting import Fitted, checks, require_fitted
from jaxclf.results import report
from jaxclf.results.tabular import to_frame


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity:
    """`values` has a number for each column, in the order of `names`."""

    names: list[Any]
    values: np.ndarray

    @property
    def _order(self) -> np.ndarray:
        return np.argsort(-self.values, kind="stable")

    @property
    def ranking(self) -> list[Any]:
        """The names, from the most influential down."""
        return [self.names[j] for j in self._order]

    def to_frame(self) -> Any:
        """A row for each variable, in that order."""
        return to_frame({"variable": self.ranking, "sensitivity": self.values[self._order]})

    def __repr__(self) -> str:
        rows = [[self.names[j], report.number(self.values[j])] for j in self._order]
        return report.table([["variable", "sensitivity"], *rows])


@pure
def _squared_slopes(model: Any, state: Any, x: Array) -> Array:
    """[n, p] Σ_k (∂ output_k / ∂ x_j)²."""

    def outputs(x: Array) -> Array:
        if isinstance(model.final, Probabilistic):
            return model.posterior(state, x)
        scores = model.scores(state, x)
        return jnp.where(jnp.isfinite(scores), scores, 0)

    values, pull = jax.vjp(outputs, x)
    units = jnp.eye(values.shape[1], dtype=x.dtype)[:, None]
    slopes = jax.lax.map(lambda unit: pull(jnp.broadcast_to(unit, values.shape))[0], units)
    if not isinstance(model.final, Probabilistic):  # what all scores share decides nothing
        slopes -= slopes.mean(axis=0, keepdims=True)
    return jnp.sum(slopes**2, axis=0)


def sensitivity(fitted: Fitted, data: Data) -> Sensitivity:
    """Rank the variables by s_j √(mean over rows of Σ_k (∂P(k|x) / ∂x_j)²).

    s_j is the column's standard deviation in `data`. A rule without posteriors is measured
    on its scores. A category has no derivative, and gets NaN.
    """
    require_fitted(fitted).require_classifier()
    checks.require_data(data)
    data = data[data.weight > 0].conform(fitted.schema)
    squares = fitted.apply(Partial(_squared_slopes, fitted.model), data)
    x = np.ma.masked_invalid(data.x)

    def mean(values: Any) -> np.ndarray:
        return np.ma.filled(np.ma.average(np.ma.array(values, mask=x.mask), 0, data.weight), 0)

    values = np.sqrt(mean(squares) * mean((x - mean(x)) ** 2))
    values[[levels is not None for levels in data.levels]] = np.nan
    return Sensitivity(list(data.names or range(len(values))), values)
