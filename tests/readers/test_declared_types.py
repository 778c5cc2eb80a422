"""What a writer recorded about its table: an index, decimals, times, merged cells, parts."""

import datetime
import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import nearkin as nk
from nearkin.readers._read import read_batches, read_dataset
from nearkin.readers._source import ReadOptions

FRAME = pd.DataFrame(
    {
        "ticket": np.random.default_rng(0).permutation(24) + 100,
        "shop": ["a/b", "007", "c d"] * 8,
        "year": [2023, 2024] * 12,
        "x": np.arange(24) / 2,
        "y": list("ppq") * 8,
    }
)


@pytest.mark.parametrize("index", [["ticket"], ["shop", "ticket"]])
def test_the_index_of_a_frame_is_an_identifier(tmp_path, index):
    FRAME.set_index(index).to_parquet(path := tmp_path / "x.parquet")
    for target in (None, -1):
        data = read_dataset(path, target, ReadOptions())
        assert (data.target, data.kinds) == ("y", dict.fromkeys(index, "identifier"))
    assert read_dataset(path, None, ReadOptions(ignore=["y"])).target == "x"
    assert read_dataset(path, "ticket", ReadOptions()).y.tolist() == FRAME["ticket"].tolist()
    with pytest.warns(nk.NearkinWarning, match="left out 'ticket'"):
        nk.DecisionTreeClassifier().fit(*nk.read(path))


def test_levels_without_names_are_dropped(tmp_path):
    FRAME.set_index(["shop", "ticket"]).rename_axis([None, None]).to_parquet(tmp_path / "x.parquet")
    assert nk.read(tmp_path / "x.parquet", False)[0].columns == ["year", "x", "y"]


def test_categories_that_are_numbers(tmp_path):
    FRAME.assign(year=FRAME["year"].astype("category")).to_parquet(tmp_path / "x.parquet")
    assert nk.read(tmp_path / "x.parquet")[0]["year"].dtype == pl.Categorical


@pytest.mark.parametrize("gap", [[], [None]])
def test_a_decimal_target_is_a_number(tmp_path, nearkin, gap):
    prices = [Decimal(f"{row}.25") for row in range(12)] + gap
    pl.DataFrame({"x": range(len(prices)), "price": prices}).write_parquet(path := tmp_path / "x.parquet")
    np.testing.assert_array_equal(nk.read(path)[1], [row + 0.25 for row in range(12)] + [np.nan] * len(gap))
    trained = nearkin("train", path, "-l", "linear", "-o", tmp_path / "m.nk")
    assert "regression" in trained.err
    assert nearkin("predict", tmp_path / "m.nk", path, "--json").json[2]["prediction"] == pytest.approx(2.25)


def test_whole_decimals_can_be_classes(tmp_path):
    pl.DataFrame({"x": [1, 2], "y": [Decimal(0), Decimal(1)]}).write_parquet(tmp_path / "x.parquet")
    assert repr(nk.read(tmp_path / "x.parquet")[1].tolist()) == "[0, 1]"


@pytest.mark.parametrize(
    "cells",
    [
        ["08:34", "0:05", "20:00"],
        ["08:34:00", "00:05:00.0", "20:00:00"],
        ["8:34 AM", "12:05 am", "8:00:00 PM"],
    ],
)
def test_times_of_day_are_seconds(saved, cells):
    X, _ = nk.read(saved("t,y\n" + "".join(f"{cell},p\n" for cell in [*cells, "?"])))
    assert X["t"].to_list() == [30840, 300, 72000, None]


def test_what_only_resembles_a_time(saved, read):
    assert read(saved("t,y\n1:10,p\n1:100,q\n1:200,q\n"))[0]["t"].dtype == pl.Categorical
    assert "mixes times with words such as 'noon'" in read(saved("t,y\n8:10,p\n9:10,q\nnoon,q\n"))[2]
    with pytest.raises(nk.NearkinError, match="'8:10' is not a number"):
        nk.read(saved("t,y\n1,p\n2,p\n3,p\n8:10,q\n"))


