"""A file's first lines decide its format where its name does not."""

import numpy as np
import pytest

import nearkin as nk
from nearkin.readers import _source

STEPS = [[0.5, 1.5, 2.5], [3.5, 4.5], [5.5, 6.5, 7.5], [8.5, 9.5]]


@pytest.mark.parametrize("label", ["{}", "{:.1e}", "+{}", "{:.2f}"])
@pytest.mark.parametrize("padding", ["nan", "NaN", "NA", "?"])
@pytest.mark.parametrize(
    ("name", "separator"), [("A_TRAIN.tsv", "\t"), ("A_TEST.txt", "  "), ("A_TRAIN", ",")]
)
def test_ucr_series(saved, read, label, padding, name, separator):
    rows = [[label.format(1 + row % 2), *map(str, steps), padding][:4] for row, steps in enumerate(STEPS)]
    X, y, _ = read(saved("".join(separator.join(row) + "\n" for row in rows[::-1]), name))
    assert ([cell[0] for cell in X["series"].to_list()], y.tolist()) == (STEPS[::-1], list("2121"))


def test_a_table_with_such_a_name_stays_a_table(saved, read):
    assert read(saved("1,0.5,0\n2,1.5,1\n3,2.5,0\n", "A_TRAIN.txt"))[1].tolist() == [0, 1, 0]


@pytest.mark.parametrize("tail", [":", ""])
def test_a_ts_file_without_labels(saved, tail):
    text = f"@problemName p\n@univariate false\n@dimension 2\n@targetlabel false\n@data\n1,2:3,4{tail}\n"
    X, y = nk.read(saved(text, "x.ts"))
    assert (X["series"].to_list(), y) == ([[[1, 2], [3, 4]]], None)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("1e-05 1:0.5\n2.5E+1 2:1\n", [1e-5, 25]),
        ("1\n-1 \n" * 40 + "1 2:1\n", [1, -1] * 40 + [1]),
        ("  +1 qid:3 1:-1e-3 2:nan\n", [1]),
    ],
)
def test_libsvm_without_a_suffix(saved, text, labels):
    X, y = nk.read(saved(text, "train"))
    assert (X.format, X.shape[1], y.tolist()) == ("csr", 2, labels)


@pytest.mark.parametrize("name", ["train", "train.svm"])
@pytest.mark.parametrize("text", ["1,3 1:0.5\n2 2:1\n", "2 2:1\n1,3 1:0.5\n"])
def test_several_labels_are_refused(saved, name, text):
    with pytest.raises(nk.NearkinError, match="has several labels"):
        nk.read(saved(text, name))


def test_times_are_not_features(saved, read):
    assert read(saved("10:30\n11:45\n", "times"), False)[0].rows() == [(37800,), (42300,)]


def test_a_test_file_that_lacks_feature_zero(saved, read):
    X, y = nk.read(saved("1 0:1 1:1\n2 2:5\n", "train.svm"))
    model, path = nk.KNeighborsClassifier(1).fit(X, y), saved("1 1:1\n2 2:5\n", "test.svm")
    with pytest.warns(nk.NearkinWarning, match="zero_based=True"):
        model.predict(nk.read(path)[0])
    assert "zero_based=True" in read(path, n_features=3)[2]
    np.testing.assert_array_equal(model.predict(nk.read(path, zero_based=True)[0]), [1, 2])


def test_a_training_file_that_lacks_feature_zero(saved):
    model = nk.KNeighborsClassifier(1).fit(*nk.read(saved("1 1:1\n2 2:5\n", "train.svm")))
    with pytest.raises(nk.NearkinError, match="zero_based=True"):
        model.predict(nk.read(saved("1 0:1 1:1\n2 2:5\n", "test.svm"))[0])


@pytest.mark.parametrize("before", ["", "a,b\n", "a,b\r"])
@pytest.mark.parametrize("name", ["x.csv", "x.arff", "x"])
def test_a_line_one_byte_past_the_limit(saved, monkeypatch, before, name):
    monkeypatch.setattr(_source, "MAX_LINE_BYTES", limit := (1 << 20) + 7)
    with pytest.raises(nk.NearkinError, match="a line of more than"):
        nk.read(saved(before + "x" * (limit + 1) + "\n1,2\n", name))
    assert len(_source.read_bytes(saved(before + "x" * limit + "\n1,2\n", name)).read()) > limit
