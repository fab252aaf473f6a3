"""Linear regression on the class indicators, solved directly."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import derived
from jaxclf.core import INVARIANT, Classifier, Record, Status, first_of, ratio, safe_sqrt
from jaxclf.loops import MomentModel, MomentState
from jaxclf.numerics import pseudo_inverse


class Regression(Record):
    """Outputs shares + coefficients · (x - center), with a row for each class."""

    shares: Array
    coefficients: Array
    center: Array

    @derived
    def weights(self) -> Array:
        """[K, p + 1] with the bias last, as `Adaline` has them."""
        return jnp.column_stack([self.coefficients, self.shares - self.coefficients @ self.center])


class LeastSquares(MomentModel, Classifier):
    """The W that minimizes Σ ‖d - Wx‖², with d the class indicators: where `Adaline` tends.

    `state.estimate.weights` is [K, p + 1]. A column that earlier ones determine gets zeros.

    >>> import jaxclf as jc
    >>> jc.fit(jc.LeastSquares(), jc.Data([0, 2, 4, 6], [0, 0, 1, 1])).state.estimate.weights
    array([[-0.2,  1.1],
           [ 0.2, -0.1]])
    """

    form = "pooled"
    degree = 1
    invariances = INVARIANT

    def finish(self, state: MomentState) -> MomentState:
        moments = state.moments
        total = moments.count.sum()
        products = moments.count[:, None] * moments.offsets()  # Σ d (x - center)ᵀ
        inverse, rounded = pseudo_inverse(
            moments.total_scatter(), ratio(products, safe_sqrt(total))
        )
        coefficients = products @ inverse
        estimate = Regression(ratio(moments.count, total), coefficients, moments.center())
        status = first_of(
            (moments.out_of_range(), Status.OUT_OF_RANGE),
            (total <= 0, Status.TOO_FEW_ROWS),
            (rounded.lost, Status.IMPRECISE),
        )
        return state.replace(estimate=estimate, status=status, rough=rounded.rough)

    def scores(self, state: MomentState, x: Array) -> Array:
        fit = self.estimate(state)
        biases = jnp.where(fit.shares > 0, fit.shares, -np.inf)
        return (fit.coefficients @ (x - fit.center[None]).T + biases[:, None]).T
