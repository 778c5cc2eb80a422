"""Where a column's known values are all alike, a measure still tells them from its gaps."""

import datetime

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

RANDOM = np.random.default_rng(0)
IS_GAP = np.arange(40) % 2
KNOWN = {
    "one": [1.0] * 20,
    "zero": [0.0] * 20,
    "large": [5e3] * 20,
    "tiny": [1e-200] * 20,
    "jitter": (1 + 1e-6 * RANDOM.random(20)).tolist(),
    "a slip": [1.0] * 19 + [1.001],
    "an outlier": [0.0] * 19 + [1.0],
    "date": [datetime.date(2024, 1, 1)] * 20,
    "category": ["x"] * 20,
}
LEARNERS = [
    *(nk.KNeighborsClassifier(metric=metric) for metric in ("minkowski", "gower", K.RBF().distance())),
    *(nk.SVC(kernel=kernel) for kernel in ("rbf", "linear", K.RationalQuadratic(), K.Periodic(7))),
    *(nk.KNeighborsRegressor(), nk.SVR(), nk.KernelRidge(kernel="rbf")),
]


def ticks(known):
    return pl.DataFrame({"tick": [cell for value in known for cell in (value, None)]})


def accuracy(learner, X):
    predicted = clone(learner).fit(X, IS_GAP).predict(X)
    return np.mean((predicted if is_classifier(learner) else predicted > 0.5) == IS_GAP)


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: " ".join(repr(learner).split()))
@pytest.mark.parametrize("name", KNOWN)
def test_the_gap_alone_tells_the_target(learner, name):
    forms = [ticks(KNOWN[name])]
    if name not in ("date", "category"):
        forms += [
            sparse.csr_matrix(np.pad(forms[0].to_numpy(), ((0, 0), (0, more)))) for more in (0, 400, 4000)
        ]
    # Scaled, jitter is an ordinary column, whose gaps Gower's distance skips by definition.
    skips = name == "jitter" and learner.get_params().get("metric") == "gower"
    for scale in [None] if skips else [None, "range", "zscore"]:
        # gamma=None is one over the width, which zeros dilute.
        for X in forms[:2] if isinstance(learner, nk.KernelRidge) else forms:
            assert accuracy(clone(learner).set_params(scale=scale), X) == 1, (scale, X.shape)


@pytest.mark.parametrize(
    "learner", [nk.learner("knn"), nk.learner("svm"), nk.learner("knn", metric="gower")], ids=repr
)
@pytest.mark.parametrize("name", ["one", "a slip", "an outlier", "date", "category"])
def test_it_counts_beside_a_column_of_noise(learner, name):
    noise = np.random.default_rng(1).random(40)
    assert accuracy(learner, ticks(KNOWN[name]).with_columns(noise=noise)) == 1


@pytest.mark.parametrize("learner", ["knn", "svm"])
def test_the_commands_learn_from_a_tick(nearkin, learner, tmp_path):
    data, model = tmp_path / "ticks.csv", tmp_path / "model.nk"
    data.write_text("tick,y\n" + "1,p\n,q\n" * 20)
    assert nearkin("train", data, "--learner", learner, "-o", model).status == 0
    assert nk.load(model).predict(ticks([1.0])).tolist() == ["p", "q"]


@pytest.mark.parametrize(
    ("known", "cost"),
    [
        ([3, 3, 3], 1),
        ([3, 3.001, 2.999], 1),
        ([0] * 9 + [0.5], 0.25 + 0.05**2),
        ([0.1, 0.2, 0.3], 0.01 + 0.02 / 3),
    ],
)
def test_the_price_of_a_gap(known, cost):
    X = np.array([*known, np.nan])[:, None]
    for rows in (X, sparse.csr_matrix(X)):
        for distance in (D.Mixed(), K.Linear().distance()):
            assert distance.pairwise(rows)[0, -1] ** 2 == pytest.approx(cost)


def test_the_declared_laws_hold():
    random = np.random.default_rng(2)
    X = np.c_[np.ones(60), random.random(60) < 0.05, 9 + 1e-3 * random.random(60), random.normal(size=60)]
    X[random.random(X.shape) < 0.3] = np.nan
    assert "triangle inequality" in D.check_distance(D.Mixed(), X)
    assert D.check_distance(D.Gower(), X)
    for kernel in (K.Linear(), K.RBF(), K.LocalPeriodic(3), K.Polynomial(2)):
        assert "positive semi-definite" in K.check_kernel(kernel, X)
