"""Learning rates a_t. Their numbers are leaves, so they can be swept."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.record import Real
from jaxclf.core.settings import Settings


class Schedule(Settings):
    """A learning rate that depends on the clock. A plain number is a constant rate."""

    rate: Real = 1.0

    def validate(self) -> None:
        self.require_range("rate", 0)

    def factor(self, step: Array, epoch: Array) -> Array:
        """What multiplies `rate` at this step and epoch, both counted from 1."""
        raise NotImplementedError(f"{type(self).__name__} must define factor.")


Rate = Real | Schedule


class InverseTime(Schedule):
    """a_t = rate / t."""

    def factor(self, step: Array, epoch: Array) -> Array:
        return 1 / step


class PowerDecay(Schedule):
    """a_t = rate / (1 + t / timescale)^power."""

    timescale: Real = 100.0
    power: Real = 1.0

    def validate(self) -> None:
        super().validate()
        self.require_range("timescale", 1e-30)
        self.require_range("power", 0)

    def factor(self, step: Array, epoch: Array) -> Array:
        return (1 + step / self.timescale) ** -self.power


class InverseSqrtEpoch(Schedule):
    """a_t = rate / √epoch."""

    def factor(self, step: Array, epoch: Array) -> Array:
        return 1 / jnp.sqrt(epoch)


def rate_at(rate: Rate, steps: Array, epochs: Array, dtype: np.dtype) -> Array:
    """The rate of the next step, after so many steps and whole epochs."""
    if not isinstance(rate, Schedule):
        return jnp.asarray(rate, dtype)
    return rate.factor(steps.astype(dtype) + 1, epochs.astype(dtype) + 1) * rate.rate
