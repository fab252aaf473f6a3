import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import cluster, metrics
from support import R, blobs, compilations, train_and_test

import jaxclf as jc

SETS = ["iris", "wdbc", "synth", "vowel", "satellite"]
SEEDS = st.integers(0, 10_000)


def cloud(seed, n=9):
    """Weighted points on a coarse grid, where ties and repeats are common."""
    random = np.random.default_rng(seed)
    x = random.integers(6, size=(n, 2)) / 10 + 0.7
    x[:3] = [[0.7, 0.7], [0.9, 1.2], [1.1, 0.8]]
    return jc.Data(x, weight=random.integers(1, 4, n))


def within(x, weight, labels):
    parts = [(x[labels == k], weight[labels == k]) for k in set(labels.tolist())]
    return sum(w @ np.sum((rows - np.average(rows, 0, w)) ** 2, axis=1) for rows, w in parts)


@pytest.mark.parametrize("name", SETS)
def test_from_rs_starts_lloyd_ends_where_r_does(name):
    data, expected = train_and_test(name)[0], R["datasets"][name]["kmeans"]
    state = jc.fit(jc.KMeans(expected["k"], data.x[expected["init_rows"]]), data).state
    assert state.sizes.tolist() == expected["lloyd"]["sizes"]
    assert state.criterion == pytest.approx(expected["lloyd"]["tot_withinss"], rel=1e-10)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.slow
def test_200_restarts_of_transfers_reach_rs_best(name):
    data, expected = train_and_test(name)[0], R["datasets"][name]["kmeans"]
    model = jc.TransferKMeans(expected["k"], restarts=200)
    with jax.enable_x64(True):  # here the running outweighs the compiling
        fit = jax.jit(model.fit, compiler_options={"xla_backend_optimization_level": 2})
        state = jax.device_get(fit(jax.random.key(0), data.batch()))
    assert state.criterion <= 1.005 * expected["best_of_200"]["tot_withinss"]
    assert state.runs.criterion.shape == (200,)


@pytest.mark.parametrize(("n", "p", "k"), [(30_001, 12, 21), (300_000, 8, 3)])
def test_tiles_give_the_peers_lloyd_and_never_all_the_distances(n, p, k):
    x = blobs(n, p, k)[0]
    peer = cluster.KMeans(k, init=x[:k], n_init=1, max_iter=3, tol=0).fit(x)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        fitted = jc.fit(jc.KMeans(k, x[:k], max_steps=3), jc.Data(x))
    np.testing.assert_allclose(fitted.state.centers, peer.cluster_centers_, atol=1e-10)
    np.testing.assert_array_equal(fitted.predict(x), peer.labels_)


def test_the_memory_of_a_fit_does_not_grow_with_k():
    batch = jc.Batch(np.zeros((100_000, 8), np.float32))
    program = jax.jit(jc.KMeans(500, restarts=1).fit).lower(jax.random.key(0), batch).compile()
    assert program.memory_analysis().temp_size_in_bytes < 100_000 * 500 * 4 / 10


@pytest.mark.mostly_slow
@pytest.mark.parametrize("rule", [None, "best", "steepest", "nearest"])
@given(SEEDS)
def test_the_criterion_never_rises_and_nothing_beats_enumeration(rule, seed):
    data, options = cloud(seed), {"start": "random", "restarts": 1, "history": True}
    model = jc.TransferKMeans(3, rule=rule, **options) if rule else jc.KMeans(3, **options)
    fitted = jc.fit(model, data, seed)
    assert np.all(np.diff(fitted.history["criterion"]) <= 1e-12)
    assert fitted.state.criterion == pytest.approx(data.weight @ fitted.squared_error(data))
    assert fitted.state.criterion >= jc.optimal_partition(data, 3).within - 1e-12
    assert fitted.state.sizes.all()
    if rule in ("best", "steepest"):
        for row, target in itertools.product(range(len(data)), range(3)):
            moved = np.where(np.arange(len(data)) == row, target, fitted.state.memory)
            assert within(data.x, data.weight, moved) >= fitted.state.criterion - 1e-12


