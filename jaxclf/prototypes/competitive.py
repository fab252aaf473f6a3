"""What the online rules with a codebook share."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxclf.core import Batch
from jaxclf.loops import Online, OnlineState
from jaxclf.prototypes.starts import Started


class CodebookState(OnlineState):
    """An online state whose weights are the centers.

    Attributes:
        placed: [k] marks on the centers that have a start. On a stream, the others wait for rows.
    """

    placed: Array

    @property
    def centers(self) -> Array:
        """[k, p]."""
        return self.weights


class Competitive(Started, Online):
    """An online rule in which centers compete for each row."""

    def usable(self, state: Any) -> Array:
        return state.placed

    def observe(self, state: Any, batch: Batch) -> dict[str, Any]:
        criterion = jnp.sum(batch.weight * self.squared_error(state, batch.x))
        return {"centers": state.centers, "criterion": criterion}
