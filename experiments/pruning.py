"""Three ways to prune a network on the satellite data, without and with retraining."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

train, test = jc.datasets.satellite("train"), jc.datasets.satellite("test")
network = jc.MLP((8,), "tanh", epochs=150, optimizer="lbfgs", decay=2e-4, standardize=False)
fitted = jc.fit(jc.Pipeline(scale=jc.Standardize(), mlp=network), train)

_, axes = plt.subplots(2, 1, figsize=(9, 8), layout="constrained", sharey=True)
print(
    f"test error, %, with so many tenths of the weights pruned\n{'':16}",
    *(f"{i:4}" for i in range(10)),
)
for ax, retrain in zip(axes, (False, True), strict=True):
    for method in "size", "obd", "obs":
        result = jc.prune(fitted, train, method, 0.9, rounds=9, retrain=retrain, test=test)
        name = method + ", retrained" * retrain
        print(f"{name:16}", *(f"{100 * error:4.1f}" for error in result.test_errors))
        jc.plot.pruning(result, ax=ax)
    ax.set_title("Retrained after each round" if retrain else "Not retrained")
save(__file__)
