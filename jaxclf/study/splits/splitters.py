"""Ways to divide the rows into training and test sets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxclf.data import Cases, Data, first_members, numbered
from jaxclf.fitting import checks, require_count
from jaxclf.study.splits.plans import Plan, Split, random_words, sorted_rows


@dataclass(frozen=True, eq=False)
class Splitter:
    """The base of `KFold`, `LeaveOneOut` and `HoldOut`.

    Rows of weight zero are in no split. With `groups`, one value for each row, all the
    rows of a group stay on one side; by default the groups are the data's own. Without
    groups, so do the copies of a row, unless they are separate cases.
    """

    groups: Any = field(default=None, kw_only=True, repr=False)

    def plan(
        self, cases: Cases, seed: np.ndarray, among: Any = None, y: np.ndarray | None = None
    ) -> Plan:
        """The splits of the live rows, or of those at some positions, with other labels if any."""
        among = slice(None) if among is None else among
        y, weight = (cases.live.labels if y is None else y)[among], cases.live.weight[among]
        if (group := self.group_of(cases.table, cases.rows[among])) is not None:
            return self.of_groups(y[None], weight[None], group, seed)
        if cases.case is None:
            return self._of_rows(y, seed)
        case = numbered(cases.case[among])
        return self._of_rows(y[first_members(case)], seed).spread(case)

    def group_of(self, data: Data, rows: np.ndarray) -> np.ndarray | None:
        """The index of each of these rows' group, if they have any."""
        codes = data.groups if self.groups is None else data.group_codes(self.groups)
        return None if codes is None else np.unique(codes[rows], return_inverse=True)[1]

    def split(self, data: Data, key: checks.Key = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The training and the test indices of each split that a study with this key makes.

        A row whose weight counts separate cases is named once for each of them.
        """
        cases = Cases.of(data)
        plan, live = self.plan(cases, checks.key_bits(key)), cases.rows
        for number in range(plan.count):
            split = plan.take(np.array([number]))
            training = np.repeat(live, split.training_counts(len(live))[0])
            yield training, live[np.sort(split.test[split.test >= 0])]

    def _of_rows(self, y: np.ndarray, seed: np.ndarray) -> Plan:
        raise NotImplementedError

    def of_groups(
        self, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: np.ndarray
    ) -> Plan:
        """The splits of whole groups under each of some [labelings, n], one after another."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class KFold(Splitter):
    """Shuffled folds, each tested once in each repeat.

    Folds differ in size by at most one row. If `stratified`, so do their counts of each
    class. Groups are dealt whole, as evenly as their sizes allow.
    """

    folds: int = 10
    repeats: int = 1
    stratified: bool = True

    def __post_init__(self) -> None:
        require_count("The number of folds", self.folds, 2)
        require_count("The number of repeats", self.repeats, 1)

    def _require_enough(self, count: int, what: str) -> None:
        if self.folds > count:
            raise ValueError(
                f"There are more folds ({self.folds}) than {what} ({count}). "
                f"Use at most {count} folds, or LeaveOneOut. Copies of a measurement count once."
            )

    def _of_rows(self, y: np.ndarray, seed: np.ndarray) -> Plan:
        self._require_enough(len(y), "rows")
        strata, width = y * self.stratified, -(-len(y) // self.folds)

        def deal(first: int, count: int) -> np.ndarray:
            rows = np.full((count, width * self.folds), -1, np.int32)
            rows[:, : len(y)] = _shuffled_by_class(strata, seed, first, count)
            return rows.reshape(count, width, self.folds).transpose(0, 2, 1)

        return _repeated(self.repeats, self.folds, width, deal, partition=True)

    def of_groups(
        self, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: np.ndarray
    ) -> Plan:
        self._require_enough(group.max() + 1, "groups")
        shares = np.ones(self.folds)
        fold = _deal_groups(y * self.stratified, weight, group, shares, seed, self.repeats)
        return _by_group(fold, group, self.folds, partition=True)


@dataclass(frozen=True, eq=False)
class LeaveOneOut(Splitter):
    """Each row in turn is the test set; with `groups`, each group."""

    def _of_rows(self, y: np.ndarray, seed: np.ndarray) -> Plan:
        return Plan(1, len(y), 1, lambda rows: Split(rows[:, None].astype(np.int32)), True)

    def of_groups(
        self, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: np.ndarray
    ) -> Plan:
        _require_two(group)
        groups = int(group.max()) + 1
        return _by_group(np.tile(np.arange(groups), (len(y), 1)), group, groups, partition=True)


@dataclass(frozen=True, eq=False)
class HoldOut(Splitter):
    """A random `fraction` of the rows is the test set, drawn anew in each repeat."""

    fraction: float = 0.3
    repeats: int = 1
    stratified: bool = True

    def __post_init__(self) -> None:
        if not 0 < self.fraction < 1:
            raise ValueError(
                f"The fraction held out must lie between 0 and 1, not {self.fraction}."
            )
        require_count("The number of repeats", self.repeats, 1)

    def _of_rows(self, y: np.ndarray, seed: np.ndarray) -> Plan:
        width = int(np.clip(round(self.fraction * len(y)), 1, len(y) - 1))
        evenly = ((np.arange(width) + 0.5) * len(y) / width).astype(int)

        def deal(first: int, count: int) -> np.ndarray:
            return _shuffled_by_class(y * self.stratified, seed, first, count)[:, None, evenly]

        return _repeated(self.repeats, 1, width, deal, partition=False)

    def of_groups(
        self, y: np.ndarray, weight: np.ndarray, group: np.ndarray, seed: np.ndarray
    ) -> Plan:
        _require_two(group)
        shares = np.array([self.fraction, 1 - self.fraction])
        fold = _deal_groups(y * self.stratified, weight, group, shares, seed, self.repeats)
        return _by_group(fold, group, 1, partition=False)


def _require_two(group: np.ndarray) -> None:
    if group.max() == 0:
        raise ValueError("All the rows are in one group, so none can be held out. Check `groups`.")


def _repeated(
    repeats: int, folds: int, width: int, deal: Callable[[int, int], np.ndarray], partition: bool
) -> Plan:
    """A plan from `deal(first, count)`, the [count, folds, width] test rows of some repeats."""

    def take(numbers: np.ndarray) -> Split:
        repeat, fold = np.divmod(numbers, folds)
        return Split(deal(repeat[0], repeat[-1] - repeat[0] + 1)[repeat - repeat[0], fold])

    return Plan(int(repeats), int(folds), width, take, partition)


def _shuffled_by_class(y: np.ndarray, seed: np.ndarray, first: int, count: int) -> np.ndarray:
    """[count, n] row indices, sorted by class and random within each."""
    class_bits = int(y.max()).bit_length() + 1
    words = random_words(seed, first, count, len(y)) >> class_bits
    words |= y.astype(np.uint64) << (64 - class_bits)
    return sorted_rows(words)


def _deal_groups(
    y: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    shares: np.ndarray,
    seed: np.ndarray,
    repeats: int,
) -> np.ndarray:
    """[labelings × repeats, groups] folds. A group joins the fold that most lacks its classes."""
    shape = len(y), int(group.max()) + 1, int(y.max()) + 1
    cells = np.ravel_multi_index((np.arange(len(y))[:, None], group[None], y), shape)
    counts = None if np.any(weight % 1) else weight.ravel()
    sizes = np.bincount(cells.ravel(), counts, np.prod(shape)).reshape(shape)
    rarity = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1)
    noise = random_words(seed, 0, repeats, shape[1]) / 2.0**64
    # Large groups tend to go first.
    order = np.argsort(-sizes.sum(axis=2)[:, None] * (1 + noise), axis=2).reshape(-1, shape[1])
    filled, each = np.zeros((len(order), len(shares), shape[2])), np.arange(len(order))
    fold, own = np.empty(order.shape, np.int32), each // repeats
    for chosen in order.T:
        # Among folds that lack them equally, the emptiest wins, so that none stays empty.
        crowding = np.einsum("rfk,rk->rf", filled, rarity[own, chosen] + 1e-9) / shares
        fold[each, chosen] = crowding.argmin(axis=1)
        filled[each, fold[each, chosen]] += sizes[own, chosen]
    return fold


def _by_group(fold: np.ndarray, group: np.ndarray, folds: int, partition: bool) -> Plan:
    """The plan that tests folds 0 to `folds` - 1 of a [repeats, groups] assignment."""
    sizes = np.bincount(group)
    width = int(max(np.bincount(row, sizes)[:folds].max() for row in fold))

    def take(numbers: np.ndarray) -> Split:
        test = np.full((len(numbers), width), -1, np.int32)
        for rows, (repeat, number) in zip(test, (divmod(i, folds) for i in numbers), strict=True):
            members = np.flatnonzero((fold[repeat] == number)[group])
            rows[: len(members)] = members
        return Split(test)

    return Plan(len(fold), int(folds), width, take, partition, groups=group)
