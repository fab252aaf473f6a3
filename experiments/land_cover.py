"""Land cover from Landsat pixels, on the published split, beside StatLog's figures."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

train, test = jc.datasets.satellite("train"), jc.datasets.satellite("test")
methods = {
    "LDA": (jc.LDA(), "14.9%", "17.1%"),
    "QDA": (jc.QDA(), "10.6%", "15.5%"),
    "RDA": (jc.RDA(), "-", "-"),
    "naive Bayes": (jc.NaiveBayes(), "-", "-"),
}

print("method       training  published    test  published")
for name, (model, *published) in methods.items():
    fitted = jc.fit(model, train)
    errors = [fitted.evaluate(part).error for part in (train, test)]
    print(f"{name:12} {errors[0]:8.2%} {published[0]:>10} {errors[1]:7.2%} {published[1]:>10}")

lda = jc.fit(jc.LDA(), train)
plane = [
    jc.Data(dict(zip(("LD1", "LD2"), lda.transform(d).T, strict=False)), d.y) for d in (train, test)
]
_, axes = plt.subplots(1, 2, figsize=(14, 5.5), layout="constrained")
jc.plot.decision_regions(jc.fit(jc.QDA(), plane[0]), plane[1][::4], ax=axes[0])
axes[0].set_title("QDA on two discriminant axes, with every fourth test row")
jc.plot.confusion(jc.fit(jc.QDA(), train).evaluate(test), ax=axes[1]).set_title(
    "QDA on all 36 values"
)
save(__file__)
