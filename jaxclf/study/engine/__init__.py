"""The batching engine, which runs a study's fits in chunks on all the cores or devices."""

from .engine import Engine, own_checkpoint
from .grouping import shape_of
from .jobs import Chunk, Job, rows_at
from .program import Scorer
from .sklearn_models import SklearnModel, is_sklearn
