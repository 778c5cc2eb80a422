import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import shared

import nearkin as nk
from nearkin import distances as D
from nearkin.linkage import _by_columns

A = pl.DataFrame({"id": [1, 2, 3], "name": ["Acme Corporation", "Smith, John", "Nimbus Bakery"]})
B = pl.DataFrame(
    {"id": [1, 2, 3, 4], "Name": ["Apex Corporation", "Acme Corp.", "ACME CORPORATION", "John Smith"]}
)


def records(name):
    return nk.read(shared(f"matching/{name}.csv.gz"), False)[0]


def test_each_row_gets_its_counterpart_or_none():
    rows = nk.match(A, B).rows
    assert rows["match"].to_list() == [2, 3, None]
    assert rows["score"][:2].to_list() == [1, 1]
    assert 0.5 < rows["runner_up"][0] < 1
    assert rows["candidate_Name"][:2].to_list() == ["ACME CORPORATION", "John Smith"]
    assert nk.match(pd.DataFrame(A.to_dict(as_series=False)), B).rows["match"].equals(rows["match"])


@pytest.mark.parametrize("on", ["name=title", {"name": "title"}, ["name=title"], None])
def test_columns_of_other_names_are_paired(on):
    assert nk.match(A, B.rename({"Name": "title"}), on=on).rows["match"].to_list() == [2, 3, None]


def test_one_to_one_and_a_threshold_of_the_user():
    twice = ["Acme Corporation", "acme corporation!"]
    assert nk.match(twice, B["Name"]).rows["match"].to_list() == [2, 2]
    rows = nk.match(twice, B["Name"], one_to_one=True).rows
    assert rows["match"].n_unique() == 2
    assert rows["review"].to_list() == [False, True]
    assert nk.match(["Acme Corporatoin"], B["Name"], threshold=0.99).rows["match"].to_list() == [None]


def test_a_tie_is_marked_for_review():
    assert nk.match(["John Smith"], ["Smith, John", "JOHN SMITH"]).rows["review"].to_list() == [True]


def test_cells_agree_whatever_their_types():
    days = [datetime.date(2020, 1, 5), datetime.date(1987, 6, 30)]
    first = pl.DataFrame({"zip": [3011, 8400], "born": days, "price": [2.5, 70.0]})
    second = first.cast({"zip": pl.Float64, "born": pl.Datetime, "price": pl.String}).reverse()
    second = second.with_columns(price=pl.Series(["70", "2.5"]))
    assert nk.match(first, second).rows.select("match", "score").rows() == [(1, 1.0), (0, 1.0)]


