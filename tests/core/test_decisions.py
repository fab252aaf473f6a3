import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.covariance import ledoit_wolf_shrinkage
from support import B_X, blobs

import jaxclf as jc

X, Y = blobs()
DATA = jc.Data(X, Y)
AB = jc.Data(B_X, list("aabb"))
LDA = jc.fit(jc.LDA(), AB)


def test_zero_times_infinity_is_zero_and_ties_go_first():
    posterior, costs = np.array([[1, 0], [0.5, 0.5]]), np.array([[2, 3, 3], [np.inf, 1, 1]])
    np.testing.assert_array_equal(
        jc.decisions.posterior_risk(posterior, costs), [[2, 3, 3], [np.inf, 2, 2]]
    )
    np.testing.assert_array_equal(
        jax.vmap(jc.decisions.decide, (None, 0))(posterior, costs[None]), [[0, 1]]
    )


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "model",
    [jc.LDA(), jc.QDA(), jc.NaiveBayes(), jc.Majority(), jc.Logistic(), jc.Perceptron(epochs=2)],
    ids=type,
)
def test_costs_of_zero_and_one_give_predict(model):
    fitted, x = jc.fit(model, DATA), 3 * np.random.default_rng(0).normal(size=(500, 3))
    np.testing.assert_array_equal(fitted.decide(x, 1 - np.eye(3)), fitted.predict(x))


@given(st.floats(0.01, 0.9))
def test_the_reject_rule_refers_the_doubtful(cost):
    fitted = jc.fit(jc.LDA(), DATA)
    doubtful = fitted.posterior(X).max(axis=1) < 1 - cost
    expected = np.where(doubtful, 3, fitted.predict(X))
    np.testing.assert_array_equal(fitted.decide(X, jc.reject_costs(3, cost)), expected)


@pytest.mark.parametrize(
    "costs",
    [
        [[0, 1], [20, 0]],
        {"b": [20, 0], "a": [0, 1]},
        {"b": {"b": 0, "a": 20}, "a": {"a": 0, "b": 1}},
        pd.DataFrame([[0, 20], [1, 0]], ["b", "a"], ["b", "a"]),
        pl.DataFrame({"true": ["b", "a"], "b": [0, 1], "a": [20, 0]}),
    ],
)
def test_costs_are_matched_by_name(costs):
    assert LDA.actions(costs)[LDA.decide([1.4, 1.6], costs)].tolist() == ["a", "b"]
    np.testing.assert_allclose(LDA.risk([3], costs), [[10, 0.5]])


@pytest.mark.parametrize(
    ("costs", "priors", "message"),
    [
        (np.ones((3, 2)), None, r"shape \(3, 2\).*each of the 2 classes"),
        ([0, 1], None, "shape"),
        ([[0, 1], [1]], None, "table of numbers"),
        ([[0, np.nan], [1, 0]], None, "column 2 for class 'a' is nan"),
        ({"a": [0, 1], "c": [1, 0]}, None, "unknown class 'c'"),
        (pd.DataFrame(1, ["a", "b"], ["a", "B"]), None, "'B' is an unknown class"),
        (pd.DataFrame({"b": [0, 1], "a": [1, 0]}), None, "not their rows"),
        (np.eye(2), [-1, 2], "not negative"),
        (np.eye(2), [1, 1, 1], "one prior for each"),
        (np.eye(2), {"a": 1, "z": 1}, "unknown class 'z'"),
    ],
)
def test_bad_costs_and_priors_are_named(costs, priors, message):
    with pytest.raises(ValueError, match=message):
        LDA.decide([1], costs, priors)


@pytest.mark.parametrize(
    "model", [jc.QDA([1, 2, 3]), jc.Pipeline(s=jc.MinMax(), m=jc.QDA())], ids=type
)
def test_new_priors_equal_a_fit_with_them(model):
    expected = jc.fit(jc.QDA([7, 2, 1]), DATA[:70]).posterior(X)
    np.testing.assert_allclose(
        jc.fit(model, DATA[:70]).posterior(X, [7, 2, 1]), expected, atol=1e-12
    )


