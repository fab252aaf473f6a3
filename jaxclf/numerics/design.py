"""The design matrix of a linear rule: the rows, each with a final 1."""

from typing import Self

import jax.numpy as jnp
from jax import Array

from jaxclf.backend import by_device
from jaxclf.core import Batch, Record, ratio, sum_over_rows


def with_bias(x: Array) -> Array:
    """The rows with a final 1."""
    return jnp.pad(x, ((0, 0), (0, 1)), constant_values=1)


def linear_outputs(weights: Array, x: Array) -> Array:
    """[outputs, n] Wx, with the bias in the last column of the weights."""
    return (x @ weights[:, :-1].T).T + weights[:, -1:]


def unscaled(weights: Array, origin: Array, scale: Array) -> Array:
    """The weights that give on x what these give on (x - origin) · scale."""
    slopes = weights[:, :-1] * scale[None]
    return jnp.column_stack([slopes, weights[:, -1] - slopes @ origin])


class Design(Record):
    """X = [(raw - origin) · scale, 1], which is never formed, so that many fits can share `raw`."""

    raw: Array
    origin: Array
    scale: Array

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """That of a batch whose rows are finite."""
        ones = jnp.ones(batch.x.shape[1], batch.x.dtype)
        return batch.source or cls(jnp.asarray(batch.x), 0 * ones, ones)

    @classmethod
    def standardized(cls, batch: Batch, center: Array, scale: Array) -> Self:
        """That of (x - center) · scale."""
        if (source := batch.source) is None:
            return cls.of(batch.replace(x=(batch.x - center[None]) * scale[None]).masked())
        return cls(source.raw, source.origin + ratio(center, source.scale), source.scale * scale)

    def scores(self, weights: Array) -> Array:
        """[K, n] W Xᵀ, from [K, p + 1] weights."""
        weights = unscaled(weights, self.origin, self.scale)
        return weights[:, :-1] @ self.raw.T + weights[:, -1:]

    def sums(self, factors: Array) -> Array:
        """[K, p + 1] F X: the sums of the rows, by [K, n] factors."""
        total = factors.sum(axis=1, keepdims=True)
        return jnp.hstack(
            [(factors @ self.raw - total * self.origin[None]) * self.scale[None], total]
        )

    def gram(self, factors: Array) -> Array:
        """[p + 1, p + 1] Xᵀ diag(f) X: the sum of the rows' outer products, by [n] factors."""

        def term(_: None, rows: Batch, first: Array) -> Array:
            x, f = (rows.x - self.origin[None]) * self.scale[None], rows.weight
            edge = jnp.append(f @ x, f.sum())
            return jnp.vstack([jnp.column_stack([(f[:, None] * x).T @ x, edge[:-1]]), edge])

        p = len(self.scale)
        at_once = max(by_device(2**19, 2**26) // p, p)
        return sum_over_rows(term, None, Batch(self.raw, weight=factors), at_once)
