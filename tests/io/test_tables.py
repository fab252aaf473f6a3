import csv
import gzip
import io
import os
import re

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import jaxclf as jc

CLEAN = "size,hue,kind\n1.5,red,a\n2.25,,a\n,blue,b\n4,red,b\n"
X = [[1.5, 1], [2.25, np.nan], [np.nan, 0], [4, 1]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, name="table.csv", **options):
        path = tmp_path_factory.mktemp("tables") / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return jc.read_table(path, **options)

    return read


FORMS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2.25", '"2,25"'),
    "title": "Field survey\n\n" + CLEAN,
    "padded title": "Field survey,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n   \n,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separators": CLEAN.replace("\n", ",,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "markers": CLEAN.replace(",,", ",?,").replace("\n,", "\nNA,"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title with a comma": "Survey, second round\n" + CLEAN,
    "bars": CLEAN.replace(",", "|"),
    "as R writes": '"size" "hue" "kind"\n1.5 "red" "a"\n2.25 NA "a"\nNA "blue" "b"\n4 "red" "b"\n',
    "all quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "no-break spaces": CLEAN.replace("1.5", "1.5\xa0").replace("blue", "\xa0blue"),
    "single quotes": "'" + CLEAN.strip().replace(",", "','").replace("\n", "'\n'") + "'\n",
    "quoted words": re.sub("[a-z]+", r"'\g<0>'", CLEAN),
    "no last newline": CLEAN.strip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_is_the_clean_one(read, form):
    data = read(FORMS[form])
    np.testing.assert_array_equal(data.x, X)
    assert (data.names, data.y.tolist()) == (("size", "hue"), list("aabb"))


def test_gzip_no_header_and_a_chosen_label(read):
    np.testing.assert_array_equal(read(gzip.compress(CLEAN.encode()), "t.csv.gz").x, X)
    np.testing.assert_array_equal(read(CLEAN.split("\n", 1)[1]).x, X)
    assert read("y,a,b\n2,1,0\n10,3,0\n", label="y", drop="b").classes.tolist() == [2, 10]


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("id,", "{}"),
        ('"",', '"{}"'),
        ("", "{}"),
        ("n,", "{}"),
        ("sample,", "{}5"),
        ("who,", "p{}"),
        ("PatientID,", "{}7"),
        ("countdown,", "-{}"),
    ],
)
def test_identifiers_do_not_leak_the_class(read, header, name):
    rows = [f"{name.format(i)},{i % 3}.5,{'ab'[i // 15]}\n" for i in range(30)]
    with pytest.warns(UserWarning, match="identifies the rows"):
        assert read(f"{header}size,kind\n" + "".join(rows)).names == ("size",)


