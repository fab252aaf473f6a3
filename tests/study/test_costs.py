import numpy as np
import pytest
from support import blobs

import jaxclf as jc
from jaxclf.study.splits.plans import bootstrap_plan

X, Y = blobs(100)
WEIGHT = np.random.default_rng(0).uniform(1, 2, 100)
DATA = jc.Data(X, Y, WEIGHT)
COSTS = np.array([[0, 1, 1, 0.4], [6, 0, 6, 0.4], [1, 1, 0, 0.4]])


def mean_cost(decided, weight, priors):
    paid = COSTS[Y, decided] if decided.ndim == 1 and decided.dtype.kind == "i" else decided
    if priors is None:
        return np.average(paid, weights=weight)
    return np.dot(priors, [np.average(paid[k == Y], weights=weight[k == Y]) for k in range(3)])


@pytest.mark.mostly_slow
@pytest.mark.parametrize("priors", [None, [0.7, 0.1, 0.2]])
@pytest.mark.parametrize("splits", [jc.KFold(4), jc.HoldOut(0.4, stratified=False)], ids=type)
def test_the_mean_cost_is_that_of_held_out_decisions(splits, priors):
    decided, tested = np.zeros(100, int), np.zeros(100)
    for train, test in splits.split(DATA):
        decided[test], tested[test] = (
            jc.fit(jc.LDA(), DATA[train]).decide(X[test], COSTS, priors),
            1,
        )
    result = jc.cross_validate(jc.LDA(), DATA, splits, costs=COSTS, priors=priors)
    assert result.cost == pytest.approx(mean_cost(decided, WEIGHT * tested, priors))
    assert result.interval[0] < result.cost < result.interval[1]
    np.testing.assert_array_equal(result.decisions[tested > 0], decided[tested > 0])
    assert result.confusion.shape == (3, 4)


def test_priors_weigh_the_errors_of_a_rule_without_posteriors():
    model, priors = jc.Perceptron(epochs=2), [0.7, 0.1, 0.2]
    table = jc.cross_validate(model, DATA, jc.KFold(4)).confusion
    expected = np.dot(priors, 1 - np.diag(table) / table.sum(axis=1))
    assert jc.cross_validate(model, DATA, jc.KFold(4), priors=priors).error == pytest.approx(
        expected
    )


@pytest.mark.parametrize("priors", [None, [0.7, 0.1, 0.2]])
def test_the_bootstrap_of_costs_is_its_definition(priors):
    counts = bootstrap_plan(100, 25, np.zeros(2, np.uint32)).take(np.arange(26)).counts
    fits = [jc.fit(jc.LDA(), jc.Data(X, Y, WEIGHT * c)) for c in counts]
    decided = np.array([fitted.decide(X, COSTS, priors) for fitted in fits])
    gaps = [
        mean_cost(d, WEIGHT, priors) - mean_cost(d, WEIGHT * c, priors)
        for d, c in zip(decided, counts, strict=True)
    ]
    by_row = np.sum(COSTS[Y, decided] * (counts == 0), axis=0) / np.sum(counts == 0, axis=0)
    result = jc.bootstrap(jc.LDA(), DATA, 25, costs=COSTS, priors=priors)
    assert result.apparent == pytest.approx(mean_cost(decided[0], WEIGHT, priors))
    assert result.optimism == pytest.approx(np.mean(gaps[1:]))
    assert result.leave_one_out == pytest.approx(mean_cost(by_row, WEIGHT, priors))


@pytest.mark.slow
def test_sweeps_and_comparisons_rank_by_cost():
    data, costs, splits = jc.datasets.wdbc(), [[0, 1], [30, 0]], jc.KFold(4)
    models = {"fair": jc.LDA(), "wary": jc.LDA(priors=[1, 30])}
    singles = {name: jc.cross_validate(m, data, splits, costs=costs) for name, m in models.items()}
    result = jc.compare(models, data, splits, costs=costs)
    swept = jc.sweep(jc.LDA(), {"priors": [None, [1, 30]]}, data, splits, costs=costs)
    np.testing.assert_allclose(swept.costs, [single.cost for single in singles.values()])
    assert (
        result.best
        == min(singles, key=lambda name: singles[name].cost)
        == list(models)[swept.best_index]
    )
    assert result.apparent["fair"] == pytest.approx(
        jc.fit(jc.LDA(), data).evaluate(data, costs).cost
    )
    assert result.baseline == pytest.approx(357 / 569)


def test_an_infinite_cost_is_never_risked():
    costs = np.where(COSTS == 6, np.inf, COSTS)
    result = jc.cross_validate(jc.LDA(), DATA, jc.KFold(4), costs=costs)
    assert set(result.decisions) == {1, 3}
    assert np.isfinite(
        [result.cost, *jc.bootstrap(jc.LDA(), DATA, 25, costs=costs).to_frame()["cost"]]
    ).all()
