"""The loop of models that make full passes until they converge."""

from typing import Any

from jax import Array

from jaxclf.backend import replaceable
from jaxclf.core import Batch, Model, Status
from jaxclf.loops.repeat import repeat


class Iterative(Model):
    """A model whose `step` is a full pass. It has a field `max_steps`.

    `step` leaves the status `NOT_CONVERGED` for as long as it wants another pass.
    """

    @property
    def passes(self) -> int:
        return self.hyperparameters()["max_steps"]

    def validate(self) -> None:
        self._require_count("max_steps")

    def loop(self, state: Any, batch: Batch) -> Any:
        return iterate(self, state, batch)


@replaceable
def iterate(model: Iterative, state: Any, batch: Batch) -> Any:
    """Make steps until the model wants no more."""
    return until_converged(model, state, batch, lambda model, _, *given: model.step(*given))


def until_converged(model: Model, state: Any, batch: Batch, one_pass: Any) -> Any:
    """Repeat `one_pass(model, (first state, i), state, batch)`, at least once."""
    cap = model.passes

    def going(operands: Any, i: Array, state: Any) -> Array:
        return (i == 0) | ((i < cap) & (state.status == Status.NOT_CONVERGED.code))

    def body(operands: Any, i: Array, state: Any) -> Any:
        model, first, batch = operands
        return one_pass(model, (first, i), state, batch)

    return repeat(body, going, (model, state, batch), state, cap)
