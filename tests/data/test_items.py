import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import Graph, NearkinError, Tree
from nearkin.data import export_state, from_state
from nearkin.data._encoding import encode_table, learn_table
from nearkin.data._kinds import Kind
from nearkin.data._table import Table


def only_column(X, kinds=None):
    table = learn_table(X, kinds)
    assert table.schema.width == 1
    return table.schema.kind(0), table.items[0].tolist()


def as_lists(cells):
    return [None if cell is None else cell.tolist() for cell in cells]


@pytest.mark.parametrize(
    "X",
    [
        [[1, 2, 3], None, [4, 5]],
        [np.array([1, 2, 3]), None, np.array([4.0, 5.0], dtype=np.float32)],
        [pd.Series([1, 2, 3]), None, pd.Series([4, 5])],
        np.array([[[1, 2, 3]], [[np.nan] * 3], [[4, 5, np.nan]]]),
        pl.Series([[1, 2, 3], None, [4, 5]]),
        pl.DataFrame({"s": [[1, 2, 3], [], [4, 5]]}),
        pl.DataFrame({"s": [[[1, 2, 3]], None, [[4, 5]]]}),
        pl.DataFrame({"s": [[1, 2, 3], None, [4, 5]]}).to_arrow(),
        pd.DataFrame({"s": [np.array([1, 2, 3]), np.nan, [4, 5]]}),
    ],
)
def test_series_in_every_container(X):
    kind, cells = only_column(X)
    assert kind is Kind.SERIES
    assert as_lists(cells) == [[[1, 2, 3]], None, [[4, 5]]]
    assert all(cell.dtype == np.float64 and cell.flags.c_contiguous for cell in cells[::2])


def test_channels_come_first_and_are_copied():
    X = np.asfortranarray(np.arange(24.0).reshape(2, 3, 4))
    for given in (X, list(X), X.tolist(), pl.DataFrame({"s": X}), pd.Series(list(X))):
        _, cells = only_column(given)
        assert as_lists(cells) == X.tolist()
        assert all(cell.flags.c_contiguous and not np.shares_memory(cell, X) for cell in cells)


def test_a_rectangle_is_a_table_unless_series_are_expected():
    assert not learn_table([[1, 2], [3, 4]]).items
    assert as_lists(only_column([[1, 2], [3, 4]], {0: "series"})[1]) == [[[1, 2]], [[3, 4]]]
    assert only_column([[1, 2], [3, 4]], {0: "set"})[1] == [{1, 2}, {3, 4}]
    series, sets = learn_table([[1, 2, 3], [4]]), learn_table([["a", "b"], ["c"]])
    assert as_lists(encode_table([[7, 8]], series.schema, series.positions).items[0]) == [[[7, 8]]]
    assert encode_table([["a"], ["b"]], sets.schema, sets.positions).items[0].tolist() == [{"a"}, {"b"}]


@pytest.mark.parametrize(
    ("X", "kinds", "expected"),
    [
        ([{"a", "b"}, set(), None], None, [{"a", "b"}, set(), None]),
        ([[], ["a", "b", "a"]], None, [set(), {"a", "b"}]),
        (pl.DataFrame({"s": [["a", None], []]}), None, [{"a"}, set()]),
        (pl.DataFrame({"s": [[1, 2], [3, 3]]}), {"s": "set"}, [{1, 2}, {3}]),
        ([{(0, 1), (2, 3.5)}], None, [{(0, 1), (2, 3.5)}]),
        (np.zeros((1, 3, 2)), {0: "set"}, [{(0, 0)}]),
        (["whole milk; eggs", "rye bread", "?"], {0: "set"}, [{"whole milk", "eggs"}, {"rye bread"}, None]),
        (["a b", "007 7"], {0: "set"}, [{"a", "b"}, {"007", 7}]),
        (["a b", "c"], {0: "set:comma"}, [{"a b"}, {"c"}]),
        (["{a, b}", "['c', 'd, e']", "[]"], {0: "set"}, [{"a", "b"}, {"c", "d, e"}, set()]),
        (["['a' 'b']"], {0: "set"}, [{"a", "b"}]),
        (["[(0, 1), [2, 3]]"], {0: "set"}, [{(0, 1), (2, 3)}]),
    ],
)
def test_sets(X, kinds, expected):
    kind, cells = only_column(X, kinds)
    assert (kind, cells) == (Kind.SET, expected)
    assert type(cells[0]) is frozenset


