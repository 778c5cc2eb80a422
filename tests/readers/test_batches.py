import gzip
import os
import threading
import warnings

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from nearkin import NearkinError
from nearkin.data._encoding import learn_table
from nearkin.data._kinds import Kind
from nearkin.readers import _source
from nearkin.readers._read import read_batches, read_dataset
from nearkin.readers._source import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

EXPECTED = ReadOptions(
    expected={"n": Kind.NUMBER, "d": Kind.DATE, "c": Kind.CATEGORY}, training_columns="ndcy"
)
SPARSE = "@relation r\n@attribute y {p,q}\n@attribute n real\n@attribute c {u,v}\n@data\n"


def values(X):
    if sparse.issparse(X):
        return X.toarray().tolist()
    return [(X.columns, row) for row in X.rows()]


def agrees(path, options=EXPECTED, rows=2):
    """The whole file's rows, having checked that the batches give the same."""
    whole = read_dataset(path, False, options).X
    batches = list(read_batches(path, options, rows))
    assert [row for batch in batches for row in values(batch.X)] == values(whole)
    sizes = [batch.X.shape[0] for batch in batches]
    assert max(sizes) <= rows
    assert [batch.start for batch in batches] == np.cumsum([0, *sizes[:-1]]).tolist()
    assert all(batch.y is None for batch in batches)
    return whole


@pytest.mark.parametrize("rows", [1, 2, 3, 9])
def test_a_late_row_settles_the_decimal_mark_and_date_order(saved, rows):
    text = "n;d;c\n1;;a\n1.234;01/02/2024;b\n2,345;2024-03-04;\n2,5;01/13/2024;1\n"
    X = agrees(saved(gzip.compress(text.encode()), "new.csv.gz"), rows=rows)
    assert X["n"].to_list() == [1, 1234, 2.345, 2.5]
    assert X["d"].dt.month().to_list() == [None, 1, 3, 1]


def test_an_early_row_settles_them_too(saved):
    X = agrees(saved("n;d\n2,5;13/01/2024\n1;\n1,234;01/02/2024\n"))
    assert (X["n"][2], X["d"][2].month) == (1.234, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n,c\n1,a\n2,a\n\n3,a\nx,a\n", r"row 4 \(line 6\): 'x' is not a number"),
        ("n,c\n1,a\n2,a\ninf,a\n", "row 3 holds infinity"),
        ("n,c\n1,a\n2,a\n3,a,b\n", "line 4 has 3 fields"),
        ("n;c\n1.234;a\n2;a\n1,234;a\n", "decimal comma or a thousands comma"),
        ("n,d\n1,\n2,\n3,01/02/2024\n", "day or with the month"),
        ("n,d\n1,13/01/2024\n2,14/01/2024\n3,01/13/2024\n", "row 3 .* is not a date"),
    ],
)
def test_errors_are_those_of_a_whole_read(saved, text, message):
    with pytest.raises(NearkinError, match=message):
        list(read_batches(saved(text), EXPECTED, 2))
    with pytest.raises(NearkinError, match=message):
        read_dataset(saved(text), False, EXPECTED)


def test_a_date_layout_carries_over_from_training(saved):
    training = read_dataset(saved("d,y\n01/02/2024,a\n03/04/2024,b\n"), None, ReadOptions({"d": "date:dmy"}))
    schema = learn_table(training.rows, training.kinds).schema
    X = agrees(saved("d\n05/06/2024\n"), ReadOptions(expected={"d": schema.written_kind(0)}))
    assert X["d"][0].month == 6


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_titles_totals_and_empty_columns(saved, rows):
    X = agrees(saved("Report\n\nC,N,,\na,1,,\nb,2,,\n,,,\nc,3,,\nTotal,6,,\n"), rows=rows)
    assert X.rows() == [("a", 1), ("b", 2), ("c", 3)]


def test_no_header(saved):
    assert agrees(saved("1,2024-01-01,a,p\n" * 3)).columns == list("ndcy")
    assert agrees(saved("1,2024-01-01,\n" * 3)).columns == list("ndc")


def test_no_rows(saved):
    assert agrees(saved("n,d,c\n")).shape == (0, 3)


def test_libsvm_settles_its_width_and_base(saved):
    path = saved("1 1:1\n1 2:2\n3:3\n1 0:4 5:5\n", "x.libsvm")
    assert agrees(path, ReadOptions()).shape == (4, 6)
    assert agrees(path, ReadOptions(n_features=3, zero_based=True)).shape == (4, 3)
    with pytest.raises(NearkinError, match="line 4"):
        list(read_batches(saved("1 1:1\n" * 3 + "1 x\n", "x.libsvm"), ReadOptions(), 2))


def test_arff(saved):
    assert agrees(saved(SPARSE + "p,1,u\n{1 2}\nq,?,v\n", "x.arff"))["n"].to_list() == [1, 2, None]
    path = saved(SPARSE + "{1 2}\n{0 q, 2 v}\nq,3,v\n", "x.arff")
    assert agrees(path)["c"].to_list() == ["u", "v", "v"]
    assert agrees(path, ReadOptions(expected={"n": Kind.NUMBER})).toarray().tolist() == [[2], [0], [3]]


def test_parquet(tmp_path):
    frame = pl.DataFrame({"n": [1.0, np.nan, 3, 4, 5], "d": ["01/02/2024"] * 4 + ["13/02/2024"]})
    frame.write_parquet(tmp_path / "x.parquet", row_group_size=3)
    assert agrees(tmp_path / "x.parquet")["d"][0].month == 2
    frame.with_columns(n=pl.Series(list("1234x"))).write_parquet(tmp_path / "x.parquet")
    with pytest.raises(NearkinError, match="row 5: 'x'"):
        list(read_batches(tmp_path / "x.parquet", EXPECTED, 2))


@pytest.mark.parametrize(
    ("name", "start", "row"),
    [("x.csv", "n,c\n", "1.5,a\n"), ("x.arff", SPARSE, "p,1,u\n"), ("x.libsvm", "", "1 1:1\n")],
)
def test_batches_come_before_the_end_is_read_and_have_no_size_limit(saved, monkeypatch, name, start, row):
    monkeypatch.setattr(_source, "MAX_BYTES", 100)
    path = saved((start + row * 100_000).encode() + b"\xff", name)
    options = ReadOptions(expected=EXPECTED.expected, n_features=1, zero_based=False)
    assert next(read_batches(path, options, 10)).X.shape[0] == 10
    with pytest.raises(NearkinError, match="holds more than"):
        read_dataset(path, False, options)


def test_notices_come_once(saved):
    with warnings.catch_warnings(record=True, action="always") as notices:
        list(read_batches(saved("Title\nn;c\n1.234;a\n2;a\n2,5;a\n"), EXPECTED, 1))
    assert len(notices) == 1


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=["n;c\n1,234;a\n2;a\n2,5;a\n"], daemon=True).start()
    [batch] = read_batches(pipe, EXPECTED, 1)
    assert batch.X["n"].to_list() == [1.234, 2, 2.5]
