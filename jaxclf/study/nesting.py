"""Choices made inside each outer training set, and tested on rows that had no say in them."""

import dataclasses

import numpy as np

from jaxclf.study.splits import Plan, Split, Splitter
from jaxclf.study.study import Study


def inner_plans(study: Study, splits: Splitter, outer: Split) -> list[Plan]:
    """The splits of the training set of each outer split. They index all the live rows.

    They have one shape, so one program serves them all.
    """
    counts = outer.training_counts(len(study.live))
    groups = splits.group_of(study.data, study.cases.rows)

    def inner(number: int) -> Plan:
        rows, own = np.flatnonzero(counts[number]).astype(np.int32), counts[number]
        y = None if outer.y is None else outer.y[number]
        plan = splits.plan(study.cases, study.seed, rows, y)

        def take(numbers: np.ndarray) -> Split:
            split, tiled = plan.take(numbers), np.tile(own, (len(numbers), 1))
            if split.counts is not None:
                tiled[:, rows] *= split.counts.astype(tiled.dtype)
            labels = None if y is None else np.tile(y, (len(numbers), 1))
            return Split(np.append(rows, np.int32(-1))[split.test], tiled, y=labels)

        weight = plan.weight or own @ study.live.weight
        return dataclasses.replace(plan, take=take, weight=weight, groups=groups)

    plans = list(map(inner, range(len(counts))))
    return [plan.widened(max(each.width for each in plans)) for plan in plans]
