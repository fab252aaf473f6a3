import numpy as np
import pytest
from scipy.special import expit
from support import blobs, standardized

import jaxclf as jc
from jaxclf.inspection.pruning import gauss_newton

X, Y = blobs(60, 4, 2)
X[:, 1] += X[:, 0]
DATA, DESIGN = jc.Data(X, Y), np.column_stack([X, np.ones(60)])
SOLVED = jc.Adaline(initial="least_squares", epochs=0)


def refit(kept):
    """The least-squares weights under a mask, and their squared error."""
    weights = np.zeros(kept.shape)
    for k, columns in enumerate(kept):
        weights[k, columns] = np.linalg.lstsq(DESIGN[:, columns], 1.0 * (k == Y))[0]
    return weights, np.sum((DESIGN @ weights.T - np.eye(2)[Y]) ** 2)


def test_the_surgeon_on_least_squares_makes_the_best_removal_and_the_exact_refit():
    result = jc.prune(jc.fit(SOLVED, DATA), DATA, "obs", 6, rounds=2, retrain=False, epsilon=1e-12)
    kept = np.ones((2, 5), bool)
    for q in result.order:
        rises = [refit(kept & (np.arange(10) != r).reshape(2, 5))[1] for r in np.flatnonzero(kept)]
        kept.flat[q] = False
        assert refit(kept)[1] == pytest.approx(min(rises), rel=1e-10)
    assert result.pruned.tolist() == [0, 3, 6]
    np.testing.assert_allclose(result.fitted.state.weights, refit(kept)[0], atol=1e-9)


def test_size_and_damage_remove_the_least_salient_weights():
    fitted, weights = jc.fit(SOLVED, DATA), refit(np.ones((2, 5), bool))[0]
    for method, saliency in ("size", abs(weights)), ("obd", weights**2 * np.mean(DESIGN**2, 0)):
        result = jc.prune(fitted, DATA, method, 0.4, rounds=1, retrain=False)
        assert set(result.order) == set(np.argsort(saliency, axis=None)[:4])


@pytest.mark.mostly_slow
@pytest.mark.parametrize("optimizer", ["adam", "lbfgs"])
def test_pruned_weights_stay_zero_while_the_others_retrain(optimizer):
    fitted = jc.fit(standardized(jc.MLP((5,), "tanh", optimizer=optimizer, decay=0.01)), DATA)
    result = jc.prune(fitted, DATA, "obs", 20, rounds=2, test=DATA)
    before, after = (
        np.concatenate([w.ravel() for w in each.state["model"].weights])
        for each in (result.fitted, result.fitted.update(DATA[::-1]))
    )
    assert sorted(result.order) == np.flatnonzero(after == 0).tolist()
    assert np.any(before != after)
    assert result.test_errors[-1] <= result.errors[0] + 0.05


def test_the_gauss_newton_matrix_of_a_softmax_layer_is_its_hessian():
    model = jc.MLP((), epochs=1, decay=0.1, standardize=False)
    data = jc.Data(np.float32(X), Y)
    fitted = jc.fit(model, data)
    p = fitted.posterior(data)
    blocks = [
        np.kron(np.diag(q) - np.outer(q, q), np.outer(x, x)) for q, x in zip(p, DESIGN, strict=True)
    ]
    expected = np.mean(blocks, axis=0) + 0.2 * np.eye(10)
    np.testing.assert_allclose(gauss_newton(model, fitted.state, data.batch()), expected, atol=1e-5)


def test_pruning_refuses_what_it_cannot_do():
    with pytest.raises(TypeError, match="Use MLP or Adaline"):
        jc.prune(jc.fit(jc.LDA(), DATA), DATA)
    with pytest.raises(ValueError, match="from 1 to 10"):
        jc.prune(jc.fit(SOLVED, DATA), DATA, amount=11)


def test_sensitivity_is_the_posteriors_slope_in_standard_deviations():
    w = np.array([0.5, -2, 0, 1, 0.3])
    p, result = expit(DESIGN @ w), jc.sensitivity(jc.network([w]), DATA)
    expected = np.sqrt(2 * np.mean((p * (1 - p)) ** 2)) * abs(w[:4]) * X.std(axis=0)
    np.testing.assert_allclose(result.values, expected, atol=1e-12)
    assert result.ranking == np.argsort(-expected).tolist()


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_selection_finds_the_informative_variables(direction):
    random, y = np.random.default_rng(0), np.arange(400) % 2
    x = random.normal(size=(400, 8)) + y[:, None] * [0, 1.5, 0, 0, 1.5, 0, 1.5, 0]
    data = jc.Data(dict(zip("abcdefgh", x.T, strict=True)), y)
    result = jc.select_variables(jc.LDA(), data, direction=direction, most=3)
    assert result.selected == ["b", "e", "g"]
    assert result.frequencies.tolist() == result.mask.tolist()
    alone = jc.cross_validate(jc.LDA(), jc.Data(x[:, result.mask], y), jc.KFold(5))
    np.testing.assert_allclose(result.estimate.errors, alone.errors)
    assert "Selected: b, e, g" in repr(result)


@pytest.mark.slow
def test_on_noise_the_search_flatters_itself_and_the_outer_folds_do_not():
    found = []
    for seed in range(6):
        data = jc.Data(np.random.default_rng(seed).normal(size=(40, 30)), np.arange(40) % 2)
        result = jc.select_variables(jc.LDA(), data, most=4)
        found.append([min(each.loss for each in result.rounds), result.error])
    inner, outer = np.mean(found, axis=0)
    assert inner < 0.3
    assert abs(outer - 0.5) < 0.08


def test_a_masked_category_is_left_out():
    votes = jc.datasets.housevotes()
    mask = np.arange(16) == 3
    masked = jc.fit(jc.Pipeline(keep=jc.ColumnMask(mask), bayes=jc.NaiveBayes()), votes)
    alone = jc.Data(votes.x[:, mask], votes.y, categorical=[0])
    expected = jc.fit(jc.NaiveBayes(), alone).posterior(alone)
    np.testing.assert_allclose(masked.posterior(votes), expected)
