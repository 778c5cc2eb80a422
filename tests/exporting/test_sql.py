"""Queries on tables as databases really hold them, and at the databases' limits."""

import datetime
import math
import sqlite3

import duckdb
import numpy as np
import polars as pl
import psycopg
import pytest
import sqlglot
from exports import assert_same, new_rows, quietly, run_sql, sql_answers, training

import nearkin as nk
from nearkin.exporting import DIALECTS, _sql, _sql_steps

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@pytest.fixture
def query(tmp_path):
    def written(model, dialect, **options):
        nk.export(model, tmp_path / "model.sql", dialect=dialect, **options)
        return (tmp_path / "model.sql").read_bytes().decode()

    return written


def copier(X, **params):
    """A tree that gives each row's number, so that any misread cell shows."""
    return quietly(nk.DecisionTreeRegressor(**params).fit, X, np.arange(len(X)))


@each_dialect
def test_it_is_one_select_that_can_be_a_subquery(dialect, query, request):
    X, y = training("two")
    model = nk.learner("logistic").fit(X, y)
    text = query(model, dialect)
    [statement] = sqlglot.parse(text, dialect)
    assert statement.key == "select"
    assert run_sql(dialect, f"SELECT COUNT(*) AS n FROM ({text}) AS scored", X, request) == {"n": (len(X),)}


@each_dialect
def test_kept_columns_come_first_under_their_own_names(dialect, query, request):
    X = pl.DataFrame({"x": [1.0, 2, 3], "a, b": ["u", "v", "w"]})
    rows = X.with_columns(id=pl.Series(["p", "q", "r"]), prediction=pl.lit("old"))
    with pytest.warns(nk.NearkinWarning, match="is called 'prediction \\(input\\)'"):
        text = query(copier(X), dialect, keep=["id,prediction", "a, b"])
    assert list(run_sql(dialect, text, rows, request).items()) == [
        ("id", ("p", "q", "r")),
        ("prediction (input)", ("old",) * 3),
        ("a, b", ("u", "v", "w")),
        ("prediction", (0, 1, 2)),
    ]
    assert list(run_sql(dialect, query(copier(X), dialect, keep="all"), rows, request)) == [
        *X.columns,
        "prediction",
    ]


@each_dialect
def test_the_database_reads_every_double_exactly(dialect, request):
    random = np.random.default_rng(0)
    values = (random.normal(size=1500) * 10.0 ** random.integers(-30, 30, 1500)).tolist()
    values = [*values[:750], *(float(f"{each:.6g}") for each in values[750:]), 0.1, 3.0, 2.0**63]
    listed = ", ".join(f"x * {DIALECTS[dialect].number(each)} AS c{i}" for i, each in enumerate(values))
    found = run_sql(dialect, f"SELECT {listed} FROM data", pl.DataFrame({"x": [1.0]}), request)
    assert [each for [each] in found.values()] == values


