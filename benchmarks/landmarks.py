"""Kernel machines on landmarks."""

import time
from pathlib import Path

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier

import nearkin as nk
from benchmarks.harness import THREADS, agree, in_new_process, megabytes, show, target
from benchmarks.medium import medium

LANDMARKS, QUERIES = 4000, 50_000


def generated(rows, seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, 16))
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + 0.3 * random.standard_normal(rows) > 0


def fit_generated(rows, landmarks):
    """Prints the seconds, the peak megabytes beyond the data, and the accuracy on new rows."""
    (X, y), model = generated(rows, 0), nk.SVC(landmarks=landmarks, n_jobs=THREADS)
    model.fit(X[:5000], y[:5000])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = megabytes("VmRSS"), time.perf_counter()
    model.fit(X, y)
    print(time.perf_counter() - start, megabytes("VmHWM") - before, 100 * model.score(*generated(QUERIES, 1)))


def landmarks_large():
    """an SVM on 4,000 landmarks among 1,000,000 x 16 generated rows, and an exact one on a tenth of them"""
    nk.prepare()
    runs = [(100_000, None), (100_000, LANDMARKS), (1_000_000, LANDMARKS)]
    exact, tenth, whole = results = [in_new_process(fit_generated, *run) for run in runs]
    for (rows, landmarks), (seconds, memory, accuracy) in zip(runs, results):
        print(f"  {rows:,} rows, landmarks={landmarks}: {seconds:.1f} s, {memory:.0f} MB, {accuracy:.2f}%")
    target("megabytes beyond the data", whole[1], most=2000)
    target("points behind the exact fit", exact[2] - whole[2], most=1)
    target("growth in time for ten times the rows", whole[0] / tenth[0], most=13)


def timed(run, *arguments):
    start = time.perf_counter()
    answer = run(*arguments)
    return time.perf_counter() - start, answer


def landmarks_flights():
    """4,000 landmarks on flights, against Nystroem in single precision and a linear solver; each runs once"""
    nk.prepare()
    split = medium("flights")
    X, X_test = split.as_codes()
    means, spreads = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
    X, X_test = (np.nan_to_num((each - means) / np.where(spreads > 0, spreads, 1)) for each in (X, X_test))
    gamma, results = 1 / (X.shape[1] * X.var()), {}

    # At its minimum for C = 1, the SVM is less accurate than the peers, which stop early. It is shown too.
    for name, cost in (("SVC, C = 1", 1), ("SVC", 10)):
        seconds, model = timed(nk.SVC(C=cost, landmarks=LANDMARKS, n_jobs=THREADS).fit, X, split.y)
        results[name] = seconds, 100 * model.score(X_test, split.y_test)
    ridge = nk.KernelRidge(kernel="rbf", gamma=gamma, landmarks=LANDMARKS, n_jobs=THREADS)
    seconds, model = timed(ridge.fit, X, split.y - split.y.mean())
    results["KernelRidge"] = (
        seconds,
        100 * np.mean((model.predict(X_test) + split.y.mean() > 0.5) == split.y_test),
    )

    mapping = Nystroem(gamma=gamma, n_components=LANDMARKS, random_state=0)
    mapping_seconds, features = timed(mapping.fit_transform, X.astype(np.float32))
    test_features = mapping.transform(X_test.astype(np.float32))
    # LinearSVC would copy the billion features into 16 GB of its own.
    solvers = {
        "SGD, hinge loss": SGDClassifier(alpha=1 / len(X), random_state=0),
        "logistic": LogisticRegression(),
        "ridge": RidgeClassifier(),
    }
    for name, solver in solvers.items():
        seconds, model = timed(solver.fit, features, split.y)
        results[name] = mapping_seconds + seconds, 100 * model.score(test_features, split.y_test)
    for name, (seconds, accuracy) in results.items():
        print(f"  {name:<22} {seconds:.1f} s, {accuracy:.2f}%")

    # The standard error of an accuracy on these test rows is 0.14 points.
    for ours, theirs in (("SVC", "SGD, hinge loss"), ("KernelRidge", "ridge")):
        agree(f"flights: {ours} is as accurate as {theirs}", results[ours][1] >= results[theirs][1] - 0.3)
        show(ours, {"nearkin": results[ours][0], f"Nystroem and {theirs}": results[theirs][0]})
    fastest = min(results[name][0] for name in solvers)
    target("SVC against the fastest solver, times as fast", fastest / results["SVC"][0], least=3)


BENCHMARKS = {"landmarks-large": landmarks_large, "landmarks-flights": landmarks_flights}
