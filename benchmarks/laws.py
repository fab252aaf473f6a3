"""Trials on known laws: how often an interval holds the truth, and a test rejects a true null.

A table has a block of columns for each model, and the blocks are equally good. So the models are
equal, and any difference that a test finds is false.
"""

import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.optimize import brentq
from sklearn import metrics

import jaxclf as jc

BLOCK = 3  # columns: two with the classes' means on a circle, and one of noise
NEW_ROWS, KEYS = 20_000, 8
SPLITS = {
    "10 folds": jc.KFold(10),
    "5 × 10 folds": jc.KFold(10, 5),
    "hold-out": jc.HoldOut(0.3),
    "5 hold-outs": jc.HoldOut(0.3, 5),
    "leave-one-out": jc.LeaveOneOut(),
}
JUDGED: dict[str, dict[str, Any]] = {
    "error": {},
    "equal priors": {"priors": "equal"},
    "costs 1 : 10": {"costs": [[0, 1], [10, 0]]},
    "balanced error": {"score": "balanced_error"},
    "Brier score": {"score": "brier"},
    "log loss": {"score": "log_loss"},
    "ROC area": {"score": "roc_area"},
    "F1": {"score": "f1"},
}


class Remembered(jc.State):
    """The training rows."""

    rows: Any


class NearestRow(jc.OnePass, jc.Classifier):
    """The class of the nearest training row: the classic unstable rule."""

    def init(self, key: Any, batch: Any) -> Remembered:
        return Remembered(batch)

    def step(self, state: Remembered, batch: Any) -> Remembered:
        return state

    def scores(self, state: Remembered, x: Any) -> Any:
        rows = state.rows
        gaps = sum((x[:, j, None] - rows.x[None, :, j]) ** 2 for j in range(x.shape[1]))
        nearest = jnp.where(rows.weight[None] > 0, gaps, np.inf).argmin(axis=1)
        return rows.indicators()[nearest].astype(x.dtype)


MODELS = {"LDA": jc.LDA(), "nearest row": NearestRow(), "perceptron": jc.Perceptron(epochs=5)}


class Law(NamedTuple):
    """Gaussian classes with unit covariance.

    Attributes:
        rare: the share of the second of two classes; None if all are equal.
        bayes: the least error on a block, without the groups' shifts. None is pure noise.
        groups: how many there are. Each shifts all its rows by a standard normal draw.
        pure: whether the rows of a group have one class.
    """

    rows: int
    classes: int = 2
    rare: float | None = None
    bayes: float | None = None
    groups: int = 0
    pure: bool = True

    @property
    def priors(self) -> np.ndarray:
        """The classes' shares."""
        k = self.classes
        return np.full(k, 1 / k) if self.rare is None else np.array([1 - self.rare, self.rare])

    def sample(self, random: np.random.Generator, blocks: int) -> jc.Data:
        """A table with at least two cases of each class."""
        group = np.arange(self.rows) % (self.groups or self.rows)
        case = group if self.pure else np.arange(self.rows)
        while True:
            y = random.choice(self.classes, case.max() + 1, p=self.priors)
            if np.bincount(y, minlength=self.classes).min() >= 2:
                x = self.draw(random, y[case], blocks, group)
                return jc.Data(x, y[case], groups=group if self.groups else None)

    def draw(self, random: Any, y: np.ndarray, blocks: int, group: np.ndarray) -> np.ndarray:
        """Rows of these classes and groups."""
        x = np.tile(_means(self.classes, self.rare, self.bayes)[y], blocks)
        x += random.normal(size=x.shape)
        return x + random.normal(size=x.shape)[group] if self.groups else x


@functools.cache
def _means(classes: int, rare: float | None, bayes: float | None) -> np.ndarray:
    angles = 2 * np.pi * np.arange(classes) / classes
    circle = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    priors, random = Law(0, classes, rare).priors, np.random.default_rng(0)
    y, noise = random.choice(classes, 200_000, p=priors), random.normal(size=(200_000, BLOCK))

    def excess(radius: float) -> float:
        scores = (radius * circle[y] + noise) @ (radius * circle).T + np.log(priors)
        return np.mean(scores.argmax(axis=1) != y) - bayes

    return circle * (0 if bayes is None else brentq(excess, 1e-3, 20, xtol=1e-3))


def f1(y: np.ndarray, said: np.ndarray, sample_weight: Any = None) -> float:
    """The harmonic mean of precision and recall."""
    _, false, missed, hits = np.bincount(2 * y + said, sample_weight, 4)
    return 2 * hits / (2 * hits + false + missed or 1)


