"""What is measured on each fit, inside the compiled program."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import map_tiles
from jaxclf.core.arithmetic import first_least
from jaxclf.core.batch import Batch
from jaxclf.core.decisions import Policy, charge, decide
from jaxclf.core.record import overrides
from jaxclf.core.roles import Classifier, Probabilistic
from jaxclf.study.engine import Scorer
from jaxclf.study.splits import Split

_BLOCK_CELLS = 2**22


def _in_blocks(method: Callable[[Any, Array], Array], state: Any, rows: Batch) -> Array:
    """Predict many rows a block at a time, since a rule may need K × p cells for each."""
    block = _BLOCK_CELLS // (rows.x.shape[1] * rows.classes)
    return map_tiles(lambda x: method(state, x), rows.x, block)


def _decide(policy: Policy, model: Any, state: Any, rows: Batch) -> Array:
    policy = policy if isinstance(model.final, Probabilistic) else Policy()
    return _in_blocks(functools.partial(policy.decide, model), state, rows).astype(np.int32)


class Totals(Scorer):
    """Weighted sums over the test rows, among them the weight `tested`.

    Attributes:
        training: also give them for the training rows, under names that begin `training_`.
        by_row: the name of the total for which intervals are wanted, if any are. Each test row's
            answers are then given too, and its `losses` unless they follow from those.
    """

    training: bool
    by_row: str | None = dataclasses.field(default=None, kw_only=True)

    @property
    def essential(self) -> Any:
        return self.replace(by_row=None)

    def totals(self, model: Any, state: Any, rows: Batch) -> dict[str, Array]:
        """The sums over some rows."""
        raise NotImplementedError

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        rows = split.testing(batch)
        results = self.totals(model, state, rows) | {"held_out": rows.weight.sum()}
        plain = self.essential
        learned = plain.totals(model, state, split.training(batch)) if self.training else {}
        return results | {f"training_{name}": value for name, value in learned.items()}


class HeldOut(Totals):
    """The weight `wrong` and, under costs, the total `cost`.

    Attributes:
        class_weights: what multiplies the test weights of each class, under given priors.
        balance: what does so for the total `balanced`, in which all classes weigh alike.
        wanted: further results: the totals `log_loss` and `brier`, and each row's `predictions`,
            `decisions`, `posteriors`, and `evidence` for each class.
    """

    policy: Policy
    class_weights: Any = None
    balance: Any = None
    wanted: tuple[str, ...] = ()

    def totals(self, model: Any, state: Any, rows: Batch) -> dict[str, Array]:
        if not isinstance(model.final, Probabilistic):
            scores = _in_blocks(model.scores, state, rows).T if "evidence" in self.wanted else None
            return self.of(rows, _decide(self.policy, model, state, rows), scores, False)
        # With classes first, sums over them vectorize.
        scores = _in_blocks(functools.partial(self.policy.scores, model), state, rows).T
        by_scores = type(model.final).predict is Classifier.predict
        if by_scores and not (overrides(model, "predict") or overrides(model.final, "posterior")):
            return self.of(rows, first_least(-scores), scores, True)
        predicted = _decide(self.policy.replace(costs=None), model, state, rows)
        return self.of(rows, predicted, scores, True)

    def of(
        self, rows: Batch, predicted: Array, scores: Any, probabilistic: bool
    ) -> dict[str, Array]:
        """The results, from the predictions and the [K, n] scores if there are any."""
        weight = rows.weight * (1 if self.class_weights is None else self.class_weights[rows.y])
        costs, wrong, decided = self.policy.costs, predicted != rows.y, predicted
        results = {"tested": weight.sum(), "wrong": jnp.sum(jnp.where(wrong, weight, 0))}
        more = {"predictions": predicted.astype(np.min_scalar_type(-rows.classes))}
        if probabilistic:
            log_posterior = jax.nn.log_softmax(scores, 0)
            posterior, own = jnp.exp(log_posterior), rows.indicators().T & (weight[None] > 0)
            decided = predicted if costs is None else decide(posterior.T, costs)
            losses = {
                "log_loss": -jnp.sum(jnp.where(own, log_posterior, 0), axis=0),
                "brier": jnp.sum((posterior - own.astype(weight.dtype)) ** 2, axis=0),
            }
            more |= {name: jnp.sum(weight * each) for name, each in losses.items()}
            more |= {"losses": losses[self.by_row]} if self.by_row in losses else {}
            more["posteriors"] = posterior.T
        if "evidence" in self.wanted:
            more["evidence"] = _against_the_rest(scores, probabilistic).T
        if costs is not None:
            results["cost"] = jnp.sum(charge(weight, costs[rows.y, decided]))
            more["decisions"] = decided.astype(np.min_scalar_type(-costs.shape[1]))
            wrong = (decided != rows.y) & (decided < rows.classes)
        if self.balance is not None:
            results["balanced"] = jnp.sum(jnp.where(wrong, rows.weight * self.balance[rows.y], 0))
        wanted = self.wanted + ("predictions", "decisions", "losses") * bool(self.by_row)
        return results | {name: more[name] for name in wanted if name in more}


def _against_the_rest(scores: Array, probabilistic: bool) -> Array:
    """[K, n] each class's log odds, or its score less the best of the others'."""
    scores = jnp.maximum(scores, jnp.finfo(scores.dtype).min / 4)
    others = jnp.where(np.eye(len(scores), dtype=bool)[:, :, None], -np.inf, scores[None])
    return scores - (jax.nn.logsumexp(others, axis=1) if probabilistic else others.max(axis=1))


class Reconstruction(Totals):
    """As `wrong`, the squared error that the codes leave."""

    def totals(self, model: Any, state: Any, rows: Batch) -> dict[str, Array]:
        errors = jnp.where(rows.weight > 0, model.squared_error(state, rows.x), 0)
        totals = {"tested": rows.weight.sum(), "wrong": rows.weight @ errors}
        return totals | ({"losses": errors} if self.by_row else {})


class Decisions(Scorer):
    """The `decisions` for the test rows."""

    policy: Policy

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        decided = _decide(self.policy, model, state, split.testing(batch))
        return {"decisions": decided.astype(np.int16)}


class Codes(Scorer):
    """The `codes` of all the rows, and the `criterion` over them."""

    def measure(self, model: Any, state: Any, batch: Batch, split: Split) -> dict[str, Array]:
        criterion = batch.weight @ model.squared_error(state, batch.x)
        return {"codes": model.encode(state, batch.x), "criterion": criterion}
