"""Held-out answers as evidence for each kind of measure."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxclf.fitting import CostTable
from jaxclf.results.uncertainty import Evidence, Range, Tests
from jaxclf.study.scoring import Answered, Measure, RocArea, under_priors

_BEYOND = 2  # an unbounded loss is taken to reach so many times the largest that was seen
_SHUFFLES = 8


def evidence_for(
    measure: Measure, cost_table: CostTable, tests: Tests, said: dict[str, np.ndarray]
) -> Evidence:
    """From what was `said` in each test. A score of which more is better changes its sign."""
    k, priors = len(cost_table.classes), cost_table.priors
    if isinstance(measure.on_host, RocArea):
        rows = under_priors(Answered(tests.y, said["evidence"], tests.weight, tests.split), priors)
        area, losses = measure.on_host.placements(rows)
        found = Evidence.of_mean(tests, losses, Range(0, 2), np.ones(k))
        return replace(found, loss=-area, limits=Range(-1, 0), chance=-0.5)
    if measure.on_host is not None:
        return _linearized(measure, cost_table, tests, said[measure.needs or ""])
    if "predictions" not in said or measure.total in ("brier", "log_loss"):
        losses = said["losses"].astype(float)
        most = _BEYOND * losses.max() if np.isinf(measure.most) else measure.most
        if measure.total == "log_loss":  # a class that no row gainsays may yet be wrong once in n
            most = max(most, np.log(tests.cases(tests.shares())))
        found = Evidence.of_mean(tests, losses, Range(0, most), priors)
        return replace(found, limits=Range(0, measure.most))
    if measure.total == "wrong":
        return Evidence.of_actions(tests, said["predictions"], 1 - np.eye(k), priors)
    decided = said.get("decisions", said["predictions"])
    if measure.total == "balanced":
        return Evidence.of_actions(tests, decided, cost_table.mistakes, np.ones(k))
    return Evidence.of_actions(tests, decided, cost_table.losses, priors)


def _linearized(
    measure: Measure, cost_table: CostTable, tests: Tests, said: np.ndarray
) -> Evidence:
    """A row's loss is taken to be what a little more weight on one like it does to the score."""
    score, k = measure.on_host, len(cost_table.classes)
    assert score is not None

    def loss(rows: Answered) -> float:
        return measure.sign * score.or_nan(rows)

    once = np.sort(np.unique(tests.row, return_index=True)[1])
    seen = Answered(tests.y, said, tests.weight, 0 * tests.y).take(once)
    seen = under_priors(seen, cost_table.priors)
    kind, y, examples = (_bins if said.ndim == 2 else _cells)(tests.y, said, k)
    base, total = loss(seen), seen.weight.sum()
    little = 0.1 * seen.weight.mean() if score.takes_weights else 1.0

    def slope(*example: np.ndarray) -> float:
        one: Any = *(each[None] for each in example), [little], [0]
        more = Answered(*(np.concatenate(pair) for pair in zip(seen, one, strict=True)))
        return (loss(more) - base) * (total + little) / little

    slopes = np.nan_to_num(list(map(slope, y, examples)))
    low, high = np.full(k, np.inf), np.full(k, -np.inf)
    np.minimum.at(low, y, slopes)
    np.maximum.at(high, y, slopes)
    found = Evidence.of_mean(
        tests, slopes[kind], Range(low[tests.y], high[tests.y]), cost_table.priors
    )
    random = np.random.default_rng(0)
    blind = [loss(seen._replace(said=random.permutation(seen.said))) for _ in range(_SHUFFLES)]
    limits, chance = _limits(loss, seen, k, base), np.nan_to_num(np.mean(blind), nan=np.inf)
    # Such a score may rest on its smallest class, so the cases are counted as if it did.
    return replace(found, loss=base, shares=tests.shares(np.ones(k)), limits=limits, chance=chance)


Kinds = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The kind of each test; and for each kind, with the best and worst, a class and an answer."""


def _cells(y: np.ndarray, said: np.ndarray, k: int) -> Kinds:
    """Labels: a kind for each cell of the confusion matrix that was or could well be met."""
    own, width = np.unique(y), max(k, int(said.max()) + 1)
    cells = y.astype(int) * width + said
    possible = own[:, None] * width + (own[:, None] + np.arange(-1, 2)) % k
    kinds = np.union1d(cells, possible)
    return np.searchsorted(kinds, cells), *np.divmod(kinds, width)


def _bins(y: np.ndarray, said: np.ndarray, k: int) -> Kinds:
    """Posteriors: a kind for the rows of a class that have about the same one for it."""
    kind = np.empty(len(y), int)
    classes: list[int] = []
    examples: list[int] = []
    for own in np.unique(y):
        rows = np.flatnonzero(y == own)
        rows = rows[np.argsort(said[rows, own])]
        # The worst rows come first. They move a score the most, and get the finest bins.
        edges = np.union1d(2 ** np.arange(len(rows).bit_length()), np.arange(8) * len(rows) // 8)
        for members in filter(len, np.split(rows, edges)):
            kind[members] = len(examples)
            examples.append(members[len(members) // 2])
        examples += [int(said[:, own].argmin()), int(said[:, own].argmax())]
        classes += [own] * (len(examples) - len(classes))
    return kind, np.array(classes), said[examples]


def _limits(loss: Callable[[Answered], float], seen: Answered, k: int, base: float) -> Range:
    """The range of the loss over answers that are all right, all wrong, or all alike."""
    answers = seen.y, (seen.y + 1) % k, 0 * seen.y, 0 * seen.y + k - 1
    graded = seen.said.ndim == 2
    values = [loss(seen._replace(said=np.eye(k)[each] if graded else each)) for each in answers]
    return Range(np.nanmin([base, *values]), np.nanmax([base, *values]))
