"""Kohonen's learning vector quantization."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core import Annealed, Batch, Rate, Real, Status, first_least
from jaxclf.loops import row_by_row, stochastic
from jaxclf.prototypes.supervised import PrototypeClassifier, PrototypeState

_RUNAWAY = 1e3  # times the widest column's range


class LVQ(PrototypeClassifier):
    """c ← c ± a_t (x - c): prototypes move toward rows of their class and away from others.

    Distances depend on the columns' units, so put `Standardize` before it if those differ.

    Attributes:
        prototypes: their number over all classes. Each class gets one, and the rest go by size.
        rule: "lvq1" moves the nearest prototype. "olvq1" gives each a rate of its own,
            a ← a / (1 ± a), never above the schedule's. "lvq2.1" moves the two nearest, if just
            one is right and their squared distances' ratio is above (1 - window) / (1 + window).
            "lvq3" also draws in both by `epsilon` · a_t if both are right. The first two
            diverge where most rows are misclassified, since repulsion then prevails.
        learning_rate: a number or a schedule. By default 0.3 for "olvq1", else `Annealed(0.06)`.
        epochs: the passes over the rows. By default whole epochs run until `steps` are made.
        steps: by default 100 for each prototype, or 40 for "olvq1", as in R.
        start: "neighbors", for random rows that their five nearest neighbors classify
            correctly, or the [prototypes, p] first prototypes.
        labels: with given prototypes, the index of each one's class.
        history: note the `centers` and the `errors` by epoch.
    """

    prototypes: int
    rule: str = "lvq3"
    learning_rate: Rate | None = None
    epochs: int | None = None
    steps: int | None = None
    window: Real = 0.3
    epsilon: Real = 0.1
    start: str | Real = "neighbors"
    labels: tuple[int, ...] | None = None
    history: bool = False

    def validate(self) -> None:
        super().validate()
        self._require_choice("rule", "lvq1", "olvq1", "lvq2.1", "lvq3")
        self._require_range("window", 0, 1)
        self._require_range("epsilon", 0, 1)

    @property
    def usual_steps(self) -> int:
        return self.prototypes * (40 if self.rule == "olvq1" else 100)

    def default_rate(self, state: PrototypeState) -> Rate:
        return 0.3 if self.rule == "olvq1" else Annealed(0.06)

    def init(self, key: Array, batch: Batch) -> PrototypeState:
        rates = jnp.ones(self.prototypes, batch.x.dtype)
        first = self.first_prototypes(key, batch)
        return self.first_state(key, batch, kind=PrototypeState, memory=rates, **first)

    def endings(self, state: PrototypeState, batch: Batch) -> list[tuple[Array, Status]]:
        seen = state.seen

        def reach(points: Array) -> Array:
            return jnp.where(seen.varied[None], jnp.abs(points - seen.low[None]), 0).max()

        known = seen.high[None] if self.given is None else jnp.vstack([seen.high, self.given])
        now = jnp.where(state.placed[:, None], state.centers, seen.low[None])
        return [(reach(now) > _RUNAWAY * reach(known), Status.DIVERGED)]

    @stochastic
    @row_by_row
    def step(self, state: PrototypeState, x: Array, y: Array, rate: Array) -> tuple[Array, Array]:
        """c_j ← c_j + a_j s_j (x - c_j), where s_j is 1 to attract c_j, -1 to repel it, or 0."""
        s = self.signs(self.distances(state, x[None])[0], state.labels == y)
        a = jnp.minimum(state.memory, rate) if self.rule == "olvq1" else rate
        centers = state.centers + (a * s)[:, None] * (x[None] - state.centers)
        return centers, jnp.minimum(a / (1 + s * a), rate) if self.rule == "olvq1" else state.memory

    def signs(self, distances: Array, right: Array) -> Array:
        """[m] s, from a row's squared distances and marks on the prototypes of its class."""
        index = np.arange(len(right), dtype=np.int32)
        sign = jnp.where(right, 1, -1).astype(distances.dtype)
        first = index == first_least(distances)
        if self.rule in ("lvq1", "olvq1"):
            return jnp.where(first, sign, 0)
        others = jnp.where(first, np.inf, distances)
        pair = first | (index == first_least(others))
        within = distances.min() * (1 + self.window) > others.min() * (1 - self.window)
        both = jnp.where(jnp.all(right | ~pair) & (self.rule == "lvq3"), self.epsilon, 0)
        just_one = jnp.any(pair & right) & jnp.any(pair & ~right)
        return jnp.where(pair, jnp.where(just_one & within, 1, both) * sign, 0)
