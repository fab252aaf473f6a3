"""Which estimate is nearest to LDA's true error? A thousand small samples, in one vmap."""

import jax
import jax.numpy as jnp
import numpy as np
from figures import save
from jax import Array
from jax.scipy.special import ndtr
from matplotlib import pyplot as plt

import jaxclf as jc

SAMPLES, ROWS, COLUMNS, FOLDS, REPLICATES = 1000, 40, 5, 10, 50
law, model = jc.Gaussians([np.zeros(COLUMNS), np.full(COLUMNS, 0.7)]), jc.LDA()
rows = law.sample(SAMPLES * ROWS).batch()
means = jnp.asarray(law.means)

# Training weights: all rows, then each fold's, then each replicate's. The rows are in random order.
folds = np.tile(np.arange(ROWS) % FOLDS != np.arange(FOLDS)[:, None], (SAMPLES, 1, 1))
draws = np.random.default_rng(0).multinomial(ROWS, np.ones(ROWS) / ROWS, (SAMPLES, REPLICATES))
weights = np.concatenate([np.ones((SAMPLES, 1, ROWS)), folds, draws], axis=1)


def study(x: Array, y: Array, weights: Array) -> dict[str, Array]:
    states = jax.vmap(lambda w: model.fit(jax.random.key(0), jc.Batch(x, y, w, 2)))(weights)
    wrong = jax.vmap(model.predict, (0, None))(states, x) != y
    tested, omitted = weights[1 : FOLDS + 1] == 0, weights[FOLDS + 1 :] == 0
    apparent, resampled = wrong[0].mean(), wrong[FOLDS + 1 :]
    leave_one_out = jnp.nanmean((resampled & omitted).sum(axis=0) / omitted.sum(axis=0))

    first = jax.tree.map(lambda leaf: leaf[0], states)
    side = jnp.diff(model.scores(first, means))[:, 0]  # at each true mean; the variance is 1
    side /= jnp.linalg.norm(jnp.diff(first.estimate.coefficients, axis=0))
    return {
        "true": (ndtr(side[0]) + ndtr(-side[1])) / 2,
        "apparent": apparent,
        "10-fold": jnp.sum(wrong[1 : FOLDS + 1] & tested) / ROWS,
        "optimism corrected": apparent + jnp.mean(resampled * (1 - weights[FOLDS + 1 :])),
        "leave-one-out bootstrap": leave_one_out,
        ".632": 0.368 * apparent + 0.632 * leave_one_out,
    }


samples = rows.x.reshape(SAMPLES, ROWS, COLUMNS), rows.y.reshape(SAMPLES, ROWS)
estimates = jax.device_get(jax.jit(jax.vmap(study))(*samples, weights))
true = estimates.pop("true")
gaps = {
    name: estimates[name] - true for name in sorted(estimates, key=lambda n: estimates[n].mean())
}

print(f"Bayes error {law.bayes_error().value:.3f}; LDA's mean true error {true.mean():.3f}\n")
print("estimate                   bias  root mean square error")
for name, gap in gaps.items():
    print(f"{name:24} {gap.mean():+6.3f} {np.sqrt(np.mean(gap**2)):23.3f}")

_, ax = plt.subplots(figsize=(8, 4), layout="constrained")
ax.boxplot(list(gaps.values()), tick_labels=list(gaps), orientation="horizontal", sym=".")
ax.axvline(0, color="gray", linestyle="--")
ax.set(xlabel="estimate less the true error", ylabel="estimate")
save(__file__)
