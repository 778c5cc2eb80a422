from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from nearkin import NearkinError
from nearkin.data._encoding import learn_table
from nearkin.data._scaling import Scaling
from nearkin.data._statistics import column_statistics


def scaled(X, scale):
    table = learn_table(X)
    return Scaling.learn(table, scale).apply(table)


@pytest.mark.parametrize(("scale", "peer"), [("range", MinMaxScaler), ("zscore", StandardScaler)])
def test_agrees_with_scikit_learn_on_new_rows(scale, peer):
    X = np.random.default_rng(0).normal(5, 3, (30, 3))
    X[::7, 1] = np.nan
    table = learn_table(X)
    ours = Scaling.learn(table.take(slice(20)), scale).apply(table)
    np.testing.assert_allclose(ours.values, peer().fit(X[:20]).transform(X), atol=1e-12)


@pytest.mark.parametrize("scale", ["range", "zscore"])
def test_a_constant_column_scales_to_zero_and_categories_stay(scale):
    values = scaled([[0.1, name, None] for name in "abc"], scale).values
    np.testing.assert_array_equal(values, [[0, code, np.nan] for code in range(3)])


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e200), (0, 1e-200), (0, 100)])
def test_offsets_and_units_make_no_difference(offset, unit):
    X = offset + unit * np.array([[0.0], [1], [2]])
    np.testing.assert_allclose(scaled(X, "zscore").values[:, 0], [-(1.5**0.5), 0, 1.5**0.5], atol=1e-12)
    np.testing.assert_allclose(scaled(X, "range").values[:, 0], [0, 0.5, 1])


def test_sparse_columns_are_only_divided():
    table = scaled(sparse.csr_matrix([[0.0, -2], [4, 0], [0, 2]]), "range")
    assert table.is_sparse
    assert table.dense().tolist() == [[0, -0.5], [1, 0], [0, 0.5]]


@given(
    arrays(float, (5, 3), elements=st.sampled_from([0, 0.1, -3, 7, np.nan]), fill=st.nothing()),
    arrays(int, 5, elements=st.integers(0, 3)),
)
def test_statistics_count_weights_as_copies_whether_dense_or_sparse(X, weights):
    known = [column[~np.isnan(column)] for column in np.repeat(X, weights, axis=0).T]
    expected = [
        [f(column) if len(column) else 0 for column in known] for f in (len, min, max, np.mean, np.std)
    ]
    for values in (X, sparse.csr_matrix(X)):
        np.testing.assert_allclose(astuple(column_statistics(values, weights * 1.0)), expected, atol=1e-12)


def test_an_unknown_scale():
    with pytest.raises(NearkinError, match="None, 'range' or 'zscore'"):
        scaled([[1]], "minmax")
