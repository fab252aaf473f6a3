"""What depends on the device or on JAX's version: options, programs, threads and tiles."""

import gc
import subprocess
import sys
import threading
import time

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxclf as jc
from jaxclf.backend import compiling, in_threads, map_tiles
from jaxclf.backend.switch import switched_off
from jaxclf.core import sum_over_rows


@pytest.mark.versions
def test_an_option_that_the_compiler_does_not_know_is_skipped():
    known = {"xla_backend_optimization_level": 1}
    unknown = {"xla_no_such_option": True, "xla_cpu_experimental_ynn_fusion_type": "NO_SUCH_KIND"}
    assert compiling.known_options(unknown | known) == known


@pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")
def test_only_the_librarys_programs_go_before_the_memory_maps_run_out(tmp_path):
    (tmp_path / "limit").write_text("100")
    script = f"""
import jax, jaxclf as jc
from pathlib import Path
from jaxclf.backend import compiling
maps = lambda: len(Path("/proc/self/maps").read_text().splitlines())
own, traces = jax.jit(lambda x: traces.append(1) or x + 1), []
own(1), jc.fit(jc.Majority(), jc.Data([0, 1], [0, 1]))
before = maps()
jc.fit(jc.LDA(), jc.datasets.iris())
held = maps()
compiling._MOST_MAPS, compiling._TRACES_BETWEEN_LOOKS = Path({str(tmp_path / "limit")!r}), 1
jax.eval_shape(jc.OneHot().init, jax.random.key(0), jc.Batch([[1.0]]))
own(2)
assert maps() - before < (held - before) / 3, (before, held, maps())
assert traces == [1]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.versions
def test_work_runs_on_the_default_device_in_every_thread():
    script = """
import jax, jaxclf as jc
from jaxclf.study.engine import runner
jax.config.update("jax_num_cpu_devices", 2)
used, chunk = [], runner.Runner._chunk
runner.Runner._chunk = lambda *given: used.extend(given[-1]["wrong"].devices()) or chunk(*given)
for device in jax.devices():
    with jax.default_device(device):
        jc.cross_validate(jc.Majority(), jc.datasets.iris(), 4, memory=1)
    assert used == [device] * 4, used
    used.clear()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_threads_have_the_callers_short_cuts():
    with jc.shortcuts(False, "lanes"):
        assert set(in_threads(lambda _: switched_off.value, range(4), 2)) == {frozenset({"lanes"})}


@settings(max_examples=8)
@given(st.integers(1, 40), st.integers(1, 12))
def test_tiles_hold_each_row_once(n, rows):
    x = np.arange(1, n + 1, dtype=np.float32)[:, None]

    def both(batch):
        total = sum_over_rows(lambda _, tile, first: tile.weight @ tile.x, None, batch, rows)
        return total, map_tiles(jnp.square, batch.x, rows)

    total, squares = jax.jit(both)(jc.Batch(x))
    assert total == n * (n + 1) / 2
    np.testing.assert_array_equal(squares, x**2)


@pytest.mark.slow
def test_threads_still_serve_after_a_reader_has_left_its_results():
    cycle = [results := in_threads(abs, [-1, -2], 3)]
    cycle.append(cycle)
    assert (next(results), next(results)) == (1, 2)
    del cycle, results
    gc.collect()  # this ends the threads of the pool
    found = []
    later = threading.Thread(target=lambda: found.extend(in_threads(abs, [-3, -4], 3)), daemon=True)
    time.sleep(0.05)
    later.start()
    later.join(20)
    assert found == [3, 4]
