"""Time each short cut on and off: `python benchmarks/shortcuts.py [NAME ...]`.

The gain is the time with that one short cut off over the time with all on. One that gains less
than 1.3 on all its rows does not earn its code.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import ours
from rows import Row

import jaxclf as jc
from jaxclf.backend.compiling import drop_programs
from jaxclf.fast.table import SHORTCUTS

LEAST_GAIN = 1.3
COLD = {"one capacity"}  # it saves compiling

ROWS = {
    "leave one out": ["loo LDA 1300x14x4"],
    "shared sums": ["folds LDA 846x18x4", "bootstrap QDA 1300x14x4"],
    "idle scalers": ["scaled NaiveBayes 846x80x4"],
    "one capacity": ["choice KMeans 1000x5x9"],
    "lanes": ["folds Perceptron 569x30x2", "sweep Adaline 1200x20x3"],
    "rule alone": ["fit Oja 2000x64x10"],
    "fused scan": ["fit Oja 2000x64x10", "restarts TransferKMeans 1000x8x6"],
    "running sum": ["fit Sanger 2000x64x10"],
    "shared rows": ["scaled Perceptron 569x30x2", "folds Logistic 1300x14x4"],
    "runs to their ends": ["restarts KMeans 1000x8x6"],
    "fits in turn": ["stability KMeans 1000x5x9"],
    "runs on all cores": ["restarts KMeans 1000x8x6"],
    "fit in blocks": ["fit Standardize 200000x64x10", "fit LDA 120000x32x100"],
    "answers in place": ["predict LDA 200000x64x10", "predict Oja 400000x20x6"],
    "finite rows": ["pure Perceptron 180000x40x3"],
    "float32 Hessian": ["fit Logistic 200000x64x10"],
    "raw rows": ["fit KMeans 200000x8x8", "restarts KMeans 1000x8x6"],
    "sums in tiles": ["pure LDA 200000x64x10"],
    "ranges in tiles": ["fit MinMax 200000x64x10", "folds Perceptron 569x30x2"],
    "rows in tiles": ["pure-predict LDA 180000x40x3"],
    "sorted sums": ["pure QDA 400000x20x6", "folds QDA 4435x36x6"],
    "scattered sums": ["fit KMeans 200000x8x8", "fit LDA 120000x32x100"],
    "LAPACK": ["fit LDA 6000x1200x4", "fit QDA 9000x700x5"],
    "quadratic terms": ["bootstrap QDA 1300x14x4"],
    "expanded squares": ["folds NaiveBayes 4435x36x6"],
    "comparisons": ["folds Perceptron 1300x14x4", "bootstrap LDA 846x18x4"],
    "written out": ["restarts KMeans 1000x8x6"],
    "screening": ["predict KMeans 200000x64x10"],
}


def work(row: Row) -> Callable[[], Any]:
    """The benchmark's work, or for "scaled" its folds behind a scaler."""
    x, y = row.table()
    if row.kind != "scaled":
        return ours.call(row, x, y)
    model = jc.Pipeline(scale=jc.Standardize(), model=ours.model_of(row, x))
    return lambda: jc.cross_validate(model, jc.Data(x, y), jc.KFold(10, 10))


def seconds(call: Callable[[], Any], cold: bool) -> float:
    """The time of the first call, or the least of the later ones in about a second."""
    drop_programs()
    times: list[float] = []
    while len(times) < (1 if cold else 3) or (not cold and sum(times[1:]) < 0.6):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main(names: list[str]) -> None:
    """Print a line for each row."""
    warnings.simplefilter("ignore")
    for shortcut in (each for each in SHORTCUTS if not names or each.name in names):
        name, best = shortcut.name, 0.0
        for row in ROWS[name]:
            call = work(Row(*row.split()))
            on = seconds(call, name in COLD)
            with jc.shortcuts(False, name):
                off = seconds(call, name in COLD)
            best = max(best, off / on)
            print(f"{name:20}{row:34}{on * 1e3:9.1f} ms on{off * 1e3:9.1f} off{off / on:7.2f}")
        verdict = "" if best >= LEAST_GAIN else ", which is too little"
        print(f"{'':20}gains {best:.1f}{verdict}; the table says {shortcut.gain}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