def test_a_rising_feature_can_be_kept(read):
    rows = "".join(f"{i},{'ab'[i // 15]}\n" for i in range(30))
    assert read("dose,kind\n" + rows, keep="dose").names == ("dose",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("size,kind\n", "no rows"),
        ("kind\na\nb\n", "single column"),
        (CLEAN.replace("2.25", "#DIV/0!"), r"'size' holds numbers, but row 2 \(line 3 .*#DIV/0!"),
        (CLEAN.replace("\n4,red,b", "\n\n4,red,"), r"label of row 4 \(line 6"),
        (CLEAN.replace("4,red,b", "4,red,B"), "'b' and 'B'.*differ only by case"),
        (CLEAN.replace("4,red", "4,dark,red"), "Line 5 has more than"),
        (CLEAN.replace("1.5,red", "1.5,a,b,c,red"), "Line 2 has more than"),
        (CLEAN.replace("4,", "inf,"), "'size' is infinite in row 4"),
        (CLEAN.replace("4,red", "4,Red"), "'red' and 'Red'.*differ only by case"),
        ("a;b;y\n1.500;0,5;p\n900;1,5;q\n", "'1.500' on line 2 could mark decimals or thousands"),
        ("a,b,y\n15 kg,1,p\n29 kg,2,q\n", "formatted numbers.*'15 kg'"),
        (CLEAN.replace("4,red", "4,red."), "'red' and 'red.'.*differ only by"),
        (CLEAN.replace("4,red", "4,ｒｅｄ"), "differ only by"),
        ("a,y\n" + "".join(f"{i % 3},{i * 37 % 101}\n" for i in range(90)), "'y' looks like meas"),
        ("a;y\n" + "".join(f"{i % 3};{i},5\n" for i in range(9)), "'y' looks like measurements"),
        ("a;y\n" + "0,5;p\n1,5;q\n" * 150 + "1.500;p\n", "'1.500' could be for decimals or thou"),
        pytest.param("a," * 1_000_001 + "y\n", "the limit is 1,000,000", id="wide"),
        ("a,b,y\n$15,1,p\n$29,2,q\n", "formatted numbers"),
        (CLEAN.replace("hue", "size"), "Two columns are named 'size'"),
        (CLEAN.replace("1.5", '"1,500"'), "decimals or thousands"),
        (CLEAN.replace("red", "rouge é").encode("latin-1"), "not utf-8"),
    ],
)
def test_a_faulty_table_gets_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.versions
@example([1.23e-19, 900719925474.8125, 0.00000000012345678901234], ";")
@given(st.lists(st.floats(-1e12, 1e12), min_size=3, max_size=9), st.sampled_from(",;\t"))
def test_numbers_survive_writing_and_reading(read, values, mark):
    text = f"v{mark}y\n" + "".join(f"{value!r}{mark}k{i % 2}\n" for i, value in enumerate(values))
    np.testing.assert_array_equal(read(text).x[:, 0], values)


@pytest.mark.parametrize(
    ("name", "rows", "columns", "classes"),
    [
        ("vowel", (528, 462), 10, 11),
        ("satellite", (4435, 2000), 36, 6),
        ("letter", (16000, 4000), 16, 26),
    ],
)
def test_published_splits(name, rows, columns, classes):
    for part, n in zip(("train", "test"), rows, strict=True):
        data = getattr(jc.datasets, name)(part)
        assert (data.x.shape, len(data.classes)) == ((n, columns), classes)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1 500", "2 900,5"], {}, [1500, 2900.5]),
        (["1'500.5", "−3"], {}, [1500.5, -3]),
        (["1,500", "2,900.25"], {}, [1500, 2900.25]),
        (["1.500", "2.900,25"], {"decimal": ","}, [1500, 2900.25]),
        (["1,500", "7"], {"decimal": "."}, [1500, 7]),
        (["1,500", "7"], {"decimal": ","}, [1.5, 7]),
        (["1.500", "7"], {"decimal": ","}, [1500, 7]),
        (["-999", "7"], {"missing": "-999"}, [np.nan, 7]),
    ],
)
@pytest.mark.parametrize("mark", ",\t")
def test_numbers_in_other_spellings(read, cells, options, expected, mark):
    text = f"v{mark}y\n" + "".join(f'"{cell}"{mark}k{i}\n' for i, cell in enumerate(cells))
    np.testing.assert_array_equal(read(text, **options).x[:, 0], expected)


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore:Column 'V1' identifies the rows")
def test_workbooks_and_parquet_are_the_clean_table(read):
    rows = [["size", "hue", "kind"], [1.5, "red", "a"], [2.25, None, "a"], [], ["NA", "blue", "b"]]
    rows.append([4, "red ", "b"])
    frame = pd.read_csv(io.StringIO(CLEAN)).set_index(np.array([7, 8, 9, 20]))
    pl.read_csv(io.StringIO(CLEAN)).write_parquet(polars := io.BytesIO())
    for data in (
        read(workbook([["Field survey"], [], *rows]), "t.xlsx"),
        read(workbook([["notes"]], rows), "t.xlsx", sheet="s1"),
        read(frame.convert_dtypes().astype({"hue": "category"}).to_parquet(), "t.parquet"),
        read(polars.getvalue(), "t.parquet"),
    ):
        np.testing.assert_array_equal(data.x, X)
        assert (data.names, data.y.tolist()) == (("size", "hue"), list("aabb"))
    for content, name, message in (
        (workbook(rows, rows), "t.xlsx", "sheets 's0', 's1'"),
        (workbook([*rows, ["#DIV/0!", "red", "a"]]), "t.xlsx", "line 7.*#DIV/0!"),
        (workbook([*rows, ["=A2*2", "red", "a"]]), "t.xlsx", "Row 7 has a formula"),
        (workbook(rows)[:900], "t.xlsx", "not a whole .xlsx"),
        (polars.getvalue()[:300], "t.parquet", "not a whole Parquet"),
        (gzip.compress(CLEAN.encode())[:30], "t.csv.gz", "not a whole gzip"),
    ):
        with pytest.raises(ValueError, match=message):
            read(content, name)


