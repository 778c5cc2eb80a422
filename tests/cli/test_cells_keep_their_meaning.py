"""Codes stay text, a mark is a gap only if the user agrees, and no row vanishes."""

import csv
import datetime
import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearkin as nk
from nearkin.data import _dates


@pytest.fixture
def trained(nearkin, tmp_path, monkeypatch):
    """Train a tree on some text, saved as data.csv."""
    monkeypatch.chdir(tmp_path)

    def train(text, *options):
        (tmp_path / "data.csv").write_text(text)
        ran = nearkin(
            "train", "data.csv", "-o", "m.nk", *(options if "-l" in options else ["-l", "tree", *options])
        )
        assert ran.status == 0, ran.err
        return ran

    return train


def table(labels):
    return "x;y\n" + "".join(
        f"{10 * place + row};{label}\n" for place, label in enumerate(labels) for row in range(6)
    )


def predictions(nearkin, name="data.csv"):
    return [row["prediction"] for row in csv.DictReader(io.StringIO(nearkin("predict", "m.nk", name).out))]


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["4.1", "4.10", "4.2"], ["--task", "classification"]),
        (["4,1", "4,10", "4,2"], ["--task", "classification"]),
        (["0042", "0107"], []),
        (["007", "7"], []),
        (["1.0", "2.0"], []),
        (["+1", "-1"], []),
        (["08:00", "16:00"], []),
        (["1e3", "1000"], ["--task", "classification"]),
        (["12345678901234567890", "12345678901234567891"], []),
    ],
)
def test_classes_are_written_as_the_file_has_them(nearkin, trained, labels, options):
    trained(table(labels), *options)
    assert predictions(nearkin)[::6] == labels
    assert (
        nearkin("evaluate", "data.csv", "-l", "tree", "--test", "data.csv", "--json", *options).json[
            "accuracy"
        ]
        == 1
    )


def test_one_whole_number_in_two_spellings_is_one_class(nearkin, trained):
    trained(table(["1", "0", "1.0", "?"]))
    assert predictions(nearkin)[:18:6] == ["1", "0", "1"]


def test_codes_in_python(tmp_path):
    def target(labels):
        (tmp_path / "x.csv").write_text(table(labels))
        return nk.read(tmp_path / "x.csv")[1][::6].tolist()

    assert target(["0042", "0107"]) == ["0042", "0107"]
    assert target(["+1", "2.0"]) == [1, 2]
    assert target([f"{number:03}" for number in range(40)]) == list(range(40))
    with pytest.warns(nk.NearkinWarning, match="'4.1', '4.10', which are read as one number"):
        assert target(["4.1", "4.10"]) == [4.1, 4.1]


def test_identifiers_keep_their_text(tmp_path):
    for ids in (
        [f"{row:05}" for row in range(12)],
        [str(10**20 + row) for row in range(12)],
        [*"123456789", "9a"],
    ):
        (tmp_path / "x.csv").write_text("customer_id,x,y\n" + "".join(f"{name},1,p\n" for name in ids))
        X, y = nk.read(tmp_path / "x.csv")
        assert X["customer_id"].to_list() == ids
        assert nk.describe(X, y).to_dict()["columns"][0]["kind"] == "identifier"


def test_groups_keep_their_text(nearkin, tmp_path):
    rows = "".join(
        f"{group},{row},{'pq'[row % 2]}\n" for group in ("1.1", "1.10", "1.100") for row in range(6)
    )
    (tmp_path / "x.csv").write_text("site,x,y\n" + rows)
    ran = nearkin("evaluate", tmp_path / "x.csv", "-l", "baseline", "--group", "site", "--folds", "3")
    assert ran.status == 0, ran.err


def test_a_class_called_na(nearkin, trained):
    text = table(["EU", "NA", "AS"])
    [notice] = [line for line in trained(text).err.splitlines() if "left out 6 rows" in line]
    assert notice.endswith("--gaps '?'")
    assert "left out" not in trained(text, "--gaps", "?").err
    assert predictions(nearkin)[::6] == ["EU", "NA", "AS"]


def test_a_model_keeps_its_gap_marks(nearkin, trained):
    trained("region,y\n" + "EU,p\nNA,q\n-999,r\n" * 6, "--gaps", "?,-999", "-l", "knn")
    assert predictions(nearkin)[:3] == list("pqr")


