"""Kohonen's self-organizing map."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core import Annealed, Batch, Rate, Real, ratio, reciprocal, rows_of, safe_sqrt
from jaxclf.loops import stochastic
from jaxclf.numerics import Scatter, clusters_of, seed_of, squared_distances
from jaxclf.prototypes.competitive import CodebookState, Competitive

MOST_UNITS = 250_000


class MapState(CodebookState):
    """`weights` is [p, units]."""

    @property
    def centers(self) -> Array:
        """[units, p]."""
        return self.weights.T


class SOM(Competitive):
    """c ← c + a_t h (x - c) for every unit, with h = exp(-g² / 2σ²) (Kohonen, 1982).

    g is the unit's distance on the grid from the one nearest to x. The radius σ shrinks
    geometrically over the steps planned. Unit i is at `np.unravel_index(i, shape)`.
    `jaxclf.map_quality` gives the map's errors and its U-matrix.

    Attributes:
        shape: the grid's rows and columns; one number gives a chain.
        grid: "rectangular" or "hexagonal", in which odd rows are set half a unit to the right.
        learning_rate: a number or a schedule. By default `Annealed(0.5, 25)`, or 1 in batch.
        epochs: the passes over the rows. By default whole epochs run until `steps` are made.
        steps: by default 200 for each unit and at least 5000, or 40 in batch.
        batch_size: the rows whose updates are averaged in a step. None gives the batch map,
            in which each unit moves to the mean of all the rows, weighted by h.
        radius, final_radius: σ at the start and at the end, in units of the grid. The first
            is by default a third of the longer side.
        start: "pca" lays the grid on the first two principal axes, with its longer side on the
            first; "random" takes rows; or the [units, p] first centers.
        history: note the `centers` and the `criterion` by epoch.
    """

    shape: tuple[int, ...]
    grid: str = "rectangular"
    learning_rate: Rate | None = None
    epochs: int | None = None
    steps: int | None = None
    batch_size: int | None = 1
    radius: Real | None = None
    final_radius: Real = 0.6
    start: str | Real = "pca"
    history: bool = False

    def __post_init__(self) -> None:
        shape: Any = self.shape
        shape = (shape,) if isinstance(shape, int | np.integer) else shape
        vars(self)["shape"] = (1, *shape) if np.shape(shape) == (1,) else shape
        super().__post_init__()

    def validate(self) -> None:
        self._require_counts("shape")
        if len(self.shape) != 2 or self.units > MOST_UNITS:
            self._refuse("shape", f"(rows, columns), with at most {MOST_UNITS:,} units")
        super().validate()
        self._require_choice("grid", "rectangular", "hexagonal")
        self._require_start("pca", "random")
        for name in "radius", "final_radius":
            if getattr(self, name) is not None:
                self._require_range(name, 1e-3, 1e6)

    @property
    def units(self) -> int:
        return math.prod(self.shape)

    @property
    def positions(self) -> np.ndarray:
        """[units, 2] where the units lie on the grid, across and down. Neighbors are 1 apart."""
        row, column = np.indices(self.shape, float).reshape(2, -1)
        if self.grid == "hexagonal":
            return np.column_stack([column + row % 2 / 2, row * 0.75**0.5])
        return np.column_stack([column, row])

    @property
    def usual_steps(self) -> int:
        return 40 if self.batch_size is None else max(200 * self.units, 5000)

    def default_rate(self, state: CodebookState) -> Rate:
        return 1.0 if self.batch_size is None else Annealed(0.5, 25)

    def init(self, key: Array, batch: Batch) -> CodebookState:
        if self.given is None and self.start == "pca":
            centers = self._on_principal_axes(lax.stop_gradient(batch))
        else:
            centers = self.first_centers(seed_of(key), batch.masked())[0]
        return self.first_state(key, batch, centers.T, MapState, placed=jnp.ones(self.units, bool))

    def _on_principal_axes(self, batch: Batch) -> Array:
        places = self.positions - self.positions.mean(axis=0)
        places = places[:, np.argsort(-np.ptp(places, axis=0), kind="stable")]
        places = 1.5 * places / np.maximum(np.abs(places).max(axis=0), 0.5)
        scatter, count = Scatter.empty(batch).merge(batch), min(2, batch.x.shape[1])
        axes, along = scatter.axes(count)
        reach = axes * safe_sqrt(ratio(along, scatter.count))[:, None]
        return scatter.mean[None] + places[:, :count].astype(batch.x.dtype) @ reach

    def neighborhood(self, state: CodebookState, winners: Array) -> Array:
        """[winners, units] h."""
        first = max(self.shape) / 3 if self.radius is None else self.radius
        first = jnp.maximum(first, self.final_radius) if self.radius is None else first
        done = state.steps.astype(state.horizon.dtype) / jnp.maximum(state.horizon - 1, 1)
        radius = first * (self.final_radius / first) ** jnp.minimum(done, 1)
        positions = jnp.asarray(self.positions, state.horizon.dtype)
        return jnp.exp(squared_distances(rows_of(positions, winners), positions) / (-2 * radius**2))

    @stochastic
    def step(self, state: CodebookState, batch: Batch, rate: Array) -> Array:
        """c ← c + a_t h (x - c), averaged over the rows."""
        if self.batch_size is None:
            return state.weights + rate * self._to_weighted_means(state, batch).T
        h = self.neighborhood(state, self.winners(state, batch.x)) * batch.shares()[:, None]
        x, c = batch.x - batch.x[:1], state.weights - batch.x[:1].T  # so that no digits cancel
        return state.weights + rate * (x.T @ h - c * h.sum(axis=0, keepdims=True))

    def _to_weighted_means(self, state: CodebookState, batch: Batch) -> Array:
        """Σ h (x - c) / Σ h for each unit, from the sums of the rows that each unit wins."""
        clusters, offsets = clusters_of(self, state, batch), state.centers - state.centers[:1]
        h = self.neighborhood(state, jnp.arange(self.units, dtype=np.int32))
        mass = h @ clusters.sizes
        pulls = h @ (clusters.offsets + clusters.sizes[:, None] * offsets) - mass[:, None] * offsets
        least = float(jnp.finfo(mass.dtype).tiny) ** 0.5
        return pulls * reciprocal(jnp.where(mass > least, mass, 0))[:, None]
