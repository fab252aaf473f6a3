import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import blobs

import jaxclf as jc
from jaxclf.fitting import from_disk

SCRIPT = Path(__file__).with_name("on_devices.py")


def run(folder, *commands):
    folder.mkdir()
    processes = [subprocess.Popen([sys.executable, SCRIPT, folder, *each]) for each in commands]
    try:
        assert [process.wait(300) for process in processes] == [0] * len(commands)
    finally:
        for process in processes:
            process.kill()
    return [json.loads((folder / f"{i}.json").read_text()) for i in range(len(commands))]


@pytest.mark.slow
def test_one_device_four_and_two_processes_agree(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    (alone,), four = run(tmp_path / "one", ["1"]), run(tmp_path / "four", ["4"])
    for other in four + run(tmp_path / "two", ["1", port, "0"], ["1", port, "1"]):
        for found, expected in zip(other, alone, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """A table sorted by class, and pieces of an eighth of it."""
    monkeypatch.setattr(from_disk, "PIECE_BYTES", 16_000)
    monkeypatch.setattr(from_disk, "_RUN_BYTES", 256)
    x, y = blobs(4001, 4)
    order = np.argsort(y)
    np.save(tmp_path / "x.npy", x[order])
    return jc.Data(np.load(tmp_path / "x.npy", mmap_mode="r"), y[order])


@pytest.mark.mostly_slow
@pytest.mark.parametrize("model", [jc.QDA(), jc.PCA(2), jc.Standardize(), jc.LDA("auto")])
def test_one_pass_over_a_mapped_array_or_an_iterator_is_the_whole(model, on_disk):
    x, y = np.array(on_disk.x), on_disk.y
    pieces = (jc.Data(x[i : i + 1400], y[i : i + 1400], classes=[0, 1, 2]) for i in (0, 1400, 2800))
    ask = "posterior" if isinstance(model, jc.Classifier) else "transform"
    expected = getattr(jc.fit(model, jc.Data(x, y)), ask)(x[::50])
    for data in on_disk, pieces:
        np.testing.assert_allclose(getattr(jc.fit(model, data), ask)(x[::50]), expected, atol=1e-9)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "model",
    [jc.Pipeline(scale=jc.Standardize(), rule=jc.Adaline(epochs=3)), jc.LVQ(12, steps=12_000)],
)
def test_a_stochastic_rule_makes_its_epochs_over_a_mapped_array(model, on_disk):
    fitted, whole = jc.fit(model, on_disk), jc.fit(model, jc.Data(np.array(on_disk.x), on_disk.y))
    assert (from_disk.wanted(model, on_disk), fitted.final_state.steps) == (
        True,
        3 * 4001,
    )
    assert fitted.evaluate(on_disk).error < whole.evaluate(on_disk).error + 0.02