@given(SEEDS)
def test_enumeration_finds_the_least_of_all_labelings_and_huygens_holds(seed):
    data = cloud(seed, 6)
    every = map(np.array, itertools.product(range(3), repeat=5))
    least = min(within(data.x, data.weight, np.append(0, labels)) for labels in every)
    best = jc.optimal_partition(data, 3)
    assert best.within == pytest.approx(least, abs=1e-12)
    assert best.within + best.between == pytest.approx(best.total)
    assert best.total == pytest.approx(within(data.x, data.weight, np.zeros(6)))


def test_partitions_are_counted_and_too_many_refused():
    assert [jc.partition_count(5, k) for k in range(1, 7)] == [1, 15, 25, 10, 1, 0]
    with pytest.raises(ValueError, match="too many partitions"):
        jc.optimal_partition(np.arange(20.0), 4)


def test_the_steepest_rule_makes_the_best_move_of_all():
    data = cloud(3, 14)
    model = jc.TransferKMeans(3, data.x[:3], rule="steepest", history=True)
    labels = cdist(data.x, data.x[:3]).round(9).argmin(axis=1)
    moves = (np.where(np.arange(14) == i, k, labels) for i in range(14) for k in range(3))
    least = min(within(data.x, data.weight, moved) for moved in moves)
    assert jc.fit(model, data).history["criterion"][1] == pytest.approx(least)


@pytest.mark.parametrize("model", [jc.KMeans, jc.TransferKMeans])
def test_an_empty_class_takes_a_row_and_repeats_are_warned_of(model):
    state = jc.fit(model(3, [0, 0, 11]), jc.Data([0, 0, 10, 12])).state
    assert (sorted(state.centers.ravel()), state.criterion) == ([0, 10, 12], 0)
    with pytest.warns(RuntimeWarning, match="only 2 distinct rows"):
        state = jc.fit(model(3), jc.Data([2, 2, 2, 7, 7])).state
    assert (state.criterion, np.isfinite(state.centers).all()) == (0, True)


def test_labels_and_criterion_belong_to_the_centers_returned():
    data = jc.Data([0, 2, 10, 12])
    with pytest.warns(RuntimeWarning, match="did not converge"):
        fitted = jc.fit(jc.KMeans(2, [0, 2], max_steps=1), data)
    assert (fitted.state.centers.ravel().tolist(), fitted.state.criterion) == ([0, 8], 24)
    assert fitted.predict(data).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("rule", ["best", "steepest"])
@pytest.mark.parametrize(("last", "criterion"), [(4, 2), (3.5, 1.125)])
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (0.1, 1e6)])
def test_a_tie_moves_nothing(rule, last, criterion, unit, origin):
    x, start = (np.array(each) * unit + origin for each in ([0, 2, last], [1, last]))
    fitted = jc.fit(jc.TransferKMeans(2, start, rule=rule), jc.Data(x))
    assert fitted.state.criterion == pytest.approx(criterion * unit**2)
    assert fitted.state.sizes.tolist() == ([2, 1] if last == 4 else [1, 2])


@pytest.mark.parametrize("columns", [1, 90])
def test_distances_do_not_cancel_in_float32(columns):
    x = np.pad(np.float32([[-5e4], [20000], [20003]] * 6), ((0, 0), (0, columns - 1)))
    fitted = jc.fit(jc.KMeans(3, x[:3]), jc.Data(x))
    queries = x[1] + np.eye(columns, dtype=np.float32)[0] * np.float32([[1], [2]] * 8)
    assert fitted.distances(queries)[0, 1:].tolist() == [1, 4]
    assert fitted.predict(queries).tolist() == [1, 2] * 8


def test_starts_are_drawn_by_weight_and_by_squared_distance():
    batch = jc.Batch(np.float32([[0], [1], [3], [50]]), weight=np.float32([1e6, 3, 1, 0]))
    for start, expected in ("random", 3 / 4), ("k-means++", 3 / 12):
        second = jc.OnlineKMeans(2, start).init
        centers = jax.vmap(lambda key, init=second: init(key, batch).centers[1, 0])
        drawn = np.asarray(centers(jax.random.split(jax.random.key(0), 2000)))
        assert (np.mean(drawn == 1), drawn.max()) == (pytest.approx(expected, abs=0.035), 3)


def test_an_update_remembers_the_earlier_rows():
    fitted = jc.fit(jc.KMeans(2, [0, 10]), jc.Data([0, 2, 10, 12])).update(jc.Data([4, 14]))
    assert (fitted.state.centers.ravel().tolist(), fitted.state.criterion) == ([2, 12], 16)


