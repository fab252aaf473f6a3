"""Multinomial logistic regression, by Newton's method."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import only_if
from jaxclf.core.arithmetic import ratio, reciprocal
from jaxclf.core.batch import Batch
from jaxclf.core.model import INVARIANT, State
from jaxclf.core.record import Real
from jaxclf.core.roles import Probabilistic
from jaxclf.core.status import Status, failed, first_of
from jaxclf.linear.log_loss import LogLoss, outgrown, quadratic
from jaxclf.loops import Iterative
from jaxclf.numerics.design import linear_outputs
from jaxclf.numerics.newton import has_settled, newton_direction, step_size
from jaxclf.numerics.spread import Spread, scale_with_new_spread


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

    degree = 1
    invariances = INVARIANT

    def training_priors(self, state: LogisticState) -> Array:
        return ratio(state.counts, state.counts.sum())

    def validate(self) -> None:
        super().validate()
        self._require_range("penalty", 0, 1e30)
        self._require_range("tolerance", 0, 1)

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
            scale=scale_with_new_spread(state.center, state.scale, batch),
            counts=state.counts + batch.class_weights(),
            anchor=state.weights,
            memory=state.curvature,
            status=Status.NOT_CONVERGED.code,
        )

    def loop(self, state: LogisticState, batch: Batch) -> LogisticState:
        end = super().loop(state, batch)
        charge = quadratic(end.weights - end.anchor, end.memory)
        unsound = (state.steps > 0) & outgrown(end.counts, batch.class_weights(), charge)
        return end.replace(status=first_of((unsound, Status.UNLIKE_ROWS), otherwise=end.status))

    def step(self, state: LogisticState, batch: Batch) -> LogisticState:
        """W ← W - a H⁻¹g, with H⁻¹g from conjugate gradients and a from a search."""
        loss = LogLoss(state, batch)
        direction = newton_direction(loss)
        size = step_size(loss, direction)
        state = state.replace(weights=state.weights - size * direction, steps=state.steps + 1)
        return self._with_status(state, loss, direction, size)

    def _with_status(
        self, state: LogisticState, loss: LogLoss, direction: Array, size: Array
    ) -> Any:
        """The state, with how the step ended and what `resume` needs of its rows."""
        unbounded, settled = self.penalty == 0, has_settled(loss, direction, size, self.tolerance)
        settled |= unbounded & (loss.value < 1e-3) & (state.steps > 30)  # it would never end
        separated = only_if(settled & unbounded, lambda: loss.separated(direction), jnp.bool(False))
        status = first_of(
            (~jnp.isfinite(loss.value + state.weights.sum()), Status.OUT_OF_RANGE),
            (~settled, Status.NOT_CONVERGED),
            (unbounded & separated, Status.SEPARATED),
            (loss.rounding.lost, Status.IMPRECISE),
        )
        status = jnp.where(failed(state.status), state.status, status)
        rough = None if state.rough is None else loss.rounding.rough
        return state.replace(counts=loss.counts, curvature=loss.block, status=status, rough=rough)

    def scores(self, state: LogisticState, x: Array) -> Array:
        values = linear_outputs(state.weights, (x - state.center[None]) * state.scale[None])
        return jnp.where(state.counts[:, None] > 0, values, -np.inf).T
