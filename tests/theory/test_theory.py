import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit
from scipy.stats import multivariate_normal, norm
from support import R, blobs, train_and_test

import jaxclf as jc

MUSHROOMS = jc.Discrete({"deadly": [0.9, 0.1], "good": [0.2, 0.8]}, [0.05, 0.95], ["volva", "none"])
COVARIANCE = np.array([[2, 0.5], [0.5, 1]])
seeds = st.integers(0, 10_000)


def assert_simulation_agrees(law, rule, costs=None):
    exact, simulated = law.risk(rule, costs), law.risk(rule, costs, samples=100_000)
    assert (exact.exact, simulated.exact) == (True, False)
    assert abs(simulated.value - exact.value) < 4 * simulated.standard_error < 0.1 * exact.value


def test_the_mushrooms():
    np.testing.assert_allclose(MUSHROOMS.evidence[0], 0.235)
    np.testing.assert_allclose(MUSHROOMS.posterior(["volva", "none"])[:, 0], [9 / 47, 1 / 153])
    assert MUSHROOMS.rule.predict(["volva", "none"]).tolist() == ["good", "good"]
    assert float(MUSHROOMS.bayes_error()) == pytest.approx(0.05)
    assert MUSHROOMS.bayes_risk([[np.inf, 0], [0, 1]]).value == pytest.approx(0.95)
    assert_simulation_agrees(MUSHROOMS, MUSHROOMS.rule, [[20, 0], [0, 1]])


@pytest.mark.parametrize(
    ("cost", "discarded"),
    [
        (4.22, [0, 0]),
        (38 / 9, [0, 0]),
        (4.23, [1, 0]),
        (152, [1, 0]),
        (152.01, [1, 1]),
        (np.inf, [1, 1]),
    ],
)
def test_mushrooms_go_as_the_cost_grows(cost, discarded):
    assert MUSHROOMS.decide(["volva", "none"], [[cost, 0], [0, 1]]).tolist() == discarded


@pytest.mark.parametrize(
    ("parameters", "roots", "error"),
    [
        (([0, 2], 1), [1], 0.158655),
        (([0, 2], 1, [0.8, 0.2]), [1.693147], 0.112067),
        (([0, 0], [1, 4]), [-1.359556, 1.359556], 0.338663),
        (([1e7, 1e7], [1, 4]), [1e7 - 1.359556, 1e7 + 1.359556], 0.338663),
    ],
)
def test_two_normal_laws(parameters, roots, error):
    law = jc.Gaussians(*parameters)
    np.testing.assert_allclose(jc.boundary(law).roots(), roots, rtol=0, atol=1e-6)
    assert law.bayes_error().value == pytest.approx(error, abs=1e-6)
    assert_simulation_agrees(law, law.rule)


def test_a_boundary_may_have_no_root():
    law = jc.Gaussians([0, 0], [1, 4], [0.1, 0.9])
    assert (len(jc.boundary(law).roots()), law.bayes_error().value) == (0, pytest.approx(0.1))
    assert not len(jc.boundary(law, costs=[[0, np.inf], [1, 0]]).roots())


def test_two_classes_with_one_covariance_have_the_closed_form():
    law, way = jc.Gaussians([[0, 0], [1, 2]], COVARIANCE, [0.7, 0.3]), np.array([1, 2])
    delta, t = np.sqrt(way @ np.linalg.solve(COVARIANCE, way)), np.log(7 / 3)
    expected = 0.7 * norm.cdf(-delta / 2 - t / delta) + 0.3 * norm.cdf(-delta / 2 + t / delta)
    assert law.bayes_error().value == pytest.approx(expected, rel=1e-10)
    assert_simulation_agrees(law, law.rule, jc.reject_costs(2, 0.2))
    for model in jc.LDA(), jc.Pipeline(scale=jc.Standardize(), rule=jc.Perceptron(epochs=2)):
        assert_simulation_agrees(law, jc.fit(model, law.sample(30)))


def test_a_law_gives_its_posteriors_and_samples():
    means, covariances, priors = [[0, 0], [1, 2]], [COVARIANCE, np.eye(2)], [0.7, 0.3]
    law = jc.Gaussians(means, covariances, priors)
    data = law.sample(40_000)
    joint = (
        np.array(
            [multivariate_normal(m, c).pdf(data.x) for m, c in zip(means, covariances, strict=True)]
        ).T
        * priors
    )
    np.testing.assert_allclose(law.posterior(data), joint / joint.sum(1, keepdims=True), atol=1e-12)
    np.testing.assert_allclose(np.cov(data.x[data.y == 0].T), COVARIANCE, atol=0.06)
    error = law.bayes_error()
    assert (error.exact, np.mean(data.y)) == (False, pytest.approx(0.3, abs=0.01))
    assert error.value == pytest.approx(np.mean(joint.min(axis=1) / joint.sum(axis=1)), abs=0.005)


