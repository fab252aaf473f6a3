"""The model base: hyperparameters with pure, jit-compiled methods."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar

import jax
import numpy as np
from jax import Array

from jaxclf.core.arithmetic import first_least
from jaxclf.core.batch import Batch
from jaxclf.core.columns import Column
from jaxclf.core.compiling import Style
from jaxclf.core.control import row_wise
from jaxclf.core.purity import compile_methods
from jaxclf.core.record import Record, is_ours
from jaxclf.core.settings import Settings
from jaxclf.core.status import Status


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


class Model(Settings):
    """An immutable pytree of hyperparameters with pure methods.

    A model takes one loop (`OnePass`, `Iterative` or `Online`) and one role
    (`Classifier`, `Probabilistic`, `Transformer`, `Quantizer` or `Projector`) as its bases,
    and writes `init`, `step`, and `predict` or `scores`. They are jit-compiled for it.
    A user's subclass does not inherit `size`, `invariances`, `rescales` or `maps_moments`, nor
    `degree` if it has its own scores. It declares those that still hold.

    Attributes:
        takes_missing: whether it copes with NaN in a column.
        takes_categories: whether it copes with columns of category codes.
        size: the name of a whole number that is a capacity, of which the leaf `active`
            says how many units are in use. A study then runs a range of it in one program.
    """

    takes_missing: ClassVar[bool] = False
    takes_categories: ClassVar[bool] = False
    size: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        _withdraw_promises(cls)
        super().__init_subclass__()
        compile_methods(cls)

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
        return self.finish(self.loop(self.init(key, batch), batch))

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

    @property
    def merges(self) -> bool:
        """Whether `resume` on further pieces gives the fit of the whole."""
        return False

    def woken(self, state: Any, batch: Batch) -> Any:
        """As an earlier stage of a pipeline, its state once columns that had no spread get some."""
        return state

    @property
    def passes(self) -> int:
        """The most passes that the loop makes over the data."""
        return 1

    def batches(self, state: Any, batch: Batch) -> Iterator[Batch]:
        """What the loop's next pass hands to `step`, in order."""
        yield batch

    def end_pass(self, state: Any, batch: Batch) -> Any:
        """What the loop does between passes."""
        return state

    def observe(self, state: Any, batch: Batch) -> dict[str, Any]:
        """An entry for the history."""
        return {}

    def inherits(self, base: type, *names: str) -> bool:
        """Whether these methods are still the base's, so that a fast path may stand for them."""
        return all(getattr(type(self), name) is getattr(base, name) for name in names)

    def in_use(self, units: int) -> Array:
        """Marks on the first `active` of so many units; by default on all."""
        active = self.fields().get("active")
        if active is None:
            return np.ones(units, bool)  # type: ignore[return-value]
        return np.arange(units, dtype=active.dtype) < active

    def trim(self, state: Any) -> Any:
        """On the host, the state less the units that turned out not to be needed."""
        return state

    @property
    def least_rows(self) -> int:
        """The distinct rows that it needs in order to use all its units."""
        return 0

    @property
    def final(self) -> "Model":
        """The model that answers `predict`: this one, or a pipeline's last stage."""
        return self

    @property
    def final_path(self) -> str:
        """What comes before the names of that model's hyperparameters, in `replace`."""
        return ""

    def final_state(self, state: Any) -> Any:
        """That model's state."""
        return state

    def final_batch(self, state: Any, batch: Batch) -> Batch:
        """The rows as that model gets them."""
        return batch

    def final_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """Their columns."""
        return columns

    def undo(self, state: Any, x: Array) -> Array:
        """Such rows, taken back to what they were."""
        return x

    def with_final_state(self, state: Any, final: Any) -> Any:
        """The state, with that model's replaced."""
        return final

    @property
    def is_random(self) -> bool:
        """Whether its fit visits the rows in a random order."""
        return False

    @property
    def degree(self) -> int | None:
        """1 if its scores are linear in x, 2 if they are quadratic, and else None."""
        return None

    @property
    def independent_runs(self) -> int:
        """How many a fit has. With several, it has `some_runs` and `from_runs`."""
        return 1

    @property
    def compile_style(self) -> Style:
        """What its fit is like, for the compiler."""
        return "products" if self.degree == 1 else "usual"

    @property
    def effort(self) -> int:
        """Its hidden units, if it has any. A study starts the fits with the most first."""
        return 0

    @property
    def shares_order(self) -> bool:
        """Whether fits with one key and 0/1 weights visit the rows in one order."""
        return False

    @property
    def invariances(self) -> frozenset[str]:
        """What it ignores, of "origin", a common "scale" and each column's "units"."""
        return frozenset()

    def accepts(self, column: Column) -> bool:
        """Whether it can use a column of this kind."""
        return bool(
            (self.takes_categories or not column.levels)
            and (self.takes_missing or not column.missing)
        )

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


