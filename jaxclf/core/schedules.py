"""Learning rates a_t. Their numbers are leaves, so they can be swept."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import data_precision
from jaxclf.core.hyperparameters import Hyperparameters
from jaxclf.core.record import Real


class Clock(NamedTuple):
    """The step t and its epoch, both counted from 1, and the planned number of steps T."""

    step: Array
    epoch: Array
    horizon: Array


class Schedule(Hyperparameters):
    """A learning rate that depends on the clock. A plain number is a constant rate."""

    def validate(self) -> None:
        for name in self._scalars():
            self._require_range(name, 0)

    def at(self, clock: Clock) -> Any:
        """a_t."""
        raise NotImplementedError(f"{type(self).__name__} must define at.")

    @property
    def exponent(self) -> float | None:
        """The γ for which a_t ends up falling as t^-γ, if it is known."""
        return None


Rate = Real | Schedule | Callable[[Array], Any]
"""A number, a schedule, or a function of the count of steps so far, as optax's are."""


class InverseTime(Schedule):
    """a_t = rate / t."""

    rate: Real = 1.0

    def at(self, clock: Clock) -> Any:
        return self.rate / clock.step

    @property
    def exponent(self) -> float:
        return 1.0


class PowerDecay(Schedule):
    """a_t = rate / (1 + t / timescale)^power."""

    rate: Real = 1.0
    timescale: Real = 100.0
    power: Real = 1.0

    def validate(self) -> None:
        super().validate()
        self._require_range("timescale", 1e-30)

    def at(self, clock: Clock) -> Any:
        return self.rate * (1 + clock.step / self.timescale) ** -self.power

    @property
    def exponent(self) -> float:
        return float(self.power)


class Annealed(Schedule):
    """a_t = rate / (1 + fall · t / T) over the T steps planned for the fit, and then constant.

    So it suits a table of any size, and a stream goes on learning.
    """

    rate: Real = 1.0
    fall: Real = 10.0

    def at(self, clock: Clock) -> Any:
        return self.rate / (1 + self.fall * jnp.minimum(clock.step / clock.horizon, 1))

    @property
    def exponent(self) -> float:
        return 0.0


class InverseSqrtEpoch(Schedule):
    """a_t = rate / √epoch."""

    rate: Real = 1.0

    def at(self, clock: Clock) -> Any:
        return self.rate / jnp.sqrt(clock.epoch)

    @property
    def exponent(self) -> float:
        return 0.5


class Piecewise(Schedule):
    """`rates[0]` up to and including `ends[0]`, then `rates[1]`, and so on; the last for ever.

    Attributes:
        unit: what `ends` count: "step" or "epoch".
    """

    rates: Real | Sequence[float]
    ends: Real | Sequence[float]
    unit: str = "step"

    def validate(self) -> None:
        self._require_range("rates", 0)
        self._require_range("ends", 0)
        self._require_choice("unit", "step", "epoch")
        if np.ndim(self.ends) != 1 or np.shape(self.rates) != (np.size(self.ends) + 1,):
            self._refuse("rates", "a list that is one longer than the list of ends")
        if isinstance(self.ends, np.ndarray) and np.any(np.diff(self.ends) < 0):
            self._refuse("ends", "in rising order")

    def at(self, clock: Clock) -> Any:
        return jnp.asarray(self.rates)[jnp.sum(jnp.asarray(self.ends) < getattr(clock, self.unit))]

    @property
    def exponent(self) -> float:
        return 0.0 if np.asarray(self.rates)[-1] > 0 else math.inf


def rate_at(rate: Rate, steps: Array, epochs: Array, horizon: Array) -> Array:
    """The rate of the next step, after so many steps and whole epochs, in `horizon`'s type."""
    dtype = horizon.dtype
    if isinstance(rate, Schedule):
        return rate.at(Clock(steps.astype(dtype) + 1, epochs.astype(dtype) + 1, horizon))
    with jax.numpy_dtype_promotion("standard"):  # for optax
        return jnp.asarray(rate(steps) if callable(rate) else rate, dtype)


class Conditions(NamedTuple):
    """Robbins and Monro's conditions on a schedule. It is true if both hold.

    Attributes:
        exponent: the γ for which a_t ends up falling as t^-γ.
        sum_diverges: Σa_t = ∞, so the weights can travel any distance.
        squares_converge: Σa_t² < ∞, so their noise dies away.
        estimated: whether γ was read from the rates near step 10⁹, rather than known.
    """

    exponent: float
    sum_diverges: bool
    squares_converge: bool
    estimated: bool

    def __bool__(self) -> bool:
        return self.sum_diverges and self.squares_converge


def robbins_monro(rate: Rate) -> Conditions:
    """Test a schedule. Both conditions hold for ½ < γ ≤ 1.

    >>> bool(robbins_monro(PowerDecay(power=0.7))), bool(robbins_monro(0.01))
    (True, False)
    """
    with data_precision():
        early, late = (
            float(rate_at(rate, jnp.int32(t), jnp.int32(t >> 10), jnp.asarray(1000.0)))
            for t in (2**29, 2**30)
        )
    exponent = getattr(rate, "exponent", None if callable(rate) else 0.0)
    estimated = exponent is None
    if late == 0:
        exponent = math.inf
    elif exponent is None:
        exponent = round(math.log2(early / late), 3)
    return Conditions(exponent, exponent <= 1, exponent > 0.5, estimated)
