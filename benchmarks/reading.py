"""Reading files, beside Polars, which only splits and parses them."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import nearkin as nk
from benchmarks.harness import agree, race, show, target

ROWS = 500_000


def tables():
    rng = np.random.default_rng(0)
    numbers = {f"x{j}": rng.normal(size=ROWS).round(4) for j in range(10)}
    classes = {"y": rng.choice(["yes", "no"], ROWS)}
    mixed = {
        "customer_id": np.arange(ROWS),
        "age": rng.integers(18, 90, ROWS),
        "income": pl.Series(rng.lognormal(10, 1, ROWS).round(2)).scatter(np.arange(0, ROWS, 50), None),
        "city": rng.choice(["Bern", "Zürich", "New York", "Oslo"], ROWS),
        "plan": rng.choice(["basic", "plus"], ROWS),
        "joined": np.datetime64("2015-01-01") + rng.integers(0, 3000, ROWS),
        **{name: numbers[name] for name in ("x0", "x1", "x2")},
    }
    notes = pl.Series([f"note {row}, on call {call}" for row, call in enumerate(rng.integers(0, 99, ROWS))])
    yield "numbers", pl.DataFrame(numbers | classes), "necessary"
    yield "mixed", pl.DataFrame(mixed | classes), "necessary"
    yield "mixed, text quoted", pl.DataFrame(mixed | classes), "non_numeric"
    yield "mixed, all quoted", pl.DataFrame(mixed | classes), "always"
    yield "with free text", pl.DataFrame(mixed | {"note": notes} | classes), "necessary"


def read_csv():
    """nk.read of 500,000 rows, which also finds the columns' kinds and parses dates"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame, quote_style in tables():
            frame.write_csv(path, quote_style=quote_style)
            times, answers = race({"nearkin": lambda: nk.read(path), "Polars": lambda: pl.read_csv(path)})
            X, y = answers["nearkin"]
            agree(f"the cells of {name}", X.with_columns(y=y.astype(str)).cast(frame.schema).equals(frame))
            show(name, times)
            target("times Polars' time", times["nearkin"] / times["Polars"], most=4)


def long_line():
    """Refusing a line one byte past the limit of 256 MiB"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_bytes(b"a,b\n" + b"1," * (1 << 27) + b"1\n")
        start, message = time.perf_counter(), ""
        try:
            nk.read(path)
        except nk.NearkinError as error:
            message = str(error)
        agree("the reason is the line's length", "a line of more than 256 MiB" in message)
        target("seconds", time.perf_counter() - start, most=2)


BENCHMARKS = {"read-csv": read_csv, "long-line": long_line}
