"""Posteriors for any scoring rule, by Bayes' theorem on the laws of its scores."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.core.arithmetic import first_least, ratio, safe_log, safe_sqrt
from jaxclf.core.batch import Batch
from jaxclf.core.columns import Column
from jaxclf.core.model import Model, State
from jaxclf.core.record import Real
from jaxclf.core.roles import Classifier, Probabilistic
from jaxclf.core.status import failed
from jaxclf.loops import OnePass, dealt
from jaxclf.numerics import Seen

_KERNEL_NODES = 128


class EmpiricalState(State):
    """The fitted rule, and the laws of its margins on a grid.

    Attributes:
        rule: the state of the wrapped model.
        low, high: [K] the range of each margin over the first rows.
        tallies: [K, 2, nodes] the weight at each node of margin k, from the rows of
            class k and from those of the other classes.
    """

    rule: Any
    low: Array
    high: Array
    tallies: Array


class EmpiricalPosterior(OnePass, Probabilistic):
    """P(k|x) = π_k f_k(s) / Σ_j π_j f_j(s), with f_k the law of a rule's score s in class k.

    With more than two classes, each class's margin over its best rival gives its
    posterior against the rest, and these are normalized. A score outside the range of
    the training rows' counts as the nearest inside. `init` fits the rule, and learns the laws from
    held-out scores. `step` adds new rows to the laws.

    Attributes:
        model: any classifier that has `scores`, or a pipeline that ends in one.
        method: "kernel" for Gaussian kernel densities, or "histogram".
        bins: the number of the histogram's equal bins.
        bandwidth: the kernel's width, as a multiple of Silverman's 1.06 σ n^(-1/5).
        folds: each row is scored by a fit to the other folds. With None `init` leaves the laws
            empty, and `fit` takes the rule's scores on its own rows, which makes it too sure.
    """

    model: Any
    method: str = "kernel"
    bins: int = 20
    bandwidth: Real = 1.0
    folds: int | None = 5

    merges = False

    def __new__(cls, model: Any = None, *options: Any, **named: Any) -> Any:
        if hasattr(model, "inside"):  # a tuned rule tunes the whole
            return model.inside("model", lambda rule: cls(rule, *options, **named))
        return super().__new__(cls, **named)

    def validate(self) -> None:
        if not (isinstance(self.model, Model) and isinstance(self.model.final, Classifier)):
            raise TypeError(f"EmpiricalPosterior wraps a classifier, not {self.model!r}.")
        self._require_choice("method", "kernel", "histogram")
        self._require_count("bins")
        self._require_range("bandwidth", 1e-3, 1e3)
        if self.folds is not None:
            self._require_count("folds", 2)

    @property
    def passes(self) -> int:
        return int(self.folds is None)

    @property
    def invariances(self) -> frozenset[str]:
        return self.model.invariances

    @property
    def is_random(self) -> bool:
        return self.model.is_random

    def check(self, columns: tuple[Column, ...]) -> None:
        self.model.check(columns)

    def init(self, key: Array, batch: Batch) -> EmpiricalState:
        rule, margins = self._fitted(key, batch)
        seen = Seen.of(batch.replace(x=margins, levels=()))
        low, high = (jnp.where(seen.varied, end, 0) for end in (seen.low, seen.high))
        nodes = _KERNEL_NODES if self.method == "kernel" else self.bins
        tallies = jnp.zeros((batch.classes, 2, nodes), batch.x.dtype)
        ending = {"status": rule.status, "culprit": rule.culprit, "rough": rule.rough}
        state = EmpiricalState(rule, low, high, tallies, **ending)
        return state if self.folds is None else self._tallied(state, batch, margins)

    def _fitted(self, key: Array, batch: Batch) -> tuple[Any, Array]:
        """The rule, and [n, K] margins: held out, unless a fold's fit fails or lacks a class."""
        if self.folds is None:
            rule = self.model.fit(key, batch)
            return rule, self._margins(rule, batch.masked().x)
        fold = dealt(batch, self.folds)

        def without(number: Array) -> tuple[Any, Array, Array]:
            rows = batch.part(weight=jnp.where(fold == number, 0, batch.weight))
            rule = self.model.fit(key, rows)
            whole = rows.present_classes() == batch.present_classes()
            return rule, self._margins(rule, batch.masked().x), whole.all() & ~failed(rule.status)

        rules, margins, usable = jax.vmap(without)(jnp.arange(self.folds + 1, dtype=np.int32))
        own = jnp.where((fold >= 0) & usable[fold], fold, self.folds)
        return jax.tree.map(lambda leaf: leaf[-1], rules), margins[own, np.arange(len(own))]

    def loop(self, state: EmpiricalState, batch: Batch) -> EmpiricalState:
        return self.step(state, batch) if self.folds is None else state

    def reopen(self, state: EmpiricalState, batch: Batch) -> EmpiricalState:
        return state if self.folds is None else self.step(state, batch)

    def step(self, state: EmpiricalState, batch: Batch) -> EmpiricalState:
        """Add each row's weight to the nodes on either side of its margins."""
        return self._tallied(state, batch, self._margins(state.rule, batch.masked().x))

    def _tallied(self, state: EmpiricalState, batch: Batch, margins: Array) -> EmpiricalState:
        node, share = self._locate(state, margins)
        k, side = np.arange(batch.classes)[None], 1 - batch.indicators().astype(np.int32)
        weight = batch.weight[:, None]
        tallies = state.tallies.at[k, side, node].add(weight * (1 - share))
        return state.replace(tallies=tallies.at[k, side, node + 1].add(weight * share, mode="drop"))

    def training_priors(self, state: EmpiricalState) -> Array:
        counts = state.tallies[:, 0].sum(axis=1)
        return ratio(counts, counts.sum())

    def scores(self, state: EmpiricalState, x: Array) -> Array:
        return jax.nn.log_sigmoid(self._odds(state, x))

    def predict(self, state: EmpiricalState, x: Array) -> Array:
        return first_least(-self._odds(state, x).T)

    def _odds(self, state: EmpiricalState, x: Array) -> Array:
        """[n, K] each class's log odds against the rest."""
        node, share = self._locate(state, self._margins(state.rule, x))
        odds, k = self._log_odds(state.tallies), np.arange(len(state.low))[None]
        below, above = (odds.at[k, at].get(mode="clip") for at in (node, node + 1))
        return jnp.where(
            self.training_priors(state)[None] > 0, below + share * (above - below), -np.inf
        )

    def _margins(self, rule: Any, x: Array) -> Array:
        """[n, K] each score less the best of the others; zero where there is no contest."""
        scores = self.model.scores(rule, x)
        first = first_least(-scores.T)[:, None] == np.arange(scores.shape[1], dtype=np.int32)[None]
        second = jnp.where(first, -np.inf, scores).max(axis=1, keepdims=True)
        margins = scores - jnp.where(first, second, scores.max(axis=1, keepdims=True))
        return jnp.where(jnp.isfinite(margins), margins, 0)

    def _locate(self, state: EmpiricalState, margins: Array) -> tuple[Array, Array]:
        """[n, K] the node at or below each margin, and how far it is on to the next."""
        nodes, width = state.tallies.shape[2], (state.high - state.low)[None]
        place = jnp.clip(ratio(margins - state.low[None], width), 0, 1)
        if self.method == "histogram":
            return jnp.minimum((place * nodes).astype(np.int32), nodes - 1), jnp.zeros_like(place)
        node = jnp.minimum((place * (nodes - 1)).astype(np.int32), max(nodes - 2, 0))
        return node, place * (nodes - 1) - node.astype(place.dtype)

    def _log_odds(self, tallies: Array) -> Array:
        """[K, nodes] ln(π_k f_k / Σ_others π_j f_j)."""
        grid = np.arange(tallies.shape[2], dtype=tallies.dtype)[None, None]
        mean = ratio(jnp.sum(tallies * grid, axis=2, keepdims=True), tallies.sum(2, keepdims=True))
        total = tallies.sum(axis=(1, 2))
        spread = safe_sqrt(ratio(jnp.sum(tallies * (grid - mean) ** 2, axis=(1, 2)), total))
        # One width for both sides, or the wider would win wherever rows are scarce.
        width = jnp.maximum(self.bandwidth * 1.06 * spread * jnp.maximum(total, 1) ** -0.2, 0.5)
        z = (grid[..., None] - grid[:, :, None]) / width[:, None, None, None]
        logs = jnp.maximum(safe_log(tallies), -1e30)
        kernel = -(z**2) / 2
        if self.folds is not None:  # with wide skirts, a lone row in a tail makes nothing sure
            kernel = jnp.logaddexp(kernel, kernel / 9 - 4)
        density = jax.nn.logsumexp(logs[:, :, None] + kernel, axis=3)
        if self.method == "histogram":  # a trace of the kernel's density decides an empty bin
            density = jnp.logaddexp(logs, density - 25)
        return density[:, 0] - density[:, 1]
