"""The kernels on sets, trees and graphs in an SVM, which keeps only some rows and fits its kernel again."""

import numpy as np
import pytest
from sklearn import svm
from support import shared

import nearkin as nk
from nearkin.kernels import (
    RBF,
    Convolution,
    Intersection,
    ShortestPath,
    Spectrum,
    SubsetTree,
    WeisfeilerLehman,
)


def molecules():
    X, y = nk.read(shared("graphs/MUTAG"))
    return X.to_series().to_list(), y


def questions(column, convert):
    X, y = nk.read(shared("trees/trec-questions-test.csv.gz"), "label")
    return [convert(cell) for cell in X[column][:160]], y[:160] == "DESC"


DATA = {
    "graphs": molecules,
    "trees": lambda: questions("grct", nk.Tree.parse),
    "words": lambda: questions("question", lambda text: set(text.split())),
    "points": lambda: questions("question", lambda text: set(enumerate(map(len, text.split())))),
}


@pytest.mark.parametrize(
    ("kernel", "data"),
    [
        (WeisfeilerLehman(3, edge_labels=True), "graphs"),
        (ShortestPath(), "graphs"),
        (SubsetTree(), "trees"),
        (Intersection(), "words"),
        (Convolution(Spectrum(2)), "words"),
        (Convolution(RBF(2)), "points"),
    ],
    ids=str,
)
def test_the_model_is_that_of_the_whole_matrix_and_survives_a_file(kernel, data, tmp_path):
    (X, y), kernel = DATA[data](), kernel.normalized()
    matrix = kernel.pairwise(X)
    peer = svm.SVC(C=10, kernel="precomputed", tol=1e-8).fit(matrix[:120, :120], y[:120])
    model = nk.SVC(C=10, kernel=kernel, tol=1e-8).fit(X[:120], y[:120])
    assert len(model.support_) < 120
    nk.save(model, tmp_path / "model.nk")
    for fitted in (model, nk.load(tmp_path / "model.nk")):
        expected = peer.decision_function(matrix[120:, :120])
        np.testing.assert_allclose(fitted.decision_function(X[120:]), expected, atol=1e-4)
