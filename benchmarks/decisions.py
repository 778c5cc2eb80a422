"""Cut-offs, intervals, importance, drift and the scored file."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from scipy.stats import spearmanr
from sklearn.inspection import permutation_importance

import nearkin as nk
from benchmarks.harness import (
    BASELINE,
    THREADS,
    agree,
    baseline_environment,
    data_file,
    geometric_mean,
    race,
    show,
    target,
)
from benchmarks.medium import CLASSIFICATION, MEDIUM, REGRESSION, medium
from nearkin.workflow import _evaluate, _finishing

NEARKIN = (sys.executable, "-m", "nearkin")
# From a small process, since a child starts with its parent's peak memory.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def cutoffs():
    """the recall that a goal of 0.8 reaches on the test rows"""
    for learner in ("boosting", "logistic"):
        reached = {}
        for name in CLASSIFICATION:
            split = medium(name)
            model = nk.train(learner, split.X, split.y, task=split.task, recall=0.8, n_jobs=THREADS)
            reached[name] = nk.check(model, split.X_test, split.y_test).scores["recall"]
        print(f"  {learner}: {', '.join(f'{name} {each:.3f}' for name, each in reached.items())}")
        target("the mean distance from 0.8", np.mean(np.abs(np.array([*reached.values()]) - 0.8)), most=0.03)


def intervals():
    """90% intervals on the test rows, against MAPIE's split intervals around the same learner"""
    from mapie.regression import SplitConformalRegressor

    for learner in ("boosting", "ridge"):
        covered, widths = [], []
        for name in REGRESSION:
            split, estimator = medium(name), nk.learner(learner, "regression")
            low, high = nk.train(estimator, split.X, split.y, interval=0.9).predict_interval(split.X_test).T
            X, X_test, cut = split.X.to_pandas(), split.X_test.to_pandas(), len(split.y) * 3 // 4
            peer = SplitConformalRegressor(estimator.fit(X[:cut], split.y[:cut]), 0.9, prefit=True)
            theirs = peer.conformalize(X[cut:], split.y[cut:]).predict_interval(X_test)[1][:, :, 0].T
            own, other = (
                np.mean((a <= split.y_test) & (split.y_test <= b)) for a, b in ((low, high), theirs)
            )
            covered.append(own)
            widths.append(np.mean(high - low) / np.mean(theirs[1] - theirs[0]))
            print(
                f"  {learner}, {name}: covers {own:.1%} (MAPIE {other:.1%}), at {widths[-1]:.3f} of its width"
            )
        target("mean coverage", np.mean(covered), least=0.88)
        target("mean coverage", np.mean(covered), most=0.92)
        target("width over MAPIE's", geometric_mean(widths), most=1)


def importance():
    """importance against scikit-learn's, on 20 independent columns of which 8 count"""
    random = np.random.default_rng(0)
    X, slopes = random.normal(size=(6000, 20)), np.append(np.arange(8, 0, -1.0), np.zeros(12))
    y = X @ slopes + random.normal(size=6000)
    model = nk.train("boosting", X[:4000], y[:4000])
    times, found = race(
        {
            "nearkin": lambda: [
                *map(nk.importance(model, X[4000:], y[4000:]).columns.get, (f"x{i}" for i in range(20)))
            ],
            "scikit-learn": lambda: (
                permutation_importance(
                    model, X[4000:], y[4000:], n_repeats=7, random_state=0
                ).importances_mean
            ),
        }
    )
    show("7 shuffles of 2,000 rows", times)
    agree("the order of the columns that count", spearmanr(*(each[:8] for each in found.values()))[0] > 0.999)
    target(
        "the largest of the noise, over the least that counts",
        np.abs(found["nearkin"][8:]).max() / found["nearkin"][7],
        most=0.1,
    )


def importance_time():
    """the share of evaluate and of compare that goes into importance"""
    start_up = min(command_seconds("describe", "sample:iris")[0] for _ in range(3))
    for name in ("churn", "ames", "bank_marketing"):
        split, shares = medium(name), {}
        linear = "ridge" if split.task == "regression" else "logistic"
        for learner in (linear, "tree", "knn", "forest", "boosting"):

            def run(learner=learner, split=split):
                return nk.evaluate(learner, split.X, split.y, task=split.task)

            def without(run=run):
                with mock.patch.object(_evaluate, "plan_importance", return_value=None):
                    return run()

            times, found = race({"with": run, "without": without}, repeats=3, patience=4)
            extra, ranking = times["with"] - times["without"], found["with"].importance
            shares[learner] = extra / (times["with"] + start_up)
            rows = f"{ranking.n_rows:,} rows" if ranking else "left out"
            print(f"  evaluate {learner} on {name}: {extra:.2f} of {times['with']:.2f} s ({rows})")
        target("the largest share of the command", max(shares.values()), most=0.2)
        spent = []

        def timed(*arguments, own=_finishing._importance, spent=spent):
            start, ranking = time.perf_counter(), own(*arguments)
            spent.append(time.perf_counter() - start)
            return ranking

        with mock.patch.object(_finishing, "_importance", timed):
            start, result = time.perf_counter(), nk.compare(split.X, split.y, task=split.task)
        label = f"compare on {name} ({result.winner}, {result.importance.n_rows:,} rows): its share"
        target(label, sum(spent) / (time.perf_counter() - start), most=0.2)


