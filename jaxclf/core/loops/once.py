"""The loop of models that read their data once."""

from typing import Any, ClassVar

from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.model import Model, State
from jaxclf.core.moments import Form, Moments, summarize
from jaxclf.core.status import Status


class OnePass(Model):
    """A model whose fit is a single `step`, which merges the batch into the state."""

    def loop(self, state: Any, batch: Batch) -> Any:
        return self.step(state, batch)


class MomentState(State):
    """The moments so far, and the estimate that `finish` makes of them.

    `step` empties `estimate`, so it is never stale.
    """

    moments: Moments
    levels: tuple[int, ...]
    estimate: Any = None


class MomentModel(OnePass):
    """A model that depends on the rows only through their moments.

    It writes `finish`, which fills the state's `estimate`. Pieces of data then give the
    same fit as the whole, and studies share one pass over the rows among many fits.
    """

    form: ClassVar[Form]

    def features(self, batch: Batch) -> Batch:
        """The rows whose moments are kept. It treats each row by itself, and uses no leaf."""
        return batch

    def init(self, key: Array, batch: Batch) -> MomentState:
        moments = Moments.empty(self.features(batch), self.form)
        return MomentState(moments, batch.levels, status=Status.TOO_FEW_ROWS.code)

    def step(self, state: MomentState, batch: Batch) -> MomentState:
        moments = state.moments.merge(summarize(self.features(batch), self.form))
        return MomentState(moments, state.levels)

    def estimate(self, state: MomentState) -> Any:
        """The state's estimate, finishing the state first if need be."""
        return (self.finish(state) if state.estimate is None else state).estimate
