"""Polars splits a regular file. Whatever it takes on must come out as from the row-by-row parser."""

import datetime
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin as nk
from nearkin.readers import ReadOptions, _fast_csv, _text_table, read_batches
from nearkin.readers._dtype_guesses import ColumnGuess
from nearkin.readers._fast_csv import split_cells

NUMBERS = [
    "1",
    "-7",
    " 2.5",
    "1.234",
    "1e3",
    "+4",
    "007",
    "",
    " ",
    "?",
    "nan",
    "NA",
    "-",
    "inf",
    '"3"',
    "9" * 20,
]
OTHERS = [
    *["2024-03-01", "2024-02-30", "31/01/2024", "p", "P", "EU", "Total"],
    "é ",
    "#",
    '""',
    '"a,b"',
    '"2,5"',
    '"a""b"',
    '"x\ny"',
    '"x,p\r\n1,y"',
    '5" disk',
    '"a" ',
    ' "b"',
    '"',
    "1x",
]


@pytest.fixture
def both_ways(read, monkeypatch):
    def compare(path, **options):
        def attempt():
            try:
                X, y, notices = read(path, **options)
            except nk.NearkinError as error:
                return str(error)
            return X.schema, X.rows(), repr(y), notices

        quick = attempt()
        with monkeypatch.context() as patch:
            patch.setattr(_fast_csv, "split_cells", lambda *_: None)
            assert attempt() == quick
        return quick

    return compare


@given(
    start=st.sampled_from(
        [
            "",
            "1,2,p\n3,4,p\n",
            "1.5,NA,1\n2.5,4,2\n",
            "1.234,x,p\n2.345,x,q\n",
            "EU,2024-01-31,1.0\nEU,2024-02-01,2.0\n",
        ]
    ),
    rows=st.lists(
        st.one_of(
            st.lists(st.sampled_from(NUMBERS), min_size=3, max_size=3),
            st.lists(st.sampled_from(NUMBERS + OTHERS), min_size=3, max_size=3),
            st.lists(st.sampled_from(NUMBERS), max_size=4),
        ),
        max_size=3,
    ),
    end=st.sampled_from(["\n", "\r\n"]),
    last=st.sampled_from(["", "\n", "\n\n"]),
    options=st.sampled_from([{}, {"multiline": False}, {"gaps": ["-7"]}]),
)
@settings(max_examples=400)
def test_it_agrees_with_the_general_parser(saved, both_ways, monkeypatch, start, rows, end, last, options):
    monkeypatch.setattr(_text_table, "SAMPLE_ROWS", 3)
    text = (
        ("\ufeffid,b,y\n" + start).replace("\n", end)
        + end.join(map(",".join, rows))
        + last.replace("\n", end)
    )
    both_ways(saved(text), header=True, separator=",", **options)


@given(
    rows=st.lists(
        st.one_of(
            st.lists(st.sampled_from(NUMBERS[:5]), min_size=3, max_size=3),
            st.tuples(*(st.sampled_from(each) for each in (NUMBERS, NUMBERS, NUMBERS + OTHERS))),
            st.sampled_from([[], [" "], ["", "", ""], ["1"], ["Total", "", ""]]),
        ),
        max_size=9,
    ),
    start=st.sampled_from(["1,2,p\n3,4,p\n", "1.5,NA,p\n2.5,4,q\n", "1.234,1,p\n2.345,2,q\n"]),
    end=st.sampled_from(["\n", "\r\n"]),
    last=st.sampled_from(["", "\n", "\n\n", "\n \n"]),
    size=st.integers(1, 4),
)
@settings(max_examples=400)
def test_batches_agree_with_the_general_parser(saved, monkeypatch, rows, start, end, last, size):
    def attempt():
        try:
            with warnings.catch_warnings(record=True, action="always") as notices:
                batches = list(read_batches(path, options, size))
        except nk.NearkinError as error:
            return str(error).partition(" (nor")[0]
        cells = [
            row for each in batches for row in zip(each.X[:, :2].rows(), each.copies.fill_null("").rows())
        ]
        return cells, {str(each.message) for each in notices}

    monkeypatch.setattr(_text_table, "SAMPLE_ROWS", 3)
    path = saved(
        f"a,b,c\n{start}".replace("\n", end) + end.join(map(",".join, rows)) + last.replace("\n", end)
    )
    kinds = {"a": "number", "b": "number", "c": "category"}
    options = ReadOptions(separator=",", header=True, is_new=True, expected=kinds, wants_copies=True)
    quick = attempt()
    with monkeypatch.context() as patch:
        patch.setattr(_fast_csv, "split_cells", lambda *_: None)
        patch.setattr(_text_table, "guess_columns", lambda *_: {})
        plain = attempt()
    assert isinstance(quick, str) if isinstance(plain, str) else quick == plain


def test_what_it_takes_on():
    def split(data, numbers=None):
        found = split_cells(data, ",", True, 2, 2, numbers or {})
        return found and (pl.DataFrame(found[0]).rows(), list(found[1]))

    assert split(b'"a",b\r\n1,\r\n"3,\n""",4\r\n5,6\r\n\r\n') == (
        [("1", None), ('3,\n"', "4"), ("5", "6")],
        [2, 3, 5],
    )
    assert split(b"a,b\n?,x\n2,y", {0: ColumnGuess(pl.Int64, "?")}) == ([(None, "x"), (2, "y")], [2, 3])
    for irregular in (b"1\n2,3,4\n", b"2,3,4\n1\n", b"1,2\n3\n", b'1,5"\n2,6"\n', b"1,2\r3,4"):
        assert split(b"a,b\n" + irregular) is None


@pytest.mark.parametrize("quote_style", ["necessary", "always"])
def test_a_long_file_of_every_kind(tmp_path, both_ways, quote_style):
    rng, count = np.random.default_rng(0), 12_000
    days = [
        datetime.datetime(1990, 1, 1) + datetime.timedelta(int(day)) for day in rng.integers(0, 900, count)
    ]
    frame = pl.DataFrame(
        {
            "x": pl.Series(rng.normal(size=count)).scatter([5, 9000], None),
            "n": rng.integers(0, 9, count),
            "city": rng.choice(["Zürich", "Bern, BE"], count),
            "note": [f"note\n{row}" for row in range(count)],
            "iso": days,
            "day": days,
            "time": rng.choice([30840.0, 60.0], count),
            "y": rng.choice(["p", "q"], count),
        }
    )
    written = frame.with_columns(
        pl.col("iso").dt.strftime("%Y-%m-%d"),
        pl.col("day").dt.strftime("%d/%m/%y"),
        pl.col("time").replace_strict({30840: "08:34", 60: "0:01"}, return_dtype=pl.String),
    )
    written.write_csv(tmp_path / "x.csv", quote_style=quote_style, null_value="NA")
    assert both_ways(tmp_path / "x.csv")[1] == frame.drop("y").rows()
