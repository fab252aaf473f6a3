import io
import sys
import time
import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, log_loss
from support import B_X, B_Y, blobs, compilations

import jaxclf as jc
from jaxclf.study import bootstrapping
from jaxclf.study.engine import engine, progress, runner
from jaxclf.study.inference.ranks import holm, ranking
from jaxclf.study.splits.plans import bootstrap_plan

X, Y = blobs()
DATA = jc.Data(X, Y)


def plain_posteriors(model, data, splits):
    """Held-out posteriors from one plain fit per split."""
    found = np.full((len(data), len(data.classes)), np.nan)
    for train, test in splits.split(data):
        weight = data.weight * np.isin(np.arange(len(data)), train)
        found[test] = jc.fit(model, jc.Data(data.x, data.y, weight)).posterior(data.x[test])
    return found


def test_cross_validation_is_the_peers_loop():
    splits, expected = jc.KFold(4), np.zeros((90, 3))
    for train, test in splits.split(DATA, key=3):
        peer = LinearDiscriminantAnalysis(solver="lsqr").fit(X[train], Y[train])
        expected[test] = peer.predict_proba(X[test])
    result = jc.cross_validate(jc.LDA(unbiased=False), DATA, splits, key=3, posteriors=True)
    wrong = expected.argmax(1) != Y
    rates = [wrong[test].mean() for _, test in splits.split(DATA, key=3)]
    np.testing.assert_allclose(result.posteriors, expected, atol=1e-12)
    np.testing.assert_array_equal(result.confusion, confusion_matrix(Y, expected.argmax(1)))
    np.testing.assert_allclose(result.to_frame()["error"], rates)
    assert (result.error, result.mean_error) == pytest.approx((wrong.mean(), np.mean(rates)))
    assert result.log_loss == pytest.approx(log_loss(Y, expected))
    assert result.standard_error == pytest.approx(np.sqrt(1.6 * wrong.var() / 90))


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "splits", [jc.KFold(4), jc.HoldOut(), jc.KFold(3, groups=np.arange(90) % 7)]
)
@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.NaiveBayes()], ids=type)
def test_shared_sums_equal_plain_weighted_fits(model, splits):
    weight = np.random.default_rng(0).uniform(0.5, 3, 90) * (np.arange(90) % 10 > 0)
    data = jc.Data(X + 1e5, Y, weight)
    result = jc.cross_validate(model, data, splits, posteriors=True)
    expected = plain_posteriors(model, data, splits)
    np.testing.assert_allclose(result.posteriors, expected, atol=1e-9)
    tested = ~np.isnan(expected[:, 0])
    np.testing.assert_array_equal(result.predictions.mask, ~tested)
    wrong = expected[tested].argmax(1) != Y[tested]
    assert result.error == pytest.approx(np.average(wrong, weights=weight[tested]))


@pytest.mark.mostly_slow
@pytest.mark.parametrize("splits", [jc.LeaveOneOut(), jc.KFold(3)])
@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.NaiveBayes()], ids=type)
def test_holding_out_an_outlier_cancels_nothing(model, splits):
    outlier, only_there = [*B_X, *(B_X + 0.5), *B_X, 1e12], [0.1] * 12 + [7]
    data = jc.Data(np.column_stack([outlier, only_there]), [*B_Y, *B_Y, *B_Y, 1])
    train, test = next(pair for pair in splits.split(data) if 12 in pair[1])
    with warnings.catch_warnings(action="ignore"):  # QDA is singular in the other folds
        result = jc.cross_validate(model, data, splits, posteriors=True)
    expected = jc.fit(model, data[train]).posterior(data[test])
    np.testing.assert_allclose(result.posteriors[test], expected, atol=1e-9)


def test_log_loss_needs_no_second_class_in_a_fold():
    class Given(jc.Majority):
        def scores(self, state, x):
            return jnp.log(jnp.concatenate([1 - x, x], axis=1))

    data = jc.Data([0.8, 0.5, 0.1], [1, 1, 0])
    frame = jc.cross_validate(Given(), data, jc.LeaveOneOut(groups=[0, 0, 1])).to_frame()
    assert frame["log_loss"][0] == pytest.approx(0.4581, abs=1e-4)


