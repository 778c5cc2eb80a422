import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import arff as scipy_arff
from support import shared

import nearkin as nk
from nearkin.data._encoding import learn_table
from nearkin.readers._arff_tokens import tokenize
from nearkin.readers._read import read_dataset
from nearkin.readers._source import ReadOptions

HEADER = "@relation r\n@attribute n numeric\n@attribute c {u,v}\n@data\n"
SPARSE = (
    "@relation r\n@attribute y {p,q}\n@attribute a real\n@attribute b real\n@data\n{1 2}\n{0 q,2 ?},{3}\n{}\n"
)

# The rows and columns that Weka reads.
SHAPES = {
    "scipy-test1": (1, 5),
    "scipy-test4": (3, 5),
    "scipy-test5": (3, 5),
    "scipy-test6": (3, 5),
    "scipy-test7": (6, 5),
    "scipy-test8": (6, 2),
    "scipy-test9": (6, 1),
    "scipy-test10": (1, 1),
    "scipy-test11": (3, 5),
    "scipy-missing": (3, 2),
    "scipy-nodata": (0, 5),
    "scipy-quoted_nominal": (6, 2),
    "scipy-quoted_nominal_spaces": (6, 2),
    "liac-issue69": (4, 4),
    "farff-dates": (2, 2),
    "farff-many_types": (2, 5),
    "farff-quotes_in_factor_levels": (2, 2),
    "farff-string_special_chars": (5, 2),
    "farff-check_logicals": (2, 2),
    "smile-sparse": (2, 5),
    "spec-strings": (5, 2),
    "spec-weights-dense": (2, 5),
    "spec-weights-sparse": (2, 5),
}
INVALID = {"scipy-test2": "lists 'bla' twice", "scipy-test3": "unknown attribute type 'crap'"}


def case(name):
    return read_dataset(shared(f"arff/format/{name}.arff"), False, ReadOptions())


def test_every_format_case_is_listed():
    assert {path.stem for path in shared("arff/format").glob("*.arff")} == {*SHAPES, *INVALID}


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
@pytest.mark.parametrize(("name", "shape"), SHAPES.items())
def test_valid_cases(name, shape):
    assert case(name).X.shape == shape
    assert nk.read(shared(f"arff/format/{name}.arff"))[0].shape == (shape[0], max(shape[1] - 1, 1))


@pytest.mark.parametrize(("name", "message"), INVALID.items())
def test_invalid_cases(name, message):
    with pytest.raises(nk.NearkinError, match=rf"line \d+: .*{message}"):
        case(name)


@pytest.mark.parametrize(
    ("name", "row", "expected"),
    [
        ("scipy-test11", 1, (-0.1, -0.2, -0.3, -0.4, "class2")),
        ("scipy-missing", 2, (None, None)),
        ("scipy-quoted_nominal_spaces", 0, (18, "no  ")),
        ("liac-issue69", 0, ('"mean"', '\\"mean\\"', '"mean"', 0)),
        ("farff-quotes_in_factor_levels", 1, ("'B3of3'", '"B1of3"')),
        ("farff-string_special_chars", 0, ("hj", "fo'o")),
        ("farff-string_special_chars", 1, ("f\n", "xs")),
        ("farff-string_special_chars", 3, ('ä"', '"ü"')),
        ("farff-check_logicals", 0, ("FALSE", "TRUE")),
        ("smile-sparse", 0, (0, "X", "U", "Y", "class A")),
        ("spec-strings", 1, ("AS262", "Science -- Soviet Union -- History.")),
        ("scipy-test8", 0, (datetime.datetime(1999, 1, 31, 0, 1), datetime.datetime(1999, 1, 30, 19, 31, 8))),
        ("scipy-test9", 2, ([{"attr_date": datetime.datetime(1817, 4, 28), "attr_number": 3}],)),
        ("scipy-test10", 0, (list(range(30000)),)),
    ],
)
def test_values(name, row, expected):
    assert case(name).X.row(row) == expected


def test_date_formats():
    dates = [date and date.isoformat(timespec="minutes") for date in case("scipy-test7").X.row(2)]
    assert dates == ["1817-01-01T00:00", "1817-04-01T00:00", "1817-04-28T00:00", "1817-04-28T13:00", None]


