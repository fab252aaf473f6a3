"""Settings for all tests, the examples in the docs included."""

import gc
import os

import jax
import pytest
from hypothesis import settings

from jaxclf.backend.compiling import optimized

# What the tests themselves jit is left unoptimized. XLA reads its flags once, so neither the
# library nor a child process sees these.
if "XLA_FLAGS" not in os.environ:
    os.environ["XLA_FLAGS"] = (
        "--xla_backend_optimization_level=0 --xla_cpu_parallel_codegen_split_count=1"
        + " --xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11))
    )
    jax.jit(tuple)()
    del os.environ["XLA_FLAGS"]

jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
gc.set_threshold(100_000)  # tracing makes many objects, and next to no garbage


def pytest_addoption(parser):
    parser.addoption("--optimize", action="store_true", help="compile in all tests as for users")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("mostly_slow") and not item.get_closest_marker("slow"):
            if item.function in seen:
                item.add_marker("slow")
            seen.add(item.function)


def pytest_unconfigure():
    gc.freeze()  # or a worker spends seconds collecting traces as it exits


@pytest.fixture(autouse=True)
def _compiling(request):
    """Optimizing doubles a test's time, so by default it is for those marked `as_users`."""
    marked = request.node.get_closest_marker("as_users") is not None
    with optimized(marked or request.config.getoption("optimize")):
        yield
