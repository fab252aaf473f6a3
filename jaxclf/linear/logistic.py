"""Multinomial logistic regression, by Newton's method."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import ratio, reciprocal, safe_sqrt
from jaxclf.core.batch import Batch, Rescaling
from jaxclf.core.control import any_lane, apart, on_cpu
from jaxclf.core.loops.iterative import Iterative
from jaxclf.core.model import Probabilistic, State
from jaxclf.core.precision import cast
from jaxclf.core.record import Real
from jaxclf.core.spread import Spread, woken_scale
from jaxclf.core.status import Status, failed, first_of
from jaxclf.core.whitening import pseudo_inverse
from jaxclf.linear import soundness
from jaxclf.linear.rule import outputs

_TILE_CELLS = 2**19


class LogisticState(State):
    """Weights on standardized columns, and the quadratic that pulls on them.

    Attributes:
        weights: [K, p + 1], with the intercept last.
        center, scale: [p]; the columns are used as (x - center) · scale.
        anchor, memory: what earlier rows contribute to the objective after `resume`:
            ½ Σ_k (w_k - anchor_k)ᵀ memory (w_k - anchor_k). At first, the penalty.
        curvature: [p + 1, p + 1], `memory` plus that of the rows of the last step.
        counts: [K] the weight of each class.
    """

    weights: Array
    center: Array
    scale: Array
    anchor: Array
    memory: Array
    curvature: Array
    counts: Array
    steps: Array

    @property
    def coefficients(self) -> Array:
        """[K, p] in the columns' own units."""
        return self.weights[:, :-1] * self.scale[None]

    @property
    def intercepts(self) -> Array:
        """[K], to go with `coefficients`."""
        return self.weights[:, -1] - self.coefficients @ self.center


