import pytest

import nearkin as nk


def test_the_commonest_class_by_weight():
    model = nk.BaselineClassifier().fit([["a"], ["b"], ["c"]], ["no", "no", "yes"], [1, 1, 6])
    assert model.predict([["a"]]).tolist() == ["yes"]
    assert model.predict_proba([["a"]]).tolist() == [[0.25, 0.75]]
    assert str(model) == "Baseline: always 'yes' (75.0% of the training rows)"


def test_the_weighted_mean():
    model = nk.BaselineRegressor().fit([[0], [1]], [10, 20], [3, 1])
    assert model.predict([[5]]) == pytest.approx(12.5)
