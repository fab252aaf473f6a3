"""A scan of small steps, compiled for a CPU as one function.

XLA runs each operation of a loop's body as a call of about 70 ns, which is most of a step on one
row. It can compile a whole loop instead, and does so for calls that carry its mark. A marked call
must hold nothing that XLA hands to a library, so each step is inspected first.
"""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import jaxprs_in_params

from jaxclf.backend.control import lane_by_lane

Step = Callable[[Any, Any, Any], tuple[Any, Any]]
"""From the operands, the carry and one item, the new carry and an output."""

_LIBRARY_FROM = 4096  # terms; XLA hands a longer reduction to its library

_INLINE = """
    abs add add_any and bitcast_convert_type broadcast_in_dim ceil clamp concatenate cond
    convert_element_type copy custom_jvp_call custom_vmap_call div dynamic_slice
    dynamic_update_slice eq exp expm1 floor gather ge gt integer_pow iota is_finite jit le log
    log1p logistic lt max min mul ne neg not optimization_barrier or pad pow rem reshape rev rsqrt
    scan select_n shift_left shift_right_logical sign slice split sqrt square squeeze stack
    stop_gradient sub tanh tile transpose unstack while xla_metadata_value xor
"""
_REDUCTIONS = "argmax argmin reduce_and reduce_max reduce_min reduce_or reduce_sum"

# The mark is not a public interface. It was tried on these; from 0.12 on, XLA checks it itself.
_HEEDED = jax.__version_info__ in ((0, 10, 2), (0, 11, 2)) or jax.__version_info__ >= (0, 12)


def _available() -> bool:
    """Whether programs can have such loops."""
    flags = os.environ.get("XLA_FLAGS", "")  # these may send more to the libraries
    return _HEEDED and not any(library in flags for library in ("ynn", "onednn"))


def fused_scan(step: Step, operands: Any, carry: Any, items: Any) -> tuple[Any, Any] | None:
    """`lax.scan`, as one function, or None if it cannot be. Under `vmap` the lanes go in turn."""
    traced, arguments = jax.jit(step, inline=True), (operands, carry, items)
    first = jax.tree.map(lambda each: jax.ShapeDtypeStruct(each.shape[1:], each.dtype), items)
    plain = functools.partial(_scan, traced)
    if not (_available() and _inline(traced.trace(operands, carry, first).jaxpr.jaxpr)):
        return None
    if jax.__version_info__ < (0, 12):  # it aborts on an unused argument, but for an inner call's
        whole = _without_constants(_marked(_marked(plain)))
    else:  # it leaves a loop in pieces if parts of the body could run side by side
        whole = _marked(functools.partial(_scan, _marked(traced)))
    return lane_by_lane(whole, plain)(arguments)


def _scan(step: Step, arguments: Any) -> Any:
    return lax.scan(functools.partial(step, arguments[0]), *arguments[1:])


def _marked(function: Callable[..., Any]) -> Callable[..., Any]:
    # The mark goes on whatever made a value. The barrier makes sure that this is the call.
    call = jax.jit(lambda *arguments: lax.optimization_barrier(function(*arguments)))
    return lambda *arguments: set_xla_metadata(
        call(*arguments), xla_cpu_small_call="true", inlineable="false"
    )


def _without_constants(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """XLA aborts if it moves a constant, such as rows that a user's `jit` closes over, inside."""
    return lambda arguments: function(lax.optimization_barrier(arguments))


def _inline(jaxpr: Any) -> bool:
    """Whether XLA writes all of it out itself."""
    for equation in jaxpr.eqns:
        name, shapes = equation.primitive.name, [each.aval.shape for each in equation.invars]
        if name == "dot_general":
            (summed, _), (batched, _) = equation.params["dimension_numbers"]
            terms = math.prod(shapes[0][axis] for axis in summed)
            by_vector = terms in (1, *map(math.prod, shapes))
            kinds = {str(each.aval.dtype) for each in (*equation.invars, *equation.outvars)}
            real = kinds in ({"float32"}, {"float64"})
            fits = real and by_vector and not batched and terms < _LIBRARY_FROM
        elif name in _REDUCTIONS.split():
            fits = math.prod(shapes[0]) < _LIBRARY_FROM
        else:
            fits = name in _INLINE.split() and all(map(_inline, jaxprs_in_params(equation.params)))
        if not fits:
            return False
    return True
