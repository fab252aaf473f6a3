"""Which candidates a search tries, and for how long."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxclf.compose import final_path
from jaxclf.fitting import require_count
from jaxclf.study.inference import Estimate, ranking
from jaxclf.study.scoring import Totals
from jaxclf.study.splits import Plan, joined
from jaxclf.study.study import Study

MOST_CANDIDATES = 1_000_000


def listed_grid(grid: Mapping[str, Any], draws: int | None) -> dict[str, Any]:
    """For each name a list of values or, in a random search, a distribution."""
    if not isinstance(grid, Mapping) or not grid:
        raise ValueError('The grid maps hyperparameters to values, as in {"shrinkage": [0, 0.5]}.')
    values: dict[str, Any] = {}
    for name, given in grid.items():
        if hasattr(given, "rvs") or (hasattr(given, "sample") and not isinstance(given, Iterable)):
            if draws is None:
                raise ValueError(f"{name!r} has a distribution. Say how many to try, as draws=50.")
            values[name] = given
            continue
        given = given.tolist() if hasattr(given, "tolist") else given
        several = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        values[name] = list(given) if several else []
        if not values[name]:
            raise ValueError(f"The grid needs a list of values for {name!r}, not {given!r}.")
    if draws is not None:
        require_count("The number of draws", draws, 1)
    if (
        count := draws or np.prod([float(len(each)) for each in values.values()])
    ) > MOST_CANDIDATES:
        raise ValueError(
            f"There are {count:,.0f} candidates, and the limit is {MOST_CANDIDATES:,}. "
            "Search at random instead, with draws=1000."
        )
    return values


def candidates(
    values: Mapping[str, Any], draws: int | None, seed: np.ndarray
) -> list[dict[str, Any]]:
    """Every combination, with the last name varying fastest; or so many random ones."""

    def drawn(position: int, law: Any) -> list[Any]:
        random = np.random.default_rng([*seed, 2, position])
        if isinstance(law, list):
            return [law[i] for i in random.integers(len(law), size=draws)]
        if hasattr(law, "rvs"):
            return law.rvs(size=draws, random_state=random).tolist()
        return law.sample(draws, rng=random).tolist()

    if draws is None:
        rows: Iterable[Any] = itertools.product(*values.values())
    else:
        rows = zip(*itertools.starmap(drawn, enumerate(values.values())), strict=True)
    return [dict(zip(values, row, strict=True)) for row in rows]


class Outcome(NamedTuple):
    """Each candidate's last estimate, and the share of its epochs that it had for that."""

    estimates: list[Estimate]
    shares: np.ndarray


def search(
    study: Study, models: Sequence[Any], plans: Sequence[Plan], scorer: Totals, halving: int | None
) -> list[Outcome]:
    """Judge the models on each of the plans, all at once.

    With `halving`, each round gives that many times the epochs to that many times fewer.
    """
    outcomes = [Outcome([None] * len(models), np.zeros(len(models))) for _ in plans]  # type: ignore[list-item]
    alive = np.tile(np.arange(len(models)), (len(plans), 1))
    for share in _shares(models, halving):
        tried = np.unique(alive)
        shortened = [_shortened(models[i], share) for i in tried]
        if len(tried) == alive.shape[1]:
            results = study.results(shortened, joined(plans), scorer)
            found = [
                results.estimate(i, *part) for part in _parts(plans) for i in range(len(tried))
            ]
        else:  # the plans have kept different candidates
            each = [plan for plan in plans for _ in alive[0]]
            choice = np.repeat(np.searchsorted(tried, alive.ravel()), [plan.count for plan in each])
            results = study.results(shortened, joined(each), scorer, choice)
            found = [results.estimate(0, *part) for part in _parts(each)]
        for ((group, _), i), estimate in zip(np.ndenumerate(alive), found, strict=True):
            outcomes[group].estimates[i] = estimate
            outcomes[group].shares[i] = share
        if halving and share < 1:
            kept = -(-alive.shape[1] // halving)
            alive = np.array([_best(*pair, kept) for pair in zip(outcomes, alive, strict=True)])
    return outcomes


def _best(outcome: Outcome, among: np.ndarray, count: int) -> np.ndarray:
    losses = np.array([outcome.estimates[i].loss for i in among])
    return np.sort(among[ranking(losses)[:count]])


def _parts(plans: Sequence[Plan]) -> list[tuple[Plan, int]]:
    """Each plan, and where it starts when they are joined."""
    return list(
        zip(plans, itertools.accumulate((plan.count for plan in plans), initial=0), strict=False)
    )


def _shares(models: Sequence[Any], halving: int | None) -> list[float]:
    """The share of the epochs in each round. The last has them all, and two candidates or more."""
    if halving is None:
        return [1.0]
    require_count("halving", halving, 2)
    epochs = [model.final.hyperparameters().get("epochs") for model in models]
    if not all(epochs):
        name = type(models[epochs.index(None) if None in epochs else 0].final).__name__
        raise ValueError(f"Halving shortens the epochs, and this {name} has no number of them.")
    most, rounds = min(min(epochs), len(models) - 1), 0
    while halving ** (rounds + 1) <= most:
        rounds += 1
    return [float(halving) ** -i for i in range(rounds, -1, -1)]


def _shortened(model: Any, share: float) -> Any:
    if share == 1:
        return model
    return model.replace(**{f"{final_path(model)}epochs": epochs_at(model, share)})


def epochs_at(model: Any, share: float) -> int:
    """The epochs of a model in a round that has this share of them."""
    return max(round(model.final.epochs * share), 1)