def test_sparse_and_dense_rows_agree():
    dense, sparse_rows = case("spec-weights-dense"), case("spec-weights-sparse")
    assert dense.X.equals(sparse_rows.X)
    assert dense.weights.tolist() == sparse_rows.weights.tolist() == [5, 1]


@pytest.mark.parametrize("name", ["iris", "labor", "vote", "credit-g", "cpu.with.vendor", "glass"])
def test_agrees_with_scipy(name):
    path = shared(f"arff/{name}.arff")
    X, theirs = nk.read(path, False)[0], scipy_arff.loadarff(path)[0]
    for column, name in zip(X, theirs.dtype.names, strict=True):
        if column.dtype == pl.Float64:
            np.testing.assert_array_equal(column.to_numpy(), theirs[name])
        else:
            assert [value or "?" for value in column] == [value.decode().strip("'") for value in theirs[name]]


def test_declared_categories_keep_their_order_and_unused_values(saved):
    X, _ = nk.read(
        saved("@relation r\n@attribute c {z,a,'?'}\n@attribute y real\n@data\n'?',1\n?,2", "x.arff")
    )
    assert (X["c"].dtype, X["c"].to_list()) == (pl.Enum(["z", "a", "?"]), ["?", None])


def test_a_declared_number_means_regression(saved):
    assert read_dataset(saved(HEADER + "0,u\n1,v", "x.arff"), "n", ReadOptions()).task()[0] == "regression"


def test_a_declared_string_is_text_however_often_it_repeats(saved):
    data = read_dataset(
        saved(HEADER.replace("numeric", "string") + "a,u\na,v", "x.arff"), None, ReadOptions()
    )
    assert learn_table(data.rows, data.kinds).schema.kind(0) == "text"


def test_an_omitted_nominal_is_its_first_value_and_braces_are_a_weight(saved):
    path = saved(HEADER + "{0 5}\n1,v,{3}", "x.arff")
    _, y, weights = nk.read(path, return_weights=True)
    assert (y.tolist(), weights.tolist()) == (["u", "v"], [1, 3])
    with pytest.warns(nk.NearkinWarning, match="return_weights=True"):
        nk.read(path)


def test_sparse_numbers_stay_sparse_wherever_the_class_is(saved):
    path = saved(SPARSE, "x.arff")
    data = read_dataset(path, "y", ReadOptions())
    assert sparse.isspmatrix_csr(data.X)
    np.testing.assert_array_equal(data.X.toarray(), [[2, 0], [0, np.nan], [0, 0]])
    assert (data.y.tolist(), data.rows.names) == (["p", "q", "p"], ("a", "b"))
    data = read_dataset(path, "a", ReadOptions(ignore=["y"]))
    assert (data.X.shape, data.X.nnz, data.y.tolist()) == ((3, 1), 1, [2, 0, 0])
    assert read_dataset(path, False, ReadOptions()).X.rows() == [("p", 2, 0), ("q", 0, None), ("p", 0, 0)]


@given(st.lists(st.text(), min_size=1, max_size=3))
def test_any_text_survives_quoting(words):
    escapes = str.maketrans({"\\": r"\\", "'": r"\'", '"': r"\"", "%": r"\%", "\n": r"\n", "\r": r"\r"})
    assert tokenize(",".join(f"'{word.translate(escapes)}'" for word in words) + " % comment") == words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "starts with @relation"),
        ("@relation r\n@attribute a real", "ends before @data"),
        ("@relation r\n@attribute a real\n@attribute a real", "line 3: .*declared twice"),
        ("@relation r\n@attribute a {x", "no closing"),
        ("@relation r\n" + "@attribute a relational\n" * 5000, "nested more than 8 deep"),
        (HEADER + "1,u\n1", "line 6: the row has 1 value for 2 attributes"),
        (HEADER + "x,u", "line 5: attribute 'n': 'x' is not a number"),
        (HEADER + "1,w", "'w' is not one of the declared 'u', 'v'"),
        (HEADER + "1,'u", "never closed"),
        (HEADER + "1,}", "braces in quotes"),
        (HEADER + "1,u,{-1}", "weight must be"),
        (HEADER + "{2 1}", "not from 0 to 1"),
        (HEADER + "{0 1, 0 2}", "repeated"),
        (HEADER + "{0 1", "a sparse row is"),
        (HEADER.replace("numeric", "date") + "2024-13-01,u", "is not a date"),
    ],
)
def test_mistakes_name_the_line(saved, text, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.read(saved(text, "x.arff"))
