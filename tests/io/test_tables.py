import gzip

import numpy as np
import pytest
from hypothesis import given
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
        ("a,b,y\n1 500,1,p\n2 900,2,q\n", "formatted numbers.*'1 500'"),
        ("a,b,y\n$15,1,p\n$29,2,q\n", "formatted numbers"),
        (CLEAN.replace("hue", "size"), "Two columns are named 'size'"),
        (CLEAN.replace("1.5", '"1,500"'), "decimals or thousands"),
        (CLEAN.replace("red", "rouge é").encode("latin-1"), "not utf-8"),
    ],
)
def test_a_faulty_table_gets_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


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
