"""Kernels on strings and series against their definitions."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

import nearkin as nk
from nearkin.kernels._series import GlobalAlignment
from nearkin.kernels._strings import Spectrum, Subsequence
from nearkin.measures import learn_table_for


def strings(longest):
    return st.lists(
        st.text("ab\0😀", max_size=longest) | st.text("ab", max_size=longest), min_size=1, max_size=10
    )


def products(features, A, B):
    first, second = ([features(text) for text in side] for side in (A, B))
    return [[sum(a[key] * b[key] for key in a) for b in second] for a in first]


@given(strings(40), strings(40), st.sampled_from([1, 2, 3, 4, 7, 13]))
def test_spectrum_counts_shared_substrings(train, later, k):
    def features(text):
        return Counter(text[i : i + k] for i in range(len(text) - k + 1))

    assert Spectrum(k).pairwise(later, train).tolist() == products(features, later, train)
    # A learner packs later rows under the training vocabulary, and their own values must still be whole.
    kernel = Spectrum(k).fit(train)
    new, old = (kernel._fitted.pack(learn_table_for(kernel, side)) for side in (later, train))
    assert kernel._fitted.block(new, old).tolist() == products(features, later, train)
    assert kernel._fitted.diagonal(new).tolist() == np.diagonal(products(features, later, later)).tolist()


@given(strings(9), strings(9), st.integers(1, 4), st.sampled_from([0.3, 1]))
def test_subsequence_weighs_each_by_its_span(A, B, k, decay):
    def features(text):
        weights = Counter()
        for places in combinations(range(len(text)), k):
            weights["".join(text[i] for i in places)] += decay ** (places[-1] - places[0] + 1)
        return weights

    np.testing.assert_allclose(Subsequence(k, decay).pairwise(A, B), products(features, A, B), rtol=1e-12)


def test_cat_and_car():
    assert Subsequence(2, 0.7)("cat", "car") == pytest.approx(0.7**4)
    assert Subsequence(2, 0.7).normalized()("cat", "car") == pytest.approx(1 / (2 + 0.7**2))


@pytest.mark.parametrize("kernel", [Spectrum(3), Subsequence(3)])
def test_strings_without_features_normalize_to_one_value(kernel):
    expected = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(kernel.normalized().pairwise(["", "ab", "abcd"]), expected)


@pytest.mark.parametrize("kernel", [Spectrum(4), Subsequence(3).normalized()])
def test_string_kernels_are_definite_and_find_promoters(kernel):
    X, y = nk.read(shared("strings/promoters.csv"), "label")
    assert "positive semi-definite" in nk.check_kernel(kernel, X)
    assert np.mean(nk.KNeighborsClassifier(metric=kernel.distance()).fit(X, y).predict(None) == y) > 0.75


def test_long_strings_take_several_calls_or_are_refused():
    assert Subsequence(2, 1).pairwise(["a" * 3000], ["a" * 4000]).item() == 3000 * 2999 * 4000 * 3999 / 4
    with pytest.raises(nk.NearkinError, match="overflows"):
        Subsequence(100, 1).pairwise(["a" * 1500])


def plain_log_sum(a, b, scale):
    """By antidiagonals, in logarithms."""
    exponents = -((a[:, :, None] - b[:, None]) ** 2).sum(axis=0) / (2 * scale**2)
    local, (n, m) = exponents - np.log(2 - np.exp(exponents)), exponents.shape
    table = np.full((n + 1, m + 1), -np.inf)
    table[0, 0] = 0
    for total in range(n + m - 1):
        i = np.arange(max(0, total - m + 1), min(n, total + 1))
        j = total - i
        table[i + 1, j + 1] = local[i, j] + np.logaddexp(
            np.logaddexp(table[i, j], table[i + 1, j]), table[i, j + 1]
        )
    return table[n, m]


def plain_alignment(a, b, scale):
    return np.exp(plain_log_sum(a, b, scale) - (plain_log_sum(a, a, scale) + plain_log_sum(b, b, scale)) / 2)


@given(st.integers(0, 999), st.sampled_from([1, 3]), st.sampled_from([0.01, 0.3, 5]), st.sampled_from([1, 9]))
def test_global_alignment_sums_over_alignments(seed, channels, scale, split):
    random = np.random.default_rng(seed)
    series = [random.normal(size=(channels, n)) for n in random.integers(1, 10, 10)]
    A, B = series[:split], series[split:]
    expected = [[plain_alignment(a, b, scale) for b in B] for a in A]
    np.testing.assert_allclose(GlobalAlignment(scale).pairwise(A, B), expected, rtol=1e-10, atol=1e-300)


def test_long_series_do_not_overflow():
    a, b = np.sin(np.arange(2500) / 40)[None], np.sin(np.arange(2400) / 39)[None]
    assert 0 < GlobalAlignment(3)(a, b) == pytest.approx(plain_alignment(a, b, 3), rel=1e-8, abs=0)


def test_global_alignment_is_definite_and_free_of_units():
    X, _ = nk.read(shared("series/GunPoint/GunPoint_TRAIN.ts"))
    assert "positive semi-definite" in nk.check_kernel(GlobalAlignment(), X)
    series = np.array(X.to_series().to_list())[:9]
    np.testing.assert_allclose(GlobalAlignment().pairwise(series * 1e200), GlobalAlignment().pairwise(series))
    assert GlobalAlignment().pairwise([[2, 2], [2, 2]]).tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (Spectrum(0), ["a"], "k must be"),
        (Subsequence(2, 1.5), ["a"], "decay of at most 1"),
        (Subsequence(90, 0.01), ["a"], "too small"),
        (GlobalAlignment(0), [[1, 2]], "length_scale must be"),
    ],
)
def test_mistakes_are_explained(kernel, X, message):
    with pytest.raises(nk.NearkinError, match=message):
        kernel.pairwise(X)
