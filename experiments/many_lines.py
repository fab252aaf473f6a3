"""The perceptron ends on any separating line, by the order of the rows. Adaline ends on one."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

data = jc.Gaussians([[-1.5, -1], [1.5, 1]], [0.3, 0.3]).sample(40, key=1)
direct = jc.fit(jc.LeastSquares(), data)
_, axes = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
print("rule        angle of the line over 30 orders, in degrees")
for ax, model in zip(axes, (jc.Perceptron(), jc.Adaline(epochs=200)), strict=True):
    fits, name = [jc.fit(model, data, key) for key in range(30)], type(model).__name__
    angles = [np.degrees(np.arctan2(*jc.boundary(each, 1).b[::-1])) for each in fits]
    print(f"{name:11} {min(angles):.1f} to {max(angles):.1f}")
    jc.plot.decision_regions(direct, data, ax=ax).set_title(f"{name}, over least squares' regions")
    for each in fits:
        jc.plot.line(each, ax, "one order", color="black", linewidth=0.6, alpha=0.6)
save(__file__)
