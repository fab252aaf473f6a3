"""A network's outputs estimate the posterior, under cross-entropy and under squared error."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

law = jc.Gaussians({"A": -1.5, "B": 0, "C": 2}, [0.5, 2, 0.7], priors=[0.3, 0.5, 0.2])
train, test, grid = law.sample(4000), law.sample(20_000, 1), np.linspace(-4, 4, 400)

_, axes = plt.subplots(1, 2, figsize=(12, 4), layout="constrained", sharey=True)
print(f"loss           mean |output - posterior|  test error (Bayes: {law.bayes_error()})")
for ax, loss in zip(axes, ("cross_entropy", "squared"), strict=True):
    fitted = jc.fit(
        jc.MLP((5,), "tanh", loss, epochs=200, optimizer="lbfgs", decay=1e-5, standardize=False),
        train,
    )
    gap = np.abs(fitted.posterior(test) - law.posterior(test)).mean()
    print(f"{loss:14} {gap:25.4f} {fitted.evaluate(test).error:11.4f}")
    for k, name in enumerate(law.classes):
        ax.plot(grid, fitted.posterior(grid)[:, k], color=jc.plot.color(k), label=name)
        ax.plot(grid, law.posterior(grid)[:, k], "--", color=jc.plot.color(k))
    ax.set(xlabel="x", ylabel="posterior", title=f"{loss.replace('_', '-')}; dashed: the true one")
axes[1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
save(__file__)
