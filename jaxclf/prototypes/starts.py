"""Where the centers of a codebook begin."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import only_if
from jaxclf.core import Batch, Column, at, put
from jaxclf.numerics import Quantizer, distances_to, least_distances, pick, uniform

Choice = Callable[[Array, Array], Array]
"""The row for center i, from i and the rows' squared distances to the centers so far."""


class Started(Quantizer):
    """A quantizer whose field `start` is the name of a method, or the [k, p] first centers."""

    def __post_init__(self) -> None:
        start = self.hyperparameters()["start"]
        if not isinstance(start, str | Array):
            start = np.array(start, float)
            vars(self)["start"] = start[:, None] if start.ndim == 1 else start
        super().__post_init__()

    @property
    def units(self) -> int:
        """The number of centers."""
        return self.hyperparameters()["k"]

    @property
    def given(self) -> Any:
        """The first centers, or None if a method is to find them."""
        return None if isinstance(start := self.hyperparameters()["start"], str) else start

    def _require_start(self, *methods: str) -> None:
        """Refuse anything but one of the methods, or a finite row for each center."""
        if self.given is None:
            self._require_choice("start", *methods)
        elif self.given.ndim != 2 or len(self.given) != self.units:
            self._refuse_shape("columns")
        elif isinstance(self.given, np.ndarray) and not np.isfinite(self.given).all():
            raise ValueError(f"{type(self).__name__}'s start must hold finite numbers.")

    def check(self, columns: tuple[Column, ...]) -> None:
        super().check(columns)
        if self.given is not None and self.given.shape[1] != len(columns):
            self._refuse_shape(len(columns))

    def _refuse_shape(self, columns: object) -> None:
        raise ValueError(
            f"{type(self).__name__}'s start must have the shape ({self.units}, {columns}), "
            f"a row for each center, not {self.given.shape}."
        )

    def first_centers(self, seed: Array, batch: Batch) -> tuple[Array, Array]:
        """[k, p] centers, and marks on those for which there was a row of their own."""
        if self.given is not None:
            return self.given, jnp.asarray(self._in_use(self.units))
        choose = self.drawn(seed, batch)
        first = at(batch.x, choose(jnp.int32(0), jnp.ones_like(batch.weight)))
        centers, distances = jnp.tile(first, (self.units, 1)), distances_to(batch.x, first)
        wanted = jnp.asarray(self._in_use(self.units))
        centers, lacking = _place(centers, wanted.at[0].set(False), distances, batch, choose, 1)
        return centers, wanted & ~lacking & batch.weight.any()

    def drawn(self, seed: Array, batch: Batch) -> Choice:
        """k-means++ draws a row by weight × squared distance; "random", any new one by weight."""
        spread = self.given is None and self.hyperparameters()["start"] == "k-means++"

        def choose(i: Array, distances: Array) -> Array:
            odds = distances if spread else (distances > 0).astype(distances.dtype)
            return pick(_live(batch, batch.weight * odds), uniform(seed, distances.dtype, i))

        return choose


def worst_served(batch: Batch) -> Choice:
    """The live row that is farthest from the centers."""
    return lambda i, distances: lax.argmax(_live(batch, distances), 0, np.int32)


def refill(
    centers: Array, placed: Array, wanted: Array, batch: Batch, choose: Choice
) -> tuple[Array, Array]:
    """Put each center that is wanted and not placed on a row, and mark those still without."""
    lacking = wanted & ~placed

    def fill() -> tuple[Array, Array]:
        distances = least_distances(batch.x, centers, placed)[0]
        return _place(
            centers, lacking, jnp.where(placed.any(), distances, np.inf), batch, choose, 0
        )

    return only_if(lacking.any(), fill, (centers, lacking))


def _live(batch: Batch, values: Array) -> Array:
    return jnp.where(batch.weight > 0, values, 0)


def _place(
    centers: Array, lacking: Array, distances: Array, batch: Batch, choose: Choice, first: int
) -> tuple[Array, Array]:
    def place(i: Array, now: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        centers, lacking, distances = now
        row = choose(i, lax.stop_gradient(jnp.where(jnp.isinf(distances), 1, distances)))
        takes = at(lacking, i) & (at(distances, row) > 0) & (at(batch.weight, row) > 0)
        center = jnp.where(takes, at(batch.x, row), at(centers, i))
        distances = jnp.where(
            takes, jnp.minimum(distances, distances_to(batch.x, center)), distances
        )
        return put(centers, i, center), put(lacking, i, at(lacking, i) & ~takes), distances

    start = centers, lacking, distances
    return lax.fori_loop(np.int32(first), np.int32(len(centers)), place, start)[:2]