@pytest.mark.parametrize("distance", ["levenshtein", D.Text().on("name"), "text"])
def test_any_measure_can_compare(distance):
    result = nk.match(A, B.with_columns(pl.col("Name").str.to_titlecase()), distance=distance)
    assert (result.rows["match"][0], result.rows["score"][0], result.weights) == (2, 1, {})
    names = pl.DataFrame({"name": ["Jonathan Smithers", "Quux", "Jonathan Smithars", "Lady Zelda of Hyrule"]})
    assert nk.dedupe(names, distance=distance).rows["group"].to_list() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nk.match(A.with_columns(a=1), B.select(b="Name", c=1)), "share no column"),
        (lambda: nk.match(A.select("id"), B), "no column is left"),
        (lambda: nk.match(A, B, on="nmae"), "did you mean 'name'"),
        (lambda: nk.match(A, B, threshold=80), "from 0 to 1"),
        (lambda: nk.match(A[:0], B), "empty"),
        (lambda: nk.dedupe(pl.DataFrame({"a": [None, None]})), "is empty"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(nk.NearkinError, match=message):
        call()


def test_many_exact_copies_are_one_group_and_empty_rows_are_not():
    rows = nk.dedupe(["Acme"] * 3000 + ["ACME", "Zenith", None, None, "-", "--"]).rows
    assert rows["group"].to_list() == [0] * 3001 + [1, 2, 3, 4, 5]
    assert rows["row"].to_list() == list(range(3006))
    assert nk.dedupe(["one"]).rows["group"].to_list() == [0]


def test_rows_with_little_in_them_are_not_the_same_thing():
    people = records("febrl")[:200]
    bare = pl.DataFrame({"id": [9000, 9001], "state": ["nsw", "nsw"], "street_number": [7, None]})
    assert nk.dedupe(pl.concat([people, bare], how="diagonal_relaxed")).rows["size"][-2:].to_list() == [1, 1]


def test_tables_of_measurements_have_no_duplicates():
    for name in ("wine", "breast_cancer", "diabetes"):
        assert nk.dedupe(nk.read(f"sample:{name}")[0]).rows["size"].max() == 1


@pytest.mark.parametrize("is_large", [False, True])
def test_papers_are_matched(monkeypatch, is_large):
    monkeypatch.setattr(_by_columns, "_MOST_PAIRS_OF_SMALL", 0 if is_large else 10**9)
    truth = set(pl.read_csv(shared("matching/dblp-acm-truth.csv")).rows())
    result = nk.match(records("dblp"), records("acm"))
    found = set(result.rows.select("row", "match").drop_nulls().rows())
    assert 2 * len(found & truth) / (len(found) + len(truth)) > 0.96
    assert result.weights["venue"] < 0.05 < result.weights["title"]


def test_people_are_grouped_and_strangers_are_not():
    X, people = records("febrl"), pl.read_csv(shared("matching/febrl-truth.csv"))["person"]
    groups = nk.dedupe(X).rows.with_columns(people)
    assert groups.group_by("group").agg(pl.col("person").n_unique())["person"].max() == 1
    assert groups["group"].n_unique() < 2020
    assert nk.dedupe(X.filter(people.is_first_distinct())).rows["size"].max() == 1
    assert nk.match(X.filter(people % 2 == 0), X.filter(people % 2 == 1)).rows["match"].count() == 0


def test_the_commands_write_cells_as_they_were_and_count_from_1(nearkin, tmp_path):
    first, second, out = (tmp_path / name for name in ("a.csv", "b.csv", "out.csv"))
    first.write_text("id,name,zip\n007,Acme Ltd,0800\n008,=SUM(A1),1200\n009,ACME LTD.,0800\n")
    second.write_text("key;title;row\nx;Zenith;1,50\ny;acme ltd;2,00\n")
    before = first.read_bytes()
    run = nearkin("match", first, second, "--on", "name=title", "--kind", "zip=category", "-o", out)
    assert run.out.startswith("Found a match for 2 of 3 rows.")
    assert "threshold is 0.55" in run.out
    rows = pl.read_csv(out, infer_schema=False)
    assert rows.select("row", "match", "id", "zip", "candidate_row").row(0) == (
        "1",
        "2",
        "007",
        "0800",
        "2,00",
    )
    assert not rows["name"][1].startswith("=")
    assert nearkin("dedupe", first, "-o", out).out.startswith("2 of 3 rows are in 1 group")
    assert pl.read_csv(out)["group"].to_list() == [1, 2, 1]
    assert [each["group"] for each in nearkin("dedupe", first, "--json").json["rows"]] == [0, 1, 0]
    assert "would overwrite" in nearkin("dedupe", first, "-o", first).error
    assert first.read_bytes() == before


def test_arrays_and_series_can_be_matched():
    rows = np.random.default_rng(0).random((40, 3))
    assert nk.match(rows[:5], rows[::-1]).rows["match"].to_list() == [39, 38, 37, 36, 35]
    series = [np.arange(5.0), np.ones(7), -np.arange(6.0)]
    assert nk.match(series[::-1], series).rows["match"].to_list() == [2, 1, 0]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["2020-03-15", "2021-12-25"], ["25 Dec 2021", "March 15, 2020"]),
        (["(415) 555-1234", "212-555-9876"], [2125559876, 4155551234]),
        (["00123", "04567"], [4567, 123]),
        ([True, False], ["FALSE", "TRUE"]),
    ],
)
def test_one_value_in_two_spellings_is_equal(first, second):
    found = nk.match(pl.DataFrame({"a": first}), pl.DataFrame({"a": second})).rows
    assert found.select("match", "score").rows() == [(1, 1), (0, 1)]


def test_a_refund_is_not_its_payment_and_stacked_ids_are_not_compared():
    payments = pl.DataFrame({"name": ["Ann Lee", "Ann Lee", "Bo Ek"], "sum": [125000, -125000, 40000]})
    assert nk.dedupe(payments).rows["size"].max() == 1
    stacked = pl.DataFrame({"id": [1, 2, 1, 2], "name": ["Acme Ltd", "Zenith", "ZENITH", "ACME LTD"]})
    assert nk.dedupe(stacked).rows["group"].to_list() == [0, 1, 1, 0]


def test_one_to_one_uses_every_copy():
    found = nk.match([1001] * 21 + [7], [7] + [1001] * 20, one_to_one=True).rows
    assert found["match"].to_list() == [*range(1, 21), None, 0]


def test_each_file_is_read_its_own_way_and_only_as_far_as_needed(nearkin, tmp_path):
    first, second = tmp_path / "a.csv", tmp_path / "b.csv"
    first.write_text("name,born\nOmar García,1952-08-09\nEva Roß,1960-01-02\n", "utf-8")
    second.write_text("name,born\nEva Roß,01/02/1960\nOmar García,08/09/1952\n", "cp1252")
    command = ["match", first, second, "--encoding", "utf-8,cp1252", "--json"]
    assert "day or with the month" in nearkin(*command).error
    for options in (["--kind", "born=date:mdy"], ["--ignore", "born"], ["--on", "name"]):
        rows = nearkin(*command, *options).json["rows"]
        assert [(each["match"], each["score"]) for each in rows] == [(1, 1), (0, 1)]


def test_the_class_of_a_series_is_not_compared(nearkin):
    path = shared("series/GunPoint/GunPoint_TRAIN.ts")
    expected = nk.similar(nk.read(path)[0], row=24, top=4).rows["match"].to_list()
    found = nearkin("similar", path, "--row", 25, "--top", 4, "--json").json["rows"]
    assert [each["match"] for each in found] == expected
    assert "shape:" not in nearkin("dedupe", path, "--threshold", 0.9).out


def test_dates_against_a_spreadsheets_day_numbers_get_a_notice():
    with pytest.warns(nk.NearkinWarning, match="dates in only one table"):
        nk.match(["2020-03-15", "2021-12-25"], [43905, 44555])
