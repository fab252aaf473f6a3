import pickle
from inspect import signature

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxclf as jc
from jaxclf.sklearn import Estimator

IRIS = jc.datasets.iris()

CLUSTER_EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "it shuffles the rows, so the starts differ",
    "check_fit2d_1sample": "the refusal speaks of rows, and the check looks for 'sample'",
}


def checks_of(model, expected_to_fail=()):
    has_strict = "xfail_strict" in signature(parametrize_with_checks).parameters
    return parametrize_with_checks(
        [Estimator(model)],
        expected_failed_checks=lambda each: dict(expected_to_fail),
        **({"xfail_strict": True} if has_strict else {}),
    )


@checks_of(jc.RDA())
def test_check_estimator_on_a_classifier(estimator, check):
    check(estimator)


@pytest.mark.slow
@checks_of(jc.KMeans(2, restarts=1), expected_to_fail=CLUSTER_EXCEPTIONS)
def test_check_estimator_on_a_clusterer(estimator, check):
    check(estimator)


@pytest.mark.slow
@checks_of(jc.PCA())
def test_check_estimator_on_a_transformer(estimator, check):
    check(estimator)


def test_in_the_peers_pipeline_it_answers_as_the_peer_does():
    ours, theirs = (
        cross_val_predict(
            make_pipeline(StandardScaler(), last), IRIS.x, IRIS.y, method="predict_proba"
        )
        for last in (Estimator(jc.LDA(unbiased=False)), LinearDiscriminantAnalysis("lsqr"))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_a_grid_search_reaches_a_stage_and_finds_what_a_sweep_does():
    model, splits = jc.Pipeline(pca=jc.PCA(3), lda=jc.LDA()), list(jc.KFold(3).split(IRIS))
    outer = make_pipeline(Estimator(model))
    search = GridSearchCV(outer, {"estimator__model__lda__shrinkage": [1, 0]}, cv=splits)
    errors = 1 - search.fit(IRIS.x, IRIS.y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(
        errors, jc.sweep(model, {"lda.shrinkage": [1, 0]}, IRIS, splits).errors
    )
    assert clone(outer[0]).model == model
    restored = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(restored.predict(IRIS.x), search.predict(IRIS.x))


@pytest.mark.versions
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_categories(frame):
    x = frame({"size": [1.0, 2, 3, 5], "hue": ["red", "blue", "red", "blue"]})
    made = Estimator(jc.OneHot()).set_output(transform="pandas").fit_transform(x)
    assert made.to_dict("list") == {
        "size": [1, 2, 3, 5],
        "hue=blue": [0, 1, 0, 1],
        "hue=red": [1, 0, 1, 0],
    }
    assert Estimator(jc.NaiveBayes()).fit(x, list("abab")).score(x, list("abab")) == 1


@pytest.mark.parametrize("kind", [str, object])
def test_labels_come_back_as_they_were_given(kind):
    iris, names = jc.datasets.iris(), np.array(["a ", "a", "e\u0301"], kind)
    x, y = iris.x, names[iris.codes]
    assert cross_val_score(Estimator(jc.LDA()), x, y).mean() == pytest.approx(0.98)
    streamed = Estimator(jc.LDA(priors=dict.fromkeys(names, 1))).partial_fit(x[:50], y[:50], names)
    assert streamed.partial_fit(x[50:], y[50:]).score(x, y) == pytest.approx(0.98)
