"""Every interval and paired test, from what each independent case does to a score.

A score is taken to be a mean: each test of a row has an *effect*, its part in the score's
departure from the expected. Effects add up within a case, and vary independently between cases.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from jaxclf.data import Cases
from jaxclf.results.confusion import confusion_matrix, no_information_rate

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

OVERLAP = 1.6
"""What multiplies a variance when the rows that are tested also train each other's rules.

The true factor runs from 1, for a stable rule, to about 2 on noise, and no unbiased estimate of
it exists. `benchmarks/honesty.py` measures what this value gives.
"""


@dataclass(frozen=True, eq=False)
class Tests:
    """An entry for each time that a row was tested.

    Attributes:
        row, y, weight: its position, class index and weight.
        split: the number of the fit that it tested.
        case: the number of its independent case: its group, or what its copies share.
        separate: how many separate cases it stands for.
        grouped: whether the cases are groups.
        overlap: 1 for one fitted rule, and `OVERLAP` for a method.
    """

    row: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    split: np.ndarray
    case: np.ndarray
    separate: np.ndarray
    grouped: bool
    overlap: float = 1

    @classmethod
    def of(cls, cases: Cases, groups: np.ndarray | None, rows: np.ndarray | None = None) -> Self:
        """One fit's tests of these live rows; by default of each once."""
        live, units = cases.live, cases.units(groups)
        rows = np.arange(len(live)) if rows is None else rows
        whole = groups is not None or cases.separate is None
        separate = np.ones(len(rows)) if whole else cases.separate[rows]  # type: ignore[index]
        case = rows if units is None else units[rows]
        y, weight = live.labels[rows], live.weight[rows]
        return cls(rows, y, weight, 0 * rows, case, separate, groups is not None)

    @cached_property
    def _visits(self) -> tuple[np.ndarray, np.ndarray]:
        """A number for each case's tests in one split, and what multiplies their squared sum."""
        if self.case is self.row:
            return np.arange(len(self.row)), np.bincount(self.row)[self.row] / self.separate
        pairs = self.split.astype(np.int64) * (int(self.case.max()) + 1) + self.case
        _, first, visit = np.unique(pairs, return_index=True, return_inverse=True)
        case = self.case[first]
        return visit, np.bincount(case)[case] / self.separate[first]

    def squares(self, effects: np.ndarray) -> np.ndarray:
        """Each case's part in the variance. Testing it again does not make that smaller."""
        visit, times = self._visits
        if self.case is self.row:
            return np.bincount(self.case, effects**2 * times)
        return np.bincount(self.case, effects * (np.bincount(visit, effects) * times)[visit])

    def between_fits(self, shares: np.ndarray, effects: np.ndarray) -> float:
        """The variance of a fit's own loss: what the cases of one split have in common."""
        together, apart = (np.bincount(each, effects) for each in (self.split, self._visits[0]))
        sizes = np.bincount(self.split, shares)
        return max(float(together @ together - apart @ apart), 0) / float(sizes @ sizes)

    def cases(self, shares: np.ndarray) -> float:
        """The effective number of cases, after Kish."""
        return self._plain[1] if shares is self._plain[0] else 1 / float(self.squares(shares).sum())

    @cached_property
    def _plain(self) -> tuple[np.ndarray, float, float]:
        """The shares without priors, which all models have, with their `cases` and `step`."""
        shares = self.weight / self.weight.sum()
        return shares, 1 / float(self.squares(shares).sum()), self._step(shares, shares)

    def rows(self, shares: np.ndarray) -> float:
        """The same, if there were no groups."""
        visit, times = self._visits
        return 1 / float(np.sum(shares**2 * times[visit])) if self.grouped else self.cases(shares)

    def by_case(self, effects: np.ndarray) -> np.ndarray:
        """The sum for each case, scaled so that its square is a variance."""
        return np.bincount(self.case, effects / np.sqrt(self.separate))

    def step(self, shares: np.ndarray, moves: np.ndarray | float) -> float:
        """How far the score goes if one case's losses move so, in the class where it is most."""
        if shares is self._plain[0] and isinstance(moves, float):
            return moves * self._plain[2]
        return self._step(shares, shares * moves)

    def _step(self, shares: np.ndarray, moves: np.ndarray) -> float:
        whole = np.bincount(self.case, moves / self.separate)[self.case]
        sizes = np.bincount(self.y, shares)
        return float(np.max(np.bincount(self.y, shares * whole)[sizes > 0] / sizes[sizes > 0]))

    def shares(self, priors: np.ndarray | None = None) -> np.ndarray:
        """The weights, scaled to sum to one; under priors, to each class's prior."""
        if priors is None:
            return self._plain[0]
        weight = self.weight * priors[self.y] / np.bincount(self.y, self.weight)[self.y]
        return weight / weight.sum()


class Range(NamedTuple):
    """The least and the most that something can be."""

    least: np.ndarray | float
    most: np.ndarray | float


