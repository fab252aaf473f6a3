import numpy as np
import pytest
from support import blobs

import jaxclf as jc

MIXED = {"size": [1.0, None, 4, 7], "color": ["red", "blue", None, "red"]}


def transformed(model, x, **more):
    return jc.fit(model, jc.Data(x, **more)).transform(x)


def test_the_scalers_are_their_formulas():
    x, _ = blobs()
    np.testing.assert_allclose(transformed(jc.Standardize(), x), (x - x.mean(0)) / x.std(0, ddof=1))
    np.testing.assert_allclose(transformed(jc.MinMax(), x), (x - x.min(0)) / np.ptp(x, axis=0))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_constant_column_is_told_from_a_tiny_one(dtype):
    for model in jc.Standardize(), jc.MinMax():
        assert not transformed(model, np.full(3, 0.1, dtype)).any()
    for values in [1e-20, 3e-20], [1e30, 3e30]:
        found = transformed(jc.Standardize(), np.array(values, dtype))
        np.testing.assert_allclose(found[:, 0], [-(0.5**0.5), 0.5**0.5], rtol=1e-6)


def test_scalers_pass_categories_and_gaps_through():
    expected = [[-1, 1], [np.nan, 0], [0, np.nan], [1, 1]]
    np.testing.assert_allclose(transformed(jc.Standardize(), MIXED), expected)


def test_impute_takes_the_mean_and_the_commonest_level():
    np.testing.assert_allclose(transformed(jc.Impute(), MIXED), [[1, 1], [4, 0], [4, 1], [7, 1]])
    weighted = transformed(jc.Impute(), MIXED, weight=[1, 5, 1, 2])
    np.testing.assert_allclose(weighted[[1, 2], [0, 1]], [19 / 4, 0])


def test_one_hot_keeps_numbers_and_gives_a_gap_no_level():
    expected = [[1, 0, 1], [np.nan, 1, 0], [4, 0, 0], [7, 0, 1]]
    np.testing.assert_array_equal(transformed(jc.OneHot(), MIXED), expected)


def test_a_pipeline_does_not_learn_from_rows_of_weight_zero_or_from_updates():
    model = jc.Pipeline(scale=jc.Standardize(), rule=jc.NearestMean())
    fitted = jc.fit(model, jc.Data([0, 2, 100], [0, 1, 1], weight=[1, 1, 0]))
    later = fitted.update(jc.Data([50], [1]))
    assert (fitted.state["scale"].mean, later.state["scale"].mean) == (1, 1)
    np.testing.assert_array_equal(later.state["rule"].moments.count, [1, 2])


def test_a_pipeline_names_the_stage_that_is_lacking():
    data = jc.Data(MIXED, [0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"column 'size', row 2 .*Impute"):
        jc.fit(jc.Pipeline(encode=jc.OneHot(), lda=jc.LDA()), data)
    with pytest.raises(ValueError, match=r"column 'color'.*OneHot"):
        jc.fit(jc.Pipeline(impute=jc.Impute(), lda=jc.LDA()), data)
