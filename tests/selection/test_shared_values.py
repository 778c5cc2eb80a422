"""Sharing a measure's values among folds changes no answer."""

import pickle

import numpy as np
import polars as pl
import pytest

import nearkin as nk
from nearkin import kernels as K
from nearkin.data._encoding import learn_table
from nearkin.distances._strings import _FittedLevenshtein
from nearkin.measures import _shared, with_shared_values

RANDOM = np.random.default_rng(0)
Y = np.arange(70) % 2
WORDS = ["".join(RANDOM.choice([*"abcd"[c : c + 3]], 5 + n % 7)) + f" {n}" for n, c in enumerate(Y)]
SERIES = [RANDOM.normal(c / 2, 1, 5 + n % 3) for n, c in enumerate(Y)]
FRAME = pl.DataFrame({"word": WORDS, "trace": [*map(list, SERIES)], "size": RANDOM.normal(Y)})
TREES = [nk.Tree.parse(f"(S (N {word[0]}) ({word[1]} {word[2]}))") for word in WORDS]
GRAPHS = [nk.Graph([(0, 1), (1, 2), (2, 3)], [*word[:4]]) for word in WORDS]
MIXED = K.Spectrum(2).normalized().on("word") * K.RBF().on("size") + K.GlobalAlignment().on("trace")

CASES = [
    (learner, X) for learner in ("knn", "svm") for X in (WORDS, SERIES, TREES, GRAPHS, FRAME.drop("word"))
]
CASES += [(nk.SVC(kernel=MIXED), FRAME)]


@pytest.mark.parametrize(("learner", "X"), CASES)
def test_tuned_predictions_are_those_without_sharing(learner, X, monkeypatch):
    made, matrix = [], _shared.SymmetricMatrix
    monkeypatch.setattr(
        _shared, "SymmetricMatrix", lambda *parts, **more: made.append(matrix(*parts, **more)) or made[-1]
    )
    shared = nk.evaluate(learner, X, Y, tune=True, folds=3)
    assert made
    assert b"Shared" not in pickle.dumps(shared.model)
    monkeypatch.setattr(_shared, "_MOST_CELLS", 0)
    plain = nk.evaluate(learner, X, Y, tune=True, folds=3)
    assert (shared.params, shared.predicted.tolist()) == (plain.params, plain.predicted.tolist())


def test_each_pair_is_compared_about_once(monkeypatch):
    pairs, block = [], _FittedLevenshtein.block
    monkeypatch.setattr(
        _FittedLevenshtein, "block", lambda d, a, b: pairs.append(len(a) * len(b)) or block(d, a, b)
    )
    nk.compare(WORDS, Y, learners="knn")
    assert len(Y) ** 2 / 2 <= sum(pairs) < len(Y) ** 2


@pytest.mark.parametrize("model", [nk.KNeighborsClassifier(3), nk.SVC()], ids=str)
def test_items_from_elsewhere_are_still_compared(model):
    table = learn_table(SERIES[:50])
    expected = model.fit(table, Y[:50]).predict(SERIES[50:])
    for shared in (with_shared_values(table), pickle.loads(pickle.dumps(with_shared_values(table)))):
        assert model.fit(shared, Y[:50]).predict(SERIES[50:]).tolist() == expected.tolist()
