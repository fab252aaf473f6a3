"""A fit of each family and a study, whose files in `io/kept/` every later release must open.

`python tests/kept.py` writes the files that are not there yet. It never replaces one.
"""

import json
from pathlib import Path

import numpy as np
import optax

import jaxclf as jc
from jaxclf.io.saving import VERSION
from jaxclf.study.engine import checkpoints

FOLDER = Path(__file__).parent / "io" / "kept"
IRIS = jc.datasets.iris()[::5]
VOTES = jc.datasets.housevotes()[:60]
MODELS = {
    "lda": jc.LDA("auto", priors={"setosa": 2, "versicolor": 1, "virginica": 1}),
    "qda": jc.QDA(),
    "naive_bayes": jc.NaiveBayes(),
    "pipeline": jc.Pipeline(
        fill=jc.Impute(), encode=jc.OneHot(), scale=jc.MinMax(), last=jc.Logistic()
    ),
    "perceptron": jc.EmpiricalPosterior(jc.Perceptron(jc.PowerDecay(), epochs=3, average=True)),
    "adaline": jc.Adaline(jc.Optax(optax.constant_schedule, value=0.001), epochs=2, history=True),
    "mlp": jc.Pipeline(scale=jc.Standardize(), last=jc.MLP((3,), epochs=3)),
    "lbfgs": jc.MLP((2,), "tanh", epochs=3, optimizer="lbfgs"),
    "kmeans": jc.KMeans(3, restarts=2),
    "lvq": jc.LVQ(4, epochs=2),
    "gmlvq": jc.GMLVQ(3, epochs=2),
    "som": jc.SOM((2, 3), epochs=2),
    "pca": jc.PCA(0.95, whiten=True),
    "apex": jc.APEX(2, epochs=3),
}


def data_for(name):
    return VOTES if name in ("naive_bayes", "pipeline") else IRIS


def answers(fitted, data):
    classifies = isinstance(fitted.model.final, jc.Classifier)
    return (fitted.scores if classifies else fitted.squared_error)(data[::7])


def study(checkpoint):
    return jc.sweep(jc.LDA(), {"shrinkage": [0, 1]}, IRIS, jc.KFold(3), checkpoint=checkpoint)


def study_of_defaults(checkpoint, network=(), laws=()):
    models = {
        "mlp": jc.Tuned(jc.MLP((3,), epochs=3, **dict(network)), {"decay": [0, 0.1]}, 2),
        "laws": jc.EmpiricalPosterior(jc.LeastSquares(), **dict(laws)),
    }
    return jc.compare(models, IRIS, jc.KFold(3), checkpoint=checkpoint).errors


if __name__ == "__main__":
    if not (path := FOLDER / f"defaults.{checkpoints.VERSION}.sqlite").exists():
        study_of_defaults(path)
    if not (path := FOLDER / f"sweep.{checkpoints.VERSION}.sqlite").exists():
        study(path)
    for name, model in MODELS.items():
        if not (path := FOLDER / f"{name}.{VERSION}.model").exists():
            data = data_for(name)
            jc.save(fitted := jc.fit(model, data), path)
            said = [
                np.ravel(answers(each, data)).tolist() for each in (fitted, fitted.update(data))
            ]
            path.with_suffix(".json").write_text(json.dumps(said))
