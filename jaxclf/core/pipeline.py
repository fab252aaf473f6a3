"""Transformers followed by a last model, as one model."""

from collections.abc import Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxclf.core.batch import Batch, Rescaling
from jaxclf.core.columns import Column
from jaxclf.core.draws import scramble
from jaxclf.core.model import Model, State, Transformer
from jaxclf.core.status import failed


class PipelineState(State):
    """The states of the stages. `state["scale"]` is that of the stage so named."""

    names: tuple[str, ...]
    stages: tuple[Any, ...]

    def __getitem__(self, name: str) -> Any:
        return dict(zip(self.names, self.stages, strict=True))[name]


class Pipeline(Model):
    """Named stages, each fitted on the output of the one before.

    `init` fits all stages but the last; `step` and `resume` move only the last.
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

    def final_state(self, state: PipelineState) -> Any:
        return self.stages[-1].final_state(state.stages[-1])

    def final_batch(self, state: PipelineState, batch: Batch) -> Batch:
        for stage, fitted in zip(self.stages[:-1], state.stages, strict=False):
            batch = _through(stage, fitted, batch)
        return self.stages[-1].final_batch(state.stages[-1], batch)

    def with_final_state(self, state: PipelineState, final: Any) -> PipelineState:
        last = self.stages[-1].with_final_state(state.stages[-1], final)
        return self._state(*state.stages[:-1], last)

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
        return PipelineState(self.names, stages, status=status, culprit=culprit)

    def _move_last(self, method: str, state: PipelineState, batch: Batch) -> PipelineState:
        for stage, fitted in zip(self.stages[:-1], state.stages, strict=False):
            batch = _through(stage, fitted, batch)
        last = getattr(self.stages[-1], method)(state.stages[-1], batch)
        return self._state(*state.stages[:-1], last)

    def _ask_last(self, method: str, state: PipelineState, x: Array) -> Array:
        for stage, fitted in zip(self.stages[:-1], state.stages, strict=False):
            x = stage.predict(fitted, x)
        return getattr(self.stages[-1], method)(state.stages[-1], x)

    def step(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("step", state, batch)

    def end_pass(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("end_pass", state, batch)

    def reopen(self, state: PipelineState, batch: Batch) -> PipelineState:
        return self._move_last("reopen", state, batch)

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


def _through(stage: Any, state: Any, batch: Batch) -> Batch:
    columns = stage.output(tuple(Column("", count) for count in batch.levels))
    levels = tuple(column.levels for column in columns)
    made = batch.replace(x=stage.predict(state, batch.x), levels=levels)
    if batch.complete and getattr(stage, "rescales", False):
        return made.replace(complete=True, source=Rescaling.of(batch.x, *stage.affine(state)))
    return made
