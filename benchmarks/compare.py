"""The model that `compare` saves, and its estimate."""

import datetime
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import nearkin as nk
from benchmarks.accuracy_files import accuracy_files
from benchmarks.boosting import CHOSEN_ON, catboost_defaults
from benchmarks.harness import THREADS, data_file, geometric_mean, show, target
from benchmarks.medium import MEDIUM, medium


def timed_comparison(X, y, **options):
    start = time.perf_counter()
    return nk.compare(X, y, n_jobs=THREADS, **options), time.perf_counter() - start


def flaml_loss(split, metric, seconds):
    """Its seconds, which may pass the budget, and its loss."""
    import flaml

    X, X_test = (frame.to_pandas() for frame in (split.X, split.X_test))
    model, start = flaml.AutoML(), time.perf_counter()
    model.fit(
        X, split.y, task=split.task, metric=metric, time_budget=seconds, n_jobs=THREADS, verbose=0, seed=0
    )
    return time.perf_counter() - start, split.loss(model, X_test)


def race_table(name):
    split = medium(name)
    metric = "rmse" if split.task == "regression" else "log_loss"
    result, seconds = timed_comparison(split.X, split.y, task=split.task, metric=metric)
    loss, peers = (
        split.loss(result.best_estimator_),
        [catboost_defaults(split), flaml_loss(split, metric, seconds)],
    )
    shares = [loss / peers[0][1], loss / peers[1][1], loss / result.score]
    note = "{}, loss {:.5g}: {:.3f} of CatBoost's, {:.3f} of FLAML's, {:.3f} of the estimate"
    times = {"nearkin": seconds, "CatBoost": peers[0][0], "FLAML": peers[1][0]}
    show(name, times, note.format(result.winner, loss, *shares))
    return *shares, seconds, peers[0][0]


def compare_medium():
    """the saved model on the medium tables, against default CatBoost and against FLAML in the same time"""
    nk.prepare()
    results = {name: race_table(name) for name in MEDIUM}
    others = [name for name in MEDIUM if name not in CHOSEN_ON]
    for title, names in (("chosen on", CHOSEN_ON), ("the other ten", others), ("all", MEDIUM)):
        of_catboost, of_flaml, of_estimate, seconds, peer_seconds = zip(*(results[name] for name in names))
        target(f"{title}: loss over CatBoost's", geometric_mean(of_catboost), most=0.97)
        target(f"{title}: loss over FLAML's", geometric_mean(of_flaml), most=1)
        target(f"{title}: times CatBoost's seconds", sum(seconds) / sum(peer_seconds), most=3)
        ratio = geometric_mean(of_estimate)
        target(f"{title}: loss is {ratio:.3f} of the estimate; distance from 1", abs(ratio - 1), most=0.02)


def compare_shuffled():
    """the estimate for two equal classes whose labels are shuffled, on phoneme's columns"""
    X, _ = nk.read(data_file("medium/phoneme.csv.gz"))
    for rows, runs in ((60, 100), (5000, 4)):
        randoms = [np.random.default_rng(seed) for seed in range(runs)]
        results = [
            nk.compare(X[each.permutation(len(X))[:rows]], each.permutation(rows) % 2, n_jobs=THREADS)
            for each in randoms
        ]
        scores, tops = 100 * np.array([[each.score, each.ranking[0].score] for each in results]).T
        print(f"  {rows:,} rows, {runs} runs: estimate {scores.mean():.1f}%, first row {tops.mean():.1f}%")
        noise = max(scores.std(ddof=1), 50 / np.sqrt(rows)) / np.sqrt(runs)
        target("standard errors from 50%", abs(scores.mean() - 50) / noise, most=2)
        target(
            "share of runs that beat the baseline", np.mean([e.beats_baseline for e in results]), most=0.05
        )


def compare_accuracy():
    """the model that compare picks from the training rows, on the ten files and folds of the peers"""
    figures = []
    for file in accuracy_files():
        right = sum(
            np.sum(nk.train("best", file.X[train], file.y[train]).predict(file.X[test]) == file.y[test])
            for folds in file.folds.values()
            for train, test in folds
        )
        figures.append(100 * right / (len(file.y) * len(file.folds)))
        best = max(file.peers, key=lambda peer: file.peers[peer][0])
        print(
            f"  {file.name:<22} nearkin {figures[-1]:.2f}% | best peer, {best}, {file.peers[best][0]:.2f}%",
            flush=True,
        )
    target("mean accuracy", np.mean(figures), least=87)


