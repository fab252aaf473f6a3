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


def test_prototypes_are_found_by_its_metric():
    class FirstColumn(jc.LVQ):
        def gaps(self, weights, seen, x):
            return (x[:, :1] - weights[None, :, 0]) ** 2

    fitted = jc.fit(FirstColumn(6, epochs=0), DATA)
    nearest = np.abs(DATA.x[:, :1] - fitted.state.centers[:, 0]).argmin(axis=1)
    np.testing.assert_array_equal(fitted.predict(DATA.x), fitted.state.labels[nearest])
    np.testing.assert_array_equal(fitted.encode(DATA.x), nearest)
