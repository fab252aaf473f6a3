"""Removing a network's weights: by size, by Optimal Brain Damage, or by the Surgeon."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxclf.backend import cast_floats, data_precision
from jaxclf.compose import final_batch, final_state
from jaxclf.core import Batch, pure, sum_over_rows
from jaxclf.data import Data
from jaxclf.fitting import Fitted, checks, require_count, require_fitted
from jaxclf.loops import Network
from jaxclf.results import report
from jaxclf.results.tabular import Tabular, to_frame

METHODS = {"size": "size", "obd": "Optimal Brain Damage", "obs": "Optimal Brain Surgeon"}
MOST_FOR_SURGEON = 10_000  # weights; its matrix then takes 800 MB


@dataclass(frozen=True, repr=False, eq=False)
class Pruning(Tabular):
    """A network before pruning, and after each round.

    Attributes:
        fits: each one as a `Fitted`, whose `state.mask` keeps pruned weights at zero.
        pruned: how many of the `total` weights it has lost.
        order: the positions of those removed, in the flattened weights.
        errors, test_errors: its error on the training rows, and on the test rows if given.
    """

    method: str
    fits: list[Fitted]
    pruned: np.ndarray
    total: int
    order: np.ndarray
    errors: np.ndarray
    test_errors: np.ndarray | None

    @property
    def fitted(self) -> Fitted:
        """The network after the last round."""
        return self.fits[-1]

    def _errors(self) -> dict[str, Any]:
        tested = {} if self.test_errors is None else {"test_error": self.test_errors}
        return {"training_error": self.errors} | tested

    def to_frame(self) -> Any:
        """A row for each network."""
        return to_frame({"pruned": self.pruned} | self._errors())

    def __repr__(self) -> str:
        rows = [["pruned", *(name.replace("_", " ") for name in self._errors())]]
        for count, *errors in zip(self.pruned, *self._errors().values(), strict=True):
            rows.append([count, *map(report.percent, errors)])
        return f"Pruning {self.total} weights by {METHODS[self.method]}\n{report.table(rows, '>')}"


def prune(
    fitted: Fitted,
    data: Data,
    method: str = "obs",
    amount: float = 0.5,
    *,
    rounds: int = 10,
    retrain: bool = True,
    test: Data | None = None,
    epsilon: float = 1e-6,
) -> Pruning:
    """Remove the least salient weights of an `MLP` or `Adaline`, also at a pipeline's end.

    H is the Gauss-Newton matrix of the objective on `data`, plus εI, found anew each round.

    Args:
        method: "size" removes the least |w_q|; "obd" the least ½ H_qq w_q²; "obs" the least
            w_q² / (2 [H⁻¹]_qq), and moves the others by -w_q H⁻¹e_q / [H⁻¹]_qq.
        amount: a whole number of weights, or a share of those left. Biases count too.
        rounds: the equal parts in which they go.
        retrain: after each round, run the model's epochs again under the mask.
    """
    network = require_fitted(fitted).model.final
    if not isinstance(network, Network):
        raise TypeError(
            f"{type(network).__name__} cannot be pruned. Use MLP or Adaline; "
            "Adaline(initial='least_squares', epochs=0) is the direct solution."
        )
    if method not in METHODS:
        raise ValueError(f"The method is 'size', 'obd' or 'obs', not {method!r}.")
    if not epsilon > 0:
        raise ValueError(f"epsilon must be positive, not {epsilon!r}.")
    require_count("The number of rounds", rounds, 1)
    checks.require_labels(data)
    data = data.conform(fitted.schema, fitted.classes)
    fitted.model.check(data.columns)
    kept = _flattened(fitted)[1]
    if method == "obs" and len(kept) > MOST_FOR_SURGEON:
        raise ValueError(
            f"The Surgeon takes at most {MOST_FOR_SURGEON:,} weights, not {len(kept):,}. Use 'obd'."
        )
    fits, order = [fitted], []
    gone: Any
    for count in _portions(amount, int(kept.sum()), rounds):
        weights, kept = _flattened(fits[-1])
        live = np.flatnonzero(kept)
        if method == "obs":
            hessian = _curvature(fits[-1], data, gauss_newton)[np.ix_(live, live)]
            gone, weights[live] = _surgeon(
                hessian + epsilon * np.eye(len(live)), weights[live], count
            )
        else:
            bend = 1 if method == "size" else _curvature(fits[-1], data, gauss_newton_diagonal)
            gone = np.argsort(((bend + epsilon) * weights**2)[live], kind="stable")[:count]
        kept[live[gone]] = False
        order += live[gone].tolist()
        pruned = fits[-1].with_weights(weights * kept, kept)
        fits.append(pruned.update(data) if retrain else pruned)
    errors, test_errors = (
        None if rows is None else np.array([each.evaluate(rows).error for each in fits])
        for rows in (data, test)
    )
    lost = np.array([np.sum(~_flattened(each)[1]) for each in fits])
    return Pruning(method, fits, lost, len(kept), np.array(order), errors, test_errors)  # type: ignore[arg-type]


def _portions(amount: float, left: int, rounds: int) -> np.ndarray:
    """How many weights each round removes."""
    whole = isinstance(amount, int | np.integer)
    if not 0 < amount <= (left if whole else 1):
        raise ValueError(
            f"The amount is a share from 0 to 1, or a whole number from 1 to {left}, the weights "
            f"that are left, not {amount!r}."
        )
    total = amount if whole else max(round(amount * left), 1)
    return np.diff(np.unique(np.linspace(0, total, rounds + 1).round().astype(int)))


def _flattened(fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
    """The weights as one vector, and marks on those not yet pruned."""
    state = fitted.final_state
    weights, mask = (
        np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)], dtype=float)
        for tree in (state.weights, state.weights if state.mask is None else state.mask)
    )
    return weights, (mask > 0) | (state.mask is None)


def _curvature(fitted: Fitted, data: Data, product: Any) -> np.ndarray:
    """H or its diagonal, in float64, since the Surgeon inverts it."""
    state = cast_floats(fitted.state, float)
    with data_precision():
        rows = final_batch(fitted.model, state, data.batch())
        return np.asarray(product(fitted.model.final, final_state(state), rows), float)


def _gauss_newton(network: Network, state: Any, batch: Batch, whole: bool) -> Array:
    """Σ JᵀBJ over the rows, with J the outputs' Jacobian and B the Hessian of their loss."""
    flat, unravel = ravel_pytree(state.weights)

    def outputs(flat: Array, x: Array) -> Array:
        return network.outputs(unravel(flat), x[None])[0]

    def factors(x: Array, target: Array, share: Array) -> tuple[Array, Array]:
        jacobian = jax.jacrev(outputs)(flat, x)
        bend = jax.hessian(lambda o: network.row_loss(o[None], target[None])[0])(outputs(flat, x))
        return jacobian, share * bend @ jacobian

    def term(_: None, rows: Batch, first: Array) -> Array:
        each = jax.vmap(factors)(rows.x, rows.indicators().astype(flat.dtype), rows.weight)
        return jnp.einsum("mkq,mkr->qr" if whole else "mkq,mkq->q", *each)

    rows = network.input_batch(state, batch).masked().replace(weight=batch.shares())
    total = sum_over_rows(term, None, rows, max(2**21 // (len(flat) * batch.classes), 16))
    decay = jnp.full_like(flat, 2 * network.hyperparameters().get("decay", 0.0))
    return total + (jnp.diag(decay) if whole else decay)


gauss_newton = pure(lambda network, state, batch: _gauss_newton(network, state, batch, True))
gauss_newton_diagonal = pure(
    lambda network, state, batch: _gauss_newton(network, state, batch, False)
)


def _surgeon(hessian: np.ndarray, weights: np.ndarray, count: int) -> tuple[list[int], np.ndarray]:
    """The positions of the weights removed one by one, and the weights afterwards."""
    scale = np.outer(*[np.diag(hessian) ** -0.5] * 2)
    inverse = np.linalg.inv(hessian * scale) * scale
    # Each removal takes v vᵀ from the inverse. Only its diagonal and one column are needed.
    pivots, taken, gone = np.diag(inverse).copy(), np.zeros((count, len(weights))), []
    for i in range(count):
        q = int(
            np.argmin(np.where(pivots > 0, weights**2 / np.where(pivots > 0, pivots, 1), np.inf))
        )
        column = inverse[q] - taken[:i, q] @ taken[:i]
        weights = weights - weights[q] / column[q] * column
        taken[i] = column / np.sqrt(column[q])
        pivots -= taken[i] ** 2
        pivots[q] = 0
        gone.append(q)
    return gone, weights
