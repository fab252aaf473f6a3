"""Every classifier, tuned on its training rows alone, across the bundled data sets.

Sets with a published split are judged on it, and the others by nested cross-validation. It
takes about 15 minutes; stop it and start it again, and it goes on from its checkpoint. With
arguments, as in `all_classifiers.py iris,vowel lda,rda,lvq`, it runs only those sets and models.
"""

import sys

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc


def tuned(model: jc.Model, **grid: list) -> object:
    """The model, tuned if it has a grid, behind what makes any table standardized numbers."""
    last = jc.Tuned(model, grid, jc.KFold(3)) if grid else model
    return jc.Pipeline(fill=jc.Impute(), encode=jc.OneHot(), scale=jc.Standardize(), model=last)


models = {
    "lda": tuned(jc.LDA(), shrinkage=[0, 0.1, 0.3, 0.6]),
    "qda": tuned(jc.QDA()),
    "rda": tuned(jc.RDA(), pooling=[0, 0.1, 0.5, 1], shrinkage=[0, 0.01, 0.1, 0.5]),
    "naive_bayes": jc.NaiveBayes(),
    "nearest_mean": tuned(jc.NearestMean()),
    "logistic": tuned(jc.Logistic(), penalty=[0.1, 1, 10]),
    "perceptron": tuned(jc.Perceptron(epochs=10, average=True)),
    "adaline": tuned(jc.Adaline(epochs=20)),
    "least_squares": tuned(jc.LeastSquares()),
    "mlp": tuned(jc.MLP((64,), epochs=30), decay=[1e-5, 1e-3, 1e-2]),
    "lvq": tuned(jc.LVQ(30), prototypes=[30, 100]),
    "glvq": tuned(jc.GLVQ(52, epochs=10), slope=[2, 10]),
    "gmlvq": tuned(jc.GMLVQ(52, epochs=10), slope=[2, 10]),
    "majority": jc.Majority(),
}
sets = {name: getattr(jc.datasets, name)() for name in ("iris", "wdbc", "housevotes")}
for name in "vowel", "satellite", "letter":
    sets[name] = tuple(getattr(jc.datasets, name)(part) for part in ("train", "test"))
for every, names in zip((sets, models), sys.argv[1:], strict=False):
    for name in every.keys() - names.split(","):
        del every[name]

checkpoint = "-".join(["all_classifiers", *sys.argv[1:]]) + ".checkpoint"
ranking = jc.compare_across(models, sets, jc.KFold(10), checkpoint=checkpoint)
print(ranking)
jc.plot.critical_difference(ranking, ax=plt.subplots(figsize=(10, 4), layout="constrained")[1])
save(__file__)
