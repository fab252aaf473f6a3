import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import R, blobs, camera_256, compilations, train_and_test

import jaxclf as jc

LINE = np.outer([-1, 0, 1], [3, 4, 12])


@pytest.mark.parametrize("name", ["iris", "wdbc", "synth", "vowel", "satellite"])
@pytest.mark.parametrize("kind", ["pca", "pca_scaled"])
def test_variances_and_the_first_axis_are_rs(name, kind):
    model = jc.PCA() if kind == "pca" else jc.Pipeline(scale=jc.Standardize(), pca=jc.PCA())
    fitted, expected = jc.fit(model, train_and_test(name)[0]), R["datasets"][name][kind]
    np.testing.assert_allclose(jc.spectrum(fitted).variance, expected["variances"], rtol=1e-8)
    np.testing.assert_allclose(jc.loadings(fitted).PC1, expected["rotation1"], atol=1e-10)


def test_weighted_statistics_are_numpys():
    x, weight = blobs(30, 3)[0] * [1, 1e-5, 1e5] + 7, np.arange(30) % 4
    expected, q = np.cov(x.T, fweights=weight), np.array([3, 0, 4])
    np.testing.assert_allclose(jc.mean(x, weight), np.average(x, 0, weight))
    np.testing.assert_allclose(jc.covariance(jc.Data(x, weight=weight)), expected, rtol=1e-9)
    np.testing.assert_allclose(jc.standard_deviation(x, weight) ** 2, np.diag(expected), rtol=1e-9)
    np.testing.assert_allclose(jc.correlation(x, weight), np.corrcoef(x.repeat(weight, 0).T))
    assert jc.variance_along(x, q, weight) == pytest.approx(q @ expected @ q / 25)
    assert (jc.mean([0, 5, 15, 20]), jc.variance([0, 5, 15, 20])) == pytest.approx((10, 250 / 3))
    assert np.isnan(jc.correlation([[0.1, 1], [0.1, 2], [0.1, 4]])[0]).all()
    with pytest.raises(ValueError, match="more than one row"):
        jc.variance([1, 2], [0.5, 0.5])


@given(st.integers(0, 10_000))
def test_the_residual_is_orthogonal_and_has_the_variance_that_was_dropped(seed):
    x = blobs(20, 5, seed=seed)[0]
    fitted = jc.fit(jc.PCA(2, whiten=True), jc.Data(x))
    residual, codes = fitted.residual(x), fitted.encode(x)
    np.testing.assert_allclose(residual @ fitted.state.components.T, 0, atol=1e-12)
    np.testing.assert_allclose(np.cov(codes.T), np.eye(2), atol=1e-12)
    dropped = np.linalg.eigvalsh(np.cov(x.T))[:3].sum()
    assert fitted.squared_error(x).sum() / 19 == pytest.approx(dropped)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whitening_leaves_empty_directions_at_zero(dtype):
    fitted = jc.fit(jc.PCA(whiten=True), jc.Data(LINE.astype(dtype)))
    assert fitted.state.variances.tolist() == [pytest.approx(169), 0, 0]
    np.testing.assert_allclose(
        fitted.transform(LINE), [[-1, 0, 0], [0, 0, 0], [1, 0, 0]], atol=1e-6
    )


@pytest.mark.parametrize("order", [[-1, 0, 2], [2, -1, 0]])
def test_signs_agree_whole_or_row_by_row(order):
    rows = np.outer(order, [3, -4])
    for data in jc.Data(rows), (jc.Data([row]) for row in rows):
        np.testing.assert_allclose(jc.fit(jc.PCA(1), data).state.components, [[-0.6, 0.8]])


@pytest.mark.parametrize(("share", "count"), [(0.92, 1), (0.95, 2), (0.99, 3), (1.0, 4)])
def test_a_share_takes_the_fewest_components_that_reach_it(share, count):
    iris = jc.datasets.iris()  # whose running shares are 0.925, 0.978, 0.995 and 1
    assert jc.fit(jc.PCA(share), iris).transform(iris).shape == (150, count)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("pieces", [[0, 20], [0, 7, 20], [0, 200, 310]])