@each_dialect
@pytest.mark.parametrize(
    ("trained", "stored", "kind"),
    [
        (["no", "yes"], [False, True], "BOOLEAN"),
        (["FALSE", "TRUE"], [False, True], "BOOLEAN"),
        ([False, True], [False, True], "BOOLEAN"),
        (["01", "2", "3.50"], [1.0, 2.0, 3.5], "FLOAT8"),
        (["10", "20"], [10, 20], "INTEGER"),
        (["Red", "green", None], [" RED ", "Green", ""], "TEXT"),
        (["a", "A", "b"], ["a", "A", "B"], "TEXT"),
        ([0.5, 1.5, None], ["0.5", "1.5", None], "TEXT"),
        ([0.5, 1.5, None], [0.5, 1.5, math.nan], "FLOAT8"),
        (["a", "b", None], ["a", "b", "NA"], "TEXT"),
        (["NA", "b", None], ["NA", "b", "?"], "TEXT"),
        ([0.5, 1.5, None], ["0.5", "1.5", "NA"], "TEXT"),
        ([False, True, None], ["false", "TRUE", ""], "TEXT"),
        (["1", "2", "x"], [1.0, 2.0], "DECIMAL(5, 2)"),
        ([0.1, 0.25], [0.1, 0.25], "DECIMAL(5, 2)"),
        (["0", "01", "10", "2.50", "-3"], [0.0, 1.0, 10.0, 2.5, -3.0], "DECIMAL(18, 4)"),
        (["1", "10", "v1", "v1.0"], ["1.000", "10", "V1", "V1.0"], "TEXT"),
        (["0", "1"], [False, True], "BOOLEAN"),
        (["F", "T"], [False, True], "BOOLEAN"),
    ],
)
def test_cells_keep_their_meaning_in_other_types(trained, stored, kind, dialect, query, request):
    text = query(copier(pl.DataFrame({"x": trained})), dialect)
    found = run_sql(dialect, text, pl.DataFrame({"x": stored}), request, types={"x": kind})
    assert found["prediction"] == tuple(range(len(stored)))


@each_dialect
@pytest.mark.parametrize(
    ("stored", "kind"),
    [
        ("2024-03-10", "DATE"),
        ("2024-03-10", "TEXT"),
        ("2024-03-10T00:00:00Z", "TEXT"),
        ("2024-03-09 19:00:00-05:00", "TEXT"),
        ("2024-03-10 09:00:00+09:00", "TIMESTAMPTZ"),
        (1710028800, "BIGINT"),
        (1710028800.0, "FLOAT8"),
    ],
)
def test_dates_may_be_stored_in_any_usual_way(stored, kind, dialect, query, request):
    moments = [datetime.datetime(2024, 3, 10) + datetime.timedelta(seconds=step) for step in (-2, 0, 2)]
    text = query(copier(pl.DataFrame({"x": [*moments, None]})), dialect)
    assert run_sql(dialect, text, pl.DataFrame({"x": [stored, None]}), request, types={"x": kind}) == {
        "prediction": (1, 3)
    }


@pytest.mark.parametrize(
    ("trained", "kind"), [([1.5, 2], "number"), ([datetime.date(2024, 1, d) for d in (1, 5)], "date")]
)
def test_sqlite_takes_no_text_for_zero_and_no_name_for_text(trained, kind, query, request):
    text = query(copier(pl.DataFrame({"x": [*trained, None]})), "sqlite")
    assert run_sql("sqlite", text, pl.DataFrame({"x": [""]}), request) == {"prediction": (2,)}
    with pytest.raises(sqlite3.Error, match=f"not a {kind} in the column x: 1,250"):
        run_sql("sqlite", text, pl.DataFrame({"x": ["1,250"]}), request)
    with pytest.raises(sqlite3.Error, match="no such column"):
        run_sql("sqlite", text, pl.DataFrame({"y": [1]}), request)


