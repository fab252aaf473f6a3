"""Robbins and Monro's conditions at work: Adaline on a stream, against the true best line."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

law = jc.Gaussians([[-1, 0], [1, 0]], [1, 1])
best = np.array([0.25, 0, 0.5])  # the regression of the second class's indicator on x and 1
pieces = [law.sample(100, key) for key in range(600)]

_, ax = plt.subplots(figsize=(8, 4.5), layout="constrained")
print("a_t = 0.05 / (1 + t/20)^γ\n   γ  Σa = ∞  Σa² < ∞  distance at the end")
for i, power in enumerate([0, 0.3, 0.7, 1, 2]):
    schedule = jc.PowerDecay(0.05, 20, power)
    fitted, distances = jc.fit(jc.Adaline(schedule, epochs=1), pieces[0]), []
    for piece in pieces[1:]:
        fitted = fitted.update(piece)
        distances.append(np.linalg.norm(fitted.state.weights[1] - best))
    test = jc.robbins_monro(schedule)
    end = np.mean(distances[-50:])
    print(f"{power:4} {test.sum_diverges!s:>7} {test.squares_converge!s:>8} {end:20.4f}")
    steps, dashes = 100 * np.arange(2, len(pieces) + 1), "-" if test else ":"
    ax.loglog(steps, distances, dashes, color=jc.plot.color(i), label=f"γ = {power}")
ax.set(xlabel="step", ylabel="distance from the best weights", title="Solid: both conditions hold")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
print("\nA rate that falls too slowly keeps its noise. One that falls too fast stops short.")
save(__file__)
