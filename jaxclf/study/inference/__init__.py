"""From held-out answers to estimates, intervals and tests."""

from .collection import Results
from .estimates import Estimate
from .ranks import LEVEL, holm, ranking
from .winner import Selected, selected
