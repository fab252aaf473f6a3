"""Each row's work in jaxclf. A call gives its figure of quality, or a function that does."""

from collections.abc import Callable
from typing import Any

import numpy as np
import rows
from rows import Row

import jaxclf as jc


def model_of(row: Row, x: np.ndarray) -> Any:
    """The model, with the settings that its peer gets too."""
    k, epochs = row.sizes[2], row.epochs
    if row.kind == "restarts":
        return getattr(jc, row.model)(k, "random", 100)
    hidden, size = (16, 32) if row.kind == "sweep" else (32, 200)
    settings = {
        "RDA": {"pooling": 0},
        "Perceptron": {"epochs": epochs},
        "Adaline": {"epochs": epochs, "learning_rate": 1e-3},
        "MLP": {"hidden": hidden, "batch_size": size, "epochs": epochs, "learning_rate": 3e-3},
        "PCA": {"components": 10},
        "KMeans": {"k": k, "start": x[:k], "max_steps": 10},
        "OnlineKMeans": {"k": k, "start": x[:k], "batch_size": 1024, "epochs": 5},
        "LVQ": {"prototypes": 5 * k, "rule": "lvq1", "epochs": 3},
        "GLVQ": {"prototypes": 2 * k, "epochs": 5},
        "GMLVQ": {"prototypes": 2 * k, "epochs": 5},
        "SOM": {"shape": (10, 10), "epochs": 10},
        "Sanger": {"components": 8},
        "APEX": {"components": 8},
        "Instar": {"steps": 100_000},
    }
    return getattr(jc, row.model)(**settings.get(row.model, {}))


def _quality(fitted: Any, x: np.ndarray, y: np.ndarray) -> float:
    """The training error, or the mean squared error that the codes leave."""
    if isinstance(fitted.model, jc.Classifier):
        return np.mean(fitted.predict(x) != y)
    return fitted.squared_error(x).mean() if hasattr(fitted.model, "encode") else np.nan


def call(row: Row, x: np.ndarray, y: np.ndarray) -> Callable[[], Any]:
    """The work, with the making of its `Data`."""
    model, folds = model_of(row, x), jc.KFold(rows.FOLDS, rows.REPEATS)
    labels = y if isinstance(model, jc.Classifier) else None

    def data() -> Any:
        return jc.Data(x, labels)

    if row.kind == "predict":
        fitted = jc.fit(model, data()[:20_000])
        return lambda: (fitted.predict(x), lambda: _quality(fitted, x, y))[1]
    if row.kind == "pure":
        import jax

        jax.config.update("jax_enable_x64", True)
        batch = data().batch()

        def fit() -> Any:
            return jax.block_until_ready(model.fit(jax.random.key(0), batch))

        return lambda: (state := fit(), lambda: np.mean(model.predict(state, x) != y))[1]
    if row.kind == "adapter":
        estimator = jc.sklearn.Estimator(model)
        return lambda: (estimator.fit(x, y), lambda: 1 - estimator.score(x, y))[1]
    if row.kind in ("fit", "restarts"):
        return lambda: (fitted := jc.fit(model, data()), lambda: _quality(fitted, x, y))[1]

    def rates(values: np.ndarray, splits: Any) -> float:
        return np.nanmin(jc.sweep(model, {"learning_rate": values}, data(), splits).errors)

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
        "sweep": lambda: rates(rows.RATES, 5),
        "rates": lambda: rates(rows.HEBBIAN_RATES, jc.HoldOut(0.001)) * np.nan,
    }[row.kind]