@pytest.mark.parametrize(
    "values",
    [
        np.arange(40) * 13 + 1000,  # rising, with gaps
        np.random.default_rng(0).permuted(np.arange(40).reshape(2, 20), axis=1).ravel(),
        np.where(np.arange(40) == 5, np.nan, np.arange(40)),
    ],
)
def test_identifiers_under_any_name_and_in_any_place_are_left_out(read, values):
    frame = pd.DataFrame({"size": np.arange(40) % 3, "tag": values, "kind": np.arange(40) // 20})
    with pytest.warns(UserWarning, match="'tag' identifies the rows"):
        assert read(frame.to_csv(index=False)).names == ("size",)


def test_weights_and_groups_come_from_columns_and_reach_the_splits(read):
    rows = [f"p{i // 4},{i % 5}.5,{'ab'[i // 20]},{1 + i % 2}\n" for i in range(40)]
    text = "patient,size,kind,n\n" + "".join(rows)
    with pytest.warns(UserWarning, match="'patient' identifies groups"):
        assert read(text, weight="n").names == ("size",)
    data = read(text, weight="n", groups="patient")
    assert (data.names, data.weight.sum(), data.classes.tolist()) == (("size",), 60, ["a", "b"])
    for training, test in jc.KFold(5).split(data):
        assert not set(training // 4) & set(test // 4)
    assert read("size\n1.5\n2.5\n", label=False).x.tolist() == [[1.5], [2.5]]


@given(
    st.lists(st.text("abé ,;\"'\t|", max_size=5).map("w{}w".format), min_size=4, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_any_text_survives_any_dialect(read, words, mark, ending, quoted):
    text, words = io.StringIO(), [" ".join(word.split()) for word in words]
    writer = csv.writer(text, delimiter=mark, lineterminator=ending, quoting=int(quoted))
    writer.writerows([["size", "weight", "kind"], *([i / 2, 0.25, w] for i, w in enumerate(words))])
    assert read(text.getvalue()).y.tolist() == words


def test_what_first_shows_far_down_a_long_file_is_read_as_in_a_short_one(read):
    text = "size,code,kind\n" + "1.5,7,1\n2.5,8,2\n" * 350_000
    data = read(text + "NA ,7,other\n")
    assert (data.classes.tolist(), np.isnan(data.x).sum()) == (["1", "2", "other"], 1)
    with pytest.raises(ValueError, match=r"line 700002 .*#DIV/0!"):
        read(text + "#DIV/0!,7,1\n")


def test_a_pipe_is_read_like_a_file():
    source, sink = os.pipe()
    os.write(sink, CLEAN.encode())
    os.close(sink)
    np.testing.assert_array_equal(jc.read_table(f"/dev/fd/{source}").x, X)
    os.close(source)


@pytest.mark.versions
@pytest.mark.parametrize("mark", ".,")
def test_a_tiny_number_that_is_written_out_keeps_its_digits(read, mark):
    text = "v;y\n0.000000000000000000123;a\n0.5;b\n".replace(".", mark)
    assert read(text).x[:, 0].tolist() == [1.23e-19, 0.5]
