"""What every study starts from: its rows, its key, what it measures, and where it runs."""

import copy
import os
from collections.abc import Callable, Sequence
from typing import Any, Self, TypedDict

import numpy as np

from jaxclf.core.decisions import Policy
from jaxclf.core.model import Classifier
from jaxclf.fitting import checks
from jaxclf.fitting.checks import makes_codes
from jaxclf.fitting.data import Data
from jaxclf.fitting.procedure import Procedure
from jaxclf.fitting.stakes import Stakes, require_posteriors
from jaxclf.study.engine import Engine
from jaxclf.study.estimates import Estimate
from jaxclf.study.foreign import Foreign, is_foreign
from jaxclf.study.given_splits import as_splitter
from jaxclf.study.jobs import Chunk, Job
from jaxclf.study.measures import SQUARED_ERROR, measure_of
from jaxclf.study.plans import Plan
from jaxclf.study.program import Scorer
from jaxclf.study.provenance import Provenance
from jaxclf.study.scorers import HeldOut, Reconstruction
from jaxclf.study.tallies import Table


class Resources(TypedDict, total=False):
    """Where a study runs. None of these changes its result.

    Attributes:
        memory: the budget in bytes beyond the data; by default 2 GiB, or half an accelerator's.
        checkpoint: a file that keeps finished fits, so that a rerun does only the rest.
        mesh: from `jax.make_mesh`: spread the fits over its devices.
    """

    memory: float | None
    checkpoint: str | os.PathLike[str] | None
    mesh: Any


class Options(Resources, total=False):
    """The same, and what a study measures.

    Attributes:
        costs: `costs[true class, action]`. Decisions are taken under them, and their mean
            `cost` ranks; the `error` stays that of the likeliest class.
        priors: weigh each class by its prior, and adjust posteriors to them.
        score: rank by "balanced_error", "brier", "log_loss", "roc_area", or a `Score`.
    """

    costs: Any
    priors: Any
    score: Any


