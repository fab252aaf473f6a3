"""The ways that only large tables take: blocks, tiles, and memory that is read where it lies."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB
from support import blobs

import jaxclf as jc

X, Y = blobs(70_001, 30)


@pytest.mark.parametrize(
    ("model", "peer"),
    [
        (jc.QDA(unbiased=False), QuadraticDiscriminantAnalysis()),
        (jc.NaiveBayes(unbiased=False), GaussianNB(var_smoothing=0)),
    ],
)
def test_the_front_door_and_the_pure_layer_give_the_peers_posteriors(model, peer):
    weight = np.arange(len(X)) % 5 > 0
    x = np.where(weight[:, None], X / 3 + 1e3, np.nan)
    expected = peer.fit(x[weight], Y[weight]).predict_proba(X[:99] / 9 + 1e3)
    with jax.enable_x64(True):
        state = model.fit(jax.random.key(0), jc.Batch(x, Y, weight))
        pure = model.posterior(state, X[:99] / 9 + 1e3)
    for found in pure, jc.fit(model, jc.Data(x, Y, weight)).posterior(X[:99] / 9 + 1e3):
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_a_scaler_keeps_its_digits_at_any_size_and_far_from_the_median(unit):
    x, weight = X.copy(), np.ones(len(X))
    x[0, 0], weight[0] = 1e7, 1e12  # the mean then lies far from nearly all the rows
    state = jc.fit(jc.Standardize(), jc.Data(x * unit, weight=weight)).state
    squares = weight @ (x - np.average(x, 0, weight)) ** 2
    np.testing.assert_allclose(state.deviation / unit, np.sqrt(squares / (weight.sum() - 1)), 1e-9)


@pytest.mark.parametrize("rows", [X, X[3:], np.asfortranarray(X), X[::2], X.astype(np.float32)])
def test_predictions_do_not_depend_on_where_the_rows_lie(rows):
    fitted = jc.fit(jc.NearestMean(), jc.Data(rows[:300], Y[:300]))
    means = [rows[:300][Y[:300] == k].mean(axis=0, dtype=float) for k in range(3)]
    assert np.mean(fitted.predict(rows) != cdist(rows, means).argmin(axis=1)) < 1e-4


def test_a_gap_far_down_is_named():
    x = X.copy()
    x[65_432, 7] = np.nan
    with pytest.raises(ValueError, match=r"column 8 .* row 65433"):
        jc.fit(jc.NearestMean(), jc.Data(X[:300], Y[:300])).predict(x)


def test_screening_in_float32_changes_no_assignment():
    random = np.random.default_rng(0)
    x = random.integers(3, size=(5000, 12)).astype(float)  # with many exact ties
    centers = np.vstack([x[:20], x[:5] + 1e-9 * random.normal(size=(5, 12)), [1e4] * 12])
    fitted = jc.fit(jc.OnlineKMeans(26, centers, epochs=0), jc.Data(x))
    np.testing.assert_array_equal(fitted.predict(x), cdist(x, centers, "sqeuclidean").argmin(1))


def test_repeats_in_a_long_table_leave_lloyd_settled():
    with pytest.warns(RuntimeWarning, match="only 2 distinct"):
        state = jc.fit(jc.KMeans(3), jc.Data(np.resize([0.1, 0.7], 3001))).state
    assert (state.status, state.criterion) == (jc.Status.OK, 0)