def test_gap_marks_in_python(tmp_path):
    (path := tmp_path / "x.csv").write_text("c,n,y\nEU,NA,1\nNA,-999.0,2\nunknown,3,3\n")
    assert nk.read(path, gaps=["unknown", -999])[0].rows() == [("EU", None), ("NA", None), (None, 3)]
    assert nk.read(path, gaps=[])[0]["c"].to_list() == ["EU", "NA", "unknown"]
    pl.DataFrame({"c": ["NA", "unknown"], "n": [-999, 1], "y": [1, 2]}).write_parquet(tmp_path / "x.parquet")
    assert nk.read(tmp_path / "x.parquet", gaps=["unknown", -999])[0].rows() == [("NA", None), (None, 1)]
    path.write_text("c,y\nEU,1\nNA,2\n")
    with pytest.warns(nk.NearkinWarning, match=r"holds 'NA' beside codes.*gaps=\['\?'\]"):
        nk.read(path)


@pytest.mark.parametrize(
    ("text", "count", "notice"),
    [
        ("x;y\n1;\n;\n2;\n\n3;\n;\n", 3, "lines 3, 5, 7"),
        ("x\n1\n\n2\n", 2, "line 3"),
        ('x\n1\n""\n2\n\n', 3, None),
        ('x;y\n"";""\n1;\n', 2, None),
    ],
)
def test_no_row_vanishes_in_silence(nearkin, trained, tmp_path, text, count, notice):
    trained(table("pq"))
    (tmp_path / "new.csv").write_text(text)
    ran = nearkin("predict", "m.nk", "new.csv", "--json")
    assert len(ran.json) == count
    assert ran.err.strip().endswith(notice) if notice else not ran.err


def test_an_empty_text_is_a_row(nearkin, trained, tmp_path):
    trained("text,y\n" + "".join(f"message {row},{'pq'[row % 2]}\n" for row in range(12)), "-l", "knn")
    (tmp_path / "new.csv").write_text('text\nmessage 1\n""\nmessage 2\n')
    assert len(predictions(nearkin, "new.csv")) == len(nk.read("new.csv", False)[0]) == 3


@pytest.mark.parametrize("layout", ["%d/%m/%y", "%d-%b-%y", "%m/%d/%y %H:%M"])
def test_two_digit_years(tmp_path, layout):
    now = datetime.date.today().year
    dates = [datetime.datetime(now + ahead, 4, 23) for ahead in (-80, -71, -58, -54, 0, 19)]
    (path := tmp_path / "x.csv").write_text("born,y\n" + "".join(f"{date:{layout}},p\n" for date in dates))
    for kinds in (None, {"born": f"date:{layout}"}):
        with pytest.warns(nk.NearkinWarning, match=f"two-digit years, which are read as {now - 80} to"):
            assert nk.read(path, kinds=kinds)[0]["born"].to_list() == dates


def test_four_digit_years_beside_them_stay(tmp_path):
    (path := tmp_path / "x.csv").write_text("born,y\n23/04/2055,p\n23/04/99,q\n1901-01-01,p\n")
    with pytest.warns(nk.NearkinWarning):
        assert nk.read(path)[0]["born"].dt.year().to_list() == [2055, 1999, 1901]


def predicted(nearkin, model, text, name="new.csv"):
    Path(name).write_text(text)
    return [row["prediction"] for row in nearkin("predict", model, name, "--json").json]


def test_a_model_keeps_the_century_that_it_was_trained_with(nearkin, trained, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_dates, "_YEARS_BACK", datetime.date.today().year - 1920)
        trained("born,y\n" + "23/04/25,old\n23/04/15,young\n" * 6)
    assert predicted(nearkin, "m.nk", "born\n23/04/21\n23/04/19\n") == ["old", "young"]
    with pytest.warns(nk.NearkinWarning, match="1920 to 2019"):
        assert nk.load("m.nk").predict(pl.DataFrame({"born": ["23/04/21"]})).tolist() == ["old"]


