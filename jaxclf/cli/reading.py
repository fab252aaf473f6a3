"""The options that say how a table is read."""

from __future__ import annotations

import argparse
from typing import Any

import jaxclf as jc

_FORM = "header", "separator", "decimal", "missing", "encoding", "sheet"
_ROLES = "label", "weight", "groups", "drop", "keep", "categorical", "copies"


def describe_columns(parser: argparse.ArgumentParser) -> None:
    """Add the options that give columns their roles."""
    add = parser.add_argument_group("columns").add_argument
    add("--label", metavar="NAME", help="the column of classes (default: the last)")
    add("--weight", metavar="NAME", help="the column of repeat counts")
    add("--groups", metavar="NAME", help="rows that share this value stay in one fold")
    add(
        "--copies",
        choices=("separate", "together"),
        help="whether equal rows are separate cases (default: judged from the rows)",
    )
    for name, purpose in {
        "drop": "leave this column out",
        "keep": "use it though it looks like identifiers",
        "categorical": "read its numbers as categories",
    }.items():
        add(f"--{name}", action="append", metavar="NAME", help=purpose)


def describe_form(parser: argparse.ArgumentParser) -> None:
    """Add the options that settle how a file is written."""
    add = parser.add_argument_group("the file's form, if a message asks for it").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="the first row names the columns")
    add("--separator", metavar="CHAR", help="what stands between the cells")
    add("--decimal", choices=".,", metavar="CHAR", help="the decimal mark, . or ,")
    add("--missing", action="append", metavar="TEXT", help="instead of NA, ? and the like")
    add("--encoding", metavar="NAME", help="the text's encoding (default: UTF-8)")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")


def _given(options: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def form(options: argparse.Namespace) -> dict[str, Any]:
    """The file's form, as arguments of the reader."""
    return _given(options, _FORM)


def table(options: argparse.Namespace) -> jc.Data:
    """The labeled table; without a file, the bundled one."""
    if options.file is not None:
        return jc.read_table(options.file, **_given(options, _ROLES + _FORM))
    if _given(options, _ROLES):
        raise ValueError("The options that name columns need a FILE. Give one.")
    data = jc.datasets.wdbc()
    data.label = "diagnosis"
    return data


def described(data: jc.Data) -> str:
    """The table's size, and which column is its label."""
    size = f"{len(data):,} rows, {len(data.columns)} columns"
    return f"{size}, {len(data.classes)} classes in {data.label!r}"
