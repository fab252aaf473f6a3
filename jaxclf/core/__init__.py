"""What every model is made of: batches, hyperparameters, roles, states and decisions."""

from .arithmetic import (
    at,
    diagonal,
    first_least,
    put,
    ratio,
    reciprocal,
    rows_of,
    safe_log,
    safe_sqrt,
    select,
)
from .batch import Batch, sum_over_rows
from .columns import Column, expand, numeric
from .decisions import Policy, charge, class_risk, mean_risk
from .hyperparameters import Hyperparameters, PerClass
from .model import INVARIANT, Model, State, plain_fit
from .purity import pure, style_of
from .record import KINDS, Real, Record, is_ours, kind_name, overrides
from .roles import Classifier, Coder, Probabilistic, Transformer
from .schedules import Annealed, Rate, Schedule, rate_at
from .status import Status, failed, first_of