def test_duckdb_scores_a_file_that_it_reads_itself(query, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text(
        "paid,day,y\n" + "".join(f"{['no', 'yes'][i % 2]},2024-01-{i + 1:02},{i * 1.5}\n" for i in range(20))
    )
    X, y = nk.read(path)
    model = nk.LinearRegression().fit(X, y + 9 * (X["paid"] == "yes").to_numpy())
    with duckdb.connect() as database:
        database.execute("CREATE SCHEMA sales")
        database.read_csv(path).to_table("sales.step_1")
        found = database.execute(query(model, "duckdb", table="sales.step_1")).fetchnumpy()
    np.testing.assert_allclose(found["prediction"], model.predict(X), atol=1e-6)


@each_dialect
def test_deep_trees_and_long_sums_are_split_into_steps(dialect, query, request):
    random = np.random.default_rng(0)
    chain = pl.DataFrame({"x": np.arange(1200.0)})
    balanced = pl.DataFrame({"x": np.arange(2048.0)})
    wide = pl.DataFrame(random.normal(size=(30, 300)), orient="row")
    for model, rows in [
        (nk.DecisionTreeClassifier().fit(chain, np.arange(1200) % 2), chain),
        (copier(balanced), balanced),
        (nk.Ridge().fit(wide, random.normal(size=30)), wide),
    ]:
        assert_same(sql_answers(run_sql(dialect, quietly(query, model, dialect), rows, request)), model, rows)


def test_duckdb_keeps_the_order_of_rows_that_it_stores(query, request, monkeypatch):
    monkeypatch.setattr(_sql_steps, "_LONG_QUERY", 0)
    X, y = training("number")
    model, rows = nk.BoostedTreesRegressor(n_estimators=5).fit(X, y), pl.concat([new_rows(X)] * 20)
    text = query(model, "duckdb")
    assert "MATERIALIZED" in text
    assert_same(run_sql("duckdb", text, rows, request), model, rows)


def test_postgres_has_no_underflow_at_certain_probabilities(query, request):
    X = pl.DataFrame({"x": [0.0, 0.001, 5, 5.001, 9, 9.001]})
    rows = pl.DataFrame({"x": [-1e6, 0, 5, 1e6]})
    for learner in (nk.NaiveBayes(), nk.LogisticRegression()):
        model = learner.fit(X, [0, 0, 1, 1, 2, 2])
        assert_same(sql_answers(run_sql("postgres", query(model, "postgres"), rows, request)), model, rows)


def test_what_a_dialect_cannot_hold_is_refused(query, monkeypatch):
    wide = nk.Ridge().fit(np.random.default_rng(0).normal(size=(5, 1700)), range(5))
    with pytest.raises(
        nk.NearkinError, match="needs 1,700 columns, and PostgreSQL allows 1,664; export to ONNX"
    ):
        query(wide, "postgres")
    with pytest.raises(nk.NearkinError, match="DuckDB cannot tell the columns 'a', 'A' apart"):
        query(copier(pl.DataFrame({"a": [1, 2], "A": [3, 4]})), "duckdb")
    with pytest.raises(nk.NearkinError, match="has a NUL character"):
        query(copier(pl.DataFrame({"a": ["x\0", "y"]})), "sqlite")
    monkeypatch.setattr(_sql, "_MOST_TESTS", 5)
    with pytest.raises(nk.NearkinError, match="makes 9 tests.*export it to ONNX"):
        query(copier(pl.DataFrame({"a": range(10)})), "duckdb")


@each_dialect
def test_among_numbers_a_dash_is_a_gap(dialect, query, request):
    text = query(copier(pl.DataFrame({"x": [0.5, 1.5, None]})), dialect)
    rows = pl.DataFrame({"x": ["-", "n.a.", "None", "missing"]})
    assert run_sql(dialect, text, rows, request) == {"prediction": (2,) * 4}


def test_postgres_reads_its_own_dates_in_any_style(query, postgres):
    text = query(
        copier(pl.DataFrame({"x": [datetime.date(2024, *day) for day in ((1, 5), (5, 1))]})), "postgres"
    )
    with postgres() as database:
        database.execute(
            "SET DateStyle = 'SQL, DMY'; CREATE TEMPORARY TABLE data AS SELECT DATE '2024-05-01' x"
        )
        assert database.execute(text).fetchall() == [(1,)]


@each_dialect
@pytest.mark.parametrize("stored", [45361, 1710028800000, "14:30", "2024-02-30", "01/05/2024", "25-12-21"])
def test_what_may_be_no_date_is_an_error(stored, dialect, query, request):
    text = query(copier(pl.DataFrame({"x": [datetime.date(2024, 3, day) for day in (1, 20)]})), dialect)
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.DataError)):
        run_sql(dialect, text, pl.DataFrame({"x": [stored]}), request, types={"x": "TEXT"})
