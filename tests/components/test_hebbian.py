import jax
import numpy as np
import pytest
from scipy.special import expit
from support import blobs, camera_256, case, visits

import jaxclf as jc

X = blobs(40, 4)[0] * [2, 1, 0.5, 1] + 5
DATA, RUN, A = jc.Data(X), {"learning_rate": 0.004, "epochs": 3}, 0.004


def steps(model, centered=True):
    state, epochs = visits(model, DATA)
    return state, [x - centered * X.mean(0) for epoch in epochs for x, _ in epoch]


@pytest.mark.parametrize(
    ("rule", "unit"),
    [("plain", "linear"), ("forgetting", "tanh"), ("gated", "logistic"), ("normalized", "linear")],
)
def test_hebbs_rules_are_their_equations(rule, unit):
    model = jc.Hebb(rule, unit, 0.02, **RUN)
    state, rows = steps(model)
    (w,) = state.weights
    for (x,) in rows:
        y = {"linear": float, "tanh": np.tanh, "logistic": expit}[unit](w @ x)
        w = w + A * y * x - 0.02 * {"forgetting": 1, "gated": y}.get(rule, 0) * w
        w = w / np.linalg.norm(w) if rule == "normalized" else w
    np.testing.assert_allclose(jc.fit(model, DATA).state.weights, [w])


def test_the_instar_is_its_equation_and_learns_the_mean_of_what_fires_it():
    model = jc.Instar("logistic", 100, **RUN)
    state, rows = steps(model, centered=False)
    (w,) = state.weights
    for (x,) in rows:
        w = w + A * expit(w @ x - 100) * (x - w)
    np.testing.assert_allclose(jc.fit(model, DATA).state.components, [w])
    rows = jc.Data([[3, 1], [5, -1], [4, 3], [-4, 0], [-6, 1]])
    fitted = jc.fit(jc.Instar(start=[1, 0]), rows)
    np.testing.assert_allclose(fitted.state.components, [[4, 1]], atol=0.01)
    assert fitted.transform(rows).ravel().tolist() == [1, 1, 1, 0, 0]


@pytest.mark.mostly_slow
@pytest.mark.parametrize("size", [1, 8])
def test_sangers_rule_is_its_equation_and_with_one_output_ojas(size):
    model = jc.Sanger(3, batch_size=size, **RUN)
    state, rows = steps(model)
    w, first = state.weights, state.weights[0]
    for batch in rows:
        outputs = ((x, w @ x) for x in batch)
        w = w + A * np.mean([np.outer(y, x) - np.tril(np.outer(y, y)) @ w for x, y in outputs], 0)
        first = first + A * np.mean([(first @ x) * (x - (first @ x) * first) for x in batch], 0)
    np.testing.assert_allclose(jc.fit(model, DATA).state.weights, w)
    np.testing.assert_allclose(jc.fit(jc.Oja(batch_size=size, **RUN), DATA).state.weights, [first])


def test_under_its_defaults_too_sanger_with_one_output_is_oja():
    one, oja = (jc.fit(model, DATA).state for model in (jc.Sanger(1, steps=999), jc.Oja(steps=999)))
    np.testing.assert_allclose(one.weights, oja.weights)


def test_apex_is_its_equation():
    model = jc.APEX(3, **RUN)
    state, rows = steps(model)
    w, c = state.weights
    for (x,) in rows:
        y = np.zeros(3)
        for j in range(3):
            y[j] = w[j] @ x + c[j, :j] @ y[:j]
        w = w + A * (np.outer(y, x) - y[:, None] ** 2 * w)
        c = c - A * np.tril(np.outer(y, y) + y[:, None] ** 2 * c, -1)
    end = jc.fit(model, DATA).state
    np.testing.assert_allclose(np.hstack([end.forward, end.lateral]), np.hstack([w, c]))


