"""The Landsat scene in red, green and blue, reduced to a codebook of colors."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

bands = jc.datasets.landsat()[..., [2, 1, 0]]
low, high = np.quantile(bands, [0.01, 0.99], axis=(0, 1))
image = np.clip(255 * (bands - low) / (high - low), 0, 255).astype(np.uint8)

_, axes = plt.subplots(2, 1, figsize=(9, 9.5), layout="constrained")
for ax, k in zip(axes, (4, 16), strict=True):
    result = jc.compress(image, jc.KMeans(k, restarts=1))
    print(f"{k:2} colors: {result}")
    jc.plot.reconstruction(result, ax=ax).set_title(f"{k} colors")
save(__file__)
