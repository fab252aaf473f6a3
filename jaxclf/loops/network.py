"""Classifiers that descend a smooth loss of their outputs, and so can be pruned."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxclf.core import Batch, Classifier
from jaxclf.loops.online import Online
from jaxclf.loops.online_state import OnlineState


class Network(Online, Classifier):
    """It minimizes the mean of `row_loss(outputs, class indicators)`, plus decay · Σw²."""

    def inputs(self, state: Any, x: Array) -> Array:
        """The rows as `outputs` takes them."""
        return x

    def input_batch(self, state: Any, batch: Batch) -> Batch:
        """The batch with those rows."""
        return batch.replace(x=self.inputs(state, batch.x))

    def outputs(self, weights: Any, x: Array) -> Array:
        """[n, K] what the loss is a function of."""
        raise NotImplementedError

    def row_loss(self, outputs: Array, targets: Array) -> Array:
        """[n] by default the squared error ½ Σ (output - target)²."""
        return jnp.sum((outputs - targets) ** 2, axis=-1) / 2

    def mean_loss(self, weights: Any, batch: Batch) -> Array:
        """The weighted mean of the rows' losses."""
        targets = batch.indicators().astype(batch.x.dtype)
        losses = self.row_loss(self.outputs(weights, batch.x), targets)
        return jnp.sum(batch.shares() * losses)

    def observe(self, state: OnlineState, batch: Batch) -> dict[str, Any]:
        parts = {"": self.training(state, batch)}
        if self._option("early_stopping"):
            parts["validation_"] = self.validating(state, batch)
        wrong, entry = self.predict(state, batch.x) != batch.y, {}
        for name, rows in parts.items():
            entry[f"{name}loss"] = self.mean_loss(state.weights, self.input_batch(state, rows))
            entry[f"{name}errors"] = jnp.sum(jnp.where(wrong, rows.weight, 0))
        return entry | {"weights": ravel_pytree(state.weights)[0]}
