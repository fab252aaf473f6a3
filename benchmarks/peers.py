"""Each row's work in the other libraries. A variant imports its library when it is built."""

import functools
import importlib.util
import io
import itertools
import pickle
import shutil
from collections.abc import Callable
from typing import Any

import numpy as np
import r_peers
import rows
from rows import Row

Variant = Callable[[np.ndarray, np.ndarray, float], Callable[[], Any]]
"""From the table and the share of a study to do, a call like those of `ours`."""


_CODEBOOKS = "OnlineKMeans", "TransferKMeans", "SOM", "LVQ", "GLVQ", "GMLVQ"
_HEBBIAN = "Oja", "Sanger", "APEX", "Hebb", "Instar"


def _stand_in(row: Row) -> str:
    """Any codebook predicts as quickly as k-means of its size, and any components as PCA."""
    kin = dict.fromkeys(_CODEBOOKS, "KMeans") | dict.fromkeys(_HEBBIAN, "PCA")
    return kin.get(row.model, row.model) if row.predicts else row.model


def _estimators(row: Row) -> list[tuple[str, dict[str, Any]]]:
    """The classes in scikit-learn, with each setting that might be the fastest."""
    (n, p, k), epochs = row.sizes, {"max_iter": row.epochs, "tol": None}
    hidden, size = (16, 32) if row.kind in ("sweep", "halving") else (32, 200)
    network = {"hidden_layer_sizes": hidden, "batch_size": size, "learning_rate_init": 3e-3}
    delta = {"loss": "squared_error", "penalty": None, "learning_rate": "constant", "eta0": 1e-3}
    starts = {"restarts": 100, "stability": 10, "choice": 10}.get(row.kind)
    lloyd = {"init": "random", "n_init": starts} if starts else {"max_iter": 10, "tol": 0}
    online = {
        "batch_size": 1024,
        "max_iter": 5,
        "max_no_improvement": None,
        "compute_labels": False,
    }
    gaussian = "discriminant_analysis.{}DiscriminantAnalysis"
    path, common, name, choices = {
        "LDA": (gaussian.format("Linear"), {}, "solver", ["lsqr", "eigen", "svd"]),
        "QDA": (gaussian.format("Quadratic"), {}, "solver", ["eigen", "svd"]),
        "RDA": (gaussian.format("Quadratic"), {"shrinkage": 0.1}, "solver", ["eigen"]),
        "NaiveBayes": ("naive_bayes.GaussianNB", {}, "priors", [None]),
        "NearestMean": ("neighbors.NearestCentroid", {}, "metric", ["euclidean"]),
        "LeastSquares": (
            "linear_model.RidgeClassifier",
            {"alpha": 0},
            "solver",
            ["cholesky", "lsqr"],
        ),
        "Logistic": ("linear_model.LogisticRegression", {}, "solver", ["lbfgs", "newton-cg"]),
        "Perceptron": ("linear_model.Perceptron", epochs, "n_jobs", [1, 2][: 1 + (n > 50_000)]),
        "Adaline": (
            "linear_model.SGDClassifier",
            epochs | delta,
            "n_jobs",
            [1, 2][: 1 + (n > 50_000)],
        ),
        "MLP": (
            "neural_network.MLPClassifier",
            network | {"max_iter": row.epochs},
            "n_iter_no_change",
            [row.epochs],
        ),
        "PCA": (
            "decomposition.PCA",
            {"n_components": row.units},
            "svd_solver",
            ["covariance_eigh"] if p < n else ["randomized", "arpack"],
        ),
        "EmpiricalPosterior": (
            "calibration.CalibratedClassifierCV",
            {},
            "method",
            ["sigmoid", "isotonic"],
        ),
        "Majority": ("dummy.DummyClassifier", {}, "strategy", ["prior"]),
        "OneHot": ("preprocessing.OneHotEncoder", {}, "sparse_output", [False]),
        "Standardize": ("preprocessing.StandardScaler", {}, "copy", [row.predicts]),
        "MinMax": ("preprocessing.MinMaxScaler", {}, "copy", [row.predicts]),
        "Impute": ("impute.SimpleImputer", {}, "copy", [row.predicts]),
        "KMeans": (
            "cluster.KMeans",
            lloyd | {"n_clusters": row.units},
            "algorithm",
            ["lloyd", "elkan"],
        ),
        "OnlineKMeans": ("cluster.MiniBatchKMeans", online, "n_clusters", [k]),
    }.get(_stand_in(row), ("", {}, "", []))
    return [(path, common | {name: choice}) for choice in choices]


def _quality(model: Any, x: np.ndarray, y: np.ndarray) -> float:
    if hasattr(model, "classes_"):
        return np.mean(model.predict(x) != y)
    if hasattr(model, "cluster_centers_"):
        return -model.score(x) / len(x)
    if hasattr(model, "components_"):
        return np.sum((x - model.inverse_transform(model.transform(x))) ** 2) / len(x)
    return np.nan


