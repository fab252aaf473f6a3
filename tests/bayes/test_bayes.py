import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import multivariate_normal
from support import B_POSTERIOR, B_X, B_Y, blobs

import jaxclf as jc

each_gaussian = pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.NaiveBayes()], ids=type)


def posterior(model, x, y, query, **more):
    return jc.fit(model, jc.Data(x, y, **more)).posterior(query)


def near(value):
    return pytest.approx(value, abs=2e-6)


@pytest.mark.mostly_slow
@each_gaussian
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scale", [1, 1e-3, 1e-12, 1e12])
def test_no_tolerance_is_absolute(model, scale, dtype):
    assert posterior(model, (B_X * scale).astype(dtype), B_Y, [2 * scale])[0, 1] == near(
        B_POSTERIOR
    )


@each_gaussian
def test_squares_that_underflow_are_refused(model):
    with pytest.raises(ValueError, match="too small to be squared"):
        jc.fit(model, jc.Data((B_X * 1e-25).astype(np.float32), B_Y))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA()], ids=type)
def test_a_repeated_column_changes_nothing(model, dtype):
    twice = np.column_stack([B_X, B_X]).astype(dtype)
    assert posterior(model, twice, B_Y, [[2, 2]])[0, 1] == near(B_POSTERIOR)


@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA()], ids=type)
def test_sums_of_nearly_collinear_columns_change_nothing(model):
    data = jc.datasets.wdbc()
    x = np.column_stack([data.x, data.x @ np.random.default_rng(0).normal(size=(30, 25))])
    expected = jc.fit(model, data).posterior(data)
    np.testing.assert_allclose(posterior(model, x, data.y, x), expected, atol=1e-7)


@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA()], ids=type)
def test_float32_copes_with_wdbc(model):
    data = jc.datasets.wdbc()
    single = posterior(model, data.x.astype(np.float32), data.y, data.x)
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, jc.fit(model, data).posterior(data), atol=5e-3)


def test_naive_bayes_counts_a_repeated_column_twice():
    twice = np.column_stack([B_X, B_X])
    assert posterior(jc.NaiveBayes(), twice, B_Y, [[2, 2]])[0, 1] == near(1 / (1 + np.e**4))


@each_gaussian
def test_far_rows_have_finite_posteriors(model):
    np.testing.assert_allclose(posterior(model, B_X, B_Y, [100]), [[0, 1]], atol=1e-12)
    far = posterior(model, B_X.astype(np.float32), B_Y, [1e9, 1e30, -1e30])
    np.testing.assert_allclose(far.sum(axis=1), 1)


@pytest.mark.parametrize("model", [jc.NearestMean(), jc.LDA(), jc.NaiveBayes(), jc.QDA()], ids=type)
def test_a_distant_class_costs_the_others_no_digits(model):
    x = (np.array([0, 20000, 20003])[:, None] + [-1, 1]).ravel().astype(np.float32)
    found = posterior(model, x, [0, 0, 1, 1, 2, 2], [20001])
    np.testing.assert_allclose(found[0], [0, *softmax([-1 / 4, -4 / 4])], atol=1e-3)


@pytest.mark.parametrize("model", [jc.LDA(0.5), jc.RDA(0.3, 0.5)], ids=type)
def test_shrinkage_with_more_columns_than_rows(model):
    x = np.column_stack([B_X, np.zeros((4, 8))])
    assert posterior(model, x, B_Y, [[3] + [0] * 8])[0, 1] == near(0.5)


def test_a_one_row_class():
    x, y = [0, 2, 9], ["a", "a", "b"]
    for model in jc.LDA(), jc.RDA(), jc.NaiveBayes():
        assert posterior(model, x, y, [5.173287])[0, 1] == near(0.5)
    with pytest.raises(ValueError, match=r"class 'b' is singular.*RDA"):
        jc.fit(jc.QDA(), jc.Data(x, y))


@pytest.mark.parametrize("model", [jc.LDA(), jc.NaiveBayes(), jc.RDA()], ids=type)
def test_a_separating_column_without_spread_is_used(model):
    x, y = blobs()
    marked = np.column_stack([x, y == 0])
    found = posterior(model, marked, y, marked)
    np.testing.assert_allclose(found[:, 0], y == 0, atol=1e-12)
    others = posterior(model, x, y, x)[y > 0, 1:]
    np.testing.assert_allclose(found[y > 0, 1:], others / others.sum(1, keepdims=True), atol=1e-6)


def test_lda_uses_a_separating_direction_that_is_no_column():
    noise, y = np.random.default_rng(0).normal(size=40), np.arange(40) % 2
    data = jc.Data(np.column_stack([noise, noise + 0.01 * y]), y)
    assert jc.fit(jc.LDA(), data).evaluate(data).error == 0


