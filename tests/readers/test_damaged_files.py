"""Whatever is done to a file, reading it gives rows or a one-line error."""

import gzip
import io

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin as nk
from nearkin.data._encoding import learn_table
from nearkin.readers import _source
from nearkin.readers._read import read_batches, read_dataset
from nearkin.readers._source import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

ARFF = """@relation r
@attribute n numeric
@attribute d date "yyyy-MM-dd HH:mm"
@attribute s string
@attribute b relational
@attribute x real
@attribute z real
@end b
@attribute c {u,'v w'}
@data
"""
CSV = 'n,d,c,y\n1.5,2024-01-31,"a,b",p\n-2,13/02/2024 10:00,c,q\n?,1 Feb 2024,,p\nTotal,,,\n'
FILES = {
    "dense.arff": (ARFF + "1,'2024-01-31 10:00','a\\'b','1,2\\n3,4',u,{2}\n{0 1,4 'v w'}\n", {}),
    "sparse.arff": ("@relation r\n@attribute a real\n@attribute y {p,q}\n@data\n{0 1}\n{1 q},{2}\n", {}),
    "table.csv": (CSV.replace("Total,,,\n", ""), {}),
    "semicolons.csv": ("a;b;y\n1,5;1.234;p\n2;3%;q\nTotal;;\n", {}),
    "items.csv": (
        "t;s;v;y\n(a (b c));['x', 2];1,2:3,4;p\n{a{b}};[(1,2)];[[1],[2]];q\n",
        {0: "tree", 1: "set", 2: "series"},
    ),
    "x.ts": ("@dimensions 2\n@classLabel true a b\n@data\n1,2:3,?:a\n4:5:b\n", {}),
    "x_TRAIN.tsv": ("1\t0.5\t1e3\n2\t-1\tNaN\n", {}),
    "x.libsvm": ("+1 1:0.5 3:2\n-1 qid:1 2:1 # note\n", {}),
}
GRAPHS = {
    "A": "1, 2\n2, 1\n",
    "graph_indicator": "1\n1\n2\n",
    "node_labels": "0\n1\n0\n",
    "graph_labels": "1\n0\n",
}
PIECES = [*"\n\r\t\0 ,;:'\"\\{}()[]?%@-.9é٣²", "inf", "nan", "1e999", "9" * 30, "\n\n", "", "", ""]


def damaged(original, pieces=PIECES):
    """Up to three stretches replaced by pieces; a long stretch cuts the file short."""
    edit = st.tuples(
        st.sampled_from(range(len(original))), st.sampled_from([0, 1, 2, 9, 10**6]), st.sampled_from(pieces)
    )

    def apply(edits):
        content = original
        for place, length, piece in edits:
            content = content[:place] + piece + content[place + length :]
        return content

    return st.lists(edit, min_size=1, max_size=3).map(apply)


def outcome(path, kinds=None):
    try:
        data = read_dataset(path, None, ReadOptions(kinds))
        table = learn_table(data.rows, data.kinds)
    except nk.NearkinError as error:
        return str(error)
    assert data.y is None or len(data.y) == len(table)
    return "read"


@pytest.mark.parametrize("name", FILES)
@given(data=st.data())
@settings(max_examples=60)
def test_text_formats(saved, name, data):
    text, kinds = FILES[name]
    assert "\n" not in outcome(saved(data.draw(damaged(text)), name), kinds)


@pytest.mark.parametrize("name", FILES)
def test_the_undamaged_files_are_read(saved, name):
    assert outcome(saved(FILES[name][0], name), FILES[name][1]) == "read"


@given(data=st.data(), part=st.sampled_from(list(GRAPHS)))
def test_graph_folders(saved, data, part):
    for name, text in (GRAPHS | {part: data.draw(damaged(GRAPHS[part]))}).items():
        folder = saved(text, f"G/G_{name}.txt").parent
    assert "\n" not in outcome(folder)


def packed(write):
    buffer = io.BytesIO()
    write(pl.DataFrame({"a": [1.5, 2.0], "y": ["p", "q"]}), buffer)
    return buffer.getvalue()


BINARY = {
    "x.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "x.parquet": packed(pl.DataFrame.write_parquet),
    "x.xlsx": packed(pl.DataFrame.write_excel),
}


@given(length=st.integers(0, len(BINARY["x.parquet"]) - 1))
def test_a_parquet_file_that_is_cut_short(saved, length):
    assert "not a readable Parquet file" in outcome(saved(BINARY["x.parquet"][:length], "x.parquet"))


@pytest.mark.parametrize("name", ["x.csv.gz", "x.xlsx"])
@given(data=st.data())
def test_binary_formats(saved, name, data):
    assert "\n" not in outcome(saved(data.draw(damaged(BINARY[name], [b"", b"\0", b"\xff", b"a"])), name))


@given(text=damaged(CSV), rows=st.integers(1, 3))
@settings(max_examples=20)
def test_batches_agree_with_a_whole_read(saved, text, rows):
    path, options = saved(text), ReadOptions(expected={"d": "date", "c": "category"})

    def attempt(read):
        try:
            return [row for data in read() for row in data.X.rows()]
        except nk.NearkinError:
            return None

    assert attempt(lambda: read_batches(path, options, rows)) == attempt(
        lambda: [read_dataset(path, False, options)]
    )


def test_limits_on_what_is_unpacked(saved, monkeypatch):
    monkeypatch.setattr(_source, "MAX_BYTES", 1 << 20)
    assert "holds more than" in outcome(saved(gzip.compress(b"1,2\n" * (1 << 19)), "x.csv.gz"))
    monkeypatch.setattr(_source, "MAX_LINE_BYTES", 1 << 10)
    assert "a line of more than" in outcome(saved("1," * 1000))


def test_limits_on_what_a_small_file_may_claim(saved, tmp_path):
    assert "features are numbered up to" in outcome(saved("1 2000000000:1\n", "x.libsvm"))
    with xlsxwriter.Workbook(path := tmp_path / "x.xlsx") as book:
        book.add_worksheet().write("XFD1048576", "stray")
    assert "reaches to XFD1048576" in outcome(path)


def test_a_far_cell_that_is_only_formatted_does_no_harm(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1])
        sheet.write_column("B1", ["y", 2])
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert outcome(path) == "read"
