"""Control flow that stays cheap under `vmap` and differentiable under `grad`."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

T = TypeVar("T")

_BLOCK_CELLS = 2**18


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
def apart(tree: T) -> T:
    """The same arrays, worked out once. XLA would redo cheap ones in each loop that reads them."""
    if jax.__version_info__ >= (0, 11, 2) or not on_cpu():
        return lax.optimization_barrier(tree)
    return set_xla_metadata(_barrier(tree), inlineable="false")  # it fuses across a bare barrier


_barrier = jax.jit(lax.optimization_barrier)
apart.defjvp(lambda primals, tangents: (apart(*primals), *tangents))


def at(array: Array, index: Any, axis: int = 0) -> Array:
    """One slice, at an index that is known to be in range."""
    return lax.dynamic_index_in_dim(array, index, axis, False, allow_negative_indices=False)


def rows_of(table: Array, index: Any) -> Array:
    """The table's rows at indices that are known to be in range."""
    return jnp.asarray(table).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def put(array: Array, index: Any, value: Any) -> Array:
    """The array with that row replaced."""
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def on_cpu() -> bool:
    """Whether programs run on a CPU, which gains little from wide batches and needs its cache."""
    return jax.default_backend() == "cpu"


def select(condition: Array, new: T, old: T) -> T:
    """`jnp.where` on whole trees."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), new, old)


def either(condition: Array, rare: Callable[[], Array], usual: Callable[[], Array]) -> Array:
    """`lax.cond` on matrices, flattened so that the rare branch cannot impose its layout."""
    shape: list[int] = []

    def flat(branch: Callable[[], Array]) -> Array:
        matrix = branch()
        shape[:] = matrix.shape
        return matrix.ravel()

    return lax.cond(condition, lambda: flat(rare), lambda: flat(usual)).reshape(shape)


def in_blocks(function: Callable[[Array], Array], x: Array, rows: int) -> Array:
    """Apply a row-wise function to at most so many rows at a time, to bound its memory."""
    if len(x) <= max(rows, 1):
        return function(x)
    n, blocks = len(x), -(-len(x) // max(rows, 1))
    size, traced = -(-n // blocks), jax.jit(function, inline=True)
    like = traced.eval_shape(jax.ShapeDtypeStruct((size, *x.shape[1:]), x.dtype))

    def add(answers: Array, first: Any) -> tuple[Array, None]:
        made = traced(lax.dynamic_slice_in_dim(x, first, size))
        return lax.dynamic_update_slice_in_dim(answers, made, first, 0), None

    starts = np.minimum(np.arange(blocks, dtype=np.int32) * size, n - size)  # the last overlaps
    return lax.scan(add, jnp.zeros((n, *like.shape[1:]), like.dtype), starts)[0]


def row_wise(function: Callable[[Array], Array], x: Array) -> Array:
    """Apply it in blocks to a long table on a CPU, where a whole copy would cost more than it."""
    long = on_cpu() and x.size > 8 * _BLOCK_CELLS
    return in_blocks(function, x, max(_BLOCK_CELLS // x.shape[1], 256) if long else len(x))


def repeat(
    body: Callable[[Any, Array, T], T],
    going: Callable[[Any, Array, T], Array],
    operands: Any,
    start: T,
    length: int,
    too_long: str | None = None,
) -> T:
    """Apply `carry = body(operands, i, carry)` for as long as `going` says so.

    All lanes of a `vmap` share the counter i, and a lane that has stopped keeps its
    carry. Reverse mode cannot pass through a `while_loop`, so under differentiation
    this is a scan of `length` steps. Traced values reach `body` and `going` through
    `operands` alone.

    Args:
        too_long: if the length is only a generous limit, the error for a loop that passes it.
    """

    def advance(operands: Any, i: Array, carry: T) -> T:
        return select(going(operands, i, carry), body(operands, i, carry), carry)

    @jax.custom_jvp
    def loop(operands: Any, start: T) -> T:
        return lax.while_loop(
            lambda now: any_lane(going(operands, *now)),
            lambda now: (now[0] + 1, advance(operands, *now)),
            (jnp.int32(0), start),
        )[1]

    def scan(operands: Any, start: T) -> T:
        def run(carry: T, first: Array, sizes: tuple[int, ...]) -> T:
            """As many steps as the sizes' product. It keeps only as many carries as their sum."""
            if not sizes:
                return select(first < length, advance(operands, first, carry), carry)

            @jax.checkpoint
            def part(carry: T, i: Array) -> tuple[T, None]:
                needed = any_lane(going(operands, i, carry))
                # As an operand, what never moves stays unbatched, as it does in the `while_loop`.
                return lax.cond(
                    needed, lambda now: run(now, i, sizes[1:]), lambda now: now, carry
                ), None

            starts = np.arange(sizes[0], dtype=np.int32) * math.prod(sizes[1:])
            return lax.scan(part, carry, first + starts)[0]

        side = math.isqrt(max(length - 1, 0)) + 1
        end = run(start, jnp.int32(0), (length,) if too_long is None else (side, side))
        if too_long is not None:
            short = any_lane(going(operands, jnp.int32(length), end))
            lax.cond(short, lambda: jax.debug.callback(refuse), lambda: None)
        return end

    def refuse() -> None:
        raise ValueError(too_long)

    loop.defjvp(lambda primals, tangents: jax.jvp(scan, primals, tangents))
    return loop(operands, start)
