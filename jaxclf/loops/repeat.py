"""A `while` loop whose lanes share a counter under `vmap`, and through which `grad` passes."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxclf.backend import any_lane
from jaxclf.core import select

T = TypeVar("T")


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
