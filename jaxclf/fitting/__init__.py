"""`fit` and `Fitted`: the way between the host, with its labels, and the pure layer."""

from .checks import MOST_BYTES, as_class, as_key, host_batch, makes_codes, require_count
from .costs import CostTable, require_posteriors
from .fitted import Fitted, cause, require_fitted
from .float_types import as_float64, centered_on_host
from .front_door import fit
from .procedure import Procedure
