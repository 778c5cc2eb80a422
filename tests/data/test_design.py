import numpy as np
import polars as pl
import pytest
from scipy import sparse

from nearkin.data import export_state, from_state
from nearkin.data._design import Design
from nearkin.data._encoding import encode_table, learn_table

FRAME = pl.DataFrame({"age": [1.0, None, 3.0, 8.0], "town": ["b", "a", None, "c"], "size": [5, 6, 7, 8]})


def names(design):
    return [design.name(output) for output in range(design.width)]


def test_categories_and_gaps_become_marks():
    table = learn_table(FRAME)
    design = Design.learn(table)
    assert names(design) == [
        *["age", "age is missing"],
        *["town = a", "town = b", "town = c", "town is missing"],
        "size",
    ]
    assert design.apply(table).tolist() == [
        [1, 0, 0, 1, 0, 0, 5],
        [4, 1, 1, 0, 0, 0, 6],
        [3, 0, 0, 0, 0, 1, 7],
        [8, 0, 0, 0, 1, 0, 8],
    ]


def test_weights_count_as_copies_and_unseen_categories_are_zeros():
    table = learn_table(FRAME)
    design = Design.learn(table, np.array([3.0, 0, 1, 0]))
    assert names(design) == ["age", "town = b", "town is missing", "size"]
    new = pl.DataFrame({"age": [None, 2.0], "town": ["c", "z"], "size": [None, 1]})
    rows = encode_table(new, table.schema, table.flat, learning=True)
    assert design.apply(rows).tolist() == [[1.5, 0, 0, 5.5], [2, 0, 0, 1]]


def test_sparse_rows_stay_sparse_and_agree_with_dense():
    values = np.array([[0, 1, np.nan], [2, 0, 0], [np.nan, 2, 3.0]])
    tables = [learn_table(X, {1: "category"}) for X in (values, sparse.csr_matrix(values))]
    dense, thin = (Design.learn(table).apply(table) for table in tables)
    np.testing.assert_array_equal(sparse.csr_matrix(thin).toarray(), dense)
    table = learn_table(sparse.csr_matrix(values))
    assert Design.learn(table).apply(table).toarray().tolist() == [
        [0, 0, 1, 1.5, 1],
        [2, 0, 0, 0, 0],
        [1, 1, 2, 3, 0],
    ]


def test_many_categories_give_a_sparse_matrix():
    table = learn_table(pl.DataFrame({"zip": np.arange(600) % 300}), {"zip": "category"})
    matrix = Design.learn(table).apply(table)
    assert matrix.shape == (600, 300)
    assert matrix.indices.tolist() == [*range(300)] * 2


def test_restoring_checks_the_state():
    table = learn_table(FRAME)
    design = Design.learn(table)
    state = export_state(design)
    np.testing.assert_array_equal(from_state(Design, state, table.schema).apply(table), design.apply(table))
    for key in ("positions", "source", "code"):
        with pytest.raises(ValueError, match="design|'source' is out of range"):
            from_state(Design, state | {key: state[key] + 3}, table.schema)
