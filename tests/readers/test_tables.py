"""CSV files and spreadsheets as people save them."""

import bz2
import datetime
import gzip
import lzma
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from support import shared

import nearkin as nk
from nearkin._runtime.errors import command_line_wording
from nearkin.data._encoding import learn_table
from nearkin.readers._read import read_dataset
from nearkin.readers._source import ReadOptions

CLEAN = "city,size,day,class\nZürich,1.5,2024-01-31,+\nNew York,,2024-02-01,-\nZürich,-2000.25,2024-03-15,+\n"
ROWS = [
    ("Zürich", 1.5, datetime.datetime(2024, 1, 31), "+"),
    ("New York", None, datetime.datetime(2024, 2, 1), "-"),
    ("Zürich", -2000.25, datetime.datetime(2024, 3, 15), "+"),
]
SEMICOLONS = CLEAN.replace(",", ";")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def read_all(path, **options):
    """The whole table, and the notices."""
    with warnings.catch_warnings(record=True, action="always") as notices:
        frame = nk.read(path, False, **options)[0]
    return frame, " ".join(str(notice.message) for notice in notices)


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("2000", "2.000"),
    "thousands commas": CLEAN.replace("-2000.25", '"-2,000.25"'),
    "accounting": CLEAN.replace("-2000.25", "($2 000.25)"),
    "typographic minus": CLEAN.replace("-2000", "−2000"),
    "Excel's hint": "sep=:\n" + CLEAN.replace(",", ":"),
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces around quotes": each_line(lambda line: '"' + line.replace(",", '" , "') + '" '),
    "empty rows": each_line(lambda line: f"\n{line}\n,,,\n "),
    "empty columns": each_line(lambda line: f",{line},,"),
    **{
        f"gap {gap}": CLEAN.replace(",,", f",{gap},")
        for gap in ("?", "NA", "n/a", "NULL", "NaN", "-", "None")
    },
}


@pytest.mark.parametrize("name", SAME)
def test_the_clean_files_result(saved, name):
    frame, notices = read_all(saved(SAME[name]))
    assert (frame.columns, frame.rows(), notices) == (["city", "size", "day", "class"], ROWS, "")


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("Sales in 2024\n\n" + CLEAN, "starts on line 3"),
        ("Exported,2024-05-01,,\nBy,Accounts,,\n" + CLEAN, "starts on line 3"),
        ("Place,Measures,,\n" + CLEAN, "starts on line 2"),
        (CLEAN.replace("class\n", "class\n---,---,---,---\n"), "dashes"),
        (CLEAN + "Total,-1998.75,,\n", "totals on line 5"),
    ],
)
def test_what_is_skipped_is_announced(saved, text, notice):
    frame, notices = read_all(saved(text))
    assert frame.rows() == ROWS
    assert notice in notices