def test_new_rows_are_split_as_the_training_rows_were():
    table = learn_table(["whole milk, eggs"], {0: "set"})
    assert encode_table(["whole milk"], table.schema, table.positions).items[0][0] == {"whole milk"}


@pytest.mark.parametrize("text", ["1,2:3,4", "[[1, 2], [3, 4]]", "[[1. 2.]\n [3. 4.]]", "1 2 ? : 3 4 NaN"])
def test_series_from_text(text):
    assert as_lists(only_column([text], {0: "series"})[1]) == [[[1, 2], [3, 4]]]


@pytest.mark.parametrize("text", ["(S (NP a) b)", "( (S (NP a) b))", "(a(b)(c))", "{a{b}{c}}", "{a b{c}}"])
def test_a_text_column_of_trees_is_found(text):
    for X in ([text, None], pl.DataFrame({"t": [text, None]})):
        assert only_column(X) == (Kind.TREE, [Tree.parse(text), None])
    assert only_column([text], {0: "text"}) == (Kind.TEXT, [text])


@pytest.mark.parametrize(
    "text",
    ["(none)", "(1, 2)", "((1, 2), (3, 4))", '{"a": {"b": 1}}', "((..((...))..))", "(a) or (b)", "f(g(x))"],
)
def test_other_brackets_are_text(text):
    assert only_column([text, text])[0] is Kind.TEXT


def test_graphs():
    path = Graph([(0, 1), (1, 2)])
    assert only_column([nx.path_graph(3), path, None]) == (Kind.GRAPH, [path, path, None])
    assert only_column([nx.path_graph(3), nx.path_graph(3)]) == (Kind.GRAPH, [path, path])


def test_items_beside_other_columns():
    rows = [[1.5, "a", [1, 2], {"x"}, Tree("t"), nx.path_graph(2)], [2, "b", [3], set(), None, Graph()]]
    for X in (rows, pd.DataFrame(rows, columns=list("abcdef"))):
        schema = learn_table(X).schema
        assert list(map(schema.kind, range(6))) == ["number", "category", "series", "set", "tree", "graph"]


@pytest.mark.parametrize(
    ("X", "kinds", "message"),
    [
        ([[1, 2], [1, "x", 3]], None, "row 1: .* is not a series"),
        ([[1, 2], [np.inf]], None, "row 1: .*infinity"),
        ([[1, 2, 3], [[1, 2], [3, 4]]], None, "row 1: the series has 2 channels"),
        (["1 2", "1,5; 2,5"], {0: "series"}, "row 1: .*decimal commas"),
        (["1 2", "1 x"], {0: "series"}, "row 1: 'x' in a series is not a number"),
        ([{"a"}, 3], None, "row 1: '3' is not a set"),
        ([{"a"}, {("b", 1)}], None, "row 1: a set holds"),
        (["(a (b))"] * 10 + ["(a (b)"], None, "row 10: .*1 bracket still open"),
        ([Tree("a"), 3], None, "row 1: a tree is read from text"),
        ([Graph(), nx.DiGraph()], None, "row 1: a graph must be undirected"),
        (pl.DataFrame({"s": [[1], [2]]}), {"s": "number"}, "should hold a number"),
    ],
)
def test_malformed_items_are_reported_by_row(X, kinds, message):
    with pytest.raises(NearkinError, match=message):
        learn_table(X, kinds)


@pytest.mark.parametrize(
    ("X", "wrong"),
    [
        ([[1, 2], [3]], np.zeros((1, 1, 2))),
        ([[1, 2], [3]], np.zeros((2, 2))),
        ([[1, 2], [3]], "1 2"),
        ([{"a"}, {"b"}], frozenset([frozenset()])),
        ([Tree("a"), None], Graph()),
        ([Graph(), None], Tree("a")),
        (["a", "b"], 3),
    ],
)
def test_restoring_checks_each_item(X, wrong):
    table = learn_table(X)
    state = export_state(table)
    assert str(from_state(Table, state, table.schema).items[0]) == str(table.items[0])
    state["items"][0][1] = wrong
    with pytest.raises(ValueError, match="column '0'"):
        from_state(Table, state, table.schema)
