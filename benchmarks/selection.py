"""Tuning."""

import numpy as np
from sklearn import model_selection, neighbors, svm, tree

import nearkin as nk
from benchmarks.harness import THREADS, agree, race, show, table, target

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


BENCHMARKS = {"grids": grids}
