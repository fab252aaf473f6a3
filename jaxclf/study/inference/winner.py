"""What to expect of the best of several models, without the luck that helped it win.

The losses of all the models are shaken together, by noise with the covariance that their cases
show. The winner of each shake is picked on loss + a · noise, and judged on loss - noise / a. The
two are uncorrelated, so being picked gains it nothing. No model is fitted again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jaxclf.results import report
from jaxclf.results.uncertainty import Evidence
from jaxclf.study.inference.estimates import Estimate
from jaxclf.study.scoring import COST, ERROR, Measure

_SHAKES = 500  # and as many with the opposite sign
_GENTLE = 0.5  # a; with a larger one, a good model would lose picks that it really wins
# What overlapping training sets add to a variance, for any rule and for one no better than chance.
# `uncertainty.OVERLAP` must be enough, while these must be right on average. They are simulated.
_OVERLAP, _ON_NOISE = 0.15, 0.4
_BUCKETS = 1024
_MOST_MODELS, _FEW = 2000, 64


@dataclass(frozen=True, repr=False)
class Selected:
    """The figures of "pick the best, then use it" on new rows. A clear winner keeps its own.

    Attributes:
        error, cost, score: as for an `Estimate`.
        interval: the 95% interval of the score.
    """

    error: float
    cost: float
    score: float
    interval: tuple[float, float]
    measure: Measure

    def __repr__(self) -> str:
        show = self.measure.show
        return (
            f"The {self.measure.name} to expect of the best is {show(self.score)} "
            f"(95% interval {report.span(self.interval, show)}), allowing for its luck."
        )


def selected(ranked: Sequence[Estimate]) -> Selected:
    """From estimates on the same splits, of which the first was picked."""
    best, measure = ranked[0], ranked[0].measure
    if not np.isfinite(best.score):
        return Selected(best.error, best.cost, best.score, best.interval, measure)
    rivals = [each for each in ranked if np.isfinite(each.score)]
    if len(rivals) > _MOST_MODELS:  # the best half, and an even sample of the rest
        half = _MOST_MODELS // 2
        rivals = rivals[:half] + rivals[half :: -(-(len(rivals) - half) // half)]
    error = ERROR if len(best.classes) else measure
    cost = error if best.cost_table.costs is None else COST
    measures = list(dict.fromkeys([measure, error, cost]))
    losses, noise = _shaken(rivals, measures, best.tested_share)
    shake = np.arange(noise.shape[2])
    picked = np.argmin(losses[0][:, None] + _GENTLE * noise[0], axis=0)
    judged = (losses[:, picked] - noise[:, picked, shake] / _GENTLE).mean(axis=1)
    judged = np.where(picked.any(), judged, losses[:, 0])
    expected = {
        each: _moved(best.evidence(each), value)
        for each, value in zip(measures, judged, strict=True)
    }
    values = [each.sign * expected[each].loss for each in (error, cost, measure)]
    ends = *best.interval, *measure.unsigned(expected[measure].interval)
    return Selected(values[0], values[1], values[2], (min(ends), max(ends)), measure)


def _moved(evidence: Evidence, loss: float) -> Evidence:
    return replace(evidence, loss=float(np.clip(loss, *evidence.limits)))


def _correlated(effects: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """[m, shakes] normal noise with the covariance effects · effectsᵀ."""
    if len(effects) > _FEW:
        return effects @ random.normal(size=(effects.shape[1], _SHAKES))
    # Unlike `@`, einsum wakes no threads, which would spin and slow the next study.
    values, axes = np.linalg.eigh(np.einsum("ik,jk->ij", effects, effects))
    root = np.einsum("ik,jk->ij", axes * np.sqrt(np.maximum(values, 0)), axes)
    return np.einsum("ij,jk->ik", root, random.normal(size=(len(root), _SHAKES)))


def _shaken(
    rivals: Sequence[Estimate], measures: list[Measure], tested: float
) -> tuple[np.ndarray, np.ndarray]:
    """[measures, models] losses, and [measures, models, shakes] noise."""
    random, losses = np.random.default_rng(0), []
    effects: list[np.ndarray] = []
    for evidence in (rival.evidence(measure) for measure in measures for rival in rivals):
        by_case = evidence.tests.by_case(evidence.effects)
        if not effects:  # with random signs, cases can share a bucket and keep their covariances
            signs = random.choice([-1.0, 1], len(by_case))
            bucket = np.arange(len(by_case)) % _BUCKETS
        buckets = np.bincount(bucket, signs * by_case)
        spread = evidence.standard_error / evidence.tests.overlap**0.5
        skill = max(evidence.chance - evidence.loss, 0) / spread if spread else 0
        overlap = 1 + tested * (_OVERLAP + _ON_NOISE / (1 + (skill / 1.2) ** 4))
        losses.append(evidence.loss)
        effects.append(buckets * spread * overlap**0.5 / (np.linalg.norm(buckets) or 1))
    noise = _correlated(np.array(effects), random)
    shape = len(measures), len(rivals)
    return np.reshape(losses, shape), np.hstack([noise, -noise]).reshape(*shape, -1)
