"""The table of the short cuts. `benchmarks/shortcuts.py` measures their gains."""

import functools
import pkgutil
from typing import Any, NamedTuple

from jaxclf.backend import on_cpu
from jaxclf.core import overrides


class Shortcut(NamedTuple):
    """Another road to the answers of some `replaceable` functions.

    Attributes:
        serves: which work, and when.
        gain: the plain path's time over its own, on the benchmark's row where that is most.
        roads: for each such function, the one in `fast/` that gives its answer, or else None.
        bypasses: methods that it does not call, of the model that is those functions' first
            argument. It stands aside if a user's class defines any of them.
    """

    name: str
    serves: str
    gain: float
    roads: dict[str, str]
    bypasses: tuple[str, ...] = ()
    cpu_only: bool = False

    def allows(self, model: Any) -> bool:
        """Whether no user's class has a method of its own that this would pass over."""
        parts = (model, *getattr(model, "stages", ()), model.final) if self.bypasses else ()
        return not any(overrides(part, *self.bypasses) for part in parts)

    def attempt(self, function: str, *arguments: Any) -> Any:
        """The function's answer by this road, or None if it does not apply."""
        usable = (on_cpu() or not self.cpu_only) and self.allows(arguments[0])
        return _road(self.roads[function])(*arguments) if usable else None


@functools.cache
def _road(name: str) -> Any:
    return pkgutil.resolve_name(f"jaxclf.fast.{name}")


@functools.cache
def replacing(function: str) -> list[Shortcut]:
    """The short cuts for a function, in the order in which they are tried."""
    return [each for each in SHORTCUTS if function in each.roads]


_FIT = "init", "step", "loop", "fit"
_RATE = "rate", "default_rate"

# fmt: off
SHORTCUTS = [
    # Studies
    Shortcut("leave one out", "unshrunk LDA and QDA, if each split leaves out one row", 3.0,
             {"runner_for": "leave_one_out:by_updating"}, (*_FIT, "finish", "scores", "predict")),
    Shortcut("shared sums", "studies of models of moments, also behind Standardize and PCA", 4.0,
             {"runner_for": "shared_sums:by_shared_sums"}, (*_FIT, "features")),
    Shortcut("idle scalers", "studies of a scaler before a model that ignores units", 11,
             {"equivalent_models": "equivalent_models:without_idle_scalers"}),
    Shortcut("one capacity", "studies of a range of k or components, as one program", 2.7,
             {"alike_models": "equivalent_models:at_one_capacity"}),
    Shortcut("shared rows", "linear rules behind a scaler, and Logistic, without gaps", 2.6,
             {"through": "shared_rows:behind_a_scaler", "iterate": "shared_rows:for_all_steps"}),
    # Online rules that take one row at a time
    Shortcut("lanes", "Perceptron and Adaline, if the fits of a vmap visit the same rows", 3.0,
             {"run_steps": "lanes:steps_in_lanes"}, (*_RATE, "step", "correction")),
    Shortcut("rule alone", "any step that is @stochastic", 7.3,
             {"run_steps": "online:steps_in_one_loop"}, _RATE),
    Shortcut("fused scan", "those, and transfers, if a step calls none of XLA's libraries", 9.3,
             {"scan_rows": "online:fused"}, cpu_only=True),
    Shortcut("running sum", "Sanger", 4.9, {"lower_product": "online:running_sum"}),
    # Restarts
    Shortcut("runs to their ends", "restarts without a history", 4.0,
             {"iterate": "restarts:each_to_its_end"}, ("step", "measure", "with_runs")),
    Shortcut("fits in turn", "restarts under vmap, from 256 rows", 1.8,
             {"plain_fit": "restarts:one_fit_at_a_time"}, cpu_only=True),
    Shortcut("runs on all cores", "the restarts of one fit, if there is enough to do", 1.4,
             {"fitted_state": "restarts:dealt_to_the_cores"}, (*_FIT, "with_runs"), cpu_only=True),
    # Tables of a million cells or more
    Shortcut("fit in blocks", "fits of models of moments", 1.6,
             {"fitted_state": "long_fits:fit_by_sums"}, (*_FIT, "features")),
    Shortcut("answers in place", "all predictions", 2.1,
             {"block_answers": "long_predictions:answers_in_place"}, cpu_only=True),
    Shortcut("finite rows", "the pure layer, outside any transform", 1.6,
             {"with_promises": "long_fits:found_complete"}, cpu_only=True),
    Shortcut("sums in tiles", "moments in the pure layer", 2.7,
             {"power_sums": "sums:sums_in_tiles"}, cpu_only=True),
    Shortcut("rows in tiles", "predictions in the pure layer", 4.7,
             {"row_wise": "sums:rows_in_tiles"}, cpu_only=True),
    Shortcut("float32 Hessian", "Logistic, with weights of 0 and 1", 1.7,
             {"loss_hessian": "shared_rows:hessian_in_float32"}, cpu_only=True),
    # Algebra
    Shortcut("ranges in tiles", "the columns' ranges, from 8192 cells", 2.9,
             {"column_ranges": "sums:ranges_in_tiles"}, cpu_only=True),
    Shortcut("sorted sums", "each class's scatter, from three classes of 48 rows", 2.2,
             {"power_sums": "sums:sorted_sums"}),
    Shortcut("scattered sums", "sums by center, and by class from 16 classes", 4.2,
             {"class_sums": "sums:scattered", "weighted_class_sums": "sums:scattered_by_weight"},
             cpu_only=True),
    Shortcut("raw rows", "KMeans in float64, with weights of 0 and 1, near the origin", 1.4,
             {"offset_sums": "sums:sums_of_raw_rows"}),
    Shortcut("LAPACK", "covariances, from 512 columns", 1.7,
             {"inverse_factors": "gaussians:factors_by_lapack"}, cpu_only=True),
    Shortcut("quadratic terms", "QDA and RDA, if each fit of a vmap scores many rows", 6.1,
             {"whitened_distances": "gaussians:distances_fit_by_fit"}, cpu_only=True),
    Shortcut("expanded squares", "NaiveBayes, on rows without gaps", 1.5,
             {"diagonal_distances": "gaussians:expanded_distances"}),
    Shortcut("comparisons", "each argmin over classes or centers", 1.4,
             {"first_least": "distances:first_least_by_comparing"}),
    Shortcut("written out", "codebooks of few columns", 1.7,
             {"squared_distances": "distances:distances_by_column",
              "nearest_center": "distances:nearest_by_column"}),
    Shortcut("screening", "other codebooks", 2.4,
             {"nearest_center": "distances:nearest_by_screening"}),
]
# fmt: on
