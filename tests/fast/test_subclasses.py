"""A user's subclass gets its own methods, also where the library's model has a short cut."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import blobs

import jaxclf as jc

X, Y = blobs(70_001, 30)


class Clipping:
    def step(self, state, batch):
        return super().step(state, batch.replace(x=jnp.clip(batch.x, -1, 0.5)))


class ClippedPCA(Clipping, jc.PCA):
    pass


class ClippedScaler(Clipping, jc.Standardize):
    pass


class Signs(jc.Standardize):
    def predict(self, state, x):
        return jnp.sign(super().predict(state, x))


class Folded(jc.PCA):
    def predict(self, state, x):
        return jnp.abs(super().predict(state, x))


class Ridge(jc.LDA):
    def finish(self, state):
        scatter = state.moments.scatter + 300 * np.eye(len(state.levels))
        return super().finish(state.replace(moments=state.moments.replace(scatter=scatter)))


class Cautious(jc.LDA):
    def predict(self, state, x):
        return jnp.where(self.posterior(state, x).max(axis=1) < 0.8, 0, super().predict(state, x))


class Radial(jc.LDA):
    def scores(self, state, x):
        return -jnp.sqrt(self.mahalanobis(state, x))


class LastAxis(jc.PCA):
    def predict(self, state, x):
        return super().predict(state, x)[:, -1:] * np.ones((1, self.components))


@pytest.mark.parametrize("model", [ClippedPCA(2), ClippedScaler()])
def test_a_long_table_goes_through_its_step(model):
    mean = jc.fit(model, jc.Data(X)).state.mean
    np.testing.assert_allclose(mean, np.clip(X, -1, 0.5).mean(axis=0), 1e-10)


def test_a_long_table_gets_its_start():
    class Fixed(jc.KMeans):
        def init(self, key, batch):
            return super().init(jax.random.key(1), batch)

    data = jc.Data(X[:3000, :4])
    first, second = (jc.fit(Fixed(5), data, key).state.runs.criterion for key in (0, 2))
    np.testing.assert_array_equal(first, second)


DATA, SPLITS = jc.Data(X[:300, :4] * [1, 30, 0.1, 1], Y[:300]), jc.KFold(3)


def by_hand(model):
    return [jc.fit(model, DATA[a]).evaluate(DATA[b]).error for a, b in SPLITS.split(DATA)]


@pytest.mark.parametrize(
    "stages",
    [
        (ClippedPCA(2), jc.LDA()),
        (Folded(2), jc.LDA()),
        (Signs(), jc.LDA()),
        (jc.Standardize(), Ridge()),
        (jc.Standardize(), Cautious()),
    ],
)
def test_its_folds_are_its_separate_fits(stages):
    model = jc.Pipeline(first=stages[0], last=stages[1])
    np.testing.assert_allclose(jc.cross_validate(model, DATA, SPLITS).errors, by_hand(model))


def test_a_sweep_of_its_size_is_its_separate_fits():
    models = [jc.Pipeline(pca=LastAxis(count), lda=jc.LDA()) for count in (1, 2)]
    errors = jc.sweep(models[0], {"pca.components": [1, 2]}, DATA, SPLITS).errors
    np.testing.assert_allclose(errors, [np.mean(by_hand(model)) for model in models])


def test_only_new_scores_lose_their_degree():
    assert (Ridge().degree, Radial().degree) == (1, None)
    assert jc.Pipeline(scale=Signs(), lda=jc.LDA()).degree is None


class FirstColumn:
    def distances(self, state, x):
        return (x[:, :1] - state.centers[None, :, 0]) ** 2


@pytest.mark.parametrize("base", [jc.LVQ, jc.GLVQ, jc.KMeans, jc.OnlineKMeans])
def test_centers_are_found_by_its_distances(base):
    fitted = jc.fit(type("Own", (FirstColumn, base), {})(6), DATA)
    state = fitted.state
    nearest = np.abs(DATA.x[:, :1] - state.centers[:, 0]).argmin(axis=1)
    np.testing.assert_array_equal(fitted.encode(DATA.x), nearest)
    answers = getattr(state, "labels", np.arange(6))[nearest]
    np.testing.assert_array_equal(fitted.predict(DATA.x), answers)
    if base is jc.KMeans:  # they are learned by them too
        means = [DATA.x[nearest == j].mean(axis=0) for j in range(6)]
        np.testing.assert_allclose(state.centers, means)


def test_a_leaf_in_its_features_is_swept_as_one_by_one():
    class Waves(jc.LDA):
        gamma: float = 1.0

        def features(self, batch):
            return batch.replace(x=jnp.sin(self.gamma * batch.x))

        def scores(self, state, x):
            return super().scores(state, jnp.sin(self.gamma * x))

    iris, gammas = jc.datasets.iris(), [0.1, 0.3, 1, 3]
    by_hand = [
        np.mean(
            [jc.fit(Waves(gamma=g), iris[a]).evaluate(iris[b]).error for a, b in SPLITS.split(iris)]
        )
        for g in gammas
    ]
    np.testing.assert_allclose(jc.sweep(Waves(), {"gamma": gammas}, iris, SPLITS).errors, by_hand)
    assert by_hand[0] < 0.05 < by_hand[-1]


@pytest.mark.parametrize(
    ("base", "arguments"),
    [(jc.Perceptron, {"epochs": 2, "pocket": False}), (jc.KMeans, {"k": 3, "start": X[:3, :4]})],
)
def test_a_step_may_call_that_of_its_base(base, arguments):
    clipped, name = type("Own", (Clipping, base), {})(**arguments), "weights"
    name = "centers" if base is jc.KMeans else name
    found = jc.fit(clipped, DATA).state
    expected = jc.fit(base(**arguments), jc.Data(np.clip(DATA.x, -1, 0.5), DATA.y)).state
    np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-12)


def test_ojas_step_may_be_wrapped_and_its_rule_built_on():
    class Wrapped(jc.Oja):
        def step(self, state, batch):
            return super().step(super().step(state, batch), batch)

    class Halved(jc.Oja):
        @jc.stochastic
        def step(self, state, batch, rate):
            return super().step(state, batch, rate / 2)

    assert jc.fit(Wrapped(epochs=1), DATA).state.steps == 2 * len(DATA)
    found, expected = (
        jc.fit(kind(learning_rate=rate, epochs=1), DATA).state.weights
        for kind, rate in [(Halved, 2e-5), (jc.Oja, 1e-5)]
    )
    np.testing.assert_allclose(found, expected)


def test_its_posteriors_are_those_that_decide():
    class Skeptic(jc.LDA):
        def posterior(self, state, x):
            return 0.5 * super().posterior(state, x) + 0.5 / 3

    expected = 0.5 * jc.fit(jc.LDA(), DATA).posterior(DATA) + 0.5 / 3
    np.testing.assert_allclose(jc.fit(Skeptic(), DATA).posterior(DATA), expected)


def test_a_model_has_few_public_names():
    assert len([name for name in dir(jc.Model) if not name.startswith("_")]) <= 20
