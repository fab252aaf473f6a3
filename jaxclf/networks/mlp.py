"""The multilayer perceptron."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxclf.backend import derived
from jaxclf.core.arithmetic import ratio, reciprocal
from jaxclf.core.batch import Batch
from jaxclf.core.columns import Column
from jaxclf.core.model import INVARIANT
from jaxclf.core.record import Real
from jaxclf.core.roles import Probabilistic
from jaxclf.core.schedules import Annealed, Rate
from jaxclf.core.status import Status
from jaxclf.loops import Network, OnlineState, stochastic
from jaxclf.networks.layers import ACTIVATIONS, Layers, forward, random_layers, shapes
from jaxclf.networks.lbfgs import LBFGS
from jaxclf.numerics import Optax, Seen, Spread, scale_with_new_spread, unscaled

_RUNAWAY = 1e6  # times the largest first weight


class MLPState(OnlineState):
    """`weights` holds a matrix [units, inputs + 1] for each layer, with the biases last.

    Attributes:
        counts: [K] the weight of each class so far.
        center, scale: [p]; the first layer gets (x - center) · scale. None if it gets x.
    """

    counts: Array
    center: Any = None
    scale: Any = None

    @derived
    def layers(self) -> Layers:
        """The weights for the columns in their own units, as `initial` and `network` take them."""
        if self.scale is None:
            return self.weights
        return unscaled(self.weights[0], self.center, self.scale), *self.weights[1:]


class MLP(Network, Probabilistic):
    """Layers h ← f(Wh + b), trained by backpropagation on the mean loss + decay · Σw².

    Attributes:
        hidden: the units in each hidden layer. With none, it is the delta rule.
        activation: f: "relu", "tanh", "logistic", "ramp" (z clipped to ±1), a function,
            or "heaviside" for given weights.
        loss: "cross_entropy", with softmax outputs; "squared", with logistic outputs o and
            Gish's posterior o_k / Σo; or a function of the last layer's [n, K] sums and the
            class indicators that gives [n] losses, with softmax posteriors.
        learning_rate: a number or a schedule.
        epochs: the most passes over the rows. With 0 the first weights stay.
        batch_size: the rows in a step; None for all.
        optimizer: an `Optax`, the name of an optax optimizer, or "lbfgs", which takes all
            the rows in each epoch, finds its own rate, and stops when it gains no more.
        decay: R's `nnet` adds its decay to the summed loss, so divide that by n.
        early_stopping: set the share `validation` of each class aside, stop after `patience`
            epochs without a lower loss on those rows, and return the best epoch's weights.
        initial: the first weights, a matrix for each layer. By default they are random.
        history: note the `loss`, the `errors` and the flattened `weights` by epoch, and under
            early stopping the `validation_loss` and `validation_errors`.
        standardize: work on standardized columns, so that their units do not matter. Given
            `initial` weights always get the columns as they are.
    """

    hidden: tuple[int, ...] = (32,)
    activation: str | Callable[[Array], Array] = "relu"
    loss: str | Callable[[Array, Array], Array] = "cross_entropy"
    learning_rate: Rate = Annealed(0.01)
    epochs: int = 50
    batch_size: int | None = 32
    optimizer: Any = "adam"
    decay: Real = 1e-4
    early_stopping: bool = False
    validation: Real = 0.2
    patience: int = 10
    initial: Any = None
    history: bool = False
    standardize: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.hidden, int | np.integer):
            vars(self)["hidden"] = (self.hidden,)
        if not isinstance(self.optimizer, Optax) and self.optimizer != "lbfgs":
            vars(self)["optimizer"] = Optax(self.optimizer)
        if self.initial is not None:
            vars(self)["initial"] = tuple(
                each if isinstance(each, Array) else np.array(each, float) for each in self.initial
            )
        super().__post_init__()

    def validate(self) -> None:
        super().validate()
        self._require_counts("hidden")
        self._require_range("decay", 0, 1e30)
        self._require_range("validation", 0, 0.9)
        if not callable(self.activation):
            self._require_choice("activation", *ACTIVATIONS)
        if not callable(self.loss):
            self._require_choice("loss", "cross_entropy", "squared")
        if self.activation == "heaviside" and self.epochs:
            raise ValueError(
                "Heaviside units have no gradient, so they cannot be trained. "
                "Give their weights to jaxclf.network, or use 'logistic'."
            )

    def check(self, columns: tuple[Column, ...]) -> None:
        super().check(columns)
        if self.initial is not None:
            self._require_shapes(len(columns), len(self.initial[-1]) if self.initial else 1)

    def _require_shapes(self, columns: int, outputs: int) -> None:
        given, wanted = list(map(np.shape, self.initial)), shapes(columns, (*self.hidden, outputs))
        if given != wanted:
            raise ValueError(
                f"With {columns} columns and hidden={self.hidden}, the layers' shapes must be "
                f"{wanted}, not {given}. Give a row for each unit, with its bias last."
            )

    @property
    def degree(self) -> int | None:
        return 1 if not self.hidden and self.loss != "squared" else None

    @property
    def _standardizes(self) -> bool:
        return self.standardize and self.initial is None

    @property
    def invariances(self) -> frozenset[str]:
        return INVARIANT if self._standardizes else frozenset()

    @property
    def rows_per_step(self) -> int | None:
        return None if self.optimizer == "lbfgs" else self.batch_size

    @property
    def _descent(self) -> Any:
        return LBFGS if self.optimizer == "lbfgs" else self.optimizer

    def init(self, key: Array, batch: Batch) -> MLPState:
        seen, layers = Seen.of(batch), self.initial
        if layers is None:
            layers = random_layers(key, seen.varied, (*self.hidden, batch.classes), batch.x.dtype)
        elif (len(layers[-1]), batch.classes) != (1, 2):  # one output serves two classes
            self._require_shapes(batch.x.shape[1], batch.classes)
        more = {"counts": batch.class_weights()}
        if self._standardizes:
            spread = Spread.of(batch)
            scale = reciprocal(
                jnp.where(spread.deviation > 0, spread.deviation, spread.biased_deviation)
            )
            more |= {"center": spread.mean, "scale": scale}
        state = self.first_state(key, batch, layers, MLPState, seen=seen, **more)
        return state.replace(memory=self._descent.start(layers, self.rate(state)))

    def absorb(self, state: MLPState, batch: Batch) -> MLPState:
        if state.scale is not None:
            state = state.replace(scale=scale_with_new_spread(state.center, state.scale, batch))
        return state.replace(counts=state.counts + batch.class_weights())

    def inputs(self, state: MLPState, x: Array) -> Array:
        return x if state.scale is None else (x - state.center[None]) * state.scale[None]

    def reopen(self, state: OnlineState, batch: Batch) -> OnlineState:
        if self.optimizer == "lbfgs":  # its pairs describe another objective
            state = state.replace(memory=LBFGS.start(state.weights))
        return super().reopen(state, batch)

    @stochastic
    def step(self, state: MLPState, batch: Batch, rate: Array) -> tuple[Layers, Any]:
        """One step of the optimizer down `jax.grad` of the objective."""
        batch = self.input_batch(state, batch)
        if self.initial is None and state.scale is None:  # a constant would be a second bias
            batch = batch.replace(x=jnp.where(state.seen.varied[None], batch.x, 0))

        def objective(layers: Layers) -> Array:
            layers = state.keep(layers)
            return self.mean_loss(layers, batch) + self.decay * sum(jnp.sum(w**2) for w in layers)

        return self._descent.descend(objective, state.weights, state.memory, rate)

    def _sums(self, layers: Layers, x: Array) -> Array:
        """[n, K] before the output units' activation. A lone output stands for two."""
        z = forward(layers, ACTIVATIONS.get(self.activation, self.activation), x)  # type: ignore[arg-type]
        if z.shape[1] > 1:
            return z
        return jnp.hstack([-z, z]) / (1 if self.loss == "squared" else 2)

    def outputs(self, weights: Layers, x: Array) -> Array:
        z = self._sums(weights, x)
        return jax.nn.sigmoid(z) if self.loss == "squared" else z

    def row_loss(self, outputs: Array, targets: Array) -> Array:
        if self.loss == "cross_entropy":
            return -jnp.sum(targets.T * jax.nn.log_softmax(outputs.T, axis=0), axis=0)
        return (self.loss if callable(self.loss) else super().row_loss)(outputs, targets)

    def judge(self, state: MLPState, batch: Batch) -> Array | None:
        batch = self.input_batch(state, batch)
        return self.mean_loss(state.weights, batch) if self.early_stopping else None

    def endings(self, state: MLPState, batch: Batch) -> list[tuple[Array, Status]]:
        cases = [(_largest(state.weights) > _RUNAWAY * _largest(self.initial), Status.DIVERGED)]
        if self.optimizer == "lbfgs":
            least = max(1e-8, float(jnp.finfo(batch.x.dtype).eps))
            cases.append((state.memory.gain <= least, Status.OK))
        return cases

    def scores(self, state: MLPState, x: Array) -> Array:
        z = self._sums(state.weights, self.inputs(state, x))
        z = jax.nn.log_sigmoid(z) if self.loss == "squared" else z
        return jnp.where(state.seen.classes[None], z, -np.inf)

    def training_priors(self, state: MLPState) -> Array:
        return ratio(state.counts, state.counts.sum())


def _largest(layers: Layers | None) -> Any:
    return jnp.stack([jnp.abs(w).max(initial=1) for w in layers]).max() if layers else 1.0
