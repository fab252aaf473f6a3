import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxclf as jc
from jaxclf.study.splits.plans import bootstrap_plan

labels = st.lists(st.integers(0, 4), min_size=6, max_size=60).map(np.array)


def held_out(splits, y, key=0, weight=None):
    return [test for _, test in splits.split(jc.Data(np.zeros(len(y)), y, weight), key)]


@given(labels, st.integers(2, 6), st.integers(0, 99))
def test_folds_partition_the_rows_and_each_class_evenly(y, folds, key):
    tests = held_out(jc.KFold(folds, repeats=2), y, key)
    for repeat in tests[:folds], tests[folds:]:
        np.testing.assert_array_equal(np.sort(np.concatenate(repeat)), np.arange(len(y)))
        counts = np.array([np.bincount(y[test], minlength=5) for test in repeat])
        assert max(np.ptp(counts, axis=0).max(), np.ptp(counts.sum(axis=1))) <= 1


@given(labels, st.integers(3, 6), st.integers(0, 99))
def test_groups_stay_whole_and_no_side_is_empty(y, count, key):
    groups = np.minimum(np.arange(len(y)), count - 1) + np.arange(len(y)) // 20
    for kind in (
        jc.KFold(3, 2, groups=groups),
        jc.HoldOut(groups=groups),
        jc.LeaveOneOut(groups=groups),
    ):
        for train, test in kind.split(jc.Data(np.zeros(len(y)), y), key):
            assert min(len(train), len(test)) > 0
            assert not set(groups[train]) & set(groups[test])


def test_remainders_do_not_pile_up():
    assert [len(test) for test in held_out(jc.KFold(3), np.arange(12) // 4)] == [4, 4, 4]
    grouped = jc.KFold(3, groups=list("aabbcc"))
    assert [len(test) for test in held_out(grouped, [0, 0, 0, 1, 1, 1])] == [2, 2, 2]


@pytest.mark.parametrize("groups", [None, [0, 1, 2, 3]])
def test_keys_give_other_partitions(groups):
    found = {
        frozenset(map(tuple, held_out(jc.KFold(2, groups=groups), [0, 0, 1, 1], key)))
        for key in range(20)
    }
    assert found == {frozenset({(0, 2), (1, 3)}), frozenset({(0, 3), (1, 2)})}


def test_a_hold_out_is_stratified():
    y = np.repeat([0, 1, 2], [60, 30, 10])
    first, second = held_out(jc.HoldOut(0.3, repeats=2), y)
    assert np.bincount(y[first]).tolist() == [18, 9, 3]
    assert set(first) != set(second)


def test_rows_of_weight_zero_are_in_no_split():
    with_dead = held_out(jc.KFold(2), [0, 1, 0, 1, 0, 1], weight=[0, 0, 1, 1, 1, 1])
    np.testing.assert_array_equal(np.array(with_dead) - 2, held_out(jc.KFold(2), [0, 1, 0, 1]))


def test_draws_are_multinomial_and_do_not_depend_on_the_chunk():
    plan = bootstrap_plan(50, 2000, np.array([0, 1], np.uint32))
    counts = plan.take(np.arange(1, 2001)).counts
    assert (counts.sum(axis=1) == 50).all()
    assert np.mean(counts == 0) == pytest.approx(0.98**50, abs=0.005)
    np.testing.assert_array_equal(
        plan.take(np.array([700, 701, 701])).counts, counts[[699, 700, 700]]
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: jc.KFold(5), r"more folds \(5\) than rows \(4\)"),
        (lambda: jc.KFold(3, groups=[0, 0, 1, 1]), r"than groups \(2\)"),
        (lambda: jc.KFold(2, groups=[0, 1]), "groups has 2"),
        (lambda: jc.KFold(2, groups=[0, None, 1, 1]), "group of row 2"),
        (lambda: jc.KFold(1), "at least 2"),
        (lambda: jc.HoldOut(30), "between 0 and 1"),
    ],
)
def test_impossible_splits_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        held_out(build(), [0, 0, 1, 1])
