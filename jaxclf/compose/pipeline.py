"""Transformers followed by a last model, as one model."""

import functools
from collections.abc import Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.backend import replaceable, row_wise
from jaxclf.core import Batch, Column, Model, State, Transformer, failed, pure
from jaxclf.numerics import scramble


class PipelineState(State):
    """The states of the stages. `state["scale"]` is that of the stage so named."""

    names: tuple[str, ...]
    stages: tuple[Any, ...]

    def __getitem__(self, name: str) -> Any:
        return dict(zip(self.names, self.stages, strict=True))[name]


def _of_last(method: str) -> Any:
    """The last stage's method of that name, on the rows that the earlier stages make."""

    def answer(self: "Pipeline", state: PipelineState, x: Array) -> Array:
        def of(rows: Array) -> Array:
            for stage, fitted in zip(self.stages[:-1], state.stages, strict=False):
                rows = stage.predict(fitted, rows)
            return getattr(self.stages[-1], method)(state.stages[-1], rows)

        return row_wise(of, x)

    return answer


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
        """That of the last stage's scores, if only scalers come before it."""
        affine = all(getattr(stage, "rescales", False) for stage in self.stages[:-1])
        return getattr(self.stages[-1], "degree", None) if affine else None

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
            batch = through(stage, states[-1], batch)
        return self.state_of(*states, self.stages[-1].init(key, batch))

    def state_of(self, *stages: Any) -> PipelineState:
        """The state whose stages have these."""
        status, culprit = stages[-1].status, stages[-1].culprit
        for state in reversed(stages[:-1]):
            status = jnp.where(failed(state.status), state.status, status)
            culprit = jnp.where(failed(state.status), state.culprit, culprit)
        marks = [state.rough for state in stages if state.rough is not None]
        rough = functools.reduce(jnp.logical_or, marks) if marks else None
        return PipelineState(self.names, stages, status=status, culprit=culprit, rough=rough)

    def _move_last(self, method: str, state: PipelineState, batch: Batch) -> PipelineState:
        for stage, fitted in zip(self.stages[:-1], state.stages, strict=False):
            batch = through(stage, fitted, batch)
        last = getattr(self.stages[-1], method)(state.stages[-1], batch)
        return self.state_of(*state.stages[:-1], last)

    def step(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("step", state, batch)

    def end_pass(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("end_pass", state, batch)

    def reopen(self, state: PipelineState, batch: Batch) -> PipelineState:
        earlier, batch = _with_new_spread(self.stages[:-1], state, batch)
        return self.state_of(*earlier, self.stages[-1].reopen(state.stages[-1], batch))

    def with_new_spread(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self.state_of(*_with_new_spread(self.stages, state, batch)[0])

    def loop(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("loop", state, batch)

    def batches(self, state: PipelineState, batch: Batch) -> Iterator[Batch]:
        return self.stages[-1].batches(state.stages[-1], batch)

    def finish(self, state: PipelineState) -> PipelineState:
        return self.state_of(*state.stages[:-1], self.stages[-1].finish(state.stages[-1]))

    def training_priors(self, state: PipelineState) -> Array:
        """The last stage's priors."""
        return self.stages[-1].training_priors(state.stages[-1])

    def decode(self, state: PipelineState, codes: Array) -> Array:
        """The rows that codes stand for, taken back through all the stages."""
        return self.undo(state, self.final.decode(final_state(state), codes))  # type: ignore[attr-defined]

    @pure
    def undo(self, state: PipelineState, x: Array) -> Array:
        """Rows in the units of the last stage, taken back to what they were."""
        for name, stage, fitted in reversed(earlier_stages(self, state)):
            if not hasattr(stage, "decode"):
                raise TypeError(f"Stage {name!r} cannot be undone, so nothing can be decoded.")
            x = stage.decode(fitted, x)
        return x

    predict, scores, posterior = map(_of_last, ("predict", "scores", "posterior"))
    transform, encode, squared_error = map(_of_last, ("transform", "encode", "squared_error"))
    distances, mahalanobis = map(_of_last, ("distances", "mahalanobis"))


@replaceable
def through(stage: Any, state: Any, batch: Batch) -> Batch:
    """The batch that a fitted transformer makes."""
    columns = stage.output(tuple(Column("", count) for count in batch.levels))
    return batch.replace(x=stage.predict(state, batch.x), levels=[each.levels for each in columns])


def _with_new_spread(stages: Any, state: PipelineState, batch: Batch) -> tuple[list[Any], Batch]:
    states = []
    for stage, fitted in zip(stages, state.stages, strict=False):
        states.append(stage.with_new_spread(fitted, batch))
        batch = through(stage, states[-1], batch)
    return states, batch


def earlier_stages(model: Any, state: Any = None) -> list[tuple[str, Any, Any]]:
    """The name, model and state of each stage before the `final` one. A bare model has none."""
    if not isinstance(model, Pipeline):
        return []
    states = state.stages if state else [None] * len(model.stages)
    *earlier, (_, last, its_state) = zip(model.names, model.stages, states, strict=True)
    return earlier + earlier_stages(last, its_state)


def final_state(state: Any) -> Any:
    """The state of a model's `final` stage."""
    return final_state(state.stages[-1]) if isinstance(state, PipelineState) else state
