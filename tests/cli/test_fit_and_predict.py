import csv
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import jaxclf as jc
from jaxclf.cli import main

LABELS = np.array(["=1+1", "\x1b[31m[red]", "-2.5"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iris = jc.datasets.iris()
    frame = pd.DataFrame(iris.x, columns=list("abcd")).assign(种类=LABELS[iris.codes])
    frame.to_csv("cells.csv", index=False)
    new = frame.iloc[[0, 70, 140], 3::-1].assign(who=["@me", "you", "+cmd"])
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    return tmp_path


def table(capsys, *arguments):
    capsys.readouterr()
    assert main(arguments) == 0
    return list(csv.DictReader(io.StringIO(capsys.readouterr().out)))


def test_predictions_posteriors_and_actions_in_which_text_stays_text(folder, capsys):
    assert main(["fit", "cells.csv", "--model", "lda", "-o", "model"]) == 0
    rows = table(capsys, "predict", "model", "new.csv", "--posteriors", "--id", "who")
    assert [row["who"] for row in rows] == ["'@me", "you", "'+cmd"]
    assert [row["prediction"] for row in rows] == ["'=1+1", "-2.5", "-2.5"]
    assert float(rows[1][r"P(\x1b[31m[red])"]) == pytest.approx(0.253228, abs=1e-6)  # R's row 71
    pd.DataFrame(jc.reject_costs(3, 0.1), LABELS, [*LABELS, "refer"]).to_csv("costs.csv")
    rows = table(capsys, "predict", "model", "new.csv", "--costs", "costs.csv")
    assert [(row["line"], row["action"]) for row in rows] == [
        ("2", "'=1+1"),
        ("3", "refer"),
        ("4", "-2.5"),
    ]
    priors = [f"--prior={name}={share}" for name, share in zip(LABELS, (1, 9, 1), strict=True)]
    assert (
        table(capsys, "predict", "model", "new.csv", *priors)[1]["prediction"] == r"\x1b[31m[red]"
    )


def test_identifiers_are_copied_as_they_are_written(folder, capsys):
    jc.save(jc.fit(jc.LDA(), jc.read_table("cells.csv")), "model")
    ids = ["00123", "1e5", "NA", "12345678901234567891", ""]
    frame = pd.read_csv("cells.csv")[:5].assign(who=ids)
    frame.to_csv("new.csv", index=False)
    frame.assign(who=pd.array([7, None, 2**60 + 1, 8, 9])).set_index("who").to_parquet("new.pq")
    for file, expected in ("new.csv", ids), ("new.pq", ["7", "", str(2**60 + 1), "8", "9"]):
        rows = table(capsys, "predict", "model", file, "--id", "who")
        assert [row["who"] for row in rows] == expected


def test_every_output_names_the_label_and_a_choice_comes_with_the_error_to_expect(folder, capsys):
    for arguments in "compare --model lda", "compare --model lda --csv", "fit --model lda -o m":
        assert main([*arguments.split(), "cells.csv"]) == 0
        printed = "".join(capsys.readouterr())
        assert "'种类'" in printed
        assert ("to expect of the best is 2." in printed) == ("compare" in arguments)


@pytest.mark.slow
def test_tuning_reports_nested_errors_and_the_plot_is_saved(folder, capsys):
    rows = table(
        capsys, "compare", "cells.csv", "--model", "lda", "--tune", "--csv", "--plot", "e.png"
    )
    tuned = jc.Tuned(jc.LDA(), {"shrinkage": [0, 0.01, 0.1, 0.3, 0.6]})
    assert float(rows[0]["error"]) == jc.cross_validate(tuned, jc.read_table("cells.csv")).error
    assert (folder / "e.png").read_bytes().startswith(b"\x89PNG")
    assert (
        main(["fit", "cells.csv", "--model", "rda", "--set", "pooling=0.2", "--tune", "-o", "m"])
        == 0
    )
    assert jc.load("m").model.pooling == 0.2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit cells.csv --model lda -o cells.csv", "would be lost"),
        ("fit cells.csv --model lda -o nowhere/model", "cannot be written"),
        ("fit cells.csv --model lda --set shrink=1 -o m", "no hyperparameter 'shrink'"),
        ("predict cells.csv new.csv", "not a jaxclf model"),
        ("predict wdbc new.csv", "no column"),
        ("compare cells.csv --plot figure.doc", "no picture's ending"),
    ],
)
def test_a_mistake_is_one_line(folder, capsys, arguments, message):
    jc.save(jc.fit(jc.Majority(), jc.datasets.wdbc()), "wdbc")
    assert main(arguments.split()) == 1
    out, err = capsys.readouterr()
    assert (out, message in err, err.count("\n")) == ("", True, 1)


def test_help_and_version_load_nothing_heavy():
    script = (
        "import sys, contextlib; from jaxclf.cli import main\n"
        "for arguments in ['--version'], ['fit', '--help']:\n"
        "    with contextlib.suppress(SystemExit): main(arguments)\n"
        "print({'jax', 'numpy', 'pandas'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert (printed.startswith("jaxclf 0."), "examples:" in printed) == (True, True)
    assert printed.endswith("set()\n")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is XDG's")
def test_a_second_run_compiles_nothing_new_and_the_cache_is_private_and_mends_itself(folder):
    def run():
        command = [sys.executable, "-m", "jaxclf.cli", "compare", "cells.csv", "--model", "lda"]
        environment = os.environ | {"XDG_CACHE_HOME": str(folder), "PYTHONIOENCODING": "cp1252"}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        kept = {path.name: path.stat().st_mtime_ns for path in folder.glob("jaxclf/*-cache")}
        return done.stdout, done.stderr, kept

    first = run()
    assert "3 classes in '种类'" in first[0]
    assert (run(), bool(first[2]), first[1]) == (first, True, "")
    entries = sorted(folder.glob("jaxclf/*-cache"))
    for path in entries:
        path.write_bytes(path.read_bytes()[:100])
    entries[0].with_name(entries[0].name.replace("-cache", "-atime")).unlink()
    assert (run()[:2], min(path.stat().st_size for path in entries) > 100) == (first[:2], True)
    assert (folder / "jaxclf").stat().st_mode & 0o077 == 0
    (folder / "jaxclf").chmod(0o777)
    assert "not used as a cache" in run()[1]
