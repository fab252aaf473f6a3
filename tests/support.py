"""Data and expected values that several test files use."""

import functools
import json
from contextlib import contextmanager
from pathlib import Path

import jax.monitoring
import numpy as np
import pytest
from scipy import stats

import jaxclf as jc

# Computed by R 4.2.2 with MASS, class, nnet, e1071 and ipred; its "meta" gives the conventions.
R = json.loads((Path(__file__).parent / "r_values.json").read_text())

# Class means 1 and 5, variances 2: P(1 | x = 2) = 1 / (1 + e²).
B_X, B_Y, B_POSTERIOR = np.array([0.0, 2, 4, 6]), np.array([0, 0, 1, 1]), 0.119203

SHARED = Path(__file__).parents[2] / "shared" / "data"


@functools.cache
def train_and_test(name):
    """A reference set's rows. Ripley's points may not be distributed, so they may be absent."""
    if name == "synth":
        if not (SHARED / "synth_train.csv").exists():
            pytest.skip("Ripley's synthetic data are not here")
        return tuple(jc.read_table(SHARED / f"synth_{part}.csv") for part in ("train", "test"))
    load = getattr(jc.datasets, name)
    return (load("train"), load("test")) if name in ("vowel", "satellite") else (load(), None)


def blobs(n=90, p=3, k=3, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(n) % k
    return random.normal(size=(n, p)) + random.normal(size=(k, p))[y], y


def visits(model, data, key=0):
    """The first state, and each epoch's (x, y) steps in the loop's own order, as NumPy arrays."""
    with jax.enable_x64(True):
        batch = data.batch()
        state = model.init(jax.random.key(key), batch)
        epochs = [
            [
                (np.asarray(rows.x)[live], np.asarray(rows.y)[live])
                for rows in model.batches(state.replace(epochs=np.int32(epoch)), batch)
                if (live := np.asarray(rows.weight) > 0).any()
            ]
            for epoch in range(model.passes)
        ]
    return jax.device_get(state), epochs


def standardized(model):
    return jc.Pipeline(scale=jc.Standardize(), model=model)


def median_test_error(model, train, test, keys=10):
    return np.median([jc.fit(model, train, key).evaluate(test).error for key in range(keys)])


def errors(fitted, data):
    return int(np.sum(fitted.predict(data) != data.y))


@contextmanager
def compilations():
    """A list that gets an entry for each program compiled meanwhile."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def case(*values, slow):
    """Parameters for a test, which may be left to `pytest -m slow`."""
    return pytest.param(*values, marks=[pytest.mark.slow] * slow)


def at_most(events, rate=0.05):
    """Whether the events are as few as that rate could well give."""
    return stats.binomtest(int(np.sum(events)), len(events), rate, "greater").pvalue > 0.01


def camera_256():
    return jc.datasets.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3))
