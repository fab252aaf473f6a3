"""The compiled program of a study: `vmap` of fit-and-score over one chunk."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.backend import has_float64
from jaxclf.core import Batch, Record
from jaxclf.fitting import as_key
from jaxclf.study.splits import Split


class Scorer(Record):
    """What a study wants to know about each fit. Its leaves may change without compiling."""

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        """The named results of one fit."""
        raise NotImplementedError

    @property
    def essential(self) -> Any:
        """Itself, less the requests that a checkpoint need not have met."""
        return self


class Layout(NamedTuple):
    """What is static in a program, besides the shapes of its inputs.

    Attributes:
        over_splits: gives one candidate's results, as `plain_fits` does.
        varying: for each leaf of the model, whether it has an axis of candidates.
        candidates: the length of that axis.
        paired: instead, that axis goes with the splits, and each has its own model.
    """

    over_splits: Any
    varying: tuple[bool, ...]
    candidates: int
    paired: bool

    def __call__(self, common: "Common", own: "Own") -> dict[str, Array]:
        """The program: [candidates, splits, ...] results by name."""
        axes = [0 if varies else None for varies in self.varying]
        axes = jax.tree.unflatten(jax.tree.structure(own.models), axes)
        of_one = self.over_splits(common, own, axes if self.paired else None)
        if self.candidates == 1:
            return jax.tree.map(lambda result: jnp.asarray(result)[None], of_one(own.models))
        return jax.vmap(of_one, (axes,), axis_size=self.candidates)(own.models)


class Common(NamedTuple):
    """The inputs that all the chunks share."""

    scorer: Scorer
    batch: Batch
    shared: Any = None


class Own(NamedTuple):
    """The inputs of one chunk. `keys` has a row for each split, or is one for all."""

    models: Any
    splits: Split
    keys: Any


def plain_fits(common: Common, own: Own, axes: Any) -> Callable[[Any], dict[str, Array]]:
    """A function from a model, whose `axes` go with the splits, to its [splits, ...] results."""

    def fit_and_score(model: Any, split: Split, key: Array) -> dict[str, Array]:
        return scored(common, model, model.fit(as_key(key), split.training(common.batch)), split)

    in_axes = axes, 0, 0 if own.keys.ndim == 2 else None
    return lambda model: jax.vmap(fit_and_score, in_axes)(model, own.splits, own.keys)


def scored(common: Common, model: Any, state: Any, split: Split, lost: Any = False) -> Any:
    """A fit's results, its `status` and `culprit`, and whether to `redo` it with more digits."""
    results = common.scorer.measure(model, state, common.batch, split)
    return results | {"status": state.status, "culprit": state.culprit, "redo": redo(state, lost)}


def redo(state: Any, lost: Any) -> Array:
    """Whether digits were `lost` on the way to a state, or float64 would give it more."""
    return jnp.asarray(lost) | (state.rough is not None and has_float64() and state.rough)
