"""Lloyd's k-means."""

import jax.numpy as jnp
from jax import Array

from jaxclf.core import Batch, Status, first_of, reciprocal
from jaxclf.loops import each_restart
from jaxclf.numerics import clusters_of
from jaxclf.prototypes.partition import Partition, Partitioner
from jaxclf.prototypes.starts import refill, worst_served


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

    divides_rows = True  # a step needs only sums over them

    def validate(self) -> None:
        super().validate()
        self._require_count("max_steps")

    def remember(self, centers: Array, batch: Batch) -> Array:
        return jnp.uint32(0)

    @each_restart
    def step(self, run: Partition, batch: Batch) -> Partition:
        """c_j ← the mean of the rows nearest to c_j."""
        clusters = clusters_of(self, run, batch)
        means = run.centers + clusters.offsets * reciprocal(clusters.sizes)[:, None]
        centers, _ = refill(means, clusters.sizes > 0, self.usable(run), batch, worst_served(batch))
        moved = (clusters.checksum != run.memory) | (run.steps == 0)
        status = first_of((moved, Status.NOT_CONVERGED))
        return run.replace(centers=centers, memory=clusters.checksum, status=status)

    def measure(self, run: Partition, batch: Batch) -> Partition:
        clusters = clusters_of(self, run, batch)
        return run.replace(sizes=clusters.sizes, criterion=clusters.criterion)
