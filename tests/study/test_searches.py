import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn import model_selection as peer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from support import blobs, compilations

import jaxclf as jc

X, Y = blobs(90, 6)
DATA, FOLDS = jc.Data(X + np.random.default_rng(1).normal(size=(90, 1)) * 2, Y), jc.KFold(3)
GRID = {"pooling": [0, 1], "shrinkage": [0, 0.3, 0.9]}


def refitted(model, data, splits):
    """Held-out predictions from a loop of front-door fits."""
    predictions = np.empty_like(data.y)
    for training, test in splits.split(data):
        predictions[test] = jc.fit(model, data[training]).predict(data[test])
    return predictions


def test_random_search_draws_from_the_distributions_and_refits_its_winner():
    grid = {"shrinkage": stats.loguniform(1e-3, 1), "pooling": [0, 1]}
    result, again, other = (jc.sweep(jc.RDA(), grid, DATA, FOLDS, k, draws=60) for k in (0, 0, 1))
    assert result.candidates == again.candidates != other.candidates
    drawn = [each["shrinkage"] for each in result.candidates]
    assert stats.kstest(drawn, grid["shrinkage"].cdf).pvalue > 0.01
    assert result.errors[7] == jc.cross_validate(result.models[7], DATA, FOLDS).error
    assert (result.fitted.model, "optimistic" in repr(result)) == (result.best_model, True)
    with pytest.raises(ValueError, match="draws=50"):
        jc.sweep(jc.RDA(), grid, DATA)


def test_the_one_standard_error_rule():
    result = jc.sweep(jc.LDA(), {"shrinkage": np.linspace(1, 0, 21)}, DATA, jc.KFold(5, 4))
    best = result.estimates[result.best_index]
    close = np.linspace(1, 0, 21)[result.errors <= best.error + best.standard_error]
    assert 1 < len(close) < 21
    assert result.one_standard_error() == {"shrinkage": close.max()}
    assert result.one_standard_error(smallest="shrinkage") == {"shrinkage": close.min()}


def test_halving_keeps_the_best_third_at_each_length():
    rates = np.geomspace(1e-5, 0.02, 9)
    result = jc.sweep(jc.Adaline(epochs=6), {"learning_rate": rates}, DATA, FOLDS, halving=3)
    short = jc.sweep(jc.Adaline(epochs=2), {"learning_rate": rates}, DATA, FOLDS).errors
    kept = np.sort(np.argsort(short, kind="stable")[:3])
    assert result.to_frame().epochs_run.tolist() == [6 if i in kept else 2 for i in range(9)]
    full = jc.sweep(jc.Adaline(epochs=6), {"learning_rate": rates[kept]}, DATA, FOLDS)
    assert (result.errors[kept].tolist(), result.best) == (full.errors.tolist(), full.best)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "tuned",
    [
        jc.Tuned(jc.RDA(), GRID, FOLDS),
        jc.Tuned(jc.RDA(), GRID, peer.ShuffleSplit(3, test_size=9, train_size=40, random_state=0)),
        jc.Tuned(jc.LDA(), {"unbiased": [True, False], "shrinkage": [0.8, 0]}, score="brier"),
        jc.Pipeline(scale=jc.MinMax(), last=jc.Tuned(jc.RDA(), GRID, rule="one_standard_error")),
        jc.Tuned(
            jc.Adaline(epochs=4, batch_size=None),
            {"learning_rate": [0.004, 0.01, 0.02, 0.03]},
            FOLDS,
            halving=2,
        ),
    ],
)
def test_nested_cross_validation_is_the_loop_of_tuned_fits(tuned):
    expected = refitted(tuned, DATA, FOLDS)
    np.testing.assert_array_equal(jc.cross_validate(tuned, DATA, FOLDS).predictions, expected)


@pytest.mark.slow
def test_a_tuned_model_goes_wherever_a_model_does():
    tuned, plain = jc.Tuned(jc.LDA(), {"shrinkage": [0.2]}, FOLDS), jc.LDA(0.2)
    result = jc.compare({"qda": jc.QDA(), "tuned": tuned, "plain": plain}, DATA, FOLDS)
    assert result.errors["tuned"] == result.errors["plain"] != result.errors["qda"]
    assert result.apparent["tuned"] == result.apparent["plain"]
    assert jc.fit(jc.EmpiricalPosterior(tuned), DATA).model == jc.EmpiricalPosterior(plain)
    for study in (
        lambda model: jc.bootstrap(model, DATA, 20).e632_plus,
        lambda model: jc.learning_curve(model, DATA, [0.5, 1], FOLDS).held_out,
        lambda model: jc.permutation_test(model, DATA, FOLDS, permutations=5).permuted,
        lambda model: jc.sweep(model, {"priors": [[1, 1, 1], [9, 1, 1]]}, DATA, FOLDS).errors,
    ):
        np.testing.assert_allclose(study(tuned), study(plain))


