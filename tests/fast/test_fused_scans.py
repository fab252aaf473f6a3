"""Scans that are compiled as one function must be the scans that they stand for."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import blobs

import jaxclf as jc
from jaxclf.backend import fusing
from jaxclf.core.arithmetic import first_least
from jaxclf.loops.epochs import scan_rows

OPTIMIZED = {"xla_backend_optimization_level": 2}
RANDOM = np.random.default_rng(0)
W, ROWS = (RANDOM.normal(size=shape).astype(np.float32) / 9 for shape in [(8, 70), (6, 70)])

RULES = {
    "by a vector": (True, lambda xp, w, x: w - (w @ x)[:, None] * x[None]),
    "that ignores its row": (True, lambda xp, w, x: w / 2),
    "that changes nothing": (True, lambda xp, w, x: w),
    "by a matrix": (False, lambda xp, w, x: w - (w @ w.T) @ w),
    "with a long sum": (False, lambda xp, w, x: w - xp.outer(x, x).sum()),
    "that sorts": (False, lambda xp, w, x: xp.sort(w + x[None])),
}


def by_hand(rule, w, rows):
    for x in rows:
        w = rule(np, w, x)
    return w


def scanned(rule):
    def step(unused, carry, x):
        return (rule(jnp, carry[0], x), carry[1]), None

    return lambda w, rows: scan_rows(step, 2 * rows, (w, rows[0]), rows)[0][0]


@pytest.mark.parametrize("name", RULES)
def test_a_rule_is_one_function_if_it_can_be_and_gives_the_loops_result(name):
    fits, rule = RULES[name]
    lowered = jax.jit(scanned(rule)).lower(W, ROWS)
    assert ("xla_cpu_small_call" in lowered.as_text()) == (fits and fusing._available())
    found = lowered.compile(OPTIMIZED)(W, ROWS)
    np.testing.assert_allclose(found, by_hand(rule, W, ROWS), atol=1e-5)


def test_lanes_and_derivatives_pass_through_it():
    rule, starts, rows = RULES["by a vector"][1], np.array([W, -W / 2]), np.array([ROWS, ROWS / 2])
    found = jax.jit(jax.vmap(jax.vmap(scanned(rule), (0, None)), (None, 0)))(starts, rows)
    expected = [[by_hand(rule, w, each) for w in starts] for each in rows]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    # The map of w is linear, and is a product of symmetric ones.
    slope = jax.grad(lambda w: scanned(rule)(w, ROWS).sum())(W)
    np.testing.assert_allclose(slope, by_hand(rule, np.ones_like(W), ROWS[::-1]), atol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        jc.Sanger(3, epochs=2),
        jc.LVQ(6, epochs=2),
        jc.Perceptron(epochs=2),
        jc.TransferKMeans(4, restarts=1),
    ],
    ids=repr,
)
def test_an_optimized_fit_is_that_of_its_steps(model):
    with jax.enable_x64(True):
        batch, key = jc.Batch(*blobs(40, 66), binary=True, complete=True), jax.random.key(0)
        fitted = jax.jit(model.fit, compiler_options=OPTIMIZED)(key, batch)
        state = model.init(key, batch)
        for _ in range(min(model.passes, 30)):
            for rows in list(model.batches(state, batch)):
                state = model.step(state, rows)
            state = model.end_pass(state, batch)
            if state.status != jc.Status.NOT_CONVERGED:
                break
        name = "weights" if hasattr(state, "weights") else "centers"
        np.testing.assert_allclose(getattr(fitted, name), getattr(model.finish(state), name), 1e-8)


@given(st.sampled_from([(1, 3), (2,), (5, 7), (40,), (40, 3), (20, 4000)]), st.integers(0, 99))
def test_the_first_least_is_numpys_argmin(shape, seed):
    values = np.random.default_rng(seed).choice(np.float32([-np.inf, -1, 0, 0.5, np.inf]), shape)
    np.testing.assert_array_equal(jax.jit(first_least)(values), values.argmin(0))


def test_a_jit_may_close_over_the_rows():
    batch, model = jc.Batch(np.float32(jc.datasets.vowel().x)), jc.Sanger(2, epochs=1)
    closed = jax.jit(lambda key: model.fit(key, batch).weights)(jax.random.key(0))
    np.testing.assert_allclose(closed, model.fit(jax.random.key(0), batch).weights, atol=1e-4)
