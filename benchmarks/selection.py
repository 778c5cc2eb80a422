"""Tuning and comparing."""

import time

import numpy as np
from sklearn import model_selection, neighbors, svm, tree

import nearkin as nk
from benchmarks.accuracy_files import accuracy_files
from benchmarks.harness import THREADS, agree, data_file, race, show, table, target

# Each learner: ours, theirs, the grid, the target, and how far the mean scores may differ. Spambase repeats
# rows, and the libraries break tied votes and tied splits differently.
GRIDS = {
    "k-NN": (
        nk.KNeighborsClassifier(),
        neighbors.KNeighborsClassifier(),
        {"n_neighbors": list(range(1, 60, 2)), "weights": ["uniform", "distance"]},
        50,
        0.005,
    ),
    "tree": (
        nk.DecisionTreeClassifier(),
        tree.DecisionTreeClassifier(random_state=0),
        {"ccp_alpha": np.geomspace(1e-5, 1e-1, 30).tolist()},
        30,
        0.01,
    ),
    "SVM": (
        nk.SVC(),
        svm.SVC(),
        {"C": [0.1, 1, 10, 100, 1000], "gamma": [1e-4, 1e-3, 1e-2, 0.1, 1]},
        10,
        0.002,
    ),
}


def race_grid(name, X, y):
    ours, theirs, grid, least, slack = GRIDS[name]
    options = {"cv": model_selection.StratifiedKFold(5, shuffle=True, random_state=0), "n_jobs": THREADS}
    times, searches = race(
        {
            "nearkin": lambda: nk.GridSearchCV(ours, grid, **options).fit(X, y),
            "scikit-learn": lambda: model_selection.GridSearchCV(theirs, grid, **options).fit(X, y),
        }
    )
    gap = np.abs(np.subtract(*(search.cv_results_["mean_test_score"] for search in searches.values()))).max()
    agree(f"{name}: scores differ by {gap:.4f}", gap <= slack)
    show(name, times, f"scores differ by at most {gap:.4f}")
    target(f"{name} against scikit-learn", times["scikit-learn"] / times["nearkin"], least=least)


def grids():
    """5-fold grid searches on spambase, with the refit: 60 k-NN, 30 tree and 25 SVM candidates"""
    X, y, _, _ = table("spambase")
    for name in GRIDS:
        race_grid(name, X, y)


def timed_comparison(X, y, **options):
    start = time.perf_counter()
    return nk.compare(X, y, n_jobs=THREADS, **options), time.perf_counter() - start


def compare():
    """nested comparison of all learners, warm"""
    X, y = nk.read(data_file("arff/credit-g.arff"))
    timed_comparison(X[:100], y[:100])
    target("seconds on credit-g", timed_comparison(X, y)[1], most=15)
    result, seconds = timed_comparison(X, y, costs={("bad", "good"): 5, ("good", "bad"): 1})
    target(f"cost on credit-g at 5 to 1, in {seconds:.1f} s", result.score, most=0.55)
    X, y = nk.read(data_file("tables/adult.csv.gz"))
    result, seconds = timed_comparison(X[:32_561], y[:32_561])
    target("seconds on adult", seconds, most=300)
    accuracy = result.best_estimator_.score(X[32_561:], y[32_561:])
    target(f"test accuracy of its winner, {result.winner}", 100 * accuracy, least=85.5)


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
    target("mean accuracy", np.mean(figures), least=86.5)


BENCHMARKS = {"grids": grids, "compare": compare, "compare-accuracy": compare_accuracy}
