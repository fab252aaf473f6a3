"""Branches and loops that stay cheap under `vmap`, and the barrier against XLA's fusion."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

from jaxclf.backend.device import by_device, on_cpu

T = TypeVar("T")


@custom_vmap
def any_lane(condition: Array) -> Array:
    """Whether the condition holds in any lane of the enclosing `vmap`s.

    The answer is the same for all lanes, so a branch on it stays a real branch.
    """
    return condition


@any_lane.def_vmap
def _reduce_lanes(size: int, batched: Any, condition: Array) -> tuple[Array, bool]:
    return any_lane(jnp.any(condition)), False


def with_batching(
    single: Callable[[T], Any], many: Callable[..., Any], plain: Callable[[T], Any] | None = None
) -> Callable[[T], Any]:
    """`single`, which under `vmap` is `many(lanes, batched, argument)`, as in `custom_vmap`.

    Args:
        plain: what is differentiated in its place.
    """
    batchable = custom_vmap(single)
    batchable.def_vmap(many)
    # A custom batching rule has no transpose, so derivatives take the plain way.
    differentiable = jax.custom_jvp(lambda argument: batchable(argument))
    differentiable.defjvp(lambda primals, tangents: jax.jvp(plain or single, primals, tangents))
    return differentiable


def lane_by_lane(
    function: Callable[[Any], Any],
    plain: Callable[[Any], Any] | None = None,
    together: Callable[[int, Any, Any], Any] = lambda *_: None,
) -> Callable[[Any], Any]:
    """The function, which under `vmap` runs for one lane after another. See `with_batching`.

    Args:
        together: from the lanes, what is batched and the argument, all their results at once,
            or None if it has no better way.
    """

    def many(lanes: int, batched: Any, argument: Any) -> tuple[Any, Any]:
        if (results := together(lanes, batched[0], argument)) is not None:
            return results, jax.tree.map(lambda _: True, results)
        (leaves, tree), mapped = jax.tree.flatten(argument), jax.tree.leaves(batched)

        def lane(own: list[Any]) -> Any:
            merged = [a if b is None else b for a, b in zip(leaves, own, strict=True)]
            return single(jax.tree.unflatten(tree, merged))

        results = lax.map(lane, [a if own else None for a, own in zip(leaves, mapped, strict=True)])
        return results, jax.tree.map(lambda _: True, results)

    traced = jax.jit(function, inline=True)  # so that the lanes reuse its trace
    single = with_batching(traced, many, plain)
    return single


@jax.custom_jvp
def barrier(tree: T) -> T:
    """The same arrays, worked out once. XLA would redo cheap ones in each loop that reads them."""
    if jax.__version_info__ >= (0, 11, 2) or not on_cpu():
        return lax.optimization_barrier(tree)
    return set_xla_metadata(_barrier(tree), inlineable="false")  # it fuses across a bare barrier


_barrier = jax.jit(lax.optimization_barrier)
barrier.defjvp(lambda primals, tangents: (barrier(*primals), *tangents))


def either(condition: Array, rare: Callable[[], Array], usual: Callable[[], Array]) -> Array:
    """`lax.cond` on matrices, flattened so that the rare branch cannot impose its layout."""
    shape: list[int] = []

    def flat(branch: Callable[[], Array]) -> Array:
        matrix = branch()
        shape[:] = matrix.shape
        return matrix.ravel()

    return lax.cond(condition, lambda: flat(rare), lambda: flat(usual)).reshape(shape)


def only_if(condition: Array, rare: Callable[[], T], otherwise: T) -> T:
    """`rare()` if the condition holds in any lane. Elsewhere the two must be the same."""
    return lax.cond(any_lane(condition), rare, lambda: otherwise)


def eigenvectors(matrix: Array) -> Array:
    """Those of a symmetric matrix as rows, by falling eigenvalue."""

    def of(matrix: Array) -> Array:
        return lax.linalg.eigh(matrix, symmetrize_input=False)[0].T[::-1]

    # On JAX 0.10 LAPACK's batched form deadlocks when two programs run it at once.
    return by_device(lane_by_lane(of), of)(matrix)
