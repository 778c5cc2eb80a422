import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from nearkin import NearkinError, NearkinWarning
from nearkin.data import export_state, from_state
from nearkin.data._encoding import encode_table, learn_table
from nearkin.data._kinds import match_names
from nearkin.data._schema import Schema
from nearkin.data._table import Table, concatenate_tables

DAY = datetime.datetime(1970, 1, 2)
COLUMNS = {
    "size": [1.5, None, 3.0],
    "colour": ["red", "blue", None],
    "day": [DAY, None, DAY],
    "ok": [True, False, None],
}
VALUES = [[1.5, 1, 86400, 1], [np.nan, 0, np.nan, 0], [3, np.nan, 86400, np.nan]]
FRAME = pl.DataFrame(COLUMNS)


def encoded(training, X, kinds=None):
    table = learn_table(training, kinds)
    return encode_table(X, table.schema, table.positions)


@pytest.mark.parametrize(
    "X",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        FRAME.cast({"colour": pl.Categorical, "day": pl.Date, "size": pl.Float32}),
        FRAME.with_columns(pl.col("day").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS).astype({"colour": "category"}),
        pd.DataFrame(COLUMNS).astype(object),
        pd.DataFrame(COLUMNS).assign(
            day=lambda frame: frame.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        ),
        FRAME.rows(),
        np.array(FRAME.rows(), dtype=object),
    ],
)
def test_every_container_gives_the_same_table(X):
    table = learn_table(X)
    np.testing.assert_array_equal(table.values, VALUES)
    assert (table.schema.kinds, table.schema.categories) == ({1: "category", 2: "date"}, {1: ("blue", "red")})
    assert table.cells(1).tolist() == COLUMNS["colour"]
    assert table.cells(2).tolist() == COLUMNS["day"]


@pytest.mark.parametrize(
    "X",
    [
        np.ma.masked_equal([[2], [0]], 0),
        [[Decimal(2)], [None]],
        pl.DataFrame({"a": [Decimal(2), None]}),
        pl.DataFrame({"a": [datetime.timedelta(seconds=2), None]}),
        pd.DataFrame({"a": [datetime.timedelta(seconds=2), None]}),
        pd.DataFrame({"a": [datetime.time(0, 0, 2), None]}),
        pl.DataFrame({"a": [datetime.time(0, 0, 2), None]}),
        np.array([[2000], ["NaT"]], dtype="timedelta64[ms]"),
        np.array([[2000], ["NaT"]], dtype="datetime64[ms]"),
    ],
)
def test_other_numbers(X):
    np.testing.assert_array_equal(learn_table(X).values, [[2], [np.nan]])


def test_values_suit_compiled_code():
    X = np.asfortranarray([[1.0, 2], [3, 4]])
    frozen = np.ones((2, 2))
    frozen.flags.writeable = False
    assert all(learn_table(given).values.flags.carray for given in (X, frozen, X.astype(np.int8)))
    assert not np.shares_memory(learn_table(X.T, copy=True).values, X)
    given = sparse.csr_matrix(([1.0, 0, 2, 3], [2, 1, 0, 0], [0, 4]))
    values = learn_table(given).values
    assert (values.indices.tolist(), values.data.tolist(), given.nnz) == ([0, 2], [5, 1], 4)


def test_large_offsets_keep_their_steps():
    start = datetime.datetime(2024, 1, 1)
    X = pl.DataFrame({"n": [1_700_000_000, 1_700_000_001], "d": [start, start.replace(second=1)]})
    assert np.diff(learn_table(X).values, axis=0).tolist() == [[1, 1]]


def test_columns_and_categories_are_matched_by_name():
    new = FRAME.select(reversed(FRAME.columns)).with_columns(
        pl.col("colour").str.to_uppercase().cast(pl.Enum(["RED", "BLUE"])), extra=1
    )
    np.testing.assert_array_equal(encoded(FRAME, new.rename({"size": " Size"})).values, VALUES)
    np.testing.assert_array_equal(encoded(FRAME, FRAME.rows()).values, VALUES)


def test_a_loose_match_must_be_the_only_one():
    assert match_names(["a", "A", "b", "1.0", "Model Year", "10"], ["a", "A", "B", "01", "model_year"]) == [
        *range(5),
        None,
    ]
    assert match_names(["AB"], ["ab", "Ab"]) == [None]
    with pytest.raises(NearkinError, match="lack 1 column .*'A'"):
        encoded(pl.DataFrame({"a": [1], "A": [2]}), pl.DataFrame({"a": [1]}))


def test_an_unseen_category_gets_one_warning_with_column_value_and_count():
    with pytest.warns(NearkinWarning, match=r"column 'c' .*'z' \(2 rows\)") as notices:
        table = encoded(pl.DataFrame({"c": ["a", "b"]}), pl.DataFrame({"c": ["z", "b", "z", None]}))
    assert len(notices) == 1
    np.testing.assert_array_equal(table.values[:, 0], [2, 1, 2, np.nan])
    assert table.cells(0).tolist() == ["z", "b", "z", None]


def test_numbers_as_categories():
    table = encoded([[10.0], [9.0]], [["9"], ["10.0"]], {0: "category"})
    assert (table.schema.categories[0], table.values.tolist()) == (("9", "10"), [[0], [1]])


