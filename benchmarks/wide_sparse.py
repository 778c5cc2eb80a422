"""Memory and model files on hashed rows, which use few of very many columns."""

import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

import nearkin as nk
from benchmarks.harness import in_new_process, megabytes, target

ROWS, ENTRIES = 200, 11

LEARNERS = {
    "baseline": nk.BaselineClassifier,
    "knn": lambda: nk.learner("knn"),
    "knn, cosine": lambda: nk.KNeighborsClassifier(metric="cosine"),
    "knn, Gower": lambda: nk.KNeighborsClassifier(metric="gower"),
    "svm": lambda: nk.learner("svm"),
    "linear svm": lambda: nk.SVC(kernel="linear"),
    "kernel ridge, chi2": lambda: nk.KernelRidge(kernel="chi2"),
    "tree": lambda: nk.learner("tree"),
    "rules": nk.RuleClassifier,
    "logistic": lambda: nk.learner("logistic"),
    "linear": nk.LinearRegression,
    "lasso": lambda: nk.Lasso(0.01),
    "version space": nk.VersionSpace,
    "tuned svm": lambda: nk.GridSearchCV(nk.SVC()),
    "transfer": lambda: nk.Transfer(nk.LogisticRegression().fit(*hashed(2**24, 2))),
}


def hashed(width, seed):
    """A row's class is the column of its first entry."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=ROWS)
    columns = np.c_[y, random.integers(2, width, (ROWS, ENTRIES - 1))].ravel()
    rows = np.repeat(np.arange(ROWS), ENTRIES)
    return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (ROWS, width)), y


def use_in_every_way(name):
    warnings.simplefilter("ignore", nk.NearkinWarning)
    (X, y), (new, _) = hashed(2**24, 0), hashed(2**24, 1)
    model = LEARNERS[name]()
    model.fit(X, y if is_classifier(model) else y + 0.5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.nk")
        nk.save(model, path)
        model, size = pickle.loads(pickle.dumps(nk.load(path))), path.stat().st_size
    model.predict(new), model.explain(new), str(model)
    print(megabytes("VmHWM"), size / 1e6)


def wide_sparse():
    """200 rows of 11 entries among 2^24 columns: fit, save, load, pickle, predict, explain and print"""
    for name in LEARNERS:
        in_new_process(use_in_every_way, name)  # compiling takes memory of its own
        peak, size = in_new_process(use_in_every_way, name)
        target(f"{name}: peak MB of the process", peak, most=500)
        target(f"{name}: MB of model file", size, most=1)


BENCHMARKS = {"wide-sparse": wide_sparse}
