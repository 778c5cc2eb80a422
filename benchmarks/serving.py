"""A model in use: one row at a time, and as an export."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import nearkin as nk
from benchmarks.harness import BASELINE, agree, baseline_environment, data_file, race, target
from benchmarks.medium import REGRESSION

TABLES = ("churn", "bank_marketing", "online_shoppers")
ROWS, TREES, LEAVES = 300, 500, 31


def split(name):
    X, y = nk.read(data_file(f"medium/{name}.csv.gz"))
    count = len(y) * 3 // 4
    return X[:count], y[:count], X[count:], y[count:]


def one_by_one(predict, rows):
    return lambda: np.concatenate([predict(row) for row in rows])


def pipeline(X, learner):
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    is_number = np.array([column.dtype.is_numeric() for column in X])
    numbers = make_pipeline(SimpleImputer(), StandardScaler()) if hasattr(learner, "C") else "passthrough"
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((numbers, is_number), (categories, ~is_number)), learner)


def one_row():
    """probabilities for one row at a time: nearkin from a dict, and the peer from an array"""
    import lightgbm
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    for name in TABLES:
        X, y, new, truth = split(name)
        both, truth = pl.concat([X, new[:ROWS]]), truth[:ROWS]
        records, cells = new[:ROWS].to_dicts(), np.array(both.rows(), object)
        codes = both.with_columns((~pl.selectors.numeric()).cast(pl.String).rank("dense"))
        codes = codes.cast(pl.Float64).to_numpy(order="c")
        booster = lightgbm.LGBMClassifier(n_estimators=TREES, num_leaves=LEAVES, n_jobs=1, verbose=-1)
        pairs = {
            "tree": (nk.DecisionTreeClassifier(), pipeline(X, DecisionTreeClassifier()), cells),
            "logistic": (nk.learner("logistic"), pipeline(X, LogisticRegression(max_iter=1000)), cells),
            "boosting": (
                nk.learner("boosting", n_estimators=TREES, max_leaf_nodes=LEAVES, early_stopping=False),
                booster,
                codes,
            ),
        }
        for work, (model, peer, array) in pairs.items():
            model.fit(X, y)
            peer.fit(array[: len(X)], y)
            arrays = array[len(X) :, None]
            runs = {"nearkin": one_by_one(model.predict_proba, records)}
            if peer is booster:
                runs["LightGBM's Booster"] = one_by_one(booster.booster_.predict, arrays)
            runs["LGBMClassifier" if peer is booster else "scikit-learn"] = one_by_one(
                peer.predict_proba, arrays
            )
            times, answers = race(runs)
            ours, *_, theirs = answers.values()
            agree(
                f"{work} on {name} as from a frame",
                np.allclose(ours, model.predict_proba(new[:ROWS]), 0, 1e-12),
            )
            own, other = (np.mean(model.classes_[each.argmax(axis=1)] == truth) for each in (ours, theirs))
            agree(f"{work} on {name} is about as accurate", own > other - 0.04)
            listed = " | ".join(f"{who} {seconds / ROWS * 1e6:.0f} µs" for who, seconds in times.items())
            print(f"  {name}, {work}: {listed}  [accuracy {own:.3f} and {other:.3f}]")
            seconds, *others = times.values()
            target("times the faster peer", min(others) / seconds, least=3)


def from_pandas(name, learner, path):
    """Saves the seconds for a row, and the probabilities."""
    warnings.simplefilter("ignore")
    X, y, new, _ = split(name)
    model, frame = nk.learner(learner).fit(X, y), new[:100].to_pandas()
    times, answers = race({"rows": one_by_one(model.predict_proba, [frame.iloc[[i]] for i in range(100)])}, 3)
    np.savez(path, seconds=times["rows"] / 100, answers=answers["rows"])


def one_row_of_pandas():
    """the same from a one-row frame of pandas, against the first release"""
    with tempfile.TemporaryDirectory() as folder, baseline_environment() as earlier:
        for name in TABLES[:2]:
            for learner in ("tree", "logistic"):
                found, path = [], f"{folder}/found.npz"
                for environment in ({}, earlier):
                    call = f"from benchmarks.serving import *; from_pandas({name!r}, {learner!r}, {path!r})"
                    subprocess.run([sys.executable, "-c", call], check=True, env=os.environ | environment)
                    found.append(dict(np.load(path)))
                ours, theirs = found
                same = np.mean(ours["answers"].argmax(axis=1) == theirs["answers"].argmax(axis=1))
                agree(f"{learner} on {name} gives the same classes", same == 1)
                now, before = (f"{each['seconds'] * 1e3:.2f} ms" for each in found)
                print(f"  {name}, {learner}: {now} | {BASELINE} {before}")
                target("times as fast", theirs["seconds"] / ours["seconds"], least=5)


def in_onnx(path, rows):
    import onnxruntime

    cells = rows.with_columns(
        pl.selectors.numeric().cast(pl.Float64),
        pl.selectors.temporal().dt.epoch("us") / 1e6,
        (~pl.selectors.numeric() & ~pl.selectors.temporal()).cast(pl.String).fill_null(""),
    )
    session = onnxruntime.InferenceSession(path)
    return np.column_stack(
        [
            each.astype(object)
            for each in session.run(None, {i.name: cells[i.name].to_numpy() for i in session.get_inputs()})
        ]
    )


def in_sqlite(path, rows):
    database, names = sqlite3.connect(":memory:"), ", ".join(f'"{name}"' for name in rows.columns)
    database.execute(f"CREATE TABLE data ({names})")
    cells = rows.with_columns(pl.selectors.temporal().cast(pl.String)).rows()
    database.executemany(f"INSERT INTO data VALUES ({', '.join('?' * rows.width)})", cells)
    return np.array(database.execute(path.read_text("utf-8")).fetchall(), object)


def exports():
    """each named learner's export on 500 training and 1,000 test rows, against the model's own answers"""
    with tempfile.TemporaryDirectory() as folder:
        for learner in ("tree", "linear", "boosting", "forest", "knn", "svm", "kernel"):
            found = {}
            for name in ("churn", "hpc_jobs", "sick", "ames", "concrete"):
                (X, y, new, _), task = split(name), "regression" if name in REGRESSION else "classification"
                own = "logistic" if (learner, task) == ("linear", "classification") else learner
                model, rows = nk.learner(own, task).fit(X, y), pl.concat([X[:500], new[:1000]])
                for suffix, run in [("onnx", in_onnx), ("sql", in_sqlite)][
                    : 1 + (learner in ("tree", "linear", "boosting"))
                ]:
                    path, start = Path(folder, f"model.{suffix}"), time.perf_counter()
                    nk.export(model, path, dialect="sqlite" if suffix == "sql" else None)
                    seconds, answers = time.perf_counter() - start, run(path, rows)
                    if task == "regression":
                        differences = answers[:, 0] / model.predict(rows) - 1
                    else:
                        agree(f"{own} on {name} in {suffix}", (answers[:, 0] == model.predict(rows)).all())
                        differences = (
                            answers[:, 1:] - model.predict_proba(rows) if answers.shape[1] > 1 else 0
                        )
                    found.setdefault(suffix, []).append(
                        (np.abs(differences).max(), seconds, path.stat().st_size / 1e6)
                    )
            for suffix, figures in found.items():
                difference, seconds, size = np.max(figures, axis=0)
                print(
                    f"  {learner} as {suffix}: up to {seconds:.1f} s, {size:.2f} MB, off by {difference:.0e}"
                )
                agree(f"{learner}'s numbers in {suffix}", difference <= 1e-6)


BENCHMARKS = {"one-row": one_row, "one-row-pandas": one_row_of_pandas, "exports": exports}
