import csv
import io

import numpy as np
import pytest

from jaxclf.cli import main


def test_the_bundled_table_is_ranked(capsys):
    assert main(["compare"]) == 0
    out = capsys.readouterr().out
    assert {line.split()[0] for line in out.splitlines()[3:5]} == {"logistic", "mlp"}
    assert "majority class errs 37.26%" in out


@pytest.mark.slow
def test_a_mixed_table_goes_on_past_a_model_that_fails(tmp_path, capsys):
    random, path = np.random.default_rng(0), tmp_path / "cases.csv"
    rows = [
        f"{'ab'[i % 2]},{'' if i % 9 == 0 else random.normal(i % 2 * 6)},{'xy'[i % 4 == 1]}"
        for i in range(40)
    ]
    path.write_text("\n".join(["kind,size,hue", *rows]))
    assert main(["compare", str(path), "--label", "kind", "--csv"]) == 0
    table = {row["model"]: row for row in csv.DictReader(io.StringIO(capsys.readouterr().out))}
    assert (table["qda"]["error"], "class 'a' is singular" in table["qda"]["failure"]) == ("", True)
    assert (len(table), float(table["majority"]["error"])) == (11, 0.5)
    assert float(table["lda"]["error"]) < 0.15


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (None, [], "No such file"),
        ("a,y\n1,p\n2,p\n", [], "one class"),
        ("a,y\n1,p\nx,q\n3,q\n", [], "line 3"),
        ("a,y\n1,p\n2,q\n", ["--label", "z"], "no column 'z'"),
        ("a,y\n1,p\n2,q\n", ["--folds", "3"], "more folds"),
        ("a,y\n1,p\n2,q\n", ["--encoding", "klingon"], "klingon"),
    ],
)
def test_bad_input_is_one_line_and_a_failing_status(tmp_path, capsys, content, options, message):
    path = tmp_path / "cases.csv"
    if content:
        path.write_text(content)
    assert main(["compare", str(path), *options]) == 1
    out, err = capsys.readouterr()
    assert (out, message in err, err.count("\n")) == ("", True, 1)


@pytest.mark.slow
def test_costs_from_a_file_rank_the_models(tmp_path, capsys):
    table, costs = tmp_path / "cases.csv", tmp_path / "costs.csv"
    x = np.random.default_rng(0).normal(np.arange(60) % 2 * 2)
    table.write_text("x,y\n" + "".join(f"{value},{i % 2}\n" for i, value in enumerate(x)))
    costs.write_text("true;refer;1;0\n1;0,4;0;inf\n0;0,4;1;0\n")
    assert main(["compare", str(table), "--costs", str(costs), "--csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    found = {row["model"]: float(row["cost"]) for row in rows}
    assert (len(found), found["majority"]) == (11, pytest.approx(0.4))
    assert list(found.values()) == sorted(found.values())
    costs.write_text("true,0,1\n0,0,1\n1,,0\n")
    assert main(["compare", str(table), "--costs", str(costs)]) == 1
    assert "Line 3 of the costs" in capsys.readouterr().err