def test_apexs_lateral_weights_shrink_as_its_diagnostics_improve():
    iris = jc.datasets.iris()
    fitted = jc.fit(jc.APEX(3, history=True), iris)
    lateral, result = np.abs(fitted.history["lateral"]).max(axis=(1, 2)), jc.diagnose(fitted, iris)
    assert lateral[-1] < 0.02 * lateral.max()
    assert (result.angles.max() < 1, result.departure < 0.05) == (True, True)
    first = np.linalg.qr(fitted.history["weights"][0].T).Q
    covariance = np.cov(iris.x.T)
    expected = np.trace(first.T @ covariance @ first) / np.linalg.eigvalsh(covariance)[1:].sum()
    assert result.history["captured"][0] == pytest.approx(expected)
    exact = jc.fit(jc.PCA(3), iris)
    np.testing.assert_allclose(fitted.encode(iris), exact.encode(iris), atol=0.02)
    np.testing.assert_allclose(fitted.state.variances, exact.state.variances, rtol=0.03)


def table(name):
    if name == "camera":
        return camera_256().reshape(32, 8, 32, 8).swapaxes(1, 2).reshape(-1, 64)
    return getattr(jc.datasets, name)().x


CASES = [
    case(name, rule, count, slow=name != "iris")
    for name in ("iris", "wdbc", "vowel", "satellite", "letter", "camera")
    for rule in (jc.Oja, jc.Sanger, jc.APEX)
    for count in ([1] if rule is jc.Oja else {"iris": [2], "camera": [8, 16]}.get(name, [2, 4]))
]


@pytest.mark.mostly_slow
@pytest.mark.parametrize(("name", "rule", "count"), CASES)
def test_by_default_each_rule_captures_what_pca_does_at_any_scale(name, rule, count):
    x, model = table(name), rule() if rule is jc.Oja else rule(count)
    forms = [x, x * 1e-6, x * 1e6, x + 1e6] + [(x - x.mean(0)) / x.std(0)] * (name != "camera")
    for key, rows in enumerate(forms):
        axes, covariance = jc.fit(model, jc.Data(rows), key).state.components, np.cov(rows.T)
        variances, captured = np.linalg.eigvalsh(covariance), np.trace(axes @ covariance @ axes.T)
        assert captured >= 0.99 * variances[-count:].sum()
        assert variances.sum() - captured <= 1.1 * variances[:-count].sum()


@pytest.mark.parametrize(
    "model", [jc.Hebb(), jc.Sanger(2, batch_size=16), jc.APEX(2, batch_size=None)]
)
def test_minibatches_have_defaults_that_work_too(model):
    assert jc.diagnose(jc.fit(model, DATA), DATA).captured > 0.999


@pytest.mark.parametrize("rule", [jc.Sanger, jc.APEX])
def test_an_outlier_or_an_empty_direction_makes_nothing_diverge(rule):
    for x in np.outer([-1, 0, 1], [3, 4, 12]), np.vstack([blobs(3000, 3)[0], [1e4, 0, 0]]):
        assert jc.diagnose(jc.fit(rule(3, steps=20_000), jc.Data(x)), jc.Data(x)).angles[0] < 3


def test_a_stream_is_centered_by_its_running_mean():
    random, mixing = np.random.default_rng(0), np.array([[3, 3, 0], [1, -1, 0], [0, 0, 0.3]])
    pieces = (jc.Data(random.normal(size=(200, 3)) @ mixing + 50) for _ in range(60))
    state = jc.fit(jc.Sanger(2, epochs=1), pieces).state
    np.testing.assert_allclose(state.mean, 50, atol=0.1)
    np.testing.assert_allclose(np.abs(state.components[:, :2]), 0.5**0.5, atol=0.03)


def test_plain_hebb_is_reported_as_diverged_once_it_overflows():
    with pytest.raises(ValueError, match="diverged"):
        jc.fit(jc.Hebb("plain", learning_rate=0.01), DATA)
    state = jc.Hebb("plain").fit(jax.random.key(0), DATA.batch())
    assert state.status == jc.Status.DIVERGED.code
