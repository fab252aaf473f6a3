"""What is measured on each fit, and how it is added up."""

from .host_scores import Answered, RocArea
from .measures import COST, ERROR, SQUARED_ERROR, Measure, measure_of
from .pooling import Pools, under_priors
from .scorers import Codes, Decisions, HeldOut, Reconstruction, Totals
from .tallies import Failures, Table
