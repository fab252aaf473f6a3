"""Principal component analysis."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Batch, Real, State, Status, first_of, ratio, safe_sqrt
from jaxclf.loops import OnePass
from jaxclf.numerics import Projector, Scatter, rounding


class PCAState(State):
    """The scatter so far, and what `finish` makes of it.

    Attributes:
        components: [m, p] the axes, one in each row.
        variances: [m] the variance along each, with the divisor n - 1.
        total: the sum of all the columns' variances.
    """

    scatter: Scatter
    components: Any = None
    variances: Any = None
    total: Any = None

    @property
    def mean(self) -> Array:
        """[p]."""
        return self.scatter.mean

    @property
    def shares(self) -> Array:
        """[m] each component's share of the total variance."""
        return self.variances / (self.total + (self.total == 0).astype(self.total.dtype))


class PCA(OnePass, Projector):
    """The eigenvectors of the covariance, by falling eigenvalue (Pearson, 1901).

    Each is signed so that its largest entry in size is positive. Pieces of data give the fit
    of the whole. For the axes of the correlation matrix, put `Standardize` before it.

    Attributes:
        components: their number; or a share of the variance, as in 0.95, for the fewest that
            reach it; or None for all.
        whiten: scale each coordinate to variance 1.
        active: use only so many of the components. It is a leaf, so `vmap` runs over it.

    >>> import jaxclf as jc
    >>> fitted = jc.fit(jc.PCA(1), jc.Data([[-3, 4], [0, 0], [3, -4]]))
    >>> fitted.state.components, fitted.state.variances
    (array([[-0.6,  0.8]]), array([25.]))
    """

    components: Any = None  # a count is static, and a share is a leaf
    whiten: bool = False
    active: Real | None = dataclasses.field(default=None, kw_only=True)

    def validate(self) -> None:
        if isinstance(self.components, float | Array | np.ndarray):
            self._require_range("components", 1e-9, 1)
        elif self.components is not None:
            self._require_count("components")

    def width(self, columns: int) -> int:
        return self.components if isinstance(self.components, int) else columns

    def init(self, key: Array, batch: Batch) -> PCAState:
        return PCAState(Scatter.empty(batch), status=Status.TOO_FEW_ROWS.code)

    def step(self, state: PCAState, batch: Batch) -> PCAState:
        return PCAState(state.scatter.merge(batch))

    def finish(self, state: PCAState) -> PCAState:
        scatter, given = state.scatter, self.components
        axes, along = scatter.axes(self.width(len(scatter.mean)), exactly=isinstance(given, int))
        divisor, total = jnp.maximum(scatter.count - 1, 0), scatter.moments.total_squares().sum()
        kept = self._in_use(len(along))
        if not isinstance(given, int | None):
            margin = 1 - 16 * float(jnp.finfo(total.dtype).eps)
            kept &= jnp.cumsum(along) - along < given * total * margin
        status = first_of(
            (scatter.moments.out_of_range(), Status.OUT_OF_RANGE),
            ((scatter.count <= 0) | ((divisor == 0) & (total > 0)), Status.TOO_FEW_ROWS),
        )
        variances = jnp.where(kept, ratio(along, divisor), 0)
        used = jnp.where(kept[:, None], axes, 0)
        rough = rounding.of_axes(used, along, scatter.moments.total_squares()).rough
        return PCAState(scatter, axes, variances, ratio(total, divisor), status=status, rough=rough)

    def trim(self, state: PCAState) -> PCAState:
        """On the host, the state less the components that a share turned out not to need."""
        if isinstance(self.components, int | None):
            return state
        count = max(int(np.count_nonzero(state.variances)), 1)
        return state.replace(components=state.components[:count], variances=state.variances[:count])

    def basis(self, state: PCAState) -> tuple[Array, Array, Array]:
        state = self.finish(state) if state.components is None else state
        mean, axes, unit = super().basis(state)
        return mean, axes, safe_sqrt(state.variances) if self.whiten else unit
