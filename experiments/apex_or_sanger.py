"""Does APEX converge faster than Sanger? Each has its best rate at each length, over 32 keys.

The measure is the variance that the span of four outputs misses, as a share of PCA's. One half
of the keys chooses the rate, and the other half is reported.
"""

import jax
import jax.numpy as jnp
import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

RATES, EPOCHS = 0.001 * 2.0 ** np.arange(8), 16
image = jc.datasets.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3))
blocks = image.reshape(64, 4, 64, 4).swapaxes(1, 2).reshape(-1, 16)
sets = {"vowel": jc.datasets.vowel().x, "camera, 4 × 4 blocks": blocks[::4]}


def missed(rule: type, x: np.ndarray) -> np.ndarray:
    """[rates, keys, epochs] the share that is missed; infinite after a divergence."""

    def weights(rate: jax.Array, key: jax.Array) -> jax.Array:
        schedule = jc.PowerDecay(rate, timescale=len(x))
        model = rule(4, learning_rate=schedule, relative=True, epochs=EPOCHS, history=True)
        return model.fit(key, jc.Batch(x)).history.entries["weights"][1:]

    with jax.enable_x64(True):
        every = jax.vmap(jax.vmap(weights, (None, 0)), (0, None))
        w = np.asarray(jax.jit(every)(jnp.array(RATES), jax.random.split(jax.random.key(0), 32)))
    covariance, span = np.cov(x.T), np.linalg.qr(np.nan_to_num(w, posinf=0, neginf=0).mT).Q
    captured = np.sum(span * (covariance @ span), axis=(-2, -1))
    share = 1 - captured / np.linalg.eigvalsh(covariance)[-4:].sum()
    return np.where(np.isfinite(w).all(axis=(-2, -1)) & w.any(axis=(-2, -1)), share, np.inf)


_, axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
for ax, (name, x) in zip(axes, sets.items(), strict=True):
    reported = {}
    for rule in jc.Sanger, jc.APEX:
        shares = missed(rule, x)
        best = np.median(shares[:, :16], axis=1).argmin(axis=0)
        reported[rule.__name__] = RATES[best], shares[best, 16:, np.arange(EPOCHS)]
        ax.loglog(
            np.arange(1, EPOCHS + 1), np.median(reported[rule.__name__][1], 1), label=rule.__name__
        )
    print(f"\n{name}\nepochs  Sanger: rate, missed    APEX: rate, missed   APEX ahead on")
    for i in 0, 3, EPOCHS - 1:
        cells = [f"{rates[i]:12.3f}{np.median(each[i]):10.1e}" for rates, each in reported.values()]
        ahead = np.sum(reported["APEX"][1][i] < reported["Sanger"][1][i])
        print(f"{i + 1:6}{''.join(cells)}{ahead:6} of 16 keys")
    ax.set(xlabel="epochs", ylabel="share of PCA's variance missed", title=name)
    ax.legend()
save(__file__)
