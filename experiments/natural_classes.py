"""Classes that k-means does not find: its own have a lower W, so no search would help."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

random = np.random.default_rng(0)
y, angle = np.arange(400) % 2, random.uniform(0, 2 * np.pi, 400)
circle = np.column_stack([np.cos(angle), np.sin(angle)])
cases = {
    "long and thin: W favors round classes": jc.Gaussians(
        [[0, 0], [0, 2]], [np.diag([9, 0.06])] * 2
    ).sample(400),
    "large and small: W favors equal spreads": jc.Gaussians(
        [[0, 0], [5, 0]], [2.5, 0.05], [0.92, 0.08]
    ).sample(400),
    "rings: borders are hyperplanes": jc.Data(
        circle * (1 + 2 * y[:, None]) + random.normal(0, 0.15, (400, 2)), y
    ),
}
_, axes = plt.subplots(1, 3, figsize=(17, 4.5), layout="constrained")
print(f"{'':42}{'W, natural':>11}{'W, k-means':>12}{'adjusted Rand':>15}")
for ax, (name, data) in zip(axes, cases.items(), strict=True):
    fitted = jc.fit(jc.KMeans(2), data)
    natural, agreement = jc.inertia(data).within, jc.adjusted_rand(data.y, fitted.predict(data))
    print(f"{name:42}{natural:11.0f}{fitted.state.criterion:12.0f}{agreement:15.2f}")
    jc.plot.trajectories(fitted, data, ax=ax).set_title(name)
save(__file__)
