"""The loop of models that read their data once."""

from typing import Any, ClassVar

from jax import Array

from jaxclf.core import Batch, Model, State, Status
from jaxclf.numerics import Form, Moments, summarize


class OnePass(Model):
    """A model whose fit is a single `step`, which merges the batch into the state.

    Attributes:
        merges: whether `resume` on further pieces gives the fit of the whole.
    """

    merges: ClassVar[bool] = True

    def loop(self, state: Any, batch: Batch) -> Any:
        return self.step(state, batch)


class MomentState(State):
    """The moments so far, and the estimate that `finish` makes of them.

    `step` empties `estimate`, so it is never stale. `more` is for a model that `needs_more`.
    """

    moments: Moments
    levels: tuple[int, ...]
    estimate: Any = None
    more: Any = None


class MomentModel(OnePass):
    """A model that depends on the rows only through their moments.

    It writes `finish`, which fills the state's `estimate`. Pieces of data then give the
    same fit as the whole, and studies share one pass over the rows among many fits.
    """

    form: ClassVar[Form]

    def features(self, batch: Batch) -> Batch:
        """The rows whose moments are kept. It treats each row by itself."""
        return batch

    @property
    def needs_more(self) -> bool:
        """Whether it keeps statistics beside the moments."""
        return False

    def more(self, batch: Batch) -> Any:
        """Those statistics for no rows: a record with a method `merge(batch)`."""
        raise NotImplementedError

    def init(self, key: Array, batch: Batch) -> MomentState:
        moments = Moments.empty(self.features(batch), self.form)
        more = self.more(batch) if self.needs_more else None
        return MomentState(moments, batch.levels, more=more, status=Status.TOO_FEW_ROWS.code)

    def step(self, state: MomentState, batch: Batch) -> MomentState:
        moments = state.moments.merge(summarize(self.features(batch), self.form))
        more = state.more.merge(batch) if self.needs_more else None
        return MomentState(moments, state.levels, more=more)

    def estimate(self, state: MomentState) -> Any:
        """The state's estimate, finishing the state first if need be."""
        return (self.finish(state) if state.estimate is None else state).estimate
