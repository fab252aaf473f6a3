"""What a model is for: to classify, to give posteriors, to encode, or to make features."""

from typing import Any, ClassVar

import jax
import numpy as np
from jax import Array

from jaxclf.backend import row_wise
from jaxclf.core.arithmetic import first_least
from jaxclf.core.batch import Batch
from jaxclf.core.columns import Column
from jaxclf.core.model import Model


class Classifier(Model):
    """A model that predicts the class with the highest score.

    Attributes:
        degree: 1 if its scores are linear in x, 2 if they are quadratic, and else None.
    """

    degree: ClassVar[Any] = None

    def scores(self, state: Any, x: Array) -> Array:
        """[n, K] scores; -∞ for a class that the fit has not seen."""
        raise NotImplementedError(f"{type(self).__name__} must define scores or predict.")

    def predict(self, state: Any, x: Array) -> Array:
        """[n] class indices. Ties go to the first class."""
        return row_wise(lambda rows: first_least(-self.scores(state, rows).T), x)


class Probabilistic(Classifier):
    """A classifier whose scores are log posteriors, up to a constant in each row."""

    def posterior(self, state: Any, x: Array) -> Array:
        """[n, K] probabilities of the classes."""
        return row_wise(lambda rows: jax.nn.softmax(self.scores(state, rows), axis=1), x)

    def training_priors(self, state: Any) -> Array:
        """[K] the priors that its posteriors assume, which new priors replace."""
        raise NotImplementedError(f"{type(self).__name__} must define training_priors.")


class Coder(Model):
    """A model that replaces each row by a shorter code, from which it can be rebuilt."""

    def _in_use(self, units: int) -> Any:
        """Marks on the first `active` of so many units; by default on all."""
        if (active := self.hyperparameters().get("active")) is None:
            return np.ones(units, bool)
        return np.arange(units, dtype=active.dtype) < active

    def encode(self, state: Any, x: Array) -> Array:
        """Each row's code."""
        return self.predict(state, x)

    def decode(self, state: Any, codes: Array) -> Array:
        """[n, p] the rows that codes stand for."""
        raise NotImplementedError(f"{type(self).__name__} must define decode.")

    def squared_error(self, state: Any, x: Array) -> Array:
        """[n] the squared distance from each row to what its code stands for."""
        return ((x - self.decode(state, self.encode(state, x))) ** 2).sum(axis=1)


class Transformer(Model):
    """A model whose `predict` gives new features.

    Attributes:
        rescales: whether it only moves each column's origin and changes its units. It
            then has `affine(state)`, which gives the origin and scale of (x - origin) · scale.
        learns: whether its map depends on the rows that it was fitted on.
        keeps_numbers: whether it passes the numbers that it gets through as they are.
    """

    rescales: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    keeps_numbers: ClassVar[bool] = False

    def transform(self, state: Any, x: Array) -> Array:
        """The new features; the same as `predict`."""
        return self.predict(state, x)

    def output(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """The columns that it makes from the given ones."""
        return columns

    def with_new_spread(self, state: Any, batch: Batch) -> Any:
        """As an earlier stage of a pipeline, its state once columns that had no spread get some."""
        return state
