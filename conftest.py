"""Settings for all tests, the examples in the docs included."""

import gc
import os
from importlib.metadata import version

# Most of the suite's time is compilation.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
    + " --xla_cpu_parallel_codegen_split_count=1"
    + " --xla_cpu_use_fusion_emitters=false" * version("jax").startswith("0.10."),
)

import jax
import pytest
from hypothesis import settings

from jaxclf.core.housekeeping import make_room

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
gc.set_threshold(100_000)  # tracing makes many objects, and next to no garbage


@pytest.fixture(autouse=True)
def _few_programs():
    """The pure layer, unlike the front door, leaves this to its caller."""
    make_room()