def planted_changes(X):
    """For each kind of change, the column and the changed rows."""
    numbers = [each for each in X if each.dtype == pl.Float64 and each.n_unique() > 20]
    if numbers:
        yield "unit", numbers[0].name, X.with_columns(numbers[0] * 60)
        yield "unit", numbers[-1].name, X.with_columns(numbers[-1] / 1000)
    yield "emptied", X.columns[1], X.with_columns(X[:, 1].clear(len(X)))
    for column in [each for each in X if each.dtype == pl.Enum][:1]:
        renamed = [f"new {row % 7}" if row % 3 == 0 else cell for row, cell in enumerate(column)]
        yield "categories", column.name, X.with_columns(pl.Series(column.name, renamed))


def drift():
    """check on each medium table's own test rows, and on those rows with one column changed"""
    quiet, found = 0, {}
    for name in MEDIUM:
        split = medium(name)
        model = nk.train("tree", split.X, split.y, task=split.task)
        drifted = nk.check(model, split.X_test).drifted
        quiet += not drifted
        if drifted:
            print(f"  {name}: flags {drifted}")
        for kind, column, X in planted_changes(split.X_test):
            found.setdefault(kind, []).append(nk.check(model, X).drifted == [column])
            if not found[kind][-1]:
                print(f"  {name}: misses {kind} in {column}")
    target("tables without a flag", quiet, least=19)
    for kind, results in found.items():
        target(
            f"of {len(results)} planted changes ({kind}), the share found alone", np.mean(results), least=1
        )


def command_seconds(*arguments, **environment):
    """And its peak memory in megabytes."""
    command = [sys.executable, "-c", MEASURE, *NEARKIN, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, check=True, capture_output=True, text=True)
    return [float(word) for word in done.stdout.split()]


def write_many_rows(source, path):
    frame, count = pl.read_csv(source, infer_schema=False), 2_000_000
    ids = pl.Series("id", np.arange(count)).cast(pl.String).str.zfill(8)
    frame[np.random.default_rng(0).integers(len(frame), size=count)].insert_column(0, ids).write_csv(path)


def scored_file():
    """predict --keep all on 2,000,000 rows, against predict without it in the first release"""
    with tempfile.TemporaryDirectory() as name, baseline_environment() as earlier:
        folder, results = Path(name), {}
        for table in ("churn", "bank_marketing"):
            source, many = data_file(f"medium/{table}.csv.gz"), folder / f"{table}.csv"
            write_many_rows(source, many)
            command_seconds("train", source, "--learner", "logistic", "-o", folder / "model.nk", **earlier)
            runs = {"nearkin": (["--keep", "all"], {}), BASELINE: ([], earlier)}
            for rows in (source, many, many):
                for who, (options, environment) in runs.items():
                    output = folder / f"{table}-{who}.csv"
                    found = command_seconds(
                        "predict", folder / "model.nk", rows, *options, "-o", output, **environment
                    )
                    results.setdefault((table, who), []).append(found)
            times = {who: min(results[table, who][1:])[0] for who in runs}
            show(table, times)
            target("times the rows a second", times[BASELINE] / times["nearkin"], least=3)
            target("megabytes", max(each[1] for each in results[table, "nearkin"]), most=600)
        for table in ("churn", "bank_marketing"):
            given, own, other = (
                pl.read_csv(folder / f"{table}{end}.csv", infer_schema=False)
                for end in ("", "-nearkin", f"-{BASELINE}")
            )
            agree(f"{table}: the copies", own[:, : given.width].equals(given))
            agree(f"{table}: the predictions", own["prediction"].equals(other["prediction"]))


BENCHMARKS = {
    "scored-file": scored_file,
    "cutoffs": cutoffs,
    "intervals": intervals,
    "importance": importance,
    "importance-time": importance_time,
    "drift": drift,
}
