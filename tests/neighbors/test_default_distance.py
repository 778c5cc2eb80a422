"""The default distance follows the columns."""

import json

import numpy as np
import polars as pl
import pytest

import nearkin as nk
from nearkin import distances as D
from nearkin.data._encoding import learn_table

WORDS = [f"{stem}{n}" for n in range(6) for stem in ("apple", "kiwi")]
SERIES = [[float(n % 2)] * (n + 1) for n in range(12)]
LABELS = np.arange(12) % 2


@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (WORDS, D.Levenshtein()),
        (SERIES, D.DTW()),
        ([set(word) for word in WORDS], D.Jaccard()),
        ([f"(S (W {' '.join(word)}))" for word in WORDS], D.TreeEdit()),
        (pl.DataFrame({"a": WORDS, "b": WORDS}), D.Levenshtein().on("a") + D.Levenshtein().on("b")),
        (pl.DataFrame({"x": LABELS, "trace": SERIES}), D.Mixed() + D.DTW().on("trace")),
    ],
)
@pytest.mark.filterwarnings("error")
def test_each_kind_has_its_distance_and_survives_a_model_file(X, expected, tmp_path):
    model = (
        nk.KNeighborsClassifier(3, scale="range").fit(X[:10], LABELS[:10]).partial_fit(X[10:], LABELS[10:])
    )
    assert model.distance_ == model.effective_metric_ == expected
    assert (model.predict(None) == LABELS).all()
    assert repr(expected) in str(model)
    assert json.loads(json.dumps(model.explain(X, 3).to_dict()))["prediction"] == 1
    nk.save(model, tmp_path / "model.nk")
    assert np.array_equal(nk.load(tmp_path / "model.nk").kneighbors(X), model.kneighbors(X))


def test_graphs():
    networkx = pytest.importorskip("networkx")
    search = nk.NearestNeighbors(n_neighbors=1).fit([networkx.path_graph(2), networkx.cycle_graph(4)])
    assert search.distance_ == D.GraphEdit()
    assert np.ravel(search.kneighbors([networkx.path_graph(4)])).tolist() == [1, 1]


@pytest.mark.parametrize(("other", "expected"), [(LABELS, D.Mixed()), (SERIES, D.DTW())])
def test_free_text_beside_other_columns_is_left_out(other, expected):
    with pytest.warns(nk.NearkinWarning, match="left out 'note'"):
        model = nk.KNeighborsClassifier().fit(pl.DataFrame({"note": WORDS, "x": other}), LABELS)
    assert model.distance_ == expected


@pytest.mark.parametrize(
    ("X", "metric"),
    [
        (np.random.default_rng(0).normal(size=(12, 5)) * np.arange(1, 6), D.DTW()),
        (
            pl.DataFrame({"name": ["ab", "AB", "abc"] * 4, "x": np.arange(12) ** 2, "z": LABELS}),
            D.Levenshtein().on("name") + D.Euclidean().on("x", "z"),
        ),
    ],
)
def test_rows_encoded_for_cross_validation_give_the_same_neighbours(X, metric):
    forms = [X, learn_table(X), pl.DataFrame(X)]
    model = nk.NearestNeighbors(metric=metric, scale="range")
    first, *others = [model.fit(train).kneighbors(later) for train in forms for later in forms]
    assert all(np.array_equal(first, other) for other in others)