def test_a_declared_order_of_categories_is_kept():
    for X in (
        pl.DataFrame({"c": pl.Series(["low"], dtype=pl.Enum(["low", "high"]))}),
        pd.DataFrame({"c": pd.Categorical(["low"], ["low", "high"], ordered=True)}),
    ):
        assert learn_table(X).schema.categories[0] == ("low", "high")


def test_text_is_read_as_the_kind_that_the_model_expects():
    new = pl.DataFrame(
        {"size": ["1.5", "?", "3"], "day": ["1970-01-02", "", "2 Jan 1970"], "ok": ["TRUE", "0", None]}
    )
    np.testing.assert_array_equal(encoded(FRAME, new.with_columns(FRAME["colour"])).values, VALUES)


def test_a_date_layout_is_kept_with_the_schema():
    schema = from_state(Schema, export_state(learn_table([["01/02/2024"]], {0: "date:dmy"}).schema))
    assert encode_table([["03/04/2024"]], schema, np.array([0])).cells(0)[0].month == 4


def test_identifiers_need_a_name_that_says_so():
    X = pl.DataFrame({"customerID": range(12), "paid": range(12), "key": [f"k{i}" for i in range(12)]})
    assert learn_table(X).schema.kinds == {0: "identifier", 2: "identifier"}
    assert learn_table(X, {"customerID": "number"}).flat.tolist() == [0, 1]


def test_narrow_sparse_rows_are_widened():
    with pytest.warns(NearkinWarning, match="taken as zeros"):
        assert encoded(sparse.eye(3, format="csr"), sparse.eye(1, 2)).dense().tolist() == [[1, 0, 0]]


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (FRAME.drop("day"), "lack 1 column that the model needs: 'day'"),
        ([[1, "red"]], "X has 2 features, but .* expecting 4"),
        (
            FRAME.with_columns(size=pl.Series(["1", "2", "big"])),
            "column 'size', row 2: 'big' is not a number",
        ),
        (
            FRAME.with_columns(size=pl.Series([1, np.inf, 2], strict=False)),
            "column 'size', row 1 holds infinity",
        ),
        (FRAME.with_columns(day=1), "'day' should hold a date"),
        (FRAME.with_columns(size=pl.col("day")), "'size' should hold a number"),
        ("file.csv", "must be a table"),
    ],
)
def test_new_rows_that_do_not_fit(new, message):
    with pytest.raises(NearkinError, match=message):
        encoded(FRAME, new)


@pytest.mark.parametrize(
    ("X", "kinds", "message"),
    [
        (FRAME.clear(), None, "the table is empty"),
        (FRAME, {"color": "text"}, "did you mean 'colour'"),
        (FRAME, ["colour"], "kinds must map"),
        ([[1]], {"a": "text"}, "no column names"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, "'a' occurs twice"),
        ([[1, 2, 3], [1, 2]], {1: "category"}, "no column 1"),
    ],
)
def test_training_rows_that_cannot_be_used(X, kinds, message):
    with pytest.raises(NearkinError, match=message):
        learn_table(X, kinds)


def test_parts_of_a_table():
    table = learn_table(FRAME, {"colour": "text"})
    part = table.take(np.array([2, 0])).select([1, 3])
    assert (part.positions.tolist(), part.cells(1).tolist(), part.cells(3).tolist()) == (
        [1, 3],
        [None, "red"],
        [None, 1],
    )
    joined = concatenate_tables([table.take(slice(0, 1)), table.take(slice(1, 3))])
    np.testing.assert_equal(export_state(joined), export_state(table))


@pytest.mark.parametrize(
    "change",
    [
        {"flat": [0, 1, 2]},
        {"flat": [0, 1, 2, 9]},
        {"flat": [1, 0, 2, 3]},
        {"values": np.full((3, 4), 2.0)},
        {"values": np.full((3, 4), -1.0)},
        {"values": np.full((3, 4), 0.5)},
        {"values": np.array([[np.inf, 0, 0, 0]])},
        {"items": {0: ["a", "b", "c"]}},
    ],
)
def test_a_restored_table_must_fit_its_schema(change):
    table = learn_table(FRAME)
    np.testing.assert_array_equal(from_state(Table, export_state(table), table.schema).values, VALUES)
    with pytest.raises(ValueError, match="schema|infinity|'flat' is not in increasing order"):
        from_state(Table, export_state(table) | change, table.schema)


@pytest.mark.parametrize(
    "change",
    [
        {"width": 3},
        {"width": -1, "names": None},
        {"names": []},
        {"categories": {}},
        {"layouts": {0: "dmy"}},
        {"kinds": {1: "category", 7: "date"}},
    ],
)
def test_a_restored_schema_must_agree_with_itself(change):
    schema = learn_table(FRAME).schema
    assert from_state(Schema, export_state(schema)) == schema
    with pytest.raises(ValueError, match="contradicts|unknown kind|'width' is out of range"):
        from_state(Schema, export_state(schema) | change)


@pytest.mark.parametrize("dtype", ["int64", "Int64", "uint64"])
def test_long_whole_numbers_stay_apart_as_categories(dtype):
    X = pd.DataFrame({"code": pd.array([2**60, 2**60 + 1, 2**60], dtype), "x": [0.5, 1.5, 2.5]})
    assert learn_table(X, {"code": "category"}).values[:, 0].tolist() == [0, 1, 0]