def compare():
    """all learners, warm, on credit-g and adult"""
    X, y = nk.read(data_file("arff/credit-g.arff"))
    timed_comparison(X[:100], y[:100])
    target("seconds on credit-g", timed_comparison(X, y)[1], most=15)
    costs = [timed_comparison(X, y, costs={("bad", "good"): 5}, seed=seed)[0].score for seed in range(5)]
    target(
        f"cost on credit-g at 5 to 1, the mean of {np.round(costs, 3).tolist()}", np.mean(costs), most=0.54
    )
    X, y = nk.read(data_file("tables/adult.csv.gz"))
    result, seconds = timed_comparison(X[:32_561], y[:32_561])
    target("seconds on adult", seconds, most=300)
    accuracy = result.best_estimator_.score(X[32_561:], y[32_561:])
    target(f"test accuracy of its winner, {result.winner}", 100 * accuracy, least=85.5)


def compare_columns():
    """text beside two idle columns, and a weekly and daily pattern in one column of dates"""
    random = np.random.default_rng(0)
    X, y = nk.read(data_file("strings/sms-spam.csv"))
    X = X.with_columns(number=random.normal(size=len(y)), category=random.choice(list("abc"), len(y)))
    result, seconds = timed_comparison(X[:4000], y[:4000])
    accuracy = 100 * result.best_estimator_.score(X[4000:], y[4000:])
    target(f"messages: test accuracy of {result.winner}, in {seconds:.0f} s", accuracy, least=97)
    hours = random.permutation(20 * 7 * 24)
    X = pl.DataFrame(
        {"when": [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=int(h)) for h in hours]}
    )
    # Two rush hours on working days, and one gentle peak at weekends.
    peaks = [np.exp(-(((hours % 24 - hour) / width) ** 2)) for hour, width in ((8, 1.5), (17, 2), (14, 4))]
    y = np.where(hours // 24 % 7 < 5, 80 * peaks[0] + 100 * peaks[1], 60 * peaks[2]) + random.normal(
        0, 10, len(hours)
    )
    result, _ = timed_comparison(X[:2500], y[:2500])
    error = np.sqrt(np.mean((result.best_estimator_.predict(X[2500:]) - y[2500:]) ** 2))
    target(
        f"dates: test RMSE of {result.winner} over the noise (the mean has {y.std() / 10:.1f})",
        error / 10,
        most=1.1,
    )


def compare_budget():
    """the command with --budget 40 on the flights, against default LightGBM"""
    import lightgbm

    nk.prepare()
    split = medium("flights")
    X, X_test = (frame.to_pandas() for frame in (split.X, split.X_test))
    peer = lightgbm.LGBMClassifier(n_jobs=THREADS, verbose=-1).fit(X, split.y).predict_proba(X_test)[:, 1]
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "flights.csv"), Path(folder, "model.nk")
        split.X.with_columns(late=np.array(["no", "yes"])[split.y]).write_csv(data)
        for metric in ("accuracy", "auc"):
            command = [
                sys.executable,
                "-m",
                "nearkin",
                "compare",
                data,
                "--budget",
                "40",
                "-o",
                model,
                "--json",
            ]
            start = time.perf_counter()
            output = subprocess.run([*command, "--metric", metric], check=True, capture_output=True).stdout
            target(f"by {metric}: seconds", time.perf_counter() - start, most=44)
            result, areas = json.loads(output), [nk.load(model).predict_proba(split.X_test)[:, 1], peer]
            own, theirs = (roc_auc_score(split.y_test, each) for each in areas)
            print(f"  {result['winner']}, AUC {own:.4f}; LightGBM {theirs:.4f}. {result['effort']}")
            target(f"by {metric}: AUC less LightGBM's", own - theirs, least=-0.005)


BENCHMARKS = {
    "compare": compare,
    "compare-medium": compare_medium,
    "compare-shuffled": compare_shuffled,
    "compare-accuracy": compare_accuracy,
    "compare-columns": compare_columns,
    "compare-budget": compare_budget,
}
