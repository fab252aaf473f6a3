import jax
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from support import B_X, B_Y, blobs

import jaxclf as jc


def perceptron_by_numpy(model, batch, rates):
    """The weights after each epoch, on the loop's own order."""
    k, state = batch.classes, model.init(jax.random.key(0), batch)
    w, history = np.zeros((1 if k == 2 else k, batch.x.shape[1] + 1)), []
    for epoch, rate in enumerate(rates):
        for row in model.batches(state.replace(epochs=np.int32(epoch)), batch):
            x, y = np.array([*row.x[0], 1], float), int(row.y[0])
            if k == 2:
                w += rate * (2 * y - 1) * x * ((2 * y - 1) * w[0] @ x <= 0)
                continue
            rival = np.argmax(np.where(np.arange(k) == y, -np.inf, w @ x))
            if w[y] @ x <= w[rival] @ x:
                w[y] += rate * x
                w[rival] -= rate * x
        history.append(w.copy())
    return history


@pytest.mark.mostly_slow
@pytest.mark.parametrize("k", [2, 4])
def test_the_perceptron_is_its_equation_and_the_pocket_keeps_the_best_epoch(k):
    x, y = blobs(40, 2, k, seed=1)
    data, model = jc.Data(x, y), jc.Perceptron(jc.InverseSqrtEpoch(), epochs=6)
    with jax.enable_x64(True):
        history = perceptron_by_numpy(model, data.batch(), np.arange(1, 7) ** -0.5)
    scores = [np.column_stack([x, np.ones(40)]) @ w.T for w in history]
    wrong = [np.sum((s[:, 0] > 0 if k == 2 else s.argmax(1)) != y) for s in scores]
    state = jc.fit(model, data).state
    np.testing.assert_allclose(state.latest, history[-1], atol=1e-12)
    np.testing.assert_allclose(state.weights, history[np.argmin(wrong)], atol=1e-12)


def test_ties_on_whole_numbers_are_mistakes():
    x, y = blobs(30, 2, 3)
    data, model = jc.Data(x.round(), y), jc.Perceptron(epochs=4, pocket=False)
    expected = perceptron_by_numpy(model, data.batch(), [1] * 4)[-1]
    np.testing.assert_array_equal(jc.fit(model, data).state.weights, expected)


def test_the_perceptron_stops_on_separable_classes_and_cycles_on_xor():
    square = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
    solved = jc.fit(jc.Perceptron(), jc.Data(square, [0, 1, 1, 1]))
    assert (solved.status, solved.predict(square).tolist()) == (jc.Status.OK, [0, 1, 1, 1])
    assert solved.state.epochs < 5
    cycling = jc.fit(jc.Perceptron(), jc.Data(square, [0, 1, 1, 0]))
    assert (cycling.status, cycling.state.steps) == (jc.Status.NOT_CONVERGED, 200)


def test_the_clock_counts_visits_and_goes_on_in_an_update():
    data = jc.Data([0, 1, 0, 1], [0, 0, 1, 1], weight=[5, 0, 2, 3])
    fitted = jc.fit(jc.Perceptron(epochs=3), data)
    later = fitted.update(data)
    assert (fitted.state.steps, later.state.steps, later.state.epochs) == (30, 60, 6)


def test_a_stream_that_starts_with_one_row_learns():
    x, y = blobs(60, 2, 2, seed=3)
    x[:, 0] += 8 * y - 4
    model = jc.Perceptron()
    state = model.init(jax.random.key(0), jc.Batch(x[:1], y[:1], classes=2))
    for i in range(60):
        state = model.step(state, jc.Batch(x[i : i + 1], y[i : i + 1], classes=2))
    assert np.mean(np.asarray(model.predict(state, x)) != y) < 0.1


