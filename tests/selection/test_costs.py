import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

import nearkin as nk
from nearkin.readers._costs import read_costs

COSTS = {("bad", "good"): 5}


def customers(count, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 1))
    return x, np.where(random.random(count) < expit(2 * x[:, 0] - 1), "bad", "good")


@pytest.mark.parametrize(
    ("learner", "copies", "is_calibrated"),
    [(LogisticRegression(), 1, False), (RidgeClassifier(), 1, True), (GaussianNB(), 6, True)],
)
def test_the_threshold_is_where_the_costs_put_it(learner, copies, is_calibrated):
    x, y = customers(5000, 0)
    model = nk.CostSensitive(learner, COSTS).fit(np.tile(x, copies), y)
    line = np.linspace(-2, 2, 401)[:, None]
    threshold = line[np.argmax(model.predict(np.tile(line, copies)) == "bad"), 0]
    assert threshold == pytest.approx((1 - np.log(5)) / 2, abs=0.1)  # where P(bad) is 1/6
    assert model.calibrated_ == is_calibrated


def test_three_classes_take_the_least_expected_cost():
    X, y = np.zeros((10, 1)), list("aaaaabbbcc")
    model = nk.CostSensitive(nk.BaselineClassifier(), [[0, 1, 1], [4, 0, 1], [9, 9, 0]], calibrate=False).fit(
        X, y
    )
    assert model.expected_costs(X[:1])[0] == pytest.approx([3.0, 2.3, 0.8])
    assert model.predict(X[:1]).tolist() == ["c"]
    assert model.explain(X).prediction == "c"


def test_its_sweep_gives_the_scores_of_refits():
    x, y = customers(200, 1)
    grid = {"learner__n_neighbors": [1, 9, 25], "costs": [COSTS, None]}
    model = nk.CostSensitive(nk.KNeighborsClassifier(), cv=3)
    ours, plain = (
        search(model, grid, cv=3).fit(x, y).cv_results_ for search in (nk.GridSearchCV, GridSearchCV)
    )
    assert ours["mean_test_score"] == pytest.approx(plain["mean_test_score"])


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({("bda", "good"): 5}, "unknown class in the costs: 'bda'"),
        ({"bad": 5}, "must map"),
        ([[0, 1]], "2 x 2"),
    ],
)
def test_costs_that_do_not_fit_are_refused(costs, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.CostSensitive(nk.BaselineClassifier(), costs).fit(*customers(20, 0))


@pytest.mark.filterwarnings("ignore:the cost file names no classes")
@pytest.mark.parametrize(
    "text",
    [
        ",good,bad\ngood,0,1\nbad,5.5,0\n",
        "\ufeffLoan costs\r\n\r\nactual;BAD;Good;\r\nBad;0;5,5;\r\ngood;1;0;\r\n",
        "good\tbad\ngood\t0\t1\nbad\t5.5\t0\n",
        "% Rows Columns\n2 2\n% Matrix elements\n0 1 % refused\n5.5 0\n",
    ],
)
def test_cost_files_as_people_save_them(tmp_path, text):
    (tmp_path / "costs").write_text(text, newline="")
    expected = {("good", "good"): 0, ("good", "bad"): 1, ("bad", "good"): 5.5, ("bad", "bad"): 0}
    assert read_costs(tmp_path / "costs", ["good", "bad"]) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",good,ugly\ngood,0,1\nugly,5,0\n", "unknown class 'ugly'"),
        (",good,bad\ngood,0,x\nbad,5,0\n", "row 'good', column 'bad': 'x' is not a cost"),
        (",good,bad\ngood,0,1\nbad,5,0\nTotal,5,1\n", "remove totals"),
        (",good,bad\ngood,0\nbad,5,0\n", "one cost for each class"),
        ("3 3\n0 1 1\n1 0 1\n1 1 0\n", "has 2 classes"),
        ("0,1\n5,0\n", "first row"),
        ("", "first row"),
    ],
)
def test_faulty_cost_files_are_named(tmp_path, text, message):
    (tmp_path / "costs").write_text(text)
    with pytest.raises(nk.NearkinError, match=f"costs: .*{message}"):
        read_costs(tmp_path / "costs", ["good", "bad"])
