import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import DataConversionWarning

from nearkin import NearkinError, NearkinWarning
from nearkin.data import _targets as targets
from nearkin.data._explanation import Explanation


@pytest.mark.parametrize("container", [list, np.array, pl.Series, pd.Series, pd.Categorical])
@pytest.mark.parametrize("labels", [["b", "a", "b"], [10, 9, 10], [True, False, True], [2.0, 1.0, 2.0]])
def test_classes_keep_their_type_and_are_sorted(container, labels):
    classes, codes = targets.encode_classes(targets.checked_target(container(labels), 3))
    assert (repr(classes.tolist()), codes.tolist()) == (repr(sorted(set(labels))), [1, 0, 1])


@pytest.mark.parametrize(
    "y",
    [
        ["a", None],
        ["a", np.nan],
        [1, None],
        pl.Series([1, None]),
        pl.Series(["a", None]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series(["a", None], dtype="string"),
        pd.Categorical(["a", None]),
    ],
)
def test_a_missing_target_is_never_a_class(y):
    with pytest.raises(NearkinError, match="missing .* row 1"):
        targets.checked_target(y, 2)
    with pytest.warns(NearkinWarning, match="left out 1 row"):
        assert targets.labelled_rows(targets.as_target(y))[0].tolist() == [0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        ([1], "X has 2 rows but y has 1"),
        ([[1, 2], [3, 4]], "1d array"),
        ([1, np.inf], "infinity in row 1"),
        ([0.5, 1], "continuous"),
        (np.array(["a", 1], dtype=object), "mixes types"),
        (["a", "a"], "only one class, 'a'"),
    ],
)
def test_targets_that_are_no_classes(y, message):
    with pytest.raises(NearkinError, match=message):
        targets.require_two_classes(targets.encode_classes(targets.checked_target(y, 2))[0])


def test_a_column_is_flattened():
    with pytest.warns(DataConversionWarning):
        assert targets.checked_target(pl.DataFrame({"y": [1, 2]}), 2).tolist() == [1, 2]


def test_regression_names_the_word_that_is_no_number():
    assert targets.numeric_target(targets.as_target(["1.5", "2"])).tolist() == [1.5, 2]
    with pytest.raises(NearkinError, match="not 'high'"):
        targets.numeric_target(targets.as_target(["1.5", "high"]))


def test_labels_of_another_file_are_respelled():
    def respelled(labels, classes):
        return targets.match_labels(targets.as_target(labels), targets.as_target(classes)).tolist()

    assert respelled(["YES", "no", "maybe"], ["No", "Yes"]) == ["Yes", "No", "maybe"]
    assert respelled(["+1", "-1.0"], [-1, 1]) == [1, -1]
    assert respelled([1.0, 3.0], ["1", "2"]) == ["1", "3"]
    assert respelled(["TRUE"], [False, True]) == [True]


@pytest.mark.parametrize("weights", [[1], [1, -1], [1, np.nan], [0, 0], [[1, 1]], ["a", "b"]])
def test_bad_weights(weights):
    with pytest.raises(NearkinError, match="weight"):
        targets.checked_weights(weights, 2)


def test_an_explanation_is_valid_json():
    explanation = Explanation(np.str_("a"), np.float32(1), "vote", np.nan, {"x": np.inf})
    text = json.dumps(explanation.to_dict(), allow_nan=False)
    assert [json.loads(text)[key] for key in ("prediction", "score", "base", "parts")] == [
        "a",
        1,
        None,
        {"x": "inf"},
    ]
