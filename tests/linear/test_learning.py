import jax
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import R, blobs, errors, standardized, train_and_test, visits

import jaxclf as jc

SQUARE = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])


def ones(x):
    return np.column_stack([x, np.ones(len(x))])


def test_the_perceptrons_history_and_average_are_those_of_a_numpy_loop():
    x, y = blobs(30, 2, 2, seed=1)
    model, t = jc.Perceptron(0.5, 5, pocket=False, history=True), 2 * y - 1
    w, path, rows = np.zeros(3), [], []
    for epoch in visits(model, jc.Data(x, y))[1]:
        mistakes = 0
        for row, label in epoch:
            signed = (2 * label[0] - 1) * ones(row)[0]
            if w @ signed <= 0:
                w, mistakes = w + 0.5 * signed, mistakes + 1
            path.append(w)
        margins = t * (ones(x) @ w)
        rows.append([*w, mistakes, np.sum(margins <= 0), -margins[margins <= 0].sum()])
    fitted = jc.fit(model, jc.Data(x, y))
    h = fitted.history
    found = np.column_stack([h["weights"][:, 0], h["mistakes"], h["errors"], h["criterion"]])
    np.testing.assert_allclose(found, [[0, 0, 0, 0, 30, 0], *rows], atol=1e-12)
    assert fitted.update(jc.Data(x, y)).history.to_frame()["epoch"].tolist() == list(range(11))
    averaged = jc.fit(model.replace(average=True), jc.Data(x, y))
    np.testing.assert_allclose(averaged.state.weights[0], np.mean(path, axis=0))
    with pytest.raises(ValueError, match="history=True"):
        _ = jc.fit(jc.LDA(), jc.Data(x, y)).history


@given(st.integers(0, 10**6))
def test_the_perceptron_stops_within_novikoffs_bound(seed):
    random = np.random.default_rng(seed)
    x, unit = random.normal(size=(200, 2)), random.normal(size=3) * [1, 1, 0.1]
    scores = ones(x) @ unit / np.linalg.norm(unit)
    rows = np.concatenate([np.flatnonzero(side * scores > 0.3)[:10] for side in (1, -1)])
    bound = np.sum(ones(x[rows]) ** 2, axis=1).max() / np.abs(scores[rows]).min() ** 2
    fitted = jc.fit(jc.Perceptron(0.3, 400, history=True), jc.Data(x[rows], scores[rows] > 0))
    assert fitted.status == jc.Status.OK
    assert 1 <= fitted.history["mistakes"].sum() <= bound


@given(st.integers(0, 10**6), st.sampled_from([1e-9, 1, 1e9]), st.sampled_from([6, 12, 3000]))
def test_separability_comes_with_a_certificate_that_holds(seed, unit, n):
    x, y = blobs(n, 3, 2, seed)
    y = x[:, 0] > np.median(x[:, 0]) if seed % 2 else y > 0
    x = (x + 100) * [unit, 1, 1]
    answer = jc.separability(jc.Data(x, y))
    if answer:
        assert np.all(np.where(y, 1, -1) * (ones(x) @ answer.weights) > 1 - 1e-6)
    for side in [] if answer else [y, ~y]:
        assert answer.mixture.min() >= 0
        assert answer.mixture[side].sum() == pytest.approx(1)
        np.testing.assert_allclose(answer.mixture[side] @ x[side], answer.point, rtol=1e-8)


def test_the_known_answers_on_separability():
    iris = jc.datasets.iris()
    petals = jc.Data(iris.x[:, 2:], iris.y)
    assert [bool(jc.separability(petals, name)) for name in iris.classes] == [True, False, False]
    assert jc.separability(jc.Data(SQUARE, [0, 1, 1, 1]))
    assert jc.separability(jc.Data(SQUARE, [0, 1, 1, 0], [1, 1, 1, 0]))
    assert jc.separability(jc.datasets.wdbc())  # as its authors report
    with pytest.raises(ValueError, match="Name the class"):
        jc.separability(iris)
    model = jc.Pipeline(scale=jc.MinMax(), rule=jc.Perceptron(jc.InverseSqrtEpoch(), 200))
    virginica = jc.Data(petals.x, iris.y == "virginica")
    assert errors(jc.fit(model, virginica), virginica) in (3, 4)


