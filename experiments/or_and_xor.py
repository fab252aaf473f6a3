"""One unit computes OR. XOR needs a hidden layer, which can be wired by hand or learned."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

square = [[-1, -1], [-1, 1], [1, -1], [1, 1]]
either, just_one = jc.Data(square, [0, 1, 1, 1]), jc.Data(square, [0, 1, 1, 0])
print(f"OR: {jc.separability(either)}\nXOR: {jc.separability(just_one)}\n")

learner = jc.MLP((4,), "tanh", optimizer="lbfgs", standardize=False)
cases = {
    "OR, w = (1, 1, 0.5)": (jc.network([[1, 1, 0.5]]), either),
    "OR, perceptron": (jc.fit(jc.Perceptron(), either), either),
    "XOR, perceptron": (jc.fit(jc.Perceptron(), just_one), just_one),
    "XOR, wired as OR but not AND": (
        jc.network([[[1, 1, 1], [1, 1, -1]], [1, -1, -0.5]]),
        just_one,
    ),
    "XOR, 4 hidden units, learned": (jc.fit(learner, just_one), just_one),
}
_, axes = plt.subplots(1, 5, figsize=(19, 3.4), layout="constrained")
for ax, (name, (fitted, data)) in zip(axes, cases.items(), strict=True):
    print(f"{name:30} {sum(fitted.predict(data) == data.y)} of 4 right")
    jc.plot.decision_regions(fitted, data, ax=ax).set_title(name)
save(__file__)
