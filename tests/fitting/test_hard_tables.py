"""Tables on which a fit can go wrong without a sign: few digits, odd units, pieces and overfit."""

import jax
import numpy as np
import optax
import pytest
from sklearn import discriminant_analysis
from support import blobs

import jaxclf as jc
from jaxclf.fitting import from_disk, front_door

IRIS, WDBC = jc.datasets.iris(), jc.datasets.wdbc()
TRAIN, TEST = jc.datasets.satellite("train"), jc.datasets.satellite("test")
FACTORIZING = [jc.LDA(), jc.QDA(), jc.Logistic(0), jc.LeastSquares()]


def with_common_noise(size):
    random, y = np.random.default_rng(0), np.arange(2000) % 2
    x = random.normal(size=(2000, 10)) + size * random.normal(size=(2000, 1))
    x[:, ::2] += y[:, None]
    return jc.Data(x.astype(np.float32), y)


def in_float64(data):
    return jc.Data(data.x.astype(float), data.y)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "model", [*FACTORIZING, jc.Pipeline(pca=jc.PCA(10), bayes=jc.NaiveBayes())], ids=repr
)
def test_nearly_collinear_columns_in_float32_give_the_fit_of_float64(model):
    for data in with_common_noise(1e3), with_common_noise(1e5):
        fitted, right = jc.fit(model, data), jc.fit(model, in_float64(data))
        assert fitted.evaluate(data).error == right.evaluate(data).error < 0.23
        assert fitted.scores(data.x).dtype == np.float32
    found, right = (jc.cross_validate(model, each, 3).error for each in (data, in_float64(data)))
    assert found == pytest.approx(right)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("model", FACTORIZING, ids=repr)
def test_the_pure_layer_says_when_float32_loses_a_telling_column(model):
    state = model.fit(jax.random.key(0), with_common_noise(1e3).batch())
    assert state.status == jc.Status.IMPRECISE


def test_leave_one_out_by_update_takes_the_digits_too():
    data = with_common_noise(1e3)[:300]
    found, right = (
        jc.cross_validate(jc.LDA(), d, jc.LeaveOneOut()) for d in (data, in_float64(data))
    )
    assert found.error == pytest.approx(right.error)


def test_one_extreme_row_in_float32_costs_no_more_than_in_float64(tmp_path):
    x = TRAIN.x.astype(np.float32)
    x[-1] = 999999
    data = jc.Data(x, TRAIN.y)
    peer = discriminant_analysis.LinearDiscriminantAnalysis(tol=1e-9).fit(x.astype(float), TRAIN.y)
    for given in data, [data[:3000], data[3000:]]:
        jc.save(jc.fit(jc.LDA(), given), tmp_path / "model")
        assert np.mean(jc.load(tmp_path / "model").predict(TEST.x) != peer.predict(TEST.x)) < 0.002


def late_signal():
    """Two pieces. The column that tells the class is constant in the first."""
    y = np.append(np.zeros(100, int), np.arange(100) % 2)
    x = np.column_stack([np.random.default_rng(0).normal(size=(200, 2)), 7 + 5 * y])
    whole = jc.Data(x, y, classes=[0, 1])
    return whole, [whole[:100], whole[100:]]


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "stages",
    [
        {"scale": jc.Standardize(), "last": jc.LDA()},
        {"scale": jc.MinMax(), "last": jc.NaiveBayes()},
        {"scale": jc.Standardize(), "last": jc.NearestMean()},
        {"fill": jc.Impute(), "pca": jc.PCA(2), "last": jc.LDA()},
        {"last": jc.Logistic()},
    ],
    ids=lambda stages: "+".join(type(each).__name__ for each in stages.values()),
)
def test_pieces_give_the_fit_of_the_whole(stages):
    (whole, pieces), model = late_signal(), jc.Pipeline(**stages)
    fitted = jc.fit(model, iter(pieces))
    assert fitted.evaluate(whole).error == 0
    np.testing.assert_allclose(
        fitted.posterior(whole), jc.fit(model, whole).posterior(whole), atol=1e-9
    )


