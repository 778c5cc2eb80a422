import datetime
import json
import os
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError

import nearkin as nk
from nearkin import distances as D

FRAME = pl.DataFrame(
    {
        "size": [1.0, None, 3.0, 4.0],
        "colour": ["red", "blue", None, "red"],
        "day": [datetime.date(2024, 1, day) for day in (1, 2, 3, 9)],
    }
)
LABELS = ["a", "b", "a", "ü"]


@pytest.fixture
def saved(tmp_path):
    nk.save(nk.KNeighborsClassifier(2, scale="range").fit(FRAME, LABELS), tmp_path / "model.nk")
    return tmp_path / "model.nk"


def rewritten(path, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        header, arrays = json.loads(archive.read("model.json")), archive.read("arrays.bin")
    change(header)
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", json.dumps(header))
        archive.writestr("arrays.bin", arrays)
    return path


def test_a_composed_measure_comes_back_whole(tmp_path):
    metric = 2 * D.Mixed(weights={"size": 3}).on("size", "colour") + D.Minkowski(np.inf).on("day")
    model = nk.KNeighborsClassifier(3, metric=metric, scale="zscore", kinds={"colour": "category"}).fit(
        FRAME, LABELS
    )
    nk.save(model, tmp_path / "model.nk")
    loaded = nk.load(tmp_path / "model.nk")
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))


def test_sparse_rows_come_back(tmp_path):
    X = sparse.random(30, 2000, 0.01, "csr", random_state=0)
    model = nk.KNeighborsRegressor().fit(X, np.arange(30))
    nk.save(model, tmp_path / "model.nk")
    assert np.array_equal(nk.load(tmp_path / "model.nk").predict(X), model.predict(X))


def test_equal_models_give_equal_files(saved, tmp_path):
    nk.save(nk.load(saved), tmp_path / "again.nk")
    assert (tmp_path / "again.nk").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize(
    "params",
    [{"weights": np.exp}, {"metric": lambda a, b: 1.0}, {"metric": D.Euclidean() + D.Function(np.dot)}],
)
def test_a_function_is_refused_by_name_before_writing(params, saved):
    before, [name] = saved.read_bytes(), params
    with pytest.raises(nk.ModelFileError, match=f"parameter '{name}'.*Python function"):
        nk.save(nk.KNeighborsClassifier(1, **params).fit([[0], [1]], [0, 1]), saved)
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == [saved.name]


def test_only_our_own_fitted_learners_are_saved(tmp_path):
    class Mine(nk.BaselineClassifier):
        pass

    for model in (DummyClassifier(), Mine()):
        with pytest.raises(nk.ModelFileError, match=type(model).__name__):
            nk.save(model.fit([[0]], [1]), tmp_path / "model.nk")
    with pytest.raises(NotFittedError):
        nk.save(nk.BaselineClassifier(), tmp_path / "model.nk")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=3), "format version 3, newer.*upgrade"),
        (lambda header: header.update(version=0), "damaged"),
        (lambda header: header.update(format="other"), "not a nearkin model"),
        (lambda header: header["model"].update({"class": "os.system"}), "'os.system'.*does not know"),
        (lambda header: header["model"].update({"class": "save"}), "'save'.*does not know"),
        (lambda header: header["model"]["params"].update(depth=3), "parameter 'depth'.*upgrade"),
        (lambda header: header["model"].pop("state"), "damaged"),
        (
            lambda header: header["model"]["state"]["weights"].update(shape=[2**30, 2**30]),
            "larger than the file",
        ),
        (lambda header: header["model"]["state"]["weights"].update(dtype="|O8"), "no valid type"),
        (lambda header: header.update(model=json.loads("[" * 200 + "]" * 200)), "nested more than 100"),
    ],
)
def test_an_altered_file_gets_a_clear_message(saved, change, message):
    with pytest.raises(nk.ModelFileError, match=message):
        nk.load(rewritten(saved, change))


def test_nothing_is_unpacked(saved):
    with pytest.raises(nk.ModelFileError, match="without compression"):
        nk.load(rewritten(saved, lambda header: None, zipfile.ZIP_DEFLATED))


def test_other_files_are_named_as_such(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n")
    with pytest.raises(nk.ModelFileError, match="not a nearkin model"):
        nk.load(tmp_path / "data.csv")
    with pytest.raises(FileNotFoundError, match="no such file"):
        nk.load(tmp_path / "absent.nk")


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_is_noticed_or_harmless(tmp_path_factory, where, flip, is_cut):
    path, model = (
        tmp_path_factory.mktemp("damage") / "m.nk",
        nk.KNeighborsClassifier(2, scale="range").fit(FRAME, LABELS),
    )
    nk.save(model, path)
    data = bytearray(path.read_bytes())
    data[int(where * len(data))] ^= flip
    path.write_bytes(data[: int(where * len(data))] if is_cut else data)
    try:
        loaded = nk.load(path)
    except nk.ModelFileError:
        return
    assert np.array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))