def test_a_diverged_rate_fails_alone():
    result = jc.sweep(
        jc.Perceptron(epochs=3), {"learning_rate": [np.inf, 1]}, jc.Data(*blobs()), jc.KFold(3)
    )
    assert (np.isnan(result.errors).tolist(), result.best) == ([True, False], {"learning_rate": 1})
    assert "diverged" in result.estimates[0].failures.cause


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("name", "penalty"), [("iris", 1), ("wdbc", 1), ("wdbc", 0.01), ("vowel", 5)]
)
def test_logistic_minimizes_its_objective(name, penalty):
    data = getattr(jc.datasets, name)()
    z = (data.x - data.x.mean(0)) / data.x.std(0, ddof=1)
    c = (2 if len(data.classes) == 2 else 1) / penalty  # the peer keeps one vector for two classes
    peer = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-12).fit(z, data.y)
    fitted = jc.fit(jc.Logistic(penalty), data)
    np.testing.assert_allclose(fitted.posterior(data), peer.predict_proba(z), atol=1e-6)


def test_logistic_coefficients_in_the_columns_own_units_give_its_posteriors():
    x, y = blobs()
    x = x * [1, 10, 100] + 7
    fitted = jc.fit(jc.Logistic(), jc.Data(x, y))
    scores = x @ fitted.state.coefficients.T + fitted.state.intercepts
    np.testing.assert_allclose(softmax(scores, axis=1), fitted.posterior(x), atol=1e-12)


def test_logistic_stays_finite_on_separable_classes():
    data = jc.Data(B_X, B_Y)
    assert 0.5 < jc.fit(jc.Logistic(), data).posterior([6])[0, 1] < 0.99
    with pytest.warns(RuntimeWarning, match="did not converge"):
        capped = jc.fit(jc.Logistic(0, max_steps=2), data)
    np.testing.assert_array_equal(capped.predict(B_X), B_Y)
    with pytest.warns(RuntimeWarning, match="separable"):
        np.testing.assert_allclose(
            jc.fit(jc.Logistic(0), data).posterior(B_X)[:, 1], B_Y, atol=1e-9
        )


def test_collinear_columns_do_not_trouble_unpenalized_logistic():
    x, y = blobs()
    wide = np.column_stack([x, x[:, 0] - x[:, 1]])
    plain, collinear = (jc.fit(jc.Logistic(0), jc.Data(a, y)).posterior(a) for a in (x, wide))
    np.testing.assert_allclose(collinear, plain, atol=1e-7)


def test_a_logistic_update_remembers_earlier_rows():
    x, y = blobs(400, 3, 2)
    whole = jc.fit(jc.Logistic(), jc.Data(x, y)).posterior(x)
    pieces = jc.fit(jc.Logistic(), jc.Data(x[:390], y[:390])).update(jc.Data(x[390:], y[390:]))
    np.testing.assert_allclose(pieces.posterior(x), whole, atol=0.005)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("scaler", [None, jc.Standardize(), jc.MinMax()], ids=type)
@pytest.mark.parametrize("k", [2, 4])
def test_lanes_that_share_an_order_equal_the_plain_rule(k, scaler):
    x, y = blobs(40, 3, k)
    masks = 1.0 * (np.random.default_rng(0).random((5, 40)) < 0.8)
    x[masks[0] > 0, 0] = 3  # constant in the first lane alone
    model = jc.Perceptron(jc.InverseTime(), epochs=3)
    if scaler is not None:
        x, model = x * [1, 1e-170, 1e9] + [0, 0, 1e12], jc.Pipeline(scale=scaler, rule=model)

    def fit(weight, promise):
        batch = jc.Batch(x, y, weight, binary=promise, complete=promise)
        state = model.fit(jax.random.key(0), batch)
        return (state if scaler is None else state["rule"]).weights

    with jax.enable_x64(True):
        together = jax.vmap(lambda weight: fit(weight, True))(masks)
        np.testing.assert_allclose(together, [fit(mask, False) for mask in masks], atol=1e-12)
