"""The loops that turn `step` into `fit`: once, iterative, online, and from several starts."""

from .epochs import run_steps, scan_rows
from .history import History
from .iterative import Iterative, iterate, until_converged
from .network import Network
from .once import MomentModel, MomentState, OnePass
from .online import Online, shares_order
from .online_state import OnlineState, advance, later, row_by_row, stochastic
from .order import dealt
from .restarts import Restarted, each_restart, first_runs, over_runs