def _withdraw_promises(cls: type) -> None:
    """Short cuts rest on what the library's classes declare, which a user's may not live up to."""

    def ours(name: str) -> bool:
        return is_ours(next((base for base in cls.__mro__ if name in vars(base)), Model))

    blank: dict[str, Any] = {"size": None, "invariances": frozenset()}
    blank |= {"rescales": False, "maps_moments": False, "learns": True, "keeps_numbers": False}
    if not (ours("scores") and ours("predict")):
        blank["degree"] = None
    for name, value in blank.items():
        if not is_ours(cls) and hasattr(cls, name) and ours(name):
            setattr(cls, name, value)


compile_methods(Model)


class Classifier(Model):
    """A model that predicts the class with the highest score."""

    def scores(self, state: Any, x: Array) -> Array:
        """[n, K] scores; -∞ for a class that the fit has not seen."""
        raise NotImplementedError(f"{type(self).__name__} must define scores or predict.")

    def predict(self, state: Any, x: Array) -> Array:
        """[n] class indices. Ties go to the first class."""
        return row_wise(lambda rows: first_least(-self.scores(state, rows).T), x)


class Probabilistic(Classifier):
    """A classifier whose scores are log posteriors, up to a constant in each row."""

    def posterior(self, state: Any, x: Array) -> Array:
        """[n, K] probabilities of the classes."""
        return row_wise(lambda rows: jax.nn.softmax(self.scores(state, rows), axis=1), x)

    def training_priors(self, state: Any) -> Array:
        """[K] the priors that its posteriors assume, which new priors replace."""
        raise NotImplementedError(f"{type(self).__name__} must define training_priors.")


class Coder(Model):
    """A model that replaces each row by a shorter code, from which it can be rebuilt."""

    def encode(self, state: Any, x: Array) -> Array:
        """Each row's code."""
        return self.predict(state, x)

    def decode(self, state: Any, codes: Array) -> Array:
        """[n, p] the rows that codes stand for."""
        raise NotImplementedError(f"{type(self).__name__} must define decode.")

    def squared_error(self, state: Any, x: Array) -> Array:
        """[n] the squared distance from each row to what its code stands for."""
        return ((x - self.decode(state, self.encode(state, x))) ** 2).sum(axis=1)


class Transformer(Model):
    """A model whose `predict` gives new features.

    Attributes:
        rescales: whether it only moves each column's origin and changes its units. It
            then has `affine(state)`, which gives the origin and scale of (x - origin) · scale.
        maps_moments: whether it is an affine map that `from_moments(moments, levels)` can fit.
        learns: whether its map depends on the rows that it was fitted on.
        keeps_numbers: whether it passes the numbers that it gets through as they are.
    """

    rescales: ClassVar[bool] = False
    maps_moments: ClassVar[bool] = False
    learns: ClassVar[bool] = True
    keeps_numbers: ClassVar[bool] = False

    def transform(self, state: Any, x: Array) -> Array:
        """The new features; the same as `predict`."""
        return self.predict(state, x)

    def output(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """The columns that it makes from the given ones."""
        return columns
