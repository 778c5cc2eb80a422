"""Distances between series against plain references and the UCR archive."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from support import shared

import nearkin as nk
from nearkin import distances as D
from nearkin.data._encoding import learn_table
from nearkin.distances import _warping
from nearkin.distances._series_loops import STEPS

seeds = st.integers(0, 2**32 - 1)
windows = st.sampled_from([None, 0, 1, 2, 5, 12])


def in_band(i, j, n, m, window):
    return window is None or min(m - n, 0) - window <= j - i <= max(m - n, 0) + window


def plain_dtw(a, b, window):
    costs, table = ((a[:, :, None] - b[:, None]) ** 2).sum(axis=0), {(-1, -1): 0}
    for (i, j), cost in np.ndenumerate(costs):
        if in_band(i, j, *costs.shape, window):
            table[i, j] = cost + min(table.get(c, np.inf) for c in [(i - 1, j - 1), (i - 1, j), (i, j - 1)])
    return table[i, j] ** 0.5


def walks(seed, count, longest):
    """Random walks: of one or three channels, of equal lengths or not, in whole steps (so ties) or not."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, longest, count) if seed % 2 else np.full(count, random.integers(1, longest))
    channels, digits = random.choice([1, 1, 3]), random.choice([0, 9])
    return [random.normal(size=(channels, n)).cumsum(axis=1).round(digits) for n in lengths]


def ucr(name):
    return [nk.read(shared(f"series/{name}/{name}_{part}.ts")) for part in ("TRAIN", "TEST")]


def test_conventions():
    assert D.DTW()([0, 0], [3, 4]) == 5
    assert D.DTW(window=1)([0, 1, 0, 0], [0, 0, 1, 0]) == 0
    assert D.DTW(window=0)([0, 1, 0, 0], [0, 0, 1, 0]) == pytest.approx(2**0.5)
    assert D.DTW(window=0).pairwise([[0, 1], [0, 0, 0, 0, 1]]).tolist() == [[0, 0], [0, 0]]


def test_dtw_is_not_a_metric():
    series = [[0], [1], [1, 1, 1]]
    assert nk.check_distance(D.DTW(), series) == ["non-negative", "zero to itself", "symmetric"]
    with pytest.raises(nk.NearkinError, match="triangle"):
        nk.check_distance(D.DTW(), series, is_metric=True)
    with pytest.raises(nk.NearkinError, match="needs a metric"):
        nk.NearestNeighbors(algorithm="ball_tree").fit(series)


@given(seeds, windows, st.sampled_from([1, 3, 10]))
def test_dtw_equals_the_plain_table(seed, window, split):
    series = walks(seed, 12, 18)
    A, B = series[:split], series[split:]
    expected = [[plain_dtw(a, b, window) for b in B] for a in A]
    np.testing.assert_allclose(D.DTW(window).pairwise(A, B), expected, rtol=1e-13)


def test_a_mirrored_matrix_is_the_full_one():
    series = walks(1, 40, 30)
    assert np.array_equal(D.DTW(3).pairwise(series), D.DTW(3).pairwise(series, series))


@pytest.mark.parametrize("window", [None, 4])
def test_dtaidistance_agrees(window):
    dtw = pytest.importorskip("dtaidistance.dtw")
    series = [np.random.default_rng(n).normal(size=n) for n in range(30, 50, 2)]
    # Its window counts the diagonal too.
    expected = dtw.distance_matrix(series, window=window and window + 1, use_c=True, parallel=False)
    np.testing.assert_allclose(D.DTW(window).pairwise(series), expected)


@given(seeds, windows, st.sampled_from([1, 3, 11]), st.sampled_from([6, 40, 300]))
def test_pruned_search_is_exact(seed, window, k, longest):
    series = walks(seed, 66, longest)
    train, queries = series[:60], series[58:]
    matrix = D.DTW(window).pairwise(queries, train)
    search = nk.NearestNeighbors(n_neighbors=k, metric=D.DTW(window)).fit(train)
    distances, rows = search.kneighbors(queries)
    assert (rows == np.argsort(matrix, kind="stable")[:, :k]).all()
    assert (distances == np.sort(matrix)[:, :k]).all()
    radius = np.sort(matrix, axis=None)[100]
    assert (search.radius_neighbors_graph(queries, radius).toarray() == (matrix <= radius)).all()


def test_thousands_of_tied_series():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 2, (9000, 5)), random.integers(0, 3, 9000)
    pruned, plain = (
        nk.KNeighborsClassifier(metric="dtw", algorithm=algorithm).fit(X, y).predict_proba(X[:20])
        for algorithm in ("auto", "brute")
    )
    assert np.array_equal(pruned, plain)


def test_search_computes_a_small_part_of_the_table(monkeypatch):
    (X, y), (queries, _) = ucr("GunPoint")
    warp, steps = _warping.warp, []
    monkeypatch.setattr(_warping, "warp", lambda *a: (warp(*a), steps.append(a[-1][STEPS]))[0])
    nk.KNeighborsClassifier(1).fit(X, y).predict(queries)
    assert 0 < 8 * sum(steps) < 0.3 * 50 * 150 * 150**2


@given(seeds, windows, st.sampled_from([4, 1 << 20]))
def test_the_path_is_a_best_alignment(seed, window, most_cells):
    a, b = walks(seed, 2, 40)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_warping, "_MOST_TABLE_CELLS", most_cells)
        path = D.DTW(window).path(a, b)
    n, m = a.shape[1], b.shape[1]
    assert (path[0], path[-1]) == ((0, 0), (n - 1, m - 1))
    assert all((k - i, l - j) in [(1, 1), (0, 1), (1, 0)] for (i, j), (k, l) in pairwise(path))  # noqa: E741
    assert all(in_band(i, j, n, m, window) for i, j in path)
    assert sum(((a[:, i] - b[:, j]) ** 2).sum() for i, j in path) == pytest.approx(D.DTW(window)(a, b) ** 2)


