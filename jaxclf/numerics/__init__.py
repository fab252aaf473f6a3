"""The algebra that families share: moments, Gaussians, axes, distances and solvers."""

from .axes import Projector, Scatter, is_wide, orthonormalized
from .codebooks import Quantizer, clusters_of, offset_sums
from .design import Design, linear_outputs, unscaled, with_bias
from .distances import (
    FEW_CELLS,
    distances_to,
    least_by_class,
    least_distances,
    lesser,
    nearest_center,
    nearest_rows,
    squared_distances,
)
from .draws import fold_in, pick, ranks, scramble, seed_of, uniform
from .gaussians import Linear, Quadratic, diagonal_distances, from_distances, shrink
from .moments import Form, Moments, Sums, class_sums, power_sums, squares, summarize, sums
from .optimizers import Optax
from .rounding import Rounding
from .spread import Seen, Spread, scale_with_new_spread
from .whitening import pseudo_inverse, whiten
