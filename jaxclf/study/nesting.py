"""Choices made inside each outer training set, and tested on rows that had no say in them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from jaxclf.core.model import Model
from jaxclf.fitting.data import Data
from jaxclf.study.engine import Chunk, Job
from jaxclf.study.plans import Plan, Split
from jaxclf.study.program import Scorer
from jaxclf.study.splits import Splitter


def inner_plans(splits: Splitter, data: Data, outer: Plan, seed: np.ndarray) -> list[Plan]:
    """The splits of each outer training set, and last those of all the live rows.

    They index the same rows and have one shape, so one program serves them all.
    """
    live, absent = np.flatnonzero(data.weight), outer.take(np.arange(outer.count)).test
    absent = np.vstack([absent, np.full_like(absent[:1], -1)])
    kept = [np.delete(np.arange(len(live), dtype=np.int32), rows[rows >= 0]) for rows in absent]
    plans = [splits.plan(data, seed, live[rows]) for rows in kept]
    width = max(plan.width for plan in plans)

    def placed(plan: Plan, rows: np.ndarray, absent: np.ndarray) -> Plan:
        def take(numbers: np.ndarray) -> Split:
            test = np.full((len(numbers), width), -1, np.int32)
            test[:, : plan.width] = np.append(rows, -1)[plan.take(numbers).test]
            return Split(test, absent=np.tile(absent, (len(numbers), 1)))

        return replace(plan, width=width, take=take)

    return list(map(placed, plans, kept, absent))


def outer_jobs(
    chosen: Sequence[Model], outer: Plan, scorer: Scorer, collect: Callable[[Chunk], None]
) -> list[Job]:
    """Jobs that fit the i-th model on the i-th split, and report as one candidate."""

    def job(number: int, model: Model) -> Job:
        def renumbered(chunk: Chunk) -> None:
            collect(chunk._replace(numbers=chunk.numbers + number))

        plan = Plan(1, 1, outer.width, lambda numbers: outer.take(numbers + number))
        return Job([model], plan, scorer, renumbered)

    return [job(*numbered) for numbered in enumerate(chosen)]
