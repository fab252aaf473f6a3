"""The classifiers that the commands know by name."""

from __future__ import annotations

import argparse
import functools
from typing import Any

import jaxclf as jc

_ENOUGH_TESTS = 5000  # held-out predictions; smaller tables repeat their folds, up to 5 times

GRIDS: dict[str, dict[str, list[float]]] = {
    "lda": {"shrinkage": [0, 0.01, 0.1, 0.3, 0.6]},
    "qda": {},
    "rda": {"pooling": [1, 0.7, 0.3, 0], "shrinkage": [0, 0.01, 0.1, 0.5]},
    "naive_bayes": {},
    "nearest_mean": {},
    "logistic": {"penalty": [10, 1, 0.1]},
    "perceptron": {},
    "adaline": {},
    "mlp": {"decay": [1e-2, 1e-3, 1e-4]},
    "lvq": {"learning_rate": [0.01, 0.03, 0.1]},
    "majority": {},
}
"""Each name, and what `--tune` tries for it."""


def _plain(name: str, data: jc.Data) -> jc.Model:
    classes = len(data.classes)
    return {
        "lda": jc.LDA,
        "qda": jc.QDA,
        "rda": jc.RDA,
        "naive_bayes": jc.NaiveBayes,
        "nearest_mean": jc.NearestMean,
        "logistic": jc.Logistic,
        "perceptron": lambda: jc.Perceptron(epochs=20),
        "adaline": lambda: jc.Adaline(epochs=20),
        "mlp": lambda: jc.MLP(epochs=20, standardize=False),  # so indicators are not scaled
        "lvq": lambda: jc.LVQ(max(min(5 * classes, _cases(data)[0] // 5), classes, 2)),
        "majority": jc.Majority,
    }[name]()  # type: ignore[operator]


def build(name: str, data: jc.Data, tune: bool, posteriors: bool, changes: dict[str, Any]) -> Any:
    """A classifier, behind the preprocessing that it needs on this table."""
    model: Any = _plain(name, data).replace(**changes)
    grid = {path: values for path, values in GRIDS[name].items() if tune and path not in changes}
    if posteriors and not isinstance(model, jc.Probabilistic):
        model, grid = jc.EmpiricalPosterior(model), {f"model.{path}": grid[path] for path in grid}
    stages: dict[str, Any] = {}
    if not model.takes_missing and any(column.missing for column in data.columns):
        stages["impute"] = jc.Impute()
    if "units" not in model.invariances:
        stages["scale"] = jc.Standardize()
    if not model.takes_categories and any(data.levels):
        stages["encode"] = jc.OneHot()
    model = jc.Tuned(model, grid, jc.KFold(min(5, max(_cases(data)[1] // 2, 2)))) if grid else model
    return jc.Pipeline(**stages, model=model) if stages else model


@functools.lru_cache(maxsize=1)
def _cases(data: jc.Data) -> tuple[int, int]:
    """The number of separate cases, and the most folds that they and their groups allow."""
    from jaxclf.data.cases import Cases

    cases = Cases.of(data)
    count, groups = len(cases.merged(None).live), cases.live.groups
    return count, count if groups is None else len(set(groups.tolist()))


def describe_study(parser: argparse.ArgumentParser) -> None:
    """Add the options of a comparison."""
    add = parser.add_argument_group("cross-validation").add_argument
    add("--tune", action="store_true", help="tune each model inside each training set")
    add("--costs", metavar="FILE", help="rank by mean cost: a row per class, a column per action")
    add("--folds", type=int, metavar="N", help="the number of folds (default: 10)")
    add("--repeats", type=int, metavar="N", help="how often to draw them (default: 1 to 5)")
    add("--key", type=int, default=0, metavar="N", help="the random key (default: 0)")
    add("--checkpoint", metavar="FILE", help="keep finished fits there, and go on from them")


def compared(models: dict[str, Any], data: jc.Data, options: argparse.Namespace) -> tuple[Any, str]:
    """The comparison that the options ask for, and its splits in words."""
    folds = max(2, min(10, _cases(data)[1])) if options.folds is None else options.folds
    usual = 1 if options.tune else min(5, -(-_ENOUGH_TESTS // _cases(data)[0]))
    repeats = usual if options.repeats is None else options.repeats
    costs = None if options.costs is None else jc.read_costs(options.costs)
    splits = jc.KFold(folds, repeats)
    result = jc.compare(
        models, data, splits, options.key, costs=costs, checkpoint=options.checkpoint
    )
    kind = "stratified folds" if data.groups is None else "folds of whole groups"
    return result, f"{repeats} x {folds} {kind}" + ", with tuning nested in each" * options.tune
