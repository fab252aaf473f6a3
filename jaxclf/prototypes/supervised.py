"""What LVQ and its relatives share: prototypes that belong to classes, and where they begin."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import any_lane, map_rows
from jaxclf.core import Batch, Classifier, at, put, ratio, select
from jaxclf.numerics import distances_to, least_by_class, nearest_rows, pick, seed_of, uniform
from jaxclf.prototypes.competitive import CodebookState, Competitive

_NEIGHBORS = 5
_TRIES = 8  # rows drawn for one prototype, of which the last is taken as it is


class PrototypeState(CodebookState):
    """A codebook whose centers have classes.

    Attributes:
        labels: [m] each prototype's class index.
    """

    labels: Array


class PrototypeClassifier(Classifier, Competitive):
    """A classifier that answers with the class of the nearest prototype.

    It has the fields `prototypes`, `start` and `labels`. `encode` gives the prototype's index.
    """

    def validate(self) -> None:
        super().validate()
        self._require_count("prototypes", 2)
        self._require_start("neighbors")
        labels = self.hyperparameters()["labels"]
        if (labels is None) != (self.given is None) or np.size(labels) not in (1, self.units):
            raise ValueError(
                f"{type(self).__name__} takes given prototypes as `start`, together with "
                "`labels`, the index of each one's class among the sorted classes."
            )

    @property
    def units(self) -> int:
        return self.hyperparameters()["prototypes"]

    def first_prototypes(self, key: Array, batch: Batch) -> dict[str, Array]:
        """The first `weights`, `labels` and `placed`."""
        m, k, given = self.units, batch.classes, self.hyperparameters()["labels"]
        if m < k or (given is not None and set(given) != set(range(k))):
            raise ValueError(
                f"{type(self).__name__} needs a prototype for each of the {k} classes. "
                f"`prototypes` counts those of all classes, and `labels` run from 0 to {k - 1}."
            )
        if given is not None:
            return {"weights": self.given, "labels": jnp.int32(given), "placed": jnp.ones(m, bool)}
        labels = _dealt(batch.class_weights(), m)
        zeros = jnp.zeros((m, len(batch.levels)), batch.x.dtype)
        placed = batch.present_classes()[labels]
        centers = _on_rows(seed_of(key), zeros, labels, placed, batch.masked())
        return {"weights": centers, "labels": labels, "placed": placed}

    def absorb(self, state: Any, batch: Batch) -> Any:
        """A class that a stream had lacked gets its prototype."""
        new = batch.present_classes()[state.labels] & ~state.placed
        centers = _on_rows(state.seed[-1], state.centers, state.labels, new, batch.masked())
        return self.with_centers(state, centers).replace(placed=state.placed | new)

    def with_centers(self, state: Any, centers: Array) -> Any:
        """The state with other prototypes."""
        return state.replace(weights=centers)

    def embedded(self, state: Any, x: Array) -> Array:
        """The rows, with zeros in the columns without spread."""
        return jnp.where(state.seen.varied[None], x, 0)

    def predict(self, state: Any, x: Array) -> Array:
        """[n] the class index of the nearest prototype."""
        return state.labels[self.encode(state, x)]

    def scores(self, state: Any, x: Array) -> Array:
        """[n, K] minus the squared distance to each class's nearest prototype."""
        k, largest = len(state.seen.classes), jnp.finfo(x.dtype).max

        def least(rows: Array) -> Array:
            distances = jnp.minimum(self.distances(state, rows), largest)
            return least_by_class(jnp.where(state.placed[None], distances, np.inf), state.labels, k)

        return -map_rows(least, x, 4 * self.units)

    def observe(self, state: Any, batch: Batch) -> dict[str, Any]:
        wrong = self.predict(state, batch.x) != batch.y
        return {"centers": state.centers, "errors": jnp.sum(jnp.where(wrong, batch.weight, 0))}


def _dealt(sizes: Array, count: int) -> Array:
    """[count] classes: one prototype for each, and the others in proportion to their sizes."""
    spare = count - len(sizes)
    ends = jnp.round(spare * ratio(jnp.cumsum(sizes), sizes.sum())).astype(np.int32)
    ends += np.arange(1, len(sizes) + 1, dtype=np.int32)
    passed = np.arange(count, dtype=np.int32)[:, None] >= ends[None, :-1]
    return passed.sum(axis=1, dtype=np.int32)


class _Search(NamedTuple):
    """The prototype that is being placed, the rows tried for it, and all rows not yet tried."""

    centers: Array
    i: Array
    tries: Array
    untried: Array


def _on_rows(seed: Array, centers: Array, labels: Array, wanted: Array, batch: Batch) -> Array:
    """Put the wanted prototypes on random rows of their classes that their neighbors bear out."""
    m, batch = len(centers), lax.stop_gradient(batch)

    def attempt(now: _Search) -> _Search:
        i = jnp.minimum(now.i, m - 1)
        own = jnp.where(batch.y == at(labels, i), batch.weight, 0)
        fresh = jnp.where(now.untried, own, 0)
        row = pick(jnp.where(fresh.any(), fresh, own), uniform(seed, own.dtype, i, now.tries))
        done = _borne_out(row, batch) | (now.tries + 1 >= _TRIES) | ~at(wanted, i)
        after = _Search(
            put(now.centers, i, at(batch.x, row)),
            now.i + done.astype(np.int32),
            jnp.where(done, 0, now.tries + 1),
            put(now.untried, row, False),
        )
        return select(now.i < m, after, now)

    first = jnp.where(wanted.any(), lax.argmax(wanted, 0, np.int32), m)
    search = _Search(lax.stop_gradient(centers), first, jnp.int32(0), jnp.ones(len(batch.x), bool))
    found = lax.while_loop(lambda now: any_lane(now.i < m), attempt, search).centers
    return jnp.where(wanted[:, None], found, centers)


def _borne_out(row: Array, batch: Batch) -> Array:
    """Whether a row's class wins the vote of its nearest neighbors, its own copies included."""
    weight = put(batch.weight, row, jnp.maximum(at(batch.weight, row) - 1, 0))
    distances = jnp.where(weight > 0, distances_to(batch.x, at(batch.x, row)), np.inf)
    rows, found = nearest_rows(distances, _NEIGHBORS)
    weight = jnp.where(jnp.isfinite(found), weight[rows], 0)
    say = jnp.clip(_NEIGHBORS - (jnp.cumsum(weight) - weight), 0, weight)
    votes = batch.take(rows).replace(weight=say).class_weights()
    return at(votes, at(batch.y, row)) >= votes.max()
