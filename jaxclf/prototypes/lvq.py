"""Kohonen's learning vector quantization."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import first_least
from jaxclf.core.batch import Batch
from jaxclf.core.control import apart, at, put
from jaxclf.core.loops.progress import stochastic
from jaxclf.core.record import Real
from jaxclf.core.schedules import Annealed, Rate
from jaxclf.core.status import Status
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
        self.require_choice("rule", "lvq1", "olvq1", "lvq2.1", "lvq3")
        self.require_range("window", 0, 1)
        self.require_range("epsilon", 0, 1)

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
    def step(self, state: PrototypeState, batch: Batch, rate: Array) -> tuple[Array, Array]:
        """The rule for each row in turn."""

        def one(now: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[Any, None]:
            (centers, rates), (x, y, weight) = now, row
            gaps = self.distances(state.replace(weights=centers), x[None])[0]
            rates = jnp.minimum(rates, rate) if self.rule == "olvq1" else rates
            for i, sign in self._moves(gaps, state.labels, y):
                center, sign = at(centers, i), jnp.where(weight > 0, sign, 0)
                a = at(rates, i) if self.rule == "olvq1" else rate
                centers = put(centers, i, center + a * sign * (x - center))
                if self.rule == "olvq1":
                    rates = put(rates, i, jnp.minimum(a / (1 + sign * a), rate))
            return (centers, rates), None

        return lax.scan(one, (state.centers, state.memory), (batch.x, batch.y, batch.weight))[0]

    def _moves(self, gaps: Array, labels: Array, y: Array) -> list[tuple[Array, Array]]:
        """The prototypes that may move, each with 1 if it is attracted and -1 if it is repelled."""

        def nearest(gaps: Array) -> tuple[Array, Array]:
            i = first_least(gaps)
            return i, jnp.where(at(labels, i) == y, 1, -1).astype(gaps.dtype)

        first, sign = nearest(gaps := apart(gaps))
        if self.rule in ("lvq1", "olvq1"):
            return [(first, sign)]
        others = jnp.where(np.arange(len(gaps), dtype=np.int32) == first, np.inf, gaps)
        second, other_sign = nearest(others)
        within = gaps.min() * (1 + self.window) > others.min() * (1 - self.window)
        both = jnp.where((sign + other_sign == 2) & (self.rule == "lvq3"), self.epsilon, 0)
        share = jnp.where((sign != other_sign) & within, 1, both)
        return [(first, share * sign), (second, jnp.where(second == first, 0, share * other_sign))]
