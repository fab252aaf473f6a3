"""What every study starts from: its rows, its key, what it measures, and where it runs."""

import copy
import os
from collections.abc import Callable, Sequence
from typing import Any, Self, TypedDict

import numpy as np

from jaxclf.core import Classifier, Policy
from jaxclf.data import Cases, Data
from jaxclf.fitting import CostTable, Procedure, checks, makes_codes, require_posteriors
from jaxclf.results.provenance import Provenance
from jaxclf.study.engine import Chunk, Engine, Job, SklearnModel, is_sklearn
from jaxclf.study.inference import Estimate, Results
from jaxclf.study.scoring import SQUARED_ERROR, HeldOut, Reconstruction, Totals, measure_of
from jaxclf.study.splits import Plan, as_splitter, bootstrap_plan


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
        cases: the data's independent cases.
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
        self.cases = Cases.of(data)
        self._judge_by(*(options.pop(name, None) for name in ("costs", "priors", "score")))
        self.engine = Engine(self.live, self.seed, self.provenance, **options)

    def _judge_by(self, costs: Any = None, priors: Any = None, score: Any = None) -> None:
        if self.unlabeled and any(given is not None for given in (costs, priors, score)):
            raise TypeError("Costs, priors and scores are for classifiers. Leave them out.")
        self.cost_table = CostTable.of(self.data.classes, costs, priors)
        self.measure = SQUARED_ERROR if self.unlabeled else measure_of(score, self.cost_table)

    def judged_by(self, **options: Any) -> Self:
        """The same study under other costs, priors or score."""
        other = copy.copy(self)
        other._judge_by(**options)
        return other

    def of_whole_cases(self, groups: np.ndarray | None) -> Self:
        """The same study, with the copies that are one case as one row."""
        if self.cases.case is None:
            return self
        other = copy.copy(self)
        other.cases = self.cases.merged(groups)
        other.engine = self.engine.on(other.live)
        return other

    @property
    def live(self) -> Data:
        """The rows on which the fits run."""
        return self.cases.live

    def detached(self) -> Self:
        """The same study without its engine, for a result to keep. `resumed` gives it a new one."""
        other = copy.copy(self)
        del other.engine
        return other

    def resumed(self, memory: float) -> Self:
        """With an engine on this host alone, and no checkpoint."""
        other = copy.copy(self)
        other.engine = Engine(self.live, self.seed, self.provenance, memory)
        return other

    def bind(self, model: Any) -> Any:
        """A model that suits the data, and can be judged as this study does."""
        if is_sklearn(model):
            model = SklearnModel(model, self.live, self.seed)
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
        self.cost_table.policy(model)
        if self.measure.needs_posteriors:
            require_posteriors(model)
        return model

    def plan(self, splits: Any) -> Plan:
        """The plan of some splits; by default ten stratified folds."""
        return as_splitter(splits).plan(self.cases, self.seed)

    def replicates(self, count: int) -> Plan:
        """The plan of a bootstrap, which draws the groups, or else the cases."""
        return bootstrap_plan(len(self.live), count, self.seed, self.cases.units(self.live.groups))

    def scorer(
        self, plan: Plan, *wanted: str, training: bool = False, intervals: bool = True
    ) -> Totals:
        """What to measure on each fit of the plan, with these further results.

        Without `intervals` it is quicker, and an interval that is wanted after all costs new fits.
        """
        by_row = self.measure.total if intervals else None
        if self.unlabeled:
            return Reconstruction(training, by_row=by_row)
        needs, priors = self.measure.needs, self.cost_table.priors
        by_prior = balance = None
        if priors is not None or needs == "balanced":
            sizes = np.bincount(
                self.live.labels,
                self.live.weight * plan.tests(len(self.live)),
                len(self.live.classes),
            )
            by_prior = None if priors is None else self.cost_table.class_weights(sizes)
            balance = sizes.sum() / np.count_nonzero(sizes) / np.where(sizes > 0, sizes, np.inf)
        if needs != "balanced":
            balance = None
        elif self.cost_table.costs is not None:
            wanted += ("decisions",)
        wanted = tuple(sorted({*wanted, needs or ""} - {""}))
        policy = Policy(self.cost_table.costs, priors)
        return HeldOut(training, policy, by_prior, balance, wanted, by_row=by_row)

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
        scorer: Totals | None = None,
        choice: np.ndarray | None = None,
    ) -> tuple[Job, Results]:
        """A job, and the results that it fills."""
        results = Results(self, models, plan, scorer or self.scorer(plan), choice)
        return Job(models, plan, results.scorer, results.collect, choice), results

    def results(self, *arguments: Any) -> Results:
        """Those of one such job, once it is done."""
        job, results = self.job(*arguments)
        self.run([job])
        return results

    def estimates(self, models: Sequence[Any], plan: Plan) -> list[Estimate]:
        """Each model's, on the plan's splits."""
        results = self.results(models, plan)
        return [results.estimate(i) for i in range(len(models))]
