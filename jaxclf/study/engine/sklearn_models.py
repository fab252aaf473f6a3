"""scikit-learn's classifiers in a study: fitted on the host, and scored like the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxclf.backend import cast, compiled
from jaxclf.core import Batch, Status
from jaxclf.data import Data
from jaxclf.results.tabular import to_frame
from jaxclf.study.engine.jobs import Chunk, Job, rows_at
from jaxclf.study.engine.precomputed import Precomputed, PrecomputedPosteriors, measure_precomputed


def is_sklearn(model: Any) -> bool:
    """Whether it is a scikit-learn estimator."""
    return hasattr(model, "get_params") and hasattr(model, "fit") and not isinstance(model, type)


class SklearnModel:
    """A scikit-learn classifier, with the rows in the form that it gets.

    A table with names is a pandas frame. A bare estimator gets each category as indicators,
    while a scikit-learn pipeline gets the categories themselves.
    """

    def __init__(self, estimator: Any, data: Data, seed: np.ndarray) -> None:
        from sklearn.base import clone, is_classifier

        if not is_classifier(estimator):
            raise TypeError(f"{type(estimator).__name__} is not a classifier.")
        self.estimator, self.data = clone(estimator), data
        seeds = {n: v for n, v in estimator.get_params().items() if n.endswith("random_state")}
        unset = [name for name, value in seeds.items() if value is None]
        self.is_random, self.shares_generator = bool(seeds), _shares_generator(estimator)
        self.estimator.set_params(**dict.fromkeys(unset, int(seed[0] ^ seed[1])))
        self.final = (
            PrecomputedPosteriors() if hasattr(estimator, "predict_proba") else Precomputed()
        )
        self.x: Any = data.x
        if data.names or any(data.levels):
            import pandas

            self.x = to_frame(
                dict(zip(data.names or map(str, range(len(data.levels))), data.x.T, strict=True))
            )
            for name, levels in zip(self.x.columns, data.levels, strict=True):
                if levels:
                    self.x[name] = pandas.Categorical.from_codes(
                        self.x[name].fillna(-1).astype(int), levels
                    )
            if not hasattr(getattr(estimator, "estimator", estimator), "steps"):
                self.x = pandas.get_dummies(self.x, dtype=float).to_numpy()

    @property
    def identity(self) -> str:
        """What tells it from another, for a checkpoint."""
        from joblib import hash as digest

        return digest(self.estimator)

    def _rows(self, rows: np.ndarray) -> Any:
        return getattr(self.x, "iloc", self.x)[rows]

    def state(self, y: np.ndarray, weight: np.ndarray, asked: np.ndarray) -> tuple[Any, Any]:
        """Fit on the rows with weight, and give a state with the `asked` rows' scores."""
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        fitted, rows, classes = clone(self.estimator), np.flatnonzero(weight), self.data.classes
        weighted = {}
        if np.all(weight % 1 == 0) and weight.sum() <= 4 * len(weight):
            rows = np.repeat(rows, weight[rows].astype(int))
        elif has_fit_parameter(fitted, "sample_weight"):
            weighted = {"sample_weight": weight[rows]}
        else:
            raise ValueError(
                f"{type(fitted).__name__} takes no sample_weight, so it cannot use these weights."
            )
        fitted.fit(self._rows(rows), classes[y[rows]], **weighted)
        scores = np.full((len(y), len(classes)), -np.inf, self.data.x.dtype)
        scores[:, y[rows[0]]] = 0  # rows that are not asked about must not give NaN
        scores[asked] = -np.inf
        scores[np.ix_(asked, np.searchsorted(classes, fitted.classes_))] = _scores(
            fitted, self._rows(asked)
        )
        priors = np.bincount(y, weight, len(classes))
        return scores, (priors / priors.sum()).astype(scores.dtype)


def _shares_generator(estimator: Any) -> bool:
    """Whether it may draw from a generator that all threads share, as LIBLINEAR and LIBSVM do."""
    if isinstance(estimator, dict | list | tuple):
        values = estimator.values() if isinstance(estimator, dict) else estimator
        return any(map(_shares_generator, values))
    if not is_sklearn(estimator):
        return isinstance(estimator, str) and estimator == "liblinear"
    name, settings = type(estimator).__name__, estimator.get_params(deep=False)
    unknown = not type(estimator).__module__.startswith("sklearn.")
    by_default = name == "CalibratedClassifierCV" and settings["estimator"] is None
    linear = name.startswith("LinearSV") or by_default
    return unknown or linear or settings.get("probability") is True or _shares_generator(settings)


def _scores(fitted: Any, x: Any) -> np.ndarray:
    """[n, classes seen] log posteriors; or scores whose highest is what it predicts."""
    if hasattr(fitted, "predict_proba"):
        with np.errstate(divide="ignore"):
            return np.log(fitted.predict_proba(x))
    chosen = fitted.predict(x)[:, None] == fitted.classes_
    scores = fitted.decision_function(x) if hasattr(fitted, "decision_function") else chosen
    scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
    if scores.shape != chosen.shape:
        return chosen.astype(float)
    agrees = chosen[np.arange(len(chosen)), scores.argmax(axis=1)]
    return scores + (chosen & ~agrees[:, None]) * (
        np.ptp(1.0 * scores, axis=1, keepdims=True) + 1e-6
    )


_measure = compiled(measure_precomputed)


class HostRunner:
    """Like `Runner`, for one such classifier: each chunk is one fit."""

    memory = 0

    def __init__(self, job: Job, member: int, batch: Batch) -> None:
        self.job, self.model, self.batch = job, job.models[member], batch
        self.candidate = member if job.choice is None else 0
        self.own = job.fits()[0] if job.choice is None else job.choice == member

    def touching(self, wanted: np.ndarray) -> list[int]:
        """The splits that are marked for it."""
        return np.flatnonzero(wanted[self.candidate] & self.own).tolist()

    def run(self, chunks: Sequence[int]) -> list[Chunk]:
        """Fit and score on these splits."""
        return list(map(self._chunk, chunks))

    def _chunk(self, number: int) -> Chunk:
        splits, scorer = self.job.plan.take(np.array([number])), self.job.scorer
        y, weight = splits.labeled(0, self.model.data, training=True)
        every = splits.test is None or getattr(scorer, "training", False)
        asked = np.arange(len(y)) if every else splits.test[splits.test >= 0]
        state = self.model.state(y, weight, asked)
        results = _measure(
            cast(scorer, state[0].dtype), self.model.final, state, self.batch, rows_at(splits, 0)
        )
        results |= {"status": Status.OK.code, "culprit": np.int32(-1), "redo": np.False_}
        shaped = {name: np.asarray(value)[None, None] for name, value in results.items()}
        return Chunk(np.array([self.candidate]), np.array([number]), splits, shaped)
