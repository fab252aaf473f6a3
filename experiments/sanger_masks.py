"""The masks that Sanger's rule learns from the camera's blocks, beside those of PCA."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

image = jc.datasets.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3))
_, axes = plt.subplots(1, 3, figsize=(16, 4.5), layout="constrained")
for ax, model in zip(axes, (jc.PCA(8), jc.Sanger(8, history=True)), strict=False):
    result, name = jc.compress(image, model), type(model).__name__
    print(f"{name:7}{result}")
    jc.plot.basis_images(result, ax=ax).set_title(name)
diagnostics = jc.diagnose(result.fitted, jc.Data(result.tiling.rows(image)))
print(diagnostics)
jc.plot.convergence(diagnostics, ax=axes[2])
save(__file__)
