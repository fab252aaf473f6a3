"""k-means by transfers of single rows."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import map_rows
from jaxclf.core import Batch, Status, at, first_least, first_of, put, ratio, reciprocal, rows_of
from jaxclf.loops import each_restart, scan_rows
from jaxclf.numerics import class_sums, least_distances
from jaxclf.prototypes.partition import Partition, Partitioner


class _Means(NamedTuple):
    """Each class's mean, its weight, and the count of its live rows."""

    centers: Array
    sizes: Array
    members: Array

    @classmethod
    def of(cls, near: Array, labels: Array, batch: Batch) -> "_Means":
        weight, k = batch.weight[:, None], len(near)
        counted = jnp.hstack([weight, (weight > 0).astype(weight.dtype)])
        sizes, members = class_sums(counted, labels, k).T
        pulls = class_sums(weight * (batch.x - rows_of(near, labels)), labels, k)
        return cls(near + pulls * reciprocal(sizes)[:, None], sizes, members)

    def after(self, x: Array, weight: Array, source: Array, target: Array) -> "_Means":
        """With one row moved: both means change at once."""
        index = np.arange(len(self.sizes), dtype=np.int32)
        sign = (index == target).astype(x.dtype) - (index == source).astype(x.dtype)
        sizes = self.sizes + sign * weight
        centers = self.centers + ratio(sign * weight, sizes)[:, None] * (x[None] - self.centers)
        return _Means(centers, sizes, self.members + sign)


class TransferKMeans(Partitioner):
    """Move single rows between classes for as long as that lowers W (Hartigan, 1975).

    A row of weight w goes, whole, from class k to class l if
    n_l d_l² / (n_l + w) < n_k d_k² / (n_k - w). No class is ever emptied. Where these moves
    stop, Lloyd's would too, but not the reverse. The arguments and the state are as for
    `KMeans`; `state.memory` has the rows' classes.

    Attributes:
        rule: "best" makes each row's best move in turn; "steepest" makes, in each step, the
            one best move of any row; "nearest" moves each row in turn to its nearest center.
        max_steps: by default 300 passes, or 100,000 single moves.
    """

    rule: str = "best"
    max_steps: int | None = None

    moves_whole_rows = True

    def validate(self) -> None:
        super().validate()
        self._require_choice("rule", "best", "steepest", "nearest")
        if self.max_steps is not None:
            self._require_count("max_steps")

    @property
    def passes(self) -> int:
        return self.max_steps or (100_000 if self.rule == "steepest" else 300)

    def remember(self, centers: Array, batch: Batch) -> Array:
        return least_distances(batch.x, centers, self._in_use(self.k))[1]

    def best_move(self, means: _Means, x: Array, weight: Array, own: Array) -> tuple[Array, Array]:
        """The class that one row should join, and by how much that lowers W."""
        distances, sizes = self.distances(means, x[None])[0], means.sizes
        is_own = np.arange(self.k, dtype=np.int32) == own
        if self.rule == "nearest":
            costs = jnp.where(sizes > 0, distances, 0)
        else:
            costs = ratio(sizes * distances, jnp.where(is_own, sizes - weight, sizes + weight))
        leaving = jnp.where(at(means.members, own) > 1, at(costs, own), 0)
        joining = jnp.where(is_own | ~self._in_use(self.k), np.inf, costs)
        # A gain within the rounding of the means is a tie, on which moves would cycle.
        size = jnp.sum(jnp.where(means.centers[0] != x, x * x, 0))
        noise = 4 * float(jnp.finfo(x.dtype).eps) * (4 * leaving + jnp.sqrt(size * leaving))
        best = first_least(joining)
        gain = leaving - at(joining, best)
        helps = (gain > noise) & (weight > 0)
        return jnp.where(helps, best, own), jnp.where(helps, weight * gain, 0)

    @each_restart
    def step(self, run: Partition, batch: Batch) -> Partition:
        """Offer each row its move, or make the best move of all."""
        labels, rows = run.memory, (batch.x, batch.weight, run.memory)
        means = _Means.of(run.centers, labels, batch)

        def gains(rows: Any) -> Array:
            return jax.vmap(functools.partial(self.best_move, means))(*rows)[1]

        if self.rule == "steepest":
            i = lax.argmax(map_rows(gains, rows, run.centers.size), 0, np.int32)
            means, target = _offer(self, means, [at(each, i) for each in rows])
            moved = put(labels, i, target)
        else:
            means, moved = scan_rows(_offer, self, means, rows)
        status = first_of((jnp.any(moved != labels), Status.NOT_CONVERGED))
        return run.replace(centers=means.centers, memory=moved, status=status)

    def measure(self, run: Partition, batch: Batch) -> Partition:
        means = _Means.of(run.centers, run.memory, batch)
        d = batch.x - rows_of(means.centers, run.memory)
        criterion = jnp.sum(batch.weight[:, None] * d * d)
        return run.replace(centers=means.centers, sizes=means.sizes, criterion=criterion)


def _offer(model: TransferKMeans, means: _Means, row: Any) -> tuple[_Means, Array]:
    (x, weight, own), (target, _) = row, model.best_move(means, *row)
    after = lax.cond(target == own, lambda: means, lambda: means.after(x, weight, own, target))
    return after, target
