"""Each row's work in jaxclf. A call gives its figure of quality, or a function that does."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import rows
from rows import Row

import jaxclf as jc


def model_of(row: Row, x: np.ndarray) -> Any:
    """The model, with the settings that its peer gets too."""
    k, epochs = row.units, row.epochs
    if row.kind in ("restarts", "stability", "choice"):
        return getattr(jc, row.model)(k, "random", 100 if row.kind == "restarts" else 10)
    if row.model == "EmpiricalPosterior":
        return jc.EmpiricalPosterior(jc.LeastSquares())
    hidden, size = (16, 32) if row.kind in ("sweep", "halving") else (32, 200)
    settings = {
        "RDA": {"pooling": 0},
        "Perceptron": {"epochs": epochs},
        "Adaline": {"epochs": epochs, "learning_rate": 1e-3},
        "MLP": {"hidden": hidden, "batch_size": size, "epochs": epochs, "learning_rate": 3e-3},
        "PCA": {"components": k},
        "KMeans": {"k": k, "start": x[:k], "max_steps": 10},
        "TransferKMeans": {"k": k, "start": x[:k]},
        "OnlineKMeans": {"k": k, "start": x[:k], "batch_size": 1024, "epochs": 5},
        "LVQ": {"prototypes": k, "rule": "lvq1", "epochs": 3},
        "GLVQ": {"prototypes": k, "epochs": 5},
        "GMLVQ": {"prototypes": k, "epochs": 5},
        "SOM": {"shape": (10, 10), "epochs": 10},
        "Sanger": {"components": k},
        "APEX": {"components": k},
        "Instar": {"steps": 100_000},
    }
    return getattr(jc, row.model)(**settings.get(row.model, {}))


def _quality(fitted: Any, x: np.ndarray, y: np.ndarray) -> float:
    """The training error, or the mean squared error that the codes leave."""
    if isinstance(fitted.model, jc.Classifier):
        return np.mean(fitted.predict(x) != y)
    return fitted.squared_error(x).mean() if hasattr(fitted.model, "encode") else np.nan


def _pure(row: Row, model: Any, data: Any) -> Callable[[], Any]:
    """The arrays are on the device before the clock starts."""
    import jax

    jax.config.update("jax_enable_x64", True)
    batch, key = data.batch(), jax.random.key(0)

    def quality(state: Any) -> Callable[[], float]:
        if isinstance(model, jc.Classifier):
            return lambda: np.mean(model.predict(state, batch.x) != batch.y)
        coder = hasattr(model, "encode")
        return lambda: model.squared_error(state, batch.x).mean() if coder else np.nan

    if not row.predicts:
        return lambda: quality(jax.block_until_ready(model.fit(key, batch)))
    state = model.fit(key, data[: rows.LEARNED].batch())
    return lambda: (model.predict(state, batch.x).block_until_ready(), quality(state))[1]


def _command(row: Row, x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    from jaxclf import cli

    file, folder = rows.as_file(x, y), tempfile.TemporaryDirectory()

    def run(kind: str = row.kind) -> float:
        model, saved = ["--model", row.model.lower()], f"{folder.name}/model"
        line = {
            "command": ["compare", file.name, *model, "--repeats", str(rows.REPEATS)],
            "command-fit": ["fit", file.name, *model, "-o", saved],
            "command-predict": ["predict", saved, file.name],
        }[kind]
        with contextlib.redirect_stdout(io.StringIO()):
            cli.main([*line, "--no-cache"])
        return np.nan

    if row.predicts:
        run("command-fit")
    return run


def call(row: Row, x: np.ndarray, y: np.ndarray) -> Callable[[], Any]:
    """The work, with the making of its `Data`."""
    if row.kind.startswith("command"):
        return _command(row, x, y)
    model, folds = model_of(row, x), jc.KFold(rows.FOLDS, rows.REPEATS)
    labels = y if isinstance(model, jc.Classifier) else None
    categorical = range(x.shape[1]) if row.model == "OneHot" else ()

    def data() -> Any:
        return jc.Data(x, labels, categorical=categorical)

    if row.kind.startswith("pure"):
        return _pure(row, model, data())
    if row.kind == "predict":
        fitted = jc.fit(model, data()[: rows.LEARNED])
        return lambda: (fitted.predict(x), lambda: _quality(fitted, x, y))[1]
    if row.kind.startswith("adapter"):
        estimator = jc.sklearn.Estimator(model)
        if row.predicts:
            estimator.fit(x[: rows.LEARNED], y[: rows.LEARNED])
        ask = getattr(estimator, "predict", None) or estimator.transform
        work = (lambda: ask(x)) if row.predicts else (lambda: estimator.fit(x, y))
        return lambda: (work(), lambda: _quality(estimator.fitted_, x, y))[1]
    if row.kind in ("fit", "restarts"):
        return lambda: (fitted := jc.fit(model, data()), lambda: _quality(fitted, x, y))[1]

    def compared() -> float:
        models = {name: getattr(jc, name)() for name in (row.model, *rows.RIVALS)}
        return jc.compare(models, data(), jc.KFold(10, 10)).estimates[row.model].error

    def rates(values: np.ndarray, splits: Any, **more: Any) -> float:
        return np.nanmin(jc.sweep(model, {"learning_rate": values}, data(), splits, **more).errors)

    def reduced() -> float:
        stages = jc.Pipeline(scale=jc.Standardize(), pca=jc.PCA(5), last=model)
        return jc.cross_validate(stages, data(), folds).error

    grid, shares, count = {"shrinkage": rows.SHRINKAGES}, np.linspace(0.2, 1, 5), rows.PERMUTATIONS
    return {
        "folds": lambda: jc.cross_validate(model, data(), folds).error,
        "reduced": reduced,
        "bootstrap": lambda: jc.bootstrap(model, data(), rows.REPLICATES).leave_one_out,
        "loo": lambda: jc.cross_validate(model, data(), jc.LeaveOneOut()).error,
        "nested": lambda: jc.cross_validate(jc.Tuned(model, grid), data()).error,
        "permutation": lambda: jc.permutation_test(
            model, data(), 5, permutations=count
        ).permuted.mean(),
        "learning": lambda: jc.learning_curve(model, data(), shares, jc.KFold(10, 5)).held_out[-1],
        "holdout": lambda: (
            jc.cross_validate(model, data(), jc.HoldOut(0.3, rows.FOLDS * rows.REPEATS)).error
        ),
        "curve": lambda: jc.validation_curve(
            model, "shrinkage", rows.SHRINKAGES, data(), jc.KFold(10, 5)
        ).held_out[0],
        "compare": compared,
        "selection": lambda: jc.select_variables(model, data(), most=rows.COLUMNS).estimate.error,
        "stability": lambda: (jc.stability(model, data(), rows.STABILITY), np.nan)[1],
        "choice": lambda: (jc.choose_k(model, rows.KS, data()), np.nan)[1],
        "halving": lambda: rates(rows.RATES, 5, halving=rows.HALVING),
        "sweep": lambda: rates(rows.RATES, 5),
        "rates": lambda: rates(rows.HEBBIAN_RATES, jc.HoldOut(0.001)) * np.nan,
    }[row.kind]
