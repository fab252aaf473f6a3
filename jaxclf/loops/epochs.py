"""One epoch of an online rule: a `step` on each batch of its random order."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import replaceable
from jaxclf.core import Batch, at
from jaxclf.loops import order
from jaxclf.loops.online_state import OnlineState
from jaxclf.loops.repeat import repeat

_LAPS_UNDER_GRAD = 1024  # so gradients are available up to this mean weight
_TOO_HEAVY = f"Gradients need a mean weight of at most {_LAPS_UNDER_GRAD}. Scale the weights down."


def one_epoch(
    model: Any, clock: tuple[OnlineState, Array], state: OnlineState, batch: Batch
) -> Any:
    """The state after epoch i of a loop. The `clock` is the loop's first state, and i."""
    first, i = clock  # the lanes of a `vmap` share them, and so the order that comes from them
    now, rows = state.replace(seen=first.seen), model.training(first, batch).replace(met=True)
    if model.rows_per_step is None:
        return model.end_pass(model.step(now, rows), batch)
    epoch = order.epoch(first.seed, first.epochs + i, rows, model.rows_per_step)
    operands, carried = (model, now, rows, epoch), _carried(model, now)

    def lap(operands: Any, number: Array, carried: Any) -> Any:
        model, now, rows, epoch = operands
        return _carried(model, run_steps(model, now.replace(**carried), rows, epoch.rows(number)))

    def has_lap(operands: Any, number: Array, carried: Any) -> Array:
        return operands[-1].has_lap(number)

    if epoch.ends is None:
        carried = lap(operands, jnp.int32(0), carried)
    else:
        carried = repeat(lap, has_lap, operands, carried, _LAPS_UNDER_GRAD, _TOO_HEAVY)
    return model.end_pass(state.replace(**carried), batch)


@replaceable
def run_steps(model: Any, state: OnlineState, batch: Batch, rows: Array) -> OnlineState:
    """`step` on each of [steps, batch size] rows. Those without any come last, and are not run."""

    def step(operands: Any, i: Array, carried: Any) -> Any:
        model, state, batch, rows, _ = operands
        return _carried(model, model.step(state.replace(**carried), visit(batch, at(rows, i))))

    operands = model, state, batch, rows, jnp.sum(rows[:, 0] >= 0, dtype=np.int32)
    last = repeat(
        step, lambda given, i, _: i < given[-1], operands, _carried(model, state), len(rows)
    )
    return state.replace(**last)


@replaceable
def scan_rows(step: Callable[..., Any], operands: Any, carry: Any, rows: Any) -> tuple[Any, Any]:
    """`lax.scan` of `step(operands, carry, row)`, which takes traced values from nowhere else."""
    return lax.scan(functools.partial(step, operands), carry, rows)


def visit(batch: Batch, rows: Array) -> Batch:
    """Some rows, each with the weight 1 if it is live."""
    taken = batch.take(rows)
    return taken.replace(weight=(taken.weight > 0).astype(batch.x.dtype))


def _carried(model: Any, state: OnlineState) -> dict[str, Any]:
    """The fields that a step may change. One that `stochastic` did not make may change any."""
    if hasattr(type(model).step, "rule"):
        return state.moving()
    return {name: getattr(state, name) for name in state._layout()[1]}
