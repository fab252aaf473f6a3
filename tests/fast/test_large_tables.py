"""The ways that only large tables take: blocks, tiles, and memory that is read where it lies."""

import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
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


def test_the_range_of_a_long_table_skips_gaps_and_ignored_rows():
    x, weight = X.copy(), np.arange(len(X)) != 5
    x[::7, 3], x[5] = np.nan, 1e9
    low, high = np.nanmin(x[weight], axis=0), np.nanmax(x[weight], axis=0)
    for data in jc.Data(x[weight]), jc.Data(x, weight=weight):
        found = jc.fit(jc.MinMax(), data).transform(x)
        np.testing.assert_allclose(found, (x - low) / (high - low), atol=1e-12)


@pytest.mark.filterwarnings("ignore:For Logistic, the classes are separable")
@pytest.mark.slow
def test_products_in_float32_leave_logistic_regression_at_its_optimum():
    x = np.column_stack([X[:40_000] + 1e4, X[:40_000, 0] + 1e-3 * X[-40_000:, 1]])  # nearly twice
    fitted = jc.fit(jc.Logistic(0), jc.Data(x, Y[:40_000]))
    residuals = np.eye(3)[Y[:40_000]] - fitted.posterior(x)
    basis = np.linalg.qr(np.column_stack([x - x.mean(axis=0), np.ones(len(x))])).Q
    assert np.abs(basis.T @ residuals).max() < 1e-5  # the score equations; noise would give 0.3


def test_restarts_on_several_cores_are_those_of_one_program():
    model, x = jc.KMeans(5, restarts=7), X[:3000, :4]
    with jax.enable_x64(True):
        state = model.fit(jax.random.key(3), jc.Batch(x))
    found = jc.fit(model, jc.Data(x), 3).state
    np.testing.assert_allclose(found.runs.criterion, state.runs.criterion, 1e-10)
    np.testing.assert_allclose(found.centers, state.centers, 1e-8)


def test_kmeans_in_folds_of_a_long_table_is_that_of_each_training_set():
    model, data, splits = jc.KMeans(3, X[:3, :4]), jc.Data(X[:600, :4]), jc.KFold(4)
    errors = [
        jc.fit(model, data[train]).squared_error(data[test]).mean()
        for train, test in splits.split(data)
    ]
    np.testing.assert_allclose(jc.cross_validate(model, data, splits).errors, errors, 1e-9)


def test_a_very_wide_table_has_the_axes_of_its_singular_values():
    x = X.ravel()[: 259 * 2100].reshape(259, 2100)
    _, values, axes = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    state = jc.fit(jc.PCA(3), jc.Data(x)).state
    np.testing.assert_allclose(state.variances, values[:3] ** 2 / 258, 1e-10)
    np.testing.assert_allclose(np.abs(state.components), np.abs(axes[:3]), atol=1e-8)


def test_a_wide_table_in_blocks_has_its_class_means():
    x, y = X.ravel()[:2_050_000].reshape(-1, 1000), Y[:2050]
    means = jc.fit(jc.NaiveBayes(), jc.Data(x, y)).state.estimate.means
    np.testing.assert_allclose(means, [x[y == k].mean(axis=0) for k in range(3)], atol=1e-12)


def test_many_codes_are_decoded():
    fitted, codes = jc.fit(jc.KMeans(3, X[:3]), jc.Data(X[:99])), np.arange(200_001) % 3
    np.testing.assert_array_equal(fitted.decode(codes), fitted.state.centers[codes])


