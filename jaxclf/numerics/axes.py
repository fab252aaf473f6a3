"""Principal axes: the eigenvectors of a covariance, by falling variance."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import eigenvectors, row_wise
from jaxclf.core.arithmetic import at, diagonal, ratio, reciprocal, safe_sqrt
from jaxclf.core.batch import Batch
from jaxclf.core.columns import Column
from jaxclf.core.record import Record
from jaxclf.core.roles import Coder, Transformer
from jaxclf.core.status import Status, first_of
from jaxclf.numerics.moments import Moments, summarize
from jaxclf.numerics.spread import distance_from

_ALWAYS_SQUARE = 256  # up to so many columns a state keeps one shape, however few the rows


def principal_axes(scatter: Array, count: int) -> tuple[Array, Array]:
    """The first [count, p] axes of a [p, p] scatter, and the sums of squares along them.

    A sum is zero where it is no more than the rounding error of its own terms, so a column
    in small units is not mistaken for an empty direction.
    """
    squares = diagonal(scatter)
    order = jnp.argsort(-squares)  # with large entries first, small eigenvalues keep their digits
    unit = jnp.where(squares.max() > 0, squares.max(), 1)
    sorted_axes = eigenvectors(jnp.nan_to_num(scatter[order][:, order] / unit))[:count]
    axes = jnp.zeros_like(sorted_axes).at[:, order].set(sorted_axes, unique_indices=True)
    along, eps = jnp.sum((axes @ scatter) * axes, axis=1), float(jnp.finfo(scatter.dtype).eps)
    noise = 16 * eps * (jnp.abs(axes) @ safe_sqrt(squares)) ** 2 + (16 * eps) ** 2 * unit
    along = jnp.where(along > noise, along, 0)
    rank = jnp.argsort(-along)
    return signed(axes[rank]), along[rank]


def axes_of_rows(rows: Array, count: int) -> tuple[Array, Array]:
    """The same for the scatter rowsᵀ rows of a wide table, from its Gram matrix.

    An empty direction's axis is zero.
    """
    mixtures, along = principal_axes(rows @ rows.T, min(count, len(rows)))
    floor = 16 * float(jnp.finfo(rows.dtype).eps) * along[0]
    along = jnp.where(along > floor, along, 0)
    axes, missing = (mixtures * reciprocal(safe_sqrt(along))[:, None]) @ rows, count - len(along)
    return jnp.pad(signed(axes), ((0, missing), (0, 0))), jnp.pad(along, (0, missing))


def signed(axes: Array) -> Array:
    """Each row turned so that its largest entry in size is positive; of equals, the first."""
    size = jnp.abs(axes)
    largest = size >= size.max(axis=1, keepdims=True) * (
        1 - float(jnp.finfo(size.dtype).eps) ** 0.5
    )
    entry = jnp.take_along_axis(axes, lax.argmax(largest, 1, np.int32)[:, None], axis=1)
    return jnp.where(entry < 0, -axes, axes)


def orthonormalized(rows: Array) -> Array:
    """Gram and Schmidt's basis, in order. A row that adds no direction becomes zero."""
    tolerance = float(jnp.finfo(rows.dtype).eps) ** 0.75

    def add(basis: Array, numbered: tuple[Array, Array]) -> tuple[Array, None]:
        i, row = numbered
        rest = row - (basis @ row) @ basis
        rest -= (basis @ rest) @ basis  # twice is enough for full precision
        length = safe_sqrt(rest @ rest)
        new = rest * jnp.where(length > tolerance * jnp.abs(row).max(), reciprocal(length), 0)
        return basis.at[i].set(new), None

    return lax.scan(add, jnp.zeros_like(rows), (jnp.arange(len(rows)), rows))[0]


