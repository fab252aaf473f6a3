"""Time jaxclf beside its fastest peers: `python benchmarks/run.py [--write] [PATTERN]`."""

import argparse
import functools
import json
import math
import os
import platform
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import peers
import rows
import scale
from rows import Row

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
# These settings slow NumPy, and so the peers.
VARIABLES = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
HEADER = (
    "| Work | Rows × columns × classes | Peer | Warm, ms | Peer's | Ratio | Target | Cold, s "
    "| Peer's | Ratio | Peak, MB | Quality | Peer's | Slower peers, ms |\n|---|---|---|"
    + "--:|" * 10
    + "---|"
)


def side(number: int, name: object) -> dict[str, Any]:
    """What a worker reports, with the `cold` seconds to its first result, less making the table."""
    start, figures = time.perf_counter(), {}
    command = [sys.executable, HERE / "worker.py", str(number), str(name)]
    with subprocess.Popen(command, env=VARIABLES, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            figures |= json.loads(line)
            figures.setdefault("cold", time.perf_counter() - start - figures.get("making", 0))
    if process.returncode:
        raise ChildProcessError(f"{rows.ROWS[number]} failed for {name}.")
    return figures


def _ratio(ratio: float, target: float | None) -> str:
    shown = f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}×"
    return f"**{shown}**" if target and ratio < target else shown


def _title(row: Row) -> str:
    shape = " × ".join(map(str, row.sizes)) + ", float32" * ("s" in row.shape)
    return f"| {rows.TITLES[row.kind].format(row.model)} | {shape} |"


def measure(number: int, row: Row) -> str:
    """One line of the table."""
    ours, peer = side(number, "ours"), side(number, "peers")
    cold = ["", ""]
    if row.kind not in rows.SINGLE and peer["name"] == "scikit-learn":
        choices = {peer["variant"]}
        if len(peers.variants(row)) > 1 and row.kind not in (
            "restarts",
            *rows.FILES,
        ):  # workers take time to start
            choices.add(peer["variant"] // 2 * 2)
        seconds = min(side(number, choice)["cold"] for choice in choices)
        cold = [f"{seconds:.1f}", _ratio(seconds / ours["cold"], 2 if seconds >= 2 else None)]
    cells = [
        peer["name"],
        *(f"{each['seconds'] * 1e3:.{int(each['seconds'] < 0.01)}f}" for each in (ours, peer)),
        _ratio(peer["seconds"] / ours["seconds"], row.target),
        f"{row.target or ''}",
        f"{ours['cold']:.1f}",
        *cold,
        f"{ours['megabytes']:.0f}",
        *("" if math.isnan(each["quality"]) else f"{each['quality']:.4g}" for each in (ours, peer)),
        "; ".join(f"{name} {seconds * 1e3:.0f}" for name, seconds in peer["others"].items()),
    ]
    return f"{_title(row)} {' | '.join(cells)} |"


@functools.cache
def _machine() -> str:
    asking = [sys.executable, "-c", "import jax; print(jax.devices()[0].device_kind)"]
    kind = subprocess.check_output(asking, text=True).strip()  # a GPU is left to the workers
    names = "jax", "numpy", "scikit-learn"
    versions = ", ".join(f"{name} {version(name)}" for name in names)
    device = f"{os.cpu_count()} {platform.machine()} cores, device {kind}"
    return f"{device}; Python {platform.python_version()}, {versions}."


def _write(lines: dict[Any, str]) -> None:
    """Put the lines in the manual. A row that was not timed keeps its line."""
    text = PAGE.read_text(encoding="utf-8")
    before, old, after = re.split("(?<=<!-- figures -->)|(?=<!-- end -->)", text)
    parts = [_machine()]
    for title, fresh in ("Shapes used in tuning", False), ("Shapes kept out of all tuning", True):
        chosen = [row for row in rows.ROWS if ("*" in row.shape) == fresh]
        kept = {
            row: line for row in chosen for line in old.splitlines() if line.startswith(_title(row))
        }
        table = filter(None, map((kept | lines).get, chosen))
        parts.append("\n".join([f"## {title}\n", HEADER, *table]))
    kept = dict(re.findall(r"(?m)^- <!-- (\w+) -->(.*)$", old))
    names = [figure.__name__ for figure in scale.FIGURES]
    notes = (f"- <!-- {name} -->{line}" for name in names if (line := (kept | lines).get(name)))
    parts.append("\n".join(["## Growth, memory and overheads\n", *notes]))
    PAGE.write_text(before + "\n" + "\n\n".join(parts) + "\n" + after, encoding="utf-8")


def main() -> None:
    """Print the figures, and with --write put them in the manual."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="time only rows that match, as 'fit QDA'"
    )
    parser.add_argument("--write", action="store_true", help=f"replace those rows in {PAGE.name}")
    options, lines, failures = parser.parse_args(), {}, []

    def report(key: Any) -> None:
        print(lines[key], flush=True)
        if options.write:
            _write(lines)

    print(HEADER)
    for number, row in enumerate(rows.ROWS):
        if re.search(options.pattern, " ".join(row[:3])):
            try:
                lines[row] = measure(number, row)
                report(row)
            except ChildProcessError as error:  # the other rows are still worth their time
                failures.append(str(error))
    for name in (figure.__name__ for figure in scale.FIGURES):
        if re.search(options.pattern, name):
            command = [sys.executable, HERE / "scale.py", name]
            lines[name] = subprocess.check_output(command, env=VARIABLES, text=True).strip()
            report(name)
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
