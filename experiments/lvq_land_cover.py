"""LVQ on the satellite data, beside the test error of 10.5% that StatLog published."""

import numpy as np
from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

train, test = jc.datasets.satellite("train"), jc.datasets.satellite("test")
models = {rule: jc.LVQ(200, rule) for rule in ("lvq1", "olvq1", "lvq3")}
models["GLVQ"] = jc.GLVQ(200, epochs=10)
print("200 prototypes   median test error over 3 keys\nStatLog's LVQ    10.5%")
for name, model in models.items():
    errors = [jc.fit(model, train, key).evaluate(test).error for key in range(3)]
    print(f"{name:17}{np.median(errors):.1%}")

two = jc.Data({"green": train.x[:, 16], "near infrared": train.x[:, 19]}, train.y)
ax = plt.subplots(figsize=(10, 6), layout="constrained")[1]
jc.plot.prototypes(jc.fit(jc.LVQ(18), two), two[::5], ax=ax)
ax.set_title("18 prototypes on two bands of the central pixel")
save(__file__)
