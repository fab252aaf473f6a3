"""Table 4.1 of The Elements of Statistical Learning, and what lies between LDA and QDA."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

train, test = jc.datasets.vowel("train"), jc.datasets.vowel("test")
methods = {
    "Regression": (jc.LeastSquares(), 48, 67),
    "LDA": (jc.LDA(), 32, 56),
    "QDA": (jc.QDA(), 1, 53),
    "Logistic": (jc.Logistic(0), 22, 51),
}

print("method      training  published   test  published")
for name, (model, *published) in methods.items():
    fitted = jc.fit(model, train)
    errors = [fitted.evaluate(part).error for part in (train, test)]
    print(f"{name:10} {errors[0]:9.1%} {published[0]:9}% {errors[1]:6.1%} {published[1]:9}%")

speakers = jc.LeaveOneOut(groups=np.arange(len(train)) // 66)
models = {name: model for name, (model, *_) in methods.items()}
_, axes = plt.subplots(1, 2, figsize=(12, 4), layout="constrained")
jc.plot.comparison(jc.compare(models, train, speakers), ax=axes[0])
axes[0].set_title("Leaving out one training speaker at a time")
path = jc.sweep(jc.RDA(shrinkage=0), {"pooling": np.linspace(0, 1, 21)}, train, speakers)
jc.plot.sweep(path, ax=axes[1]).set_title("From QDA (0) to LDA (1)")
save(__file__)
