"""The fast path: the moments of many training sets from one pass over the rows.

Sums about a fixed origin are linear in the weights. So a fold's are those of the other
folds added up, a replicate's are its counts times those of single rows, and where
many small sets are held out they are the total less the held-out part.
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.control import select
from jaxclf.core.loops.once import MomentModel
from jaxclf.core.model import pure
from jaxclf.core.moments import Moments, Sums
from jaxclf.fitting.summing import origins, sums_of
from jaxclf.study.plans import Split

Route = Literal["plain", "update", "other folds", "subtract", "product", "weigh"]


def prepare(route: Route, model: Any, batch: Batch, central: Any) -> Sums | None:
    """What all the chunks of a route share."""
    if route in ("subtract", "update"):
        return _total(model, batch, central)
    return _row_by_row(model, batch, central) if route == "product" else None


_total = pure(sums_of)


@pure
def _row_by_row(model: MomentModel, batch: Batch, central: Array) -> Sums:
    """The sums of each row. A matrix keeps its upper triangle."""
    rows = jax.tree.map(lambda array: array[:, None], batch)
    each = jax.vmap(lambda row: sums_of(model, row, central))(rows)
    if each.form == "diagonal":
        return each
    i, j = np.triu_indices(each.second.shape[-1])
    return each.replace(second=each.second[..., i, j])


def training_moments(
    route: Route,
    folds: int,
    model: MomentModel,
    batch: Batch,
    central: Array,
    shared: Any,
    splits: Split,
) -> tuple[Moments, Array]:
    """The moments of each split's training rows, and whether they lost too many digits."""
    if route == "product":
        counts = splits.counts.astype(batch.x.dtype)
        kept = _unpack(jax.tree.map(lambda rows: jnp.tensordot(counts, rows, 1), shared))
    elif route == "weigh":
        kept = jax.vmap(lambda split: sums_of(model, split.training(batch), central))(splits)
    else:
        held_out = jax.vmap(lambda split: sums_of(model, split.testing(batch), central))(splits)
        if route == "subtract":
            kept = jax.tree.map(lambda whole, part: whole[None] - part, shared, held_out)
        else:
            kept = jax.tree.map(lambda part: _add_others(part, folds), held_out)
        if splits.apparent is not None:
            whole = jax.tree.map(jnp.add, kept, held_out)
            kept = jax.vmap(select)(splits.apparent, whole, kept)

    def center(kept: Sums) -> tuple[Moments, Array]:
        moments = kept.moments(origins(model, batch, central)[:-1])
        return moments, moments.cancelled(shared if route == "subtract" else kept)

    return jax.vmap(center)(kept)


def _add_others(parts: Array, folds: int) -> Array:
    others = (1 - np.eye(folds)).astype(parts.dtype)
    by_repeat = parts.reshape(len(parts) // folds, folds, -1)
    return (jnp.broadcast_to(others, (len(by_repeat), folds, folds)) @ by_repeat).reshape(
        parts.shape
    )


def _unpack(packed: Sums) -> Sums:
    if packed.form == "diagonal":
        return packed
    p = packed.first.shape[-1]
    position = np.zeros((p, p), np.int32)
    position[np.triu_indices(p)] = np.arange(p * (p + 1) // 2)
    return packed.replace(second=packed.second[..., np.maximum(position, position.T)])
