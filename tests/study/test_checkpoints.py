import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import types
from contextlib import closing

import kept
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from support import blobs

import jaxclf as jc
from jaxclf.study.engine import runner

DATA, SPLITS = jc.Data(*blobs(90, 4)), jc.KFold(3, repeats=40)
GRID = {"shrinkage": [0, 0.5, 1]}


def sweep(path, **changes):
    arguments = {"model": jc.LDA(), "grid": GRID, "data": DATA, "splits": SPLITS, "memory": 2e6}
    return jc.sweep(**arguments | changes, checkpoint=path).errors.tolist()


@pytest.fixture
def chunks(monkeypatch):
    """The chunks that are run. Ctrl-C comes when its first entry, if any, is a smaller count."""
    seen, run = [], runner.Runner.run

    def counted(self, numbers):
        if seen and isinstance(seen[0], int) and len(seen) > seen[0]:
            raise KeyboardInterrupt
        seen.append(numbers)
        return run(self, numbers)

    monkeypatch.setattr(runner.Runner, "run", counted)
    return seen


STUDIES = {
    "sweep": lambda **o: jc.sweep(jc.LDA(), GRID, DATA, SPLITS, **o).errors,
    "folds": lambda **o: jc.cross_validate(jc.LDA(), DATA, SPLITS, posteriors=True, **o).posteriors,
    "bootstrap": lambda **o: jc.bootstrap(jc.LDA(), DATA, 200, **o).to_frame(),
    "nested": lambda **o: jc.cross_validate(jc.Tuned(jc.LDA(), GRID), DATA, SPLITS, **o).errors,
    "mixed": lambda **o: list(
        jc.compare(
            {"lda": jc.LDA(), "tree": DecisionTreeClassifier()}, DATA, jc.KFold(3, 9), **o
        ).errors.values()
    ),
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("name", STUDIES)
def test_after_ctrl_c_a_rerun_with_other_chunks_does_only_what_is_missing(name, tmp_path, chunks):
    study, path = STUDIES[name], tmp_path / "study"
    expected = study()
    chunks[:] = [3]
    with pytest.raises(KeyboardInterrupt):
        study(checkpoint=path, memory=2e5)
    with closing(sqlite3.connect(path)) as file:
        assert file.execute("SELECT count(*) FROM chunks").fetchone()[0] >= 2
    chunks.clear()
    np.testing.assert_allclose(study(checkpoint=path), expected, rtol=1e-12)
    assert chunks
    chunks.clear()
    np.testing.assert_allclose(study(checkpoint=path), expected, rtol=1e-12)
    assert not chunks


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": jc.Data(DATA.x + 1e-9, DATA.y)}, "other data"),
        ({"key": 1}, "another key"),
        ({"model": jc.LDA(unbiased=False)}, "other models"),
        ({"grid": {"shrinkage": [0, 0.6, 1]}}, "another grid"),
        ({"splits": jc.KFold(3, 40, stratified=False)}, "other splits"),
        ({"splits": [*SPLITS.split(DATA)][:3] * 40}, "other splits"),
        ({"priors": [1, 1, 2]}, "other costs, priors"),
    ],
)
def test_the_checkpoint_of_another_study_is_refused_and_left_alone(tmp_path, changes, message):
    path = tmp_path / "study"
    sweep(
        path,
        splits=list(SPLITS.split(DATA))
        if "splits" in changes and type(changes["splits"]) is list
        else SPLITS,
    )
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        sweep(path, **changes)
    assert path.read_bytes() == before


def test_a_damaged_file_gives_a_message_or_the_right_result(tmp_path):
    path = tmp_path / "study"
    expected, whole = sweep(path), path.read_bytes()
    for size in np.linspace(1, len(whole) - 1, 12).astype(int):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="damaged"):
            sweep(path)
        assert path.read_bytes() == whole[:size]
    for place in np.random.default_rng(0).integers(len(whole), size=40):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        try:
            outcome = sweep(path)
        except ValueError as error:
            outcome = str(error)
        assert outcome == expected or "checkpoint" in outcome
    path.write_text("my only copy of the results\n")
    with pytest.raises(ValueError, match="no checkpoint"):
        sweep(path)
    path.write_bytes(whole[:60] + (2).to_bytes(4) + whole[64:])
    with pytest.raises(ValueError, match="has format 2"):
        sweep(path)