def test_a_wide_table_gives_the_singular_vectors_whole_or_in_pieces(pieces):
    n = pieces[-1]
    x, weight = blobs(n, 300)[0] + 1e4, np.arange(n) % 3 + 1
    parts = (jc.Data(x[a:b], weight=weight[a:b]) for a, b in itertools.pairwise(pieces))
    state, rows = jc.fit(jc.PCA(3), parts).state, x.repeat(weight, 0)
    _, singular, axes = np.linalg.svd(rows - rows.mean(0), full_matrices=False)
    np.testing.assert_allclose(state.variances, singular[:3] ** 2 / (len(rows) - 1))
    np.testing.assert_allclose(np.abs(state.components @ axes[:3].T), np.eye(3), atol=1e-8)


def test_a_wide_fit_forms_no_square_matrix():
    batch = jc.Batch(np.zeros((30, 20_000), np.float32))
    program = jax.jit(jc.PCA(5).fit).lower(jax.random.key(0), batch).compile()
    assert program.memory_analysis().temp_size_in_bytes < 20_000**2 / 10


def test_a_large_table_in_blocks_is_the_whole():
    x, y = blobs(40_000, 24)
    x, weight = x + 1e5 + np.arange(40_000)[:, None] / 1e4, np.arange(40_000) % 3
    expected = np.linalg.eigvalsh(np.cov(x.T, fweights=weight))[::-1]
    np.testing.assert_allclose(jc.fit(jc.PCA(), jc.Data(x, y, weight)).state.variances, expected)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("last", [jc.LDA(), jc.QDA(), jc.NaiveBayes(), jc.Logistic()])
def test_in_a_pipeline_it_is_refitted_in_each_fold_and_a_range_is_one_program(last):
    data, splits = jc.Data(*blobs(91, 6)), jc.KFold(3)
    model = jc.Pipeline(scale=jc.Standardize(), pca=jc.PCA(2, whiten=True), last=last)
    with compilations() as seen:
        result = jc.sweep(model, {"pca.components": [1, 2, 5]}, data, splits, score="log_loss")
    assert len(seen) == 1
    loss = 0
    for training, test in splits.split(data):
        weight = np.isin(np.arange(91), training)
        posterior = jc.fit(model, jc.Data(data.x, data.y, weight)).posterior(data[test])
        loss -= np.log(posterior[np.arange(len(test)), data.codes[test]]).sum()
    assert result.scores[1] == pytest.approx(loss / 91, rel=1e-6)


@pytest.mark.parametrize(("count", "psnr"), [(4, 24.67), (8, 27.41), (16, 30.65)])
def test_the_cameras_psnr_and_its_ratio(count, psnr):
    result = jc.compress(camera_256(), jc.PCA(count))
    assert result.psnr == pytest.approx(psnr, abs=0.005)
    assert result.ratio == pytest.approx(256**2 / (1024 * count + 64 * count + 64))


def test_the_landsat_shares_by_bands_or_as_a_stack():
    scene = jc.datasets.landsat()
    for image in scene, list(np.moveaxis(scene, 2, 0)):
        result = jc.compress(image, jc.PCA(6))
        shares = [0.7015, 0.2458, 0.0458, 0.0035, 0.0024, 0.0010]
        np.testing.assert_allclose(result.fitted.state.shares, shares, atol=5e-5)
        np.testing.assert_allclose(result.image, image, atol=1e-9)


def test_an_image_of_any_size_comes_back_and_a_codebook_counts_its_bits():
    image = np.random.default_rng(0).integers(256, size=(21, 30), dtype=np.uint8)
    np.testing.assert_allclose(jc.compress(image, jc.PCA(), block=4).image, image, atol=1e-9)
    two_colors = np.where(image[..., None] > 99, [255, 0, 0], [0, 9, 200]).astype(np.uint8)
    result = jc.compress(two_colors, jc.KMeans(2))
    assert (result.psnr, result.ratio) == (np.inf, pytest.approx(1890 / (630 / 8 + 6)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jc.fit(jc.PCA(4), jc.Data(LINE)), "more than the 3 columns"),
        (lambda: jc.fit(jc.Sanger(4), jc.Data(LINE)), "more than the 3 columns"),
        (lambda: jc.PCA(0), "at least 1"),
        (lambda: jc.PCA(2.5), "from 1e-09 to 1"),
        (lambda: jc.compress(np.zeros(64), jc.PCA(1)), r"This has the shape \(64,\)"),
        (lambda: jc.compress(np.zeros((2, 8, 8, 3)), jc.PCA(1)), "An image has the shape"),
        (lambda: jc.compress(np.zeros((3, 20, 20)), jc.PCA(1)), "which axis"),
        (lambda: jc.compress(np.zeros((20, 20, 3)), jc.PCA(1), block=4), "for a grey image"),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
