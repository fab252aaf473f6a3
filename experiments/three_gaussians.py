"""Three Gaussian classes in the plane: boundaries estimated from 1000 rows, and the true ones."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

law = jc.Gaussians(
    means={"A": [0, 0], "B": [3, 1], "C": [0.5, 3]},
    covariances=[[[1, 0.6], [0.6, 1]], [[0.5, 0], [0, 2]], [[1.8, -0.5], [-0.5, 0.5]]],
)
data = law.sample(1000, key=0)

_, axes = plt.subplots(1, 2, figsize=(12, 5), layout="constrained")
print(
    f"rule   apparent  true error\nBayes  {law.rule.evaluate(data).error:8.3f}  {law.bayes_error()}"
)
for ax, (name, model) in zip(axes, {"LDA": jc.LDA(), "QDA": jc.QDA()}.items(), strict=True):
    fitted = jc.fit(model, data)
    print(f"{name:6} {fitted.evaluate(data).error:8.3f}  {law.true_error(fitted)}")
    jc.plot.decision_regions(fitted, data, ax=ax)
    jc.plot.ellipses(fitted, ax=ax)
    jc.plot.decision_regions(law, data, outline="true boundary", ax=ax)
    ax.set_title(f"{name}, with its 90% ellipses")
save(__file__)
