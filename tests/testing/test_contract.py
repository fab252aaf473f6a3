import jax.numpy as jnp
import pytest

import jaxclf as jc
from jaxclf.testing import check_model, contract

MODELS = {
    "lda": jc.LDA(shrinkage=0.2),
    "qda": jc.QDA(priors=[0.5, 0.3, 0.2]),
    "rda": jc.RDA(),
    "nearest_mean": jc.NearestMean(),
    "mahalanobis": jc.NearestMean("mahalanobis"),
    "naive_bayes": jc.NaiveBayes(),
    "majority": jc.Majority(),
    "logistic": jc.Logistic(),
    "perceptron": jc.Perceptron(jc.PowerDecay(), epochs=3),
    "averaged": jc.Perceptron(epochs=2, average=True, history=True),
    "adaline": jc.Adaline(epochs=2),
    "least_squares": jc.LeastSquares(),
    "mlp": jc.MLP((4,), "tanh", epochs=3, batch_size=16, early_stopping=True, patience=1),
    "lbfgs": jc.MLP((3,), "logistic", "squared", epochs=4, optimizer="lbfgs"),
    "mask": jc.ColumnMask(1),
    "auto": jc.LDA("auto"),
    "kernel": jc.EmpiricalPosterior(jc.NearestMean()),
    "histogram": jc.EmpiricalPosterior(jc.Perceptron(epochs=2), "histogram", bins=7),
    "kmeans": jc.KMeans(3, restarts=2),
    "transfer": jc.TransferKMeans(3, "random", restarts=1),
    "online_kmeans": jc.OnlineKMeans(3, epochs=2, batch_size=4),
    "lvq": jc.LVQ(5, "lvq3", epochs=2),
    "glvq": jc.GLVQ(4, epochs=2),
    "gmlvq": jc.GMLVQ(3, epochs=2, batch_size=8),
    "som": jc.SOM((2, 3), "hexagonal", steps=80),
    "pca": jc.PCA(2, whiten=True),
    "hebb": jc.Hebb(steps=80),
    "instar": jc.Instar("logistic", steps=80),
    "oja": jc.Oja(steps=80),
    "sanger": jc.Sanger(2, learning_rate=0.01, steps=80),
    "apex": jc.APEX(2, epochs=2, batch_size=4),
    "standardize": jc.Standardize(),
    "minmax": jc.MinMax(),
    "impute": jc.Impute(),
    "onehot": jc.OneHot(),
    "mixed_pipeline": jc.Pipeline(impute=jc.Impute(), encode=jc.OneHot(), lda=jc.LDA()),
    "online_pipeline": jc.Pipeline(scale=jc.Standardize(), rule=jc.Perceptron(epochs=2)),
}


@pytest.mark.parametrize("check", jc.testing.CHECKS)
@pytest.mark.parametrize("name", MODELS)
def test_the_contract(name, check):
    check(MODELS[name])


def test_every_public_model_is_checked():
    public = {getattr(jc, name) for name in jc.__all__}
    models = {c for c in public if isinstance(c, type) and issubclass(c, jc.Model)}
    bases = {c for c in models if c.__module__.startswith("jaxclf.core")} - {
        jc.Pipeline,
        jc.ColumnMask,
    }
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


def test_the_suite_finds_faults():
    with pytest.raises(AssertionError, match="not repeat counts"):
        contract.whole_weights_equal_repeated_rows(IgnoresWeights())
    with pytest.raises(AssertionError, match="depends on the units"):
        contract.declared_invariances_hold(Boastful())