def _class(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def _sklearn(
    row: Row,
    path: str,
    options: dict[str, Any],
    workers: int,
    x: Any,
    y: Any,
    share: float,
    rival: int = 0,
) -> Callable[[], Any]:
    import sklearn

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    start = (
        {"init": x[: row.units], "n_init": 1} if "KMeans" in path and "init" not in options else {}
    )
    if row.model == "EmpiricalPosterior":
        rule = _class("sklearn.linear_model.RidgeClassifier")(alpha=0)
        start = {"estimator": rule, "cv": 5, "ensemble": False}
    model = _class(path)(**options | start)
    if row.kind.startswith("command"):
        return _script(row, model, workers, x, y, share)
    if row.predicts:
        model.fit(x[: rows.LEARNED], y[: rows.LEARNED])
        ask, own = getattr(model, "predict", None) or model.transform, _stand_in(row) == row.model
        return lambda: (ask(x), lambda: _quality(model, x, y) if own else np.nan)[1]
    if row.kind in (*rows.SINGLE, "restarts"):
        return lambda: (model.fit(x, y), lambda: _quality(model, x, y))[1]
    return functools.partial(_study, row, model, workers, x, y, share, rival)


def _script(row: Row, model: Any, workers: int, x: Any, y: Any, share: float) -> Callable[[], Any]:
    """What a user would write with pandas in place of a command."""
    import pandas

    file, saved = rows.as_file(x, y), pickle.dumps(model.fit(x, y)) if row.predicts else b""

    def script() -> float:
        table = pandas.read_csv(file.name).to_numpy()
        x, y = table[:, :-1], table[:, -1]
        if row.kind == "command":
            return _study(row, model, workers, x, y, share)
        if row.predicts:
            pandas.Series(pickle.loads(saved).predict(x).astype(int)).to_csv(
                io.StringIO(), index=False
            )
        else:
            pickle.dumps(model.fit(x, y))
        return np.nan

    return script


def _study(
    row: Row, model: Any, workers: int, x: Any, y: Any, share: float, rival: int = 0
) -> float:
    from sklearn import model_selection as ms

    def folds(count: int, repeats: float) -> Any:
        return ms.RepeatedStratifiedKFold(
            n_splits=count, n_repeats=max(int(share * repeats), 1), random_state=0
        )

    splits = folds(rows.FOLDS, rows.REPEATS)
    if row.kind == "sweep":
        name = "eta0" if row.model == "Adaline" else "learning_rate_init"
        grid = {name: rows.RATES[:: round(1 / share)]}
        return (
            1
            - ms.GridSearchCV(model, grid, cv=folds(5, 1), n_jobs=workers, refit=False)
            .fit(x, y)
            .best_score_
        )
    if row.kind == "halving":
        from sklearn.experimental import enable_halving_search_cv  # noqa: F401

        plan = {"resource": "max_iter", "max_resources": row.epochs, "factor": rows.HALVING}
        grid = {"learning_rate_init": rows.RATES}
        search = ms.HalvingGridSearchCV(
            model, grid, cv=folds(5, 1), n_jobs=workers, refit=False, **plan
        )
        return 1 - search.fit(x, y).best_score_
    if row.kind == "choice":
        from sklearn.metrics import silhouette_score

        for k in rows.KS:
            silhouette_score(x, model.set_params(n_clusters=k).fit_predict(x))
            ms.cross_val_score(model, x, cv=5, n_jobs=workers)
            _study(row._replace(kind="stability"), model, workers, x, y, 20 / rows.STABILITY)
        return np.nan
    if row.kind == "permutation":
        count = int(share * rows.PERMUTATIONS)
        return (
            1
            - ms.permutation_test_score(model, x, y, cv=5, n_permutations=count, n_jobs=workers)[
                1
            ].mean()
        )
    if row.kind == "learning":
        sizes = np.linspace(0.2, 1, 5)
        return (
            1
            - ms.learning_curve(model, x, y, train_sizes=sizes, cv=folds(10, 5), n_jobs=workers)[2][
                -1
            ].mean()
        )
    if row.kind == "curve":
        options = {"param_name": "shrinkage", "param_range": rows.SHRINKAGES[:: round(1 / share)]}
        scores = ms.validation_curve(model, x, y, cv=folds(10, 5), n_jobs=workers, **options)
        return 1 - scores[1][0].mean()
    if row.kind == "stability":
        draws = np.random.default_rng(0).integers(
            len(y), size=(int(share * rows.STABILITY), len(y))
        )
        splits = ((drawn, np.arange(len(y))) for drawn in draws)
        return ms.cross_val_score(model, x, cv=splits, n_jobs=workers).mean() * np.nan
    if row.kind == "compare":
        splits = folds(10, 10)
        for name in rows.RIVALS:
            path, options = _estimators(row._replace(model=name))[: rival + 1][-1]
            ms.cross_val_score(
                _class(f"sklearn.{path}")(**options), x, y, cv=splits, n_jobs=workers
            )
    if row.kind == "selection":
        from sklearn import feature_selection, pipeline

        select = feature_selection.SequentialFeatureSelector
        select(model, n_features_to_select=rows.COLUMNS, n_jobs=workers).fit(x, y)
        model = pipeline.make_pipeline(select(model, n_features_to_select=rows.COLUMNS), model)
        splits = folds(5, 1)
    if row.kind == "holdout":
        splits = ms.StratifiedShuffleSplit(splits.get_n_splits(), test_size=0.3, random_state=0)
    if row.kind == "nested":
        grid = {"shrinkage": rows.SHRINKAGES[:: round(1 / share)]}
        model, splits = ms.GridSearchCV(model, grid, cv=5), folds(10, 1)
    if row.kind == "reduced":
        from sklearn import decomposition, pipeline, preprocessing

        model = pipeline.make_pipeline(preprocessing.StandardScaler(), decomposition.PCA(5), model)
    if row.kind == "bootstrap":  # it predicts only the rows left out, where jaxclf predicts all
        draws = np.random.default_rng(0).integers(
            len(y), size=(int(share * rows.REPLICATES), len(y))
        )
        splits = (
            (drawn, np.flatnonzero(np.bincount(drawn, minlength=len(y)) == 0)) for drawn in draws
        )
    return 1 - ms.cross_val_score(model, x, y, cv=splits, n_jobs=workers).mean()


def _faiss(row: Row, x: Any, y: Any, share: float) -> Callable[[], Any]:
    import faiss

    def pca() -> Callable[[], float]:
        matrix = faiss.PCAMatrix(x.shape[1], 10)
        matrix.max_points_per_d = len(x)  # or it takes a sample
        matrix.train(x)
        return lambda: np.sum((x - matrix.reverse_transform(matrix.apply(x))) ** 2) / len(x)

    if row.model == "PCA":
        return pca
    k = row.sizes[2]
    model = faiss.Kmeans(x.shape[1], k, niter=10, max_points_per_centroid=len(x))
    return lambda: (model.train(x, init_centroids=x[:k]), lambda: model.assign(x)[0].mean())[1]


def _minisom(row: Row, x: Any, y: Any, share: float) -> Callable[[], Any]:
    from minisom import MiniSom

    def train() -> Callable[[], float]:
        model = MiniSom(10, 10, x.shape[1], sigma=2, random_seed=0)
        model.train(x, 10 * len(x), random_order=True)
        return lambda: np.sum((x - model.quantization(x)) ** 2) / len(x)

    return train


def _sklvq(row: Row, x: Any, y: Any, share: float) -> Callable[[], Any]:
    import sklvq
    from sklearn.utils.validation import validate_data

    def validated(self: Any, *arrays: Any, force_all_finite: Any = True, **options: Any) -> Any:
        return validate_data(self, *arrays, ensure_all_finite=force_all_finite, **options)

    kind = getattr(sklvq, row.model)
    kind._validate_data = validated  # which scikit-learn has dropped since sklvq's last release
    model = kind(prototype_n_per_class=2, solver_params={"max_runs": 5}, random_state=0)

    def error() -> float:
        gaps = model._distance(x, model)
        return np.mean(model.prototypes_labels_[gaps.argmin(axis=1)] != y)

    return lambda: (model.fit(x, y), error)[1]


def _loop(row: Row, x: Any, y: Any, share: float) -> Callable[[], Any]:
    import loops

    return loops.call(row, x)


def variants(row: Row) -> list[tuple[str, Variant]]:
    """Every way that a peer has of doing the row's work, each under the peer's name."""
    found: list[tuple[str, Variant]] = []
    workers = [1] if row.kind in (*rows.SINGLE, *rows.FILES, "restarts") else [1, 2]
    for path, options in _estimators(row) if row.kind != "loo" else ():
        for rival, count in itertools.product(range(1 + (row.kind == "compare")), workers):
            build = functools.partial(_sklearn, row, f"sklearn.{path}", options, count, rival=rival)
            found.append(("scikit-learn", build))
    if _stand_in(row) in ("KMeans", "PCA") and row.sizes[0] > row.sizes[1]:
        path, options = _estimators(row)[0]
        if importlib.util.find_spec("sklearnex"):
            found.append(
                ("intelex", functools.partial(_sklearn, row, f"sklearnex.{path}", options, 1))
            )
        if "s" in row.shape:  # it has only float32
            found.append(("faiss", functools.partial(_faiss, row)))
    others = {
        "SOM": ("MiniSom", _minisom),
        **dict.fromkeys(["GLVQ", "GMLVQ"], ("sklvq", _sklvq)),
        **dict.fromkeys(_HEBBIAN, ("Numba", _loop)),
    }
    if row.model in others and not row.predicts:
        found.append((others[row.model][0], functools.partial(others[row.model][1], row)))
    if (row.kind, row.model) in r_peers.WORK and shutil.which("Rscript"):
        found.append((r_peers.WORK[row.kind, row.model][0], functools.partial(r_peers.call, row)))
    return found
