"""The table on which the contract is checked, and how answers are compared."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxclf.compose import accepts
from jaxclf.core import Batch, Classifier, Column, Probabilistic, ratio
from jaxclf.numerics import Quantizer

ROWS, NUMBERS, CLASSES = 60, 3, 3


def table(model: Any, dtype: Any = np.float64) -> Batch:
    """Overlapping classes, with a category and missing values if the model takes them."""
    random = np.random.default_rng(0)
    y = np.arange(ROWS) % CLASSES
    x = random.normal(size=(ROWS, NUMBERS)) + random.normal(size=(CLASSES, NUMBERS))[y]
    levels = (0,) * NUMBERS
    if accepts(model, Column("", levels=2)):
        x, levels = np.column_stack([x, np.arange(ROWS) // CLASSES % 2]), (*levels, 2)
    if accepts(model, Column("", missing="somewhere")):
        x[[0, 7], 1] = np.nan
    return Batch(x.astype(dtype), y, np.ones(ROWS), CLASSES, levels)  # type: ignore[arg-type]


def weights(seed: int, most: int) -> np.ndarray:
    """Whole weights from 0 to `most`, of which about a fifth are zero."""
    random = np.random.default_rng(seed)
    return random.integers(1, most + 1, ROWS) * (random.random(ROWS) > 0.2) * 1.0


def answers(model: Any, state: Any, x: Any) -> Any:
    """The finest that a model says about rows: posteriors, distances, scores or predictions."""
    if isinstance(model.final, Probabilistic):
        return model.posterior(state, x)
    if isinstance(model.final, Quantizer):  # how much farther each center is than the nearest
        distances = model.distances(state, x)
        excess = distances - jnp.take_along_axis(distances, distances.argmin(1)[:, None], 1)
        return ratio(excess, jnp.where(jnp.isfinite(excess), excess, 0).mean())
    scored = getattr(type(model.final), "scores", Classifier.scores) is not Classifier.scores
    return model.scores(state, x) if scored else model.predict(state, x)


def fitted_answers(model: Any, batch: Batch, x: Any) -> np.ndarray:
    """The answers of a fit with a fixed key."""
    return np.asarray(answers(model, model.fit(jax.random.key(0), batch), x))


def assert_same(actual: Any, expected: Any, rule: str, tolerance: float = 1e-7) -> None:
    """Equal up to a share of the largest value expected."""
    expected = np.asarray(expected)
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * size, err_msg=rule)
