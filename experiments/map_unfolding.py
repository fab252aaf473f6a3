"""A Kohonen map unfolds over a square from a random tangle; and the U-matrix of iris."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

square = jc.Data(np.random.default_rng(0).uniform(size=(400, 2)))
fitted = jc.fit(jc.SOM((8, 8), start="random", epochs=40, history=True), square)
_, axes = plt.subplots(2, 3, figsize=(15, 9), layout="constrained")
for ax, epoch in zip(axes.flat, (0, 1, 10, 25, 40), strict=False):
    jc.plot.map_grid(fitted, square, epoch, ax=ax).set_title(f"epoch {epoch}")
print(f"square: {jc.map_quality(fitted, square)}")

iris = jc.datasets.iris()
fitted = jc.fit(jc.SOM((10, 7), "hexagonal", batch_size=None), iris)
print(f"iris:   {jc.map_quality(fitted, iris)}")
jc.plot.u_matrix(fitted, iris, ax=axes[1, 2]).set_title("iris, batch map")
save(__file__)
