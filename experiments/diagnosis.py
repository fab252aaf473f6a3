"""Naive Bayes on breast biopsies, where a missed cancer costs ten false alarms."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

data, splits = jc.datasets.wdbc(), jc.KFold(10)
costs = {"benign": {"benign": 0, "malignant": 1}, "malignant": {"benign": 10, "malignant": 0}}
_, (top, bottom) = plt.subplots(2, 2, figsize=(12, 8), layout="constrained")

print("model        decision       missed  false alarms  mean cost")
for name, model in {"naive Bayes": jc.NaiveBayes(), "logistic": jc.Logistic()}.items():
    for decision, given in {"least error": None, "least risk": costs}.items():
        result = jc.cross_validate(model, data, splits, costs=given, posteriors=True)
        missed, alarms = result.confusion[1, 0], result.confusion[0, 1]
        cost = (10 * missed + alarms) / len(data)
        print(f"{name:12} {decision:12} {missed:8.0f} {alarms:13.0f} {cost:10.3f}")
    if name == "naive Bayes":
        jc.plot.confusion(result, ax=top[0]).set_title("Naive Bayes under the costs, held out")
    jc.plot.roc(result, label=name, ax=top[1])
    jc.plot.cost_curve(result, label=name, ax=bottom[0])
    jc.plot.calibration(result, bins=5, label=name, ax=bottom[1])
print("\nCosts move few of naive Bayes's decisions: its posteriors are nearly all 0 or 1.")
save(__file__)
