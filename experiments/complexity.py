"""Apparent error falls as a model grows, while test error turns and rises."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

blobs = jc.Gaussians([[-1, 0], [1, 0.3], [0, 1.2], [2, 1.5]], [0.25] * 4)


def sample(n: int, key: int) -> jc.Data:
    """Two classes, each a mixture of two of the blobs."""
    rows = blobs.sample(n, key)
    return jc.Data(rows.x, np.where(rows.y < 2, "lower", "upper"))


train, test = sample(150, 0), sample(20_000, 1)
models = {"LDA": jc.LDA(), "QDA": jc.QDA()}
for units in 1, 3, 8, 24:
    name = f"{units} hidden unit{'s' * (units > 1)}"
    models[name] = jc.MLP(
        (units,), "tanh", epochs=1000, optimizer="lbfgs", decay=1e-6, standardize=False
    )

_, axes = plt.subplots(2, 3, figsize=(15, 8), layout="constrained")
print("model            apparent   test")
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    fitted = jc.fit(model, train)
    apparent, error = fitted.evaluate(train).error, fitted.evaluate(test).error
    print(f"{name:16} {apparent:8.1%} {error:6.1%}")
    title = f"{name}: apparent {apparent:.1%}, test {error:.1%}"
    jc.plot.decision_regions(fitted, train, ax=ax).set_title(title)
bayes = np.where(blobs.posterior(test)[:, :2].sum(axis=1) > 0.5, "lower", "upper")
print(f"{'Bayes rule':25} {np.mean(bayes != test.y):6.1%}")
save(__file__)
