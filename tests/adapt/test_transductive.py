import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.naive_bayes import GaussianNB
from sklearn.semi_supervised import SelfTrainingClassifier

import nearkin as nk
from nearkin import distances as D
from nearkin.adapt._self_labelling import apportion, balanced
from nearkin.adapt._spreading import _ALPHA, _graph, spread


def firsts(y, each):
    return np.isin(np.arange(len(y)), [np.flatnonzero(y == label)[:each] for label in np.unique(y)])


@given(st.integers(0, 9999), st.integers(8, 40))
def test_spreading_solves_its_equations(seed, count):
    random = np.random.default_rng(seed)
    distances, neighbors = (
        nk.NearestNeighbors(n_neighbors=count // 2).fit(random.random((count, 2))).kneighbors()
    )
    seeds, mass = random.random((count, 3)), np.append(random.uniform(0.5, 2, 3), np.zeros(count - 3))
    graph = _graph(distances, neighbors).toarray()
    smoothing = graph / np.sqrt(np.outer(graph.sum(axis=1), graph.sum(axis=1)))
    reach = np.linalg.inv(np.eye(count) - _ALPHA * smoothing) * mass
    expected = reach @ seeds / reach.sum(axis=1, keepdims=True)
    assert spread(distances, neighbors, seeds, mass) == pytest.approx(expected, abs=1e-5)


@given(st.integers(0, 9999), st.integers(1, 50), st.integers(2, 5))
def test_each_class_gets_its_share_of_the_rows(seed, count, classes):
    random = np.random.default_rng(seed)
    totals = random.integers(1, 9, classes)
    quotas = apportion(totals, count)
    assert np.abs(quotas - totals / totals.sum() * count).max() < 1
    given = balanced(random.integers(3, size=(count, classes)) * 1.0, quotas)
    assert np.bincount(given, minlength=classes).tolist() == quotas.tolist()


def test_unlabelled_digits_help_nearest_neighbours():
    X, y = load_digits(return_X_y=True)
    known, knn = firsts(y, 5), nk.KNeighborsClassifier(1)
    model = nk.Transductive(knn).fit(X[known], y[known], unlabeled=X[~known])
    alone = knn.fit(X[known], y[known]).score(X[~known], y[~known])
    assert np.mean(model.transduction_ == y[~known]) > alone + 0.06
    assert model.predict(X[~known]).tolist() == model.transduction_.tolist()


def test_the_svm_finds_the_gap_between_the_moons_and_keeps_the_balance():
    X, y = make_moons(200, noise=0.1, random_state=0)
    known, svm = firsts(y, 3), nk.SVC(gamma=5, C=10)
    model = nk.Transductive(svm).fit(X[known], y[known], unlabeled=X[~known])
    assert np.bincount(model.transduction_).tolist() == [97, 97]
    assert model.score(X, y) > max(svm.fit(X[known], y[known]).score(X, y) + 0.05, 0.97)


def test_self_training_agrees_with_scikit_learn():
    X, y = make_blobs(150, centers=3, cluster_std=2.5, random_state=1)
    known = firsts(y, 4)
    theirs = SelfTrainingClassifier(GaussianNB()).fit(X, np.where(known, y, -1)).transduction_[~known]
    ours = nk.Transductive(GaussianNB()).fit(X[known], y[known], unlabeled=X[~known]).transduction_
    assert ours[theirs >= 0].tolist() == theirs[theirs >= 0].tolist()


@pytest.mark.parametrize("name", ["knn", "svm", "logistic", "tree"])
def test_a_missing_label_is_the_same_as_an_unlabelled_row(name, tmp_path):
    X, y = make_blobs(60, centers=[[0, 0], [6, 6], [0, 9]], random_state=0)
    known, labels = firsts(y, 4), np.array(["a", "b", "c"], dtype=object)[y]
    frame = pl.DataFrame(
        {"u": X[:, 0], "v": X[:, 1], "town": np.where(known | (np.arange(60) % 9 > 0), "Gent", "Mons")}
    )
    with_gaps = nk.Transductive(nk.learner(name)).fit(frame, np.where(known, labels, None))
    others = frame.filter(~known).select("town", "v", "u")
    apart = nk.Transductive(nk.learner(name)).fit(frame.filter(known), labels[known], unlabeled=others)
    assert with_gaps.transduction_.tolist() == apart.transduction_.tolist()
    assert np.mean(apart.transduction_ == labels[~known]) > 0.85
    nk.save(apart, tmp_path / "m.nk")
    assert nk.load(tmp_path / "m.nk").transduction_.tolist() == apart.transduction_.tolist()


def test_labels_follow_a_chain_of_edits():
    chain = ["aaaaab", "aaaabb", "aaabbb", "aabbbb", "abbbbb", "bbbbbb", "bbbbzzzzz", "bbbbzzzzy"]
    model = nk.Transductive(nk.KNeighborsClassifier(1, metric=D.Levenshtein()), n_neighbors=2)
    model.fit(["aaaaaa", "bbbbzzzzx"], ["a", "z"], unlabeled=chain)
    assert "".join(model.transduction_) == "aaaaaazz"


def test_a_label_reaches_the_end_of_a_long_chain():
    X = np.r_[np.arange(2000.0), 2100 + np.arange(10.0)][:, None]
    y = np.full(len(X), np.nan)
    y[[0, -1]] = 3, 7
    model = nk.Transductive(nk.KNeighborsClassifier(), n_neighbors=3).fit(X, y)
    assert model.transduction_.tolist() == [3] * 1999 + [7] * 9


def test_rows_that_no_label_reaches_take_the_nearest():
    model = nk.Transductive(nk.KNeighborsClassifier(1), n_neighbors=1)
    with pytest.warns(nk.NearkinWarning, match="to 2 rows"):
        model.fit([[0], [10]], ["a", "b"], unlabeled=[[1], [11], [50], [51]])
    assert "".join(model.transduction_) == "abbb"


def test_values_spread_too_and_keep_a_large_offset():
    model = nk.Transductive(nk.KNeighborsRegressor(1), n_neighbors=2)
    values = model.fit([[0], [10]], [1e9, 1e9 + 1], unlabeled=np.arange(1.0, 10)[:, None]).transduction_ - 1e9
    assert (np.diff(values) > 0).all()
    assert values + values[::-1] == pytest.approx(1, abs=1e-5)


def test_sparse_rows_give_the_same_labels():
    X, y = make_blobs(60, centers=3, random_state=0)
    known, model = firsts(y, 2), nk.Transductive(nk.KNeighborsClassifier())
    dense = model.fit(X[known], y[known], unlabeled=X[~known]).transduction_
    model.fit(sparse.csr_matrix(X[known]), y[known], unlabeled=sparse.csr_matrix(X[~known]))
    assert model.transduction_.tolist() == dense.tolist()


def test_a_transfer_reads_unlabelled_rows_as_its_source_does():
    old = nk.LogisticRegression().fit(pl.DataFrame({"x": [0, 1, 8, 9]}), list("aabb"))
    model = nk.Transductive(nk.Transfer(old, trust=1))
    model.fit(pl.DataFrame({"x": [0, 2, 7, 9]}), list("aabb"), unlabeled=pl.DataFrame({"X": [0.5, 8.5]}))
    assert "".join(model.transduction_) == "ab"


def test_mistakes_are_named():
    X, knn = [[0.0], [1.0], [2.0]], nk.KNeighborsClassifier(1)
    for model, y, unlabeled, message in [
        (nk.Transductive(knn), [None] * 3, None, "no row has a value"),
        (nk.Transductive(knn), [0, 1, 0], [[1, 2]], "in the unlabelled rows"),
        (nk.Transductive(knn, threshold=2), [0, 1, 0], X, "from 0 to 1"),
        (nk.Transductive(nk.Ridge()), [0, 1, 0], X, "gains nothing"),
        (nk.Transductive(nk.SVC(kernel="precomputed")), [0, 1, 0], X, "precomputed"),
    ]:
        with pytest.raises(nk.NearkinError, match=message):
            model.fit(X, y, unlabeled=unlabeled)
