"""The compiled program of a study: `vmap` of fit-and-score over one chunk."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import NamedSharding

from jaxclf.core import sharding
from jaxclf.core.batch import Batch
from jaxclf.core.compiling import Style, compiler_options
from jaxclf.core.record import Record
from jaxclf.core.status import Status
from jaxclf.fitting.checks import as_key
from jaxclf.fitting.summing import origins
from jaxclf.study import shared_sums
from jaxclf.study.plans import Split
from jaxclf.study.recited import RecitedPosteriors, measure_recited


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
        varying: for each leaf of the model, whether it has an axis of candidates.
        candidates: the length of that axis.
        paired: instead, that axis goes with the splits, and each has its own model.
        in_turn: the fits are judged one by one.
    """

    route: shared_sums.Route
    folds: int
    varying: tuple[bool, ...]
    candidates: int
    paired: bool
    style: Style
    in_turn: bool


class Common(NamedTuple):
    """The inputs that all the chunks share."""

    scorer: Scorer
    batch: Batch
    central: Any = None
    shared: Any = None


class Own(NamedTuple):
    """The inputs of one chunk. `keys` has a row for each split, or is one for all."""

    models: Any
    splits: Split
    keys: Any


def _roughness(state: Any) -> dict[str, Array]:
    return {} if state.rough is None else {"rough": state.rough}


def fit_and_score(layout: Layout, common: Common, own: Own) -> dict[str, Array]:
    """[candidates, splits, ...] results, with each fit's `status`, `culprit` and `redo`."""
    (scorer, batch, central, shared), (models, splits, keys) = common, own
    axes = [0 if varies else None for varies in layout.varying]
    model_axes = jax.tree.unflatten(jax.tree.structure(models), axes)

    def fit(model: Any, split: Split, key: Array, moments: Any) -> Any:
        if moments is None:
            return model.fit(as_key(key), split.training(batch))
        return model.from_moments(moments.replace(anchor=anchor), batch.levels)

    def judge(split: Split, model: Any, state: Any) -> dict[str, Array]:
        ending = {"status": state.status, "culprit": state.culprit} | _roughness(state)
        return scorer.measure(model, state, batch, split) | ending

    def fit_and_judge(model: Any, split: Split, *more: Any) -> dict[str, Array]:
        return judge(split, model, fit(model, split, *more))

    def by_update(model: Any) -> dict[str, Array]:
        def recite(split: Split, scores: Array, priors: Array, redo: Array) -> dict[str, Array]:
            results = measure_recited(
                scorer, RecitedPosteriors(), (scores[None], priors), batch, split
            )
            return results | {"status": Status.OK.code, "culprit": np.int32(-1), "redo": redo}

        if shared is None:
            state, lost = model.fit(as_key(keys.reshape(-1, 2)[0]), batch), np.False_
        else:
            whole = shared.moments(origins(model, batch, central)[:-1])
            state, lost = model.from_moments(whole, batch.levels), whole.cancelled(shared)
        scores, priors, doubtful = model.left_out(state, batch.take(splits.test[:, 0]))
        rough = {name: jnp.full(len(scores), mark) for name, mark in _roughness(state).items()}
        return jax.vmap(recite)(splits, scores, priors, doubtful | lost) | rough

    def over_splits(model: Any) -> dict[str, Array]:
        if layout.route == "update":
            return by_update(model)
        in_axes = model_axes if layout.paired else None, 0, 0 if keys.ndim == 2 else None, 0
        if layout.in_turn:
            states = jax.vmap(fit, in_axes)(model, splits, keys, moments)
            results = lax.map(lambda own: judge(own[0], model, own[1]), (splits, states))
        else:
            results = jax.vmap(fit_and_judge, in_axes)(model, splits, keys, moments)
        return results | {"redo": jnp.zeros_like(results["status"], bool) if redo is None else redo}

    with jax.default_matmul_precision("highest"):
        anchor = moments = redo = None
        if layout.route not in (
            "plain",
            "update",
        ):  # this uses no leaf, so it serves all the candidates
            anchor, route = origins(models, batch, central)[-1], layout[:2]
            moments, redo = shared_sums.training_moments(
                *route, models, batch, central, shared, splits
            )
        if layout.candidates == 1:
            return jax.tree.map(lambda result: jnp.asarray(result)[None], over_splits(models))
        return jax.vmap(over_splits, (model_axes,), axis_size=layout.candidates)(models)


@dataclass
class Program:
    """A compiled program.

    Attributes:
        memory: the bytes that one call needs beyond its inputs.
        seconds: what a call took, once one has been timed.
    """

    call: Callable[[Common, Own], dict[str, Array]]
    memory: int
    seconds: float = 0


def compiled(layout: Layout, common: Common, own: Own, mesh: Any = None) -> Program:
    """The program for inputs of these shapes, compiled on first use.

    On a mesh it takes a chunk for each device, stacked.
    """
    leaves, tree = jax.tree.flatten((common, own))
    shapes = tuple((leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype)) for leaf in leaves)
    return _compile(layout, mesh, tree, shapes)


@functools.lru_cache(maxsize=48)  # see `core.housekeeping` for why they are few
def _compile(layout: Layout, mesh: Any, tree: Any, shapes: tuple[Any, ...]) -> Program:
    blank = [jax.ShapeDtypeStruct(*each) for each in shapes]
    common, own = jax.tree.unflatten(tree, blank)
    function: Any = functools.partial(fit_and_score, layout)
    if mesh is None:
        function = jax.jit(function)
    else:
        own = jax.tree.map(lambda leaf: leaf.update(shape=(mesh.size, *leaf.shape)), own)
        places = NamedSharding(mesh, sharding.ALL), NamedSharding(mesh, sharding.EACH)
        function = jax.jit(sharding.side_by_side(function, mesh), in_shardings=places)
    program = function.lower(common, own).compile(compiler_options(layout.style))
    use: Any = program.memory_analysis()
    return Program(program, use.temp_size_in_bytes + use.output_size_in_bytes if use else 0)
