"""`jaxclf fit`: fit a classifier on a table of labeled cases, and save it."""

import argparse
import ast
import dataclasses
from typing import Any

import jaxclf as jc
from jaxclf.cli import models, output, reading
from jaxclf.results.report import percent, plain

EXAMPLES = """examples:
  jaxclf fit cells.csv --label diagnosis --output cells.model
  jaxclf fit cells.csv --model rda --set pooling=0.2 --output cells.model
  jaxclf fit cells.csv --model mlp --set hidden=64,64 --tune --output cells.model"""


def describe(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, xlsx or Parquet")
    add("--output", "-o", required=True, metavar="MODEL", help="where to save the model")
    add(
        "--model",
        choices=models.GRIDS,
        metavar="NAME",
        help="%(choices)s (default: the best by cross-validation)",
    )
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="one of its hyperparameters",
    )
    models.describe_study(parser)
    reading.describe_columns(parser)
    reading.describe_form(parser)


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE, as in shrinkage=0.2, not {text!r}.")
    try:
        return name, ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name, value


def run(options: argparse.Namespace) -> None:
    """Fit, save, and say what was saved."""
    changes, name = dict(map(_setting, options.set)), options.model
    if changes and name is None:
        raise ValueError("--set needs --model, which says whose hyperparameter it is.")
    data = reading.table(options)
    output.require_writable(options.output, options.file, options.costs)
    costs = None if options.costs is None else jc.read_costs(options.costs)
    # Every saved model has posteriors, so that `predict` can give them and take costs.
    each = {
        n: models.build(n, data, options.tune, True, changes)
        for n in ([name] if name else models.GRIDS)
    }
    if name is None:
        result = models.compared(each, data, options)[0]
        output.tell(f"{(name := result.best)} did best in cross-validation. {result.selected}")
    model = each[name]
    if costs is not None and isinstance(model, jc.Tuned):
        model = dataclasses.replace(model, costs=costs)
    fitted = jc.fit(model, data, options.key)
    jc.save(fitted, options.output)
    tuned = (
        ""
        if fitted.search is None
        else "".join(
            f", {path.rpartition('.')[2]} {value:g}" for path, value in fitted.search.best.items()
        )
    )
    print(
        f"Saved {name}{tuned} as {plain(options.output)}. It predicts {data.label!r}. On the "
        f"{len(data):,} rows that it learned from it errs {percent(fitted.evaluate(data).error)}, "
        "which is optimistic."
    )
