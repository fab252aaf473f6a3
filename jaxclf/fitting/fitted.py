"""The fitted model, which speaks the user's labels."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from jax.tree_util import Partial

from jaxclf.backend import cast_floats, data_precision, holds_float64
from jaxclf.compose import Pipeline, final_state, with_final_state
from jaxclf.core import Classifier, Coder, Column, Policy, Status, Transformer, failed, pure
from jaxclf.data import Data, Schema, Table, array_row
from jaxclf.fitting import checks, running
from jaxclf.fitting.costs import CostTable, require_posteriors
from jaxclf.fitting.evaluation import Evaluation
from jaxclf.fitting.float_types import needs_float64
from jaxclf.fitting.predicting import answered
from jaxclf.loops import Iterative
from jaxclf.numerics import Projector, Quantizer
from jaxclf.results.confusion import confusion_matrix
from jaxclf.results.history import History


def cause(status: Any, culprit: Any, classes: np.ndarray) -> str:
    """Why a fit failed, in the user's labels."""
    return Status(int(status)).cause(classes.tolist()[culprit] if culprit >= 0 else None)


@functools.cache
def _under(method: Callable[..., Any]) -> Callable[..., Any]:
    """A method of `Policy`, compiled to run in the precision of the state."""
    return pure(lambda given, state, x: method(*given, state, x))


