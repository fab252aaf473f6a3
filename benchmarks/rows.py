"""The rows of the benchmark: what work is timed, on which table, against which target."""

import tempfile
from typing import IO, NamedTuple

import numpy as np

FOLDS, REPEATS, REPLICATES, PERMUTATIONS = 10, 30, 2000, 100
RATES = np.geomspace(1e-4, 0.02, 16)
HEBBIAN_RATES = np.geomspace(1e-5, 1e-3, 64)
SHRINKAGES = np.linspace(0.01, 0.9, 10)
RIVALS = "QDA", "NaiveBayes", "NearestMean"
COLUMNS, STABILITY = 4, 100
KS, HALVING = range(2, 9), 3

TITLES = {
    "folds": f"{FOLDS * REPEATS} folds of {{}}",
    "reduced": f"{FOLDS * REPEATS} folds of Standardize, PCA, {{}}",
    "bootstrap": f"{REPLICATES} replicates of {{}}",
    "loo": "Leave-one-out of {}",
    "nested": f"Nested 10 × 5 folds of {{}}, {len(SHRINKAGES)} values",
    "permutation": f"{PERMUTATIONS} permutations × 5 folds of {{}}",
    "learning": "Learning curve of {}, 5 sizes × 50 folds",
    "holdout": f"{FOLDS * REPEATS} hold-outs of {{}}",
    "curve": f"Validation curve of {{}}, {len(SHRINKAGES)} values × 50 folds",
    "compare": f"Comparison of {{}} with {', '.join(RIVALS)}, 100 folds",
    "selection": f"Forward selection of {COLUMNS} columns for {{}}, nested 5 × 5",
    "stability": f"Stability of {{}}, {STABILITY} replicates",
    "command": f"{FOLDS * REPEATS} folds of {{}}, command line",
    "command-fit": "Fit of {} to a file, command line",
    "command-predict": "Prediction by {} for a file, command line",
    "choice": f"Choice of k from {KS[0]} to {KS[-1]} for {{}}",
    "halving": f"Halving over {len(RATES)} rates × 5 folds of {{}}",
    "sweep": f"{len(RATES)} rates × 5 folds of {{}}",
    "rates": f"{len(HEBBIAN_RATES)} rates of {{}}",
    "restarts": "100 restarts of {}",
    "fit": "Fit of {}",
    "pure": "Fit of {}, pure layer",
    "adapter": "Fit of {}, adapter",
    "predict": "Prediction by {}",
    "pure-predict": "Prediction by {}, pure layer",
    "adapter-predict": "Prediction by {}, adapter",
}
SINGLE = "fit", "pure", "adapter", "predict", "pure-predict", "adapter-predict"
FILES = "command-fit", "command-predict"
WHOLE = *SINGLE, *FILES, "restarts", "loo", "rates", "selection", "choice", "halving"
"""The work of which a pilot cannot do a share."""
LEARNED = 20_000  # the rows that a model is fitted on before it predicts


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
        if self.kind == "halving":
            return HALVING**3
        return 3 if self.sizes[0] > 50_000 else {"MLP": 30}.get(self.model, 20)

    @property
    def predicts(self) -> bool:
        """Whether it times a prediction."""
        return self.kind.endswith("predict")

    @property
    def units(self) -> int:
        """The centers or the components of the model."""
        k = self.sizes[2]
        counts = {"LVQ": 5 * k, "GLVQ": 2 * k, "GMLVQ": 2 * k, "SOM": 100, "PCA": 10}
        counts |= {"Sanger": 8, "APEX": 8} | dict.fromkeys(["Oja", "Hebb", "Instar"], 1)
        return counts.get(self.model, k)

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """Overlapping Gaussian classes."""
        (n, p, k), random = self.sizes, np.random.default_rng(0)
        y = random.integers(k, size=n)
        apart = 6 if self.model == "LVQ" else 2  # its rules diverge where most rows are wrong
        x = random.normal(size=(n, p)) + random.normal(size=(k, p))[y] * apart / p**0.5
        x = np.clip(x.round() + 2, 0, 4) if self.model == "OneHot" else x  # five levels
        return x.astype(np.float32 if "s" in self.shape else float), y


def _each(kinds: str, models: str, shapes: str, target: float | None) -> list[Row]:
    return [
        Row(kind, model, shape, target)
        for kind in kinds.split()
        for model in models.split()
        for shape in shapes.split()
    ]


