import dataclasses

import jax.numpy as jnp
import pytest
from every_model import MODELS
from support import case

import jaxclf as jc
from jaxclf.testing import check_model, checks_for, contract

# These share their loop with another model, and take long to compile.
AKIN = {"mahalanobis", "auto", "averaged", "lbfgs", "histogram", "glvq", "gmlvq", "som"}
AKIN |= {"hebb", "instar", "sanger", "online_pipeline", "apex", "adaline", "rda", "qda"}
AKIN |= {"mlp", "lvq", "kernel", "transfer", "online_kmeans", "least_squares"}


@pytest.mark.parametrize(
    ("name", "check"),
    [case(name, check, slow=name in AKIN) for name in MODELS for check in checks_for(MODELS[name])],
)
def test_the_contract(name, check):
    check(MODELS[name])


def test_every_public_model_is_checked():
    public = {getattr(jc, name) for name in jc.__all__}
    models = {c for c in public if isinstance(c, type) and issubclass(c, jc.Model)}
    bases = {c for c in models if c.__module__.split(".")[1] in ("core", "numerics", "loops")}
    assert models - bases == {type(model) for model in MODELS.values()}


class Minibatch(jc.Online, jc.Classifier):
    """The delta rule, as a user would write it."""

    learning_rate: float = 0.05
    epochs: int = 2
    batch_size: int = 8

    def init(self, key, batch):
        return self.first_state(
            key, batch, jnp.zeros((batch.x.shape[1], batch.classes), batch.x.dtype)
        )

    @jc.stochastic
    def step(self, state, batch, rate):
        x = jnp.where(state.seen.varied[None], batch.x, 0)
        residuals = batch.indicators().astype(x.dtype) - x @ state.weights
        return state.weights + rate * x.T @ (batch.weight[:, None] * residuals)

    def scores(self, state, x):
        return jnp.where(state.seen.classes[None], x @ state.weights, -jnp.inf)


def test_a_users_minibatch_rule_keeps_the_contract():
    check_model(Minibatch())


class IgnoresWeights(jc.LDA):
    def step(self, state, batch):
        return super().step(state, batch.replace(weight=batch.weight > 0))


class Boastful(jc.NearestMean):
    invariances = frozenset({"units"})


class Retraced(jc.NearestMean):
    """Each instance has a function of its own, which is static."""

    salt: object = dataclasses.field(default_factory=lambda: lambda: None)

    def hyperparameters(self):
        return {}


def test_the_suite_finds_faults():
    with pytest.raises(AssertionError, match="traced again"):
        contract.new_values_cause_no_new_trace(Retraced())
    with pytest.raises(AssertionError, match="not repeat counts"):
        contract.whole_weights_equal_repeated_rows(IgnoresWeights())
    with pytest.raises(AssertionError, match="depends on the units"):
        contract.declared_invariances_hold(Boastful())
