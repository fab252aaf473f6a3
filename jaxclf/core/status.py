"""How a fit ended. The pure layer reports this in the state and never raises."""

from enum import IntEnum
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array


class Status(IntEnum):
    """The values of `state.status`. Anything above `NOT_CONVERGED` is a failed fit."""

    SEPARATED = -1
    OK = 0
    NOT_CONVERGED = 1
    TOO_FEW_ROWS = 2
    SINGULAR = 3
    DIVERGED = 4
    OUT_OF_RANGE = 5
    IMPRECISE = 6
    UNLIKE_ROWS = 7

    @property
    def code(self) -> Any:
        """The status as it is stored in a state."""
        return np.int32(self)

    def cause(self, culprit: object = None) -> str:
        """What went wrong and what to do about it; `culprit` is the class at fault."""
        whose = "" if culprit is None else f" of class {culprit!r}"
        return _CAUSES[self].format(whose=whose)


_CAUSES = {
    Status.SEPARATED: (
        "the classes are separable, wholly or in part, so the likelihood has no maximum and the "
        "size of the coefficients is arbitrary. Give it a penalty above 0"
    ),
    Status.IMPRECISE: (
        "float32 has too few digits for these columns, which are nearly collinear or have an "
        "extreme row. Use float64"
    ),
    Status.UNLIKE_ROWS: (
        "the new rows are too unlike the earlier ones, or too many beside them, for it to go on "
        "from what it kept. Give all the pieces to jaxclf.fit, or use larger, shuffled ones"
    ),
    Status.OK: "the fit succeeded",
    Status.NOT_CONVERGED: "the fit reached its cap before it converged",
    Status.TOO_FEW_ROWS: (
        "the rows{whose} are too few, or their weights too small for the divisor of a "
        "variance. Weights are repeat counts: add rows, or scale the weights up"
    ),
    Status.SINGULAR: (
        "the covariance{whose} is singular: it has too few distinct rows, or no spread "
        "in some direction. Use RDA, or LDA with shrinkage"
    ),
    Status.DIVERGED: (
        "the weights diverged. Lower the learning rate, or put Standardize in a Pipeline"
    ),
    Status.OUT_OF_RANGE: (
        "a value is missing, or too large or too small to be squared at this precision. "
        "Put Impute or Standardize in a Pipeline"
    ),
}


def failed(status: Any) -> Any:
    """Whether each status is that of a fit that cannot be used."""
    return status > Status.NOT_CONVERGED.code


def first_of(*cases: tuple[Any, Status], otherwise: Any = Status.OK.code) -> Array:
    """The status of the first case whose condition holds."""
    status = jnp.asarray(otherwise)
    for condition, value in reversed(cases):
        status = jnp.where(condition, value.code, status)
    return status
