"""The compiler's settings for a CPU, where compiling is most of a small study's time."""

import os
from typing import Any

import jax

from jaxclf.core.control import on_cpu
from jaxclf.core.threads import workers


def compiler_options(hasty: bool = False, loops: bool = True) -> dict[str, Any]:
    """Options for a program at the top level, but for those that `XLA_FLAGS` sets.

    Args:
        hasty: do not optimize, since it has little to do.
        loops: it passes over the rows, rather than working on their moments.
    """
    if not on_cpu():
        return {}
    options: dict[str, Any] = {
        "xla_backend_optimization_level": 0 if hasty else 1,  # 1 runs as fast as 3
        "xla_cpu_parallel_codegen_split_count": 1 if hasty else workers(),
        "xla_cpu_prefer_vector_width": 512,
    }
    if loops:  # a reduction in the kernel library copies its operands first
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"
    if jax.__version_info__ < (0, 11) and (hasty or not loops):
        options["xla_cpu_use_fusion_emitters"] = False  # twice as quick, but it slows a scan
    flags = os.environ.get("XLA_FLAGS", "")
    return {name: value for name, value in options.items() if f"--{name}" not in flags}
