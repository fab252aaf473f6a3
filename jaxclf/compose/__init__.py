"""Models made of other models."""

from .column_mask import ColumnMask, MaskState
from .pipeline import Pipeline, final_state, through
from .stages import (
    accepts,
    final_batch,
    final_columns,
    final_path,
    ignores_origin,
    merges,
    trimmed,
    with_final_state,
)
