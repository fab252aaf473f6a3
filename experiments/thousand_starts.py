"""Lloyd, transfers and the online rule from the same 1000 starts, each rule in one `vmap`."""

from collections.abc import Callable

import jax
import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

RULES = {
    "Lloyd": jc.KMeans,
    "transfers": jc.TransferKMeans,
    "online": lambda k, start: jc.OnlineKMeans(k, start, epochs=10),
}


def criteria(rule: Callable, data: jc.Data, starts: np.ndarray) -> np.ndarray:
    """W from each start."""

    def end(start: jax.Array) -> jax.Array:
        model = rule(len(start), start)
        return model.squared_error(model.fit(jax.random.key(0), batch), batch.x).sum()

    with jax.enable_x64(True):
        batch = data.batch()
        return np.asarray(jax.jit(jax.vmap(end))(starts))


random = np.random.default_rng(0)
tiny, real = jc.Data(random.uniform(size=(13, 2))), jc.datasets.iris()
_, axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
for ax, data, k in zip(axes, (tiny, real), (4, 6), strict=True):
    starts = np.array([random.permutation(data.x)[:k] for _ in range(1000)])
    found = {name: criteria(rule, data, starts) for name, rule in RULES.items()}
    if data is tiny:
        best = jc.optimal_partition(data, k).within
        title = f"13 points: the best of all {jc.partition_count(13, k):,} partitions"
    else:
        best, title = min(map(np.min, found.values())), "Iris, k = 6: the best found"
    print(f"\n{title} has W = {best:.4f}\nrule       within 0.1%   median excess")
    for name, values in found.items():
        excess = 100 * np.maximum(values / best - 1, 0)
        print(f"{name:10}{np.mean(excess < 0.1):12.1%}{np.median(excess):15.1f}%")
        ax.ecdf(excess, label=name)
    ax.set(xlabel="W above the best, %", ylabel="share of the starts", title=title, xlim=(-2, 80))
    ax.legend()
save(__file__)
