"""Two normal laws on a line: one boundary if their variances are equal, and else two."""

from figures import save
from matplotlib import pyplot as plt

import jaxclf as jc

laws = {
    "N(0, 1) and N(2, 1), equal priors": jc.Gaussians([0, 2], 1),
    "N(0, 1) and N(2, 1), priors 0.8, 0.2": jc.Gaussians([0, 2], 1, [0.8, 0.2]),
    "N(0, 1) and N(0, 4), equal priors": jc.Gaussians([0, 0], [1, 4]),
    "N(0, 1) and N(0, 4), priors 0.8, 0.2": jc.Gaussians([0, 0], [1, 4], [0.8, 0.2]),
}

_, axes = plt.subplots(2, 2, figsize=(11, 6.5), layout="constrained")
print(f"{'laws':38}Bayes error  boundary")
for ax, (name, law) in zip(axes.flat, laws.items(), strict=True):
    points = ", ".join(f"{root:.6f}" for root in jc.boundary(law).roots())
    print(f"{name:38}{law.bayes_error().value:11.6f}  {points}")
    jc.plot.densities(law, ax=ax).set_title(name)
save(__file__)
