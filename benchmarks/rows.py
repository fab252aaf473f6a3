"""The rows of the benchmark: what work is timed, on which table, against which target."""

from typing import NamedTuple

import numpy as np

FOLDS, REPEATS, REPLICATES, PERMUTATIONS = 10, 30, 2000, 100
RATES = np.geomspace(1e-4, 0.02, 16)
HEBBIAN_RATES = np.geomspace(1e-5, 1e-3, 64)
SHRINKAGES = np.linspace(0.01, 0.9, 10)

TITLES = {
    "folds": f"{FOLDS * REPEATS} folds of {{}}",
    "reduced": f"{FOLDS * REPEATS} folds of Standardize, PCA, {{}}",
    "bootstrap": f"{REPLICATES} replicates of {{}}",
    "loo": "Leave-one-out of {}",
    "nested": f"Nested 10 × 5 folds of {{}}, {len(SHRINKAGES)} values",
    "permutation": f"{PERMUTATIONS} permutations × 5 folds of {{}}",
    "learning": "Learning curve of {}, 5 sizes × 50 folds",
    "sweep": f"{len(RATES)} rates × 5 folds of {{}}",
    "rates": f"{len(HEBBIAN_RATES)} rates of {{}}",
    "restarts": "100 restarts of {}",
    "fit": "Fit of {}",
    "pure": "Fit of {}, pure layer",
    "adapter": "Fit of {}, adapter",
    "predict": "Prediction by {}",
}
SINGLE = "fit", "pure", "adapter", "predict"


class Row(NamedTuple):
    """Some work on a table of the shape "ROWSxCOLUMNSxCLASSES".

    A star after the shape says that it was never used in tuning, and an "s" means float32.
    """

    kind: str
    model: str
    shape: str
    target: float | None = None

    @property
    def sizes(self) -> list[int]:
        """Rows, columns and classes."""
        return [int(size) for size in self.shape.rstrip("s*").split("x")]

    @property
    def epochs(self) -> int:
        """The passes of an online rule: few on a large table."""
        return 3 if self.sizes[0] > 50_000 else {"MLP": 30}.get(self.model, 20)

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """Overlapping Gaussian classes."""
        (n, p, k), random = self.sizes, np.random.default_rng(0)
        y = random.integers(k, size=n)
        apart = 6 if self.model == "LVQ" else 2  # its rules diverge where most rows are wrong
        x = random.normal(size=(n, p)) + random.normal(size=(k, p))[y] * apart / p**0.5
        return x.astype(np.float32 if "s" in self.shape else float), y


def _each(kinds: str, models: str, shapes: str, target: float | None) -> list[Row]:
    return [
        Row(kind, model, shape, target)
        for kind in kinds.split()
        for model in models.split()
        for shape in shapes.split()
    ]


LARGE, FRESH = "200000x64x10", "1300x14x4*"
ROWS = [
    *_each("folds", "LDA QDA NaiveBayes", f"846x18x4 4435x36x6 {FRESH}", 50),
    *_each("folds", "LDA", "3000x12x26* 1300x14x4s*", 50),
    *_each("folds", "NaiveBayes", "150x400x2*", 50),
    *_each("folds", "NearestMean LeastSquares", FRESH, 50),
    *_each("bootstrap", "LDA", f"846x18x4 {FRESH}", 50),
    *_each("reduced permutation learning", "LDA", FRESH, 50),
    *_each("nested", "RDA", f"569x30x2 {FRESH}", 50),
    *_each("loo", "LDA QDA", f"4435x36x6 {FRESH}", 2),
    *_each("folds", "Perceptron", f"569x30x2 4435x36x6 {FRESH}", 20),
    *_each("sweep", "Adaline", f"1200x20x3 {FRESH}", 20),
    *_each("sweep", "MLP", f"846x18x4 {FRESH}", 30),
    *_each("folds", "Logistic", FRESH, None),
    *_each("restarts", "KMeans", "1000x8x6 1000x5x9*", 5),
    *_each("restarts", "TransferKMeans", "1000x8x6", 2),
    *_each("rates", "Oja Sanger", "2000x64x10", 1),
    *_each("fit", "LDA QDA RDA NaiveBayes NearestMean LeastSquares Logistic", LARGE, 2),
    *_each("fit", "Perceptron Adaline MLP PCA Standardize MinMax Impute", LARGE, 2),
    *_each("fit", "LDA QDA PCA", "250000x40x5s*", 2),
    *_each("fit", "MLP", "4435x36x6", 2),
    *_each("fit", "PCA", "500x20000x10", 2),
    *_each("fit", "KMeans", "200000x8x8 200000x32x64 120000x24x20s*", 2),
    *_each("fit", "OnlineKMeans LVQ", "80000x12x10*", 2),
    *_each("fit", "GLVQ GMLVQ SOM", "2000x16x6", 20),
    *_each("fit", "SOM", "1500x9x4*", 20),
    *_each("fit", "Oja Sanger APEX Hebb Instar", "2000x64x10", 1),
    *_each("pure adapter", "LDA", LARGE, 2),
    *_each("predict", "LDA QDA NaiveBayes Logistic Perceptron MLP PCA KMeans LVQ", LARGE, 2),
]
