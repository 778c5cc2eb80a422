"""An awkward table, and the runtimes that exports are tested in, used as a user would use them."""

import datetime
import functools
import sqlite3
import warnings
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl

import nearkin as nk

SIZE, COLOUR, WHEN = 'size "cm"; --', "colour'); DROP TABLE data; {0} %s ?", "when\n\\"
COLOURS = ["red", "it's", 'say "hi"; --', "back\\", "Grün", "%s ? :x {0}"]
TABLE = 'new "rows"; --'
START = datetime.datetime(1969, 3, 1)


def frame(count, seed):
    random = np.random.default_rng(seed)

    def with_gaps(values):
        return [None if random.random() < 0.08 else value for value in values]

    hours = random.integers(0, 24 * 800, count).tolist()
    return pl.DataFrame(
        {
            # Neighbouring values are the same in single precision.
            SIZE: with_gaps(
                (random.integers(1, 3, count) * 1000 + random.integers(0, 30, count) * 1e-5).tolist()
            ),
            "v1": random.normal(size=count),
            "count": random.integers(0, 4, count),
            COLOUR: with_gaps(random.choice(COLOURS, count).tolist()),
            "zone": [f"z{each}" for each in random.integers(0, min(count // 8, 40), count)],
            WHEN: with_gaps([START + datetime.timedelta(hours=each) for each in hours]),
        }
    )


@functools.cache
def training(target, count=500):
    X, random = frame(count, 0), np.random.default_rng(1)
    when, colour = X[WHEN].fill_null(START).dt, X[COLOUR].fill_null("red")
    parts = [
        X[SIZE].fill_null(4e-4) % 1000 * 8000,
        X["v1"],
        (colour.str.len_chars() + X["zone"].str.len_chars()) % 2 * 2,
        X["zone"].str.slice(1).cast(int) % 3,
        *[when.weekday() > 5, when.month() < 4] * 2,
        when.hour() < 8,
        when.day() < 10,
    ]
    score = sum(part.to_numpy().astype(float) for part in parts) + random.normal(size=count) * 0.4
    if target == "number":
        return X, np.exp(score / 3)
    labels = {"two": ["no", 'it\'s; "yes"'], "three": [7, -1, 20]}[target]
    edges = np.quantile(score, np.arange(1, len(labels)) / len(labels))
    return X, np.array(labels)[np.searchsorted(edges, score)]


def new_rows(training_rows):
    """Training rows, and others with gaps, unseen categories, wild values and values midway between two."""
    rows, random = frame(400, 2), np.random.default_rng(3)
    ordered = np.sort(training_rows["v1"].to_numpy())
    midway = np.append(ordered[1:] / 2 + ordered[:-1] / 2, [50, -1e9])
    changes = {
        SIZE: [(1000 + k // 2 * 1e-5) / 2 + (1000 + (k + 1) // 2 * 1e-5) / 2 for k in range(60)],
        "v1": [*midway.tolist(), *(float(f"{each:.6g}") for each in midway), *[None] * 99],
        "count": [0.5, 1.5, 2.5, None],
        COLOUR: ["unseen", "RED", None],
        "zone": ["unseen", None],
    }
    rows = rows.with_columns(
        pl.Series(
            name,
            [random.choice(values) if random.random() < 0.4 else own for own in rows[name]],
            strict=False,
        )
        for name, values in changes.items()
    )
    return pl.concat([training_rows.head(100), rows], how="vertical_relaxed")


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=nk.NearkinWarning):
        return function(*arguments, **options)


def own_answers(model, rows):
    answers = {"prediction": quietly(model.predict, rows)}
    if hasattr(model, "predict_proba"):
        answers["probabilities"] = quietly(model.predict_proba, rows)
    if hasattr(model, "predict_interval"):
        answers |= zip(("low", "high"), quietly(model.predict_interval, rows).T)
    return answers


def assert_same(found, model, rows, tolerance=1e-9):
    own = own_answers(model, rows)
    assert list(found) == list(own)
    for name, values in own.items():
        if name == "prediction" and hasattr(model, "classes_"):
            assert list(found[name]) == values.tolist()
        else:
            np.testing.assert_allclose(np.array(found[name], float), values, rtol=tolerance, atol=tolerance)


def onnx_inputs(rows):
    inputs = {}
    for column in rows:
        if column.dtype.is_temporal():
            column = column.cast(pl.Datetime("us")).cast(pl.Int64) / 1e6
        is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
        inputs[column.name] = (
            column.cast(pl.Float64) if is_number else column.cast(pl.String).fill_null("")
        ).to_numpy()
    return inputs


def run_onnx(path, rows):
    onnx.checker.check_model(path, full_check=True)
    session, inputs = onnxruntime.InferenceSession(path), onnx_inputs(rows)
    outputs = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
    return dict(zip((each.name for each in session.get_outputs()), outputs))


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_sql(dialect, query, rows, request, table="data", types=None):
    """The query's columns by name."""
    own = {
        column.name: "TIMESTAMP"
        if column.dtype.is_temporal()
        else "FLOAT8"
        if column.dtype.is_numeric()
        else "TEXT"
        for column in rows
    }
    listed = ", ".join(f"{quoted(name)} {kind}" for name, kind in (own | (types or {})).items())
    create, insert = f"CREATE TEMPORARY TABLE {quoted(table)} ({listed})", f"INSERT INTO {quoted(table)}"
    connect = {"sqlite": lambda: sqlite3.connect(":memory:"), "duckdb": duckdb.connect}.get(dialect)
    with closing((connect or request.getfixturevalue("postgres"))()) as database:
        database.execute(create)
        if dialect == "postgres":
            with database.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
                for row in rows.iter_rows():
                    copy.write_row(row)
        elif dialect == "duckdb":
            database.execute(f"{insert} SELECT {', '.join(['UNNEST(?)'] * rows.width)}", [*map(list, rows)])
        else:
            cells = (
                [str(cell) if hasattr(cell, "year") else cell for cell in row] for row in rows.iter_rows()
            )
            database.executemany(f"{insert} VALUES ({', '.join('?' * rows.width)})", cells)
        result = database.execute(query)
        return dict(zip([each[0] for each in result.description], zip(*result.fetchall())))


def sql_answers(columns):
    shares = [values for name, values in columns.items() if name.startswith("p_")]
    others = {name: values for name, values in columns.items() if not name.startswith("p_")}
    return others | ({"probabilities": np.array(shares).T} if shares else {})