def _options(law: Law, judged: str) -> dict[str, Any]:
    meant = {"equal": np.ones(law.classes), "f1": f1}
    return {n: meant.get(v, v) if isinstance(v, str) else v for n, v in JUDGED[judged].items()}


@functools.cache
def _new_rows(law: Law) -> tuple[np.ndarray, np.ndarray]:
    y = np.arange(NEW_ROWS) % law.classes
    return law.draw(np.random.default_rng(2**32), y, 1, np.arange(NEW_ROWS)), y


def truth(law: Law, model: Any, data: jc.Data, block: int, judged: str = "error") -> float:
    """The figure, on new rows, of the rule that is fitted to all the rows of one block.

    For a rule that draws random numbers, it is the mean over some keys.
    """
    rows = jc.Data(data.x[:, BLOCK * block :][:, :BLOCK], data.y)
    keys = range(KEYS if model.is_random else 1)
    return np.mean([_on_new_rows(law, jc.fit(model, rows, key), judged) for key in keys])


def _on_new_rows(law: Law, fitted: jc.Fitted, judged: str) -> float:
    (x, y), options = _new_rows(law), _options(law, judged)
    weight = None if judged in ("equal priors", "balanced error") else law.priors[y]
    if judged == "ROC area":
        return metrics.roc_auc_score(y, fitted.posterior(x)[:, 1])
    if judged in ("Brier score", "log loss"):
        said, own = fitted.posterior(x), np.eye(law.classes, dtype=bool)[y]
        losses = -np.log(said[own]) if judged == "log loss" else np.sum((said - own) ** 2, axis=1)
        return np.average(losses, weights=weight)
    if judged == "F1":
        return f1(y, fitted.predict(x), weight)
    if not options.keys() & {"costs", "priors"}:
        return np.average(fitted.predict(x) != y, weights=weight)
    costs = np.array(options.get("costs", 1 - np.eye(law.classes)))
    return np.average(costs[y, fitted.decide(x, costs, options.get("priors"))], weights=weight)


@functools.cache
def on_blocks(model: Any, blocks: int) -> dict[str, Any]:
    """The model on each block of columns."""
    masks = np.eye(blocks).repeat(BLOCK, axis=1)
    return {i: jc.Pipeline(mask=jc.ColumnMask(mask), rule=model) for i, mask in enumerate(masks)}


class Trial(NamedTuple):
    """What one comparison showed. The first model's figures come first, then those of the best."""

    true: float
    covered: bool
    naively_covered: float
    width: float
    rejected: bool
    selected_covered: bool
    selected_bias: float
    best_bias: float


def trial(law: Law, model: Any, splits: Any, judged: str, seed: Any, models: int = 2) -> Trial:
    """Compare equal models on one table. The width is in those of Wilson's on the rows tested."""
    random = np.random.default_rng(seed)
    data, key = law.sample(random, models), int(random.integers(2**31))
    result = jc.compare(on_blocks(model, models), data, splits, key, **_options(law, judged))
    first, selected = result.estimates[0], result.selected
    true = {i: truth(law, model, data, i, judged) for i in {0, result.best}}
    (low, high), each = first.interval, first.scores[np.isfinite(first.scores)]
    half = 1.96 * each.std(ddof=1) / len(each) ** 0.5 if len(each) > 1 else np.nan
    tested = len({row for _, test in splits.split(data, key) for row in test.tolist()})
    pseudo, error = 1.96**2 / tested, first.error
    wilson = 2 * np.sqrt(pseudo * error * (1 - error) + pseudo**2 / 4) / (1 + pseudo)
    return Trial(
        true[0],
        low <= true[0] <= high,
        np.nan if np.isnan(half) else abs(each.mean() - true[0]) <= half,
        (high - low) / wilson,
        any(p < 0.05 for p in result.p_values.values()),
        selected.interval[0] <= true[result.best] <= selected.interval[1],
        selected.score - true[result.best],
        result.scores[result.best] - true[result.best],
    )


def finds_the_better(splits: Any, seed: Any) -> bool:
    """Whether 300 rows tell a rule that errs 10% from one, on other columns, that errs 20%."""
    random, y = np.random.default_rng(seed), np.arange(300) % 2
    blocks = [Law(300, bayes=error).draw(random, y, 1, y) for error in (0.1, 0.2)]
    result = jc.compare(on_blocks(jc.LDA(), 2), jc.Data(np.hstack(blocks), y), splits)
    return result.p_values.get(1, 1) < 0.05
