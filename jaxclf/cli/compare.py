"""`jaxclf compare`: rank classifiers by cross-validated error on a table of labeled cases."""

import argparse
from typing import Any

import jaxclf as jc
from jaxclf.cli import models, output, reading
from jaxclf.results.report import plain

EXAMPLES = """examples:
  jaxclf compare
  jaxclf compare cells.csv --label diagnosis --groups patient --plot errors.png
  jaxclf compare cells.xlsx --tune --csv > errors.csv"""


def describe(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="CSV, xlsx or Parquet (default: the WDBC biopsies)")
    add("--csv", action="store_true", help="write a CSV row for each model, and nothing else")
    add("--plot", metavar="FILE", help="also draw the result, as .png, .pdf or .svg")
    add(
        "--model",
        action="append",
        choices=models.GRIDS,
        metavar="NAME",
        help="only this one: %(choices)s",
    )
    models.describe_study(parser)
    reading.describe_columns(parser)
    reading.describe_form(parser)


def run(options: argparse.Namespace) -> None:
    """Compare, and print the result."""
    from jaxclf.data.cases import with_note

    data, ax = reading.table(options), options.plot and _axes(options)
    costed, names = options.costs is not None, options.model or models.GRIDS
    each = {name: models.build(name, data, options.tune, costed, {}) for name in names}
    result, splits = models.compared(each, data, options)
    title = f"{plain(options.file or 'WDBC breast biopsies')}: {reading.described(data)}; {splits}"
    if options.csv:
        rows = result.records()
        output.write_csv(list(rows[0]), (list(map(output.cell, row.values())) for row in rows))
        for line in title, *with_note(repr(result.selected), result.copies).splitlines():
            output.tell(line)
    else:
        print(f"{title}\n\n{result}")
    if ax:
        ax.set_title(f"Label: {plain(data.label)}", loc="left", parse_math=False)
        jc.plot.comparison(result, ax=ax).figure.savefig(options.plot, dpi=150)  # type: ignore[union-attr]


def _axes(options: argparse.Namespace) -> Any:
    """Axes for the plot, once it is known that it can be saved."""
    output.require_writable(options.plot, options.file, options.costs)
    ax = jc.plot.style.unshown_axes()
    if options.plot.rpartition(".")[2].lower() not in ax.figure.canvas.get_supported_filetypes():
        raise ValueError(f"{options.plot} has no picture's ending. Use .png, .pdf or .svg.")
    return ax
