"""Keep a mushroom or discard it? The decision as a deadly mistake grows costlier."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

law = jc.Discrete({"deadly": [0.9, 0.1], "good": [0.2, 0.8]}, [0.05, 0.95], ["volva", "no volva"])


def costs(deadly: float) -> dict[str, dict[str, float]]:
    return {"deadly": {"keep": deadly, "discard": 0}, "good": {"keep": 0, "discard": 1}}


for outcome, posterior in zip(law.outcomes, law.posterior(law.outcomes), strict=True):
    print(f"P(deadly | {outcome}) = {posterior[0]:.4f}")
print("\n cost  volva    no volva  Bayes risk")
for cost in 1, 4, 5, 50, 150, 155, 1e6, np.inf:
    volva, none = law.rule.actions(costs(cost))[law.decide(law.outcomes, costs(cost))]
    print(f"{cost:5g}  {volva:8} {none:8} {law.bayes_risk(costs(cost)).value:11.4f}")

grid = np.geomspace(1, 1000, 200)
_, ax = plt.subplots(layout="constrained")
ax.semilogx(grid, [law.bayes_risk(costs(cost)).value for cost in grid], color="black")
for cost in 38 / 9, 152:
    ax.axvline(cost, color="gray", linestyle="--")
for cost, rule in (2, "keep all"), (25, "discard those with a volva"), (420, "discard all"):
    ax.text(cost, 1.03, rule, ha="center")
ax.set(xlabel="cost of keeping a deadly mushroom", ylabel="Bayes risk", ylim=(0, 1.1))
save(__file__)
