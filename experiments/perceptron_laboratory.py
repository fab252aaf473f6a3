"""The perceptron at a = 1/√epoch: on separable points, then on each iris against the rest."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

random, iris = np.random.default_rng(3), jc.datasets.iris()
cloud = random.uniform(size=(200, 2))
side = cloud @ [1, 1.4] - 1.2
points = np.vstack(
    [cloud[(side < -0.02) & (side > -0.5)][:10], cloud[(side > 0.02) & (side < 0.5)][:9]]
)
problems = {"19 points": jc.Data(points, ["negative"] * 10 + ["positive"] * 9)}
petals = dict(zip(iris.names[2:], iris.x.T[2:], strict=True))
for name in "setosa", "virginica", "versicolor":
    problems[name] = jc.Data(petals, np.where(iris.y == name, name, "other"))

rule = jc.Perceptron(jc.InverseSqrtEpoch(), epochs=200, history=True)
network = jc.Pipeline(scale=jc.Standardize(), mlp=jc.MLP((4,), "tanh", optimizer="lbfgs"))
_, axes = plt.subplots(4, 2, figsize=(12, 14), layout="constrained")
print("problem     separable  epochs  errors: last  pocket  QDA  hidden layer")
for (left, right), (name, data) in zip(axes, problems.items(), strict=True):
    fitted = jc.fit(jc.Pipeline(scale=jc.MinMax(), rule=rule), data)
    fits = fitted, jc.fit(jc.QDA(), data), jc.fit(network, data)
    pocket, qda, hidden = (np.sum(each.predict(data) != data.y) for each in fits)
    epochs, last = fitted.history["epoch"][-1], fitted.history["errors"][-1]
    separable = "yes" if jc.separability(data) else "no"
    print(f"{name:11} {separable:>9} {epochs:7} {last:13.0f} {pocket:7} {qda:4} {hidden:13}")
    jc.plot.separating_lines(fitted, data, ax=left).set_title(name)
    jc.plot.history(fitted, ax=right)

print("""
The 19 points and setosa are separable, so by Novikoff's theorem the rule stops.
Virginica overlaps versicolor: the petal (4.8, 1.8) occurs in both. Some row is always wrong, so
the line never rests. The remedy is the pocket, which keeps the best line met.
Versicolor lies between the other two, so every line is poor and the pocket cannot help.
The remedy is a curved boundary: QDA, or a hidden layer.""")
save(__file__)
