import json
import os
import pickle
import resource
import subprocess
import sys
import zipfile

import jax
import kept
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxclf as jc


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model"


def rewritten(path, change=lambda document: None, members=None):
    """Save a model, and change the file by hand."""
    jc.save(jc.fit(jc.LDA(), kept.IRIS), path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    change(document := json.loads(parts["model.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (
            parts | {"model.json": json.dumps(document)} | (members or {})
        ).items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", kept.MODELS)
def test_a_saved_model_is_the_same_and_those_of_earlier_releases_go_on_learning(name, path):
    files, data = sorted(kept.FOLDER.glob(f"{name}.*.model")), kept.data_for(name)
    assert files
    for file in files:
        loaded, expected = jc.load(file), json.loads(file.with_suffix(".json").read_text())
        assert (loaded.schema, loaded.classes.tolist()) == (data.schema, data.classes.tolist())
        updated = loaded.update(data)
        for each, said in zip((loaded, updated), expected, strict=True):
            np.testing.assert_allclose(np.ravel(kept.answers(each, data)), said, rtol=1e-6)
        jc.save(updated, path)
        again = jc.load(path)
        assert again.model == updated.model
        jax.tree.map(np.testing.assert_array_equal, again.state, updated.state)
        np.testing.assert_equal(again.earlier, updated.earlier)


TEXT = st.text(min_size=1, max_size=6).map("w{}w".format)
LABELS = st.one_of(
    *(
        st.lists(kind, min_size=2, max_size=2, unique=True)
        for kind in (st.booleans(), st.integers(-(2**63), 2**63 - 1))
    ),
    st.tuples(TEXT, TEXT.map("x{}".format)),
)


@given(LABELS, TEXT, TEXT, st.sampled_from([np.float32, np.float64]))
def test_labels_names_and_levels_survive(path, labels, name, level, dtype):
    x = {name: np.array([0, 2, 4, 7], dtype), "kind": [level, "other", level, None]}
    fitted = jc.fit(jc.NaiveBayes(), jc.Data(x, np.repeat(labels, 2)))
    jc.save(fitted, path)
    loaded = jc.load(path)
    assert (loaded.schema, loaded.classes.dtype) == (fitted.schema, fitted.classes.dtype)
    np.testing.assert_array_equal(loaded.predict(x), fitted.predict(x))
    np.testing.assert_array_equal(loaded.posterior(x), fitted.posterior(x))


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_gives_a_message_or_changes_nothing(path, place, flip):
    fitted = jc.fit(jc.LDA(), kept.IRIS)
    jc.save(fitted, path)
    whole = path.read_bytes()
    at = int(place * len(whole))
    path.write_bytes(whole[:at] + (bytes([whole[at] ^ flip]) + whole[at + 1 :] if flip else b""))
    try:
        outcome = jc.load(path).posterior(kept.IRIS).tolist()
    except ValueError as error:
        outcome = str(error)
    assert outcome == fitted.posterior(kept.IRIS).tolist() or str(path) in outcome


def test_other_files_get_their_cause(path, tmp_path):
    with pytest.raises(ValueError, match="newer format 2"):
        jc.load(rewritten(path, lambda document: document.update(version=2)))
    np.savez(tmp_path / "arrays", x=[1])
    path.write_bytes(pickle.dumps(jc.LDA()))
    for other in path, tmp_path / "arrays.npz":
        with pytest.raises(ValueError, match="not a jaxclf model"):
            jc.load(other)


def test_loading_runs_no_code(path, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "trap", np.array([Trap()]))
    with pytest.raises(ValueError, match="damaged"):
        jc.load(rewritten(path, members={"0.npy": (tmp_path / "trap.npy").read_bytes()}))
    for model in {"function": "os:mkdir"}, {"record": "pathlib.Path", "fields": {}}:
        with pytest.raises(ValueError, match="needs the"):
            jc.load(rewritten(path, lambda document, model=model: document.update(model=model)))
    assert not (tmp_path / "ran").exists()


def test_loading_calls_no_function_that_a_file_names(path, monkeypatch):
    calls = []
    for library, name in (optax, "adam"), (optax, "constant_schedule"), (jax.nn, "relu"):
        monkeypatch.setattr(library, name, lambda *given, **named: calls.append(given))
    for name in "mlp", "adaline":
        jc.load(kept.FOLDER / f"{name}.1.model")
    named = {"record": "Optax", "fields": {"factory": {"function": "jax.nn:relu"}, "x": 1.0}}
    with pytest.raises(ValueError, match="damaged"):
        jc.load(rewritten(path, lambda document: document.update(model=named)))
    assert not calls


def test_a_failed_save_leaves_the_old_file_whole(tmp_path):
    path, limits = tmp_path / "model", resource.getrlimit(resource.RLIMIT_FSIZE)
    jc.save(jc.fit(jc.LDA(), kept.IRIS), path)
    old, other = path.read_bytes(), jc.fit(jc.QDA(), kept.IRIS)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match="model"):
            jc.save(other, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (old, [path])


def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="a pipe or a device"):
        jc.save(jc.fit(jc.LDA(), kept.IRIS), pipe)
    assert pipe.is_fifo()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a draft has a name")
def test_a_kill_would_leave_no_draft_and_the_folder_is_synced(tmp_path, monkeypatch):
    (path := tmp_path / "model").touch(0o600)
    seen = []

    def note(descriptor):
        seen.append((os.path.isdir(descriptor), os.listdir(tmp_path), path.stat().st_size > 0))

    monkeypatch.setattr(os, "fsync", note)
    jc.save(jc.fit(jc.LDA(), kept.IRIS), path)
    assert seen == [(False, ["model"], False), (True, ["model"], True)]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_function_is_saved_by_its_registered_name(path):
    def softsign(z):
        return z / (1 + abs(z))

    fitted = jc.fit(jc.MLP((2,), softsign, epochs=0), kept.IRIS)
    with pytest.raises(TypeError, match=r"jaxclf\.register"):
        jc.save(fitted, path)
    jc.register(softsign)
    jc.save(fitted, path)
    assert jc.load(path).model.activation is softsign


UNDER_A_CAP = """
import resource, sys, numpy as np, jaxclf as jc
jc.fit(jc.Majority(), jc.Data([0, 1], [0, 1]))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, used + 2**29))
rows = np.arange(200_000)
for call in (
    lambda: jc.Data(np.broadcast_to(np.int8(0), (5000, 2_000_000))),
    lambda: jc.Data(rows, rows),
    lambda: jc.Data(rows, categorical=[0]),
    lambda: jc.fit(jc.LDA(), jc.Data(np.eye(4, 50_000), [0, 0, 1, 1])),
    lambda: jc.fit(jc.MLP((10**5, 10**5)), jc.Data([0, 1], [0, 1])),
    lambda: jc.fit(jc.NaiveBayes(), jc.Data(rows % 9000, rows % 2, categorical=[0])),
    lambda: jc.load(sys.argv[1]),
    lambda: jc.load(sys.argv[2]),
):
    try:
        call()
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_limits_are_refused_under_a_cap_on_memory(tmp_path):
    header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999,), }\n"
    lying = rewritten(
        tmp_path / "a", members={"0.npy": b"\x93NUMPY\1\0%c\0" % len(header) + header}
    )
    with zipfile.ZipFile(huge := rewritten(tmp_path / "b"), "a") as archive:
        archive.writestr("99.npy", b"")
        archive.filelist[-1].file_size = 2**40
    lines = subprocess.check_output([sys.executable, "-c", UNDER_A_CAP, huge, lying], text=True)
    assert [" the limit" in line for line in lines.splitlines()] == [True] * 7 + [False]
