"""Time jaxclf beside scikit-learn, warm and cold: `python benchmarks/run.py [--write] [WORD]`."""

import argparse
import functools
import itertools
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

# These settings slow NumPy, and so the peer. They are read when it is imported.
for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
    os.environ.pop(variable, None)

import cases  # noqa: E402
import numpy as np  # noqa: E402

TUNED = ["569x30x2", "846x18x4", "4435x36x6"]
UNTUNED = ["1500x24x5"]
LARGE = "200000x64x10"
STUDIES = ["folds:LDA", "folds:QDA", "folds:NaiveBayes", "bootstrap:LDA", "folds:Perceptron"]
ROWS = [
    *itertools.product(STUDIES, TUNED + UNTUNED),
    *itertools.product(["scaled:LDA", "scaled:Perceptron", "folds:Logistic"], UNTUNED),
    *((f"{kind}:{name}", LARGE) for kind in ("fit", "predict") for name in cases.PEERS),
]
TITLES = {
    "folds": f"{cases.FOLDS * cases.REPEATS} folds of {{}}",
    "scaled": f"{cases.FOLDS * cases.REPEATS} folds of Standardize, {{}}",
    "bootstrap": f"{cases.REPLICATES} replicates of {{}}",
    "fit": "One fit of {}",
    "predict": "One prediction by {}",
}
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def best_times(calls: list[Callable[[], Any]], rounds: int) -> list[float]:
    """Each call's least time. They take turns, so that a slow spell touches them all."""
    times = np.empty((rounds, len(calls)))
    for turn, i in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[i]()
        times[turn, i] = time.perf_counter() - start
    return times.min(axis=0).tolist()


def process(*arguments: object) -> Callable[[], Any]:
    """A call that runs a new Python process to its end."""
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def measure(work: str, shape: str) -> list[str]:
    """One row of the table."""
    (kind, name), (x, y) = work.split(":"), cases.table(shape)
    single = kind in ("fit", "predict")
    choices = list(itertools.product(range(len(cases.PEERS[name])), [1] if single else [1, 2]))
    pilots = best_times([cases.peer(work, x, y, *choice, share=0.1) for choice in choices], 2)
    choice = choices[int(np.argmin(pilots))]
    ours, peer = cases.ours(work, x, y), cases.peer(work, x, y, *choice)
    results = {"ours": ours()}
    # The peer's idle threads spin for a while, so the first call after its turn is slow.
    turns = [lambda: results.update(peer=peer())] + [ours] * (2 if single else 4)
    theirs, *mine = best_times(turns, 2)
    errors = [np.mean(r.predict(x) != y) if kind == "fit" else r for r in results.values()]
    row = [TITLES[kind].format(name), shape.replace("x", " × ") + "*" * (shape not in TUNED)]
    row += [f"{min(mine) * 1e3:.0f}", f"{theirs * 1e3:.0f}", f"{theirs / min(mine):.1f}×"]
    if single:
        row += ["", "", ""]
    else:  # starting the peer's workers takes time, so one may be its best when cold
        calls = [process(cases.__file__, "peer", work, shape, choice[0], n) for n in {1, choice[1]}]
        mine_cold, *cold = best_times([process(cases.__file__, "ours", work, shape), *calls], 2)
        row += [f"{mine_cold:.1f}", f"{min(cold):.1f}", f"{min(cold) / mine_cold:.1f}×"]
    return row + [f"{100 * error:.1f}%" for error in errors]


def decisions() -> str:
    """A million decisions, under the reject rule with an infinite cost, beside their posteriors."""
    import jaxclf as jc

    lines = []
    for shape, model in ("1000000x2x2", jc.LDA()), ("1000000x12x10", jc.QDA()):
        x, y = cases.table(shape)
        fitted, costs = (
            jc.fit(model, jc.Data(x[:9000], y[:9000])),
            jc.reject_costs(y.max() + 1, 0.2),
        )
        costs[0, 1] = np.inf
        calls = [functools.partial(fitted.decide, x, costs), functools.partial(fitted.posterior, x)]
        decide, posterior = best_times(calls, 8)
        lines.append(
            f"- A million decisions by {type(model).__name__} "
            f"({x.shape[1]} columns, {y.max() + 1} classes) take "
            f"{decide * 1e3:.0f} ms, {decide / posterior:.2f} times as long as their posteriors."
        )
    return "\n".join(lines)


def main() -> None:
    """Print the table, and with --write put it in the manual."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="time only work that has this word")
    parser.add_argument("--write", action="store_true", help=f"replace the table in {PAGE.name}")
    options = parser.parse_args()
    if options.write and options.word:
        parser.error("--write needs all the rows")
    lines = []

    def say(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "scikit-learn", "numpy"))
    machine = f"{os.cpu_count()} {platform.machine()} cores"
    say(f"{machine}; Python {platform.python_version()}, {versions}.\n")
    say(
        "| Work | Rows × columns × classes | Warm, ms | Peer | Ratio | Cold, s | Peer | Ratio "
        "| Error | Peer |\n|---|---|" + "--:|" * 8
    )
    for work, shape in ROWS:
        if options.word in f"{work} {shape}":
            say(f"| {' | '.join(measure(work, shape))} |")
    if options.word in "decisions":
        say(f"\n{decisions()}")
    if options.word in "compare":
        (seconds,) = best_times([process("-m", "jaxclf.cli", "compare")], 3)
        say(f"\n`jaxclf compare` on WDBC takes {seconds:.1f} s as a whole process.")
    if options.write:
        block = "<!-- figures -->\n" + "\n".join(lines) + "\n<!-- end -->"
        text = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(re.sub("(?s)<!-- figures.*end -->", block, text), encoding="utf-8")


if __name__ == "__main__":
    main()
