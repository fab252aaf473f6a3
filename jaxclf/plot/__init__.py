"""Pictures, on matplotlib: install the extra `plot`.

Each function draws on the `ax` it is given, or on a new figure, and returns the axes.
Class k of the sorted classes has `color(k)` everywhere.
"""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'jaxclf.plot needs matplotlib. In the clone, run: pip install ".[plot]"'
    ) from error

from jaxclf.plot.curves import calibration, cost_curve, roc
from jaxclf.plot.learning import history, line, pruning, separating_lines
from jaxclf.plot.results import comparison, confusion, contributions, sweep
from jaxclf.plot.space import decision_regions, densities, ellipses
from jaxclf.plot.style import color

__all__ = [
    "calibration",
    "color",
    "comparison",
    "confusion",
    "contributions",
    "cost_curve",
    "decision_regions",
    "densities",
    "ellipses",
    "history",
    "line",
    "pruning",
    "roc",
    "separating_lines",
    "sweep",
]
