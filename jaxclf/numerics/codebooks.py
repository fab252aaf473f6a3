"""Models that replace each row by the nearest of some centers."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import map_tiles, replaceable
from jaxclf.core import Batch, Coder, first_least, overrides, rows_of, sum_over_rows
from jaxclf.numerics.distances import nearest_center, rows_at_once, squared_distances
from jaxclf.numerics.draws import scramble
from jaxclf.numerics.moments import class_sums


class Quantizer(Coder):
    """A model that replaces each row by the nearest of `state.centers`, its codebook."""

    invariances = frozenset({"origin", "scale"})

    def usable(self, state: Any) -> Array:
        """[k] marks on the centers that may win a row."""
        return self._in_use(len(state.centers))

    def embedded(self, state: Any, x: Array) -> Array:
        """The rows in a space where its distance is Euclidean."""
        return x

    def distances(self, state: Any, x: Array) -> Array:
        """[n, k] squared distances to the centers; infinite for one that is not in use."""
        distances = squared_distances(self.embedded(state, x), self.embedded(state, state.centers))
        return jnp.where(self.usable(state)[None], distances, np.inf)

    def winners(self, state: Any, x: Array, new_rows: bool = False) -> Array:
        """[n] the index of the least of those distances, for as many rows as memory holds."""
        if overrides(self, "distances"):
            return first_least(self.distances(state, x).T)
        x, centers = self.embedded(state, x), self.embedded(state, state.centers)
        usable = jnp.asarray(self.usable(state))
        if new_rows:  # a column on which the centers agree cannot decide, but could drown others
            decides = jnp.any(usable[:, None] & (centers != centers[:1]), axis=0, keepdims=True)
            x = jnp.where(decides, x, centers[:1])
        return nearest_center(*lax.stop_gradient((x, centers)), usable)

    def encode(self, state: Any, x: Array) -> Array:
        """[n] the index of the nearest center. Ties go to the first."""
        at_once = rows_at_once(*state.centers.shape)
        return map_tiles(lambda rows: self.winners(state, rows, new_rows=True), x, at_once)

    def predict(self, state: Any, x: Array) -> Array:
        return Quantizer.encode(self, state, x)

    def decode(self, state: Any, codes: Array) -> Array:
        return state.centers[codes.astype(np.int32)]


class Clusters(NamedTuple):
    """Weighted sums over the rows nearest to each center c.

    Attributes:
        sizes, offsets: [k] those of 1, and [k, p] those of x - c.
        criterion: that of |x - c|², over all the centers.
        checksum: of which rows go where. It shows whether any has changed its center.
    """

    sizes: Array
    offsets: Array
    criterion: Array
    checksum: Array


@replaceable
def offset_sums(rows: Batch, labels: Array, centers: Array, usable: Array, sizes: Array) -> Array:
    """[k, p] the weighted sums of x - c over the rows with each center's label."""
    d = rows.x - rows_of(centers, labels)
    return class_sums(rows.weight[:, None] * d, labels, len(centers))


def clusters_of(model: Quantizer, state: Any, batch: Batch) -> Clusters:
    """Give each row to its nearest center, and add up."""
    k, p = state.centers.shape

    def term(common: Any, rows: Batch, first: Array) -> Clusters:
        (model, state), weight = common, rows.weight[:, None]
        labels = model.winners(state, rows.x)
        d = rows.x - rows_of(state.centers, labels)
        pairs = (first + np.arange(len(labels), dtype=np.int32)) * k + labels
        hashes = jnp.where(rows.weight > 0, scramble(pairs.astype(np.uint32), np.uint32(1)), 0)
        sizes = class_sums(weight, labels, k)[:, 0]
        offsets = offset_sums(rows, labels, state.centers, model.usable(state), sizes)
        return Clusters(sizes, offsets, jnp.sum(weight * d * d), hashes.sum(dtype=np.uint32))

    return sum_over_rows(term, (model, state), batch, rows_at_once(k, p))
