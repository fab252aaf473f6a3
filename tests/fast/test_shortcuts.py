"""Each short cut against the plain path, on an input that really takes it."""

import jax
import numpy as np
import pytest
import shortcuts as benchmark
from support import blobs

import jaxclf as jc
from jaxclf.backend import fusing
from jaxclf.backend.switch import switched_off
from jaxclf.fast import table
from jaxclf.fast.table import SHORTCUTS

X, Y = blobs(70_001, 30)
SMALL = jc.Data(X[:600, :14], Y[:600])


def scaled(model):
    return jc.Pipeline(scale=jc.Standardize(), model=model)


def held_out(model, splits):
    return jc.cross_validate(model, SMALL, splits, posteriors=True).posteriors


def in_the_pure_layer(model):
    with jax.enable_x64(True):
        return model.posterior(model.fit(jax.random.key(0), jc.Batch(X, Y)), X)


def leave_one_out():
    return held_out(jc.LDA(), jc.LeaveOneOut())


def folds_of_naive_bayes():
    return held_out(scaled(jc.NaiveBayes()), 3)


def bootstrap_of_qda():
    return jc.bootstrap(jc.QDA(), jc.Data(X[:1500, :8], Y[:1500]), 20).to_frame()


def folds_of_a_scaled_perceptron():
    return jc.cross_validate(scaled(jc.Perceptron(epochs=2)), SMALL, 4).errors


def range_of_k():
    return jc.sweep(jc.KMeans(2, restarts=2), {"k": [2, 4]}, SMALL, jc.KFold(4)).errors


def restarts():
    return jc.fit(jc.KMeans(8, restarts=3), jc.Data(X[:8000, :24])).state.runs.centers


def sanger():
    return jc.fit(jc.Sanger(3, epochs=1), jc.Data(X[:40_000])).state.weights


def long_qda():
    return jc.fit(jc.QDA(), jc.Data(X, Y)).posterior(X)


def long_pure_layer():
    return in_the_pure_layer(jc.QDA())


def long_logistic():
    """At the default tolerance, two roads stop at different points near the optimum."""
    return jc.fit(jc.Logistic(tolerance=0), jc.Data(X[:36_000], Y[:36_000])).posterior(X[:99])


def wide_lda():
    x = X.ravel()[: 700 * 520].reshape(700, 520)
    return jc.fit(jc.LDA(), jc.Data(x, np.arange(700) % 16)).state.estimate.coefficients


INPUTS = {
    leave_one_out: ["leave one out"],
    folds_of_naive_bayes: ["shared sums", "idle scalers", "expanded squares", "comparisons"],
    bootstrap_of_qda: ["quadratic terms"],
    folds_of_a_scaled_perceptron: ["lanes", "shared rows", "ranges in tiles"],
    range_of_k: ["one capacity", "fits in turn", "runs to their ends", "written out", "raw rows"],
    restarts: ["runs on all cores", "screening", "scattered sums"],
    sanger: ["rule alone", "fused scan", "running sum"],
    long_qda: ["fit in blocks", "answers in place"],
    long_pure_layer: ["finite rows", "sums in tiles", "rows in tiles", "sorted sums"],
    long_logistic: ["float32 Hessian"],
    wide_lda: ["LAPACK"],
}

FRAGILE = folds_of_a_scaled_perceptron, sanger, long_qda  # they rest most on XLA's ways


@pytest.mark.as_users
@pytest.mark.parametrize(
    "work", [pytest.param(w, marks=[pytest.mark.versions] * (w in FRAGILE)) for w in INPUTS]
)
def test_short_cuts_give_the_answers_of_the_plain_path(work, monkeypatch):
    taken, attempt = set(), table.Shortcut.attempt

    def noted(shortcut, *arguments):
        result = attempt(shortcut, *arguments)
        taken.update([shortcut.name] * (result is not None))
        return result

    monkeypatch.setattr(table.Shortcut, "attempt", noted)
    with jc.shortcuts(False):
        expected = np.asarray(work())
    assert not taken
    with switched_off(frozenset({work.__name__})):  # so that no other test's trace serves
        found = np.asarray(work())
    assert taken >= set(INPUTS[work]) - (set() if fusing._available() else {"fused scan"})
    np.testing.assert_allclose(found, expected, atol=1e-8 * np.abs(expected).max())


def test_each_short_cut_has_an_input_and_a_benchmark_and_earns_its_code():
    names = sorted(each.name for each in SHORTCUTS)
    assert sorted(name for each in INPUTS.values() for name in each) == names
    assert sorted(benchmark.ROWS) == names
    assert min(each.gain for each in SHORTCUTS) >= benchmark.LEAST_GAIN


@pytest.mark.parametrize(
    "shortcut", [each for each in SHORTCUTS if each.bypasses], ids=lambda s: s.name
)
def test_a_short_cut_stands_aside_for_a_method_that_it_would_pass_over(shortcut):
    assert shortcut.allows(scaled(type("Bare", (jc.LDA,), {})()))
    for name in shortcut.bypasses:
        own = type("Own", (jc.LDA,), {name: lambda self, *given: None})()
        assert not shortcut.allows(own)
        assert not shortcut.allows(jc.Pipeline(inner=scaled(own)))


def test_the_switch_reaches_a_function_that_the_user_has_jitted():
    def program():
        return fit.lower(jax.random.key(0), jc.Batch(np.float32(X[:20, :2]))).as_text()

    fit = jax.jit(jc.KMeans(2, restarts=1).fit)
    usual = program()
    with jc.shortcuts(False):
        assert len(program()) != len(usual)
        with jc.shortcuts(True):
            assert program() == usual


def test_an_unknown_short_cut_is_refused():
    with (
        pytest.raises(ValueError, match=r"no short cut 'lane'.* lanes"),
        jc.shortcuts(False, "lane"),
    ):
        pass
