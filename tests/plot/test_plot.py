import runpy
from pathlib import Path

import jax
import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from scipy.stats import uniform
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score
from support import blobs, case

import jaxclf as jc

X, Y = blobs(90, 2)
NAMES = np.array(["$\\bad{$", "_hidden", "plain"])
DATA = jc.Data({"$ per kg, in $\\x": X[:, 0], "size": X[:, 1]}, NAMES[Y])
EXPERIMENTS = Path(__file__).parents[2] / "experiments"


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def lda():
    return jc.fit(jc.LDA(), DATA)


def learned(model, data=DATA):
    return jc.fit(model, data)


def camera():
    return jc.compress(jc.datasets.camera()[:40, :48], jc.PCA(3))


TWO = jc.Data(DATA.x, NAMES[Y % 2])
SCALED = jc.Pipeline(scale=jc.Standardize(), last=jc.KMeans(3, restarts=1, history=True))
RANDOM = {"pooling": uniform(), "shrinkage": uniform()}

PICTURES = {
    "history": lambda ax: jc.plot.history(learned(SCALED), label=NAMES[0], ax=ax),
    "lines": lambda ax: jc.plot.separating_lines(
        learned(jc.Perceptron(epochs=3, history=True), TWO), TWO, ax=ax
    ),
    "pruning": lambda ax: jc.plot.pruning(
        jc.prune(learned(jc.Adaline(epochs=1)), DATA, retrain=False), label=NAMES[0], ax=ax
    ),
    "trajectories": lambda ax: jc.plot.trajectories(learned(SCALED), DATA, ax=ax),
    "prototypes": lambda ax: jc.plot.prototypes(learned(jc.LVQ(4)), DATA, ax=ax),
    "grid": lambda ax: jc.plot.map_grid(learned(jc.SOM((3, 3), epochs=2)), DATA, ax=ax),
    "u_matrix": lambda ax: jc.plot.u_matrix(learned(jc.SOM((3, 3), epochs=2)), DATA, ax=ax),
    "k": lambda ax: jc.plot.choice_of_k(jc.choose_k(SCALED, [2, 3], DATA, replicates=2), ax=ax),
    "axes": lambda ax: jc.plot.principal_axes(learned(jc.PCA()), DATA, ax=ax),
    "spectrum": lambda ax: jc.plot.spectrum(learned(jc.PCA()), ax=ax),
    "convergence": lambda ax: jc.plot.convergence(
        jc.diagnose(learned(jc.Oja(epochs=3, history=True)), DATA), label=NAMES[0], ax=ax
    ),
    "basis": lambda ax: jc.plot.basis_images(camera(), ax=ax),
    "components": lambda ax: jc.plot.component_images(camera(), ax=ax),
    "reconstruction": lambda ax: jc.plot.reconstruction(camera(), ax=ax),
    "learning": lambda ax: jc.plot.curve(jc.learning_curve(jc.LDA(), DATA), ax=ax),
    "permutations": lambda ax: jc.plot.permutations(jc.permutation_test(jc.LDA(), DATA, 3), ax=ax),
    "ranks": lambda ax: jc.plot.critical_difference(
        jc.rank(dict(zip(NAMES, X.reshape(3, -1), strict=True))), ax=ax
    ),
    "random": lambda ax: jc.plot.sweep(jc.sweep(jc.RDA(), RANDOM, DATA, draws=30), ax=ax),
    "regions": lambda ax: jc.plot.decision_regions(lda(), DATA, jc.reject_costs(3, 0.3), ax=ax),
    "densities": lambda ax: jc.plot.densities(jc.fit(jc.QDA(), jc.Data(X[:, 0], DATA.y)), ax=ax),
    "ellipses": lambda ax: jc.plot.ellipses(jc.fit(jc.NaiveBayes(), DATA), ax=ax),
    "contributions": lambda ax: jc.plot.contributions(
        jc.fisher_score(lda(), *NAMES[:2]), DATA[0], ax=ax
    ),
    "roc": lambda ax: jc.plot.roc(jc.fit(jc.Perceptron(epochs=2), DATA), DATA, NAMES[0], ax=ax),
    "cost": lambda ax: jc.plot.cost_curve(lda(), DATA, ax=ax),
    "calibration": lambda ax: jc.plot.calibration(lda(), DATA, ax=ax),
    "confusion": lambda ax: jc.plot.confusion(lda().evaluate(DATA), ax=ax),
    "comparison": lambda ax: jc.plot.comparison(jc.compare({NAMES[0]: jc.Majority()}, DATA), ax=ax),
    "curve": lambda ax: jc.plot.sweep(jc.sweep(jc.LDA(), {"shrinkage": [0, 1]}, DATA), ax=ax),
    "map": lambda ax: jc.plot.sweep(
        jc.sweep(jc.RDA(), {"pooling": [0, 1], "shrinkage": [0, 1]}, DATA), ax=ax
    ),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_returns_its_named_axes_and_users_text_stays_text(name):
    figure, ax = plt.subplots()
    assert PICTURES[name](ax) is ax
    figure.canvas.draw()  # raises if a name is taken for mathematics
    assert all([ax.get_xlabel(), ax.get_ylabel()])


def test_a_class_has_one_color_everywhere():
    points = jc.plot.decision_regions(lda(), DATA).get_legend()
    lines = jc.plot.ellipses(lda()).get_legend()
    curve = jc.plot.roc(lda(), DATA, "_hidden").lines[-1]
    assert points.get_texts()[1].get_text() == "_hidden"
    found = (
        points.legend_handles[1].get_facecolor()[0],
        lines.legend_handles[1].get_color(),
        curve.get_color(),
    )
    assert {to_hex(color) for color in found} == {to_hex(jc.plot.color(1))}


def test_the_curves_are_the_peers():
    result = jc.cross_validate(jc.LDA(), DATA, posteriors=True)
    false, true = jc.plot.roc(result).lines[-1].get_data()
    assert np.trapezoid(true, false) == pytest.approx(
        roc_auc_score(Y == 2, result.posteriors[:, 2])
    )
    expected = calibration_curve(Y == 2, result.posteriors[:, 2], n_bins=10, strategy="uniform")
    np.testing.assert_allclose(jc.plot.calibration(result).lines[-1].get_data(), expected[::-1])
    assert jc.plot.cost_curve(result).lines[-1].get_ydata()[100] == pytest.approx(
        np.min(1 - true + false) / 2
    )


def test_an_ellipse_lies_at_its_mahalanobis_distance():
    fitted = jc.fit(jc.QDA(), DATA)
    points = jc.plot.ellipses(fitted, 0.95).lines[0].get_xydata()
    np.testing.assert_allclose(jc.mahalanobis(fitted, points)[:, 0], 5.991465, rtol=1e-6)


PRINTED = {
    "mushrooms": "0.1915",
    "two_normals": "0.338663",
    "three_gaussians": "standard error",
    "diagnosis": "least risk",
    "land_cover": "17.15%",
    "vowel_table": "51.3%",
    "error_estimates": "Bayes error 0.217",
    "perceptron_laboratory": "versicolor",
    "or_and_xor": "XOR",
    "many_lines": "Adaline",
    "schedules": "keeps its noise",
    "complexity": "QDA",
    "network_posteriors": "squared",
    "pruning": "obs, retrained",
    "three_centers": "Within 436.4",
    "natural_classes": "rings",
    "thousand_starts": "2,532,530 partitions",
    "color_codebook": "12.00 to 1",
    "lvq_land_cover": "GLVQ",
    "map_unfolding": "topographic error 0.00%",
    "ten_points": "PC1  1.284028",
    "camera_blocks": "30.65 dB",
    "landsat_components": "0.7015",
    "hebb_remedies": "overflows",
    "sanger_masks": "Sanger PSNR 27.4",
    "apex_or_sanger": "of 16 keys",
    "all_classifiers iris,vowel lda,majority": "Friedman",
}
QUICK = ("two_normals",)


@pytest.mark.parametrize(
    ("script", "figure"), [case(*each, slow=each[0] not in QUICK) for each in PRINTED.items()]
)
def test_an_experiment_prints_its_table_and_saves_its_figure(
    script, figure, tmp_path, monkeypatch, capsys
):
    script, *arguments = script.split()
    monkeypatch.setattr("sys.argv", [script, *arguments])
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXPERIMENTS)
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        runpy.run_path(str(EXPERIMENTS / f"{script}.py"), run_name="__main__")
    assert figure in capsys.readouterr().out
    assert (tmp_path / "figures" / f"{script}.png").stat().st_size > 10_000
