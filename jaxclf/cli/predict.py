"""`jaxclf predict`: write a saved model's answers for a table, as CSV."""

from __future__ import annotations

import argparse
from typing import Any

import jaxclf as jc
from jaxclf.cli import output, reading

EXAMPLES = """examples:
  jaxclf predict cells.model new.csv > answers.csv
  jaxclf predict cells.model new.csv --id sample --posteriors
  jaxclf predict cells.model new.csv --costs costs.csv --prior benign=0.98 --prior malignant=0.02"""


def describe(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="from `jaxclf fit` or jaxclf.save")
    add("file", metavar="FILE", help="a table with the model's columns, in any order")
    add("--posteriors", action="store_true", help="add each class's probability")
    add("--costs", metavar="FILE", help="add the least risky action, and its risk")
    add(
        "--prior",
        action="append",
        default=[],
        metavar="CLASS=SHARE",
        help="new priors, one for each class",
    )
    add(
        "--id",
        action="append",
        default=[],
        metavar="NAME",
        help="copy this column, instead of the line number",
    )
    reading.describe_form(parser)


def _priors(texts: list[str]) -> dict[str, float] | None:
    try:
        return {text.rpartition("=")[0]: float(text.rpartition("=")[2]) for text in texts} or None
    except ValueError:
        raise ValueError("--prior takes CLASS=SHARE, as in benign=0.98.") from None


def _named(names: Any, indices: Any) -> list[Any]:
    cells = list(map(output.cell, names.tolist()))
    return [cells[i] for i in indices.tolist()]


def _answers(
    fitted: jc.Fitted, data: jc.Data, options: argparse.Namespace
) -> list[tuple[str, Any]]:
    priors = _priors(options.prior)
    if not (
        isinstance(fitted.model.final, jc.Classifier)
        or options.posteriors
        or options.costs
        or priors
    ):
        made = fitted.predict(data)
        names = ["cluster"] if made.ndim == 1 else fitted.named(fitted.model.output)
        return list(zip(names, made.reshape(len(made), -1).T.tolist(), strict=True))
    columns = [("prediction", _named(fitted.classes, fitted.decide(data, None, priors)))]
    if options.costs is not None:
        costs = jc.read_costs(options.costs)
        columns.append(
            ("action", _named(fitted.actions(costs), fitted.decide(data, costs, priors)))
        )
        if isinstance(fitted.model.final, jc.Probabilistic):
            columns.append(("risk", fitted.risk(data, costs, priors).min(axis=1).tolist()))
    if options.posteriors:
        names = [f"P({name})" for name in fitted.classes]
        columns += zip(names, fitted.posterior(data, priors).T.tolist(), strict=True)
    return columns


def run(options: argparse.Namespace) -> None:
    """Predict, and write a row for each row of the table."""
    from jaxclf.io.tables import read_like

    fitted = jc.load(options.model)
    data, copied = read_like(options.file, fitted.schema, options.id, **reading.form(options))
    columns = [(name, list(map(output.cell, column))) for name, column in copied.items()]
    names, values = zip(*columns, *_answers(fitted, data, options), strict=True)
    output.write_csv(names, zip(*values, strict=True))