def test_rows_that_only_resemble_decoration_are_kept(saved):
    assert len(read_all(saved("op,n\nmean,1\nmax,2\nsum,7\n"))[0]) == 3
    assert len(read_all(saved("a,b\n-,-\n+,-\n-,+\n"))[0]) == 3
    assert len(read_all(saved("a,b\n1,2\n?,?\n"))[0]) == 2


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(saved, suffix, pack):
    content = pack.compress(CLEAN.replace(",", "\t").encode())
    assert read_all(saved(content, f"DATA.TSV.{suffix}"))[0].rows() == ROWS
    with pytest.raises(nk.NearkinError, match="cannot be unpacked"):
        nk.read(saved(content[:-9], f"data.tsv.{suffix}"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_must_be_named(saved, encoding):
    path = saved(CLEAN.encode(encoding))
    assert read_all(path, encoding=encoding)[0].rows() == ROWS
    with pytest.raises(nk.NearkinError, match="name its encoding"):
        nk.read(path)


def test_utf16_of_plain_letters_is_not_taken_for_utf8(saved):
    with pytest.raises(nk.NearkinError, match="name its encoding"):
        nk.read(saved("a,b\n1,2\n".encode("utf-16-le")))


def test_quotes(saved):
    assert read_all(saved('t,n\n"a, ""b""\nc",1\n5" disk,2\n'))[0]["t"].to_list() == ['a, "b"\nc', '5" disk']
    assert read_all(saved('t\tn\n"Hi" she said\t1\nx\t2\n'))[0]["t"].to_list() == ['"Hi" she said', "x"]


def test_names(saved):
    frame, notices = read_all(saved(",a,a,a_2,\n0,1,2,3,4\n"))
    assert frame.columns == ["unnamed", "a", "a_3", "a_2", "column_5"]
    assert "'a' is repeated" in notices


def test_no_header(saved):
    frame, notices = read_all(saved(CLEAN.partition("\n")[2]))
    assert (frame.columns[0], frame.rows()) == ("column_1", ROWS)
    assert "header=True" in notices
    assert read_all(saved("1,2\n3,4\n"), header=True)[0].columns == ["1", "2"]
    assert len(read_all(saved("a,b\nc,d\n"), header=False)[0]) == 2


def test_a_kind_comes_from_the_whole_column(saved):
    frame, _ = read_all(saved("a,b\n" + "1,\n" * 5000 + "1.5,x\n"))
    assert (frame["a"][-1], frame["b"].dtype) == (1.5, pl.Categorical)


def test_each_kind(saved):
    rows = "".join(f"{i},{10**17 + i},{'ab'[i % 2]},note {i},2024-01-{i + 1:02},{i}%\n" for i in range(24))
    X, _ = read_all(saved("id,n,c,t,d,p\n" + rows))
    schema = learn_table(X).schema
    assert list(map(schema.kind, range(6))) == ["identifier", "number", "category", "text", "date", "number"]
    assert (X["n"][1], X["p"][5]) == (10**17 + 1, 0.05)


def test_words_that_are_gaps_only_among_numbers(saved):
    assert read_all(saved("c,n\nNa,1\nNone,2\n-,3\nNA,4\n"))[0]["c"].to_list() == ["Na", "None", "-", None]


def test_kinds_override(saved):
    path = saved("zip,day,flag,y\n01234,20240131,TRUE,1\n1234,20240201,false,2\n")
    X, y = nk.read(path, kinds={"ZIP": "category", 1: "date:%Y%m%d", "flag": "number", "y": "category"})
    assert (X.row(0), y.tolist()) == (("01234", datetime.datetime(2024, 1, 31), 1), ["1", "2"])


def test_a_change_of_kind_is_never_silent(saved):
    frame, notices = read_all(saved("doors,y\n" + "2,a\n4,b\nmore,a\n" * 9))
    assert frame["doors"].dtype == pl.Categorical
    assert "mixes numbers with words such as 'more'" in notices


@pytest.mark.parametrize("variant", ["PARIS", "Paris.", "Ｐａｒｉｓ"])
def test_near_spellings_are_pointed_out(saved, variant):
    assert "count as different" in read_all(saved(f"c,n\nParis,1\n{variant},2\n"))[1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "the file is empty"),
        ("a,y\n1,p\n\n2,p\nabout 3,q\n", {}, r"column 'a', row 3 \(line 5\): 'about 3' is not a number"),
        ("a,y\n2024-01-01,p\n2024-02-30,q\n", {}, "row 2 .*'2024-02-30' is not a date"),
        ("a,y\n01/02/2024,p\n", {}, "date:dmy"),
        ("a;y\n1,234;p\n", {}, "decimal=','"),
        ("a;y\n1.5;p\n2.5;p\n3,5;q\n", {}, "row 3 .*decimal=','"),
        ("400,410,class\n1,2,p\n3,4,q\n", {}, "header=True or header=False"),
        ("a,y\n1,p\n2\n", {}, "line 3 has 1 field but the table has 2"),
        ("a,y\n1,p\n2,q,r\n3,p\n4,q\n", {}, "line 3 has 3 fields"),
        ('a,y\n"1,p\n2,q\n', {}, "line 2: .*close each quoted value"),
        ("a y\no p\n", {}, "separator='space'"),
        (CLEAN, {"target": "clas"}, "did you mean 'class'"),
        (CLEAN, {"target": 4}, "no column 4"),
        (CLEAN, {"target": "city", "ignore": "city"}, "also ignored"),
        (CLEAN, {"ignore": [0, 1, 2]}, "no column left"),
        (CLEAN, {"kinds": {"size": "numbr"}}, "did you mean 'number'"),
        (CLEAN, {"kinds": {"size": "date:%Q"}}, "not a date"),
        (CLEAN, {"format": "cvs"}, "unknown format"),
        (CLEAN, {"encoding": "klingon"}, "unknown encoding"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"decimal": ";"}, "decimal mark"),
    ],
)
def test_mistakes_name_the_file_and_the_mend(saved, text, options, message):
    with pytest.raises(nk.NearkinError, match=f"data.csv: .*{message}"):
        nk.read(saved(text), **options)


def test_files_that_cannot_be_read(saved, tmp_path):
    with pytest.raises(FileNotFoundError, match="check its name"):
        nk.read(tmp_path / "absent.csv")
    with pytest.raises(nk.NearkinError, match="save the table as"):
        nk.read(saved("{}", "x.json"))
    with pytest.raises(nk.NearkinError, match="did you mean 'wine'"):
        nk.read("sample:vine")


def test_the_command_line_has_its_own_words(saved):
    path, options = saved(CLEAN), ReadOptions(weka_columns=True)
    assert [read_dataset(path, name, options).y[0] for name in ("first", "2", "last")] == ["Zürich", 1.5, "+"]
    with command_line_wording():
        with pytest.raises(nk.NearkinError, match="unknown column 'first'"):
            nk.read(path, "first")
        with pytest.raises(nk.NearkinError, match="--kind a=date:dmy"):
            nk.read(saved("a,y\n01/02/2024,p\n"))