def test_quadratic_folds_with_many_test_rows_are_the_peers():
    data, splits = jc.Data(X[:2400] / 4 + X[-2400:], Y[:2400]), jc.KFold(3)
    found = jc.cross_validate(jc.QDA(unbiased=False), data, splits, posteriors=True).posteriors
    for train, test in splits.split(data):
        peer = QuadraticDiscriminantAnalysis().fit(data.x[train], Y[train])
        np.testing.assert_allclose(found[test], peer.predict_proba(data.x[test]), atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_classes_that_are_summed_apart_have_their_covariances(dtype):
    weight = np.where(Y == 1, np.arange(len(X)) < 999, 1 + np.arange(len(X)) % 3)  # one is rare
    data = jc.Data(X.astype(dtype), 2 * Y, weight, classes=[0, 1, 2, 4])  # and one is absent
    moments = jc.fit(jc.QDA(), data).state.moments
    for k, found in zip(range(3), moments.scatter[[0, 2, 3]], strict=True):
        own = weight[k == Y]
        np.testing.assert_allclose(
            found / (own.sum() - 1),
            np.cov(X[k == Y].T, fweights=own),
            atol=1e-5 if dtype is np.float32 else 1e-12,
        )
    assert moments.count[1] == 0


def test_many_classes_have_their_means_and_variances():
    x, y = np.where(X > 2, np.nan, X), np.arange(len(X)) % 40
    laws = jc.fit(jc.NaiveBayes(), jc.Data(x, y)).state.estimate
    np.testing.assert_allclose(
        laws.means, [np.nanmean(x[y == k], 0) for k in range(40)], atol=1e-12
    )
    np.testing.assert_allclose(laws.variances, [np.nanvar(x[y == k], 0, ddof=1) for k in range(40)])


def test_a_very_wide_discriminant_passes_over_constant_and_repeated_columns():
    x, y = X.ravel()[: 2100 * 520].reshape(2100, 520) * np.geomspace(1e-6, 1e6, 520), Y[:2100]
    means = np.array([x[y == k].mean(axis=0) for k in range(3)])
    unit = x.std(axis=0)
    inverse = np.linalg.inv(np.cov(((x - means[y]) / unit).T, ddof=3))
    expected = cdist(x[:9] / unit, means / unit, "mahalanobis", VI=inverse) ** 2
    for extra in np.full(2100, 7.0), x[:, 3] + x[:, 4]:
        wider = np.insert(x, 99, extra, axis=1)
        fitted = jc.fit(jc.LDA(), jc.Data(wider, y))
        np.testing.assert_allclose(
            fitted.apply(fitted.model.mahalanobis, wider[:9]), expected, 1e-8
        )


@pytest.mark.parametrize("thinness", [1, 1e-5])
def test_quadratic_fits_that_predict_the_same_rows_keep_their_digits(thinness):
    x, y = X[:3000, :4] * np.where(Y[:3000, None] == 0, [thinness, 1, 1, 1], 1), Y[:3000]
    weights = np.random.default_rng(0).integers(3, size=(8, 3000)).astype(float)
    model, batch = jc.QDA(), jc.Batch(x, y)
    with jax.enable_x64(True):

        def distances(weight):
            laws = model.fit(jax.random.key(0), batch.replace(weight=weight)).estimate
            return laws.replace(center=x[1]).distances(x)

        found = jax.vmap(distances)(weights)
    for made, weight in zip(found, weights, strict=True):
        own, counts = x[y == 0], weight[y == 0]
        inverse = np.linalg.inv(np.cov(own.T, fweights=counts))
        expected = cdist(x, [np.average(own, 0, counts)], "mahalanobis", VI=inverse)[:, 0] ** 2
        np.testing.assert_allclose(made[:, 0], expected, 1e-9, 1e-9)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.NaiveBayes()], ids=repr)
@pytest.mark.parametrize("splits", [jc.HoldOut(0.4, 17), jc.KFold(5, 2)], ids=repr)
def test_large_test_sets_give_the_posteriors_of_separate_fits(model, splits):
    x = X[:2000, :7].copy()
    x[::9, 2] = np.nan if model.takes_missing else 0
    data = jc.Data(x, Y[:2000] * (np.arange(2000) % 7 > 0), 1 + np.arange(2000) % 3)
    found = jc.cross_validate(model, data, splits, posteriors=True).posteriors
    train, test = list(splits.split(data))[-1]
    np.testing.assert_allclose(
        found[-1, test], jc.fit(model, data[train]).posterior(x[test]), atol=1e-10
    )


@pytest.mark.parametrize("first", [0.0, 1e9, np.nan])
def test_the_pure_layer_keeps_its_digits_wherever_the_first_row_lies(first):
    x, weight = X + 1e6, np.where(np.arange(len(X)) == 0, 1e-20, 1)
    x[0, 1], x[:, 2] = first, 0.1
    with jax.enable_x64(True):
        state = jc.NaiveBayes().fit(jax.random.key(0), jc.Batch(x, Y, weight))
    expected = x[3::3].var(axis=0, ddof=1)
    expected[1] += 1e-20 * np.nan_to_num(first - 1e6) ** 2 / (len(x[3::3]) - 1)
    np.testing.assert_allclose(np.asarray(state.estimate.variances)[0], expected, 1e-9, 1e-20)
    assert np.asarray(state.estimate.variances)[0, 2] == 0


def test_the_pure_layer_predicts_a_long_table_as_its_parts():
    model = jc.Pipeline(scale=jc.Standardize(), lda=jc.LDA())
    expected = LinearDiscriminantAnalysis("lsqr").fit(X[:300], Y[:300])
    with jax.enable_x64(True):
        batch, key = jc.Batch(X[:300], Y[:300]), jax.random.key(0)
        state = jax.jit(lambda: model.fit(key, batch))()  # nothing that it is given is traced
        np.testing.assert_array_equal(model.predict(state, X), expected.predict(X))
        rule = jc.LDA(unbiased=False)
        np.testing.assert_allclose(
            rule.posterior(rule.fit(key, batch), X), expected.predict_proba(X), atol=1e-9
        )


def test_ignored_rows_of_a_long_table_have_no_say_and_cause_no_trace():
    x, weight = X.astype(np.float32), (np.arange(len(X)) % 2).astype(np.float32)
    x[::2], traces = 1e35, []

    class Counted(jc.Standardize):
        def init(self, key, batch):
            traces.append(batch.complete)
            return super().init(key, batch)

    for given in np.ones_like(weight), weight:
        state = Counted().fit(jax.random.key(0), jc.Batch(x, weight=given))
    np.testing.assert_allclose(state.deviation, X[1::2].std(axis=0, ddof=1), 1e-5)
    assert traces == [True]
