"""The ranking of columns that trees and rules share."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nearkin.data import learn_table
from nearkin.trees import ROW_MASK, rank_columns


def random_values(seed, rows, copies=1):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(-k, k + 1, rows) for k in (0, 1, 2, 500) * copies]).astype(float)
    X[random.random(X.shape) < random.choice([0, 0.6])] = random.choice([0, -0.0, 7])
    X[random.random(X.shape) < random.choice([0, 0.2, 0.7])] = np.nan
    return X


def cells_of(ranked):
    """The table that the ranking describes."""
    bins = ranked.bins
    places, listed = np.tile(bins.common, (ranked.rows, 1)), ranked.entries >> 32
    places[ranked.entries & ROW_MASK, bins.column[listed]] = listed
    assert (places >= 0).all()
    return np.where(np.isinf(bins.value), np.nan, bins.value)[places]


@given(st.integers(0, 10**6), st.integers(1, 60), st.booleans(), st.booleans())
def test_the_ranking_lists_every_cell_in_order(seed, rows, is_sparse, omit_common):
    X = random_values(seed, rows)
    table = learn_table(sparse.csr_matrix(X) if is_sparse else X, {2: "category"})
    ranked = rank_columns(table, omit_common=omit_common)
    bins, cells = ranked.bins, table.dense()
    assert np.array_equal(cells_of(ranked), cells, equal_nan=True)
    assert (np.diff(ranked.entries) > 0).all()
    assert not np.isin(ranked.entries >> 32, bins.common).any()
    assert np.array_equal(ranked.entries_per_row(), np.bincount(ranked.entries & ROW_MASK, minlength=rows))
    for column, values in enumerate(cells.T):
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        own, common = bins.value[bins.start[column] : bins.start[column + 1]], bins.common[column]
        assert own.tolist() == [*np.union1d(distinct, [0]), np.inf]
        if table.is_sparse:
            assert bins.value[common] == 0
        elif omit_common and not table.is_category[column]:
            assert (values == bins.value[common]).sum() == counts.max(initial=0)
        else:
            assert common == -1


def test_blocks_of_columns_join_up_on_any_number_of_threads():
    table = learn_table(random_values(0, 9000, copies=8))
    one, three = rank_columns(table, 1), rank_columns(table, 3)
    assert np.array_equal(cells_of(three), table.values, equal_nan=True)
    assert all(map(np.array_equal, (one.entries, *one.bins), (three.entries, *three.bins)))
