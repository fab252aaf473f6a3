"""Intervals and tests on known laws: `python benchmarks/honesty.py [--write] [--trials N]`.

It exits with 1 if a cell misses its target by more than the simulation's error.
"""

import argparse
import functools
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import laws
import numpy as np
from laws import MODELS, SPLITS, Law
from scipy import stats

import jaxclf as jc

PAGE = Path(__file__).parents[1] / "docs" / "coverage.md"
MOST_MISSES = 0.07
REPEATED = "5 × 10 folds"
RARE, RARER = Law(300, rare=0.1, bayes=0.08), Law(1000, rare=0.02, bayes=0.019)
SETTINGS = [
    (Law(30), "LDA", "error"),
    (Law(30, bayes=0.1), "LDA", "error"),
    (Law(100), "LDA", "error"),
    (Law(100, bayes=0.25), "LDA", "error"),
    (Law(300, bayes=0.01), "LDA", "error"),
    (Law(2000, bayes=0.1), "LDA", "error"),
    (Law(60, 6, bayes=0.3), "LDA", "error"),
    (Law(300, 6, bayes=0.1), "LDA", "error"),
    (RARE, "LDA", "error"),
    (RARER, "LDA", "error"),
    (RARER, "LDA", "equal priors"),
    (RARE, "LDA", "costs 1 : 10"),
    (RARE, "LDA", "balanced error"),
    (RARE, "LDA", "F1"),
    (RARE, "LDA", "ROC area"),
    (Law(100, bayes=0.25), "LDA", "Brier score"),
    (Law(100, bayes=0.25), "LDA", "log loss"),
    (Law(400, bayes=0.1, groups=20), "LDA", "error"),
    (Law(400, bayes=0.1, groups=20, pure=False), "LDA", "error"),
    (Law(30), "nearest row", "error"),
    (Law(100, bayes=0.1), "nearest row", "error"),
    (Law(300, 6, bayes=0.1), "nearest row", "error"),
    (RARE, "nearest row", "balanced error"),
    (Law(200, bayes=0.1, groups=20), "nearest row", "error"),
    (Law(100, bayes=0.1), "perceptron", "error"),
]
EQUAL_MODELS = [Law(rows, bayes=bayes) for rows in (50, 200) for bayes in (None, 0.25, 0.1)]


def _trials(law: Law, model: str, judged: str, splits: str, count: int, models: int = 2) -> Any:
    if (judged, splits) == ("ROC area", "leave-one-out"):
        return None
    arguments = law, MODELS[model], SPLITS[splits], judged
    found = [laws.trial(*arguments, [7, i], models) for i in range(count)]
    return laws.Trial(*np.array(found, float).T)


def _rate(rate: float) -> str:
    return "-" if np.isnan(rate) else f"{100 * rate:.1f}"


def _judged(misses: np.ndarray, shown: float) -> str:
    """In bold if the misses are too many for the target, at the 1% level."""
    excess = stats.binomtest(int(misses.sum()), len(misses), MOST_MISSES, "greater").pvalue < 0.01
    return f"**{_rate(shown)}**" if excess else _rate(shown)


def _coverage(covered: np.ndarray) -> str:
    return _judged(1 - covered, covered.mean())


def _level(rejected: Any) -> str:
    return _judged(np.array(rejected), np.mean(rejected))


def _words(law: Law) -> str:
    words = f"{law.rows} rows" + f", {law.classes} classes" * (law.classes > 2)
    words += f", {law.rare:.0%} positive" if law.rare else ", noise" * (law.bayes is None)
    return words + f", {law.groups} {'pure' if law.pure else 'mixed'} groups" * bool(law.groups)