LARGE, FRESH, NARROW, OTHER = "200000x64x10", "1300x14x4*", "400000x20x6*", "180000x40x3*"
ROWS = [
    *_each("folds", "LDA QDA NaiveBayes", f"846x18x4 4435x36x6 {FRESH}", 50),
    *_each("folds", "LDA", "3000x12x26* 1300x14x4s*", 50),
    *_each("folds", "NaiveBayes", "150x400x2*", 50),
    *_each("folds", "NearestMean LeastSquares", FRESH, 50),
    *_each("bootstrap", "LDA", f"846x18x4 {FRESH}", 50),
    *_each("reduced permutation learning", "LDA", FRESH, 50),
    *_each("bootstrap", "QDA", "1300x14x4 1700x11x3*", 50),
    *_each("bootstrap", "NaiveBayes", FRESH, 50),
    *_each("holdout compare selection", "LDA", FRESH, 50),
    *_each("curve", "RDA", FRESH, 50),
    *_each("command", "LDA", FRESH, None),
    *_each("command-fit command-predict", "LDA", "100000x15x4*", None),
    *_each("stability choice", "KMeans", "1000x5x9*", None),
    *_each("folds", "LDA QDA NaiveBayes", "6000x25x5*", 50),
    *_each("holdout learning selection", "LDA", "900x17x3*", 50),
    *_each("nested", "RDA", f"569x30x2 {FRESH}", 50),
    *_each("loo", "LDA QDA", f"4435x36x6 {FRESH}", 2),
    *_each("folds", "Perceptron", f"569x30x2 4435x36x6 {FRESH}", 20),
    *_each("sweep", "Adaline", f"1200x20x3 {FRESH}", 20),
    *_each("sweep", "MLP", f"846x18x4 {FRESH}", 30),
    *_each("halving", "MLP", FRESH, 30),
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
    *_each("fit", "TransferKMeans", "40000x10x7*", 2),
    *_each("fit", "Oja Sanger", "5000x20x4*", 1),
    *_each("fit", "Logistic Perceptron", "300000x24x2*", 2),
    *_each("fit predict", "Majority OneHot EmpiricalPosterior", NARROW, 2),
    *_each("fit", "LDA", "120000x32x100* 6000x1200x4*", 2),
    *_each("fit", "LDA QDA", "9000x700x5*", 2),
    *_each("fit", "NaiveBayes", "120000x32x100* 6000x1200x4 9000x700x5*", 2),
    *_each("predict", "LDA NaiveBayes", "120000x32x100* 6000x1200x4*", 2),
    *_each("fit predict", "LDA Perceptron KMeans", "300x8x3*", None),
    *_each("pure adapter", "LDA", LARGE, 2),
    *_each("pure adapter adapter-predict", "QDA Adaline KMeans", NARROW, 2),
    *_each("pure adapter", "NaiveBayes Logistic Perceptron MLP PCA Standardize", OTHER, 2),
    *_each("pure-predict adapter-predict", "LDA NaiveBayes MLP PCA Standardize", OTHER, 2),
    *_each("pure-predict", "QDA KMeans", NARROW, 2),
    *_each("pure-predict", "Adaline", "400000x20x6 250000x36x8*", 2),
    *_each("predict", "LDA QDA NaiveBayes Logistic Perceptron MLP PCA KMeans LVQ", LARGE, 2),
    *_each("predict", "RDA NearestMean LeastSquares Adaline Standardize MinMax Impute", NARROW, 2),
    *_each("predict", "OnlineKMeans TransferKMeans SOM GLVQ GMLVQ", NARROW, 2),
    *_each("predict", "Oja Sanger APEX Hebb Instar", NARROW, 2),
    *_each("predict", "LDA MLP", "250000x40x5s*", 2),
]


def as_file(x: np.ndarray, y: np.ndarray) -> IO[bytes]:
    """The table as a CSV file, which lasts as long as the result is kept."""
    file = tempfile.NamedTemporaryFile(suffix=".csv")  # noqa: SIM115
    names = ",".join(f"v{j}" for j in range(x.shape[1]))
    np.savetxt(file.name, np.column_stack([x, y]), "%g", ",", header=f"{names},y", comments="")
    return file
