"""`fit`, and the fitted model that speaks the user's labels."""

import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np

from jaxclf.core.loops.iterative import Iterative
from jaxclf.core.model import Classifier, Model, Probabilistic
from jaxclf.core.precision import data_precision
from jaxclf.core.status import Status, failed
from jaxclf.core.threads import in_threads, workers
from jaxclf.fitting import checks
from jaxclf.fitting.cells import array_row
from jaxclf.fitting.data import Data
from jaxclf.fitting.evaluation import Evaluation, confusion_matrix
from jaxclf.fitting.schema import Schema, Table

_BLOCK_CELLS = 2**19  # a block's rows and its scratch space then stay in the cache


def cause(status: Any, culprit: Any, classes: np.ndarray) -> str:
    """Why a fit failed, in the user's labels."""
    return Status(int(status)).cause(classes.tolist()[culprit] if culprit >= 0 else None)


@dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """A model and what it has learned, as NumPy arrays.

    Attributes:
        model: the model, with per-class values in the order of `classes`.
        state: its state.
        classes: the sorted labels; the columns of `posterior` follow them.
        schema: the training columns' names and levels.
    """

    model: Any
    state: Any
    classes: np.ndarray
    schema: Schema

    @property
    def status(self) -> Status:
        """How the fit ended."""
        return Status(int(self.state.status))

    def predict(self, x: Any) -> np.ndarray:
        """Each row's label; for a transformer, its new features."""
        answer = self._apply(self.model.predict, x)
        return self.classes[answer] if isinstance(self.model.final, Classifier) else answer

    def posterior(self, x: Any) -> np.ndarray:
        """[n, K] probabilities of the classes."""
        if not isinstance(self.model.final, Probabilistic):
            raise TypeError(f"{self._name} has no posteriors. Use Logistic, or a Bayes classifier.")
        return self._apply(self.model.posterior, x)

    def transform(self, x: Any) -> np.ndarray:
        """The new features of each row."""
        if not hasattr(self.model.final, "transform"):
            raise TypeError(f"{self._name} makes no new features. Use predict.")
        return self._apply(self.model.transform, x)

    def evaluate(self, test: Data) -> Evaluation:
        """The error on labeled rows, with its interval and the confusion matrix."""
        if not isinstance(self.model.final, Classifier):
            raise TypeError(f"{self._name} is not a classifier, so it has no error rate.")
        checks.require_labels(test)
        test = test.conform(self.schema, self.classes)
        predicted, k = self._apply(self.model.predict, test), len(self.classes)
        y = checks.require_labels(test)
        return Evaluation(self.classes, confusion_matrix(y, predicted, test.weight, k))

    def update(self, data: Data) -> Self:
        """Go on learning from more rows. This object stays as it is."""
        checks.require_data(data)
        data = data.conform(self.schema, self.classes if len(self.classes) else None, learn=True)
        checks.bind(self.model, data)
        with data_precision():
            state = self.model.resume(self.state, checks.training_batch(data))
        return dataclasses.replace(self, state=jax.device_get(state))._checked(stream=True)

    @property
    def _name(self) -> str:
        return type(self.model.final).__name__

    def _checked(self, stream: bool) -> Self:
        """Raise if the fit failed, unless more rows of a stream may yet mend it."""
        mendable = stream and self.status in (Status.TOO_FEW_ROWS, Status.SINGULAR)
        if not mendable:
            self._require_usable()
        if self.status == Status.NOT_CONVERGED and isinstance(self.model.final, Iterative):
            message = (
                f"{self._name} did not converge in {self.model.passes} steps. Raise max_steps."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return self

    def _require_usable(self) -> None:
        if failed(self.state.status):
            why = cause(self.state.status, self.state.culprit, self.classes)
            raise ValueError(f"{self._name} could not be fitted: {why}.")

    def _encode(self, x: Any) -> np.ndarray:
        if isinstance(x, Data):
            data = x.conform(self.schema)
            self.model.check(data.columns)
            return data.x
        rows = self.schema.encode(Table.of(x), array_row)
        self.model.check(self.schema.columns(rows, array_row))
        return rows

    def _apply(self, method: Callable[[Any, Any], Any], x: Any) -> np.ndarray:
        """Run a method on blocks of rows, of few sizes so that few programs compile."""
        self._require_usable()
        rows = self._encode(x)
        n, p = rows.shape
        size = 1 << max(4, (min(n, _BLOCK_CELLS // p) - 1).bit_length())
        with data_precision():
            state = jax.device_put(self.state) if n > size else self.state

        def run(start: int) -> np.ndarray:
            block = rows[start : start + size]
            padded = np.pad(block, ((0, size - len(block)), (0, 0))) if len(block) < size else block
            return np.asarray(method(state, padded))[: len(block)]

        return np.concatenate(list(in_threads(run, range(0, max(n, 1), size), workers())))

    def __repr__(self) -> str:
        return f"Fitted({self.model!r}, classes={self.classes.tolist()}, status={self.status.name})"


def fit(model: Model, data: Data, key: checks.Key = 0) -> Fitted:
    """Fit a model to data.

    Raises:
        ValueError: if the model cannot use the data, or the fit fails. Data that declare
            their classes start a stream, which raises at `predict` while it has too few rows.
    """
    model, bits = checks.bind(model, data), checks.key_bits(key)
    if isinstance(model.final, Classifier) and not data.declares_classes:
        checks.require_two_classes(data)
    with data_precision():
        state = jax.device_get(model.fit(checks.as_key(bits), checks.training_batch(data)))
    return Fitted(model, state, data.classes, data.schema)._checked(data.declares_classes)
