"""R's answers, and the published figures."""

import numpy as np
import pytest
from support import R, errors, train_and_test

import jaxclf as jc

NUMERIC = ["iris", "wdbc", "synth", "vowel", "satellite"]
MODELS = {"lda": jc.LDA(), "qda": jc.QDA(), "naive_bayes": jc.NaiveBayes()}
CASES = [(name, method) for name in NUMERIC for method in MODELS] + [("housevotes", "naive_bayes")]


@pytest.mark.parametrize(("name", "method"), CASES)
def test_counts_and_posteriors_are_rs(name, method):
    train, test = train_and_test(name)
    reference, fitted = R["datasets"][name], jc.fit(MODELS[method], train)
    assert [str(label) for label in fitted.classes] == reference["classes"]
    for part, data in {"train": train, "test": test}.items():
        if data is not None:
            expected = reference[method][part]
            count = expected["errors"]
            if count is None:
                count = reference["naive_bayes_default_threshold"][part]["errors"]
            assert errors(fitted, data) == count
            posterior = fitted.posterior(data[:5])
            np.testing.assert_allclose(posterior, expected["posterior_first5"], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "method"), [c for c in CASES if c[1] != "naive_bayes"] + CASES[-1:]
)
def test_leave_one_out_is_rs(name, method):
    data, reference = train_and_test(name)[0], R["datasets"][name][method]
    shares = np.bincount(data.codes) / len(data)
    kinds = {"loo_refit_reestimated_priors": None, "loo_cv_true": shares}
    for kind in kinds.keys() & reference.keys():
        model = MODELS[method].replace(priors=kinds[kind])
        result = jc.cross_validate(model, data, jc.LeaveOneOut(), posteriors=True)
        expected = reference[kind]
        count = expected["errors"] or reference["loo_refit_fixed_priors"]["errors"]
        assert np.sum(result.predictions != data.y) == count
        np.testing.assert_allclose(result.posteriors[:5], expected["posterior_first5"], atol=1e-8)


@pytest.mark.mostly_slow
@pytest.mark.parametrize("name", NUMERIC[:4])
def test_bootstrap_is_near_ipreds(name):
    result = jc.bootstrap(jc.LDA(), train_and_test(name)[0], 500)
    expected = R["datasets"][name]["bootstrap_lda"]
    assert result.leave_one_out == pytest.approx(np.mean(expected["boot"]), abs=0.007)
    assert result.e632_plus == pytest.approx(np.mean(expected["632plus"]), abs=0.007)


@pytest.mark.versions
@pytest.mark.parametrize("name", ["vowel", "synth"])
def test_unpenalized_logistic_is_multinom(name):
    train, test = train_and_test(name)
    fitted, expected = jc.fit(jc.Logistic(0), train), R["published_checks"][name]["logistic"]
    assert (errors(fitted, train), errors(fitted, test)) == tuple(expected.values())


@pytest.mark.mostly_slow
@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize("name", ["satellite", "letter_first_15000", "letter_first_16000"])
def test_published_splits_with_both_kinds_of_priors(name, method):
    reference = R["published_checks"][name]
    data = getattr(jc.datasets, name.split("_")[0])()
    train, test = data[: reference["n_train"]], data[reference["n_train"] :]
    for kind, priors in {
        method: None,
        f"{method}_equal_priors": np.ones(len(data.classes)),
    }.items():
        fitted = jc.fit(MODELS[method].replace(priors=priors), train)
        assert (errors(fitted, train), errors(fitted, test)) == tuple(reference[kind].values())


@pytest.mark.versions
@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (jc.LDA(), 0.253228),
        (jc.QDA(), 0.335944),
        (jc.LDA(unbiased=False), 0.249077),
        (jc.QDA(unbiased=False), 0.328451),
    ],
)
def test_iris_rows_71_84_and_134_are_missed(model, expected):
    iris = jc.datasets.iris()
    fitted = jc.fit(model, iris)
    assert (np.flatnonzero(fitted.predict(iris) != iris.y) + 1).tolist() == [71, 84, 134]
    assert fitted.posterior(iris)[70, 1] == pytest.approx(expected, abs=1e-6)