def test_a_failed_fold_gives_no_estimate_and_names_its_cause():
    data = jc.Data([0, 1, 2, 3, 8, 9], list("aaaabb"))
    with pytest.warns(RuntimeWarning, match="2 of 6 fits failed.*class 'b'"):
        result = jc.cross_validate(jc.QDA(), data, jc.LeaveOneOut())
    assert np.isnan([result.error, result.mean_error, *result.interval]).all()
    assert np.isnan(result.errors).tolist() == [False] * 4 + [True] * 2


def test_no_errors_still_give_an_interval():
    result = jc.cross_validate(jc.LDA(), jc.Data(X + 100 * Y[:, None], Y), jc.KFold(4))
    assert result.interval == pytest.approx((0, 0.0409), abs=1e-4)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.NaiveBayes(), jc.Logistic()], ids=type)
def test_the_bootstrap_is_its_definition(model):
    w = np.random.default_rng(0).uniform(1, 2, 90)
    counts = bootstrap_plan(90, 20, np.array([0, 4], np.uint32)).take(np.arange(21)).counts
    predicted = np.array([jc.fit(model, jc.Data(X, Y, w * c)).predict(X) for c in counts])

    def cells(i, weight):
        return confusion_matrix(Y, predicted[i], sample_weight=weight, normalize="all")

    optimism = np.mean([cells(i, w) - cells(i, w * counts[i]) for i in range(1, 21)], axis=0)
    out = counts == 0
    rates = (out & (predicted != Y)).sum(axis=0) / out.sum(axis=0)
    result = jc.bootstrap(model, jc.Data(X, Y, w), 20, key=4)
    np.testing.assert_allclose(result.confusion_optimism, optimism, atol=1e-12)
    assert result.apparent == pytest.approx(np.average(predicted[0] != Y, weights=w))
    assert result.optimism_corrected == pytest.approx(result.apparent - np.trace(optimism))
    assert result.leave_one_out == pytest.approx(np.average(rates, weights=w))
    assert result.to_frame()["error"]["e632"] == result.e632


def test_a_bootstrap_leaves_failed_replicates_out():
    data = jc.Data([0, 1, 2, 3, 4, 5, 8, 9, 10], list("aaaaaabbb"))
    with pytest.warns(RuntimeWarning, match="singular"):
        result = jc.bootstrap(jc.QDA(), data, 200)
    assert 0 < result.failures.count < 200
    assert np.isfinite(result.to_frame()["error"]).all()
    with pytest.raises(ValueError, match="class 'b' is singular"):
        jc.bootstrap(jc.QDA(), data[:7], 200)


def test_the_worked_values_of_632_plus():
    assert bootstrapping.e632_plus(0.1, 0.3, 0.5) == pytest.approx(0.2549, abs=5e-5)
    assert bootstrapping.e632_plus(0.4, 0.7, 0.5) == pytest.approx(0.6264, abs=5e-5)
    assert (
        bootstrapping.no_information_rate(
            confusion_matrix([0, 0, 0, 1], [0, 1, 1, 1]), 1 - np.eye(2)
        )
        == 0.625
    )


def test_a_sweep_equals_its_cross_validations_and_compiles_once_per_shape():
    grid, splits = (
        {"unbiased": [True, False], "pooling": [0, 0.4, 1], "shrinkage": [0, 0.9]},
        jc.KFold(5),
    )
    with compilations() as compiled:
        result = jc.sweep(jc.RDA(), grid, DATA, splits, key=1)
    assert len(compiled) == 2
    assert result.candidates[1] == {"unbiased": True, "pooling": 0, "shrinkage": 0.9}
    singles = [jc.cross_validate(jc.RDA(**c), DATA, splits, key=1).error for c in result.candidates]
    np.testing.assert_array_equal(result.errors, singles)
    assert result.best_model == jc.RDA(**result.candidates[np.argmin(singles)])
    with compilations() as compiled:
        jc.sweep(jc.RDA(), grid | {"shrinkage": np.array([0.1, 0.2])}, DATA, splits, key=2)
    assert not compiled


def test_a_sweep_reaches_stages_and_schedules():
    model = jc.Pipeline(scale=jc.Standardize(), rule=jc.Perceptron(jc.PowerDecay(), epochs=2))
    grid = {"scale": [jc.Standardize(), jc.MinMax()], "rule.learning_rate.power": [0, 1, 5]}
    result = jc.sweep(model, grid, DATA, jc.KFold(4, 3))
    singles = [jc.cross_validate(each, DATA, jc.KFold(4, 3)).error for each in result.models]
    np.testing.assert_array_equal(result.to_frame()["error"], singles)
    assert "optimistic" in repr(result)
    with pytest.raises(ValueError, match=r"no hyperparameter 'rate'. It has: .*rule.epochs"):
        jc.sweep(model, {"rate": [1]}, DATA)


