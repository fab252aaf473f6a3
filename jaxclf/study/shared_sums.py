"""The fast path: the moments of many training sets from one pass over the rows.

Sums about a fixed origin are linear in the weights. So a fold's are those of the other
folds added up, those of a replicate or a large hold-out are its weights times the rows'
terms, and where many small sets are held out they are the total less the held-out part.
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.control import select
from jaxclf.core.loops.once import MomentModel
from jaxclf.core.moments import Moments, Sums
from jaxclf.core.monomials import reweighted
from jaxclf.core.purity import pure
from jaxclf.fitting.summing import origins, sums_of
from jaxclf.study.plans import Split, over_test_sets

Route = Literal["plain", "update", "other folds", "subtract", "product", "weigh"]


total = pure(sums_of)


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
    origin = origins(model, batch, central)[:-1]
    if route == "product":
        weights = jax.vmap(lambda split: split.training(batch).weight)(splits)
        kept = reweighted(model.features(batch), origin, model.form, weights)
    elif route == "weigh":
        kept = jax.vmap(lambda split: sums_of(model, split.training(batch), central))(splits)
    else:
        held_out = over_test_sets(
            lambda split: sums_of(model, split.testing(batch), central), batch, splits
        )
        if route == "subtract":
            kept = jax.tree.map(lambda whole, part: whole[None] - part, shared, held_out)
        else:
            kept = jax.tree.map(lambda part: _add_others(part, folds), held_out)
        if splits.apparent is not None:
            whole = jax.tree.map(jnp.add, kept, held_out)
            kept = jax.vmap(select)(splits.apparent, whole, kept)

    def center(kept: Sums) -> tuple[Moments, Array]:
        moments = kept.moments(origin)
        return moments, moments.cancelled(shared if route == "subtract" else kept)

    return jax.vmap(center)(kept)


def _add_others(parts: Array, folds: int) -> Array:
    others = (1 - np.eye(folds)).astype(parts.dtype)
    by_repeat = parts.reshape(len(parts) // folds, folds, -1)
    return (jnp.broadcast_to(others, (len(by_repeat), folds, folds)) @ by_repeat).reshape(
        parts.shape
    )
