"""The results of a job, as estimates."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxclf.study.engine import Chunk, Job
from jaxclf.study.inference.estimates import Estimate
from jaxclf.study.inference.held_out import HeldOutAnswers, TestSets
from jaxclf.study.scoring import Pools, Table, Totals
from jaxclf.study.splits import Plan


class Results:
    """Collects a job's chunks. The answers for single rows may take a quarter of the budget.

    Where those were not asked for, had no room or were not in a checkpoint, the fits of a model
    are made again when its interval is first needed.
    """

    def __init__(
        self, study: Any, models: Sequence[Any], plan: Plan, scorer: Totals, choice: Any
    ) -> None:
        self.study, self.memory = study.detached(), study.engine.memory
        self.models, self.plan, self.scorer, self.choice = models, plan, scorer, choice
        measure, candidates = study.measure, len(models) if choice is None else 1
        self.named = ["losses"] if study.unlabeled else ["predictions"]
        self.named += ["decisions"] * (study.cost_table.costs is not None)
        self.named += ["losses"] * (measure.total in ("brier", "log_loss"))
        self.named += [measure.needs] * (measure.on_host is not None)
        kept = self.named if scorer.by_row else []
        self.table = Table(candidates, plan.count, kept, self.memory / 4)
        self.pools = None
        if measure.on_host is not None:
            self.pools = Pools(measure, study.cost_table.priors, study.live, plan, self.table)
        self.test_sets: dict[int, TestSets] = {}

    def collect(self, chunk: Chunk) -> None:
        """Take the results of some fits."""
        self.table.collect(chunk)
        if self.pools is not None:
            self.pools.collect(chunk)

    def estimate(self, candidate: int, plan: Plan | None = None, start: int = 0) -> Estimate:
        """A candidate's; on a part of the job's plan, if that and its first split are given."""
        study, plan = self.study, plan or self.plan
        if id(plan) not in self.test_sets:
            self.test_sets[id(plan)] = TestSets(study.cases, plan)
        recall = functools.partial(self._answers, candidate, start, plan.width)
        return Estimate(
            study.cost_table,
            study.measure,
            study.provenance,
            float(study.live.weight.sum() if plan.weight is None else plan.weight),
            study.cases.copies if plan.groups is None else None,
            self.table.row(candidate, slice(start, start + plan.count)),
            HeldOutAnswers(self.test_sets[id(plan)], recall),
            self.models[candidate].is_random,
        )

    def _answers(self, candidate: int, start: int, width: int, count: int) -> dict[str, np.ndarray]:
        span = slice(start, start + count)
        answers = self.table.answers(candidate, span) or self._again(candidate, span)
        return {name: each[:, :width] for name, each in answers.items()}

    def _again(self, candidate: int, span: slice) -> dict[str, np.ndarray]:
        choice, parts = np.full(self.plan.count, -1), {}
        wanted = np.full(self.plan.count, candidate) if self.choice is None else self.choice
        used, choice[span] = np.unique(wanted[span], return_inverse=True)

        def collect(chunk: Chunk) -> None:
            for j, number in enumerate(chunk.numbers.tolist()):
                parts[number] = [chunk.results[name][0, j] for name in self.named]

        models, scorer = [self.models[i] for i in used], self.scorer
        scorer = scorer.replace(by_row=self.study.measure.total)
        self.study.resumed(self.memory).run([Job(models, self.plan, scorer, collect, choice)])
        stacks = map(np.array, zip(*map(parts.get, sorted(parts)), strict=True))
        return dict(zip(self.named, stacks, strict=True))
