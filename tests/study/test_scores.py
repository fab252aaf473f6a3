"""Scores that are functions, and scikit-learn's splitters and classifiers in a study."""

import numpy as np
import pytest
from sklearn import metrics, model_selection
from sklearn.svm import LinearSVC

import jaxclf as jc

NAMED = jc.datasets.wdbc()
WDBC = jc.Data(NAMED.x, NAMED.codes)


def scored(score, data=WDBC, splits=None, **options):
    return jc.cross_validate(jc.LDA(), data, splits, score=score, posteriors=True, **options)


def test_under_costs_a_score_is_that_of_the_decisions():
    result = scored(metrics.recall_score, costs=[[0, 1], [50, 0]])
    assert result.score == pytest.approx(metrics.recall_score(WDBC.y, result.decisions))
    assert result.score == pytest.approx(210 / 212)
    balanced = scored("balanced_error", costs=[[0, 1], [50, 0]]).score
    assert balanced == pytest.approx(1 - metrics.balanced_accuracy_score(WDBC.y, result.decisions))


def test_under_priors_a_score_weighs_the_classes():
    result, weight = scored(metrics.precision_score, priors=[9, 1]), np.array([9 / 357, 1 / 212])
    expected = metrics.precision_score(WDBC.y, result.predictions, sample_weight=weight[WDBC.y])
    assert result.score == pytest.approx(expected)
    with pytest.raises(TypeError, match="sample_weight"):
        scored(lambda y, said: np.mean(y == said), priors=[9, 1])


@pytest.mark.parametrize(
    ("score", "expected"), [(metrics.f1_score, 0.941), (metrics.matthews_corrcoef, 0.911)]
)
def test_a_score_is_pooled_over_the_folds(score, expected):
    result = jc.cross_validate(jc.LDA(), WDBC, jc.LeaveOneOut(), score=score)
    assert result.score == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("data", [WDBC, NAMED], ids=["numbers", "names"])
@pytest.mark.parametrize(
    "metric", [metrics.roc_auc_score, metrics.average_precision_score, metrics.log_loss]
)
def test_a_metric_of_posteriors_gets_them(metric, data):
    for score in metric, jc.Score(metric, posteriors=True):
        result = scored(score, data)
        assert result.score == pytest.approx(metric(WDBC.y, result.posteriors[:, 1]))
    assert result.loss == (result.score if metric is metrics.log_loss else -result.score)


@pytest.mark.parametrize(
    "score", [metrics.precision_score, metrics.roc_auc_score, lambda y, said: np.mean(y == said)]
)
def test_an_interval_keeps_to_the_range_of_its_score(score):
    result = scored(score)
    assert 0.9 < result.interval[0] < result.score < result.interval[1] <= 1


def test_accuracy_has_the_interval_of_the_error():
    low, high = scored("error").interval
    assert scored(metrics.accuracy_score).interval == pytest.approx((1 - high, 1 - low), abs=1e-4)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_splits_that_divide_a_group_are_refused():
    vowel = jc.datasets.vowel()
    data = jc.Data(vowel.x, vowel.y, groups=np.arange(990) // 66)
    shuffled = model_selection.KFold(shuffle=True, random_state=0)
    for splits in shuffled, list(shuffled.split(data.x)):
        with pytest.raises(ValueError, match="divides a group"):
            jc.cross_validate(jc.QDA(), data, splits)
    by_speaker = jc.cross_validate(jc.QDA(), data, 5)
    assert by_speaker.error == pytest.approx(0.461, abs=5e-4)


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_a_guest_that_draws_from_a_shared_generator_gives_its_own_results():
    guest, splits = LinearSVC(dual=True, max_iter=300, random_state=0), jc.KFold(10, 3)
    alone = model_selection.cross_val_score(guest, WDBC.x, WDBC.y, cv=list(splits.split(WDBC)))
    np.testing.assert_allclose(jc.cross_validate(guest, WDBC, splits).errors, 1 - alone)
