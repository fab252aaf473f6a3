"""Whole weights and repeated rows are one thing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.neighbors import KNeighborsClassifier
from support import blobs

import jaxclf as jc
from jaxclf.data.cases import Cases

COUNTS = np.repeat([0.0, 1, 2, 3], 2)[:, None], np.tile([0, 1], 4), [90, 10, 80, 20, 20, 80, 10, 90]
MEASURED = *blobs(60, 3, 2), 1 + np.arange(60) % 3
RANDOM = np.random.default_rng(0)

# Dawson's (1995) counts of the Titanic's people, as in R: class, then sex, age and survival.
TITANIC = [0, 0, 35, 0, 0, 0, 17, 0, 118, 154, 387, 670, 4, 13, 89, 3]
TITANIC += [5, 11, 13, 0, 1, 13, 14, 0, 57, 14, 75, 192, 140, 80, 76, 20]


def both_forms(x, y, weight):
    return jc.Data(x, y, weight), jc.Data(x.repeat(weight, axis=0), y.repeat(weight))


def figures(result):
    return [result.score, *result.interval]


STUDIES = {
    "folds": lambda data: figures(jc.cross_validate(jc.LDA(), data, jc.KFold(3, 2))),
    "hold-out": lambda data: figures(jc.cross_validate(jc.LDA(), data, jc.HoldOut())),
    "one out": lambda data: figures(jc.cross_validate(jc.LDA(), data, jc.LeaveOneOut())),
    "bootstrap": lambda data: jc.bootstrap(jc.LDA(), data, 30).to_frame(),
    "curve": lambda data: jc.learning_curve(jc.LDA(), data, [0.5, 1], 3).to_frame(),
    "shuffles": lambda data: jc.permutation_test(jc.LDA(), data, 3, permutations=9).permuted,
    "winner": lambda data: figures(jc.sweep(jc.LDA(), {"shrinkage": [0, 1]}, data, 3).selected),
    "test rows": lambda data: jc.fit(jc.LDA(), data).evaluate(data).interval,
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("table", [COUNTS, MEASURED], ids=["counts", "measurements"])
@pytest.mark.parametrize("study", STUDIES)
def test_a_study_gives_the_same_for_weights_and_for_repeated_rows(study, table):
    np.testing.assert_allclose(*map(STUDIES[study], both_forms(*table)))


def test_the_cases_of_a_table_of_counts_are_dealt_among_the_folds():
    data = jc.Data(*COUNTS)
    assert jc.bootstrap(jc.LDA(), data, 30).e632_plus == pytest.approx(0.15, abs=1e-3)
    for splits in 3, model_selection.StratifiedKFold(3, shuffle=True, random_state=0):
        result = jc.cross_validate(jc.LDA(), data, splits)
        assert (result.error, result.copies) == (0.15, "separate")
    assert (result.confusion.sum(), result.predictions.tolist()) == (400, [0] * 4 + [1] * 4)
    assert "separate cases" in repr(result)


def test_counts_too_large_to_spell_out_are_as_many_cases():
    result = jc.cross_validate(jc.LDA(), jc.Data(*COUNTS[:2], np.multiply(COUNTS[2], 1e4)), 3)
    assert result.error == pytest.approx(0.15)
    assert result.standard_error == pytest.approx(np.sqrt(1.6 * 0.15 * 0.85 / 4e6), rel=1e-3)


def test_the_titanic_errs_22_per_cent():
    survived, *columns = np.unravel_index(np.arange(32), (2, 2, 2, 4))
    data = jc.Data(np.transpose(columns), survived, TITANIC, categorical=range(3))
    assert jc.cross_validate(jc.NaiveBayes(), data).error == pytest.approx(0.22, abs=0.005)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("model", "splits"),
    [
        (jc.MLP(), None),
        (KNeighborsClassifier(1), model_selection.KFold(shuffle=True, random_state=0)),
        (jc.Tuned(jc.RDA(0), {"shrinkage": [0.01, 1]}), 5),
    ],
)
def test_noise_that_was_exported_twice_is_still_noise(model, splits):
    x, y = np.random.default_rng(0).normal(size=(100, 20)), np.arange(100) % 2
    result = jc.cross_validate(model, jc.Data(np.tile(x, (2, 1)), np.tile(y, 2)), splits)
    assert (result.error, result.copies) == (pytest.approx(0.5, abs=0.15), "together")
    assert result.predictions.shape == (200,)


@pytest.mark.parametrize(
    ("x", "once", "twice"),
    [
        (RANDOM.normal(size=(100, 1)), None, "together"),
        (RANDOM.integers(2, size=(100, 50)), None, "together"),
        (jc.datasets.iris().x, "separate", "together"),
        (RANDOM.normal(size=(300, 2)).round(), "separate", "separate"),
        (np.eye(4)[RANDOM.integers(4, size=(900, 3))].reshape(900, -1), "separate", "separate"),
        (RANDOM.normal(size=(200, 3)) * (np.arange(200) % 4 > 0)[:, None], "mixed", "mixed"),
    ],
    ids=["measured", "many bits", "iris", "rounded", "indicators", "a row of zeros"],
)
def test_copies_are_separate_cases_where_chance_can_make_them(x, once, twice):
    y = np.arange(len(x)) * 3 // len(x)
    assert [Cases.of(jc.Data(x, y, [w] * len(x))).copies for w in (1, 2)] == [once, twice]


def test_the_user_can_say_what_copies_are():
    assert len(Cases.of(jc.Data(*MEASURED, copies="separate")).live) == 120
    assert len(Cases.of(jc.Data(*COUNTS, copies="together")).live) == 8


@given(st.lists(st.integers(0, 19), min_size=10, max_size=60), st.integers(0, 99))
def test_no_split_divides_the_copies_of_a_measurement(more, key):
    case = np.append(np.arange(20), more)
    data = jc.Data(MEASURED[0][case], case % 2)
    for splitter in jc.KFold(3, 2), jc.HoldOut(), jc.LeaveOneOut():
        for training, test in splitter.split(data, key):
            assert not set(case[training]) & set(case[test])
            assert sorted([*training, *test]) == list(range(len(case)))
