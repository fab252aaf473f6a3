"""What online rules with linear scores share."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.loops.lanes import Lap, scan_linear
from jaxclf.core.loops.online import Online, OnlineState, later
from jaxclf.core.schedules import rate_at


def with_bias(x: Array) -> Array:
    """The rows with a final 1."""
    return jnp.pad(x, ((0, 0), (0, 1)), constant_values=1)


def learns(state: OnlineState) -> Array:
    """[p + 1] ones for the weights that move. A constant column would be a second bias."""
    return jnp.append(state.seen.varied, True).astype(state.weights.dtype)


class LinearRule(Online):
    """A rule W ← W + a_t c(Wx, y) xᵀ. It writes `correction`, and gets a faster scan."""

    @property
    def degree(self) -> int:
        return 1

    @staticmethod
    def correction(scores: Array, y: Array, seen: Array) -> Array:
        """c, from [outputs, m] scores, [m] classes, and [K, m] marks of the classes seen."""
        raise NotImplementedError

    def scan(self, state: OnlineState, batch: Batch, rows: Array) -> tuple[Array, Array]:
        owner = next(cls for cls in type(self).__mro__ if "step" in vars(cls))
        shared = batch.binary and batch.complete and self.shares_order
        if not shared or "correction" not in vars(owner):  # the latter: a subclass's own step
            return super().scan(state, batch, rows)
        visits = batch.take(rows[:, 0])
        live = visits.weight > 0
        steps = later(state.steps, jnp.cumsum(live, dtype=np.int32) - live.astype(np.int32))
        rate, dtype = self.fields()["learning_rate"], batch.x.dtype
        rates = jnp.where(live, jax.vmap(lambda t: rate_at(rate, t, state.epochs, dtype))(steps), 0)
        lap = Lap(
            state.weights.T, with_bias(visits.x), visits.y, rates, learns(state), state.seen.classes
        )
        return scan_linear(self.correction, lap).T, later(
            state.steps, jnp.sum(live, dtype=np.int32)
        )
