import numpy as np
import pytest
from support import shared

import nearkin as nk
from nearkin.data._encoding import encode_table, learn_table
from nearkin.readers._read import read_dataset
from nearkin.readers._source import ReadOptions

TS = "# about\n@problemName p\n@univariate false\n@classLabel true b a\n@data\n"


def series_of(X):
    return [None if cell is None else cell.tolist() for cell in learn_table(X).items[0]]


def test_ts(saved):
    X, y = nk.read(saved(TS + "1,2,3:4,5,6:a\r\n\n7,?,8,?:9,1,NaN,?:B\n1:2:?\n", "x.ts"))
    np.testing.assert_equal(
        series_of(X), [[[1, 2, 3], [4, 5, 6]], [[7, np.nan, 8], [9, 1, np.nan]], [[1], [2]]]
    )
    assert y.tolist() == ["a", "b", None]


def test_ts_for_regression_and_without_labels(saved):
    data = read_dataset(saved("@targetLabel true\n@data\n1,2:3\n4,5:6\n", "x.ts"), None, ReadOptions())
    assert (data.y.tolist(), data.task()[0]) == ([3, 6], "regression")
    data = read_dataset(saved("@classLabel false\n@data\n1,2:3,4\n", "x.ts"), None, ReadOptions())
    assert (series_of(data.X), data.y) == ([[[1, 2], [3, 4]]], None)
    with pytest.raises(nk.NearkinError, match="no target"):
        data.task()


