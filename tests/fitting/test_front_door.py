import pickle
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binomtest
from support import B_POSTERIOR, B_X, B_Y, blobs, compilations

import jaxclf as jc


def lda(x=B_X, y=B_Y, **more):
    return jc.fit(jc.LDA(), jc.Data(x, y, **more))


@pytest.mark.parametrize(
    "labels", [[-7, 40], [False, True], [0, 2**32 + 1], ["no", "yes"], [0.5, 2.0]]
)
def test_predictions_come_in_the_labels_own_type(labels):
    y = np.array(labels)[B_Y]
    predicted = lda(y=y).predict(B_X)
    assert (predicted.tolist(), predicted.dtype) == (y.tolist(), y.dtype)


def test_spaces_and_unicode_forms_do_not_make_classes():
    assert jc.Data(B_X, ["caf\u00e9", " cafe\u0301 ", "tea", "tea "]).classes.tolist() == [
        "café",
        "tea",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jc.Data(np.empty((0, 3)), []), "no rows"),
        (lambda: jc.Data([], []), "no rows"),
        (lambda: lda(y=[1, 1, 1, 1]), "one class, 1"),
        (lambda: lda(weight=[1, 1, 0, 0]), "one class, 0"),
        (lambda: lda(y=[0, 1]), "x has 4 rows and y has 2"),
        (lambda: lda(weight=[1]), "x has 4 rows and weight has 1"),
        (lambda: lda([[1, 2], [3], [4, 5], [6, 7]]), "rows differ in length"),
        (lambda: lda(y=["a", None, "b", "b"]), "label of row 2 .* is missing"),
        (lambda: lda(y=[0, 0, np.nan, 1]), "label of row 3 .* is missing"),
        (lambda: lda(y=pd.array([0, 0, 1, pd.NA], "Int64")), "label of row 4 .* is missing"),
        (lambda: lda(y=[0, 0, "1", 1]), "mixed types.*row 3"),
        (lambda: lda(np.arange(30), np.arange(30) / 7), "look like measurements"),
        (lambda: lda(y=None), "no labels"),
        (lambda: lda(classes=[0, 2]), "label 1 of row 3 .* not one of the classes"),
        (lambda: lda({"age": [0, 2, np.nan, 6]}), "column 'age', row 3 .*Impute"),
        (lambda: lda({"age": [0, np.inf, 4, 6]}), "'age' is infinite in row 2"),
        (lambda: lda({"age": [0, 2, 4, "six"]}), "'age' holds numbers, but row 4 .* 'six'"),
        (lambda: lda({"hue": list("abab")}), "column 'hue'.*OneHot"),
        (lambda: lda(weight=[1, -1, 1, 1]), "weight of row 2 .* is -1"),
        (lambda: lda(weight=[0, 0, 0, 0]), "All the weights are zero"),
        (lambda: lda().predict([[1, 2]]), "fitted on 1 columns, and these rows have 2"),
        (lambda: lda().predict([1, np.nan]), "row 2 .*Impute"),
        (lambda: lda().predict([np.inf]), "infinite in row 1"),
        (lambda: lda({"a": B_X}).predict({"b": B_X}), "lack: 'a'"),
        (lambda: jc.fit(jc.LDA, jc.Data(B_X, B_Y)), "Expected a model"),
        (lambda: jc.fit(jc.LDA(), B_X, B_Y), "Expected a Data"),
        (lambda: jc.fit(jc.LDA([0, 1]), jc.Data(B_X, B_Y)), "one number.*sweep"),
        (lambda: jc.fit(jc.LDA(priors=[1]), jc.Data(B_X, B_Y)), "one prior for each of the 2"),
        (lambda: jc.fit(jc.LDA(priors=[2, -1]), jc.Data(B_X, B_Y)), "not negative"),
        (lambda: jc.fit(jc.LDA(priors={0: 1, 2: 1}), jc.Data(B_X, B_Y)), "unknown class 2"),
        (lambda: jc.fit(jc.Perceptron(), jc.Data(B_X, B_Y, [1e9] * 4)), "Divide the weights"),
    ],
)
def test_bad_input_is_named_with_its_remedy(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_priors_are_matched_by_name():
    data = jc.Data(B_X, ["a", "a", "b", "b"])
    for priors in {"b": 0.2, "a": 0.8}, pd.Series({"b": 1, "a": 4}), [0.8, 0.2]:
        fitted = jc.fit(jc.Pipeline(scale=jc.MinMax(), lda=jc.LDA(priors=priors)), data)
        assert fitted.posterior([3])[0, 1] == pytest.approx(0.2)


def test_nullable_columns_are_numbers_with_gaps():
    frame = pd.DataFrame({"x": pd.array([0, 2, 4, 6, pd.NA], "Int64")})
    assert lda(frame[:4]).posterior([2])[0, 1] == pytest.approx(B_POSTERIOR, abs=1e-6)
    assert np.isnan(jc.Data(frame).x[:, 0]).tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_are_matched_by_name_and_level(library):
    columns = {
        "size": [1.0, 2, 3, 5, 6, None],
        "hue": ["r", "g", "r", "b", None, "b"],
        "on": [True, False] * 3,
    }
    y = library.Series(list("aaabbb"))
    fitted = jc.fit(jc.NaiveBayes(), jc.Data(library.DataFrame(columns), y))
    expected = jc.fit(jc.NaiveBayes(), jc.Data(columns, list(y))).posterior(columns)[[0, 2]]
    query = library.DataFrame({"on": [True] * 2, "more": [0, 0], "hue": ["r", "r"], "size": [1, 3]})
    np.testing.assert_allclose(fitted.posterior(query), expected)
    np.testing.assert_allclose(fitted.posterior(jc.Data(query)), expected)


def test_declared_levels_are_kept():
    assert jc.Data(pd.DataFrame({"c": pd.Categorical([3, 1], [3, 2, 1])})).levels == ((3, 2, 1),)
    enum = pl.Series("c", ["b"], pl.Enum(["b", "a"])).to_frame()
    assert jc.Data(enum).levels == (("b", "a"),)


def test_evaluate_gives_the_error_wilsons_interval_and_the_confusion():
    result = lda().evaluate(jc.Data([0, 1, 5, 6, 7], [0, 1, 1, 1, 1]))
    assert (result.error, result.confusion.tolist()) == (0.2, [[1, 0], [1, 3]])
    assert result.interval == pytest.approx(tuple(binomtest(1, 5).proportion_ci(method="wilson")))
    assert result.to_frame().loc[1, 0] == 1
    assert "Error 20.00%" in repr(result)


def test_weights_reach_the_score_and_a_test_set_may_lack_a_class():
    assert lda().evaluate(jc.Data([6, 0], [1, 1], weight=[9, 1])).error == pytest.approx(0.1)


@pytest.mark.parametrize("model", [jc.LDA(), jc.QDA(), jc.NaiveBayes()], ids=type)
def test_a_stream_of_single_rows_gives_the_batch_fit(model):
    fitted = jc.fit(model, jc.Data(B_X[:1], B_Y[:1], classes=[0, 1]))
    with pytest.raises(ValueError, match="too few"):
        fitted.predict([2])
    for i in 1, 2, 3:
        fitted = fitted.update(jc.Data(B_X[i : i + 1], B_Y[i : i + 1]))
    np.testing.assert_allclose(fitted.state.moments.mean[:, 0], [1, 5])
    assert fitted.posterior([2])[0, 1] == pytest.approx(B_POSTERIOR, abs=1e-6)


def test_an_update_loses_no_new_level_or_class_in_silence():
    fitted = jc.fit(jc.NaiveBayes(), jc.Data(["a", "b"], [0, 1]))
    with pytest.raises(ValueError, match="new level 'c'"):
        fitted.update(jc.Data(["c"], [0]))
    with pytest.raises(ValueError, match=r"label 2 .* not one of the classes"):
        fitted.update(jc.Data(["a"], [2]))


def test_an_integer_key_is_the_jax_key_and_the_pure_fit_agrees():
    data, model = jc.Data(*blobs()), jc.Perceptron(epochs=2)
    a, b, c = (jc.fit(model, data, key).state.weights for key in (5, jax.random.key(5), 6))
    with jax.enable_x64(True):
        pure = np.asarray(model.fit(jax.random.key(5), data.batch()).weights)
    np.testing.assert_array_equal(a, b)
    np.testing.assert_allclose(a, pure)
    assert not np.allclose(a, c)


def test_any_number_of_rows_is_predicted_by_few_programs():
    fitted, x = pickle.loads(pickle.dumps(lda())), np.linspace(0, 6, 1_200_002)
    np.testing.assert_array_equal(fitted.predict(x), x > 3)
    assert fitted.posterior(np.empty((0, 1))).shape == (0, 2)
    with compilations() as compiled:
        assert [len(fitted.posterior(x[:n])) for n in range(1, 17)] == list(range(1, 17))
    assert not compiled


def test_importing_loads_nothing_heavy():
    script = (
        "import sys, jaxclf as jc\n"
        "assert not {'jax', 'numpy'} & set(sys.modules)\n"
        "jc.cross_validate(jc.Majority(), jc.datasets.iris())\n"
        "assert not {'pandas', 'matplotlib', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("values", [[3.0, 0.0, 3.0, 7.0], [3.0, 0.5, 3.0, 7.0], [3, -1, 3, 70_000]])
def test_numbers_as_categories_keep_their_values_and_their_type(values):
    data = jc.Data(np.array(values)[:, None], categorical=[0])
    assert repr(data.levels[0]) == repr(tuple(sorted(set(values))))
    assert data.x.ravel().tolist() == [1, 0, 1, 2]


def test_a_method_that_is_applied_may_be_compiled_by_its_caller():
    fitted = jc.fit(jc.LDA(), jc.Data([0, 2, 4, 6], [0, 0, 1, 1]))
    assert fitted.apply(jax.jit(fitted.model.predict), [[1], [5]]).tolist() == [0, 1]
