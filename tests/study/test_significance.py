import itertools
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.model_selection import GroupKFold
from support import at_most, blobs

import jaxclf as jc
from jaxclf.results.tabular import Tabular

DATA = jc.Data(*blobs(60, 4))


def at_most_its_level(p_values):
    return at_most(np.array(p_values) <= 0.05)


def twins(seed, n=80):
    """Two columns that are equally good, and a rule on each."""
    y = np.arange(n) % 2
    return jc.Data(np.random.default_rng(seed).normal(size=(n, 2)) + y[:, None], y)


LEFT, RIGHT = (jc.Pipeline(mask=jc.ColumnMask(mask), lda=jc.LDA()) for mask in np.eye(2))


def test_mcnemars_test_is_the_binomial_one_and_keeps_its_level():
    fits = [jc.fit(model, twins(0, 4000)) for model in (LEFT, RIGHT)]
    results = [jc.mcnemar(*fits, twins(seed)) for seed in range(1, 301)]
    first, second = (fitted.predict(twins(1)) != twins(1).y for fitted in fits)
    expected = stats.binomtest(int(np.sum(first & ~second)), int(np.sum(first != second)))
    assert results[0].p_value == pytest.approx(expected.pvalue)
    assert at_most_its_level([result.p_value for result in results])
    assert jc.mcnemar(fits[0], fits[0], twins(1)).p_value == 1


def test_the_five_by_two_test_is_its_formula_and_keeps_its_level():
    results = [jc.five_by_two(LEFT, RIGHT, twins(seed), seed) for seed in range(300)]
    gaps = (results[0].first.errors - results[0].second.errors).reshape(5, 2)
    spread = np.sum((gaps - gaps.mean(axis=1, keepdims=True)) ** 2)
    t, f = gaps[0, 0] / np.sqrt(spread / 5), np.sum(gaps**2) / (2 * spread)
    least = results[0].first.p_value(results[0].second)
    assert results[0].t_p_value == pytest.approx(max(2 * stats.t(5).sf(abs(t)), least))
    assert results[0].p_value == pytest.approx(max(stats.f(10, 5).sf(f), least))
    assert (results[0].t, results[0].f) == pytest.approx((t, f))
    assert at_most_its_level([result.p_value for result in results])
    assert jc.five_by_two(jc.LDA(), jc.Majority(), DATA).p_value < 0.01


