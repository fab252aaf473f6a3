"""Lloyd's k-means."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.core.arithmetic import class_sums, reciprocal
from jaxclf.core.batch import Batch
from jaxclf.core.control import any_lane, rows_of
from jaxclf.core.draws import scramble
from jaxclf.core.nearest import nearest, rows_at_once
from jaxclf.core.status import Status
from jaxclf.prototypes.restarts import Partition, Partitioner, each_restart
from jaxclf.prototypes.starts import refill, worst_served


class Classes(NamedTuple):
    """Weighted sums over the rows nearest to each center: of 1, of x - c, and of |x - c|².

    The checksum of all the labels shows whether any has changed.
    """

    sizes: Array
    pulls: Array
    criterion: Array
    checksum: Array


def assign(centers: Array, usable: Array, batch: Batch) -> Classes:
    """Give each row to its nearest center, a tile at a time."""
    return batch.summed(_assign, (centers, jnp.asarray(usable)))


def _assign(codebook: tuple[Array, Array], batch: Batch, device: Array) -> Classes:
    (centers, usable), (k, p) = codebook, codebook[0].shape

    # Adding up the rows themselves saves a pass, but costs digits if they lie far out. And an
    # empty class must not take a row that only rounding keeps from its center.
    digits_to_spare = centers.dtype == np.float64 and len(batch.x) > 512
    far = jnp.abs(centers).max() > 1e3 * jnp.abs(centers - centers[:1]).max()
    weighted = not batch.binary and jnp.any((batch.weight != 0) & (batch.weight != 1))

    def part(rows: Batch, first: Array) -> Classes:
        labels, weight = nearest(rows.x, centers, usable), rows.weight[:, None]
        gaps = rows.x - rows_of(centers, labels)
        cells = (
            device * len(batch.x) + first + np.arange(len(labels), dtype=np.int32)
        ) * k + labels
        marks = jnp.where(rows.weight > 0, scramble(cells.astype(np.uint32), np.uint32(1)), 0)
        sizes = class_sums(weight, labels, k)

        def from_gaps() -> Array:
            return class_sums(weight * (rows.x - rows_of(centers, labels)), labels, k)

        def from_rows() -> Array:
            return (
                class_sums(rows.x, jnp.where(rows.weight > 0, labels, k), k + 1)[:k]
                - sizes * centers
            )

        return Classes(
            sizes[:, 0],
            lax.cond(
                any_lane(far | weighted | jnp.any(usable & (sizes[:, 0] == 0))),
                from_gaps,
                from_rows,
            )
            if digits_to_spare
            else from_gaps(),
            jnp.sum(weight * gaps * gaps),
            marks.sum(dtype=np.uint32),
        )

    return batch.in_tiles(part, rows_at_once(k, p))


class KMeans(Partitioner):
    """Alternate assignment to the nearest center and means, until no label changes (Lloyd, 1957).

    The state has the `centers`, the classes' `sizes` and the `criterion` W of the best
    restart, and those of all the restarts in `runs`. An empty class takes the worst-served row.

    Attributes:
        k: the number of centers.
        start: "k-means++", "random" for distinct rows, or the [k, p] centers themselves.
        restarts: the number of starts. Given centers are one.
        max_steps: the most passes.
        history: note the `centers` and the `criterion` at each step.
        active: use only so many of the k centers. It is a leaf, so `vmap` runs over it.

    >>> import jaxclf as jc
    >>> fitted = jc.fit(jc.KMeans(2, start=[0, 2]), jc.Data([0, 2, 10, 12]))
    >>> fitted.state.centers.ravel(), float(fitted.state.criterion), fitted.predict([3, 9])
    (array([ 1., 11.]), 4.0, array([0, 1], dtype=int32))
    """

    max_steps: int = 300

    shards_rows = True

    def validate(self) -> None:
        super().validate()
        self.require_count("max_steps")

    def remember(self, centers: Array, batch: Batch) -> Array:
        return jnp.uint32(0)

    @each_restart
    def step(self, run: Partition, batch: Batch) -> Partition:
        """c_j ← the mean of the rows nearest to c_j."""
        usable = self.usable(run)
        classes = assign(run.centers, usable, batch)
        means = run.centers + classes.pulls * reciprocal(classes.sizes)[:, None]
        centers, _ = refill(means, classes.sizes > 0, usable, batch, worst_served(batch))
        settled = (classes.checksum == run.memory) & (run.steps > 0)
        status = jnp.where(settled, Status.OK.code, Status.NOT_CONVERGED.code)
        return run.replace(centers=centers, memory=classes.checksum, status=status)

    def measure(self, run: Partition, batch: Batch) -> Partition:
        classes = assign(run.centers, self.usable(run), batch)
        return run.replace(sizes=classes.sizes, criterion=classes.criterion)
