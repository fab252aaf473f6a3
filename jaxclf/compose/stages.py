"""What holds for any model, whether it is bare or a pipeline that ends in its `final` stage."""

from typing import Any

import jax

from jaxclf.compose.pipeline import Pipeline, earlier_stages, final_state, through
from jaxclf.core import Batch, Column, Model, pure


def final_path(model: Any) -> str:
    """What comes before the names of the final stage's hyperparameters, in `replace`."""
    return (
        f"{model.names[-1]}.{final_path(model.stages[-1])}" if isinstance(model, Pipeline) else ""
    )


@pure
def final_batch(model: Any, state: Any, batch: Batch) -> Batch:
    """The rows as the final stage gets them."""
    for _, stage, fitted in earlier_stages(model, state):
        batch = through(stage, fitted, batch)
    return batch


def final_columns(model: Any, columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """The columns that the final stage gets."""
    for _, stage, _ in earlier_stages(model):
        columns = stage.output(columns)
    return columns


def with_final_state(model: Any, state: Any, final: Any) -> Any:
    """A state on the host, with that of the final stage replaced."""
    if not isinstance(model, Pipeline):
        return final
    last = with_final_state(model.stages[-1], state.stages[-1], final)
    return jax.device_get(model.state_of(*state.stages[:-1], last))


def trimmed(model: Any, state: Any) -> Any:
    """On the host, the state less the units that the final stage turned out not to need."""
    state = jax.device_get(state)
    if not hasattr(model.final, "trim"):
        return state
    return with_final_state(model, state, model.final.trim(final_state(state)))


def accepts(model: Any, column: Column) -> bool:
    """Whether a model can use a column of this kind."""
    if isinstance(model, Pipeline):
        columns = (column,)
        for stage in model.stages[:-1]:
            if not all(accepts(stage, each) for each in columns):
                return False
            columns = stage.output(columns)
        return all(accepts(model.stages[-1], each) for each in columns)
    if isinstance(getattr(model, "model", None), Model):  # it wraps that
        return accepts(model.model, column)
    return (model.takes_categories or not column.levels) and (
        model.takes_missing or not column.missing
    )


def merges(model: Any) -> bool:
    """Whether `resume` on further pieces gives the fit of the whole."""
    if not isinstance(model, Pipeline):
        return getattr(model, "merges", False)
    *earlier, last = model.stages
    unnoticed = {"origin", "units"} <= last.invariances
    return merges(last) and all(
        not getattr(stage, "learns", True) or (unnoticed and getattr(stage, "rescales", False))
        for stage in earlier
    )


def ignores_origin(model: Any) -> bool:
    """Whether its answers stay the same if the columns of numbers are moved."""
    if isinstance(model, Pipeline):
        acting = (stage for stage in model.stages if not getattr(stage, "keeps_numbers", False))
        return ignores_origin(next(acting, None))
    return "origin" in getattr(model, "invariances", ())
