"""Budgets, on a clock that only the learners move."""

import time
import warnings

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import nearkin as nk
from nearkin._runtime import OutOfTime, announcing, time_limit

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(70_000, 3))
y = X[:, 0] + RANDOM.normal(size=len(X)) > 0
CLOCK = [0.0]


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    CLOCK[0] = 0.0
    monkeypatch.setattr(time, "perf_counter", lambda: CLOCK[0])


class Slow(LogisticRegression):
    """A fit takes C seconds for each 1,000 rows."""

    def fit(self, X, y, sample_weight=None):
        CLOCK[0] += self.C * len(y) / 1000
        self.rows_ = len(y)
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("budget", [5, 30, 100, 400])
def test_the_whole_run_keeps_to_it(budget, nested):
    result = nk.compare(
        X, y, learners={"a": Slow(C=1), "b": Slow(C=0.5)}, budget=budget, nested=nested, n_jobs=1
    )
    assert CLOCK[0] <= budget
    assert result.best_estimator_.score(X, y) > 0.73


def test_more_time_buys_more_rows_and_the_result_says_how_many():
    results = [nk.compare(X, y, learners=[Slow()], budget=budget, n_jobs=1) for budget in (5, 40, 2000)]
    rows = [result.best_estimator_.rows_ for result in results]
    assert rows[0] < rows[1] < rows[2] == len(y)
    assert results[1].effort.startswith("To keep to the budget")
    assert f"the winner fitted on {rows[1]:,} rows" in results[1].effort


def test_cheap_learners_go_first_and_the_rest_are_reported():
    learners = {"slow": Slow(C=9), "late": Slow(), "cheap": "bayes"}
    result = nk.compare(X, y, learners=learners, budget=10, n_jobs=1)
    assert result.failed == {"late": "the budget left no time for it"}
    assert "cheap" in [entry.learner for entry in result.ranking]


def test_there_is_always_a_model():
    assert nk.compare(X, y, learners=[Slow()], budget=1e-9, n_jobs=1).winner == "Slow"


def test_training_one_learner_keeps_to_it():
    with pytest.warns(nk.NearkinWarning, match="fitted on .* of the 70,000 rows"):
        model = nk.train(Slow(), X, y, budget=30, n_jobs=1)
    assert (CLOCK[0] <= 30, model.rows_ > 6000) == (True, True)
    with warnings.catch_warnings(action="error"):
        assert nk.train(Slow(), X, y, budget=3000, n_jobs=1).rows_ == len(y)


def test_without_a_budget_the_wait_is_announced():
    said = []
    with announcing(said.append):
        nk.compare(X[:6000], y[:6000], learners=[Slow()], n_jobs=1)
    assert said == ["Expect this to take about 60 seconds more; budget= sets a limit."]
    assert CLOCK[0] == pytest.approx(60, 0.2)


def test_boosting_stops_at_the_deadline_with_the_trees_that_it_has():
    model, wavy = nk.BoostedTreesRegressor(), np.sin(3 * X[:3000]).prod(axis=1)
    with time_limit(-1, gives_up=False):
        hurried = model.fit(X[:3000], wavy).n_estimators_
    assert 0 < hurried < model.fit(X[:3000], wavy).n_estimators_
    with time_limit(-1), pytest.raises(OutOfTime):
        model.fit(X[:3000], wavy)


@pytest.mark.parametrize("budget", [0, -1, "soon", np.nan])
def test_a_budget_is_a_positive_number(budget):
    with pytest.raises(nk.NearkinError, match="budget must be"):
        nk.compare(X, y, budget=budget)
