"""Without the hardware, programs can still be lowered for it, and its code paths run on a CPU."""

import re
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from every_model import MODELS
from support import blobs, case

import jaxclf as jc
from jaxclf.backend import compiling, device
from jaxclf.backend.switch import switched_off
from jaxclf.study.engine import runner
from jaxclf.study.study import Study
from jaxclf.testing.sample import table

DATA = jc.Data(*blobs(600, 20))


@pytest.fixture
def elsewhere(monkeypatch):
    """Take the paths that are meant for an accelerator, in traces of their own."""
    monkeypatch.setattr(device, "_platform", lambda: "gpu")
    monkeypatch.setattr(jax, "local_devices", lambda backend: jax.devices())
    with switched_off(frozenset({"as on a GPU"})):
        yield


def assert_lowers(function, *arguments):
    leaves, tree = jax.tree.flatten(arguments)
    flat = jax.jit(lambda *leaves: jax.tree.leaves(function(*jax.tree.unflatten(tree, leaves))))
    text = jax.export.export(flat, platforms=["cuda", "tpu"])(*leaves).mlir_module()
    assert not re.search(
        r"custom_call @\w*(callback|lapack)|stablehlo\.(send|recv|infeed|outfeed)", text
    )


@pytest.mark.parametrize(
    "name", [case(name, slow=name not in ("qda", "logistic", "kmeans", "mlp")) for name in MODELS]
)
def test_every_fit_lowers_for_cuda_and_tpu_without_a_host_callback(name, elsewhere):
    assert_lowers(
        lambda model, key, batch: model.predict(model.fit(key, batch), batch.x),
        *(MODELS[name], jax.random.key(0), table(MODELS[name], np.float32)),
    )


def studies():
    reduced = jc.Pipeline(pca=jc.PCA(3), qda=jc.QDA())
    tuned = jc.Tuned(jc.LDA(), {"shrinkage": [0, 0.5]}, 3)
    return [
        *(jc.cross_validate(m, DATA, 3).error for m in (reduced, tuned, jc.Perceptron(epochs=2))),
        jc.cross_validate(jc.KMeans(9, restarts=2), DATA, 3).error,
        jc.cross_validate(jc.QDA(), DATA, jc.LeaveOneOut()).error,
        jc.bootstrap(jc.LDA(), DATA, 30).e632,
    ]


@pytest.mark.slow
def test_the_engines_programs_lower_too_and_give_the_same_results(request, monkeypatch):
    expected, routes = studies(), set()
    request.getfixturevalue("elsewhere")

    def lowered(layout, common, own, *more):
        kind = layout.over_splits
        routes.add(getattr(kind, "route", None) or kind.__name__)
        assert_lowers(layout, common, own)
        return compiling.program_for(layout, common, own, *more)

    monkeypatch.setattr(runner, "program_for", lowered)
    assert studies() == pytest.approx(expected)
    assert routes == {"plain_fits", "other folds", "subtract", "product", "_by_formula"}


def test_without_float64_far_columns_are_centered_on_the_host(monkeypatch, tmp_path):
    x = DATA.x[:, :3] + np.array([1.7e9, 0, -4e8])
    data, filled = jc.Data(x, DATA.y), jc.Pipeline(fill=jc.Impute(), lda=jc.LDA())

    def results():
        jc.save(jc.fit(filled, data[:300]).update(data[300:]), tmp_path / "model")
        axes = jc.fit(jc.PCA(2), data)
        codes = axes.decode(axes.encode(x)) - x, axes.residual(data)
        return (
            jc.load(tmp_path / "model").posterior(x),
            *codes,
            jc.cross_validate(jc.QDA(), data).error,
        )

    expected = results()
    monkeypatch.setattr(device, "_platform", lambda: "tpu")
    monkeypatch.setattr(jax, "local_devices", lambda backend: jax.devices())
    found = results()
    assert found[0].dtype == np.float32
    for each, right in zip(found, expected, strict=True):
        np.testing.assert_allclose(each, right, atol=4e-3)


def test_the_budget_comes_from_the_devices_memory_if_it_reports_any(monkeypatch):
    assert Study(DATA, 0).engine.memory == 2 << 30
    large = SimpleNamespace(memory_stats=lambda: {"bytes_limit": 60 << 30})
    monkeypatch.setattr(jax, "local_devices", lambda backend: [large])
    assert (Study(DATA, 0).engine.memory, Study(DATA, 0, memory=5).engine.memory) == (30 << 30, 5)
