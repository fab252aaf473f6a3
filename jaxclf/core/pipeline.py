"""Transformers followed by a last model, as one model."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.batch import Batch, Rescaling
from jaxclf.core.columns import Column
from jaxclf.core.control import row_wise
from jaxclf.core.draws import scramble
from jaxclf.core.loops.once import MomentModel
from jaxclf.core.model import Model, State, Transformer
from jaxclf.core.moments import Form, Moments
from jaxclf.core.status import failed


class PipelineState(State):
    """The states of the stages. `state["scale"]` is that of the stage so named."""

    names: tuple[str, ...]
    stages: tuple[Any, ...]

    def __getitem__(self, name: str) -> Any:
        return dict(zip(self.names, self.stages, strict=True))[name]


class Pipeline(Model):
    """Named stages, each fitted on the output of the one before.

    `init` fits all stages but the last; `step` and `resume` move only the last, though
    `resume` lets a scaler take up a column that had no spread.
    In a study every stage is fitted anew in each fold.

    >>> import jaxclf as jc
    >>> model = jc.Pipeline(scale=jc.Standardize(), rda=jc.RDA())
    >>> model.replace(**{"rda.shrinkage": 0.3})["rda"].shrinkage
    0.3
    """

    names: tuple[str, ...]
    stages: tuple[Any, ...]

    def __new__(cls, *unnamed: Any, **stages: Model) -> Self:
        if unnamed:
            raise TypeError("Name each stage, as in Pipeline(scale=Standardize(), lda=LDA()).")
        for name, stage in stages.items():
            if hasattr(stage, "inside"):  # a tuned stage tunes the whole, so that nothing leaks
                return stage.inside(name, lambda model, name=name: cls(**stages | {name: model}))
        return object.__new__(cls)

    def __init__(self, /, **stages: Model) -> None:
        if not stages:
            raise TypeError("A Pipeline needs at least one stage.")
        for position, (name, stage) in enumerate(stages.items(), 1):
            if not isinstance(stage, Model):
                raise TypeError(f"Stage {name!r} must be a model, such as LDA(), not {stage!r}.")
            if position < len(stages) and not isinstance(stage.final, Transformer):
                raise TypeError(f"Stage {name!r} is not a transformer, so it must come last.")
        vars(self).update(names=tuple(stages), stages=tuple(stages.values()))

    def hyperparameters(self) -> dict[str, Any]:
        return dict(zip(self.names, self.stages, strict=True))

    def __getitem__(self, name: str) -> Any:
        return self.hyperparameters()[name]

    @property
    def final(self) -> Model:
        return self.stages[-1].final

    @property
    def final_path(self) -> str:
        return f"{self.names[-1]}.{self.stages[-1].final_path}"

    def final_state(self, state: PipelineState) -> Any:
        return self.stages[-1].final_state(state.stages[-1])

    def final_batch(self, state: PipelineState, batch: Batch) -> Batch:
        return self.stages[-1].final_batch(state.stages[-1], self._after(state.stages[:-1], batch))

    def _after(self, states: Any, batch: Batch) -> Batch:
        """The rows after the first stages, which have these states."""
        for stage, fitted in zip(self.stages, states, strict=False):
            batch = _through(stage, fitted, batch)
        return batch

    def final_columns(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        for stage in self.stages[:-1]:
            columns = stage.output(columns)
        return self.stages[-1].final_columns(columns)

    def with_final_state(self, state: PipelineState, final: Any) -> PipelineState:
        last = self.stages[-1].with_final_state(state.stages[-1], final)
        return self._state(*state.stages[:-1], last)

    def trim(self, state: PipelineState) -> PipelineState:
        return state.replace(stages=(*state.stages[:-1], self.stages[-1].trim(state.stages[-1])))

    @property
    def passes(self) -> int:
        return self.stages[-1].passes

    @property
    def invariances(self) -> frozenset[str]:
        return self.stages[0].invariances

    @property
    def is_random(self) -> bool:
        return any(stage.is_random for stage in self.stages)

    @property
    def degree(self) -> int | None:
        affine = all(getattr(stage, "rescales", False) for stage in self.stages[:-1])
        return self.stages[-1].degree if affine else None

    def without_idle_scalers(self) -> Model:
        """The same rule, less the scalers at its start that the next stage would not notice."""
        first, *rest = self.stages
        if not rest:
            return first
        inner = Pipeline(**dict(zip(self.names[1:], rest, strict=True)))
        idle = getattr(first, "rescales", False) and {"origin", "units"} <= inner.invariances
        return inner.without_idle_scalers() if idle else self

    def collapses(self, batch: Batch) -> bool:
        """Whether its fit follows from the moments of these rows: all earlier stages are affine."""
        (*maps, last), rows = self.stages, Batch(np.zeros((1, len(batch.levels))))  # type: ignore[arg-type]
        if any(batch.levels) or not batch.complete or not isinstance(last, MomentModel | Pipeline):
            return False
        affine = all(getattr(stage, "maps_moments", False) for stage in maps)
        ends = (
            last.collapses(batch)
            if isinstance(last, Pipeline)
            else last.needs_only_moments and last.features(rows).x is rows.x
        )
        return affine and ends and len(batch.levels) <= (256 if last.form == "pooled" else 64)

    @property
    def form(self) -> Form:
        """The moments that such a pipeline needs."""
        return "pooled" if getattr(self.final, "form", "pooled") == "pooled" else "full"

    def features(self, batch: Batch) -> Batch:
        """The rows whose moments those are."""
        return batch

    def from_moments(self, moments: Moments, levels: tuple[int, ...]) -> PipelineState:
        """Its state, with each stage fitted on the moments that the one before it makes."""
        states = []
        for stage in self.stages[:-1]:
            states.append(stage.from_moments(moments, levels))
            moments = moments.mapped(functools.partial(stage.predict, states[-1]))
            levels = (0,) * moments.mean.shape[1]
        last = self.stages[-1]
        moments = moments.diagonal() if last.form == "diagonal" else moments
        return self._state(*states, last.from_moments(moments, levels))

    def accepts(self, column: Column) -> bool:
        columns = (column,)
        for stage in self.stages[:-1]:
            if not all(map(stage.accepts, columns)):
                return False
            columns = stage.output(columns)
        return all(map(self.stages[-1].accepts, columns))

    def check(self, columns: tuple[Column, ...]) -> None:
        for stage in self.stages[:-1]:
            stage.check(columns)
            columns = stage.output(columns)
        self.stages[-1].check(columns)

    def output(self, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        """The columns that a pipeline of transformers makes from the given ones."""
        for stage in self.stages:
            columns = stage.output(columns)
        return columns

    def init(self, key: Array, batch: Batch) -> PipelineState:
        states = []
        for position, stage in enumerate(self.stages[:-1]):
            bits = scramble(jax.random.key_data(key), jnp.uint32(position + 1))
            own_key = jax.random.wrap_key_data(bits, impl=jax.random.key_impl(key))
            states.append(stage.fit(own_key, batch))
            batch = _through(stage, states[-1], batch)
        return self._state(*states, self.stages[-1].init(key, batch))

    def _state(self, *stages: Any) -> PipelineState:
        status, culprit = stages[-1].status, stages[-1].culprit
        for state in reversed(stages[:-1]):
            status = jnp.where(failed(state.status), state.status, status)
            culprit = jnp.where(failed(state.status), state.culprit, culprit)
        marks = [state.rough for state in stages if state.rough is not None]
        rough = functools.reduce(jnp.logical_or, marks) if marks else None
        return PipelineState(self.names, stages, status=status, culprit=culprit, rough=rough)

    def _move_last(self, method: str, state: PipelineState, batch: Batch) -> PipelineState:
        batch = self._after(state.stages[:-1], batch)
        last = getattr(self.stages[-1], method)(state.stages[-1], batch)
        return self._state(*state.stages[:-1], last)

    def _ask_last(self, method: str, state: PipelineState, x: Array) -> Array:
        def ask(rows: Array) -> Array:
            for stage, fitted in zip(self.stages[:-1], state.stages, strict=False):
                rows = stage.predict(fitted, rows)
            return getattr(self.stages[-1], method)(state.stages[-1], rows)

        return row_wise(ask, x)

    def step(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("step", state, batch)

    def end_pass(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("end_pass", state, batch)

    def reopen(self, state: PipelineState, batch: Batch) -> PipelineState:
        earlier, batch = self._woken(self.stages[:-1], state, batch)
        return self._state(*earlier, self.stages[-1].reopen(state.stages[-1], batch))

    def woken(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._state(*self._woken(self.stages, state, batch)[0])

    @staticmethod
    def _woken(stages: Any, state: PipelineState, batch: Batch) -> tuple[list[Any], Batch]:
        states = []
        for stage, fitted in zip(stages, state.stages, strict=False):
            states.append(stage.woken(fitted, batch))
            batch = _through(stage, states[-1], batch)
        return states, batch

    @property
    def merges(self) -> bool:
        *earlier, last = self.stages
        unnoticed = {"origin", "units"} <= last.invariances
        idle = (
            not getattr(stage, "learns", True) or (unnoticed and getattr(stage, "rescales", False))
            for stage in earlier
        )
        return last.merges and all(idle)

    def in_turn(self, fit: Callable[[Model, Callable[[Batch], Batch]], Any]) -> PipelineState:
        """Its state, if `fit(stage, through)` fits a stage on rows that it takes `through`."""
        states: list[Any] = []
        for stage in self.stages:
            states.append(fit(stage, functools.partial(self._after, tuple(states))))
        return self._state(*states)

    def loop(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("loop", state, batch)

    def batches(self, state: PipelineState, batch: Batch) -> Iterator[Batch]:
        return self.stages[-1].batches(state.stages[-1], batch)

    def finish(self, state: PipelineState) -> PipelineState:
        return self._state(*state.stages[:-1], self.stages[-1].finish(state.stages[-1]))

    def predict(self, state: PipelineState, x: Array) -> Array:
        return self._ask_last("predict", state, x)

    def scores(self, state: PipelineState, x: Array) -> Array:
        """The last stage's scores."""
        return self._ask_last("scores", state, x)

    def posterior(self, state: PipelineState, x: Array) -> Array:
        """The last stage's posteriors."""
        return self._ask_last("posterior", state, x)

    def training_priors(self, state: PipelineState) -> Array:
        """The last stage's priors."""
        return self.stages[-1].training_priors(state.stages[-1])

    def mahalanobis(self, state: PipelineState, x: Array) -> Array:
        """The last stage's distances."""
        return self._ask_last("mahalanobis", state, x)

    def transform(self, state: PipelineState, x: Array) -> Array:
        """The last stage's new features."""
        return self._ask_last("transform", state, x)

    def distances(self, state: PipelineState, x: Array) -> Array:
        """The squared distances to the last stage's codebook, in its units."""
        return self._ask_last("distances", state, x)

    def squared_error(self, state: PipelineState, x: Array) -> Array:
        """What the last stage's codes lose, in its units."""
        return self._ask_last("squared_error", state, x)

    def encode(self, state: PipelineState, x: Array) -> Array:
        """The last stage's codes."""
        return self._ask_last("encode", state, x)

    def decode(self, state: PipelineState, codes: Array) -> Array:
        """The rows that codes stand for, taken back through all the stages."""
        return self.undo(state, self.final.decode(self.final_state(state), codes))  # type: ignore[attr-defined]

    def undo(self, state: PipelineState, x: Array) -> Array:
        x = self.stages[-1].undo(state.stages[-1], x)
        for name in reversed(self.names[:-1]):
            if not hasattr(self[name], "decode"):
                raise TypeError(f"Stage {name!r} cannot be undone, so nothing can be decoded.")
            x = self[name].decode(state[name], x)
        return x


def _through(stage: Any, state: Any, batch: Batch) -> Batch:
    columns = stage.output(tuple(Column("", count) for count in batch.levels))
    levels = tuple(column.levels for column in columns)
    made = batch.replace(x=stage.predict(state, batch.x), levels=levels)
    if batch.complete and getattr(stage, "rescales", False):
        return made.replace(complete=True, source=Rescaling.of(batch.x, *stage.affine(state)))
    return made
