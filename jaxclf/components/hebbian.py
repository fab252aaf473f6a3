"""What the Hebbian rules share: centering, starts, and rates that suit the data's variance."""

from dataclasses import KW_ONLY, field
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import derived
from jaxclf.core import Annealed, Batch, Rate, Real, reciprocal, safe_sqrt
from jaxclf.loops import Online, OnlineState
from jaxclf.numerics.axes import Projector, orthonormalized, signed
from jaxclf.numerics.draws import ranks, seed_of, uniform
from jaxclf.numerics.spread import Seen, Spread

_WINDOW = 10  # the running mean of y² covers about the last tenth of the steps,
_LONGEST = 10_000  # and at most so many


class HebbianState(OnlineState):
    """`weights` is [m, p], a row for each output, and `memory` the running means of y².

    Attributes:
        spread: the columns' means and variances so far.
    """

    spread: Spread

    @property
    def mean(self) -> Array:
        """[p]."""
        return self.spread.mean

    @property
    def forward(self) -> Array:
        """[m, p] the weights on the inputs."""
        return self.weights

    @derived
    def components(self) -> Array:
        """[m, p] those weights orthonormalized in order, and signed as `PCA` does."""
        return signed(orthonormalized(jnp.where(self.seen.varied[None], self.forward, 0)))

    @property
    def variances(self) -> Array:
        """[m] the outputs' variances, as estimated over the last steps."""
        return self.memory

    @derived
    def total(self) -> Array:
        """The sum of all the columns' variances."""
        return self.spread.total


class Hebbian(Online, Projector):
    """A rule that learns components from centered rows.

    Attributes:
        learning_rate: a number or a schedule. By default `Annealed(0.003)`, relative.
        relative: divide the rate by each output's variance, so that it has no units. By default
            a rate that is given is taken as it is.
        epochs: the passes over the rows. By default whole epochs run until `steps` are made.
        steps: by default 100,000 of one row each, and fewer of minibatches.
        batch_size: the rows whose updates are averaged in a step; None for all.
        history: note the `weights` by epoch.
    """

    _: KW_ONLY
    learning_rate: Rate | None = None
    epochs: int | None = None
    steps: int | None = None
    batch_size: int | None = 1
    relative: bool | None = None
    history: bool = False

    kind: ClassVar[type] = HebbianState

    def validate(self) -> None:
        super().validate()
        self._require_choice("relative", None, False, True)

    @property
    def usual_steps(self) -> int:
        return round(100_000 / self._gain)

    @property
    def _gain(self) -> float:
        """How much larger a step can be for averaging over rows."""
        return min(self.batch_size or 32, 32)

    def default_rate(self, state: HebbianState) -> Rate:
        return Annealed(0.003 * self._gain)

    def width(self, columns: int) -> int:
        return self.hyperparameters().get("components", 1)

    def first_weights(self, key: Array, batch: Batch, seen: Seen) -> Any:
        """Random rows of length 1. An output's row does not depend on how many there are."""
        outputs = np.arange(self.width(0))[:, None]
        rows = uniform(seed_of(key), batch.x.dtype, outputs, ranks(seen.varied)[None]) - 0.5
        counted = seen.varied | ~seen.varied.any()
        length = safe_sqrt(jnp.sum(jnp.where(counted[None], rows**2, 0), axis=1, keepdims=True))
        return jnp.where(self._in_use(len(rows))[:, None], rows / length, 0)

    def init(self, key: Array, batch: Batch) -> HebbianState:
        seen, variances = Seen.of(batch), jnp.zeros(self.width(0), batch.x.dtype)
        more = {"seen": seen, "spread": Spread.of(batch), "memory": variances}
        weights = self.first_weights(key, batch, seen)
        state = self.first_state(key, batch, weights, self.kind, **more)
        if self.learning_rate is None and self.steps is None:  # a stream's first piece is short
            return state.replace(horizon=jnp.maximum(state.horizon, self.usual_steps))
        return state

    def absorb(self, state: HebbianState, batch: Batch) -> HebbianState:
        return state.replace(spread=state.spread.merge(batch))

    def centered(self, state: HebbianState, batch: Batch) -> Array:
        """[n, p] x - mean."""
        return batch.x - state.mean[None]

    def paced(
        self, state: HebbianState, batch: Batch, y: Array, rate: Array
    ) -> tuple[Array, Array]:
        """From [n, m] outputs, each row's part of each output's rate, and the new `memory`."""
        shares = batch.shares()[:, None]
        power, t = jnp.sum(shares * y**2, axis=0), state.steps.astype(y.dtype)
        variances = state.memory + (power - state.memory) * jnp.maximum(
            _WINDOW / (t + _WINDOW), 1 / _LONGEST
        )
        if not (self.learning_rate is None if self.relative is None else self.relative):
            return shares * rate * jnp.ones_like(y), variances
        # No row may turn a weight by more than half a radian, however far out it lies.
        reach = jnp.sum(shares * self.centered(state, batch) ** 2)
        least = 2 * rate * safe_sqrt(power * reach)
        return shares * (rate * reciprocal(jnp.maximum(variances, least)))[None], variances

    def observe(self, state: HebbianState, batch: Batch) -> dict[str, Any]:
        return {"weights": jnp.where(state.seen.varied[None], state.forward, 0)}


class SeveralOutputs(Hebbian):
    """A Hebbian rule that learns several components.

    Attributes:
        components: the number of outputs. The other arguments are those of `Hebbian`.
        active: use only so many of them. It is a leaf, so `vmap` runs over it.
    """

    components: int
    active: Real | None = field(default=None, kw_only=True)

    def validate(self) -> None:
        super().validate()
        self._require_count("components")
