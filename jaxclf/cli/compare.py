"""`jaxclf compare`: which classifier suits a table, and how often it will be wrong."""

from __future__ import annotations

import argparse
import csv
import sys
from typing import Any

import jaxclf as jc

_ENOUGH_TESTS = 5000  # held-out predictions; smaller tables repeat their folds, up to 5 times
_SCORING_RULES = "perceptron", "adaline"


def describe(commands: Any) -> None:
    """Add the command and its options."""
    parser = commands.add_parser(
        "compare",
        help="rank classifiers by cross-validated error",
        description="Rank classifiers by cross-validated error on a table of labeled cases.",
        epilog="example: jaxclf compare cells.csv --label diagnosis",
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a CSV file (default: the bundled WDBC biopsies)")
    add("--label", metavar="NAME", help="the column of classes (default: the last)")
    add("--csv", action="store_true", help="write a CSV row for each model, and nothing else")
    add("--costs", metavar="FILE", help="rank by mean cost: a row per class, a column per action")
    add("--folds", type=int, metavar="N", help="the number of folds (default: 10)")
    add(
        "--repeats", type=int, metavar="N", help="how often to draw them (default: 1 to 5, by size)"
    )
    add("--key", type=int, default=0, metavar="N", help="the random key (default: 0)")
    add("--drop", action="append", default=[], metavar="NAME", help="leave this column out")
    add(
        "--keep",
        action="append",
        default=[],
        metavar="NAME",
        help="use it though it looks like IDs",
    )
    add(
        "--categorical",
        action="append",
        default=[],
        metavar="NAME",
        help="read this column as categories",
    )
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns",
    )
    add("--separator", metavar="CHAR", help="what separates the cells (default: found in the file)")
    add(
        "--encoding",
        default="utf-8-sig",
        metavar="NAME",
        help="the file's encoding (default: UTF-8)",
    )


def candidates(data: jc.Data, costed: bool) -> dict[str, jc.Model]:
    """The classifiers, each behind the preprocessing that it needs on this table."""
    models = {
        "lda": jc.LDA(),
        "qda": jc.QDA(),
        "rda": jc.RDA(),
        "naive_bayes": jc.NaiveBayes(),
        "nearest_mean": jc.NearestMean(),
        "logistic": jc.Logistic(),
        "perceptron": jc.Perceptron(epochs=20),
        "adaline": jc.Adaline(epochs=20),
        "mlp": jc.MLP(),
        "majority": jc.Majority(),
    }
    for name, model in models.items():
        if costed and name in _SCORING_RULES:  # decisions need posteriors
            models[name] = jc.EmpiricalPosterior(model)
    return {name: _prepared(model, data) for name, model in models.items()}


def _prepared(model: jc.Model, data: jc.Data) -> jc.Model:
    stages: dict[str, jc.Model] = {}
    if not model.takes_missing and any(column.missing for column in data.columns):
        stages["impute"] = jc.Impute()
    if "units" not in model.invariances:
        stages["scale"] = jc.Standardize()
    if not model.takes_categories and any(data.levels):
        stages["encode"] = jc.OneHot()
    return jc.Pipeline(**stages, model=model) if stages else model


def _read(options: argparse.Namespace) -> jc.Data:
    if options.file is None:
        if options.label or options.drop or options.keep or options.categorical:
            raise ValueError("The options that name columns need a FILE. Give one.")
        return jc.datasets.wdbc()
    names = "drop", "keep", "categorical", "header", "separator", "encoding"
    return jc.read_table(
        options.file, options.label, **{name: getattr(options, name) for name in names}
    )


def run(options: argparse.Namespace) -> None:
    """Compare, and print the result."""
    data = _read(options)
    folds = max(2, min(10, len(data))) if options.folds is None else options.folds
    repeats = min(5, -(-_ENOUGH_TESTS // len(data))) if options.repeats is None else options.repeats
    costs = None if options.costs is None else jc.read_costs(options.costs)
    models = candidates(data, costs is not None)
    result = jc.compare(models, data, jc.KFold(folds, repeats), options.key, costs=costs)
    if options.csv:
        rows = result.records()
        writer = csv.DictWriter(sys.stdout, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        return
    print(
        f"{options.file or 'WDBC breast biopsies'}: {len(data):,} rows, {len(data.columns)} "
        f"columns, {len(data.classes)} classes; {repeats} x {folds} stratified folds\n\n{result}"
    )
