import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import R, blobs, median_test_error, train_and_test, visits

import jaxclf as jc

DATA = jc.Data(*blobs(45, 3))


def steps(model, data=DATA):
    """The first state, and all the steps' rows."""
    state, epochs = visits(model, data)
    return state, [step for epoch in epochs for step in epoch]


@pytest.mark.mostly_slow
@pytest.mark.parametrize(("rate", "size"), [(None, 1), (0.1, 1), (None, 8), (jc.InverseTime(), 8)])
def test_online_k_means_is_its_equation(rate, size):
    model = jc.OnlineKMeans(4, learning_rate=rate, epochs=2, batch_size=size)
    state, rows = steps(model)
    centers, counts = state.centers.copy(), np.zeros(4)
    for t, (x, _) in enumerate(rows, 1):
        winners = cdist(x, centers).argmin(axis=1)
        for j in set(winners.tolist()):
            won = x[winners == j]
            counts[j] += len(won)
            a = len(won) / counts[j] if rate is None else 0.1 if size == 1 else 1 / t
            centers[j] += a * (won.mean(axis=0) - centers[j])
    np.testing.assert_allclose(jc.fit(model, DATA).state.centers, centers)


@pytest.mark.parametrize("rate", [None, jc.InverseTime()])
def test_a_stream_carries_its_clock(rate):
    fitted = jc.fit(jc.OnlineKMeans(1, learning_rate=rate, epochs=1), jc.Data([0, 2]))
    assert fitted.update(jc.Data([10, 12])).state.centers.item() == pytest.approx(6)


def test_on_a_stream_of_single_rows_the_first_distinct_ones_are_the_starts():
    rows = (jc.Data([value]) for value in (0, 0, 10, 20, 3, 12))
    fitted = jc.fit(jc.OnlineKMeans(3, epochs=1), rows)
    np.testing.assert_allclose(fitted.state.centers.ravel(), [1, 11, 20])


@pytest.mark.parametrize("rule", ["lvq1", "olvq1", "lvq2.1", "lvq3"])
def test_each_lvq_rule_is_its_equation(rule):
    model = jc.LVQ(7, rule, 0.1, epochs=2, window=0.4, epsilon=0.3)
    state, rows = steps(model)
    centers, labels, rates = state.centers.copy(), state.labels, np.full(7, 0.1)
    for (x,), (y,) in rows:
        gaps = np.sum((centers - x) ** 2, axis=1)
        i, j = np.argsort(gaps)[:2]
        sign = np.where(labels == y, 1, -1)
        if rule in ("lvq1", "olvq1"):
            centers[i] += sign[i] * rates[i] * (x - centers[i])
            rates[i] = min(rates[i] / (1 + sign[i] * rates[i]), 0.1) if rule == "olvq1" else 0.1
        elif sign[i] != sign[j] and gaps[i] / gaps[j] > 0.6 / 1.4:
            centers[[i, j]] += 0.1 * sign[[i, j], None] * (x - centers[[i, j]])
        elif rule == "lvq3" and sign[i] == sign[j] == 1:
            centers[[i, j]] += 0.03 * (x - centers[[i, j]])
    fitted = jc.fit(model, DATA)
    np.testing.assert_allclose(fitted.state.centers, centers)
    np.testing.assert_array_equal(fitted.predict(DATA), labels[cdist(DATA.x, centers).argmin(1)])


@pytest.mark.parametrize(("name", "margin"), [("synth", 0.03), ("vowel", 0.04)])
@pytest.mark.parametrize("rule", ["lvq1", "olvq1", "lvq2.1", "lvq3"])
@pytest.mark.slow
def test_lvq_errs_as_rs_does(name, margin, rule):
    expected = R["datasets"][name]["lvq"]
    model = jc.LVQ(expected["settings"]["codebook_size"], rule)
    limit = expected[rule.replace("2.1", "3")]["median_test_error_rate"] + margin
    assert median_test_error(model, *train_and_test(name)) <= limit


def test_prototypes_go_by_class_size_and_start_on_rows_that_their_neighbors_bear_out():
    x = np.concatenate([np.arange(30.0), 100 + np.arange(10.0), [3.5, 20.5]])
    data = jc.Data(x, np.arange(42) >= 30)
    for key in range(8):
        state = jc.fit(jc.LVQ(9, epochs=0), data, key).state
        assert state.labels.tolist() == [0] * 6 + [1] * 3
        assert (state.centers[6:].min() >= 100, len(set(state.centers.ravel()))) == (True, 9)
    with pytest.raises(ValueError, match="each of the 3 classes"):
        jc.fit(jc.GLVQ(2), DATA)


def test_a_class_that_comes_late_in_a_stream_gets_its_prototype():
    fitted = jc.fit(jc.LVQ(3), jc.Data([0, 1, 2], ["a"] * 3, classes=["a", "b"]))
    later = fitted.update(jc.Data([9, 10, 11], ["b"] * 3))
    assert (fitted.predict([10]).item(), later.predict([1, 10]).tolist()) == ("a", ["a", "b"])