@dataclass(frozen=True, eq=False)
class Evidence:
    """A loss, of which less is better, and how it rests on the tests.

    Attributes:
        shares, effects: each test's weight in the loss, and its effect.
        steps: how far the loss falls if one case does its best, and rises at its worst.
        limits: the range of the loss.
        chance: the loss if the answers had nothing to do with the classes.
        random: whether the fits draw random numbers, and so may differ a lot from each other.
    """

    loss: float
    tests: Tests
    shares: np.ndarray
    effects: np.ndarray
    steps: tuple[float, float]
    limits: Range
    chance: float = np.inf
    random: bool = False

    @classmethod
    def of_mean(
        cls, tests: Tests, losses: np.ndarray, reach: Range, priors: np.ndarray | None = None
    ) -> Self:
        """The mean of the tests' losses, each of which could have been anywhere within `reach`.

        Under priors the size of each class is taken as given, and its rows vary about its own mean.
        """
        shares = tests.shares(priors)
        losses = np.where(shares > 0, losses, 0)
        center = loss = float(np.sum(shares * losses))
        if priors is not None:
            weight = np.bincount(tests.y, tests.weight)[tests.y]
            center = np.bincount(tests.y, tests.weight * losses)[tests.y] / weight  # type: ignore[assignment]
        moves = center - reach.least, reach.most - center
        fall, rise = (tests.step(shares, each) for each in moves)
        limits = Range(np.min(reach.least), np.max(reach.most))
        return cls(loss, tests, shares, shares * (losses - center), (fall, rise), limits)

    @classmethod
    def of_actions(
        cls, tests: Tests, actions: np.ndarray, costs: np.ndarray, priors: np.ndarray | None = None
    ) -> Self:
        """The mean of `costs[true class, action]`. An infinite cost is one that is never risked."""
        finite = np.where(np.isinf(costs), costs.min(axis=1, keepdims=True), costs)
        ends = finite.min(axis=1), finite.max(axis=1)
        reach = Range(*(end[tests.y] if np.ptp(end) else float(end[0]) for end in ends))
        evidence = cls.of_mean(tests, costs[tests.y, actions], reach, priors)
        table = confusion_matrix(tests.y, actions, evidence.shares, costs.shape)
        return replace(evidence, chance=no_information_rate(table, costs))

    def _variance(self, effects: np.ndarray, random: bool) -> tuple[float, float]:
        """That of the mean over the fits, were the cases independent; and that of one fit."""
        tests = self.tests
        of_one = tests.between_fits(self.shares, effects) if random else 0.0
        return tests.squares(effects).sum() + of_one / (tests.split.max() + 1), of_one

    @cached_property
    def _own_variance(self) -> tuple[float, float]:
        return self._variance(self.effects, self.random)

    @property
    def standard_error(self) -> float:
        """That of the loss."""
        return float(np.sqrt(self.tests.overlap * self._own_variance[0]))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval. For the errors of one rule on separate rows it is Wilson's.

        Rows that are held out leave their class short in training, so a rule can do worse than
        chance on them. That is no evidence that it would on new rows.
        """
        (least, most), (fall, rise), overlap = self.limits, self.steps, self.tests.overlap
        variance, of_one = self._own_variance
        if overlap > 1:  # few cases tell a variance poorly, as in Student's t
            few = 1 + 3.5 / max(self.tests.cases(self.shares) - 1, 0.1)
            variance = overlap * few * variance + of_one
        below = _margin(variance, fall, self.loss - float(least))
        above = _margin(variance, rise, float(most) - self.loss)
        low = min(self.loss - below, self.chance - below / 2 if overlap > 1 else np.inf)
        return float(max(low, least)), float(min(self.loss + above, most))

    def p_value(self, other: Self) -> float:
        """The two-sided test that two losses, on the same tests, are equal in expectation.

        For the errors of two rules on separate rows, its statistic is McNemar's.
        """
        from scipy.special import stdtr

        lead, tests = self.loss - other.loss, self.tests
        if tests.overlap > 1:
            capped = min(self.loss, self.chance) - min(other.loss, other.chance)
            lead = float(np.clip(capped, min(lead, 0), max(lead, 0)))
        cases, rows = tests.cases(self.shares), tests.rows(self.shares)
        if abs(lead) <= 1e-12 * abs(self.loss) or cases < 1.5:
            return 1.0
        effects = self.effects - other.effects
        variance = self._variance(effects, self.random or other.random)[0]
        squares = tests.squares(effects)
        # Cases that happen to agree show no spread, which does not make the lead certain.
        variance = variance * cases / (cases - 1) + lead**2 / rows
        uneven = np.sum(squares**2) / max(squares.sum() ** 2, 1e-300) - 1 / cases
        freedom = min(cases - 1, 2 / max(uneven, 1e-9))  # Satterthwaite's
        # Within a large group the rows' own noise averages out, and the shared training is left.
        overlap = tests.overlap ** (1 + 1.2 * (1 - cases / rows))
        return float(2 * stdtr(freedom, -abs(lead) / np.sqrt(overlap * variance)))


def _margin(variance: float, step: float, room: float) -> float:
    """The distance d at which d² = z² V(d), as in Wilson's interval.

    If the truth were d away, that could be through cases that did not turn up, each of which moves
    the loss by a step. The variance would then be V(d) = (variance + step · d) (1 - d / room).
    """
    if room <= 0 or np.isinf(step):
        return max(room, 0)
    step = max(step, 0)
    a, b = 1 / _Z**2 + step / room, step - variance / room
    return float((b + np.sqrt(b**2 + 4 * a * variance)) / (2 * a))
