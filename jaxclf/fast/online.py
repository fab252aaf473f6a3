"""Online rules that take one row at a time, as one compiled loop."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import fused_scan
from jaxclf.core import Batch, at, rows_of, select
from jaxclf.loops import OnlineState, advance, later, scan_rows

_STRETCH_CELLS = 2**19  # so many are fetched on all the cores, and stay in their common cache


def fused(step: Any, operands: Any, carry: Any, rows: Any) -> Any:
    """A scan as one function, if XLA can make it one."""
    return fused_scan(step, operands, carry, rows)


def steps_in_one_loop(model: Any, state: OnlineState, batch: Batch, rows: Array) -> Any:
    """The rule alone, with what depends on the clock worked out for all the steps at once."""
    if rows.shape[1] > 1 or not hasattr(type(model).step, "rule"):
        return None
    order, live, clock, rates = timetable(model, state, batch, rows)
    first = {name: value for name, value in state.moving().items() if name != "steps"}
    if batch.x.size < 2 * _STRETCH_CELLS:
        last = scan_rows(_in_place, (model, state, batch), first, (order, live, clock, rates))[0]
    else:
        operands = model, state, batch.take(order[:1])
        last = scan_fetched(
            _one_row, operands, first, (batch.x, batch.y), order, live, clock, rates
        )
    return state.replace(**last, steps=later(state.steps, live.sum()))


def scan_fetched(
    step: Any, operands: Any, carry: Any, tables: Any, order: Array, *more: Array
) -> Any:
    """The carry after `step` on rows of the tables, with an entry of each of `more`, or zeros.

    Rows that are fetched together wait for memory together.
    """
    stretches = -(-len(order) // max(_STRETCH_CELLS // tables[0].shape[1], 16))

    def stacked(array: Array) -> Array:
        padding = [(0, -len(array) % stretches)] + [(0, 0)] * (array.ndim - 1)
        return jnp.pad(array, padding).reshape(stretches, -1, *array.shape[1:])

    def stretch(carry: Any, visits: Any) -> tuple[Any, None]:
        rows = (rows_of(table, visits[0]) for table in tables)
        return scan_rows(step, operands, carry, (*rows, *visits[1:]))

    return lax.scan(stretch, carry, tuple(map(stacked, (order, *more))))[0]


def timetable(model: Any, state: OnlineState, batch: Batch, rows: Array) -> tuple[Array, ...]:
    """For each of [steps, 1] rows: its index, whether it is live, the clock and the rate."""
    order = jnp.maximum(rows[:, 0], 0)
    live = (rows[:, 0] >= 0) & (rows_of(batch.weight, order) > 0)
    clock = later(state.steps, jnp.cumsum(live, dtype=np.int32) - live.astype(np.int32))
    return order, live, clock, jax.vmap(lambda steps: model.rate(state.replace(steps=steps)))(clock)


def _in_place(operands: Any, moving: dict[str, Any], visit: tuple[Array, ...]) -> tuple[Any, None]:
    row = (at(jnp.asarray(array), visit[0]) for array in (operands[2].x, operands[2].y))
    return _one_row(operands, moving, (*row, *visit[1:]))


def _one_row(operands: Any, moving: dict[str, Any], visit: tuple[Array, ...]) -> tuple[Any, None]:
    (model, state, batch), (x, y, live, steps, rate) = operands, visit
    row = batch.part(x=x[None], y=y[None], weight=jnp.ones(1, x.dtype))
    moved = advance(model, type(model).step.rule, state.replace(**moving, steps=steps), row, rate)
    del moved["steps"]
    return moved if batch.full else select(live, moved, moving), None


def running_sum(u: Array, y: Array, w: Array) -> Array | None:
    """Sanger's LT[uᵀy] W for one row, in m p products rather than m² p."""

    def add(total: Array, output: tuple[Array, Array]) -> tuple[Array, Array]:
        total += output[0] * output[1]
        return total, total

    return None if len(y) > 1 else u.T * lax.scan(add, jnp.zeros_like(w[0]), (y[0], w))[1]