class Study:
    """Checks a study's arguments, and turns its models and splits into estimates.

    Attributes:
        live: the rows of positive weight.
    """

    def __init__(
        self, data: Data, key: checks.Key, /, unlabeled: bool = False, **options: Any
    ) -> None:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            known = ", ".join(sorted(Options.__optional_keys__))
            raise TypeError(f"A study has no option {unknown[0]!r}. It has: {known}.")
        self.data, self.seed = checks.require_data(data), checks.key_bits(key)
        self.provenance, self.unlabeled = Provenance.of(data, self.seed), unlabeled
        if unlabeled:
            self.data = data = data.unlabeled()
        else:
            checks.require_two_classes(data)
        self.live = data if data.weight.all() else data[data.weight > 0]
        self._judge_by(*(options.pop(name, None) for name in ("costs", "priors", "score")))
        self.engine = Engine(self.live, self.seed, self.provenance, **options)

    def _judge_by(self, costs: Any = None, priors: Any = None, score: Any = None) -> None:
        if self.unlabeled and any(given is not None for given in (costs, priors, score)):
            raise TypeError("Costs, priors and scores are for classifiers. Leave them out.")
        self.stakes = Stakes.of(self.data.classes, costs, priors)
        self.measure = SQUARED_ERROR if self.unlabeled else measure_of(score, self.stakes)

    def judged_by(self, **options: Any) -> Self:
        """The same study under other costs, priors or score."""
        other = copy.copy(self)
        other._judge_by(**options)
        return other

    def bind(self, model: Any) -> Any:
        """A model that suits the data, and can be judged as this study does."""
        if is_foreign(model):
            model = Foreign(model, self.live, self.seed)
        elif isinstance(model, Procedure):
            model.check(self)
        else:
            model = checks.bind(model, self.data)
            checks.require_rows(model, self.data)
        if self.unlabeled and makes_codes(model):
            return model
        if self.unlabeled or not isinstance(model.final, Classifier):
            name, kind = type(model.final).__name__, "coder" if self.unlabeled else "classifier"
            raise TypeError(f"{name} is not a {kind}. End a Pipeline with one to measure errors.")
        self.stakes.policy(model)
        if self.measure.needs_posteriors:
            require_posteriors(model)
        return model

    def plan(self, splits: Any) -> Plan:
        """The plan of some splits; by default ten stratified folds."""
        return as_splitter(splits).plan(self.data, self.seed)

    def scorer(self, plan: Plan, *wanted: str, training: bool = False) -> Scorer:
        """What to measure on each fit of the plan, with these further results."""
        if self.unlabeled:
            return Reconstruction(training)
        needs, priors = self.measure.needs, self.stakes.priors
        by_prior = balance = None
        if priors is not None or needs == "balanced":
            sizes = np.bincount(
                self.live.labels,
                self.live.weight * plan.tests(len(self.live)),
                len(self.live.classes),
            )
            by_prior = None if priors is None else self.stakes.class_weights(sizes)
            balance = sizes.sum() / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, np.inf)
        wanted = tuple(sorted({*wanted, needs or ""} - {""}))
        policy = Policy(self.stakes.costs, priors)
        return HeldOut(training, policy, by_prior, balance if needs == "balanced" else None, wanted)

    def run(self, jobs: Sequence[Job]) -> None:
        """Do the jobs. A procedure first chooses a model for each split."""
        self.engine.run([part for job in jobs for part in self._parts(job)])

    def _parts(self, job: Job) -> list[Job]:
        tuned = np.array([isinstance(model, Procedure) for model in job.models])
        if not tuned.any():
            return [job]

        def reporting(positions: Any) -> Callable[[Chunk], None]:
            if job.choice is not None:
                return job.collect
            return lambda chunk: job.collect(chunk._replace(candidates=positions[chunk.candidates]))

        parts, plain = [], np.flatnonzero(~tuned)
        if len(plain):
            among = np.append(np.where(tuned, -1, np.cumsum(~tuned) - 1), -1)
            choice = None if job.choice is None else among[job.choice]
            parts.append(
                Job(
                    [job.models[i] for i in plain.tolist()],
                    job.plan,
                    job.scorer,
                    reporting(plain),
                    choice,
                )
            )
        for i in np.flatnonzero(tuned).tolist():
            choice = np.full(job.plan.count, -1)
            numbers = np.flatnonzero(choice if job.choice is None else job.choice == i)
            if len(numbers):
                models, choice[numbers] = job.models[i].choose(self, job.plan, numbers)
                parts += self._parts(
                    Job(models, job.plan, job.scorer, reporting(np.array([i])), choice)
                )
        return parts

    def job(
        self,
        models: Sequence[Any],
        plan: Plan,
        scorer: Scorer | None = None,
        choice: np.ndarray | None = None,
    ) -> tuple[Job, Table]:
        """A job, and the table that it fills."""
        table = Table(len(models) if choice is None else 1, plan.count)

        def collect(chunk: Chunk) -> None:
            table.collect(self.measure.completed(chunk, self.live))

        return Job(models, plan, scorer or self.scorer(plan), collect, choice), table

    def table(self, *arguments: Any) -> Table:
        """The table of one such job, once it is done."""
        job, table = self.job(*arguments)
        self.run([job])
        return table

    def estimate(self, results: dict[str, np.ndarray], plan: Plan) -> Estimate:
        """From a row of a table."""
        weight = self.live.weight.sum() if plan.weight is None else plan.weight
        return Estimate(self.stakes, self.measure, self.provenance, float(weight), results)

    def estimates(self, models: Sequence[Any], plan: Plan) -> list[Estimate]:
        """Each model's, on the plan's splits."""
        table = self.table(models, plan)
        return [self.estimate(table.row(i), plan) for i in range(len(models))]
