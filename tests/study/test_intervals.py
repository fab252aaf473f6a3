"""Intervals, tests and the winner's error on known laws: `benchmarks/honesty.py`, in small."""

import pickle

import laws
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from laws import Law
from scipy import stats
from sklearn import metrics
from support import at_most, case

import jaxclf as jc
from jaxclf.data.cases import Cases
from jaxclf.results import uncertainty
from jaxclf.results.uncertainty import Evidence, Range

WDBC = jc.Data(jc.datasets.wdbc().x, jc.datasets.wdbc().codes)
REPEATED = jc.KFold(10, 5)


def trials(law, splits, judged="error", count=100, models=2, model=jc.LDA()):  # noqa: B008
    found = [laws.trial(law, model, splits, judged, [1, i], models) for i in range(count)]
    return laws.Trial(*np.array(found, float).T)


def wilson(errors, rows):
    return stats.binomtest(errors, rows).proportion_ci(method="wilson")


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("law", "splits", "judged"),
    [
        (Law(300, rare=0.1, bayes=0.08), REPEATED, "error"),
        (Law(1000, rare=0.02, bayes=0.019), REPEATED, "error"),
        (Law(1000, rare=0.01, bayes=0.009), jc.KFold(10), "equal priors"),
        (Law(300, rare=0.1, bayes=0.08), jc.HoldOut(0.3, 5), "costs 1 : 10"),
        case(Law(300, rare=0.1, bayes=0.08), REPEATED, "F1", slow=True),
        (Law(100), jc.LeaveOneOut(), "error"),
        case(Law(100), jc.KFold(10), "ROC area", slow=True),
        (Law(200, bayes=0.15, groups=8), jc.LeaveOneOut(), "error"),
    ],
)
def test_intervals_cover_and_tests_keep_their_level(law, splits, judged):
    found = trials(law, splits, judged)
    assert at_most(1 - found.covered)
    assert at_most(1 - found.selected_covered)
    assert at_most(found.rejected)


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "within"), [(50, 0.03), (200, 0.015)])
def test_the_best_of_ten_on_noise_is_expected_to_err_as_chance_does(rows, within):
    found = trials(Law(rows), REPEATED, models=10, count=120)
    assert found.best_bias.mean() < -0.05
    assert abs(found.selected_bias.mean()) < within
    assert at_most(found.rejected)
    assert found.width.mean() < 1.4


def test_ten_against_twenty_per_cent_is_found_in_300_rows():
    assert np.mean([laws.finds_the_better(REPEATED, [2, i]) for i in range(200)]) >= 0.75


def test_on_noise_no_splitter_tells_two_models_apart():
    models = laws.on_blocks(jc.LDA(), 2)
    tables = [Law(100).sample(np.random.default_rng(i), 2) for i in range(150)]
    halves = np.array([jc.compare(models, data, 2).paired_test(0, 1) for data in tables])
    fives = [jc.five_by_two(*models.values(), data) for data in tables]
    assert (halves.min() > 0, at_most(halves < 0.05)) == (True, True)
    assert at_most([min(each.p_value, each.t_p_value) < 0.05 for each in fives])


@given(st.integers(1, 500), st.floats(0, 1))
def test_for_one_rule_on_separate_rows_the_interval_is_wilsons(rows, rate):
    errors = round(rate * rows)
    tests = uncertainty.Tests.of(Cases.of(jc.Data(np.arange(rows), np.zeros(rows))), None)
    found = Evidence.of_mean(tests, np.arange(rows) < errors, Range(0, 1))
    assert found.interval == pytest.approx(wilson(errors, rows), abs=1e-9)


@pytest.mark.parametrize(("model", "splits"), [(jc.LDA(), 5), (jc.Majority(), REPEATED)])
def test_no_interval_is_narrower_than_the_binomial_one(model, splits):
    result = jc.cross_validate(model, WDBC, splits, key=29)
    (low, high), (least, most) = result.interval, wilson(round(result.error * 569), 569)
    assert low < least < most < high < low + 1.4 * (most - least)


def test_twenty_groups_without_an_error_are_twenty_cases():
    group = np.arange(1000) // 50
    x = np.random.default_rng(0).normal(size=(1000, 2)) + 20 * (group % 2)[:, None]
    data = jc.Data(x, group % 2, groups=group)
    for result in jc.cross_validate(jc.LDA(), data), jc.fit(jc.LDA(), data).evaluate(data):
        assert result.interval == pytest.approx(wilson(0, 20))


def test_repeating_a_partition_adds_no_evidence():
    vowel = jc.datasets.vowel("train")
    data = jc.Data(vowel.x, vowel.y, groups=np.arange(528) // 66)
    models = {"lda": jc.LDA(), "rda": jc.RDA()}
    once, again = (jc.compare(models, data, jc.KFold(8, repeats)) for repeats in (1, 5))
    assert again.p_values["lda"] == pytest.approx(once.p_values["lda"])
    assert again.estimates["lda"].interval == pytest.approx(once.estimates["lda"].interval)
    assert again.selected.interval == pytest.approx(once.selected.interval)
    assert once.p_values["lda"] > 0.05


def test_mcnemars_test_counts_groups():
    random, group = np.random.default_rng(0), np.arange(600) // 50
    fits = [jc.fit(jc.LDA(), jc.Data(np.outer([-1, -2, 1, 2], a), [0, 0, 1, 1])) for a in np.eye(2)]

    def p_value():
        x = random.normal(size=(12, 2))[group] + 0.3 * random.normal(size=(600, 2))
        return jc.mcnemar(*fits, jc.Data(x, group % 2, groups=group)).p_value

    assert at_most([p_value() < 0.05 for _ in range(100)])


def test_a_clear_winner_keeps_its_figures_and_a_sweep_has_them_too():
    result = jc.compare({"blind": jc.Majority(), "lda": jc.LDA()}, WDBC, 5)
    own = result.estimates["lda"]
    assert (result.selected.error, result.selected.interval) == (own.error, own.interval)
    assert f"to expect of the best is {own.error:.2%}" in repr(result)
    swept = jc.sweep(jc.LDA(), {"shrinkage": np.linspace(0, 0.2, 5)}, WDBC, 5)
    assert swept.errors.min() < swept.selected.error < swept.selected.interval[1]


def test_intervals_are_the_same_without_room_for_the_answers_and_after_pickling():
    def sweep(**options):
        grid = {"shrinkage": [0, 0.1]}
        return jc.sweep(jc.LDA(), grid, WDBC[:90], 3, score=metrics.f1_score, **options)

    free = sweep()
    for other in sweep(memory=100), pickle.loads(pickle.dumps(sweep())):
        assert other.selected.interval == pytest.approx(free.selected.interval)
        np.testing.assert_allclose(other.estimates[1].scores, free.estimates[1].scores)