@each_gaussian
def test_a_huge_row_of_weight_zero_is_ignored_in_float32(model):
    x = np.append(B_X, 1e20).astype(np.float32)
    assert posterior(model, x, [*B_Y, 1], [2], weight=[1, 1, 1, 1, 0])[0, 1] == near(B_POSTERIOR)


def test_weights_are_repeats_even_when_that_is_singular():
    repeated = posterior(jc.LDA(), [0, 0, 0, 2, 6, 6], [0, 0, 0, 0, 1, 1], [3])
    np.testing.assert_allclose(posterior(jc.LDA(), B_X, B_Y, [3], weight=[3, 1, 0, 2]), repeated)
    with pytest.raises(ValueError, match="class 1 is singular"):
        jc.fit(jc.QDA(), jc.Data(B_X, B_Y, [3, 1, 0, 2]))


@pytest.mark.parametrize(
    "model", [jc.LDA(), jc.QDA(), jc.RDA(), jc.NaiveBayes(), jc.Logistic()], ids=type
)
def test_weights_that_sum_to_one_are_refused(model):
    with pytest.raises(ValueError, match="weights too small for the divisor"):
        jc.fit(model, jc.Data(B_X, B_Y, np.full(4, 0.25)))


def test_an_unmet_category_is_smoothed_if_declared_and_else_missing():
    x, y = ["a", "a", "b"], [0, 0, 1]
    declared = posterior(jc.NaiveBayes(), x, y, ["c"], categorical={0: ["a", "b", "c"]})
    np.testing.assert_allclose(declared, [[8 / 13, 5 / 13]])
    np.testing.assert_allclose(posterior(jc.NaiveBayes(), x, y, ["c", None]), [[2 / 3, 1 / 3]] * 2)


def test_naive_bayes_multiplies_numbers_and_categories_and_skips_gaps():
    x = {"size": [0, 2, None, 4, 6, None], "color": ["r", None, "r", "g", "r", "g"]}
    query = {"size": [2, None, 2], "color": ["r", "r", None]}
    number, category = np.exp(-2), (2 / 5) / (3 / 4)
    odds = np.array([number * category, category, number])
    found = posterior(jc.NaiveBayes(), x, [0, 0, 0, 1, 1, 1], query)
    np.testing.assert_allclose(found[:, 1], odds / (1 + odds))


def rda_by_scipy(x, y, pooling, shrinkage):
    groups = [x[y == k] for k in np.unique(y)]
    pooled = sum((len(g) - 1) * np.cov(g.T) for g in groups) / (len(x) - len(groups))
    logs = []
    for g in groups:
        a = (1 - pooling) * np.cov(g.T) + pooling * pooled
        a = (1 - shrinkage) * a + shrinkage * np.diag(np.diag(a))
        logs.append(multivariate_normal(g.mean(0), a).logpdf(x) + np.log(len(g)))
    return softmax(logs, axis=0).T


@given(st.floats(0, 1), st.floats(0, 1), st.integers(0, 100))
def test_rda_is_its_formula(pooling, shrinkage, seed):
    x, y = blobs(50, seed=seed)
    found = posterior(jc.RDA(pooling, shrinkage), x, y, x)
    np.testing.assert_allclose(found, rda_by_scipy(x, y, pooling, shrinkage), atol=1e-10)


@pytest.mark.parametrize(
    ("model", "corner"), [(jc.QDA(), (0, 0)), (jc.LDA(), (1, 0)), (jc.NaiveBayes(), (0, 1))]
)
def test_the_corners_of_rda_on_a_wide_table(model, corner):
    x, y = blobs(600, 101)
    x = x @ (np.eye(101) + 0.1) - 0.97 * blobs(600, 101)[0][y] @ (np.eye(101) + 0.1)
    np.testing.assert_allclose(posterior(model, x, y, x), rda_by_scipy(x, y, *corner), atol=1e-9)


def test_nearest_mean_ignores_class_sizes():
    x, y = blobs()
    x, y = x[(y > 0) | (np.arange(90) < 20)], y[(y > 0) | (np.arange(90) < 20)]
    means = np.array([x[y == k].mean(0) for k in range(3)])
    nearest = ((x[:, None] - means) ** 2).sum(2).argmin(1)
    np.testing.assert_array_equal(jc.fit(jc.NearestMean(), jc.Data(x, y)).predict(x), nearest)
    equal_priors = posterior(jc.LDA(priors=[1, 1, 1]), x, y, x)
    np.testing.assert_allclose(posterior(jc.NearestMean("mahalanobis"), x, y, x), equal_priors)


def test_the_majority_rule_follows_the_priors():
    data = jc.Data([1, 2, 3], ["a", "b", "b"])
    np.testing.assert_allclose(jc.fit(jc.Majority(), data).posterior([9]), [[1 / 3, 2 / 3]])
    assert jc.fit(jc.Majority({"b": 0.1, "a": 0.9}), data).predict([9]) == ["a"]