@pytest.mark.parametrize(
    ("rate", "expected", "conditions"),
    [
        (0.1, [0.1, 0.1, 0.1], (True, False)),
        (jc.InverseTime(2), [2, 1, 2 / 3], (True, True)),
        (jc.PowerDecay(1, 1, 0.5), np.array([2, 3, 4]) ** -0.5, (True, False)),
        (jc.PowerDecay(1, 1, 0.7), np.array([2, 3, 4]) ** -0.7, (True, True)),
        (jc.PowerDecay(1, 1, 2), [1 / 4, 1 / 9, 1 / 16], (False, True)),
        (jc.InverseSqrtEpoch(1), np.array([1, 2, 3]) ** -0.5, (True, False)),
        (jc.Annealed(1, 3), [1 / 2, 1 / 3, 1 / 4], (True, False)),
        (jc.Piecewise([0.5, 0.1], [2]), [0.5, 0.5, 0.1], (True, False)),
        (jc.Piecewise([0.5, 0], [1], "epoch"), [0.5, 0, 0], (False, True)),
        (optax.linear_schedule(1, 0, 4), [1, 0.75, 0.5], (False, True)),
        (lambda count: 1 / (count + 1), [1, 1 / 2, 1 / 3], (True, True)),
        (
            jc.Optax("exponential_decay", init_value=1.0, transition_steps=1, decay_rate=0.5),
            [1, 0.5, 0.25],
            (False, True),
        ),
        (
            jc.Optax(optax.linear_schedule, init_value=1.0, end_value=0.5, transition_steps=2),
            [1, 0.75, 0.5],
            (True, False),
        ),
    ],
)
def test_a_schedule_gives_its_rates_and_its_verdict(rate, expected, conditions):
    model = jc.Adaline(rate, epochs=3)
    state = jc.OnlineState(None, np.int32(0), np.int32(0), np.float32(3), None, None)
    found = [model.rate(state.replace(steps=t, epochs=t)) for t in np.arange(3, dtype=np.int32)]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert jc.robbins_monro(rate)[1:3] == conditions


def test_a_schedules_numbers_are_swept_and_a_diverging_rate_fails_alone():
    grid = {"learning_rate.rate": [0.02, 0.45, 50], "learning_rate.power": [0.01]}
    result = jc.sweep(jc.Adaline(jc.PowerDecay(), 3), grid, jc.Data(*blobs()), jc.KFold(3))
    assert np.isnan(result.errors).tolist() == [False, True, True]
    assert "diverged" in result.estimates[1].failures.cause


@pytest.mark.mostly_slow
@pytest.mark.parametrize(("k", "size"), [(2, 1), (3, 4), (3, None)])
def test_adaline_is_its_equation(k, size):
    data, model = jc.Data(*blobs(22, 2, k)), jc.Adaline(jc.InverseTime(0.2), 2, size)
    w, t = np.zeros((k, 3)), 0
    for epoch in visits(model, data)[1]:
        for x, y in epoch:
            t += 1
            w += 0.2 / t * (np.eye(k)[y].T - w @ ones(x).T) @ ones(x) / len(x)
    np.testing.assert_allclose(jc.fit(model, data).state.weights, w, atol=1e-12)


def test_least_squares_gives_the_vowel_table_and_adaline_approaches_it():
    train, test = train_and_test("vowel")
    direct, expected = jc.fit(jc.LeastSquares(), train), R["published_checks"]["vowel"]
    assert (errors(direct, train), errors(direct, test)) == (252, 308)
    assert list(expected["linear_regression"].values()) == [252, 308]
    z = ones((train.x - train.x.mean(0)) / train.x.std(0, ddof=1))
    solution = np.linalg.lstsq(z, np.eye(11)[train.codes])[0].T
    fitted = jc.fit(standardized(jc.Adaline(jc.PowerDecay(0.01, 2000), 100)), train)
    gaps = []
    for _ in range(3):
        gaps.append(np.abs(fitted.state["model"].weights - solution).max())
        fitted = fitted.update(train).update(train)
    assert gaps[2] < gaps[0] / 3
    assert gaps[2] < 1e-3


def test_adalines_default_rate_is_stable_in_any_units():
    data = jc.datasets.wdbc()
    for unit in 1e-6, 1, 1e6:
        assert jc.fit(jc.Adaline(), jc.Data(data.x * unit, data.y)).evaluate(data).error < 0.64


def test_a_stream_carries_its_clock_and_reaches_the_true_line():
    law, model = jc.Gaussians([[-1, 0], [1, 0]], [1, 1]), jc.Adaline(jc.PowerDecay(0.05), 1)
    fitted = jc.fit(model, law.sample(200))
    for key in range(1, 100):
        fitted = fitted.update(law.sample(200, key))
    assert (fitted.state.steps, fitted.state.epochs) == (20_000, 100)
    # cov(d, x) / var(x) = ½ / 2 in the first column
    np.testing.assert_allclose(fitted.state.weights[1], [0.25, 0, 0.5], atol=0.02)
    with jax.enable_x64(True):
        assert model.step(fitted.state, law.sample(3).batch()).steps == 20_001
