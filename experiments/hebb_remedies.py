"""Hebb's rule diverges. Which remedies keep the weights bounded, and alive?"""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

data = jc.Gaussians([[0, 0]] * 2, [[[3, 1.5], [1.5, 2]]] * 2).sample(100).unlabeled()
run = {"learning_rate": 0.005, "epochs": 40, "history": True}  # a times the first variance is 0.02
rules = {
    "plain": jc.Hebb("plain", **run),
    "plain, tanh": jc.Hebb("plain", "tanh", **run),
    "weak forgetting": jc.Hebb("forgetting", forgetting=0.01, **run),
    "strong forgetting": jc.Hebb("forgetting", forgetting=0.03, **run),
    "forgetting, tanh": jc.Hebb("forgetting", "tanh", 0.005, **run),
    "gated forgetting": jc.Hebb("gated", forgetting=0.005, **run),
    "gated, logistic": jc.Hebb("gated", "logistic", 0.005, **run),
    "normalized": jc.Hebb("normalized", **run),
    "Oja": jc.Oja(**run),
}
ax = plt.subplots(figsize=(9, 5), layout="constrained")[1]
print(f"{'rule':19}{'|w|':>9}{'angle':>8}")
for name, model in rules.items():
    try:
        fitted = jc.fit(model, data)
    except ValueError:
        print(f"{name:19}{'':17}  overflows")
        continue
    length = np.linalg.norm(fitted.history["weights"][:, 0], axis=1)
    change = length[-1] / length[len(length) // 2]
    outcome = "grows" if change > 1.3 else "dies" if change < 0.7 else "bounded"
    print(f"{name:19}{length[-1]:9.2g}{jc.diagnose(fitted, data).angles[0]:7.1f}°  {outcome}")
    ax.plot(fitted.history["step"], length, label=name)
ax.set(xlabel="step", ylabel="|w|", yscale="log", ylim=(1e-2, 1e3))
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
save(__file__)
