"""Figures that have no peer: growth, memory, and what each convenience costs.

`scale.py NAME` prints one of them, from a process of its own.
"""

import functools
import itertools
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rows import Row

import jaxclf as jc


def best(*calls: Callable[[], Any], rounds: int = 3) -> list[float]:
    """Each call's least time. They take turns, so that a slow spell touches them all."""
    times = np.empty((rounds, len(calls)))
    for turn, i in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[i]()
        times[turn, i] = time.perf_counter() - start
    return times.min(axis=0).tolist()


def _peak() -> str:
    return (
        f"the process peaks at {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB"
    )


def million() -> str:
    """Ten times the fits."""
    study = functools.partial(jc.cross_validate, jc.LDA(), jc.datasets.iris())
    few, many = best(*(functools.partial(study, jc.KFold(10, n)) for n in (10**4, 10**5)), rounds=2)
    return (
        f"A million LDA fits on iris take {many:.1f} s, "
        f"{many / few:.1f} times a tenth of them; {_peak()}."
    )


def letter() -> str:
    """Ten times the rows, in leave-one-out."""
    data, parts = jc.datasets.letter(), []
    for model in jc.LDA(), jc.QDA(), jc.RDA():
        calls = (
            functools.partial(jc.cross_validate, model, d, jc.LeaveOneOut())
            for d in (data[:2000], data)
        )
        few, many = best(*calls)
        parts.append(
            f"{many * 1e3:,.0f} ms for {type(model).__name__} "
            f"({many / few:.1f} times a tenth of the rows)"
        )
    return f"Leave-one-out on the letter table takes {', '.join(parts)}; {_peak()}."


def growth() -> str:
    """Ten times the rows, in folds and in one fit."""
    small, large = (jc.Data(*Row("", "", f"{n}x20x3").table()) for n in (20_000, 200_000))
    works = {
        "10 folds of LDA": functools.partial(jc.cross_validate, jc.LDA()),
        "10 folds of the perceptron": functools.partial(jc.cross_validate, jc.Perceptron(epochs=3)),
        "a fit of the MLP": functools.partial(jc.fit, jc.MLP(epochs=2)),
    }
    times = {
        name: best(*(functools.partial(work, d) for d in (small, large)))
        for name, work in works.items()
    }
    ratios = ", ".join(
        f"{many / few:.1f} times as long for {name}" for name, (few, many) in times.items()
    )
    return f"200,000 rows against 20,000 take {ratios}."


def checkpoints() -> str:
    """The cost of a checkpoint, for many quick fits and for fewer slow ones."""
    iris, table = jc.datasets.iris(), jc.Data(*Row("", "", "846x18x4").table())
    studies = {
        "LDA": functools.partial(jc.cross_validate, jc.LDA(), table, jc.KFold(10, 40_000)),
        "MLP": functools.partial(jc.cross_validate, jc.MLP(epochs=400), iris, jc.KFold(10, 200)),
    }
    parts, names = [], itertools.count()
    with tempfile.TemporaryDirectory() as folder:
        for name, study in studies.items():
            plain, kept = best(
                study, lambda s=study: s(checkpoint=f"{folder}/{next(names)}"), rounds=2
            )
            parts.append(f"{kept / plain - 1:+.1%} on {plain:.1f} s of {name} fits")
    return f"A checkpoint changes a study's time by {' and '.join(parts)}."


def reader() -> str:
    """A million rows with gaps, a category and a label of text."""
    import pandas

    x, y = Row("", "", "1000000x8x3").table()
    x[::1000, 0] = np.nan
    words = np.array(["low", "middle", "high"])
    frame = pandas.DataFrame(x.round(4)).add_prefix("v").assign(site=words[y[::-1]], kind=words[y])
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.to_csv(file.name, index=False, na_rep="NA")
        ours, theirs = best(lambda: jc.read_table(file.name), lambda: pandas.read_csv(file.name))
    return (
        f"Reading a million rows takes {ours:.2f} s, "
        f"{ours / theirs:.2f} times `pandas.read_csv` alone."
    )


def adapter() -> str:
    """The adapter beside the front door."""
    (x, y), model = Row("", "", "200000x64x10").table(), jc.LDA()
    wrapped, plain = best(
        lambda: jc.sklearn.Estimator(model).fit(x, y),
        lambda: jc.fit(model, jc.Data(x, y)),
        rounds=20,
    )
    return f"The adapter changes the time of LDA on 200,000 × 64 by {wrapped / plain - 1:+.1%}."


def decisions() -> str:
    """Decisions under the reject rule with an infinite cost, beside their posteriors."""
    x, y = Row("", "", "1000000x12x10").table()
    fitted, costs = jc.fit(jc.QDA(), jc.Data(x[:9000], y[:9000])), jc.reject_costs(10, 0.2)
    costs[0, 1] = np.inf
    decide, posterior = best(lambda: fitted.decide(x, costs), lambda: fitted.posterior(x), rounds=6)
    return (
        f"A million decisions by QDA take {decide * 1e3:.0f} ms, "
        f"{decide / posterior:.2f} times their posteriors."
    )


def command() -> str:
    """Whole processes."""
    with tempfile.TemporaryDirectory() as folder:

        def process(*arguments: str) -> Callable[[], Any]:
            line, variables = (
                [sys.executable, "-m", "jaxclf.cli", *arguments],
                os.environ | {"XDG_CACHE_HOME": folder},
            )
            return lambda: subprocess.run(
                line, env=variables, cwd=folder, check=True, capture_output=True
            )

        x, y = Row("", "", "1200x20x3").table()
        np.savetxt(f"{folder}/t.csv", np.column_stack([x, y]), "%g", ",")
        calls = [process("--help"), process("compare", "--no-cache"), process("compare")]
        calls += [
            process("fit", "t.csv", "--model", "lda", "-o", "m"),
            process("predict", "m", "t.csv"),
        ]
        help_, cold, cached, fit, predict = best(*calls, rounds=2)
    return (
        f"`jaxclf --help` takes {help_:.2f} s. `jaxclf compare` on WDBC takes {cold:.1f} s, "
        f"and {cached:.1f} s with its cache. With it, `fit` and `predict` of LDA on 1200 rows "
        f"take {fit:.1f} and {predict:.1f} s."
    )


FIGURES = million, letter, growth, checkpoints, reader, adapter, decisions, command

if __name__ == "__main__":
    print(globals()[sys.argv[1]]())
