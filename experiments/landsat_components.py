"""The six components of a Landsat scene, with one row for each pixel."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

scene = jc.datasets.landsat()
result = jc.compress(scene, jc.PCA(6))
print(jc.spectrum(result.fitted).round(4), jc.loadings(result.fitted).round(2), sep="\n\n")
print(f"\nWith three components: {jc.compress(scene, jc.PCA(3))}")

_, (left, right) = plt.subplots(1, 2, figsize=(15, 6.5), width_ratios=[5, 2], layout="constrained")
jc.plot.component_images(result, ax=left)
jc.plot.spectrum(result.fitted, ax=right)
save(__file__)
