"""The compiled program of a study: `vmap` of fit-and-score over one chunk."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import NamedSharding

from jaxclf.core import sharding
from jaxclf.core.batch import Batch
from jaxclf.core.control import on_cpu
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
        paired: instead, that axis goes with the splits, and each has its own model.
        hasty: compile without optimizing, for a program that has little to do.
    """

    route: shared_sums.Route
    folds: int
    varying: tuple[bool, ...]
    candidates: int
    paired: bool
    hasty: bool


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


def fit_and_score(layout: Layout, common: Common, own: Own) -> dict[str, Array]:
    """[candidates, splits, ...] results, with each fit's `status`, `culprit` and `redo`."""
    (scorer, batch, central, shared), (models, splits, keys) = common, own
    axes = [0 if varies else None for varies in layout.varying]
    model_axes = jax.tree.unflatten(jax.tree.structure(models), axes)

    def one(model: Any, split: Split, key: Array, moments: Any, redo: Any) -> dict[str, Array]:
        if moments is None:
            state = model.fit(as_key(key), split.training(batch))
        else:
            state = model.from_moments(moments.replace(anchor=anchor), batch.levels)
        ending = {
            "status": state.status,
            "culprit": state.culprit,
            "redo": False if redo is None else redo,
        }
        return scorer.measure(model, state, batch, split) | ending

    def over_splits(model: Any) -> dict[str, Array]:
        in_axes = model_axes if layout.paired else None, 0, 0 if keys.ndim == 2 else None, 0, 0
        return jax.vmap(one, in_axes)(model, splits, keys, moments, redo)

    with jax.default_matmul_precision("highest"):
        anchor = moments = redo = None
        if layout.route != "plain":  # this uses no leaf, so it serves all the candidates
            anchor, route = shared_sums.origins(models, batch, central)[-1], layout[:2]
            moments, redo = shared_sums.training_moments(
                *route, models, batch, central, shared, splits
            )
        if layout.candidates == 1:
            return jax.tree.map(lambda result: jnp.asarray(result)[None], over_splits(models))
        return jax.vmap(over_splits, (model_axes,), axis_size=layout.candidates)(models)


class Program(NamedTuple):
    """A compiled program, and the bytes that one call needs beyond its inputs."""

    call: Callable[[Common, Own], dict[str, Array]]
    memory: int


def compiled(layout: Layout, common: Common, own: Own, mesh: Any = None) -> Program:
    """The program for inputs of these shapes, compiled on first use.

    On a mesh it takes a chunk for each device, stacked.
    """
    leaves, tree = jax.tree.flatten((common, own))
    return _compile(layout, mesh, tree, tuple((leaf.shape, leaf.dtype) for leaf in leaves))


def _compiler_options(layout: Layout) -> dict[str, Any]:
    """Settings for a CPU, where compiling is most of a small study's time."""
    if not on_cpu():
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
def _compile(layout: Layout, mesh: Any, tree: Any, shapes: tuple[Any, ...]) -> Program:
    blank = [jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(t)) for shape, t in shapes]
    common, own = jax.tree.unflatten(tree, blank)
    function: Any = functools.partial(fit_and_score, layout)
    if mesh is None:
        function = jax.jit(function)
    else:
        own = jax.tree.map(lambda leaf: leaf.update(shape=(mesh.size, *leaf.shape)), own)
        places = NamedSharding(mesh, sharding.ALL), NamedSharding(mesh, sharding.EACH)
        function = jax.jit(sharding.side_by_side(function, mesh), in_shardings=places)
    program = function.lower(common, own).compile(_compiler_options(layout))
    use: Any = program.memory_analysis()
    return Program(program, use.temp_size_in_bytes + use.output_size_in_bytes if use else 0)