def test_an_update_takes_up_a_column_that_had_no_spread_or_is_refused(monkeypatch):
    whole, (first, second) = late_signal()
    for model in jc.Pipeline(scale=jc.MinMax(), rule=jc.Perceptron()), jc.MLP():
        assert jc.fit(model, first).update(second).evaluate(whole).error < 0.05
    reduced = jc.Pipeline(pca=jc.PCA(2), lda=jc.LDA())
    with pytest.raises(ValueError, match="unlike the earlier"):
        jc.fit(reduced, first).update(second)
    monkeypatch.setattr(front_door, "MOST_JOINED", 3000)
    with pytest.raises(ValueError, match="more than once"):
        jc.fit(reduced, iter([first, second]))


@pytest.mark.slow
def test_a_pipeline_on_disk_gets_the_fit_of_the_whole(tmp_path, monkeypatch):
    data, model = with_common_noise(1e3), jc.Pipeline(pca=jc.PCA(5), qda=jc.QDA())
    np.save(tmp_path / "x.npy", data.x)
    monkeypatch.setattr(from_disk, "PIECE_BYTES", 30_000)
    mapped = jc.Data(np.load(tmp_path / "x.npy", mmap_mode="r"), data.y)
    right = jc.fit(model, in_float64(data)).posterior(data.x)
    np.testing.assert_allclose(jc.fit(model, mapped).posterior(data), right, atol=1e-5)


def test_logistic_updates_stay_near_the_full_fit_or_are_refused():
    def error(order):
        first, *others = (TRAIN[rows] for rows in order.reshape(5, -1))
        fitted = jc.fit(jc.Logistic(), jc.Data(first.x, first.y, classes=TRAIN.classes))
        for piece in others:
            fitted = fitted.update(piece)
        return fitted.evaluate(TEST).error

    assert error(np.random.default_rng(0).permutation(4435)) == pytest.approx(0.161, abs=0.005)
    for order in np.argsort(TRAIN.codes), np.arange(4435):
        with pytest.raises(ValueError, match="Give all the pieces"):
            error(order)


def test_posteriors_of_a_rule_that_overfits_are_calibrated():
    said, wrong = [], []
    for seed in range(8):
        random, y = np.random.default_rng(seed), np.arange(1104) % 2
        data = jc.Data(random.normal(size=(1104, 60)) + 0.25 * y[:, None], y)
        posterior = jc.fit(jc.EmpiricalPosterior(jc.LeastSquares()), data[:104]).posterior(
            data[104:]
        )
        said, wrong = [*said, *posterior.max(1)], [*wrong, *(posterior.argmax(1) != y[104:])]
    said, wrong = np.array(said), np.array(wrong)
    assert np.sum(wrong[said > 0.99]) <= 0.03 * np.sum(said > 0.99) + 1
    assert 1 - said.mean() == pytest.approx(wrong.mean(), abs=0.06)


@pytest.mark.slow
def test_a_network_does_not_depend_on_the_units():
    moved = jc.Data(IRIS.x * np.array([[1e-3, 1, 50, 1]]) + 1000, IRIS.y)
    fitted = jc.fit(jc.MLP(), moved)
    np.testing.assert_allclose(
        fitted.posterior(moved), jc.fit(jc.MLP(), IRIS).posterior(IRIS), atol=1e-5
    )
    same = jc.network(fitted.state.layers, "relu", IRIS.classes)
    np.testing.assert_allclose(same.posterior(moved.x), fitted.posterior(moved), atol=1e-7)
    assert jc.cross_validate(jc.MLP(), moved).error < 0.06
    assert jc.cross_validate(jc.MLP(), WDBC).error < 0.03


