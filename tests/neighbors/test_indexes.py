"""Every index against the full matrix of distances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import nearkin as nk
from nearkin import distances as D
from nearkin.neighbors._ball_tree import BallTree
from nearkin.neighbors._brute import ScreenIndex
from nearkin.neighbors._kd_tree import KDTree

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

ALGORITHMS = ["brute", "kd_tree", "ball_tree"]
seeds = st.integers(0, 2**32 - 1)


def sample(seed, rows=None):
    """Training rows and queries: on a coarse grid full of ties, far from the origin, or plain."""
    random = np.random.default_rng(seed)
    rows = rows or random.choice([2, 7, 40, 150, 700])
    shape = (rows + 12, random.choice([1, 2, 3, 9, 40]))
    X = [random.integers(0, 3, shape) * 1.0, random.normal(1e6, 1, shape), random.normal(size=shape)][
        seed % 3
    ]
    return X[:rows], np.vstack([X[rows:], X[:2]]), random


def check_search(search, queries, matrix, random):
    k = int(random.choice([1, 2, min(5, matrix.shape[1]), matrix.shape[1]]))
    distances, rows = search.kneighbors(queries, k)
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :k], rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(distances, np.take_along_axis(matrix, rows, 1), rtol=1e-9, atol=1e-14)
    assert all(len(set(found)) == k for found in rows.tolist())
    radius = np.quantile(matrix, random.random()) * (1 + 1e-7) + 1e-13
    for within, found, every in zip(*search.radius_neighbors(queries, radius), matrix):
        assert sorted(found) == np.flatnonzero(every <= radius).tolist()
        assert (np.diff(within) >= 0).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(seeds, st.sampled_from([1, 2, 2, 3, np.inf]), st.booleans(), st.sampled_from([1, 4, 30]))
def test_minkowski(algorithm, seed, p, weighted, leaf_size):
    X, queries, random = sample(seed)
    weights = random.choice([0, 0.5, 3], X.shape[1]) if weighted else np.ones(X.shape[1])
    steps = np.abs(queries[:, None] - X)
    matrix = (steps * weights).max(axis=2) if p == np.inf else (steps**p @ weights) ** (1 / p)
    search = nk.NearestNeighbors(metric=D.Minkowski(p, weights), algorithm=algorithm, leaf_size=leaf_size)
    check_search(search.fit(X), queries, matrix, random)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(seeds, st.sampled_from([0, 0.2]))
def test_categories_and_gaps(algorithm, seed, training_gaps):
    X, queries, random = sample(seed, rows=60)
    X, queries = (np.column_stack([random.integers(0, 3, len(part)), part]) for part in (X, queries))
    X[1:][random.random(X[1:].shape) < training_gaps] = np.nan
    queries[random.random(queries.shape) < 0.2] = np.nan
    a, b, mean, variance = queries[:, None], X[None], np.nanmean(X, axis=0), np.nanvar(X, axis=0)
    terms = np.where(np.isnan(a) | np.isnan(b), (np.fmax(a, b) - mean) ** 2 + variance, (a - b) ** 2)
    terms[..., 0] = (a != b)[..., 0]
    matrix = np.sqrt(np.where(np.isnan(a) & np.isnan(b), 0, terms).sum(axis=2))
    search = nk.NearestNeighbors(algorithm=algorithm, leaf_size=3, kinds={0: "category"})
    check_search(search.fit(X), queries, matrix, random)


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree"])
@given(seeds)
def test_cosine(algorithm, seed):
    X, queries, random = sample(seed)
    X, queries = X % 100 + 0.5, queries % 100 + 0.5  # SciPy loses the angle between far-off rows
    search = nk.NearestNeighbors(metric="cosine", algorithm=algorithm, leaf_size=4).fit(X)
    check_search(search, queries, np.maximum(cdist(queries, X, "cosine"), 0), random)


@given(seeds, st.sampled_from(["euclidean", "cityblock", "chebyshev", "cosine", "hamming", "sqeuclidean"]))
def test_sparse_rows(seed, metric):
    random = np.random.default_rng(seed)
    X = random.integers(-2, 3, (70, 400)) * (random.random((70, 400)) < 0.02) * 1.0
    X[:, 0] = 1
    search = nk.NearestNeighbors(metric=metric).fit(sparse.csr_matrix(X[:60]))
    queries = random.choice([sparse.csr_array, sparse.coo_matrix, np.asarray])(X[55:])
    check_search(search, queries, np.maximum(cdist(X[55:], X[:60], metric), 0), random)


@pytest.mark.parametrize("algorithm", ["brute", "ball_tree"])
@given(seeds, st.booleans())
def test_composites_and_functions(algorithm, seed, is_function):
    X, queries, random = sample(seed, rows=25)
    metric = D.Manhattan() + 2 * D.Euclidean().on(0)
    if is_function:
        metric = D.Function(lambda a, b: abs(a - b).sum() + 2 * abs(a[0] - b[0]), is_metric=True)
    matrix = cdist(queries, X, "cityblock") + 2 * cdist(queries[:, :1], X[:, :1])
    search = nk.NearestNeighbors(metric=metric, algorithm=algorithm, leaf_size=2)
    check_search(search.fit(X), queries, matrix, random)


@given(seeds)
def test_precomputed(seed):
    X, queries, random = sample(seed, rows=30)
    search = nk.NearestNeighbors(metric="precomputed").fit(cdist(X, X))
    check_search(search, cdist(queries, X), cdist(queries, X), random)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(seeds)
def test_training_rows_are_not_their_own_neighbours(algorithm, seed):
    X, _, _ = sample(seed, rows=40)
    matrix = cdist(X, X) + np.diag(np.full(40, np.inf))
    search = nk.NearestNeighbors(algorithm=algorithm, leaf_size=3).fit(X)
    assert (search.kneighbors(return_distance=False) == np.argsort(matrix, kind="stable")[:, :5]).all()
    assert (search.radius_neighbors_graph().toarray() == (matrix <= 1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_neither_index_nor_threads_change_a_bit(seed):
    X, _, random = sample(seed, rows=2500)
    y = random.integers(0, 3, len(X))
    models = [
        nk.KNeighborsClassifier(weights="distance", algorithm=algorithm, n_jobs=n_jobs).fit(X, y)
        for algorithm, n_jobs in [
            ("brute", 1),
            ("brute", 3),
            ("kd_tree", 2),
            ("ball_tree", 2),
            ("auto", None),
        ]
    ]
    first, *others = [(*model.kneighbors(X[:700]), model.predict_proba(X[:700])) for model in models]
    assert all(np.array_equal(ours, theirs) for other in others for ours, theirs in zip(first, other))


@pytest.mark.parametrize(("width", "index"), [(3, KDTree), (20, ScreenIndex), (50, ScreenIndex)])
def test_a_kd_tree_is_chosen_only_where_it_prunes(width, index):
    search = nk.NearestNeighbors().fit(np.random.default_rng(0).random((20_000, width)))._search
    assert isinstance(search.index(1000, 5, 1), index)


def test_a_ball_tree_spares_calls_of_a_python_metric():
    X, calls = np.random.default_rng(0).random((600, 2)), []

    def metric(a, b):
        calls.append(None)
        return max(abs(a[0] - b[0]), abs(a[1] - b[1]))

    model = nk.NearestNeighbors(n_neighbors=1, metric=D.Function(metric, is_metric=True)).fit(X)
    assert model.kneighbors(X[:150])[1].ravel().tolist() == list(range(150))
    assert isinstance(model._search.index(1, 1, 1), BallTree)
    assert len(calls) < 600 * 150 / 2


@given(seeds, st.sampled_from([1, 16, 59]))
def test_a_first_bound_from_minima_loses_no_neighbour(seed, k):
    X, queries, _ = sample(seed, rows=5000)
    distances, _ = nk.NearestNeighbors(n_neighbors=k, algorithm="brute").fit(X).kneighbors(queries)
    np.testing.assert_allclose(distances, np.sort(cdist(queries, X))[:, :k], rtol=1e-9, atol=1e-14)


def test_queries_in_the_order_of_the_tree_get_their_own_answers(monkeypatch):
    X = np.random.default_rng(0).random((5000, 2))
    search = nk.NearestNeighbors(algorithm="kd_tree").fit(X)
    expected = search.kneighbors(X / 2), search.kneighbors()
    monkeypatch.setattr("nearkin.neighbors._kd_tree._CELLS_IN_CACHE", 0)
    assert np.array_equal((search.kneighbors(X / 2), search.kneighbors()), expected)


@given(seeds, st.sampled_from([2, 3, 7]))
def test_a_running_tally_gives_the_winners_of_separate_votes(seed, classes):
    X, queries, random = sample(seed, rows=60)
    y = random.integers(classes, size=60)
    grid = [
        {"n_neighbors": k, "weights": w}
        for k in (9, 1, 2, 4, 30, 60)
        for w in ("uniform", "distance", "inverse_square")
    ]
    swept = nk.KNeighborsClassifier().sweep(grid, X, y, None, queries)
    assert np.array_equal(
        swept, [nk.KNeighborsClassifier(**each).fit(X, y).predict(queries) for each in grid]
    )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_repeated_queries_get_the_answers_of_single_ones(container, weights):
    random = np.random.default_rng(0)
    X, queries = (container(random.integers(0, 2, (rows, 3)) * 1.0) for rows in (50, 80))
    model = nk.KNeighborsClassifier(7, weights=weights).fit(X, random.integers(0, 3, 50))
    for answer in (model.predict, model.predict_proba, lambda rows: np.hstack(model.kneighbors(rows))):
        singly = np.concatenate([answer(queries[row : row + 1]) for row in range(80)])
        np.testing.assert_allclose(answer(queries), singly)


@pytest.mark.parametrize("k", [1, 5, 20])
def test_a_repeated_training_row_is_not_its_own_neighbour(k):
    X = np.random.default_rng(0).integers(0, 2, (100, 3)) * 1.0
    distances, rows = nk.NearestNeighbors(n_neighbors=k).fit(X).kneighbors()
    apart = cdist(X, X) + np.diag(np.full(100, np.inf))
    assert rows.tolist() == apart.argsort(axis=1, kind="stable")[:, :k].tolist()
    np.testing.assert_allclose(distances, np.sort(apart, axis=1)[:, :k])
