"""The rows that R can do. R times itself, so its start and the reading of the table are free."""

import subprocess
import tempfile
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import rows
from rows import Row

_LOO = "mean(MASS::{}(x, y, CV = TRUE)$class != y)"
_MEANS = 'kmeans(x, {}, algorithm = "{}")$tot.withinss / n'
WORK = {
    ("loo", "LDA"): ("R, MASS", _LOO.format("lda")),
    ("loo", "QDA"): ("R, MASS", _LOO.format("qda")),
    ("bootstrap", "LDA"): (
        "R, ipred",
        "ipred::errorest(y ~ ., data.frame(x, y), model = MASS::lda, "
        'predict = function(object, newdata) predict(object, newdata)$class, estimator = "boot", '
        f"est.para = ipred::control.errorest(nboot = {rows.REPLICATES} * share))$error",
    ),
    ("fit", "KMeans"): ("R, kmeans", _MEANS.format("x[1:k, ], 10", "Lloyd")),
    ("fit", "TransferKMeans"): ("R, kmeans", _MEANS.format("x[1:k, ], 300", "Hartigan-Wong")),
    ("restarts", "KMeans"): ("R, kmeans", _MEANS.format("k, 300, 100", "Lloyd")),
    ("restarts", "TransferKMeans"): ("R, kmeans", _MEANS.format("k, 300, 100", "Hartigan-Wong")),
    # R's own start compares all pairs of rows, so it gets only the first 2000 for that.
    ("fit", "LVQ"): (
        "R, class",
        "{ book <- class::lvq1(x, y, class::lvqinit(x[1:2000, ], y[1:2000], 5 * k), 3 * n); "
        "function() mean(class::lvqtest(book, x) != y) }",
    ),
}


class Timed(NamedTuple):
    """A figure of quality, and the seconds that R took for it."""

    seconds: float
    quality: float


def call(row: Row, x: np.ndarray, y: np.ndarray, share: float) -> Callable[[], Timed]:
    """The work, done again and again for a second, of which the fastest time counts."""
    n, p, k = row.sizes
    script = f"""
        n <- {n}; k <- {k}; share <- {share}; set.seed(1); options(warn = -1)
        table <- matrix(readBin(commandArgs(TRUE), "double", n * {p + 1}), n)
        x <- table[, -1]; y <- factor(table[, 1]); times <- c()
        for (name in c("MASS", "class")) loadNamespace(name)
        while (sum(times) < 1) {{
            start <- Sys.time(); figure <- {WORK[row.kind, row.model][1]}
            times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
        }}
        cat(min(times), if (is.function(figure)) figure() else figure)
    """

    def run() -> Timed:
        with tempfile.NamedTemporaryFile() as file:
            np.vstack([y, x.T]).astype(float).tofile(file.name)
            printed = subprocess.check_output(["Rscript", "-", file.name], input=script, text=True)
        return Timed(*map(float, printed.split()))

    return run