def test_rounding_breaks_no_tie_and_nan_never_wins():
    errors = np.array([np.nan, (0.1 + 0.2 + 0.3) / 3, (0.3 + 0.2 + 0.1) / 3, 0.5])
    assert errors[1] > errors[2]
    assert ranking(errors).tolist() == [1, 2, 3, 0]


def test_holm_on_a_worked_case():
    adjusted = holm([0.04, np.nan, 0.01, 0.03])
    np.testing.assert_allclose(adjusted, [0.06, np.nan, 0.03, 0.06])


@pytest.mark.parametrize("splits", [jc.KFold(5, 2), jc.HoldOut(0.2, 10)])
def test_a_comparison_pairs_its_splits_and_lists_failures(splits):
    models = {"majority": jc.Majority(), "lda": jc.LDA(), "same": jc.LDA(), "bad": jc.QDA([1, 1])}
    result = jc.compare(models, DATA, splits)
    alone = result.paired_test("majority", "lda")  # the least of three pairs
    assert result.p_values == pytest.approx({"same": 1, "majority": 3 * alone})
    assert alone < 0.001
    assert result.apparent["lda"] == pytest.approx(jc.fit(jc.LDA(), DATA).evaluate(DATA).error)
    assert (result.best, result.baseline) == ("lda", pytest.approx(2 / 3))
    assert result.to_frame()["model"].tolist() == ["lda", "same", "majority", "bad"]
    assert "bad: There must be one prior" in repr(result)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("model", [jc.QDA(), jc.Logistic()], ids=type)
def test_chunks_keep_to_the_memory_budget(model, monkeypatch):
    needs, run_chunk = [], runner.Runner.run

    def chunk(self, index):
        needs.append(self.program.memory)
        return run_chunk(self, index)

    monkeypatch.setattr(runner.Runner, "run", chunk)
    data = jc.Data(*blobs(300, 8))
    free = jc.bootstrap(model, data, 60)
    budget, needs[:] = max(needs), []
    tight = jc.bootstrap(model, data, 60, memory=budget)
    assert max(needs) * engine.workers() <= budget
    np.testing.assert_allclose(tight.to_frame(), free.to_frame())


def test_collinear_columns_run_on_all_threads():
    model = jc.Pipeline(encode=jc.OneHot(), lda=jc.LDA())
    assert jc.cross_validate(model, jc.datasets.housevotes(), jc.LeaveOneOut()).error < 0.06


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_in_a_terminal(terminal, monkeypatch):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    with progress.progress(1000) as advance:
        advance(500)
        time.sleep(0.2)
    assert ("1,000 fits" in stream.getvalue()) == terminal


@pytest.mark.parametrize("unit", [1, 1e-170])
def test_a_scaler_before_an_invariant_model_changes_no_result(unit):
    model = jc.Pipeline(scale=jc.Standardize(), qda=jc.QDA())
    found = jc.cross_validate(model, jc.Data(X * unit, Y), jc.KFold(4), posteriors=True)
    expected = plain_posteriors(model, DATA, jc.KFold(4))
    np.testing.assert_allclose(found.posteriors, expected, atol=1e-9)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.LDA(priors=[1, 2, 3], unbiased=False)])
@pytest.mark.parametrize("memory", [None, 2e5])
def test_leave_one_out_by_update_formulas_equals_refitting(model, memory):
    x, y = blobs(60, 3)
    x = np.column_stack([x, x[:, 0] - x[:, 1], np.full(60, 0.1)])  # collinear, and constant
    x[5, 2], weight = 1e9, 1 + np.arange(60) % 3 / 2  # without which row the formula cancels
    for data in jc.Data(x[6:], y[6:], weight[6:]), jc.Data(x, y):
        found = jc.cross_validate(model, data, jc.LeaveOneOut(), posteriors=True, memory=memory)
        for row in 0, 5, 31:
            others = jc.Data(data.x, data.y, data.weight * (np.arange(len(data)) != row))
            expected = jc.fit(model, others).posterior(data[row])[0]
            np.testing.assert_allclose(found.posteriors[row], expected, atol=1e-6)
