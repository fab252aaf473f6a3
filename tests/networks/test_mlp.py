import jax
import numpy as np
import optax
import pytest
from scipy.special import expit, softmax
from support import (
    R,
    blobs,
    case,
    compilations,
    median_test_error,
    standardized,
    train_and_test,
    visits,
)

import jaxclf as jc

SQUARE = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
UNITS = {  # each with its slope, as a function of its input
    "logistic": (expit, lambda z: expit(z) * expit(-z)),
    "tanh": (np.tanh, lambda z: np.cosh(z) ** -2),
    "relu": (lambda z: np.maximum(z, 0), lambda z: z > 0),
    "ramp": (lambda z: np.clip(z, -1, 1), lambda z: abs(z) < 1),
}


def backpropagation(layers, x, y, activation, loss):
    """The mean gradient, by the textbook's deltas."""
    (f, slope), inputs, sums = UNITS[activation], [], []
    for w in layers:
        inputs.append(np.column_stack([f(sums[-1]) if sums else x, np.ones(len(x))]))
        sums.append(inputs[-1] @ w.T)
    d, o = np.eye(len(layers[-1]))[y], expit(sums[-1])
    delta, gradients = (o - d) * o * (1 - o) if loss == "squared" else softmax(sums[-1], 1) - d, []
    for depth in reversed(range(len(layers))):
        gradients.insert(0, delta.T @ inputs[depth] / len(x))
        delta = delta @ layers[depth][:, :-1] * slope(sums[depth - 1]) if depth else None
    return gradients


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("hidden", "activation", "loss", "size"),
    [
        ((), "tanh", "squared", 1),
        ((4,), "logistic", "squared", 5),
        ((4, 3), "tanh", "cross_entropy", None),
        ((4,), "relu", "cross_entropy", 1),
        ((4,), "ramp", "cross_entropy", 5),
    ],
)
def test_a_fit_is_backpropagation_with_momentum_and_decay(hidden, activation, loss, size):
    data, optimizer = jc.Data(*blobs(12)), jc.Optax(optax.sgd, momentum=0.5)
    model = jc.MLP(hidden, activation, loss, 0.3, 2, size, optimizer, decay=0.01)
    mean, deviation = data.x.mean(axis=0)[None], data.x.std(axis=0, ddof=1)[None]
    start, epochs = visits(model, data)
    layers, speeds = start.weights, [0] * len(start.weights)
    for x, y in epochs[0] + epochs[1]:
        gradients = backpropagation(layers, (x - mean) / deviation, y, activation, loss)
        speeds = [0.5 * v + g + 0.02 * w for v, g, w in zip(speeds, gradients, layers, strict=True)]
        layers = [w - 0.3 * v for w, v in zip(layers, speeds, strict=True)]
    for found, expected in zip(jc.fit(model, data).state.weights, layers, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_given_weights_solve_or_and_xor_and_give_gishs_posterior():
    assert jc.network([[1, 1, 0.5]]).predict(SQUARE).tolist() == [0, 1, 1, 1]
    xor = jc.network([[[1, 1, 1], [1, 1, -1]], [1, -1, -0.5]], classes=["same", "other"])
    assert xor.predict(SQUARE).tolist() == ["same", "other", "other", "same"]
    outputs = expit(np.array([2, -1, 0.5]))
    gish = jc.network([[[2, 0], [-1, 0], [0, 0.5]]], classes=[3, 2, 1], loss="squared")
    np.testing.assert_allclose(gish.posterior([[1]])[0], outputs[::-1] / outputs.sum())
    with pytest.raises(ValueError, match=r"shapes must be \[\(2, 3\), \(1, 3\)\]"):
        jc.network([np.ones((2, 3)), np.ones((1, 2))])


def test_a_hidden_layer_learns_xor():
    model = jc.MLP((4,), "tanh", epochs=100, optimizer="lbfgs")
    assert jc.fit(model, jc.Data(SQUARE, [0, 1, 1, 0])).predict(SQUARE).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(("name", "allowance"), [("synth", 0.02), case("vowel", 0.03, slow=True)])
def test_with_nnets_settings_it_errs_as_nnet_does(name, allowance):
    (train, test), nnet = train_and_test(name), R["datasets"][name]["nnet"]
    size, decay = nnet["settings"]["size"], nnet["settings"]["decay"] / len(train)
    model = jc.MLP((size,), "logistic", epochs=1000, optimizer="lbfgs", decay=decay)
    found = median_test_error(standardized(model), train, test)
    assert found <= nnet["median_test_error_rate"] + allowance


def test_the_default_network_beats_statlogs_on_the_satellite_data():
    assert median_test_error(standardized(jc.MLP()), *train_and_test("satellite"), 1) < 0.139


def test_lbfgs_without_a_hidden_layer_is_logistic_regression():
    data = jc.Data(*blobs())
    loss = optax.softmax_cross_entropy
    fitted = jc.fit(jc.MLP((), loss=loss, epochs=500, optimizer="lbfgs", decay=0), data)
    assert fitted.status == jc.Status.OK
    expected = jc.fit(jc.Logistic(0), data).posterior(data)
    np.testing.assert_allclose(fitted.posterior(data), expected, atol=2e-3)


def test_early_stopping_returns_the_epoch_with_the_least_validation_loss():
    data = jc.Data(*blobs(60, 10, 2), weight=np.resize([1, 3, 0], 60))
    model = jc.MLP(epochs=300, early_stopping=True, validation=0.3, patience=5, history=True)
    model = model.replace(learning_rate=0.03)
    fitted = jc.fit(model, jc.Data(data.x, np.arange(60) // 30, data.weight))
    best = fitted.history["validation_loss"][1:].argmin() + 1
    assert (fitted.status, fitted.state.epochs) == (jc.Status.OK, best + 5)
    returned = np.concatenate([w.ravel() for w in fitted.state.weights])
    np.testing.assert_array_equal(returned, fitted.history["weights"][best])
    with jax.enable_x64(True):
        kept = np.asarray(model.training(fitted.state, data.batch()).weight)
    assert np.all((kept == 0) | (kept == data.weight))
    assert np.bincount(data.y[kept < data.weight]).tolist() == [6, 6]


def test_an_optimizers_numbers_sweep_in_one_program_and_divergence_fails_alone():
    model = jc.MLP((4,), epochs=5, optimizer=jc.Optax(optax.sgd, momentum=0.5))
    grid = {"learning_rate": [0.1, 1e4], "optimizer.momentum": [0.1, 0.9], "decay": [0, 1e-3]}
    with compilations() as seen:
        result = jc.sweep(model, grid, jc.Data(*blobs()), jc.KFold(3))
    assert len(seen) == 1
    assert np.isnan(result.errors).tolist() == [False] * 4 + [True] * 4
    assert len(set(result.errors[:4])) > 1


@pytest.mark.mostly_slow
@pytest.mark.parametrize("name", ["rmsprop", "adamw", "lion", "lamb"])
def test_other_optimizers_learn_in_float32(name):
    x, y = blobs(seed=2)
    data = jc.Data(np.float32(x + 2 * np.eye(3)[y]), y)
    fitted = jc.fit(jc.MLP((8,), learning_rate=0.03, optimizer=name), data)
    assert fitted.evaluate(data).error < 0.1
    assert fitted.posterior(data).dtype == np.float32


def test_a_stream_from_one_row_learns_with_the_default_rate():
    law = jc.Gaussians([[0, 0], [0, 0]], [0.1, 4])
    fitted = jc.fit(jc.MLP(epochs=1), jc.Data([[1, 2]], [1], classes=[0, 1]))
    for key in range(1, 60):
        fitted = fitted.update(law.sample(640, key))
    assert fitted.evaluate(law.sample(5000, 99)).error < 0.08  # the Bayes error is 0.056


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": (0,)}, "hidden must be a tuple"),
        ({"activation": "sigmoid"}, "'logistic'"),
        ({"activation": "heaviside"}, "no gradient"),
        ({"optimizer": optax.adam(0.1)}, "Do not call"),
        ({"optimizer": "adm"}, "name in optax"),
        ({"learning_rate": None}, "learning_rate must be a number"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jc.MLP(**settings)