@pytest.mark.parametrize("matrix", [False, True])
@pytest.mark.parametrize("activation", ["identity", "logistic"])
def test_glvq_and_gmlvq_follow_the_gradients_derived_by_hand(matrix, activation):
    options = {"learning_rate": 0.05, "epochs": 1, "activation": activation, "slope": 3}
    model = jc.GMLVQ(5, metric_rate=0.02, **options) if matrix else jc.GLVQ(5, **options)
    state, rows = steps(model)
    centers, omega = state.centers.copy(), np.eye(3) / (np.sqrt(3) if matrix else 1)
    for (x,), (y,) in rows:
        gaps = np.sum(((x - centers) @ omega.T) ** 2, axis=1)
        pair = [np.where((state.labels == y) == own, gaps, np.inf).argmin() for own in (1, 0)]
        (right, wrong), differences = gaps[pair], x - centers[pair]
        f = 1 / (1 + np.exp(-3 * (right - wrong) / (right + wrong)))
        slope = 3 * f * (1 - f) if activation == "logistic" else 1
        by_distance = slope * 2 * np.array([[wrong], [-right]]) / (right + wrong) ** 2
        centers[pair] += 0.05 * 2 * by_distance * differences @ omega.T @ omega
        if matrix:
            omega -= 0.02 * 2 * omega @ (by_distance * differences).T @ differences
            omega /= np.linalg.norm(omega)
    end = jc.fit(model, DATA).state
    np.testing.assert_allclose(end.centers, centers)
    if matrix:
        np.testing.assert_allclose(end.metric, omega.T @ omega)


@pytest.mark.parametrize("model", [jc.GLVQ, jc.GMLVQ])
def test_a_row_on_top_of_prototypes_of_two_classes_gives_a_finite_update(model):
    rule = model(2, start=[1, 1], labels=(0, 1), epochs=1)
    assert np.isfinite(jc.fit(rule, jc.Data([1, 1, 3], [0, 1, 1])).state.centers).all()


def test_relevances_find_the_column_that_matters():
    y = np.arange(200) % 2
    x = np.random.default_rng(0).normal(size=(200, 5)) + np.outer(y, [0, 0, 3, 0, 0])
    relevances = jc.fit(jc.GMLVQ(2, epochs=100), jc.Data(x, y)).state.relevances
    assert (relevances.sum(), relevances[2] > 0.8) == (pytest.approx(1), True)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("grid", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("size", [1, None])
def test_the_map_is_its_equation(grid, size):
    rate = 0.3 if size else None
    model = jc.SOM((3, 4), grid, rate, 3, batch_size=size, radius=2, final_radius=0.5)
    state, rows = steps(model)
    centers, (down, across) = state.centers.copy(), np.divmod(np.arange(12), 4)
    places = (
        np.c_[across + down % 2 / 2, down * 3**0.5 / 2] if grid[0] == "h" else np.c_[across, down]
    )
    for radius, (x, _) in zip(np.geomspace(2, 0.5, len(rows)), rows, strict=True):
        h = np.exp(-(cdist(places[cdist(x, centers).argmin(1)], places) ** 2) / (2 * radius**2))
        centers = centers + 0.3 * h.T * (x - centers) if size else h.T @ x / h.sum(0)[:, None]
    np.testing.assert_allclose(jc.fit(model, DATA).state.centers, centers)


def test_a_maps_first_axis_is_the_datas():
    rows = jc.Data(np.outer([-1, 0, 1], [3, 4, 12]))
    centers = jc.fit(jc.SOM((2, 3), epochs=0), rows).state.centers
    along = centers[2] - centers[0]
    np.testing.assert_allclose(along / np.linalg.norm(along), np.array([3, 4, 12]) / 13)


def test_a_maps_errors_and_u_matrix_by_hand():
    data = jc.Data([0.4, 4.2, 9], weight=[2, 1, 1])
    fitted = jc.fit(jc.SOM(4, start=[0, 4, 10, 1], epochs=0), data)
    quality = jc.map_quality(fitted, data)
    assert (quality.quantization_error, quality.topographic_error) == pytest.approx((0.5, 0.75))
    assert (quality.hits.tolist(), jc.u_matrix(fitted).tolist()) == (
        [[2, 1, 1, 0]],
        [[4, 5, 7.5, 9]],
    )


def test_a_map_unfolds_over_a_square():
    square = jc.Data(jax.device_get(jax.random.uniform(jax.random.key(0), (500, 2))))
    quality = jc.map_quality(jc.fit(jc.SOM((6, 6), start="random"), square), square)
    # Cells of side 1/6 would leave a mean distance of 0.3826 / 6.
    assert (quality.topographic_error < 0.02, quality.quantization_error < 0.075) == (True, True)


def test_labels_that_come_and_go_mean_nothing_to_a_quantizer():
    pieces = [DATA[:20].unlabeled(), DATA[20:30], jc.Data(DATA.x[30:], DATA.y[30:] % 2)]
    mixed, bare = (
        jc.fit(jc.OnlineKMeans(3, epochs=1), each)
        for each in (pieces, [piece.unlabeled() for piece in pieces])
    )
    np.testing.assert_array_equal(mixed.state.centers, bare.state.centers)


@pytest.mark.slow
def test_where_most_rows_start_wrong_the_default_rule_learns_and_a_runaway_is_reported():
    data = jc.datasets.letter("train")
    start, end = (jc.fit(jc.LVQ(30, epochs=n), data).evaluate(data).error for n in (0, None))
    assert end < 0.55 < 0.7 < start
    with pytest.raises(ValueError, match="diverged"):
        jc.fit(jc.LVQ(30, "olvq1"), data)