@pytest.mark.slow
def test_on_noise_the_best_of_a_sweep_beats_chance_and_the_nested_error_does_not():
    grid = {"pooling": np.linspace(0, 1, 8), "shrinkage": np.linspace(0.02, 1, 8)}
    best, nested, splits = [], [], jc.KFold(5)
    for seed in range(40):
        data = jc.Data(np.random.default_rng(seed).normal(size=(40, 10)), np.arange(40) % 2)
        best.append(jc.sweep(jc.RDA(), grid, data, splits, seed).errors.min())
        nested.append(jc.cross_validate(jc.Tuned(jc.RDA(), grid, 4), data, splits, seed).error)
    assert np.mean(best) < 0.5 - 4 * stats.sem(best)
    assert abs(np.mean(nested) - 0.5) < 2.5 * stats.sem(nested)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("classes", [2, 3])
def test_the_scores_are_the_peers(classes):
    y = np.minimum(np.arange(90) % 5, classes - 1)
    data = jc.Data(X + y[:, None] / 2, y, weight=1 + np.arange(90) % 3)
    plain, w = jc.cross_validate(jc.LDA(), data, FOLDS, posteriors=True), data.weight
    said, labels = plain.posteriors, plain.predictions

    def score(name):
        return jc.cross_validate(jc.LDA(), data, FOLDS, score=name)

    accuracy = metrics.balanced_accuracy_score(y, labels, sample_weight=w)
    assert score("balanced_error").score == pytest.approx(1 - accuracy)
    brier = np.average(np.sum((said - np.eye(classes)[y]) ** 2, axis=1), weights=w)
    assert score("brier").score == pytest.approx(brier)
    said = said[:, 1] if classes == 2 else said
    areas, kappas = score("roc_area").scores, score(metrics.cohen_kappa_score).scores
    for i, (_, rows) in enumerate(FOLDS.split(data)):
        area = metrics.roc_auc_score(y[rows], said[rows], sample_weight=w[rows], multi_class="ovr")
        kappa = metrics.cohen_kappa_score(y[rows], labels[rows], sample_weight=w[rows])
        assert (areas[i], kappas[i]) == pytest.approx((area, kappa))


@pytest.mark.slow
def test_a_score_of_which_more_is_better_ranks_that_way():
    for score in "roc_area", metrics.accuracy_score:
        result = jc.compare({"blind": jc.Majority(), "lda": jc.LDA()}, DATA, FOLDS, score=score)
        assert (result.best, result.p_values["blind"] < 0.1) == ("lda", True)
    with pytest.raises(ValueError, match="two classes in each test set"):
        jc.cross_validate(jc.LDA(), DATA, jc.LeaveOneOut(), score="roc_area")


@pytest.mark.parametrize(
    "splitter",
    [
        peer.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0),
        peer.TimeSeriesSplit(3),
    ],
)
def test_the_peers_splitters_give_the_peers_errors(splitter):
    expected = 1 - peer.cross_val_score(LinearDiscriminantAnalysis(), DATA.x, Y, cv=splitter)
    for splits in splitter, splitter.split(DATA.x, Y):
        result = jc.cross_validate(jc.LDA(unbiased=False), DATA, splits)
        np.testing.assert_allclose(result.errors, expected)
    with pytest.raises(ValueError, match="on which it also trains"):
        jc.cross_validate(jc.LDA(), DATA, [(range(60), range(59, 90))])


def test_the_peers_classifiers_enter_a_comparison_on_the_same_splits():
    forest, svm = RandomForestClassifier(8, random_state=0), SVC()
    models = {"forest": forest, "svm": svm, "theirs": LinearDiscriminantAnalysis()}
    result = jc.compare(models | {"ours": jc.LDA(unbiased=False)}, DATA, FOLDS)
    for name, model in models.items():
        accuracy = peer.cross_val_score(model, DATA.x, Y, cv=list(FOLDS.split(DATA)))
        np.testing.assert_allclose(result.estimates[name].errors, 1 - accuracy)
    assert (result.paired_test("ours", "theirs"), len(result.p_values)) == (1, 3)
    assert not hasattr(forest, "classes_")
    assert jc.cross_validate(forest, jc.datasets.housevotes(), FOLDS).error < 0.08


def test_curves_are_one_program_each_and_equal_their_fits():
    data = jc.Data(*blobs(93, 6))
    with compilations() as seen:
        by_value = jc.validation_curve(jc.RDA(), "pooling", [0, 0.5], data, FOLDS)
        by_rows = jc.learning_curve(jc.LDA(), data, [12, 30, 62], FOLDS)
    assert len(seen) == 2
    for curve, model in (by_value, jc.RDA(0.5)), (by_rows, jc.LDA()):
        fits = [(jc.fit(model, data[rows]), data[rows]) for rows, _ in FOLDS.split(data)]
        assert curve.training[-1] == pytest.approx(np.mean([f.evaluate(d).error for f, d in fits]))
        assert curve.held_out[-1] == jc.cross_validate(model, data, FOLDS).error
    assert by_rows.training[0] < by_rows.training[-1] < by_rows.held_out[0]


def test_a_learning_curves_parts_keep_the_classes_shares():
    def smallest_class(y, predicted):
        return np.bincount(y).min()

    curve = jc.learning_curve(jc.NearestMean(), DATA, [3, 12], FOLDS, score=smallest_class)
    assert curve.training.tolist() == [1, 4]
