"""The model base: hyperparameters with pure, jit-compiled methods."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from jax import Array

from jaxclf.backend import replaceable
from jaxclf.core.batch import Batch
from jaxclf.core.columns import Column
from jaxclf.core.hyperparameters import Hyperparameters
from jaxclf.core.purity import pure
from jaxclf.core.record import Record, is_ours
from jaxclf.core.status import Status

INVARIANT = frozenset({"origin", "scale", "units"})
"""The `invariances` of a model to which each column's origin and units are nothing."""

_PURE = {"init", "step", "end_pass", "finish", "fit", "resume", "predict", "scores", "posterior"}
_PURE |= {"training_priors", "transform", "mahalanobis", "distances"}
_PURE |= {"encode", "decode", "squared_error"}
_NO_CLAIMS = {"invariances": frozenset(), "rescales": False, "learns": True, "keeps_numbers": False}


class State(Record):
    """What a model has learned.

    Attributes:
        status: a `Status` code.
        culprit: the index of the class that made the fit fail, or -1.
        history: a `History`, if the model was asked for one.
        rough: for a factorization in float32, whether float64 might give another answer.
    """

    status: Array = dataclasses.field(default=Status.OK.code, kw_only=True)
    culprit: Array = dataclasses.field(default=np.int32(-1), kw_only=True)  # type: ignore[assignment]
    history: Any = dataclasses.field(default=None, kw_only=True)
    rough: Any = dataclasses.field(default=None, kw_only=True)


class Model(Hyperparameters):
    """An immutable pytree of hyperparameters with pure methods.

    A model takes one loop (`OnePass`, `Iterative` or `Online`) and one role
    (`Classifier`, `Probabilistic`, `Transformer`, `Quantizer` or `Projector`) as its bases,
    and writes `init`, `step`, and `predict` or `scores`. They are jit-compiled for it.

    Attributes:
        takes_missing: whether it copes with NaN in a column.
        takes_categories: whether it copes with columns of category codes.
        invariances: what it ignores, of "origin", a common "scale" and each column's "units".
            A user's subclass does not inherit them.
        is_random: whether its fit visits the rows in a random order.
        passes: the most passes that its loop makes over the data.
    """

    takes_missing: ClassVar[bool] = False
    takes_categories: ClassVar[bool] = False
    invariances: ClassVar[Any] = frozenset()
    is_random: ClassVar[Any] = False
    passes: ClassVar[Any] = 1

    def __init_subclass__(cls) -> None:
        _withdraw_claims(cls)
        super().__init_subclass__()
        _compile_methods(cls)

    def init(self, key: Array, batch: Batch) -> Any:
        """The state before any step: shapes and starting points."""
        raise NotImplementedError(f"{type(self).__name__} must define init.")

    def step(self, state: Any, batch: Batch) -> Any:
        """One update, from one row or many."""
        raise NotImplementedError(f"{type(self).__name__} must define step.")

    def finish(self, state: Any) -> Any:
        """Factorize, or take the best so far. `step` can go on afterwards."""
        return state

    def predict(self, state: Any, x: Array) -> Array:
        """Class indices, or a transformer's new features."""
        raise NotImplementedError(f"{type(self).__name__} must define predict.")

    def fit(self, key: Array, batch: Batch) -> Any:
        """`init`, the model's loop, then `finish`."""
        return plain_fit(self, key, batch)

    def resume(self, state: Any, batch: Batch) -> Any:
        """Run the loop again on new rows, from where a fit stopped."""
        return self.finish(self.loop(self.reopen(state, batch), batch))

    def reopen(self, state: Any, batch: Batch) -> Any:
        """Prepare a finished state for new rows."""
        return state

    def loop(self, state: Any, batch: Batch) -> Any:
        """Up to `passes` times: `step` on each of `batches`, then `end_pass`.

        It stops after a pass that leaves any status but `NOT_CONVERGED`.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a loop among its bases.")

    def batches(self, state: Any, batch: Batch) -> Iterator[Batch]:
        """What the loop's next pass hands to `step`, in order."""
        yield batch

    def end_pass(self, state: Any, batch: Batch) -> Any:
        """What the loop does between passes."""
        return state

    @property
    def final(self) -> "Model":
        """The model that answers `predict`: this one, or a pipeline's last stage."""
        return self

    def check(self, columns: tuple[Column, ...]) -> None:
        """Raise, before anything is compiled, if it cannot use these columns."""
        name = type(self).__name__
        for column in columns:
            if column.levels and not self.takes_categories:
                raise ValueError(
                    f"{name} cannot use the categories in column {column.name}. "
                    "Put OneHot before it in a Pipeline, or use NaiveBayes."
                )
            if column.missing and not self.takes_missing:
                raise ValueError(
                    f"{name} cannot use the missing value (NaN) in column {column.name}, "
                    f"{column.missing}. Put Impute before it in a Pipeline, or drop the row."
                )


@replaceable
def plain_fit(model: Model, key: Array, batch: Batch) -> Any:
    """The finished state after the model's loop."""
    return model.finish(model.loop(model.init(key, batch), batch))


def _withdraw_claims(cls: type) -> None:
    """What a class of the library claims of itself need not hold for a user's subclass."""

    def ours(name: str) -> bool:
        return is_ours(next((base for base in cls.__mro__ if name in vars(base)), Model))

    claims = _NO_CLAIMS | ({} if ours("scores") and ours("predict") else {"degree": None})
    for name, value in claims.items():
        if not is_ours(cls) and hasattr(cls, name) and ours(name):
            setattr(cls, name, value)


def _compile_methods(cls: type) -> None:
    for name in vars(cls).keys() & _PURE:
        setattr(cls, name, pure(vars(cls)[name]))


_compile_methods(Model)