@pytest.mark.mostly_slow
@pytest.mark.parametrize("groups", [None, np.arange(24) // 2, np.arange(24) % 8])
def test_the_permutation_test_keeps_its_level(groups):
    def p_value(seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(24, 2)) + (
            0 if groups is None else random.normal(size=(12, 2))[groups] * 3
        )
        data = jc.Data(x, np.arange(24) % 2, groups=groups)
        return jc.permutation_test(jc.LDA(), data, jc.KFold(2), seed, permutations=19).p_value

    p_values = list(map(p_value, range(150)))
    assert (at_most_its_level(p_values), 0.4 < np.mean(p_values) < 0.7) == (True, True)


def test_the_permutation_test_finds_real_classes():
    result = jc.permutation_test(jc.LDA(), DATA, jc.KFold(5), permutations=199)
    assert result.estimate.error == jc.cross_validate(jc.LDA(), DATA, jc.KFold(5)).error
    assert (result.p_value, result.permuted.mean()) == (1 / 200, pytest.approx(2 / 3, abs=0.02))


def test_friedman_and_wilcoxon_are_scipys():
    errors = np.random.default_rng(0).integers(1, 30, (14, 3)) + np.array([0, 4, 25])
    result = jc.rank(pd.DataFrame(errors, columns=list("abc")))
    assert (result.statistic, result.p_value) == pytest.approx(stats.friedmanchisquare(*errors.T))
    raw = [stats.wilcoxon(errors[:, i], errors[:, j]).pvalue for i, j in [(0, 1), (0, 2), (1, 2)]]
    holm = np.maximum.accumulate(np.sort(raw) * [3, 2, 1])
    assert sorted(result.p_values.values()) == pytest.approx(holm)
    assert (list(result.mean_ranks)[-1], [sorted(run) for run in result.groups]) == (
        "c",
        [["a", "b"]],
    )


@pytest.mark.versions
def test_wilcoxon_with_ties_counts_all_the_signs():
    differences = np.array([1, 1, 2, 3, -1, 4, 2])
    ranks = stats.rankdata(np.abs(differences))
    sums = np.array(list(itertools.product([0, 1], repeat=7))) @ ranks
    expected = 2 * np.mean(sums >= ranks[differences > 0].sum())
    result = jc.rank({"a": np.zeros(8), "b": np.append(differences, 0)})
    assert result.p_values["a", "b"] == pytest.approx(expected)


def test_friedman_and_holm_keep_their_level():
    tables = np.random.default_rng(0).normal(size=(200, 16, 4))
    results = [jc.rank(dict(zip("abcd", table.T, strict=True))) for table in tables]
    assert at_most_its_level([result.p_value for result in results])
    assert at_most_its_level([min(result.p_values.values()) for result in results])


@pytest.mark.slow
def test_across_data_sets_a_published_split_is_used_and_a_failure_ranks_last():
    vowel = jc.datasets.vowel("train"), jc.datasets.vowel("test")
    sets = {"vowel": vowel, "few": jc.Data(*blobs(15, 6))}
    result = jc.compare_across({"lda": jc.LDA(), "qda": jc.QDA()}, sets, jc.KFold(3))
    assert result.scores[0] == pytest.approx([257 / 462, 244 / 462])
    assert (np.isnan(result.scores[1, 1]), result.mean_ranks) == (True, {"lda": 1.5, "qda": 1.5})


def test_names_stay_text_in_markdown_and_latex():
    name = "[a]|b_c & 5% \\input{x} <i>$"
    result = jc.compare({name: jc.LDA()}, DATA, jc.KFold(3))
    header, _, row = result.to_markdown().splitlines()
    cells = re.split(r"(?<!\\)\|", row)
    assert len(cells) == len(header.split("|"))
    assert re.sub(r"\\(.)", r"\1", cells[1].strip()) == name
    assert (
        result.to_latex()
        .splitlines()[4]
        .startswith(
            r"{[}a{]}\textbar{}b\_c \& 5\% \textbackslash{}input\{x\} "
            r"\textless{}i\textgreater{}\$ & "
        )
    )


def test_a_result_records_what_repeats_it():
    first = jc.cross_validate(jc.LDA(), DATA, key=-5)
    again = jc.cross_validate(jc.LDA(), jc.Data(DATA.x.copy(), DATA.y), key=first.provenance.key)
    assert (again.provenance, again.errors.tolist()) == (first.provenance, first.errors.tolist())
    assert first.provenance.versions["numpy"] == np.__version__
    assert jc.bootstrap(jc.LDA(), DATA[1:], 5).provenance.data_hash != first.provenance.data_hash


@pytest.mark.parametrize(
    ("value", "plain", "latex"),
    [
        (12350.0, "12350", "12350"),
        (9999.7, "10000", "10000"),
        (2e-7, "2e-07", r"$2 \times 10^{-7}$"),
    ],
)
def test_a_number_in_a_table_is_written_as_in_print(value, plain, latex):
    result = Tabular()
    result.to_frame = lambda: pd.DataFrame({"cost": [value]})
    assert result.to_latex().splitlines()[4] == rf"{latex} \\"
    assert result.to_markdown().endswith(f"| {plain} |")


GROUP = np.arange(60) // 3
UNEVEN = np.repeat(np.arange(12), [2, 3, 10] * 4)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("group", "splits", "options"),
    [
        (GROUP, jc.KFold(10), {}),
        (UNEVEN, jc.KFold(3), {"priors": [1, 1]}),
        (GROUP, "pairs", {}),
        (None, "pairs", {}),
    ],
)
def test_the_permutation_test_is_exact_under_groups_and_stratification(group, splits, options):
    def p_value(seed):
        random = np.random.default_rng(seed)
        y = (
            random.permutation(60) % 2
            if group is None
            else random.permutation(group[-1] + 1)[group] % 2
        )
        data = jc.Data(random.normal(size=(60, 2)), y, groups=group)
        own = list(jc.KFold(10).split(data)) if splits == "pairs" else splits
        return jc.permutation_test(jc.NaiveBayes(), data, own, permutations=9, **options).p_value

    p_values = np.array(list(map(p_value, range(120))))
    assert (at_most(p_values <= 0.1, 0.1), at_most(p_values <= 0.5, 0.5)) == (True, True)


def test_oversampling_a_class_gives_the_permutation_test_no_signal():
    def p_value(seed):
        x, y = np.random.default_rng(seed).normal(size=(60, 2)), np.arange(60) % 6 == 0
        data = jc.Data(x, y, 1 + 20 * y)
        return jc.permutation_test(jc.NaiveBayes(), data, 10, permutations=9).p_value

    assert at_most([p_value(seed) <= 0.1 for seed in range(60)], 0.1)


def test_one_group_with_two_labels_hides_no_signal():
    y = np.append(1, GROUP[1:] % 2)
    data = jc.Data(np.random.default_rng(0).normal(size=(60, 2)) + 9 * y[:, None], y, groups=GROUP)
    for splits in jc.KFold(10), GroupKFold(4):
        assert jc.permutation_test(jc.NaiveBayes(), data, splits, permutations=99).p_value == 0.01
