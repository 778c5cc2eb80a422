import numpy as np
import polars as pl
import pytest

import nearkin as nk
from nearkin import distances as D

X = pl.DataFrame({"age": [20.0, 40, 60], "city": ["Oslo", "Rome", "Rome"], "name": ["anna", "bo", "clemens"]})
NEW = pl.DataFrame({"age": [24.0], "city": ["Rome"], "name": ["anne"]})


def test_the_columns_distances_make_up_the_whole():
    metric = D.Manhattan().on("age") + D.Hamming().on("city") + 0.1 * D.Levenshtein().on("name")
    details = nk.KNeighborsRegressor(3, metric=metric, scale="range").fit(X, [1, 2, 3]).explain(NEW).details
    assert details["row 0"]["column_distances"] == pytest.approx({"age": 0.1, "city": 1, "name": 0.1})
    assert details["row 0"]["near_in"] == ["age", "name"]
    assert details["row 2"]["near_in"] == ["city"]
    for facts in details.values():
        assert sum(facts["column_distances"].values()) == pytest.approx(facts["distance"])


def test_no_probability_rounds_past_one():
    points = np.random.default_rng(0).random((200, 2))
    model = nk.KNeighborsClassifier(25, weights="distance").fit(points, points[:, 0] > 0.9)
    assert model.predict_proba(points + 0.01).max() == 1