class Scatter(Record):
    """The rows so far, as much of them as their principal axes need.

    Attributes:
        moments: of all rows as one class; only their diagonal while there is a `root`.
        root: [r, p] with rootᵀ root the scatter, for as long as r is far below p.
    """

    moments: Moments
    root: Any = None

    @classmethod
    def empty(cls, batch: Batch) -> Self:
        """Of no rows, in the form that suits the batch."""
        if not is_wide(*batch.x.shape):
            return cls(Moments.empty(batch.unlabeled(), "pooled"))
        return cls(Moments.empty(batch.unlabeled(), "diagonal"), jnp.asarray(batch.x)[:0])

    @property
    def count(self) -> Array:
        """The rows' weight."""
        return self.moments.count[0]

    @property
    def mean(self) -> Array:
        """[p]."""
        return self.moments.mean[0]

    def merge(self, batch: Batch) -> Self:
        """With one more batch."""
        batch, old = batch.unlabeled(), self.moments
        if self.root is None:
            return type(self)(old.merge(summarize(batch, "pooled")))
        if not is_wide(len(self.root) + len(batch.x), len(self.mean)):
            pooled = Moments(
                old.count, old.count[:, None], old.mean, self.root.T @ self.root, "pooled"
            )
            return type(self)(pooled).merge(batch)
        x, count = batch.masked().x, batch.weight.sum()
        origin = at(x, lax.argmax(batch.weight > 0, 0, np.int32))
        mean = origin + batch.shares() @ (x - origin[None])
        root = safe_sqrt(batch.weight)[:, None] * (x - mean[None])
        squares = jnp.ones_like(batch.weight)[None] @ root**2
        new = Moments(count[None], jnp.full_like(squares, count), mean[None], squares, "diagonal")
        if len(self.root):
            between = safe_sqrt(ratio(self.count * count, self.count + count)) * (mean - self.mean)
            root = jnp.vstack([self.root, root, between[None]])
        return type(self)(old.merge(new), root)

    def axes(self, count: int, exactly: bool = True) -> tuple[Array, Array]:
        """The first axes and the sums of squares along them. Unless `exactly`, at most r."""
        if self.root is None:
            return principal_axes(self.moments.scatter, count)
        return axes_of_rows(self.root, count if exactly else min(count, len(self.root)))


def is_wide(rows: int, columns: int) -> bool:
    """Whether such a table is better kept than its p × p scatter."""
    return columns > max(rows, _ALWAYS_SQUARE)


class Projector(Coder, Transformer):
    """A model that describes a row by its coordinates a = Q(x - mean) on a few axes.

    Its state has `mean`, the [m, p] axes Q as `components`, and the `variances` along them.
    A direction without variance has the coordinate zero.
    """

    invariances = frozenset({"origin"})

    def width(self, columns: int) -> int:
        """The number of its outputs on so many columns."""
        raise NotImplementedError

    def check(self, columns: tuple[Column, ...]) -> None:
        super().check(columns)
        if (wanted := self.width(len(columns))) > len(columns):
            raise ValueError(
                f"{type(self).__name__} asks for {wanted} components, which is more than the "
                f"{len(columns)} columns. Ask for at most {len(columns)}."
            )

    def output(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return tuple(Column(f"PC{i + 1}") for i in range(self.width(len(columns))))

    def with_new_spread(self, state: Any, batch: Batch) -> Any:
        """Its axes cannot turn toward a column that they lack, so a large one is a failure."""
        mean, axes, unit = self.basis(state)
        least = jnp.where(unit > 0, state.variances, np.inf).min()
        lost = ~axes.any(axis=0) & (
            distance_from(mean, batch) ** 2 > jnp.where(unit.any(), least, 0)
        )
        return state.replace(
            status=first_of((lost.any(), Status.UNLIKE_ROWS), otherwise=state.status)
        )

    def basis(self, state: Any) -> tuple[Array, Array, Array]:
        """The mean, the axes, and the unit of the coordinate on each; zero if it is empty."""
        return state.mean, state.components, (state.variances > 0).astype(state.mean.dtype)

    def predict(self, state: Any, x: Array) -> Array:
        """[n, m] the coordinates."""
        mean, axes, unit = self.basis(state)
        axes = axes * reciprocal(unit)[:, None]
        return row_wise(lambda rows: (rows - mean[None]) @ axes.T, x)

    def decode(self, state: Any, codes: Array) -> Array:
        mean, axes, unit = self.basis(state)
        return codes @ (axes * unit[:, None]) + mean[None]
