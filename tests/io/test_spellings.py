"""Names that look like numbers, quotes, and which column is what."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxclf as jc
from jaxclf.io.tables import read_like

HEPATITIS = Path(__file__).parents[3] / "shared" / "files" / "hepatitis.data"


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    def write(*columns, header="x,kind\n"):
        path = tmp_path_factory.mktemp("tables") / "table.csv"
        rows = (",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
        path.write_text(header + "".join(rows))
        return path

    return write


def measured(count):
    return np.random.default_rng(0).normal(size=count).round(3)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["250.1", "250.10"], None),
        (["1", "01", "001"], None),
        (["250", "250.0", "250.01"], None),
        (["007", "12"], None),
        (["1e3", "1000", "2.5"], None),
        (["12345678901234567891", "12345678901234567892"], None),
        (["9007199254740993", "9007199254740992"], [2**53 + 1, 2**53]),
        (["+1", "-1"], [1, -1]),
        (["1.0", "2.0"], [1, 2]),
        (["0.5", "2.0e+00"], [0.5, 2]),
        (["TRUE", "FALSE"], [True, False]),
        (["'no-recurrence'", "'it\\'s'", "o'clock"], ["no-recurrence", "it's", "o'clock"]),
        (["'a, b'", "'it\\'s'", "c"], ["a, b", "it's", "c"]),
        (["'t Hooft", "'90s", "dogs'"], None),
    ],
)
def test_labels_levels_and_groups_lose_no_spelling(file, cells, expected):
    column, expected = cells * 4, (expected or cells) * 4
    path = file(measured(len(column)), *[column] * 3, header="x,level,group,kind\n")
    data = jc.read_table(path, categorical="level", groups="group")
    assert data.y.tolist() == [data.levels[1][int(code)] for code in data.x[:, 1]] == expected
    assert len(set(data.groups)) == len(cells)


def test_two_spellings_of_a_whole_number_are_merged_aloud(file):
    with pytest.warns(UserWarning, match="'1', '1.0' are one number, and are merged"):
        assert jc.read_table(file(measured(4), ["1", "1.0", "2", "2"])).classes.tolist() == [1, 2]


@given(st.lists(st.sampled_from(["1", "01", "001", "250.1", "250.10"]), min_size=1, max_size=4))
def test_a_later_file_with_some_of_the_codes_gets_the_right_ones(file, some):
    codes, options = ["1", "01", "001", "250.1", "250.10"] * 2, {"categorical": "x"}
    fitted = jc.fit(jc.NaiveBayes(), jc.read_table(file(codes, codes), **options))
    later = jc.read_table(path := file(some, some), header=True, **options)
    for rows in later, read_like(path, fitted.schema, [], header=True)[0]:
        assert fitted.predict(rows).tolist() == some
    assert fitted.evaluate(later).error == 0


def test_a_model_whose_names_have_quotes_reads_its_file(file):
    ages, marks, y = ["'10-19'", "'20-29'"] * 4, ["'1'", "'1'", "'2'", "'2'"] * 2, list("abcd") * 2
    data = jc.Data({"'age'": ages, "'mark'": marks}, [f"'{each}'" for each in y])
    fitted, path = jc.fit(jc.NaiveBayes(), data), file(ages, marks, y, header="'age','mark','y'\n")
    assert fitted.evaluate(jc.read_table(path, header=True)).error == 0
    rows = read_like(path, fitted.schema, [], header=True)[0]
    np.testing.assert_array_equal(fitted.posterior(rows), fitted.posterior(data))


def test_where_either_end_could_be_the_label_it_must_be_named(file):
    columns = np.arange(30) % 2, measured(30), np.arange(30) % 3
    with pytest.raises(ValueError, match="first column, V1, or its last, V3, could be the label"):
        jc.read_table(file(*columns, header=""))
    assert repr(jc.read_table(file(*columns, header=""), "V1")).endswith("2 classes of 'V1')")
    assert jc.read_table(file(*columns, header="a,b,c\n")).label == "c"
    assert jc.read_table(file(*columns[:2], ["p", "q"] * 15, header="")).label == "V3"
    assert jc.read_table(file(*columns[1:], header="")).label == "V2"


@pytest.mark.skipif(not HEPATITIS.exists(), reason="the published file is not in the project")
def test_the_hepatitis_table_is_asked_about():
    with pytest.raises(ValueError, match="V1, or its last, V20"):
        jc.read_table(HEPATITIS)
    assert np.bincount(jc.read_table(HEPATITIS, "V1").codes).tolist() == [32, 123]


@pytest.mark.parametrize("header", ["", "Sample code number,size,class\n"])
@pytest.mark.parametrize("distinct", [280, 200])
def test_sample_codes_with_some_repeats_are_left_out(file, header, distinct):
    random = np.random.default_rng(0)
    codes = random.permutation(np.resize(random.integers(60_000, 1_400_000, distinct), 300))
    with pytest.warns(UserWarning, match="identifies the rows"):
        data = jc.read_table(file(codes, measured(300), [2, 4] * 150, header=header))
    assert data.x.shape == (300, 1)


def test_a_first_column_of_large_measurements_is_kept(file):
    area = (50_000 + 9000 * (measured(300) + np.arange(300) % 2)).astype(int)
    assert jc.read_table(file(area, [2, 4] * 150, header="")).names == ("V1",)


def test_the_index_of_a_parquet_file_is_a_column(tmp_path):
    frame = pd.read_csv(io.StringIO("kind,site,size\na,p,1.5\nb,p,2.5\na,q,3.5\nb,q,1.5\n"))
    frame.set_index(["kind", "site"]).to_parquet(path := tmp_path / "table.parquet")
    data = jc.read_table(path, "kind", groups="site")
    assert (data.y.tolist(), data.groups.tolist()) == (list("abab"), [0, 0, 1, 1])
    pd.concat([frame] * 3).to_parquet(path)
    with pytest.warns(UserWarning, match="identifies the rows"):
        assert jc.read_table(path, "kind").names == ("site", "size")
