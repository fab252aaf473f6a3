"""Large arrays on their way through NumPy's blocks and XLA's windows."""

import gc
import threading
import time

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxclf.core.handover import Window
from jaxclf.core.host_rows import extremes
from jaxclf.core.threads import in_threads


@settings(max_examples=400)
@given(
    st.integers(1, 300),
    st.integers(1, 9),
    st.integers(1, 5),
    st.sampled_from([1, 2, 16]),
    st.integers(0, 15),
    st.sampled_from([np.float32, np.float64]),
    st.sampled_from("CF"),
)
def test_windows_hold_each_row_once_wherever_the_array_lies(n, p, tiles, size, shift, dtype, order):
    rows = np.arange(1, n * p + shift + 1, dtype=dtype)[shift:].reshape(n, p, order=order)
    read = []
    for cut in Window.cuts(rows, tiles, size):
        window = Window.of(rows, cut, tiles, size)
        assert window.stretch.ctypes.data % 64 == 0
        assert 0 < window.tiles <= tiles
        block = window.stretch[window.offset :][: window.tiles * size * p].reshape(-1, p)
        read.append(block)
    read = np.vstack(read)
    np.testing.assert_array_equal(read[:n], rows)
    assert not read[n:].any()


@given(st.integers(1, 5000), st.sampled_from([1, 3, 64, 1500]))
def test_extremes_are_numpys(n, p):
    x = np.random.default_rng(n).normal(size=(n, p))
    x[1::3, ::2] = np.nan
    np.testing.assert_array_equal(extremes(x), [np.nanmin(x, axis=0), np.nanmax(x, axis=0)])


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
