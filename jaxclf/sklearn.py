"""Any model as a scikit-learn estimator. It needs scikit-learn 1.6 or later."""

from typing import Any, Self

import numpy as np
from sklearn import base
from sklearn.utils import check_random_state, validation
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from jaxclf.compose import accepts, final_state
from jaxclf.core import Classifier, Column, Hyperparameters, Probabilistic
from jaxclf.data import Data, Factor, Table
from jaxclf.fitting import Fitted, checks, fit
from jaxclf.numerics import Quantizer

__all__ = ["Estimator"]


class Estimator(base.BaseEstimator):
    """A classifier, a clusterer or a transformer, according to the model that it is given.

    The model's hyperparameters are the parameters `model__shrinkage` or, in a pipeline of
    stages, `model__rda__shrinkage`. The prefix may be left out. `fitted_` is the `Fitted`.

    Args:
        random_state: the key. As elsewhere in jaxclf, the default is fixed.

    >>> import jaxclf as jc
    >>> from sklearn.model_selection import GridSearchCV
    >>> iris = jc.datasets.iris()
    >>> search = GridSearchCV(Estimator(jc.LDA()), {"shrinkage": [1, 0]}).fit(iris.x, iris.y)
    >>> search.best_params_
    {'shrinkage': 0}
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == __name__:  # `repr` and `make_pipeline` go by this name
            cls.__name__ = "Estimator"

    def __new__(cls, model: Any = None, random_state: Any = 0) -> Any:
        if cls is Estimator:
            final = checks.require_model(model).final
            roles = (Classifier, ClassifierEstimator), (Quantizer, ClusterEstimator)
            return object.__new__(
                next((own for role, own in roles if isinstance(final, role)), TransformerEstimator)
            )
        return object.__new__(cls)

    def __init__(self, model: Any, random_state: Any = 0) -> None:
        self.model = model
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The two arguments, and if `deep` the model's hyperparameters."""
        own = {"model": self.model, "random_state": self.random_state}
        return own | _flattened(self.model, "model") if deep else own

    def set_params(self, **params: Any) -> Self:
        """Set arguments, or replace the model by one with other hyperparameters."""
        for name in params.keys() & {"model", "random_state"}:
            setattr(self, name, params.pop(name))
        known = self.get_params()
        changes = {
            (name if f"model__{name}" in known else name.removeprefix("model__")).replace(
                "__", "."
            ): value
            for name, value in params.items()
            if name not in known or known[name] is not value
        }
        self.model = self.model.replace(**changes) if changes else self.model
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = accepts(self.model, Column("", missing="a row"))
        tags.input_tags.categorical = False
        return tags

    def _rows(self, x: Any, reset: bool) -> Any:
        """A frame goes in as it is, with its categories. jaxclf itself looks for NaN and ∞."""
        options = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
        return validation.validate_data(
            self, x, reset=reset, skip_check_array=hasattr(x, "columns"), **options
        )

    def _labels(self, y: Any) -> Any:
        return None

    def _learn(self, x: Any, y: Any, weight: Any, classes: Any, stream: bool) -> Self:
        first = not (stream and hasattr(self, "fitted_"))
        rows, labels = self._rows(x, first), _as_given(self._labels(y))
        # As a Table the rows are not copied, which a fit that does not outlive them can spare.
        data = Data(Table.of(rows), labels, weight, _as_given(classes) if first else None)
        if not first:
            self.fitted_: Fitted = self.fitted_.update(data)
        else:
            key = self.random_state
            key = (
                key if isinstance(key, int | np.integer) else check_random_state(key).randint(2**31)
            )
            self.fitted_ = fit(self.model, data, key, stream=stream)
        return self._learned(data)

    def _learned(self, data: Data) -> Self:
        return self

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. Weights are repeat counts."""
        return self._learn(X, y, sample_weight, None, stream=False)

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Go on learning from more rows, as `Fitted.update` does."""
        return self._learn(X, y, sample_weight, classes, stream=True)

    def _ask(self, method: str, x: Any) -> np.ndarray:
        validation.check_is_fitted(self)
        return getattr(self.fitted_, method)(self._rows(x, False))


def _as_given(labels: Any) -> Any:
    """Text labels in the form that is not tidied, since scikit-learn compares them exactly."""
    if labels is None or np.asarray(labels).dtype.kind not in "OU":
        return labels
    return Factor.of(np.asarray(labels).tolist(), np.arange(len(labels)))


def _flattened(model: Any, prefix: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in (
        model.hyperparameters().items() if isinstance(model, Hyperparameters) else ()
    ):
        found |= {f"{prefix}__{name}": value} | _flattened(value, f"{prefix}__{name}")
    return found


def _has_posteriors(estimator: Any) -> bool:
    return isinstance(estimator.model.final, Probabilistic)


class ClassifierEstimator(base.ClassifierMixin, Estimator):
    """What `Estimator` makes of a classifier."""

    def _labels(self, y: Any) -> Any:
        if y is None:
            raise ValueError("A classifier requires y to be passed, but the target y is None.")
        y = validation.column_or_1d(y, warn=True)
        if y.dtype.kind in "fO":
            validation.assert_all_finite(y, input_name="y")
            check_classification_targets(y)
        return y

    def _learned(self, data: Data) -> Self:
        self.classes_ = self.fitted_.classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """[n] labels."""
        return self._ask("predict", X)

    @available_if(_has_posteriors)
    def predict_proba(self, X: Any) -> np.ndarray:
        """[n, K] posteriors."""
        return self._ask("posterior", X)

    def decision_function(self, X: Any) -> np.ndarray:
        """[n, K] scores; for two classes, [n] the second's less the first's."""
        scores = self._ask("scores", X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class _Features(base.TransformerMixin, Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` makes."""
        validation.check_is_fitted(self)
        known = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        names = list(known if input_features is None else input_features)
        if len(names) != len(known) or (
            hasattr(self, "feature_names_in_") and names != list(known)
        ):
            raise ValueError("input_features must be the names of the columns that were fitted.")
        return np.array(self._names(names), object)

    def _names(self, given: list[str]) -> list[str]:
        return self.fitted_.named(self.fitted_.model.output, given)


class TransformerEstimator(_Features):
    """What `Estimator` makes of a transformer."""

    def transform(self, X: Any) -> np.ndarray:
        """The new features."""
        return self._ask("transform", X)

    @available_if(lambda self: hasattr(self.model.final, "decode"))
    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that features stand for."""
        validation.check_is_fitted(self)
        return self.fitted_.decode(validation.check_array(X, ensure_all_finite=False))


class ClusterEstimator(base.ClusterMixin, _Features):
    """What `Estimator` makes of a quantizer. It has `cluster_centers_` and `labels_`."""

    def _learned(self, data: Data) -> Self:
        centers = final_state(self.fitted_.state).centers
        self.cluster_centers_, self.labels_ = centers, self.fitted_.predict(data)
        return self

    def _names(self, given: list[str]) -> list[str]:
        return [f"center{i}" for i in range(len(self.cluster_centers_))]

    def predict(self, X: Any) -> np.ndarray:
        """[n] the index of the nearest center."""
        return self._ask("predict", X)

    def transform(self, X: Any) -> np.ndarray:
        """[n, k] distances, not squared, to the centers."""
        return np.sqrt(self._ask("distances", X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the criterion W on these rows."""
        return -float(
            np.sum(self._ask("squared_error", X) * (1 if sample_weight is None else sample_weight))
        )
