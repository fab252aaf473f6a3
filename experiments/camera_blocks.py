"""The camera at 256 × 256, compressed in 8 × 8 blocks by PCA."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

image = jc.datasets.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3))
_, axes = plt.subplots(2, 2, figsize=(14, 8), layout="constrained")
for ax, count in zip(axes.flat, (4, 8, 16), strict=False):
    result = jc.compress(image, jc.PCA(count))
    print(f"{count:2} components: {result}")
    jc.plot.reconstruction(result, ax=ax).set_title(f"{count} components")
jc.plot.basis_images(result, ax=axes[1, 1])
save(__file__)
