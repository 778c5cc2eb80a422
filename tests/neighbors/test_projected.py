"""Ruling rows out by their projections changes no answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import nearkin as nk
from nearkin import distances as D
from nearkin.neighbors import _projected

ROWS, QUERIES, WIDTH = 4100, 500, 128


@pytest.fixture
def sifted(monkeypatch):
    """For each tile that was tried, whether projections settled it."""
    outcomes, sift = [], _projected.screen_projected

    def watched(*arguments):
        outcomes.append(sift(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(_projected, "screen_projected", watched)
    return outcomes


def flat_rows(random, hidden, noise=0.0):
    """Without noise a projection keeps every distance, so only the allowance for rounding saves a tie."""
    directions = np.linalg.qr(random.normal(size=(WIDTH, hidden.shape[1])))[0]
    X = hidden @ directions.T + random.normal(0, noise, (len(hidden), WIDTH))
    return X[:ROWS], X[ROWS:]


@pytest.mark.parametrize(("noise", "does_pay"), [(0, {True}), (0.15, {True}), (3, set())])
def test_neighbours_are_exact_and_noise_is_not_projected(sifted, noise, does_pay):
    random = np.random.default_rng(0)
    X, queries = flat_rows(random, random.normal(size=(ROWS + QUERIES, 4)) * 3, noise)
    distances, rows = nk.NearestNeighbors().fit(X).kneighbors(queries)
    matrix = cdist(queries, X)
    assert (rows == np.argsort(matrix)[:, :5]).all()
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :5], rtol=1e-12)
    assert set(sifted) == does_pay


def test_sifting_gives_way_where_it_rules_out_little(sifted):
    random = np.random.default_rng(0)
    X, queries = flat_rows(random, random.integers(0, 2, (ROWS + QUERIES, 1)) * 100.0, noise=1)
    rows = nk.NearestNeighbors(n_jobs=1).fit(X).kneighbors(queries, return_distance=False)
    assert (rows == np.argsort(cdist(queries, X))[:, :5]).all()
    assert sifted == [False] * 4  # tiles 1, 2, 4 and 8


@settings(max_examples=12)
@given(
    st.integers(0, 2**32 - 1), st.sampled_from([1e-30, 1, 1e30]), st.booleans(), st.sampled_from([1, 5, 20])
)
def test_ties_outliers_gaps_and_weights_give_the_answers_of_brute_force(seed, unit, weighted, k):
    random = np.random.default_rng(seed)
    hidden = random.integers(0, 3, (ROWS + QUERIES, 4)) + random.integers(0, 5, (ROWS + QUERIES, 4)) * 300.0
    X, queries = flat_rows(random, hidden * unit)
    X[7] *= 1e6
    queries[0] *= 1e20
    queries[1, :9] = 0 if weighted else np.nan
    metric = D.Minkowski(2, random.choice([0, 0.5, 3], WIDTH)) if weighted else D.Mixed()
    ours, plain = (
        nk.NearestNeighbors(n_neighbors=k, metric=metric, algorithm=a).fit(X) for a in ("auto", "brute")
    )
    assert np.array_equal(ours.kneighbors(queries), plain.kneighbors(queries))
    assert ours._search.index(QUERIES, k, 1).is_projected
    our_graph, plain_graph = (search.radius_neighbors_graph(queries, 2 * unit) for search in (ours, plain))
    assert (our_graph != plain_graph).nnz == 0