def test_early_stopping_keeps_the_copies_of_a_row_on_one_side():
    x, y = blobs(60)
    batch, model = (
        jc.Batch(np.tile(np.float32(x), (3, 1)), np.tile(y, 3)),
        jc.MLP(early_stopping=True),
    )
    weight = np.reshape(model.training(model.init(jax.random.key(0), batch), batch).weight, (3, 60))
    assert (np.ptp(weight, axis=0).max(), weight.mean()) == (0, pytest.approx(0.8))


@pytest.mark.mostly_slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_separation_is_reported(dtype):
    touching = np.array([[0], [1], [2], [2], [3], [4]]), [0, 0, 0, 1, 1, 1]
    for x, y in (IRIS.x[:100], IRIS.y[:100]), (IRIS.x, IRIS.y), touching:
        with pytest.warns(RuntimeWarning, match="separable"):
            fitted = jc.fit(jc.Logistic(0), jc.Data(x.astype(dtype), y))
        assert (fitted.status, np.mean(fitted.predict(x) != y) < 0.2) == (jc.Status.SEPARATED, True)
    overlapping = jc.Data(IRIS.x[50:].astype(dtype), IRIS.y[50:])
    assert jc.fit(jc.Logistic(0), overlapping).status == jc.Status.OK


@pytest.mark.slow
def test_gradients_pass_through_large_weights_or_raise():
    batch = jc.Batch(np.ones((3, 1), np.float32), [1, 1, 1], classes=2)

    def output(rate, weight):
        model = jc.Adaline(rate, epochs=1)
        state = model.fit(jax.random.key(0), batch.replace(weight=np.full(3, weight)))
        return model.scores(state, batch.x)[0, 1]

    def repeated(rate, weight):
        model, rows = jc.Adaline(rate, epochs=1), batch.take(np.zeros(3 * weight, np.int32))
        return model.scores(model.fit(jax.random.key(0), rows), batch.x)[0, 1]

    for weight in 17, 300:
        found, right = (np.array(jax.value_and_grad(f)(1e-3, weight)) for f in (output, repeated))
        assert (np.isfinite(right).all(), found) == (True, pytest.approx(right, rel=1e-4))
    with pytest.raises(Exception, match="mean weight of at most 1024"):
        jax.block_until_ready(jax.grad(output)(1e-3, 1025))


def test_an_optimizer_works_or_is_refused_by_name(tmp_path):
    def moved(**settings):
        fitted = jc.fit(jc.MLP((), **{"epochs": 1, "batch_size": None} | settings), IRIS)
        jc.save(fitted, tmp_path / "model")
        return jc.load(tmp_path / "model").state.weights[0] - start

    start = jc.fit(jc.MLP((), epochs=0), IRIS).state.weights[0]
    small, large = (moved(optimizer="rprop", learning_rate=a, epochs=2) for a in (0.001, 0.01))
    assert np.abs(large).max() == pytest.approx(10 * np.abs(small).max())
    assert np.isfinite(moved(optimizer=jc.Optax(optax.noisy_sgd, key=1))).all()
    steps = jc.Optax("piecewise_constant_schedule", init_value=0.1, boundaries_and_scales={1: 0.0})
    np.testing.assert_allclose(moved(learning_rate=steps, epochs=3), moved(learning_rate=0.1))
    with pytest.raises(ValueError, match="schedule_free_adamw needs"):
        moved(optimizer=optax.contrib.schedule_free_adamw)


def test_a_change_to_the_given_arrays_has_no_effect_and_a_mapped_one_is_not_copied(tmp_path):
    x, y = blobs(30)
    given = [x.copy(), np.asarray(y, np.int32), np.ones(30), np.arange(30) // 2]
    data = jc.Data(*given[:3], groups=given[3])
    before = [each.copy() for each in (data.x, data.y, data.weight, data.groups)]
    for array in given:
        array[:] = 0
    np.testing.assert_equal([data.x, data.y, data.weight, data.groups], before)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert np.shares_memory(jc.Data(mapped[5:]).x, mapped)