def test_a_model_of_format_1_keeps_its_centuries(nearkin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path(__file__).parents[1] / "storage/format-1/two-digit-years.nk"
    dates = [datetime.date(year, 4, 23) for year in (2055, 2069, 1969)]
    late, latest, early = nk.load(path).predict(pl.DataFrame({"born": dates}))
    assert predicted(nearkin, path, "born\n23/04/55\n23/04/69\n") == pytest.approx([late, latest])
    arff = "@relation r\n@attribute born date dd/MM/yy\n@data\n23/04/55\n23/04/69\n"
    assert predicted(nearkin, path, arff, "new.arff") == pytest.approx([late, early])


@pytest.mark.parametrize("rows", [1, 600])
def test_the_training_files_decimal_comma_settles_a_doubt(nearkin, trained, rows):
    trained("a;y\n" + "0,5;p\n900,5;p\n3.000,5;q\n3.900,5;q\n" * 3)
    assert predicted(nearkin, "m.nk", "a;y\n" + "3.500;q\n500;p\n" * rows) == ["q", "p"] * rows
    ran = nearkin("evaluate", "data.csv", "-l", "tree", "--test", "new.csv", "--json")
    assert ran.json["accuracy"] == 1
    assert "as in the training file" in ran.err
    assert predicted(nearkin, "m.nk", "a;y\n3.500;q\n0.5;p\n") == ["p", "p"]


def test_the_sources_decimal_comma_settles_a_doubt_in_a_transfer(nearkin, trained):
    trained("a;y\n" + "0,5;p\n900,5;p\n3.000,5;q\n3.900,5;q\n" * 3)
    Path("few.csv").write_text("a;y\n" + "3.500;q\n500;p\n" * 4)
    ran = nearkin("train", "few.csv", "--from", "m.nk", "-o", "adapted.nk")
    assert "as in the training file" in ran.err
    assert predicted(nearkin, "adapted.nk", "a;y\n3500;q\n100;p\n") == ["q", "p"]


def test_the_training_files_order_of_day_and_month_settles_a_doubt(nearkin, trained):
    trained("d,y\n" + "".join(f"23/{month:02}/2024,{'pq'[month > 6]}\n" for month in range(1, 13)))
    assert predicted(nearkin, "m.nk", "D\n01/09/2024\n09/01/2024\n") == ["q", "p"]
    assert predicted(nearkin, "m.nk", "d\n09/13/2024\n02/09/2024\n") == ["q", "p"]
    assert "the other way round" in nearkin("predict", "m.nk", "new.csv").err


@pytest.mark.parametrize("copies", [1, 100])
def test_dates_as_classes(nearkin, trained, copies):
    header, rows = table(["2024-01-01", "2024-02-01"]).split("\n", 1)
    trained(f"{header}\n{rows * copies}", "--task", "classification")
    assert predictions(nearkin)[:12:6] == ["2024-01-01", "2024-02-01"]


@pytest.mark.parametrize(
    ("labels", "options"), [(["4.1", "4.10", "4.2"], ["--task", "classification"]), (["0042", "0107"], [])]
)
def test_libsvm_classes_are_written_as_the_file_has_them(nearkin, tmp_path, labels, options):
    path, model = tmp_path / "a.svm", tmp_path / "m.nk"
    path.write_text("# made by hand\n\n" + "".join(f"{y} 1:{x + 1}\n" for x, y in enumerate(labels)) * 8)
    assert nearkin("train", path, "-l", "tree", "-o", model, *options).status == 0
    assert [row["prediction"] for row in nearkin("predict", model, path, "--json").json] == labels * 8
    assert nearkin("evaluate", path, "-l", "tree", "--test", path, "--json", *options).json["accuracy"] == 1


def test_new_rows_need_no_header_if_training_had_none(nearkin, trained):
    trained("0,u,p\n1,u,p\n30,v,q\n31,v,q\n" * 4)
    assert predicted(nearkin, "m.nk", "1,u\n30,v\n") == ["p", "q"]
    assert len(predicted(nearkin, "m.nk", "?,u\n")) == 1
    assert predicted(nearkin, "m.nk", "column_1,column_2\n30,v\n") == ["q"]


def test_one_column_of_text_keeps_its_rows(nearkin, trained):
    trained("text,y\n" + "".join(f"message {row},{'pq'[row % 2]}\n" for row in range(12)), "-l", "knn")
    assert len(predicted(nearkin, "m.nk", "text\ngood, fine\nbad, dull\n")) == 2
    assert len(predicted(nearkin, "m.nk", 'text\n"good\ndull\nfine"\nbad\n')) == 2
    assert "lines 2 to 4 as one row" in nearkin("predict", "m.nk", "new.csv").err


def test_the_header_of_numpys_savetxt(tmp_path):
    np.savetxt(tmp_path / "x.txt", np.arange(12).reshape(4, 3) / 7, header="a b y")
    X, y = nk.read(tmp_path / "x.txt")
    assert (X.columns, y.tolist()) == (["a", "b"], [2 / 7, 5 / 7, 8 / 7, 11 / 7])
