"""How each learner's time and memory grow with the rows."""

import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import nearkin as nk
from benchmarks.harness import THREADS, in_new_process, megabytes, target

ROWS, QUERIES = 16_000, 4_000

# The time that the method needs for ten times the rows. An SVM meets each row with each support vector;
# trees deepen. Rule lists lengthen too, but search a sample of the rows.
LEARNERS = {
    "knn": (lambda: nk.KNeighborsClassifier(scale="range"), 10),
    "tree": (lambda: nk.learner("tree"), 15),
    "regression tree": (lambda: nk.learner("tree", "regression"), 15),
    "rules": (nk.RuleClassifier, 10),
    "boosting": (lambda: nk.learner("boosting"), 10),
    "forest": (lambda: nk.learner("forest"), 15),
    "bayes": (nk.NaiveBayes, 10),
    "version space": (nk.VersionSpace, 10),
    "logistic": (lambda: nk.learner("logistic"), 10),
    "linear": (nk.LinearRegression, 10),
    "ridge": (nk.Ridge, 10),
    "lasso": (lambda: nk.Lasso(0.001), 10),
    "svm": (lambda: nk.learner("svm", landmarks=None), 100),
    "svr": (lambda: nk.learner("svm", "regression", landmarks=None), 100),
    "svm on landmarks": (lambda: nk.learner("svm", landmarks=4000), 10),
    "svr on landmarks": (lambda: nk.learner("svm", "regression", landmarks=4000), 10),
    "kernel": (lambda: nk.learner("kernel"), 10),
}


def generated(rows):
    """14 numbers, one with gaps, and 2 categories; a noisy number to predict."""
    random = np.random.default_rng(0)
    numbers, codes = random.normal(size=(14, rows)), random.integers(6, size=(2, rows))
    y = numbers[0] * numbers[1] + numbers[2] + (codes[0] < 2) + random.normal(0, 0.3, rows)
    numbers[13, random.random(rows) < 0.05] = np.nan
    columns = {f"x{j}": values for j, values in enumerate(numbers)}
    return pl.DataFrame(
        columns | {f"c{j}": np.array([*"abcdef"])[values] for j, values in enumerate(codes)}
    ), y


def fit_and_predict(name, rows):
    warnings.simplefilter("ignore", nk.NearkinWarning)
    X, y = generated(rows + QUERIES)
    model = LEARNERS[name][0]()
    model.set_params(**{key: THREADS for key in model.get_params() if key == "n_jobs"})
    y = y > 0 if model.__sklearn_tags__().estimator_type == "classifier" else y
    model.fit(X[:3_000], y[:3_000]).predict(X[:500])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.perf_counter()
    model.fit(X[:rows], y[:rows]).predict(X[rows:])
    print(time.perf_counter() - start, megabytes("VmHWM") - before)


def scale():
    """fit on 16,000 generated rows and on ten times as many, and predict 4,000, each in a new process"""
    for name, (_, needed) in LEARNERS.items():
        small, large = (in_new_process(fit_and_predict, name, rows) for rows in (ROWS, 10 * ROWS))
        print(f"  {name:<22} {small[0]:.2f} s, {small[1]:.0f} MB | {large[0]:.2f} s, {large[1]:.0f} MB")
        # Twice what the method needs, since the larger data no longer fits the processor's cache.
        target(f"{name}: growth in time", large[0] / small[0], most=2 * needed)


BENCHMARKS = {"scale": scale}
