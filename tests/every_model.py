"""A small model of every kind, on generated data: each learner, and each measure in a learner.

The files in storage/format-* were fitted on these inputs, so add to them and change none.
"""

import datetime
import functools
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold

import nearkin as nk
from nearkin import distances as D
from nearkin import kernels as K

ROWS, TRAINING = 24, 18
_RANDOM = np.random.RandomState(0)  # the one generator whose stream NumPy keeps
_GROUPS = np.arange(ROWS) % 3
LABELS = np.array(["low", "middle", "high"])[_GROUPS]
VALUES = _GROUPS + _RANDOM.rand(ROWS)
NUMBERS = _RANDOM.rand(ROWS, 3) + _GROUPS[:, None] * [0.6, 0.3, 0]
TABLE = pl.DataFrame(
    {
        "size": [None if row % 7 == 3 else NUMBERS[row, 0] for row in range(ROWS)],
        "colour": [["red", "green", "blue", None][group + (_RANDOM.rand() < 0.3)] for group in _GROUPS],
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(99 * x)) for x in NUMBERS[:, 1]],
    }
)
SPARSE = sparse.hstack([NUMBERS, sparse.eye(ROWS, 2000)], format="csr")
WORDS = ["".join(_RANDOM.choice(list("abcde"[g : g + 3]), _RANDOM.randint(4, 9))) for g in _GROUPS]
SERIES = [np.sin(np.arange(len(word) + 2) * (g + 1)) + _RANDOM.rand() for word, g in zip(WORDS, _GROUPS)]
SETS = [frozenset(word) for word in WORDS]
CLOUDS = [frozenset(map(tuple, (_RANDOM.rand(3, 2) + g).tolist())) for g in _GROUPS]
TREES = [nk.Tree(word[0], [nk.Tree(word[1], list(word[2:4])), *word[4:6]]) for word in WORDS]
GRAPHS = [nk.Graph([(n // 2, n + 1) for n in range(len(word) - 1)], list(word)) for word in WORDS]
PAIRS = [(f"user {row % 5}", row % 6) for row in range(ROWS)]
GRAM = NUMBERS @ NUMBERS[:TRAINING].T
APART = np.abs(NUMBERS[:, None] - NUMBERS[:TRAINING]).sum(axis=2)
FAMILY_CAR = NUMBERS[:, 0] < 0.9
# The later rows have entries in columns that the training rows lack.
WIDE = sparse.hstack([NUMBERS, sparse.eye(ROWS, 2100, 1000) * 0.5], format="csr")
TICKS = np.c_[np.where(_GROUPS == 0, np.nan, 1.0), NUMBERS[:, 2]]
WEIGHTS = np.array([0, 1, 2, 0, 1.5])[np.arange(TRAINING) % 5]
BIRTHS = pl.DataFrame({"born": [f"23/04/{(13 * row + 21) % 100:02}" for row in range(ROWS)]})
NOTES = TABLE.with_columns(
    note=pl.Series([f"{word} {'yes' if g else 'no'}" for word, g in zip(WORDS, _GROUPS)])
)
MOMENTS = pl.DataFrame(
    {"at": [datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=8 * r) for r in range(ROWS)]}
)
_SOURCE = nk.LogisticRegression().fit(NUMBERS[:TRAINING] + 0.1, LABELS[:TRAINING])


@dataclass(frozen=True)
class Case:
    learner: Any
    X: Any
    y: Any = None
    weights: Any = None

    def fit(self):
        y = LABELS if self.y is None else self.y
        weighted = {} if self.weights is None else {"sample_weight": self.weights}
        with warnings.catch_warnings(action="ignore", category=nk.NearkinWarning):
            return clone(self.learner).fit(self.X[:TRAINING], y[:TRAINING], **weighted)

    def answers(self, model):
        """What the model says of the rows that it has not seen."""
        new = self.X[TRAINING:]
        if isinstance(model, nk.NearestNeighbors):
            return dict(zip(("distances", "rows"), model.kneighbors(new)))
        names = ("predict", "predict_proba", "decision_function")
        with warnings.catch_warnings(action="ignore", category=nk.NearkinWarning):
            return {name: getattr(model, name)(new) for name in names if hasattr(model, name)}


def _near(metric, X, **params):
    return Case(nk.KNeighborsRegressor(3, weights="distance", metric=metric, **params), X, VALUES)


def _kernel(kernel, X, **params):
    return Case(nk.KernelRidge(0.1, kernel=kernel, **params), X, VALUES)


CASES = {
    "baseline-classifier": Case(nk.BaselineClassifier(), TABLE),
    "baseline-regressor": Case(nk.BaselineRegressor(), TABLE, VALUES),
    "version-space": Case(nk.VersionSpace(), NUMBERS, FAMILY_CAR),
    "version-space-table": Case(nk.VersionSpace(), TABLE, TABLE["colour"].eq_missing("red").to_numpy()),
    "linear": Case(nk.LinearRegression(), TABLE, VALUES),
    "ridge": Case(nk.Ridge(basis=2, scale="zscore"), NUMBERS, np.c_[VALUES, -VALUES]),
    "lasso": Case(nk.Lasso(0.01), SPARSE[:, :40], VALUES),
    "elastic-net": Case(nk.ElasticNet(0.01, scale="zscore"), TABLE, VALUES),
    "logistic": Case(nk.LogisticRegression(scale="zscore"), TABLE),
    "knn": Case(nk.KNeighborsClassifier(3, scale="range"), TABLE),
    "knn-kd-tree": Case(nk.KNeighborsClassifier(3, algorithm="kd_tree", leaf_size=2), NUMBERS),
    "knn-ball-tree": _near("manhattan", NUMBERS, algorithm="ball_tree", leaf_size=2),
    "knn-sparse": _near("cosine", SPARSE),
    "nearest": Case(nk.NearestNeighbors(n_neighbors=3), NUMBERS),
    "svc": Case(nk.SVC(probability=True, random_state=0, scale="zscore"), TABLE),
    "svc-linear": Case(nk.SVC(kernel="linear", multiclass="ovr"), SPARSE[:, :40]),
    "svc-strings": Case(nk.SVC(), WORDS),
    "svc-series": Case(nk.SVC(), SERIES),
    "svc-trees": Case(nk.SVC(), TREES),
    "svr": Case(nk.SVR(), NUMBERS, VALUES),
    "tree": Case(nk.DecisionTreeClassifier(), TABLE),
    "tree-multiway": Case(nk.DecisionTreeClassifier(categorical_split="multiway"), TABLE),
    "tree-regressor": Case(nk.DecisionTreeRegressor(max_depth=3), TABLE, VALUES),
    "forest": Case(nk.RandomForestClassifier(4, oob_score=True, random_state=0), TABLE),
    "forest-regressor": Case(nk.RandomForestRegressor(3, max_depth=3, random_state=0), TABLE, VALUES),
    "extra-trees": Case(nk.ExtraTreesClassifier(3, random_state=0), WIDE),
    "extra-trees-regressor": Case(nk.ExtraTreesRegressor(2, random_state=0), NUMBERS, np.c_[VALUES, -VALUES]),
    "bayes": Case(nk.NaiveBayes(), TABLE),
    "bayes-sparse": Case(nk.NaiveBayes(), WIDE),
    "rules": Case(nk.RuleClassifier(pruning=False), TABLE),
    "boosting": Case(nk.BoostedTreesClassifier(n_estimators=3), TABLE),
    "boosting-poisson": Case(nk.BoostedTreesRegressor(n_estimators=3, loss="poisson"), TABLE, VALUES),
    "boosting-wide": Case(nk.BoostedTreesRegressor(n_estimators=3, early_stopping=False), WIDE, VALUES),
    "recommender": Case(nk.NeighborRecommender(min_overlap=1), PAIRS, VALUES),
    "recommender-items": Case(nk.NeighborRecommender(2, by="item", similarity="cosine"), PAIRS, VALUES),
    "search": Case(nk.GridSearchCV(nk.Ridge(), {"alpha": [0.1, 1]}, cv=KFold(2)), NUMBERS, VALUES),
    "costs": Case(nk.CostSensitive(nk.SVC(), {("low", "high"): 5}, cv=2), NUMBERS),
    "cutoff": Case(nk.Cutoff(nk.SVC(), recall=0.8, positive="low", cv=2), NUMBERS),
    "intervals": Case(nk.WithIntervals(nk.Ridge(), 0.8, cv=2), TABLE, VALUES),
    "selector": Case(nk.FeatureSelector(nk.KNeighborsClassifier(3, scale="range"), "gain", cv=2), TABLE),
    "transductive": Case(
        nk.Transductive(nk.KNeighborsClassifier(3), n_neighbors=3),
        NUMBERS,
        np.where(np.arange(ROWS) % 4, LABELS, None),
    ),
    "transfer": Case(nk.Transfer(_SOURCE, cv=2), NUMBERS),
    "blend": Case(nk.Blend([nk.learner("bayes"), nk.learner("svm")], [2, 1], cv=2), NOTES),
    "log-target": Case(nk.learner("tree", "regression", log_target=True, pruning=None), NOTES, VALUES + 1),
    "calendar": Case(nk.learner("ridge", "regression"), MOMENTS, _GROUPS * 1.0),
    "kernel": Case(nk.LearnedKernelClassifier(), TABLE),
    "kernel-landmarks": Case(nk.LearnedKernelRegressor(landmarks=6), NUMBERS, VALUES),
    "svc-landmarks": Case(nk.SVC(landmarks=9, probability=True, scale="zscore"), TABLE),
    "svr-landmarks": Case(nk.SVR(landmarks=9), WORDS, VALUES),
    "kernel-ridge-landmarks": _kernel("rbf", NUMBERS, landmarks=9),
    "learned-distance": _near("learned", TABLE, scale="range"),
    "learned-nearest": Case(nk.NearestNeighbors(n_neighbors=3, metric=2 * D.Learned()), NUMBERS),
    "learned-kernel": _kernel(K.Learned().on(0, 1) + K.RBF().on(2), NUMBERS),
    "euclidean": _near(D.Euclidean(weights=[1, 2, 3]), NUMBERS),
    "chebyshev": _near(D.Chebyshev(), NUMBERS),
    "minkowski": _near(D.Minkowski(3), NUMBERS),
    "distance-algebra": _near(D.Manhattan().on(0) + 2 * D.Cosine().on(1, 2), NUMBERS),
    "squared-euclidean": _near("sqeuclidean", NUMBERS),
    "hamming": _near(D.Hamming(), TABLE),
    "mixed": _near(D.Mixed(weights={"size": 2}), TABLE, scale="zscore"),
    "gower": _near(D.Gower(), TABLE),
    "given-distances": _near(D.Precomputed(), APART),
    "levenshtein": _near(D.Levenshtein(), WORDS),
    "levenshtein-costly": _near(D.Levenshtein(1.5), WORDS),
    "text-distance": _near(D.Text(), WORDS),
    "dtw": _near(D.DTW(2), SERIES),
    "symbolic": _near(D.Symbolic(4, 5), SERIES),
    "jaccard": _near(D.Jaccard(), SETS),
    "hausdorff": _near(D.Hausdorff(), CLOUDS),
    "tree-edit": _near(D.TreeEdit(), TREES),
    "graph-edit": _near(D.GraphEdit(), GRAPHS),
    "kernel-distance": _near(K.RBF().distance(), NUMBERS),
    "rbf": _kernel(K.RBF(2, variance=3), TABLE, scale="zscore"),
    "polynomial": _kernel(K.Polynomial(2), NUMBERS),
    "rational-quadratic": _kernel(K.RationalQuadratic(2, 3), NUMBERS),
    "periodic": _kernel(K.Periodic(3).on(0) * K.LocalPeriodic(2).on(1), NUMBERS),
    "kernel-algebra": _kernel((2 * K.Linear() + 1) ** 2 + K.Linear().normalized().gaussian(2), NUMBERS),
    "laplacian": _kernel("laplacian", NUMBERS),
    "chi-squared": _kernel("chi2", NUMBERS, gamma=1),
    "sigmoid": _kernel("sigmoid", NUMBERS, gamma=0.05),
    "given-kernel": _kernel(K.Precomputed(), GRAM),
    "spectrum": _kernel(K.Spectrum(2), WORDS),
    "subsequence": _kernel(K.Subsequence(2), WORDS),
    "global-alignment": _kernel(K.GlobalAlignment(), SERIES),
    "intersection": _kernel(K.Intersection(), SETS),
    "convolution": _kernel(K.Convolution(K.RBF()), CLOUDS),
    "subset-tree": _kernel(K.SubsetTree() + K.SubsetTree(0.5).normalized(), TREES),
    "weisfeiler-lehman": _kernel(K.WeisfeilerLehman(2), GRAPHS),
    "shortest-path": _kernel(K.ShortestPath(), GRAPHS),
    "ticks-knn": _near("minkowski", TICKS, scale="range"),
    "ticks-gower": _near(D.Gower(), TICKS),
    "ticks-kernel-distance": _near(K.RBF().distance(), TICKS),
    "ticks-svc": Case(nk.SVC(scale="zscore"), TICKS),
    "ticks-periodic": _kernel(K.LocalPeriodic(3) + K.Linear(), TICKS),
    "ticks-search": Case(
        nk.GridSearchCV(nk.KNeighborsRegressor(), {"n_neighbors": [3]}, cv=2), TICKS, VALUES
    ),
    "weights-knn": Case(nk.KNeighborsClassifier(3, scale="zscore"), TABLE, weights=WEIGHTS),
    "weights-given-distances": Case(nk.KNeighborsRegressor(1, metric="precomputed"), APART, VALUES, WEIGHTS),
    "weights-svc": Case(nk.SVC(probability=True), NUMBERS, weights=WEIGHTS * (_GROUPS[:TRAINING] != 1)),
    "weights-kernel-ridge": Case(nk.KernelRidge(kernel="rbf", gamma="scale"), NUMBERS, VALUES, WEIGHTS),
    "weights-given-kernel": Case(nk.KernelRidge(kernel="precomputed"), GRAM, VALUES, WEIGHTS),
    "two-digit-years": Case(nk.Ridge(kinds={"born": "date:%d/%m/%y"}, scale="zscore"), BIRTHS, VALUES),
    "wide-knn": _near("minkowski", WIDE, scale="range"),
    "wide-svc": Case(nk.SVC(gamma="auto", C=1000), WIDE),
    "wide-ridge": Case(nk.Ridge(), WIDE, VALUES),
    "wide-tree": Case(nk.DecisionTreeClassifier(max_features="sqrt", random_state=0), WIDE),
}


@functools.cache
def fitted(name):
    return CASES[name].fit()
