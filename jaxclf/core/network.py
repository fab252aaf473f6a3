"""Classifiers that descend a smooth loss of their outputs, and so can be pruned."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jaxclf.core.batch import Batch
from jaxclf.core.loops.online import Online
from jaxclf.core.loops.progress import OnlineState
from jaxclf.core.model import Classifier
from jaxclf.core.purity import pure

_BLOCK_CELLS = 2**21  # of the Jacobian


class Network(Online, Classifier):
    """It minimizes the mean of `row_loss(outputs, class indicators)`, plus decay · Σw²."""

    def inputs(self, state: Any, x: Array) -> Array:
        """The rows as `outputs` takes them."""
        return x

    def entering(self, state: Any, batch: Batch) -> Batch:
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
            entry[f"{name}loss"] = self.mean_loss(state.weights, self.entering(state, rows))
            entry[f"{name}errors"] = jnp.sum(jnp.where(wrong, rows.weight, 0))
        return entry | {"weights": ravel_pytree(state.weights)[0]}

    @pure
    def gauss_newton(self, state: OnlineState, batch: Batch) -> Array:
        """[W, W] the Gauss-Newton matrix of the objective, over the flattened weights."""
        return self._curvature(state, batch, "mkq,mkr->qr")

    @pure
    def gauss_newton_diagonal(self, state: OnlineState, batch: Batch) -> Array:
        """[W] its diagonal."""
        return self._curvature(state, batch, "mkq,mkq->q")

    def _curvature(self, state: OnlineState, batch: Batch, product: str) -> Array:
        flat, unravel = ravel_pytree(state.weights)
        n, size = len(batch.x), max(_BLOCK_CELLS // (len(flat) * batch.classes), 16)
        index = np.arange(n + -n % min(size, n), dtype=np.int32).reshape(-1, min(size, n))
        batch = self.entering(state, batch).masked().replace(weight=batch.shares())

        def row(x: Array, target: Array, share: Array) -> tuple[Array, Array]:
            def outputs(flat: Array) -> Array:
                return self.outputs(unravel(flat), x[None])[0]

            jacobian = jax.jacrev(outputs)(flat)
            bend = jax.hessian(lambda o: self.row_loss(o[None], target[None])[0])(outputs(flat))
            return jacobian, share * bend @ jacobian

        def add(total: Array, rows: Array) -> tuple[Array, None]:
            block = batch.take(rows)
            factors = jax.vmap(row)(block.x, block.indicators().astype(flat.dtype), block.weight)
            return total + jnp.einsum(product, *factors), None

        decay = jnp.full_like(flat, 2 * self._option("decay", 0.0))
        start = jnp.diag(decay) if product.endswith("qr") else decay
        return lax.scan(add, start, jnp.where(index < n, index, -1))[0]