@dataclass(frozen=True, repr=False, eq=False)
class Fitted:
    """A model and what it has learned, as NumPy arrays.

    Attributes:
        model: the model, with per-class values in the order of `classes`.
        state: its state.
        classes: the sorted labels; the columns of `posterior` follow them.
        schema: the training columns' names and levels.
        center: a point amid the training rows.
        earlier: the history before the last `update`.
        search: the sweep that chose the model, if one did.
    """

    model: Any
    state: Any
    classes: np.ndarray
    schema: Schema
    center: np.ndarray
    earlier: History | None = None
    search: Any = None

    @property
    def status(self) -> Status:
        """How the fit ended."""
        return Status(int(self.state.status))

    @property
    def final_state(self) -> Any:
        """The state; of a pipeline, that of its last stage."""
        return final_state(self.state)

    @property
    def history(self) -> History:
        """What a model with `history=True` noted at the start and after each pass."""
        if (kept := self.final_state.history) is None:
            raise ValueError(f"{self._name} kept no history. Rules that learn take history=True.")
        return History.of(kept, self.earlier)

    def with_weights(self, weights: np.ndarray, mask: np.ndarray | None = None) -> Self:
        """An online rule with other weights, and a mask on them, each as one flat vector."""
        state = self.final_state
        leaves, tree = jax.tree.leaves(state.weights), jax.tree.structure(state.weights)
        ends = np.cumsum([leaf.size for leaf in leaves])[:-1]

        def shaped(vector: np.ndarray) -> Any:
            parts = zip(np.split(vector, ends), leaves, strict=True)
            return jax.tree.unflatten(tree, [v.reshape(a.shape).astype(a.dtype) for v, a in parts])

        state = state.replace(
            weights=shaped(weights),
            mask=state.mask if mask is None else shaped(mask),
            average=None if state.average is None else shaped(weights),
            latest=None,
        )
        return dataclasses.replace(self, state=with_final_state(self.model, self.state, state))

    def predict(self, x: Any) -> np.ndarray:
        """Each row's label; for a transformer, its new features."""
        answer = self.apply(self.model.predict, x)
        return self.classes[answer] if isinstance(self.model.final, Classifier) else answer

    def posterior(self, x: Any, priors: Any = None) -> np.ndarray:
        """[n, K] probabilities of the classes, under new `priors` if they are given."""
        require_posteriors(self.model)
        return self._follow(Policy.posterior, CostTable.of(self.classes, None, priors), x)

    def decide(self, x: Any, costs: Any, priors: Any = None) -> np.ndarray:
        """[n] the index of each row's least risky action; `actions(costs)` has their names.

        Args:
            costs: `costs[true class, action]`: an array in the order of `classes`, a
                mapping from classes to rows, or a frame indexed by class.
            priors: new priors, as a sequence or by class name.
        """
        if priors is not None:
            require_posteriors(self.model)
        return self._follow(Policy.decide, CostTable.of(self.classes, costs, priors), x)

    def risk(self, x: Any, costs: Any, priors: Any = None) -> np.ndarray:
        """[n, D] the posterior risk of each action."""
        require_posteriors(self.model)
        cost_table = CostTable.of(self.classes, costs, priors)
        return self._follow(
            Policy.risk, dataclasses.replace(cost_table, costs=cost_table.losses), x
        )

    def actions(self, costs: Any) -> np.ndarray:
        """The actions' names. Those named after the classes come first, in class order."""
        return CostTable.of(self.classes, costs).actions

    def scores(self, x: Any) -> np.ndarray:
        """[n, K] a classifier's scores, of which the highest wins."""
        self.require_classifier()
        return self.apply(self.model.scores, x)

    def require_classifier(self) -> None:
        """Raise unless the model is one."""
        self._require(Classifier, "is not a classifier. End a Pipeline with one")

    def _follow(self, method: Callable[..., Any], cost_table: CostTable, x: Any) -> np.ndarray:
        self.require_classifier()
        return self.apply(Partial(_under(method), (cost_table.policy(self.model), self.model)), x)

    def transform(self, x: Any) -> np.ndarray:
        """The new features of each row."""
        if not hasattr(self.model.final, "transform"):
            raise TypeError(f"{self._name} makes no new features. Use predict.")
        return self.apply(self.model.transform, x)

    def encode(self, x: Any) -> np.ndarray:
        """Each row's code: the index of its nearest center, or its coordinates."""
        self._require(Coder, "has no codes")
        return self.apply(self.model.encode, x)

    def decode(self, codes: Any) -> np.ndarray:
        """[n, p] the rows that codes stand for, in the units of the data."""
        if not hasattr(self.model.final, "decode"):
            raise TypeError(f"{self._name} cannot be undone, so nothing can be decoded.")
        coder = self.encode if isinstance(self.model.final, Coder) else self.transform
        like, codes = coder(self.schema.decode(self.center[None])), np.asarray(codes)
        if codes.shape[1:] != like.shape[1:] or not codes.ndim or codes.dtype.kind not in "iuf":
            form = f"[rows, {like.shape[1]}] numbers" if like.ndim == 2 else "a list of indices"
            raise ValueError(f"{self._name}'s codes are {form}, not of shape {codes.shape}.")
        if like.ndim == 1:
            k = len(self.final_state.centers)
            if len(stray := np.setdiff1d(codes, np.arange(k))):
                raise ValueError(f"{self._name}'s codes run from 0 to {k - 1}, not {stray[0]}.")
        rows = self._answered(self.model.decode, codes.astype(like.dtype), len(self.center))
        return rows if self.schema.origin is None else rows + self.schema.origin

    def undone(self, rows: np.ndarray) -> np.ndarray:
        """Rows in the units of a pipeline's last stage, taken back to those of the data."""
        with data_precision():
            pipeline = isinstance(self.model, Pipeline)
            return np.asarray(self.model.undo(self.state, rows) if pipeline else rows)

    def named(self, making: Callable[..., Any], names: Any = None) -> list[Any]:
        """The names of the columns that a method such as `model.output` makes from the data's."""
        names = names or self.schema.names or range(len(self.center))
        levels = {
            name: list(each or ()) for name, each in zip(names, self.schema.levels, strict=True)
        }
        made = making(tuple(Column(name, len(each)) for name, each in levels.items()))
        spread = {name: iter(each) for name, each in levels.items() if each}
        return [
            f"{c.name}={next(spread[c.name])}" if c.name in spread and not c.levels else c.name
            for c in made
        ]

    def residual(self, x: Any) -> np.ndarray:
        """[n, p] what the codes lose: each row less its decoded code."""
        return self.rows(x) - self._answered(self.model.decode, self.encode(x), len(self.center))

    def squared_error(self, x: Any) -> np.ndarray:
        """[n] the squared length of that; in a pipeline, in the units of the last stage."""
        self._require(Coder, "has no codes")
        return self.apply(self.model.squared_error, x)

    def distances(self, x: Any) -> np.ndarray:
        """[n, k] squared distances to the centers of a codebook."""
        self._require(Quantizer, "has no codebook")
        return self.apply(self.model.distances, x)

    def _require(self, role: type, lack: str) -> None:
        if not isinstance(self.model.final, role):
            raise TypeError(f"{self._name} {lack}.")

    def evaluate(self, test: Data, costs: Any = None, priors: Any = None) -> Evaluation:
        """The error on labeled rows, with its interval and the confusion matrix.

        With `costs` the rows are decided under them. With `priors` each class counts by
        its prior, and posteriors are adjusted to them.
        """
        self.require_classifier()
        checks.require_labels(test)
        test = test.conform(self.schema, self.classes)
        cost_table = CostTable.of(self.classes, costs, priors)
        y, actions = checks.require_labels(test), self._follow(Policy.decide, cost_table, test)
        confusion = confusion_matrix(y, actions, test.weight, cost_table.losses.shape)
        cost_table.class_weights(
            confusion.sum(axis=1)
        )  # raises if a class with a prior has no rows
        return Evaluation(cost_table, confusion, test, actions)

    def update(self, data: Data) -> Self:
        """Go on learning from more rows. This object stays as it is."""
        checks.require_data(data)
        if checks.makes_codes(self.model) or not len(self.classes):
            data = data.unlabeled()
        data = data.conform(self.schema, self.classes, learn=True)
        checks.bind(self.model, data)
        state = running.resumed(self.model, self.state, data)
        if needs_float64(state):
            state = running.resumed(self.model, cast_floats(self.state, float), data)
        earlier = None if self.final_state.history is None else self.history
        updated = dataclasses.replace(self, state=state, earlier=earlier)
        return updated.checked(stream=True)

    @property
    def _name(self) -> str:
        return type(self.model.final).__name__

    def checked(self, stream: bool) -> Self:
        """Raise if the fit failed, unless more rows of a stream may yet mend it."""
        mendable = stream and self.status in (Status.TOO_FEW_ROWS, Status.SINGULAR)
        if not mendable:
            self.require_usable()
        if self.status == Status.NOT_CONVERGED and isinstance(self.model.final, Iterative):
            message = (
                f"{self._name} did not converge in {self.model.passes} steps. Raise max_steps."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        if self.status == Status.SEPARATED:
            warnings.warn(f"For {self._name}, {self.status.cause()}.", RuntimeWarning, stacklevel=3)
        return self

    def require_usable(self) -> None:
        """Raise if the fit failed, or a stream has too few rows so far."""
        if failed(self.state.status):
            why = cause(self.state.status, self.state.culprit, self.classes)
            raise ValueError(f"{self._name} could not be fitted: {why}.")

    def rows(self, x: Any) -> np.ndarray:
        """Users' rows, checked, as the float array that the pure layer takes."""
        if isinstance(x, Data):
            data = x.conform(self.schema)
            self.model.check(data.columns)
            return data.x
        rows = self.schema.encode(Table.of(x), array_row)
        self.model.check(self.schema.columns(rows, array_row))
        return rows

    def apply(self, method: Callable[[Any, Any], Any], x: Any) -> np.ndarray:
        """Run a pure `method(state, x)` on users' rows, in blocks of few sizes."""
        self.require_usable()
        table = None if isinstance(x, Data) else Table.of(x)
        rows = self.rows(x) if table is None else self.schema.encode(table, array_row)
        p = rows.shape[1]
        cells = p + len(self.classes) * (
            p + 4 if getattr(self.model.final, "degree", 0) == 2 else 4
        )
        if isinstance(final := self.model.final, Transformer):  # large answers cost page faults
            cells += 7 * (final.width(p) if isinstance(final, Projector) else p)

        @functools.cache
        def check() -> None:
            if table is not None:
                self.model.check(self.schema.columns(rows, array_row))

        return self._answered(method, rows, cells, check)

    def _answered(self, method: Callable[[Any, Any], Any], rows: np.ndarray, *more: Any) -> Any:
        """In the type of the data, also where the fit needed more digits."""
        if self.schema.dtype == np.float64 or not holds_float64(self.state):
            return answered(method, self.state, rows, *more)
        return cast_floats(
            answered(method, self.state, cast_floats(rows, float), *more), np.float32
        )

    def __repr__(self) -> str:
        return f"Fitted({self.model!r}, classes={self.classes.tolist()}, status={self.status.name})"


def require_fitted(fitted: Any) -> Fitted:
    """Refuse anything but a usable `Fitted`."""
    if not isinstance(fitted, Fitted):
        raise TypeError(f"Expected the result of jaxclf.fit, not {fitted!r}.")
    fitted.require_usable()
    return fitted