def test_times_in_every_format_give_one_model(tmp_path, nearkin):
    times = [datetime.time(hour, 34) for hour in range(24)]
    frame = pl.DataFrame({"t": times, "y": [time.hour * 0.5 for time in times]})
    frame.write_parquet(tmp_path / "x.parquet")
    frame.write_excel(tmp_path / "x.xlsx")
    frame.write_csv(tmp_path / "x.csv", time_format="%H:%M")
    files = [tmp_path / f"x.{suffix}" for suffix in ("parquet", "xlsx", "csv")]
    for training in files:
        assert nearkin("train", training, "-l", "linear", "-o", tmp_path / "m.nk").status == 0
        for new in files:
            predicted = [
                row["prediction"] for row in nearkin("predict", tmp_path / "m.nk", new, "--json").json
            ]
            assert predicted == pytest.approx(frame["y"].to_list(), abs=1e-9)


def test_merged_cells_of_an_index(tmp_path):
    frame = FRAME.sort_values(["shop", "year"]).drop(columns="ticket")
    frame.set_index(["shop", "year", "x"]).to_excel(tmp_path / "x.xlsx", engine="xlsxwriter")
    assert nk.read(tmp_path / "x.xlsx", False)[0].rows() == list(frame.itertuples(index=False))


def test_merged_titles_are_not_filled(tmp_path, read):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:E2", "Sales")
        sheet.merge_range("B3:B4", "shop")
        sheet.merge_range("C3:E3", "Measures")
        sheet.write_row("C4", ["a", "b", "y"])
        sheet.write_row("B5", ["u", 1, 2, 3])
        sheet.merge_range("C6:D6", 7)
        sheet.write("B6", "v")
        sheet.write("E6", 4)
    X = read(tmp_path / "x.xlsx", False)[0]
    assert (X.columns, X.rows()) == (["shop", "a", "b", "y"], [("u", 1, 2, 3), ("v", 7, 7, 4)])


def sorted_rows(path):
    X = nk.read(path, False)[0]
    return X.columns, sorted(X.rows())


WHOLE = (list(FRAME.columns), sorted(FRAME.itertuples(index=False)))


@pytest.mark.parametrize("keys", [["year"], ["shop", "year"], ["y"]])
def test_folders_of_keys(tmp_path, keys):
    FRAME.to_parquet(tmp_path / "run=1" / "pandas", partition_cols=keys)
    pl.from_pandas(FRAME).write_parquet(tmp_path / "polars", partition_by=keys)
    assert sorted_rows(tmp_path / "run=1" / "pandas") == sorted_rows(tmp_path / "polars") == WHOLE


def test_keys_without_a_record_of_their_place(tmp_path, read):
    for folder in ("zip=007", "zip=__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / folder).mkdir()
        pl.DataFrame({"x": [1], "y": ["p"]}).write_parquet(tmp_path / folder / "part")
    X, y, notices = read(tmp_path)
    assert (X.rows(), y.tolist()) == ([("007", 1), (None, 1)], ["p", "p"])
    assert "target='zip'" in notices


def test_a_folder_of_parts(tmp_path):
    for part in range(12):
        FRAME[2 * part : 2 * part + 2].to_parquet(tmp_path / f"part.{part}.snappy.parquet")
    (tmp_path / "_SUCCESS").touch()
    FRAME.to_parquet(tmp_path / "_metadata")
    assert nk.read(tmp_path)[0]["x"].to_list() == FRAME["x"].tolist()
    batches = list(read_batches(tmp_path, ReadOptions(), 5))
    assert pl.concat([batch.X for batch in batches])["x"].to_list() == FRAME["x"].tolist()
    FRAME.drop(columns="x").to_parquet(tmp_path / "other.parquet")
    with pytest.raises(nk.NearkinError, match="differ in the columns 'x'"):
        nk.read(tmp_path)


@pytest.mark.parametrize("name", ["a.parquet.gzip", "a.parquet.gz", "a.parquet.snappy", "A.PARQ", "part-0"])
def test_names_of_parquet_files(tmp_path, name):
    FRAME.to_parquet(tmp_path / name, compression="gzip")
    assert sorted_rows(tmp_path / name) == WHOLE


def test_a_parquet_file_that_is_packed_whole(saved):
    assert sorted_rows(saved(gzip.compress(FRAME.to_parquet()), "a.parquet.gz")) == WHOLE