@given(seeds)
def test_no_rule_beats_bayes_and_both_forms_of_the_mean_risk_agree(seed):
    random = np.random.default_rng(seed)
    law = jc.Discrete(random.dirichlet(np.ones(4), 3), random.dirichlet(np.ones(3)))
    costs = np.where(random.random((3, 2)) < 0.1, np.inf, random.uniform(-1, 5, (3, 2)))
    least = law.bayes_risk(costs).value
    assert least == pytest.approx(law.evidence @ law.rule.risk(law.outcomes, costs).min(axis=1))
    for actions in np.ndindex(2, 2, 2, 2):
        rates = law.likelihoods @ np.eye(2)[list(actions)]
        assert jc.decisions.mean_risk(rates, costs, law.priors) >= least - 1e-12


@pytest.mark.mostly_slow
@settings(max_examples=10)
@given(seeds)
@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.NaiveBayes(), jc.Logistic()], ids=type)
def test_a_point_on_a_boundary_has_equal_risks(model, seed):
    random, (x, y) = np.random.default_rng(seed), blobs(60, 2, 2, seed)
    costs, priors = random.uniform(1, 3, (2, 2)) * [[0.1, 1], [1, 0.1]], random.uniform(1, 2, 2)
    fitted = jc.fit(jc.Pipeline(scale=jc.MinMax(), rule=model), jc.Data(x + 5, y))
    surface, way = jc.boundary(fitted, costs=costs, priors=priors), random.normal(size=2)
    start = x[0] + 5
    along = [way @ surface.A @ way, (2 * start @ surface.A + surface.b) @ way, surface([start])[0]]
    assert along[2] == pytest.approx(start @ surface.A @ start + surface.b @ start + surface.c)
    assert (along[2] > 0) == (fitted.decide([start], costs, priors)[0] == 0)
    steps = np.roots(along)
    risks = fitted.risk(start + steps[steps.imag == 0].real[:, None] * way, costs, priors)
    np.testing.assert_allclose(risks[:, 0], risks[:, 1], rtol=1e-6)


def test_equal_covariances_give_a_hyperplane():
    plane = jc.boundary(jc.fit(jc.QDA(), jc.Data([0.1, 2.1, 4.3, 6.3], list("aabb"))), "b")
    assert (plane.is_linear, plane.classes, plane.roots()) == (
        True,
        ("b", "a"),
        pytest.approx([3.2]),
    )


@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA()], ids=type)
def test_distances_are_scipys(model):
    x, y = blobs()
    covariances = np.array([np.cov(x[y == k].T) for k in range(3)])
    covariances[:] = covariances.mean(axis=0) if model == jc.LDA() else covariances
    pairs = [([x[y == k].mean(0)], np.linalg.inv(c)) for k, c in enumerate(covariances)]
    squared = np.hstack([cdist(x, mean, "mahalanobis", VI=inverse) for mean, inverse in pairs]) ** 2
    fitted = jc.fit(model, jc.Data(x, y))
    np.testing.assert_allclose(jc.mahalanobis(fitted, x), squared)
    expected = squared + np.linalg.slogdet(covariances)[1] + 2 * np.log(3)
    np.testing.assert_allclose(jc.generalized_distance(fitted, x), expected)


@given(seeds)
def test_contributions_add_up_to_the_score_that_gives_the_posterior(seed):
    x, y = blobs(41, 3, 2, seed)
    data = jc.Data(dict(zip("uvw", x.T, strict=True)), y)
    fitted = jc.fit(jc.LDA(), data)
    score = jc.fisher_score(fitted, 1)
    np.testing.assert_allclose(score.contributions(data)[list("uvw")].sum(axis=1), score(data))
    np.testing.assert_allclose(expit(score(x) + np.log(20 / 21)), fitted.posterior(x)[:, 1])
    np.testing.assert_allclose(
        score.to_frame()["pivot"], (x[y == 0].mean(0) + x[y == 1].mean(0)) / 2
    )


@pytest.mark.parametrize("name", ["iris", "wdbc", "vowel", "satellite"])
def test_the_discriminant_axes_are_rs(name):
    data = train_and_test(name)[0]
    fitted, expected = jc.fit(jc.LDA(), data), R["datasets"][name]["lda"]
    axes, z = jc.discriminant_axes(fitted), fitted.transform(data)
    np.testing.assert_allclose(axes.singular_values, expected["svd"], rtol=1e-8)
    np.testing.assert_allclose(axes.shares, expected["svd_proportions"], rtol=1e-8)
    within = (
        z - np.array([z[data.codes == k].mean(0) for k in range(len(data.classes))])[data.codes]
    )
    np.testing.assert_allclose(
        within.T @ within / (len(z) - len(data.classes)), np.eye(z.shape[1]), atol=1e-9
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jc.Discrete([[0.5, 0.6], [1, 0]]), "sum to one"),
        (lambda: jc.Gaussians([0, 1], [1, -1]), "positive definite"),
        (lambda: jc.Gaussians([[0, 0], [1, 1]], np.eye(3)), "2 × 2 matrix"),
        (lambda: jc.Gaussians({"b": 0, "a": 1}, 1, [0.9, 0.1]), "priors by name"),
        (lambda: MUSHROOMS.posterior(["ring"]), "none of the law's outcomes"),
        (lambda: jc.boundary(jc.Gaussians([0, 1, 2])), "Name two different classes"),
        (lambda: jc.boundary(jc.Gaussians([0, 1]), 7), "no class 7"),
    ],
)
def test_bad_laws_and_classes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
