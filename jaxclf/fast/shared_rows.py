"""Fits that scale the rows in their own ways, and yet multiply by one matrix of them."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import cast_floats
from jaxclf.compose import through
from jaxclf.core import Batch, ratio, reciprocal, sum_over_rows
from jaxclf.linear.log_loss import loss_hessian
from jaxclf.linear.logistic import Logistic
from jaxclf.loops import iterate
from jaxclf.numerics import Design


def _design(raw: Array, origin: Any, scale: Any) -> Design:
    """(raw - origin) · scale, with `raw` brought within ±1 so that nothing cancels or overflows."""
    first, middle, last = raw[0], raw[len(raw) // 2], raw[-1]
    median = jnp.clip(middle, jnp.minimum(first, last), jnp.maximum(first, last))
    unit = lax.stop_gradient(jnp.maximum(raw.max(axis=0) - median, median - raw.min(axis=0)))
    origin = jnp.where(scale == 0, 0, ratio(origin - median, unit))
    return Design((raw - median[None]) * reciprocal(unit)[None], origin, scale * unit)


def behind_a_scaler(stage: Any, state: Any, batch: Batch) -> Batch | None:
    """The scaled batch, which knows its `source`."""
    if not (batch.complete and getattr(stage, "rescales", False)):
        return None
    source = _design(batch.x, *stage.affine(state))
    return through.plain(stage, state, batch).replace(complete=True, source=source)


def for_all_steps(model: Any, state: Any, batch: Batch) -> Any:
    """The loop of a logistic fit, which would standardize the rows anew in each step."""
    if not isinstance(model, Logistic) or not batch.complete or batch.source is not None:
        return None
    return iterate.plain(model, state, batch.replace(source=_design(batch.x, 0, 1)))


def hessian_in_float32(x: Design, batch: Batch, posterior: Array, direction: Array) -> Array | None:
    """The gradient decides where Newton's method ends, and H only how soon."""
    if x.raw.size <= 2**20 or not batch.binary:  # other weights may be out of float32's range
        return None

    def term(_: None, rows: Batch, first: Array) -> Array:
        own = lax.dynamic_slice_in_dim(posterior, first, len(rows.x), 1)
        given = cast_floats((x.replace(raw=rows.x), rows, own, direction), np.float32)
        return loss_hessian.plain(*given).astype(direction.dtype)

    return sum_over_rows(term, None, Batch(x.raw, weight=batch.weight), 2**19 // len(x.scale) + 1)