def test_targets(saved):
    X, y, weights = nk.read(saved(CLEAN), "SIZE", ignore="day", return_weights=True)
    assert (X.columns, weights.tolist()) == (["city", "class"], [1, 1, 1])
    np.testing.assert_array_equal(y, [1.5, np.nan, -2000.25])
    with pytest.warns(nk.NearkinWarning, match="'day' holds neither numbers nor categories"):
        nk.read(saved(CLEAN), ignore="class")


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        ("ab", "classification"),
        (range(30), "classification"),
        (range(31), "regression"),
        ([1, 1.5], "regression"),
    ],
)
def test_the_task(saved, labels, task):
    path = saved("x,y\n" + "".join(f"1,{label}\n" for label in labels))
    assert read_dataset(path, None, ReadOptions()).task()[0] == task


def workbook(tmp_path, **sheets):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, row in enumerate(rows):
                sheet.write_row(line, 1, row)
    return tmp_path / "x.xlsx"


def test_xlsx(tmp_path):
    table = [["Title"], [], ["city", "size", "day", "class"], *ROWS]
    path = workbook(tmp_path, Notes=[["Read me"]], Data=table, Other=[["a", "b"], [1.234, True]])
    frame, notices = read_all(path)
    assert frame.rows() == ROWS
    assert "read the sheet 'Data'" in notices
    assert read_all(path, sheet="other")[0].rows() == [(1.234, "TRUE")]
    with pytest.raises(nk.NearkinError, match="unknown sheet"):
        nk.read(path, sheet="Absent")


def test_xlsx_with_numbers_typed_as_text(tmp_path):
    path = workbook(tmp_path, Data=[["a", "b"], [1.234, "2,5"]])
    assert read_all(path, decimal=",")[0].rows() == [(1.234, 2.5)]
    with pytest.raises(nk.NearkinError, match="decimal=','"):
        nk.read(path)


def test_parquet(tmp_path):
    path = tmp_path / "x [1].parquet"
    frame = pd.DataFrame(ROWS, columns=["city", "size", "day", "class"], index=[7, 3, 4])
    frame.assign(series=[[1, 2], [3], None], code=[1, 2, 1]).to_parquet(path)
    X, y = nk.read(path, "class", kinds={"code": "category"})
    assert ([row[:3] for row in X.rows()], y.tolist()) == ([row[:3] for row in ROWS], ["+", "-", "+"])
    assert list(learn_table(X).schema.kinds.values()) == ["category", "date", "series", "category"]


def test_libsvm(saved):
    X, y = nk.read(saved("# made by hand\n+1 1:0.5 3:2\n-1 2:1\n", "no_suffix"))
    assert (X.format, X.toarray().tolist(), y.tolist()) == ("csr", [[0.5, 0, 2], [0, 1, 0]], [1, -1])
    assert nk.read(saved("1 0:1 1:2\n", "x.svm"))[0].toarray().tolist() == [[1, 2]]
    assert nk.read(saved("1 1:2\n", "x.svm"), n_features=3, zero_based=True)[0].toarray().tolist() == [
        [0, 2, 0]
    ]
    with pytest.warns(nk.NearkinWarning, match="left out 1 value"):
        assert nk.read(saved("1 1:2 5:1\n", "x.svm"), n_features=2)[0].shape == (1, 2)
    with pytest.raises(nk.NearkinError, match="line 2: .*rising order"):
        nk.read(saved("1 1:2\n1 3:1 2:1\n1 1:1\n", "x.svm"))


@pytest.mark.parametrize(
    ("name", "target", "shape", "task"),
    [
        ("tables/adult.csv.gz", None, (48842, 14), "classification"),
        ("tables/auto-mpg.csv", "mpg", (398, 8), "regression"),
        ("tables/usps-test.csv.gz", "digit", (2007, 256), "classification"),
        ("tables/prostate.csv", "lpsa", (97, 9), "regression"),
        ("tables/heart_scale.libsvm", None, (270, 13), "classification"),
        ("strings/sms-spam.csv", None, (5574, 1), "classification"),
        ("strings/promoters.csv", None, (106, 1), "classification"),
        ("arff/soybean.arff", None, (683, 35), "classification"),
        ("arff/cpu.arff", None, (209, 6), "regression"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_public_files(name, target, shape, task):
    data = read_dataset(shared(name), target, ReadOptions())
    assert (data.X.shape, data.task()[0]) == (shape, task)
    if name.startswith("tables") and ".csv" in name:
        theirs = pd.read_csv(shared(name), na_values="?")
        for column in data.X:
            expected = [None if pd.isna(cell) else cell for cell in theirs[column.name].tolist()]
            assert column.to_list() == expected
