"""The work that is timed, for jaxclf and for scikit-learn.

Each side imports its library on first use, so that a cold process loads only its own.
`python cases.py SIDE WORK TABLE [SETTING WORKERS]` does one piece of work once.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

FOLDS, REPEATS, REPLICATES, EPOCHS = 10, 30, 2000, 20

PEERS: dict[str, list[dict[str, Any]]] = {
    "LDA": [{"solver": "lsqr"}, {"solver": "eigen"}, {"solver": "svd"}],
    "QDA": [{"solver": "eigen"}, {"solver": "svd"}],
    "NaiveBayes": [{}],
    "NearestMean": [{}],
    "Logistic": [{"solver": "lbfgs"}, {"solver": "newton-cg"}],
    "Perceptron": [{"max_iter": EPOCHS, "tol": None}],
}


def table(shape: str) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping Gaussian classes. The shape is "ROWSxCOLUMNSxCLASSES"."""
    n, p, k = map(int, shape.split("x"))
    random = np.random.default_rng(0)
    y = random.integers(k, size=n)
    return random.normal(size=(n, p)) + random.normal(size=(k, p))[y] * 2 / p**0.5, y


def ours(work: str, x: np.ndarray, y: np.ndarray) -> Callable[[], Any]:
    """A call that does "KIND:MODEL" through the front door, and gives an error or a fit."""
    import jaxclf as jc

    kind, name = work.split(":")
    model = getattr(jc, name)(**({"epochs": EPOCHS} if name == "Perceptron" else {}))
    if kind == "scaled":
        model = jc.Pipeline(scale=jc.Standardize(), model=model)
    if kind == "fit":
        return lambda: jc.fit(model, jc.Data(x, y))
    if kind == "predict":
        fitted = jc.fit(model, jc.Data(x, y))
        return lambda: np.mean(fitted.predict(x) != y)
    if kind == "bootstrap":
        return lambda: jc.bootstrap(model, jc.Data(x, y), REPLICATES).leave_one_out
    return lambda: jc.cross_validate(model, jc.Data(x, y), jc.KFold(FOLDS, REPEATS)).error


def _estimator(name: str, options: dict[str, Any]) -> Any:
    if name in ("LDA", "QDA"):
        from sklearn import discriminant_analysis as module

        family = "Linear" if name == "LDA" else "Quadratic"
        return getattr(module, f"{family}DiscriminantAnalysis")(**options)
    if name == "NaiveBayes":
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB()
    if name == "NearestMean":
        from sklearn.neighbors import NearestCentroid

        return NearestCentroid()
    from sklearn.linear_model import LogisticRegression, Perceptron

    return (Perceptron if name == "Perceptron" else LogisticRegression)(**options)


def _draws(n: int, replicates: int) -> Any:
    random = np.random.default_rng(0)
    for _ in range(replicates):
        drawn = random.integers(n, size=n)
        yield drawn, np.flatnonzero(np.bincount(drawn, minlength=n) == 0)


def peer(
    work: str, x: np.ndarray, y: np.ndarray, setting: int, workers: int, share: float = 1
) -> Callable[[], Any]:
    """The same for scikit-learn, with its input checks off; `share` shortens a study."""
    import sklearn
    from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    kind, name = work.split(":")
    model = _estimator(name, PEERS[name][setting])
    if kind == "scaled":
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        model = make_pipeline(StandardScaler(), model)
    if kind == "fit":
        return lambda: model.fit(x, y)
    if kind == "predict":
        model.fit(x, y)
        return lambda: np.mean(model.predict(x) != y)

    def study() -> float:
        if kind == "bootstrap":  # it predicts only the rows left out, where jaxclf predicts all
            splits = _draws(len(y), int(share * REPLICATES))
        else:
            repeats = int(share * REPEATS)
            splits = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=repeats, random_state=0)
        return 1 - cross_val_score(model, x, y, cv=splits, n_jobs=workers).mean()

    return study


if __name__ == "__main__":
    side, work, shape, *choice = sys.argv[1:]
    {"ours": ours, "peer": peer}[side](work, *table(shape), *map(int, choice))()
