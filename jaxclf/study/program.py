"""The compiled program of a study: `vmap` of fit-and-score over one chunk."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.core.batch import Batch
from jaxclf.core.loops.once import MomentState
from jaxclf.core.record import Record
from jaxclf.core.threads import workers
from jaxclf.fitting.checks import as_key
from jaxclf.study import shared_sums
from jaxclf.study.plans import Split


class Scorer(Record):
    """What a study wants to know about each fit. Its leaves may change without compiling."""

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        """The named results of one fit."""
        raise NotImplementedError


class Layout(NamedTuple):
    """What is static in a program, besides the shapes of its inputs.

    Attributes:
        varying: for each leaf of the model, whether it has an axis of candidates.
        candidates: the length of that axis.
        hasty: compile without optimizing, for a program that has little to do.
    """

    route: shared_sums.Route
    folds: int
    varying: tuple[bool, ...]
    candidates: int
    hasty: bool


class Inputs(NamedTuple):
    """The arrays of one chunk. `keys` has a row for each split, or is one for all."""

    models: Any
    scorer: Scorer
    batch: Batch
    splits: Split
    keys: Any
    central: Any = None
    shared: Any = None


def fit_and_score(layout: Layout, inputs: Inputs) -> dict[str, Array]:
    """[candidates, splits, ...] results, with each fit's `status`, `culprit` and `redo`."""
    models, scorer, batch, splits, keys, central, shared = inputs

    def score(model: Any, state: Any, split: Split, redo: Any) -> dict[str, Array]:
        ending = {"status": state.status, "culprit": state.culprit, "redo": redo}
        return scorer.measure(model, state, batch, split) | ending

    def plainly(model: Any) -> dict[str, Array]:
        def one(split: Split, key: Array) -> dict[str, Array]:
            return score(model, model.fit(as_key(key), split.training(batch)), split, False)

        return jax.vmap(one, (0, 0 if keys.ndim == 2 else None))(splits, keys)

    def from_moments(model: Any) -> dict[str, Array]:
        def one(split: Split, moments: Any, redo: Array) -> dict[str, Array]:
            state = MomentState(moments.replace(anchor=anchor), batch.levels)
            return score(model, model.finish(state), split, redo)

        # This uses no leaf, so `vmap` does it once for all the candidates.
        anchor = shared_sums.origins(model, batch, central)[-1]
        route = layout.route, layout.folds
        moments = shared_sums.training_moments(*route, model, batch, central, shared, splits)
        return jax.vmap(one)(splits, *moments)

    over_splits = plainly if layout.route == "plain" else from_moments
    with jax.default_matmul_precision("highest"):
        if layout.candidates == 1:
            return jax.tree.map(lambda result: jnp.asarray(result)[None], over_splits(models))
        axes = [0 if varies else None for varies in layout.varying]
        in_axes = (jax.tree.unflatten(jax.tree.structure(models), axes),)
        return jax.vmap(over_splits, in_axes, axis_size=layout.candidates)(models)


class Program(NamedTuple):
    """A compiled program, and the bytes that one call needs beyond its inputs."""

    call: Callable[[Inputs], dict[str, Array]]
    memory: int


def compiled(layout: Layout, inputs: Inputs) -> Program:
    """The program for inputs of these shapes, compiled on first use."""
    leaves, tree = jax.tree.flatten(inputs)
    return _compile(layout, tree, tuple((leaf.shape, leaf.dtype) for leaf in leaves))


def _compiler_options(layout: Layout) -> dict[str, Any]:
    """Settings for a CPU, where compiling is most of a small study's time."""
    if jax.default_backend() != "cpu":
        return {}
    options: dict[str, Any] = {
        "xla_backend_optimization_level": 0 if layout.hasty else 1,  # 1 runs as fast as 3
        "xla_cpu_parallel_codegen_split_count": 1 if layout.hasty else workers(),
        "xla_cpu_prefer_vector_width": 512,
    }
    if layout.route == "plain":  # a reduction in the kernel library copies its operands first
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    if jax.__version_info__ < (0, 11) and (layout.hasty or layout.route != "plain"):
        options["xla_cpu_use_fusion_emitters"] = False  # twice as quick, but it slows a scan
    return options


@functools.lru_cache(maxsize=256)
def _compile(layout: Layout, tree: Any, shapes: tuple[Any, ...]) -> Program:
    blank = [jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(t)) for shape, t in shapes]
    function = jax.jit(fit_and_score, static_argnums=0)
    program = function.lower(layout, jax.tree.unflatten(tree, blank)).compile(
        _compiler_options(layout)
    )
    use: Any = program.memory_analysis()
    return Program(program, use.temp_size_in_bytes + use.output_size_in_bytes if use else 0)
