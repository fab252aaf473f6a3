"""What online rules with linear scores share."""

import jax.numpy as jnp
from jax import Array

from jaxclf.core.arithmetic import reciprocal
from jaxclf.core.batch import Batch, Rescaling
from jaxclf.core.control import rows_of
from jaxclf.core.loops.lanes import Lap, scan_linear
from jaxclf.core.loops.online import Moving, Online
from jaxclf.core.loops.progress import OnlineState, later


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

    def scan(self, state: OnlineState, batch: Batch, rows: Array) -> Moving:
        owner = next(cls for cls in type(self).__mro__ if "step" in vars(cls))
        bare = all(part is None for part in (state.mask, state.average, state.tally))
        own_step = "correction" not in vars(owner)  # that of a subclass
        if rows.shape[1] > 1 or own_step or not bare:
            return super().scan(state, batch, rows)
        order = jnp.maximum(rows[:, 0], 0)
        live = (rows[:, 0] >= 0) & (rows_of(batch.weight, order) > 0)
        rates = jnp.where(live, self.timetable(state, live)[1], 0)
        # Behind a scaler the scan runs on the raw rows, which the folds of a study share.
        source = _source(batch)
        start, gains = _on_raw_rows(state.weights, source).T, source.scale**2 * learns(state)[:-1]
        pull = source.origin * gains
        pull = pull[:0] if batch.source is None else jnp.append(pull, 1 + pull @ source.origin)
        y, seen = jnp.asarray(batch.y), state.seen.classes
        lap = Lap(start, source.raw, y, order, rates, pull, gains, seen)
        end = scan_linear(self.correction, lap).T
        slopes, bias = end[:, :-1], end[:, -1] + end[:, :-1] @ source.origin
        weights = jnp.column_stack([slopes * reciprocal(source.scale)[None], bias])
        return state.replace(weights=weights, steps=later(state.steps, live.sum())).moving()


def outputs(weights: Array, x: Array) -> Array:
    """[outputs, n] Wx, with the bias in the last column of the weights."""
    return (x @ weights[:, :-1].T).T + weights[:, -1:]


def training_outputs(weights: Array, batch: Batch) -> Array:
    """The same for a batch, from the rows before its scaler if it has one."""
    source = _source(batch)
    return outputs(_on_raw_rows(weights, source), source.raw)


def _source(batch: Batch) -> Rescaling:
    ones = jnp.ones(batch.x.shape[1], batch.x.dtype)
    return batch.source or Rescaling(jnp.asarray(batch.x), 0 * ones, ones)


def _on_raw_rows(weights: Array, source: Rescaling) -> Array:
    slopes = weights[:, :-1] * source.scale[None]
    return jnp.column_stack([slopes, weights[:, -1] - slopes @ source.origin])
