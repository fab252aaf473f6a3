"""Pictures, on matplotlib: install the extra `plot`.

Each function draws on the `ax` it is given, or on a new figure, and returns the axes.
Class k of the sorted classes has `color(k)` everywhere.
"""

try:
    import matplotlib
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'jaxclf.plot needs matplotlib. In the clone, run: pip install ".[plot]"'
    ) from error

from jaxclf.plot.codebooks import choice_of_k, map_grid, prototypes, trajectories, u_matrix
from jaxclf.plot.components import (
    basis_images,
    component_images,
    convergence,
    principal_axes,
    reconstruction,
    spectrum,
)
from jaxclf.plot.curves import calibration, cost_curve, roc
from jaxclf.plot.learning import history, line, pruning, separating_lines
from jaxclf.plot.results import comparison, confusion, contributions, sweep
from jaxclf.plot.space import decision_regions, densities, ellipses
from jaxclf.plot.studies import critical_difference, curve, permutations
from jaxclf.plot.style import color

__all__ = [
    "basis_images",
    "calibration",
    "choice_of_k",
    "color",
    "comparison",
    "component_images",
    "confusion",
    "contributions",
    "convergence",
    "cost_curve",
    "critical_difference",
    "curve",
    "decision_regions",
    "densities",
    "ellipses",
    "history",
    "line",
    "map_grid",
    "permutations",
    "principal_axes",
    "prototypes",
    "pruning",
    "reconstruction",
    "roc",
    "separating_lines",
    "spectrum",
    "sweep",
    "trajectories",
    "u_matrix",
]