def test_a_full_disk_is_named_and_spoils_nothing(tmp_path):
    path, limits = tmp_path / "study", resource.getrlimit(resource.RLIMIT_FSIZE)
    expected = sweep(None)
    resource.setrlimit(resource.RLIMIT_FSIZE, (24_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cannot be written.*free space"):
            sweep(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sweep(path) == expected


@pytest.mark.versions
def test_the_checkpoints_of_earlier_releases_are_used_whole(tmp_path, chunks):
    expected, files = kept.study(None).errors, list(kept.FOLDER.glob("sweep.*.sqlite"))
    chunks.clear()
    for file in files:
        np.testing.assert_array_equal(kept.study(shutil.copy(file, tmp_path)).errors, expected)
    assert (bool(files), chunks) == (True, [])


def test_a_function_needs_a_name(tmp_path):
    def softer(z):
        return z / (1 + abs(z))

    model = jc.MLP((2,), softer, epochs=1)
    with pytest.raises(TypeError, match=r"jaxclf\.register"):
        jc.cross_validate(model, DATA, checkpoint=tmp_path / "study")


OWN = """
import jax.numpy as jnp, jaxclf as jc, os
from sklearn.neighbors import KNeighborsClassifier
SIGN = 1
def turned(x):
    return SIGN * x
class Mine(jc.NearestMean):
    def scores(self, state, x):
        return turned(super().scores(state, x)) * float(os.environ["FACTOR"])
class Guest(KNeighborsClassifier):
    def predict_proba(self, x):
        return super().predict_proba(turned(x))
activation = jc.register(lambda z: jnp.tanh(turned(z)), "mine")
models = {"class": Mine(), "function": jc.MLP((2,), activation, epochs=1), "guest": Guest()}
"""


@pytest.mark.mostly_slow
@pytest.mark.parametrize("name", ["class", "function", "guest"])
def test_an_edit_to_users_code_or_to_what_it_reads_is_noticed(name, tmp_path, monkeypatch, chunks):
    def study(text, factor="1"):
        monkeypatch.setitem(sys.modules, "mine", module := types.ModuleType("mine"))
        monkeypatch.setenv("FACTOR", factor)
        exec(text, vars(module))
        return jc.cross_validate(module.models[name], DATA, 2, checkpoint=tmp_path / "study").error

    first = study(OWN)
    chunks.clear()
    assert (study("# A remark.\nscores = 2\n" + OWN), chunks) == (first, [])
    edits = [(OWN.replace("= 1\n", "= -1\n"),), (OWN.replace("SIGN * x", "SIGN + x"),)]
    for edit in edits + [(OWN, "-1")] * (name == "class"):
        with pytest.raises(ValueError, match="other code or constants"):
            study(*edit)


def test_a_checkpoint_keeps_the_defaults_under_which_it_was_begun(tmp_path, chunks):
    path = shutil.copy(kept.FOLDER / "defaults.1.sqlite", tmp_path)
    with pytest.warns(UserWarning, match="keeps the defaults"):
        found = kept.study_of_defaults(path)
    assert not chunks
    assert found == kept.study_of_defaults(None, {"standardize": False}, {"folds": None})


SCRIPT = """
import sys, time, jaxclf as jc
def slow(y, predicted):
    time.sleep(float(sys.argv[2]))
    return (y == predicted).mean()
result = jc.cross_validate(
    jc.LDA(), jc.datasets.iris(), jc.KFold(3, 100), score=slow, checkpoint=sys.argv[1], memory=2e5
)
print(result.scores.tolist())
"""


@pytest.mark.slow
def test_a_study_killed_again_and_again_ends_as_one_left_alone(tmp_path):
    path, sizes = tmp_path / "study", []
    for delay, ending in (0, signal.SIGKILL), (0.7, signal.SIGKILL), (1.1, signal.SIGINT):
        before = path.stat().st_mtime_ns if path.exists() else None
        with subprocess.Popen(
            [sys.executable, "-c", SCRIPT, path, "0.03"], stderr=subprocess.DEVNULL
        ) as process:
            while process.poll() is None and (
                not path.exists() or path.stat().st_mtime_ns == before
            ):
                time.sleep(0.001)
            time.sleep(delay)
            process.send_signal(ending)
        assert process.returncode == -ending
        sizes.append(path.stat().st_size)
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, path, "0"], text=True)
    expected = 1 - jc.cross_validate(jc.LDA(), jc.datasets.iris(), jc.KFold(3, 100)).errors
    np.testing.assert_allclose(np.array(printed.strip("[]\n").split(","), float), expected)
    assert sizes[0] < sizes[-1] < path.stat().st_size