def test_codes_go_back_to_the_datas_units():
    data = jc.datasets.iris()
    fitted = jc.fit(jc.Pipeline(scale=jc.Standardize(), model=jc.KMeans(3)), data)
    codes = fitted.encode(data)
    np.testing.assert_allclose(fitted.decode([0, 1, 2]), jc.inertia(data, codes).centers)
    np.testing.assert_array_equal(fitted.distances(data).argmin(axis=1), codes)
    with pytest.raises(ValueError, match="from 0 to 2, not 3"):
        fitted.decode([3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jc.KMeans(0), "k must be a whole number of at least 1"),
        (lambda: jc.OnlineKMeans(-2), "k must be a whole number"),
        (lambda: jc.TransferKMeans(5), "more than the 4 rows"),
        (lambda: jc.KMeans(2, [[0, 1]] * 3), r"shape \(2, columns\)"),
        (lambda: jc.KMeans(2, [[0, 1]] * 2), r"shape \(2, 1\)"),
        (lambda: jc.SOM((2, 2), start=np.zeros((4, 3))), r"shape \(4, 1\)"),
        (lambda: jc.KMeans(2, [0, np.nan]), "finite"),
    ],
)
def test_a_senseless_codebook_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        jc.fit(make(), jc.Data([0, 2, 10, 12]))


@pytest.mark.parametrize("model", [jc.KMeans(2), jc.SOM(2), jc.PCA(), jc.Oja()])
def test_distances_that_would_underflow_are_refused(model):
    with pytest.raises(ValueError, match="differ too little"):
        jc.fit(model, jc.Data(np.float32([1e-24, 2e-24, 9e-24])))


def test_silhouettes_and_the_rand_index_are_the_peers():
    (x, y), random = blobs(300, 20), np.random.default_rng(0)
    y[0], other, weight = 7, random.integers(4, size=300), random.integers(1, 4, 300)
    np.testing.assert_allclose(jc.silhouettes(x, y), metrics.silhouette_samples(x, y), atol=1e-7)
    rows = np.repeat(np.arange(300), weight)
    np.testing.assert_allclose(
        jc.silhouettes(jc.Data(x, y, weight))[rows],
        metrics.silhouette_samples(x[rows], y[rows]),
        atol=1e-6,
    )
    other = np.where(other == 0, y, other)
    expected = metrics.adjusted_rand_score(y[rows], other[rows])
    assert jc.adjusted_rand(y, other, weight) == pytest.approx(expected)


def test_held_out_quantization_error_is_that_of_the_training_rows_centers():
    data, splits = jc.Data(blobs(60, 2)[0]), jc.KFold(3)
    total = 0
    for training, test in splits.split(data):
        peer = cluster.KMeans(3, init=data.x[:3], n_init=1, tol=0).fit(data.x[training])
        total -= peer.score(data.x[test])
    result = jc.cross_validate(jc.KMeans(3, data.x[:3]), data, splits)
    assert result.error == pytest.approx(total / 60)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("model", [jc.KMeans(2, restarts=2), jc.OnlineKMeans(2, epochs=2)])
def test_a_range_of_k_is_one_program_and_equals_the_separate_fits(model):
    data = jc.Data(blobs(61, 2)[0])
    with compilations() as seen:
        errors = jc.sweep(model, {"k": range(1, 7)}, data, jc.KFold(4)).errors
    assert len(seen) == 1
    assert errors[2] == pytest.approx(
        jc.cross_validate(model.replace(k=3), data, jc.KFold(4)).error
    )


@pytest.mark.slow
def test_three_clear_classes_are_the_widest_and_the_most_stable():
    data = jc.Gaussians([[0, 0], [9, 0], [4, 8]], [1, 1, 1]).sample(150)
    result = jc.choose_k(jc.KMeans(2, restarts=4), range(1, 6), data)
    frame = result.to_frame().set_index("k")
    assert (result.best, frame.stability[3], frame.lost[1]) == (3, 1, pytest.approx(1))
    assert max(frame.stability[[2, 4, 5]]) < 0.95
    assert frame.silhouette[3] == pytest.approx(metrics.silhouette_score(data.x, data.y))
    assert frame.criterion[3] == pytest.approx(jc.inertia(data).within)
