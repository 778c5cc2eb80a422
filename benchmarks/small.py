"""Small tables, on which Python takes more time than arithmetic."""

import json
import os
import subprocess
import sys
import timeit

import numpy as np
from sklearn import dummy, ensemble, kernel_ridge, linear_model, naive_bayes, neighbors, svm, tree
from sklearn.datasets import load_wine

import nearkin as nk
from benchmarks.harness import BASELINE, agree, baseline_environment, race, show, target

# Answers each line of input with one comparison, so that two versions can take turns while both stay warm.
COMPARER = """
import json, sys
import nearkin as nk
X, y = nk.read("sample:wine")
for _ in sys.stdin:
    result = nk.compare(X, y, learners=["knn", "tree", "rules", "logistic", "svm"])
    scores = {e.learner: e.score for e in result.ranking if e.learner != "blend"}
    print(json.dumps(scores), flush=True)
"""

# Each learner with its peer, and how far their predictions for the training rows may differ: as a share of
# the rows for a classifier, and as a share of the target's spread for a regressor.
CLASSIFIERS = [
    (nk.BaselineClassifier, dummy.DummyClassifier, 0),
    (nk.KNeighborsClassifier, neighbors.KNeighborsClassifier, 0.1),  # tied votes go to the nearer class
    (nk.DecisionTreeClassifier, tree.DecisionTreeClassifier, 0),
    (nk.RuleClassifier, tree.DecisionTreeClassifier, 0.1),  # scikit-learn has no rule lists
    (nk.LogisticRegression, linear_model.LogisticRegression, 0.05),  # the peer stops before it converges
    (nk.SVC, svm.SVC, 0),
    (nk.NaiveBayes, naive_bayes.GaussianNB, 0.01),
    (nk.RandomForestClassifier, ensemble.RandomForestClassifier, 0.01),
    (nk.BoostedTreesClassifier, ensemble.HistGradientBoostingClassifier, 0.02),
]
REGRESSORS = [
    (nk.BaselineRegressor, dummy.DummyRegressor, 1e-9),
    (nk.KNeighborsRegressor, neighbors.KNeighborsRegressor, 1e-9),
    (nk.DecisionTreeRegressor, tree.DecisionTreeRegressor, 1e-9),
    (nk.LinearRegression, linear_model.LinearRegression, 1e-6),
    (nk.Ridge, linear_model.Ridge, 1e-6),
    (nk.Lasso, linear_model.Lasso, 1e-3),
    (nk.SVR, svm.SVR, 1e-2),
    (nk.KernelRidge, kernel_ridge.KernelRidge, 1e-6),
    (nk.RandomForestRegressor, ensemble.RandomForestRegressor, 0.1),
    (nk.BoostedTreesRegressor, ensemble.HistGradientBoostingRegressor, 0.4),  # the peer fits the noise too
]


def comparer(environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", COMPARER], env=os.environ | environment, **pipes)


def ask(process):
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def small_compare():
    """compare five learners on wine, warm and in process"""
    with baseline_environment() as environment, comparer({}) as ours, comparer(environment) as theirs:
        times, answers = race({"nearkin": lambda: ask(ours), BASELINE: lambda: ask(theirs)}, patience=30)
    # The earlier version has nested folds, so a learner may get a few other rows of the 178 wrong.
    ours, theirs = answers["nearkin"], answers[BASELINE]
    agree("wine: the learners' scores", all(abs(ours[name] - theirs[name]) < 0.02 for name in theirs))
    show("wine", times)
    target(f"share of the time at {BASELINE}", times["nearkin"] / times[BASELINE], most=0.333)


def race_calls(work, ours, theirs):
    """The best of nine turns, each of about 20 ms."""
    calls = {run: int(0.02 / timeit.timeit(run, number=1)) + 1 for run in (ours, theirs)}
    turns = [[timeit.timeit(run, number=count) / count for run, count in calls.items()] for _ in range(9)]
    own, peer = np.min(turns, axis=0) * 1e6
    target(f"{work}, {own:,.0f} and {peer:,.0f} microseconds; times as fast", peer / own, least=1)


def race_learner(ours, theirs, slack, X, y):
    model, peer, row = ours().fit(X, y), theirs().fit(X, y), X[:1]
    if y.dtype.kind == "f":
        difference = np.abs(model.predict(X) - peer.predict(X)).mean() / y.std()
    else:
        difference = np.mean(model.predict(X) != peer.predict(X))
    agree(f"{ours.__name__}: predictions", difference <= slack)
    race_calls(f"{ours.__name__}, fit", lambda: ours().fit(X, y), lambda: theirs().fit(X, y))
    race_calls(f"{ours.__name__}, one row", lambda: model.predict(row), lambda: peer.predict(row))


def small_fits():
    """fit on wine's arrays and predict one row, beside scikit-learn; regressors predict the alcohol"""
    X, y = load_wine(return_X_y=True)
    for learner in CLASSIFIERS:
        race_learner(*learner, X, y)
    for learner in REGRESSORS:
        race_learner(*learner, X[:, 1:].copy(), X[:, 0].copy())


BENCHMARKS = {"small-compare": small_compare, "small-fits": small_fits}
