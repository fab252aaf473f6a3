"""PCA step by step, on the points of Lindsay Smith's tutorial (2002).

The ten points are quoted from "A tutorial on Principal Components Analysis".
"""

import numpy as np
from figures import save

import jaxclf as jc

x = [2.5, 0.5, 2.2, 1.9, 3.1, 2.3, 2, 1, 1.5, 1.1]
y = [2.4, 0.7, 2.9, 2.2, 3, 2.7, 1.6, 1.1, 1.6, 0.9]
data = jc.Data({"x": x, "y": y})
both, first = jc.fit(jc.PCA(), data), jc.fit(jc.PCA(1), data)
codes = first.encode(data)
back = first.decode(codes)

print(f"1. The mean\n{jc.mean(data)}\n\n2. The covariance\n{jc.covariance(data).round(6)}")
print(f"\n3. Its eigenvalues\n{jc.spectrum(both)}\n\n4. Its eigenvectors\n{jc.loadings(both)}")
print("\n5. Each point, its code on the first axis, and its decoding")
print(np.hstack([data.x, codes, back]).round(3))
print(f"\n6. The residual's variance: {jc.variance(first.residual(data)).sum():.6f}")

ax = jc.plot.principal_axes(both, data)
ax.plot(*np.stack([data.x, back]).transpose(2, 0, 1), ":", color="black")
ax.set_title("Ten points, and their residuals from the first axis")
save(__file__)
