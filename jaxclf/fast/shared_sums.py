"""The moments of a study's many training sets, from one pass over the rows.

Sums about a fixed origin are linear in the weights. So a fold's are those of the other
folds added up, those of a replicate or a large hold-out are its weights times the rows'
terms, and where many small sets are held out they are the total less the held-out part.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import by_device, on_cpu, optimized
from jaxclf.core import Batch, pure, select
from jaxclf.fast import terms
from jaxclf.fast.from_moments import (
    cancelled,
    features_of,
    form_of,
    needs_only_moments,
    origins,
    state_from,
    sums_of,
)
from jaxclf.fast.sums import sorts
from jaxclf.fast.table_statistics import central_rows
from jaxclf.numerics import Sums
from jaxclf.study.engine import sizing
from jaxclf.study.engine.program import Common, Own, scored
from jaxclf.study.engine.runner import Runner
from jaxclf.study.engine.sizing import CACHE_BYTES, Shape, Work, cut, fit_bytes
from jaxclf.study.splits import Split

Route = Literal["other folds", "subtract", "product", "weigh"]

_MOST_FOLDS_TO_ADD = 32
_WORTH_TERMS = 16  # splits
_ONE_THREAD = 6 << 20  # bytes; they take less time than a second thread costs
_CACHED_CELLS = 4096  # of a test set; several larger ones would leave a core's cache

total_sums = pure(sums_of)


def by_shared_sums(model: Any, work: Work) -> Runner | None:
    """The runner of a model that needs only moments, on more than one split."""
    applies = len(work.numbers) > 1 and needs_only_moments(model, work.batch, work.known)
    return SumsRunner(work) if applies else None


class SumsRunner(Runner):
    """Fits each model on each split's moments."""

    def first_shape(self) -> Shape:
        work, plan, room = self.work, self.job.plan, self.room
        own, testing = fit_bytes(work, form_of(work.model))
        each, candidates, splits = own + testing, len(self.candidates), len(self.numbers)
        few = plan.folds <= _MOST_FOLDS_TO_ADD and plan.folds * each < room.chunk
        whole = plan.partition and self.job.choice is None
        self._take(
            "product" if _product_pays(work, whole) else "other folds" if whole and few else None
        )
        threads = 1 if on_cpu() and candidates * splits * each < _ONE_THREAD else room.threads
        if (route := self.over_splits.route) == "weigh":
            copies = work.batch.classes + sum(np.maximum(work.batch.levels, 1))
            each += 3 * len(work.batch.x) * copies * work.batch.x.dtype.itemsize
        held = own + testing // 16 if self.over_splits.in_turn and route != "weigh" else each
        cached = max(CACHE_BYTES / held, 64 if route == "product" else 16)
        lanes = int(min(room.chunk / each, by_device(cached, np.inf))) // self.unit
        together, units = cut(
            candidates, splits // self.unit, lanes, room.threads if room.mesh else threads
        )
        return Shape(together, units * self.unit)

    def _take(self, route: Route | None) -> None:
        """Take that route, or else one whose splits go singly. Some can share a total."""
        work, plan = self.work, self.job.plan
        route = route or ("subtract" if plan.sample.counts is plan.sample.y is None else "weigh")
        # Fits that predict the same rows gain from company.
        apart = not (plan.draws or work.scores_training or self.job.choice is not None)
        in_turn = apart and _is_large(plan.width * len(self.candidates), work.batch)
        self.unit = plan.folds if route == "other folds" else 1
        self.over_splits, central = FromSums(route, self.unit, in_turn), work.known(central_rows)
        with optimized(self.optimizes()):
            total = total_sums(work.model, work.batch, central) if route == "subtract" else None
        self.shared = central, total

    def smaller(self, factor: float) -> Shape:
        if self.shape == (1, self.unit):
            self._take(None)
        return super().smaller(factor)

    def optimizes(self) -> bool:
        return sizing.worth_optimizing(self.work, 1, 1e6)  # unoptimized, about a millisecond

    def keys(self, numbers: np.ndarray) -> np.ndarray:
        return self.work.seed


def _is_large(rows: int, batch: Batch) -> bool:
    return on_cpu() and rows * (batch.x.shape[1] + 2 * batch.classes) >= _CACHED_CELLS


def _product_pays(work: Work, partition: bool) -> bool:
    """Whether to weigh every row for every split, because many would be summed anyway."""
    plan, batch, form, splits = work.job.plan, work.batch, form_of(work.model), len(work.numbers)
    n, p, k = len(batch.x), int(sum(np.maximum(batch.levels, 1))), batch.classes
    held = terms.count(p, form) * min(terms.tile_rows(p, form), n) * batch.x.dtype.itemsize
    if plan.sample.y is not None or 4 * held >= work.room.chunk:
        return False
    if plan.sample.counts is not None and not partition:
        return splits >= _WORTH_TERMS
    gain = max(k, 4) if form == "full" and not sorts(plan.width, k) else 4
    return gain * plan.width >= n and terms.count(p, form) < 1000 and splits >= 4 * _WORTH_TERMS


class FromSums(NamedTuple):
    """Stands for `plain_fits`. With `in_turn`, the fits are scored one by one."""

    route: Route
    folds: int
    in_turn: bool

    def __call__(self, common: Common, own: Own, axes: Any) -> Callable[[Any], dict[str, Array]]:
        points = origins(own.models, common.batch, common.shared[0])  # they use no leaf
        kept = self._training_sums(own.models, common, own.splits, points[:-1])

        def fit(model: Any, kept: Sums) -> tuple[Any, Array]:
            moments = kept.moments(points[:-1])
            lost = cancelled(moments, common.shared[1] or kept)
            return state_from(model, moments.replace(anchor=points[-1]), common.batch.levels), lost

        def score(model: Any, fitted: Any, split: Split) -> dict[str, Array]:
            return scored(common, model, fitted[0], split, fitted[1])

        def of(model: Any) -> dict[str, Array]:
            if not self.in_turn:
                each = jax.vmap(lambda m, kept, split: score(m, fit(m, kept), split), (axes, 0, 0))
                return each(model, kept, own.splits)
            fitted = jax.vmap(fit, (None, 0))(model, kept)
            return lax.map(lambda given: score(model, *given), (fitted, own.splits))

        return of

    def _training_sums(self, model: Any, common: Common, splits: Split, origin: Array) -> Sums:
        batch, (central, total) = common.batch, common.shared
        if self.route == "product":
            weights = jax.vmap(lambda split: split.training(batch).weight)(splits)
            return terms.reweighted(features_of(model, batch), origin, form_of(model), weights)
        if self.route == "weigh":
            return jax.vmap(lambda split: sums_of(model, split.training(batch), central))(splits)

        def held_out(split: Split) -> Sums:
            return sums_of(model, split.testing(batch), central)

        large = _is_large(splits.test.shape[1], batch)
        parts = lax.map(held_out, splits) if large else jax.vmap(held_out)(splits)
        if self.route == "subtract":
            kept = jax.tree.map(lambda whole, part: whole[None] - part, total, parts)
        else:
            kept = jax.tree.map(self._add_others, parts)
        if splits.apparent is None:
            return kept
        return jax.vmap(select)(splits.apparent, jax.tree.map(jnp.add, kept, parts), kept)

    def _add_others(self, parts: Array) -> Array:
        by_repeat = parts.reshape(len(parts) // self.folds, self.folds, -1)
        others = jnp.tile(1 - np.eye(self.folds, dtype=parts.dtype), (len(by_repeat), 1, 1))
        return (others @ by_repeat).reshape(parts.shape)
