import pickle

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from support import B_X, B_Y, blobs, compilations

import jaxclf as jc
from jaxclf.core.schedules import rate_at
from jaxclf.loops import order
from jaxclf.numerics.moments import summarize
from jaxclf.numerics.whitening import whiten

shuffles = jax.jit(jax.vmap(order.shuffle, (None, None, 0)))


@given(st.integers(1, 700), st.integers(0, 2**32 - 1))
def test_a_shuffle_is_a_permutation(size, seed):
    image = shuffles(np.arange(700), size, np.array([seed], np.uint32))[0, :size]
    np.testing.assert_array_equal(np.sort(np.asarray(image)), np.arange(size))


@pytest.mark.parametrize("size", [4, 19, 150])
def test_a_shuffle_mixes_positions_and_neighbors(size):
    images = np.asarray(shuffles(np.arange(size), size, np.arange(20_000, dtype=np.uint32)))
    assert chisquare(np.bincount(images[:, 0])).pvalue > 1e-4
    assert chisquare(np.bincount((images[:, 1] - images[:, 0]) % size)[1:]).pvalue > 1e-4


def test_fractional_weights_are_visits_on_average():
    batch = jc.Batch(np.zeros((4, 1), np.float32), weight=np.array([0, 0.25, 1, 2.75]))
    visits = jax.vmap(lambda i: order.epoch(np.zeros(2, np.uint32), i, batch, 1).ends)
    mean = np.diff(np.asarray(visits(np.arange(4000))), prepend=0).mean(axis=0)
    np.testing.assert_allclose(mean, batch.weight, atol=0.03)


@pytest.mark.parametrize("n", [40, 700])
def test_moments_are_numpys_whole_or_merged(n):
    x, y = blobs(n)
    x, weight = x + 1e6, np.random.default_rng(0).integers(0, 4, n)
    with jax.enable_x64(True):
        moments = jax.jit(lambda w: summarize(jc.Batch(x, y, w), "full"))
        halves = [moments(weight * (np.arange(n) % 2 == i)) for i in (0, 1)]
        for found in jax.device_get([moments(weight), halves[0].merge(halves[1])]):
            for k in range(3):
                rows = np.repeat(x[y == k], weight[y == k], axis=0)
                np.testing.assert_allclose(found.mean[k], rows.mean(axis=0), rtol=1e-14)
                np.testing.assert_allclose(
                    found.scatter[k] / (len(rows) - 1), np.cov(rows.T), atol=1e-9
                )


def test_a_determinant_does_not_underflow():
    covariance = 0.01 * np.eye(60, dtype=np.float32)[None]
    log_det = jax.jit(lambda a: whiten(a, 0 * a[0]).log_det)(covariance)
    assert log_det[0] == pytest.approx(-276.31, abs=0.005)


@pytest.mark.parametrize(
    ("rate", "expected"),
    [
        (0.3, 0.3),
        (jc.InverseTime(2), 2 / 10),
        (jc.PowerDecay(2, timescale=5, power=0.5), 2 / 3**0.5),
        (jc.InverseSqrtEpoch(2), 2 / 2),
    ],
)
def test_schedules_at_the_tenth_step_in_the_fourth_epoch(rate, expected):
    assert rate_at(rate, np.int32(9), np.int32(3), np.float32(100)) == pytest.approx(expected)


def test_whole_and_real_values_of_a_leaf_share_a_program():
    data = jc.Data(B_X, B_Y)
    jc.fit(jc.LDA(1), data)
    with compilations() as compiled:
        for shrinkage in 1.0, np.float32(0.5), 0, np.array(0.3):
            jc.fit(jc.LDA(shrinkage), data, key=7)
    assert not compiled


def test_models_with_the_same_fields_have_different_structures():
    twins = [type(f"Twin{i}", (jc.Majority,), {})() for i in range(300)]
    assert len({jax.tree.structure(twin) for twin in twins}) == 300
    assert jax.tree.structure(twins[0]) != jax.tree.structure(twins[1])


def test_models_are_immutable_values():
    model = jc.Pipeline(scale=jc.Standardize(), rule=jc.Perceptron(jc.PowerDecay()))
    assert pickle.loads(pickle.dumps(model)) == model
    changed = model.replace(**{"rule.learning_rate.power": 0.6})
    assert (changed != model, changed["rule"].learning_rate.power) == (True, 0.6)
    with pytest.raises(AttributeError):
        model["rule"].epochs = 3


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jc.LDA(shrink=1), "no hyperparameter 'shrink'. It has: shrinkage"),
        (lambda: jc.RDA(pooling=2), "pooling must be a number from 0 to 1"),
        (lambda: jc.LDA(np.nan), "shrinkage must be"),
        (lambda: jc.Perceptron(epochs=2.5), "epochs must be a whole number"),
        (lambda: jc.NearestMean("l1"), "'euclidean' or 'mahalanobis'"),
        (lambda: jc.Pipeline(lda=jc.LDA(), scale=jc.MinMax()), "'lda' is not a transformer"),
        (lambda: jc.Pipeline(a=jc.RDA()).replace(shrinkage=1), "It has: a.pooling, a.shrinkage"),
    ],
)
def test_bad_hyperparameters_are_named(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_a_float64_state_is_not_rounded_in_silence():
    fitted = jc.fit(jc.LDA(), jc.Data(B_X, B_Y))
    with pytest.raises(TypeError, match="enable_x64"):
        fitted.model.predict(fitted.state, B_X[:, None])
    assert not jax.config.jax_enable_x64


def test_the_pure_layer_reports_failure_in_the_state():
    batch = jc.Data([0, 2, 9], [0, 0, 1]).batch()
    state = jc.QDA().fit(jax.random.key(0), batch)
    assert (int(state.status), int(state.culprit)) == (jc.Status.SINGULAR, 1)


def test_predict_finishes_a_state_that_needs_it():
    model, batch = jc.LDA(), jc.Data(B_X, B_Y).batch()
    state = model.step(model.init(jax.random.key(0), batch), batch)
    np.testing.assert_array_equal(model.predict(state, batch.x), B_Y)
