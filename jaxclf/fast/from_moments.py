"""Fits that follow from the moments of the rows, which are sums and so can be shared."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.components.pca import PCA, PCAState
from jaxclf.compose import ColumnMask, MaskState, Pipeline
from jaxclf.core import Batch
from jaxclf.fast.table_statistics import squares_in_range
from jaxclf.loops import MomentModel, MomentState
from jaxclf.numerics import Form, Moments, Scatter, Spread, Sums, is_wide, squares, sums
from jaxclf.preprocessing.standardize import Standardize, StandardizeState


def needs_only_moments(model: Any, batch: Batch, known: Any) -> bool:
    """Whether `state_from` gives the model's fit. A pipeline's earlier stages must be affine."""
    final, p = model.final, len(batch.levels)
    of_moments = isinstance(final, MomentModel) and not final.needs_more
    if not isinstance(model, Pipeline):
        narrow = isinstance(final, PCA) and not is_wide(*batch.x.shape)
        return of_moments or narrow or isinstance(final, Standardize)
    if any(batch.levels) or not batch.complete or p > (256 if form_of(model) == "pooled" else 64):
        return False
    rows = Batch(np.zeros((1, p)))  # type: ignore[arg-type]
    ends = of_moments and final.features(rows).x is rows.x
    return ends and _is_affine_before_its_end(model) and known(squares_in_range)


def _is_affine_before_its_end(model: Any) -> bool:
    if not isinstance(model, Pipeline):
        return True
    affine = all(type(stage) in (Standardize, PCA, ColumnMask) for stage in model.stages[:-1])
    return affine and type(model) is Pipeline and _is_affine_before_its_end(model.stages[-1])


def form_of(model: Any) -> Form:
    """The moments that such a model needs."""
    form = getattr(model.final, "form", "diagonal" if isinstance(model, Standardize) else "pooled")
    return "full" if isinstance(model, Pipeline) and form != "pooled" else form  # type: ignore[return-value]


def features_of(model: Any, batch: Batch) -> Batch:
    """The rows whose moments those are."""
    return model.features(batch) if isinstance(model, MomentModel) else batch


def origins(model: Any, batch: Batch, central: Array) -> Array:
    """The `central_rows` as such features."""
    return jnp.nan_to_num(features_of(model, batch.replace(x=central, y=None, weight=None)).x)


def sums_of(model: Any, batch: Batch, central: Any) -> Sums:
    """The sums of the features about those origins."""
    return sums(features_of(model, batch), origins(model, batch, central)[:-1], form_of(model))


def cancelled(moments: Moments, terms: Sums) -> Array:
    """Whether moments are so much smaller than their terms that rounding shows in them."""
    allowed = float(jnp.finfo(moments.mean.dtype).eps) ** -0.25
    result, before = squares(moments.scatter, moments.form), squares(terms.second, terms.form)
    kept = jnp.all(before <= allowed * result) & jnp.all(terms.present <= allowed * moments.present)
    return ~kept


def state_from(model: Any, moments: Moments, levels: tuple[int, ...]) -> Any:
    """The finished state of rows with these moments."""
    if isinstance(model, Pipeline):
        states = []
        for stage in model.stages[:-1]:
            states.append(state_from(stage, moments, levels))
            moments = _mapped(moments, functools.partial(stage.predict, states[-1]))
            levels = (0,) * moments.mean.shape[1]
        return model.state_of(*states, state_from(model.stages[-1], moments, levels))
    if isinstance(model, ColumnMask):
        return MaskState(levels)
    if isinstance(model, PCA):
        return model.finish(PCAState(Scatter(_pooled(moments))))
    if isinstance(model, Standardize):
        own = moments if moments.form == "diagonal" else _diagonal(_pooled(moments))
        spread = Spread(own, jnp.ones_like(moments.mean[0]))
        return model.finish(StandardizeState(spread, levels, status=spread.status))
    own = moments if moments.form == model.form else _diagonal(moments)
    return model.finish(MomentState(own, levels))


def _mapped(moments: Moments, affine: Callable[[Array], Array]) -> Moments:
    """The moments of the rows after an affine map, from a form that keeps products."""

    def along_rows(matrices: Array) -> Array:
        rows = matrices.reshape(-1, matrices.shape[-1])
        moved = jax.jvp(affine, (jnp.zeros_like(rows),), (rows,))[1]
        return moved.reshape(*matrices.shape[:-1], -1)

    mean = jnp.where(moments.present > 0, affine(moments.mean), 0)
    scatter = along_rows(along_rows(moments.scatter).mT)
    return moments.replace(mean=mean, scatter=scatter, anchor=None)


def _pooled(moments: Moments) -> Moments:
    """The moments of all the classes as one, from a form that keeps products."""
    count = moments.count.sum(keepdims=True)
    return Moments(count, count[None], moments.center()[None], moments.total_scatter(), "pooled")


def _diagonal(moments: Moments) -> Moments:
    """The sums of squares alone, from the full form or from one class's."""
    present = jnp.broadcast_to(moments.present, moments.mean.shape)
    scatter = jnp.maximum(squares(moments.scatter, moments.form), 0)
    return Moments(moments.count, present, moments.mean, scatter, "diagonal")
