"""Plans with the labels shuffled, which under the null hypothesis are as likely as the true one.

A row's weight goes with its label, since weights often follow the class. The splits depend on the
labels too, so they go with them, or are made anew.
"""

import dataclasses
from typing import Any

import numpy as np

from jaxclf.data import Cases
from jaxclf.study.splits.given import Splits
from jaxclf.study.splits.plans import Plan, Split, joined, random_words, sorted_rows
from jaxclf.study.splits.splitters import Splitter

_DEALT_AT_ONCE = 2**22  # rows times shuffles


def shuffled(cases: Cases, splitter: Splitter, plan: Plan, seed: np.ndarray, count: int) -> Plan:
    """The plan itself, and then the same under each of so many shuffles."""
    y, weight, group = cases.live.labels, cases.live.weight, plan.groups
    kind, even = np.min_scalar_type(-len(cases.live.classes)), np.all(weight == weight[0])

    def sources(numbers: np.ndarray) -> np.ndarray:
        """[shuffles, n] the row whose label each row takes."""
        least, span = numbers[0], numbers[-1] - numbers[0] + 1
        noise = random_words(np.append(seed, np.uint32(4)), least, span, len(y))[numbers - least]
        source = _order(noise) if group is None else _among_groups(noise, y, group)
        source[numbers == 0] = np.arange(len(y))
        return source

    anew, first = None, plan.take(np.arange(plan.count))
    if group is not None:
        blocks = np.array_split(np.arange(count + 1), count * len(y) // _DEALT_AT_ONCE + 1)
        each = (sources(block) for block in blocks if len(block))
        parts = [part for source in each for part in _anew(cases, splitter, plan, seed, source)]
        width = max(part.width for part in parts)
        anew = joined([part.widened(width) for part in parts])

    def take(numbers: np.ndarray) -> Split:
        shuffle, number = np.divmod(numbers, plan.count)
        each, position = np.unique(shuffle, return_inverse=True)
        source = sources(each)
        if anew is not None:
            test, counts = (split := anew.take(numbers)).test, split.counts
        else:
            place = np.full((len(each), len(y) + 1), -1, np.int32)
            np.put_along_axis(place, source, np.arange(len(y), dtype=np.int32), axis=1)
            test, counts = place[position[:, None], first.test[number]], first.counts
            counts = None if counts is None else counts[number[:, None], source[position]]
        if not even:
            counts = (weight[source] / weight)[position] * (1 if counts is None else counts)
        return Split(test, counts, y=y.astype(kind)[source][position])

    changes: dict[str, Any] = {"repeats": plan.repeats * (count + 1), "parts": [plan] * (count + 1)}
    if anew is not None:
        changes |= {"width": anew.width, "partition": plan.partition and anew.partition}
    return dataclasses.replace(plan, take=take, **changes)


def _order(noise: np.ndarray) -> np.ndarray:
    """A random order in each row of random words."""
    few = noise.shape[1] <= 4096  # among more, the high bits could tie
    return sorted_rows(noise) if few else np.argsort(noise)


def _among_groups(noise: np.ndarray, y: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Groups of one label trade with each other, and mixed ones with those of their size.

    Within each group the labels are then in a random order.
    """
    sizes, members = np.bincount(group), np.argsort(group, kind="stable")
    starts = np.cumsum(sizes) - sizes
    mixed = np.bincount(group, y != y[members[starts]][group]) > 0
    like, partner = sizes * mixed, np.empty((len(noise), len(sizes)), int)
    own_words = noise[:, members[starts]] << np.uint64(32)  # the other half orders the rows
    partner[:, np.argsort(like, kind="stable")] = np.lexsort(np.broadcast_arrays(own_words, like))
    within = np.lexsort(np.broadcast_arrays(noise >> np.uint64(32), group))
    turn, other = np.argsort(members) - starts[group], partner[:, group]
    return np.take_along_axis(within, starts[other] + turn % sizes[other], axis=1)


def _anew(
    cases: Cases, splitter: Splitter, plan: Plan, seed: np.ndarray, source: np.ndarray
) -> list[Plan]:
    """The splits of whole groups under some shuffles."""
    live, group = cases.live, plan.groups
    if not isinstance(splitter, Splits):
        return [splitter.of_groups(live.labels[source], live.weight[source], group, seed)]
    splits = plan.take(np.arange(plan.count))
    tested = np.zeros((plan.count, len(live) + 1), bool)
    np.put_along_axis(tested, splits.test, True, axis=1)
    trained, plans = splits.training_counts(len(live)), []
    for own in source:
        if np.array_equal(own, np.arange(len(own))):
            plans.append(plan)
        elif isinstance(splitter.source, list):  # a group takes the place of its partner
            sides = zip(trained[:, own].astype(int), tested[:, own], strict=True)
            plans.append(splitter.of_sides(cases, sides))
        else:
            plans.append(splitter.plan(cases, seed, y=live.labels[own]))
    return plans
