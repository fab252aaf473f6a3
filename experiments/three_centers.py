"""Three centers move through a cloud in the plane, by Lloyd's passes and by the online rule."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

data = jc.Gaussians([[0, 0], [4, 1], [1.5, 4]], [0.7, 1, 0.8]).sample(300).unlabeled()
start = [[-2, -1.5], [1, -2.5], [-2.5, 1]]
models = jc.KMeans(3, start, history=True), jc.OnlineKMeans(3, start, 0.01, 12, history=True)

_, axes = plt.subplots(2, 2, figsize=(13, 8), layout="constrained")
for (above, below), model in zip(axes.T, models, strict=True):
    fitted, name = jc.fit(model, data), type(model).__name__
    print(f"{name}\n{fitted.history}\n{jc.inertia(data, fitted.predict(data))}\n")
    jc.plot.trajectories(fitted, data, ax=above).set_title(name)
    jc.plot.history(fitted, ax=below).set_yscale("log")
save(__file__)