@pytest.mark.parametrize(("length", "window"), [(5001, None), (100_000, 100)])
def test_long_series_take_several_calls(length, window):
    a, b = np.random.default_rng(0).normal(size=(2, length))
    i, j = np.transpose(D.DTW(window).path(a, b))
    assert D.DTW(window)(a, b) == pytest.approx(np.linalg.norm(a[i] - b[j]))


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e200), (0, 1e-200)])
def test_extreme_values(offset, unit):
    search = nk.NearestNeighbors(n_neighbors=2, metric=D.DTW()).fit(
        offset + unit * np.array([[3, 4], [0, 1]])
    )
    assert search.kneighbors([[offset, offset]])[0][0] / unit == pytest.approx([1, 5])


@pytest.mark.parametrize(
    ("name", "window", "errors"),
    [
        ("GunPoint", 0, [0.0867, 0.0867, 0.0933]),
        ("ItalyPowerDemand", 0, [0.0447, 0.0447, 0.0496]),
        ("ArrowHead", 0, [0.2, 0.2, 0.2971]),
        ("OSULeaf", 30, [0.4793, 0.3884, 0.4091]),
    ],
)
def test_ucr_error_rates(name, window, errors):
    train, test = ucr(name)
    models = [
        nk.KNeighborsClassifier(1, metric=metric) for metric in (D.Euclidean(), D.DTW(window), "minkowski")
    ]
    assert [1 - model.fit(*train).score(*test) for model in models] == pytest.approx(errors, abs=5e-5)


def test_several_channels_of_unequal_lengths():
    train, test = ucr("JapaneseVowels")
    assert nk.KNeighborsClassifier(1).fit(*train).score(*test) > 0.94


def test_a_rectangular_table_is_one_series_a_row_and_is_not_scaled():
    X = np.random.default_rng(0).normal(size=(9, 6)) * np.arange(1, 7)
    expected = np.sort(D.DTW().pairwise(X[:, None]))[:, 1:3]
    model = nk.NearestNeighbors(n_neighbors=2, metric=D.DTW(), scale="range")
    for form in (X, learn_table(X), pl.DataFrame(X)):
        assert np.array_equal(model.fit(form).kneighbors()[0], expected)
    assert model.fit(X).kneighbors([np.repeat(X[4], 2)])[1][0, 0] == 4


def test_on_gives_the_order_of_the_steps():
    frame = pl.DataFrame({"b": [1, 0], "a": [0, 0], "c": [1, 1]})
    assert D.DTW().on("a", "b", "c").pairwise(frame)[0, 1] == 0
    assert D.DTW().pairwise(frame)[0, 1] == 1


@pytest.mark.parametrize("form", [list, lambda rows: pl.DataFrame(np.array(rows))])
def test_gaps_are_padding_at_the_end_and_interpolated_inside(form):
    with pytest.warns(nk.NearkinWarning, match="1 row: gaps") as caught:
        matrix = D.DTW().pairwise(form([[0, np.nan, 2, np.nan], [0.0, 1, 1, 2]]))
    assert (matrix[0, 1], len(caught)) == (0, 1)


def test_euclidean_on_series():
    X = np.random.default_rng(0).normal(size=(5, 3, 7))
    for distance in (D.Euclidean(), D.Manhattan(), D.Cosine()):
        assert np.array_equal(distance.pairwise(X), distance.pairwise(X.reshape(5, 21)))


def plain_word(values, segments, alphabet):
    scores = (values - values.mean()) / values.std() if np.ptp(values) else 0 * values
    means = np.repeat(scores, segments).reshape(segments, -1).mean(axis=1)
    return "".join(chr(97 + int(alphabet * norm.cdf(mean + 1e-10))) for mean in means)


@given(seeds, st.sampled_from([1, 4, 7, 70]), st.sampled_from([2, 3, 8]))
def test_symbolic_is_the_edit_distance_of_sax_words(seed, segments, alphabet):
    series, distance = walks(seed, 4, 30), D.Symbolic(segments, alphabet)
    words = ([plain_word(s[c], segments, alphabet) for s in series] for c in range(len(series[0])))
    assert np.array_equal(distance.pairwise(series), sum(map(D.Levenshtein().pairwise, words)))
    assert "triangle inequality" in nk.check_distance(distance, series)


@pytest.mark.parametrize(
    ("distance", "A", "B", "message"),
    [
        (D.DTW(0.1), [[1, 2]], None, r"window \(in steps\) must be a whole number"),
        (D.DTW(), ["a", "b"], None, "needs a column of series"),
        (D.DTW(), [[1, 2], [], [1]], None, "row 1 has no series"),
        (D.DTW(), np.ones((2, 2, 3)), np.ones((1, 3, 3)), "has 3 channels"),
        (D.DTW(), [[[1, 2], [np.nan, np.nan]]], None, "row 0 has an empty channel"),
        (D.Euclidean(), [[1, 2], [1]], None, "row 1 has 1 step.*DTW"),
        (D.Symbolic(4, 1), [[1, 2]], None, "alphabet must be"),
    ],
)
def test_mistakes_are_explained(distance, A, B, message):
    with pytest.raises(nk.NearkinError, match=message):
        distance.pairwise(A, B)