class Design(NamedTuple):
    """The standardized rows, as (raw - origin) · scale and a final 1, which is never formed.

    The folds of a study share `raw`, so that each product serves them all.
    """

    raw: Array
    origin: Array
    scale: Array

    @classmethod
    def of(cls, state: LogisticState, batch: Batch) -> "Design":
        """For these rows."""
        if (source := batch.source) is None:
            raw = jnp.where(batch.weight[:, None] > 0, batch.x - state.center[None], 0)
            return cls(raw * state.scale[None], 0 * state.scale, jnp.ones_like(state.scale))
        origin = source.origin + ratio(state.center, source.scale)
        return cls(source.raw, origin, source.scale * state.scale)

    def scores(self, weights: Array) -> Array:
        """[K, n] from [K, p + 1] weights."""
        slopes = weights[:, :-1] * self.scale[None]
        return apart(apart(slopes) @ self.raw.T) + (weights[:, -1] - slopes @ self.origin)[:, None]

    def weighed(self, factors: Array) -> Array:
        """[K, p + 1] the sums of the rows, by [K, n] factors."""
        factors = apart(factors)
        total = factors.sum(axis=1, keepdims=True)
        return jnp.hstack(
            [(apart(factors @ self.raw) - total * self.origin[None]) * self.scale[None], total]
        )

    def in_tiles(self, part: Callable[..., Any], weight: Array, *columns: Array) -> Any:
        """The sum of `part(design, weight, *columns)` over tiles of the rows, which go last."""

        def of(tile: Batch, first: Array) -> Any:
            own = (lax.dynamic_slice_in_dim(each, first, len(tile.x), -1) for each in columns)
            return part(self._replace(raw=tile.x), tile.weight, *own)

        p = len(self.scale)
        rows = max(_TILE_CELLS // p, p) if on_cpu() else len(weight)
        return Batch(self.raw, weight=weight).in_tiles(of, rows)

    def scatter(self, factors: Array) -> Array:
        """[p + 1, p + 1] the sum of the rows' outer products, by [n] factors."""
        rows = apart((self.raw - self.origin[None]) * self.scale[None])
        weighed = apart(factors[:, None] * rows)
        edge = jnp.append(factors @ rows, factors.sum())
        return jnp.vstack([jnp.column_stack([weighed.T @ rows, edge[:-1]]), edge])


class Logistic(Iterative, Probabilistic):
    """P(k|x) ∝ exp(β_kᵀx + b_k).

    It minimizes the summed log loss + ½ penalty Σ (s_j β_kj)², where s_j is column j's
    standard deviation, so the fit does not depend on the columns' units.

    Attributes:
        penalty: 0 is R's `multinom`, which has no finite solution on separable classes. The
            status is then `SEPARATED`.
        max_steps: the most Newton steps.
        tolerance: stop when a step would lower the objective by less than this share.
    """

    penalty: Real = 1.0
    max_steps: int = 100
    tolerance: Real = 1e-10

    @property
    def invariances(self) -> frozenset[str]:
        return frozenset({"origin", "scale", "units"})

    @property
    def degree(self) -> int:
        return 1

    def training_priors(self, state: LogisticState) -> Array:
        return ratio(state.counts, state.counts.sum())

    def validate(self) -> None:
        super().validate()
        self.require_range("penalty", 0, 1e30)
        self.require_range("tolerance", 0, 1)

    def init(self, key: Array, batch: Batch) -> LogisticState:
        p, dtype = batch.x.shape[1], batch.x.dtype
        spread = Spread.of(batch)
        center, scale, status = spread.mean, reciprocal(spread.deviation), spread.status
        zeros = jnp.zeros((batch.classes, p + 1), dtype)
        penalty = self.penalty * np.diag(np.append(np.ones(p), 0)).astype(dtype)
        counts, steps = batch.class_weights(), jnp.int32(0)
        rough = np.False_ if dtype == np.float32 else None
        return LogisticState(
            zeros, center, scale, zeros, penalty, penalty, counts, steps, status=status, rough=rough
        )

    def reopen(self, state: LogisticState, batch: Batch) -> LogisticState:
        """Remember the earlier rows by a quadratic about their optimum (Laplace's method)."""
        return state.replace(
            scale=woken_scale(state.center, state.scale, batch),
            counts=state.counts + batch.class_weights(),
            anchor=state.weights,
            memory=state.curvature,
            status=Status.NOT_CONVERGED.code,
        )

    def loop(self, state: LogisticState, batch: Batch) -> LogisticState:
        if batch.complete and batch.source is None:
            ones = jnp.ones_like(state.scale)
            batch = batch.replace(source=Rescaling.of(batch.x, 0 * ones, ones))
        resumed, end = state.steps > 0, super().loop(state, batch)
        gap = end.weights - end.anchor
        charge = jnp.sum(gap @ end.memory * gap) / 2
        unsound = resumed & soundness.outgrown(end.counts, batch.class_weights(), charge)
        return end.replace(status=first_of((unsound, Status.UNLIKE_ROWS), otherwise=end.status))

    def step(self, state: LogisticState, batch: Batch) -> LogisticState:
        """W ← W - a H⁻¹g, with H⁻¹g from conjugate gradients and a from a search."""
        state = state.replace(
            counts=jnp.where(state.counts > 0, state.counts, batch.class_weights())
        )
        live, x = batch.weight[:, None] > 0, Design.of(state, batch)
        own, weight, seen = batch.indicators().T, batch.weight[None], state.counts[:, None] > 0
        dtype = weight.dtype

        def objective(weights: Array, scores: Array) -> tuple[Array, Array]:
            scores = jnp.where(seen, scores, -np.inf)
            scores -= lax.stop_gradient(scores).max(axis=0, keepdims=True)
            odds, gap = apart(jnp.exp(scores)), weights - state.anchor
            total, of_own = odds.sum(axis=0), jnp.where(own & live.T, scores, 0).sum(axis=0)
            loss = batch.weight @ apart(jnp.log(total) - of_own)
            return loss + jnp.sum(gap @ state.memory * gap) / 2, odds / total[None]

        scores = x.scores(state.weights)
        value, posterior = objective(state.weights, scores)
        gradient = x.weighed(weight * (posterior - own.astype(dtype)))
        gradient += (state.weights - state.anchor) @ state.memory

        # The gradient decides where Newton's method ends, and H only how soon. With weights
        # of 0 and 1, the factors of H are within the range of float32.
        coarse = np.dtype(np.float32) if batch.binary and x.raw.size > 2 * _TILE_CELLS else dtype

        def hessian(direction: Array) -> Array:
            def part(*tile: Any) -> Array:
                x, weight, posterior, along = cast((*tile, direction), coarse)
                x = x._replace(raw=apart(x.raw))
                change = x.scores(along)
                change -= jnp.sum(posterior * change, axis=0, keepdims=True)
                return x.weighed(weight[None] * posterior * change).astype(dtype)

            return x.in_tiles(part, batch.weight, posterior) + direction @ state.memory

        # One block for all classes: exact for two, and a preconditioner for more.
        rivals = jnp.maximum(jnp.sum(seen, dtype=dtype) - 1, 1)
        doubt = jnp.sum(weight * posterior * (1 - posterior), axis=0) / rivals
        curvature = x.in_tiles(Design.scatter, doubt) + state.memory
        inverse, rounded = pseudo_inverse(curvature, ratio(gradient, safe_sqrt(weight.sum())))
        direction = _solve(hessian, gradient, inverse, value)
        decrease, along = jnp.sum(gradient * direction), x.scores(direction)

        noise = 8 * float(jnp.finfo(dtype).eps)

        def after(size: Array) -> Array:
            return objective(state.weights - size * direction, scores - size * along)[0]

        size = _step_size(after, value, decrease, noise)
        weights = state.weights - size * direction
        settled = (decrease <= jnp.maximum(self.tolerance, noise) * value) | (size <= noise)
        settled |= (self.penalty == 0) & (value < 1e-3) & (state.steps >= 30)  # it would never end
        separated = lax.cond(
            any_lane(settled & (self.penalty == 0)),
            lambda: soundness.separated(*lax.stop_gradient((batch, scores, posterior, -along))),
            lambda: np.False_,
        )
        status = first_of(
            (~jnp.isfinite(value + weights.sum()), Status.OUT_OF_RANGE),
            (~settled, Status.NOT_CONVERGED),
            ((self.penalty == 0) & separated, Status.SEPARATED),
            (rounded.lost, Status.IMPRECISE),
        )
        status = jnp.where(failed(state.status), state.status, status)
        rough = None if state.rough is None else rounded.rough
        return state.replace(
            weights=weights, curvature=curvature, steps=state.steps + 1, status=status, rough=rough
        )

    def scores(self, state: LogisticState, x: Array) -> Array:
        values = outputs(state.weights, (x - state.center[None]) * state.scale[None])
        return jnp.where(state.counts[:, None] > 0, values, -np.inf).T


def _step_size(
    after: Callable[[Array], Array], value: Array, decrease: Array, noise: float
) -> Array:
    """Halve a step that gains too little. Lengthen one that gains more than its quadratic said."""

    def attempt(at: Any) -> Any:
        size, best, least, _ = at
        new = lax.stop_gradient(after(size))
        good = (new <= value * (1 + noise) - 1e-4 * size * decrease) & (new < least)
        longer = good & (size >= 1) & (size < 8) & (value - new > 0.52 * decrease + noise * value)
        shorter = ~good & (best == 0) & (size > noise)
        best = jnp.where(good | (size <= noise), size, best)
        size = jnp.where(longer, size * 1.5, size / 2)
        return size, best, jnp.where(good, new, least), longer | shorter

    one = jnp.ones((), value.dtype)
    return lax.while_loop(lambda at: at[3], attempt, (one, 0 * one, np.inf * one, np.True_))[1]


def _solve(
    hessian: Callable[[Array], Array], gradient: Array, inverse: Array, value: Array
) -> Array:
    """H⁻¹g by preconditioned conjugate gradients, more tightly as the optimum nears."""
    eps = float(jnp.finfo(value.dtype).eps)
    left = lax.stop_gradient(ratio(jnp.sum(gradient * (gradient @ inverse)), value))
    # But not beyond the objective's own digits.
    share = jnp.clip(eps**0.9 * reciprocal(left), jnp.clip(left, eps**0.5, 1e-2), 0.1)

    def iterate(share: Any, product: Callable[[Array], Array], target: Array) -> Array:
        first = jnp.sum(target * (target @ inverse))
        goal = first * share

        def improve(at: tuple[Array, ...]) -> tuple[Array, ...]:
            solution, residual, direction, size, count = at
            image = product(direction)
            length = ratio(size, jnp.maximum(jnp.sum(direction * image), 0))
            residual -= length * image
            guided = residual @ inverse
            new_size = jnp.where(length > 0, jnp.sum(residual * guided), 0)
            turned = guided + ratio(new_size, size) * direction
            return solution + length * direction, residual, turned, new_size, count + 1

        start: Any = jnp.zeros_like(target), target, target @ inverse, first, jnp.int32(0)
        cap = min(2 * target.size, 250)
        return lax.while_loop(lambda at: (at[3] > goal) & (at[4] < cap), improve, start)[0]

    forward, backward = (functools.partial(iterate, each) for each in (share, eps**0.5))
    return lax.custom_linear_solve(hessian, gradient, forward, backward, symmetric=True)