def test_new_priors_replace_the_class_shares_in_logistic():
    fitted = jc.fit(jc.Logistic(), jc.Data(X, Y > 0))
    odds = fitted.posterior(X) / [1 / 3, 2 / 3]
    np.testing.assert_allclose(fitted.posterior(X, [1, 1]), odds / odds.sum(1, keepdims=True))


def test_an_evaluation_gives_class_and_mean_risks():
    test, costs = jc.Data([0, 2.8, 2.9, 5, 1], list("aaabb")), [[0, 1, 0.2], [3, 0, 0.2]]
    result = LDA.evaluate(test, costs)
    assert result.confusion.tolist() == [[1, 0, 2], [1, 1, 0]]
    assert (result.cost, result.error) == pytest.approx((3.4 / 5, 1 / 5))
    np.testing.assert_allclose(result.class_risk, [0.4 / 3, 3 / 2])
    assert LDA.evaluate(test, priors=[1, 1]).error == pytest.approx(0.25)


def test_a_rule_without_posteriors_names_the_wrapper():
    fitted = jc.fit(jc.Perceptron(), AB)
    for call in lambda: fitted.posterior([1]), lambda: fitted.decide([1], [[0, 1], [5, 0]]):
        with pytest.raises(TypeError, match="EmpiricalPosterior"):
            call()


def test_a_histogram_posterior_is_each_bins_share():
    data = jc.Gaussians([0, 1], 1, [0.7, 0.3]).sample(500)
    fitted = jc.fit(jc.EmpiricalPosterior(jc.NearestMean(), "histogram", bins=6, folds=None), data)
    (every, edges), x = np.histogram(data.x, 6), data.x[:, 0]
    expected = np.histogram(x[data.y == 1], edges)[0] / every
    np.testing.assert_allclose(
        fitted.posterior((edges[1:] + edges[:-1]) / 2)[:, 1], expected, atol=1e-8
    )


def test_a_kernel_posterior_is_bayes_theorem_on_kernel_densities():
    data = jc.Gaussians([0, 1], 1, [0.7, 0.3]).sample(500)
    groups, query = [data.x[data.y == k, 0] for k in (0, 1)], np.linspace(-1, 2, 9)
    width = 1.06 * np.sqrt(sum(len(g) * g.var() for g in groups) / 500) * 500**-0.2
    joint = np.array([norm.pdf(query[:, None], g, width).sum(axis=1) for g in groups])
    fitted = jc.fit(jc.EmpiricalPosterior(jc.NearestMean(), folds=None), data)
    np.testing.assert_allclose(fitted.posterior(query), (joint / joint.sum(axis=0)).T, atol=0.003)


def test_a_wrapped_perceptron_nears_the_bayes_risk():
    law, costs = jc.Gaussians([[0, 0], [2, 0], [0, 2]]), [[0, 1, 1], [5, 0, 5], [1, 1, 0]]
    fitted = jc.fit(jc.EmpiricalPosterior(jc.Perceptron()), law.sample(2000))
    assert law.risk(fitted, costs).value < 1.1 * law.bayes_risk(costs).value


@pytest.mark.parametrize("model", [jc.LDA("auto"), jc.RDA(1, "auto")], ids=type)
def test_automatic_shrinkage_is_ledoit_and_wolfs(model):
    data = jc.datasets.wdbc()[::9]
    residuals = data.x - np.array([data.x[data.codes == k].mean(0) for k in (0, 1)])[data.codes]
    amount = ledoit_wolf_shrinkage(residuals / residuals.std(axis=0), assume_centered=True)
    expected = jc.fit(jc.LDA(amount), data).posterior(data)
    np.testing.assert_allclose(jc.fit(model, data).posterior(data), expected, atol=1e-9)
