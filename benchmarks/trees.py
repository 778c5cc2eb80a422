"""Decision trees."""

import numpy as np
from sklearn import tree as sk
from sklearn.datasets import make_classification

import nearkin as nk
from benchmarks.accuracy_files import accuracy_files, cross_validated
from benchmarks.harness import (
    ONE_THREAD,
    THREADS,
    agree,
    geometric_mean,
    on_one_thread,
    race,
    show,
    table,
    target,
)

READABLE = {
    "criterion": "gain_ratio",
    "categorical_split": "multiway",
    "min_samples_leaf": 2,
    "pruning": "pessimistic",
}


def continuous(rows=100_000):
    X, y = make_classification(rows + rows // 5, 20, n_informative=10, random_state=0)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def race_full_trees(name, X, y, X_test, y_test):
    times, models = race(
        {
            "nearkin": lambda: nk.DecisionTreeClassifier(n_jobs=THREADS).fit(X, y),
            "scikit-learn": lambda: sk.DecisionTreeClassifier(random_state=0).fit(X, y),
            ONE_THREAD: on_one_thread(lambda: nk.DecisionTreeClassifier(n_jobs=1).fit(X, y)),
        }
    )
    agree(
        f"{name}: one thread", np.array_equal(*(models[key].apply(X_test) for key in ("nearkin", ONE_THREAD)))
    )
    del models[ONE_THREAD]
    ours, theirs = (model.predict(X_test) == y_test for model in models.values())
    # Tied splits are broken differently, so the test rows may differ, but by no more than chance (McNemar).
    agree(f"{name}: test accuracy", theirs.sum() - ours.sum() <= 2 * np.sqrt(np.sum(ours != theirs)))
    agree(f"{name}: training accuracy", len({model.score(X, y) for model in models.values()}) == 1)
    leaves = " and ".join(f"{model.get_n_leaves():,}" for model in models.values())
    show(name, times, f"accuracy {ours.mean():.2%} and {theirs.mean():.2%}, {leaves} leaves")
    return times["scikit-learn"] / times["nearkin"]


def trees():
    """grow a full tree"""
    ratios = []
    for name in ("letter", "usps", "adult", "continuous"):
        ratios.append(race_full_trees(name, *(continuous() if name == "continuous" else table(name))))
        target(f"{name} against scikit-learn", ratios[-1], least=3)
    target("geometric mean", geometric_mean(ratios), least=5)


def tree_accuracy():
    """the command line's tree on the ten files and folds of the peers"""
    figures = []
    for file in accuracy_files():
        accuracy = cross_validated(lambda: nk.DecisionTreeClassifier(**READABLE), file)
        leaves = nk.DecisionTreeClassifier(**READABLE).fit(file.X, file.y).get_n_leaves()
        figures.append((accuracy, leaves, *file.peers["J48"]))
        print("  {:<22} nearkin {:.2f}%, {} leaves | J48 {:.2f}%, {} leaves".format(file.name, *figures[-1]))
    accuracy, leaves, their_accuracy, their_leaves = np.mean(figures, axis=0)
    target("mean accuracy", accuracy, least=round(their_accuracy, 2))
    target("mean leaves", leaves, most=round(their_leaves, 1))


BENCHMARKS = {"trees": trees, "tree-accuracy": tree_accuracy}