def _table(header: list[str], rows: list[list[str]], words: int) -> str:
    rule = ["---"] * words + ["--:"] * (len(header) - words)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def setting(count: int, chosen: tuple[Law, str, str]) -> tuple[list[str], list[str]]:
    """A row of the table of coverage, and one of the table of levels."""
    law, model, judged = chosen
    found = {name: _trials(law, model, judged, name, count) for name in SPLITS}
    start, repeated = [_words(law), model, judged], found[REPEATED]
    covers = [
        f"{_coverage(each.covered)} ({_rate(each.naively_covered.mean())})" if each else "-"
        for each in found.values()
    ]
    widest = max(each.width.mean() for each in found.values() if each)
    width = f"{widest:.2f}" if judged == "error" and not law.groups else "-"
    levels = [_level(each.rejected) if each else "-" for each in found.values()]
    print(*start, *covers, width, *levels, sep=" | ", file=sys.stderr, flush=True)
    return (
        [*start, f"{repeated.true.mean():.3f}", *covers, width],
        [*start, *levels, _coverage(repeated.selected_covered)],
    )


def ten_models(count: int, law: Law) -> list[str]:
    """A row of the table of the winner's luck."""
    found = _trials(law, "LDA", "error", REPEATED, count, models=10)
    biases = (f"{100 * each.mean():+.1f}" for each in (found.best_bias, found.selected_bias))
    figures = _coverage(found.selected_covered), _level(found.rejected)
    return [_words(law), _rate(found.true.mean()), *biases, *figures]


def other_tests(count: int) -> list[list[str]]:
    """The levels of the other tests on noise, and the power of the paired one."""
    models, rows = laws.on_blocks(jc.LDA(), 2), []
    for law in Law(100), Law(60, groups=20):
        tables = [law.sample(np.random.default_rng([8, i]), 2) for i in range(count)]
        tests = {
            "`five_by_two`": lambda data: jc.five_by_two(*models.values(), data).p_value,
            "`compare`, 2 folds": lambda data: jc.compare(models, data, 2).paired_test(0, 1),
            "`permutation_test`": lambda data: (
                jc.permutation_test(jc.NaiveBayes(), data, permutations=19).p_value
            ),
        }
        for name, test in tests.items():
            rows.append([name, _words(law), _level([test(data) <= 0.05 for data in tables])])
    for name in "10 folds", REPEATED:
        found = np.mean([laws.finds_the_better(SPLITS[name], [9, i]) for i in range(count)])
        rows.append([f"`compare`, {name}", "300 rows, 10% against 20% error", _rate(found)])
    return rows


def tables(count: int, workers: int) -> dict[str, str]:
    """Each table, by its name in the manual."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, max_tasks_per_child=1) as pool:
        others = pool.submit(other_tests, count)
        tens = pool.map(functools.partial(ten_models, count), EQUAL_MODELS)
        covers, levels = zip(*pool.map(functools.partial(setting, count), SETTINGS), strict=True)
    names = ["Table", "Model", "Judged by"]
    luck = ["Table", "True error", "Bias of the best", "Of `selected`", "Its coverage", "Level"]
    return {
        "coverage": _table([*names, "Truth", *SPLITS, "Width"], list(covers), 3),
        "levels": _table([*names, *SPLITS, "Coverage of `selected`"], list(levels), 3),
        "luck": _table(luck, list(tens), 1),
        "others": _table(["Test", "Table", "Rejections"], others.result(), 2),
    }


def main() -> None:
    """Print the tables, and with --write put them in the manual."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="in each cell (default: 400)")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--write", action="store_true", help=f"replace the tables in {PAGE.name}")
    options = parser.parse_args()
    found = tables(options.trials, options.workers)
    print(*found.values(), sep="\n\n")
    if options.write:
        text = PAGE.read_text(encoding="utf-8")
        for name, table in found.items():
            text = re.sub(f"(?s)(?<=<!-- {name} -->).*?(?=<!-- end -->)", f"\n{table}\n", text)
        PAGE.write_text(text, encoding="utf-8")
    sys.exit(any("**" in table for table in found.values()))


if __name__ == "__main__":
    main()
