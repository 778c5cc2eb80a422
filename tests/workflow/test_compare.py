import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

import nearkin as nk
from nearkin.workflow._experiment import Effort

X, y = nk.read("sample:wine")


def test_the_ranking_and_the_winner():
    result = nk.compare(X, y, folds=5)
    scores = [entry.score for entry in result.ranking]
    assert scores == sorted(scores, reverse=True)
    assert not result.failed
    assert (result.ranking[-1].learner, result.ranking[-1].within_noise) == ("baseline", False)
    assert result.score > 0.93
    assert result.beats_baseline
    assert sum(result.picks.values()) == 5
    assert repr(result.best_estimator_) == repr(nk.train("best", X, y))
    assert f"Best choice: {result.winner}" in str(result)


def test_an_entry_is_the_nested_evaluation_of_its_learner():
    [entry, _] = nk.compare(X, y, learners="knn", n_jobs=1).ranking
    nested = nk.evaluate("knn", X, y, tune=True)
    assert (entry.score, entry.std_error, entry.params) == (nested.accuracy, nested.std_error, nested.params)


def test_shuffled_labels_score_chance():
    random = np.random.default_rng(0)
    results = [
        nk.compare(random.normal(size=(120, 8)), random.permutation(120) % 2, folds=3, seed=s)
        for s in range(5)
    ]
    # Two standard errors of 600 coin tosses.
    assert np.mean([result.score for result in results]) < 0.5 + 2 * 0.5 / np.sqrt(600)
    assert not any(result.beats_baseline for result in results)
    assert "not clearly better than the baseline" in str(results[0])


def test_regression_ranks_the_lowest_error_first():
    result = nk.compare(*nk.read("sample:diabetes"), folds=3)
    scores = [entry.score for entry in result.ranking]
    assert (result.metric, scores) == ("rmse", sorted(scores))
    assert not result.failed
    assert result.score < 60


def test_a_learner_that_fails_is_reported_and_the_rest_go_on():
    broken = GaussianNB(priors=[1.0])
    result = nk.compare(X, y, learners={"broken": broken, "bayes": GaussianNB()})
    assert (result.winner, list(result.failed)) == ("bayes", ["broken"])
    assert "broken failed: ValueError" in str(result)
    with pytest.raises(nk.NearkinError, match="no learner could be fitted"):
        nk.compare(X, y, learners=[broken])


def test_costs_tune_rank_and_stay_in_the_model():
    cancer, labels = nk.read("sample:breast_cancer")
    result = nk.compare(
        cancer[:400], labels[:400], learners="knn", folds=3, costs={("malignant", "benign"): 20}
    )
    assert (result.metric, result.ranking[0].learner) == ("cost", "knn")
    assert result.ranking[-1].score == pytest.approx(np.mean(labels[:400] == "benign"))
    model = result.best_estimator_
    assert model.cost_matrix_.tolist() == [[0, 1], [20, 0]]
    alarms = [np.sum(each.predict(cancer[400:]) == "malignant") for each in (model, model.learner_)]
    assert alarms[0] > alarms[1]


@pytest.mark.parametrize("metric", ["auc", "log_loss", "balanced_accuracy"])
def test_other_metrics_with_a_class_of_one_row(metric):
    result = nk.compare(X[::3], ["lone", *y[3::3]], metric=metric, folds=3)
    assert not result.failed
    assert all(np.isfinite(entry.score) for entry in result.ranking)
    assert result.winner != "baseline"


def test_large_data_gets_less_effort_and_says_so(monkeypatch):
    monkeypatch.setattr(Effort, "for_rows", lambda rows: Effort(3, 3, 60, 150) if rows else Effort(10, 5))
    result = nk.compare(X, y, learners="knn")
    assert "samples of 60 rows; learners compared on 150 rows" in result.effort
    assert result.effort in str(result)
    assert result.best_estimator_.n_samples_fit_ == 178