def test_ts_with_time_stamps(saved):
    text = "@timeStamps true\n@classLabel true a\n@data\n(2007-01-01 00:00:00,1),(2007-01-01 00:01:00,2):a"
    with pytest.warns(nk.NearkinWarning, match="time stamps"):
        assert series_of(nk.read(saved(text, "x.ts"))[0]) == [[[1, 2]]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TS + "1,2:3,4:a\n1,2:a", "line 7: the series has 1 channel, not 2"),
        (TS + "1,2:3:a", "line 6: .*equal length"),
        (TS + "1,x:a", "line 6: 'x' in a series"),
        (TS + "1,,2:a", "line 6: .*write \\? for a gap"),
        (TS + "1,inf:a", "line 6: .*infinity"),
        (TS + "1,2:c", "line 6: the label 'c'"),
        (TS + "1,2", "line 6: the line has no label"),
        ("@dimensions 3\n" + TS + "1:2:a", "2 channels, not 3"),
        ("@classLabel true\n@data", "followed by the classes"),
        ("@classLabel 1 2\n@data", "true or false"),
        ("@data\n1,2:1", "must say @classLabel"),
        ("@classLabel false", "ends before @data"),
        ("1,2:a", "line 1: expected"),
    ],
)
def test_damaged_ts(saved, text, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.read(saved(text, "x.ts"))


def test_ucr_drops_the_padding_and_keeps_any_number_of_classes(saved):
    text = "".join(f"{label}\t0.5\t1.5\tNaN\n" for label in range(40))
    data = read_dataset(saved(text, "Many_TRAIN.tsv"), None, ReadOptions())
    assert series_of(data.X) == [[[0.5, 1.5]]] * 40
    assert (data.y[39], data.task()[0]) == ("39", "classification")
    with pytest.raises(nk.NearkinError, match="line 41: expected a whole number for the class"):
        nk.read(saved(text + "0.5\t1.5\n", "Many_TRAIN.tsv"))


def test_which_tsv_files_are_series(saved):
    steps = np.random.default_rng(0).random((6, 30))
    text = "".join(f"{i % 2}\t" + "\t".join(map(str, row)) + "\n" for i, row in enumerate(steps))
    with pytest.warns(nk.NearkinWarning, match="format='tsv'"):
        assert series_of(nk.read(saved(text, "any.tsv"))[0]) == steps[:, None].tolist()
    assert nk.read(saved(text, "any.tsv"), header=False)[0].shape == (6, 30)
    assert nk.read(saved("a\tb\tc\n1\t2\t3\n", "x_TRAIN.tsv"))[0].columns == ["a", "b"]
    new = read_dataset(saved("1\t2\t3\n", "new.tsv"), False, ReadOptions(expected={"series": "series"}))
    assert new.X["series"].to_list() == [[[2, 3]]]


@pytest.mark.parametrize(
    ("name", "suffix", "shape"),
    [
        ("GunPoint", "tsv", (50, 1, 150)),
        ("ArrowHead", "tsv", (36, 1, 251)),
        ("BasicMotions", "arff", (40, 6, 100)),
    ],
)
def test_the_archives_formats_agree(name, suffix, shape):
    path = shared(f"series/{name}/{name}_TRAIN.ts")
    (X, y), (other_X, other_y) = nk.read(path), nk.read(path.with_suffix(f".{suffix}"))
    table = learn_table(other_X)
    same = encode_table(X, table.schema, table.positions)
    assert np.stack(same.items[0]).shape == shape
    np.testing.assert_allclose(np.stack(table.items[0]), np.stack(same.items[0]), atol=1e-6)
    assert y.tolist() == other_y.tolist()


def test_a_test_file_may_have_another_format():
    options = ReadOptions(expected={"relationalAtt": "series"})
    data = read_dataset(shared("series/BasicMotions/BasicMotions_TEST.ts"), "activity", options)
    assert data.y[0] == "Standing"


def test_unequal_lengths():
    X, y = nk.read(shared("series/JapaneseVowels/JapaneseVowels_TRAIN.ts"))
    shapes = sorted(cell.shape for cell in learn_table(X).items[0])
    assert (len(shapes), shapes[0], shapes[-1], len(set(y))) == (270, (12, 7), (12, 26), 9)


def test_a_bag_of_one_attribute_runs_through_time(saved):
    text = "@relation r\n@attribute s relational\n@attribute v real\n@end s\n@attribute c {a}\n@data\n"
    path = saved(text + "'1\\n2\\n3',a\n'4',a\n?,a", "x.arff")
    assert series_of(nk.read(path)[0]) == [[[1, 2, 3]], [[4]], None]
    assert nk.read(path, kinds={"s": "set"})[0]["s"].to_list() == [{1, 2, 3}, {4}, None]


GRAPHS = {
    "A": "1, 3\n3, 1\n2, 4\n4, 2\n",
    "graph_indicator": "1\n2\n1\n2\n3\n",
    "node_labels": "0\n1\n2\n3\n4\n",
    "edge_labels": "7\r\n7\r\n8\r\n8\r\n",
    "graph_labels": "1\n-1\n1\n",
}


def graph_folder(saved, **changes):
    files = {part: text for part, text in (GRAPHS | changes).items() if text is not None}
    return [saved(text, f"G/G_{part}.txt") for part, text in files.items()].pop().parent


def test_tudataset(saved):
    X, y = nk.read(graph_folder(saved))
    expected = [nk.Graph([(0, 1)], "02", "7"), nk.Graph([(0, 1)], "13", "8"), nk.Graph([], "4")]
    assert (X["graph"].to_list(), y.tolist()) == (expected, [1, -1, 1])


def test_tudataset_for_regression(saved):
    folder = graph_folder(saved, graph_labels=None, graph_attributes="0.5\n1\n2", node_labels=None)
    data = read_dataset(folder, None, ReadOptions())
    assert (data.task()[0], data.X["graph"][0].node_labels) == ("regression", ("", ""))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": None}, "TUDataset folder"),
        ({"graph_indicator": None}, "G_graph_indicator.txt is missing"),
        ({"A": "1, 3\n3, x"}, "G_A.txt, line 2 has '3, x'"),
        ({"A": "1, 3\n3"}, "line 2"),
        ({"A": "1, 3\n3, 6"}, "line 2 .*from 1 to 5"),
        ({"A": "0, 3"}, "line 1 .*from 1 to 5"),
        ({"A": "1, 2"}, "line 1 .*within one graph"),
        ({"graph_indicator": "1\n2\n1\n2\n99999999999"}, "line 5"),
        ({"node_labels": "0\n"}, "has 1 line and should have 5"),
        ({"graph_labels": "0\n1"}, "has 2 lines and should have 3"),
        ({"edge_labels": "7\n7\n8\n9"}, "graph 2: .*labels '8', '9'"),
    ],
)
def test_damaged_tudataset(saved, changes, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.read(graph_folder(saved, **changes))


@pytest.mark.parametrize(
    ("name", "counts"), [("MUTAG", (188, 3371, 3721, 125)), ("NCI1", (4110, 122747, 132753, 2057))]
)
def test_public_graphs(name, counts):
    X, y = nk.read(shared(f"graphs/{name}"))
    graphs = learn_table(X).items[0]
    assert (len(graphs), sum(map(len, graphs)), sum(len(g.edges) for g in graphs), sum(y == 1)) == counts


def test_trees_are_found_in_a_csv_file():
    table = learn_table(nk.read(shared("trees/trec-questions-test.csv.gz"))[0])
    assert list(table.schema.kinds.values()) == ["text", "tree", "tree"]
    assert table.items[1][0].label == "SYNT##root"


def test_kinds_parse_text_cells(saved):
    path = saved('basket,t,s,y\n"a b, c",(x y),1 2,p\nd e,(z),3,q\n')
    data = read_dataset(path, None, ReadOptions({"basket": "set", "t": "tree", "s": "series"}))
    table = learn_table(data.rows, data.kinds)
    assert table.items[0].tolist() == [{"a b", "c"}, {"d e"}]
    assert table.items[1].tolist() == [nk.Tree("x", "y"), nk.Tree("z")]
    assert [cell.tolist() for cell in table.items[2]] == [[[1, 2]], [[3]]]
    assert table.schema.written_kind(0) == "set:comma"
    with pytest.raises(nk.NearkinError, match=r"column 't', row 2 \(line 3\): the tree ends"):
        nk.read(saved("t,y\n(a),p\n(b,q\n"), kinds={"t": "tree"})


def test_an_empty_step_is_a_gap(saved):
    from_ucr = nk.read(saved("1\t5\t\t7\n2\t1\t2\t3\n", "x_TRAIN.tsv"))[0]["series"][0].to_list()
    from_cell = nk.read(saved('s,y\n"5,,7",a\n"1,2,3",b\n'), kinds={"s": "series"})[0]["s"][0]
    np.testing.assert_array_equal([from_ucr, from_cell], [[[5, np.nan, 7]]] * 2)


@pytest.mark.parametrize("step", ["#DIV/0!", "(1.5)"])
def test_a_slip_in_the_first_series_is_no_header(saved, step):
    with pytest.raises(nk.NearkinError, match="line 1: .* in a series is not a number"):
        nk.read(saved(f"1\t{step}\t2\n2\t1\t2\n", "x_TRAIN.tsv"))
