import datetime
import json
from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import nearkin as nk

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
    assert result.readable == "logistic"
    assert "The best model that a person can read is logistic" in str(result)
    fields = json.loads(json.dumps(result.to_dict(), allow_nan=False))["ranking"]
    assert (fields[0]["p_value"], fields[-1]["p_value"] < 1e-4) == (1, True)
    assert f"Best choice: {result.winner}" in str(result)


def test_the_best_learner_is_the_winner_on_any_number_of_threads():
    model, again = (
        nk.compare(X[::2], y[::2], n_jobs=1).best_estimator_,
        nk.train("best", X[::2], y[::2], n_jobs=2),
    )
    assert repr(model) == repr(again)
    assert model.predict_proba(X).tolist() == again.predict_proba(X).tolist()


def test_an_entry_is_the_nested_evaluation_of_its_learner():
    [entry, _] = nk.compare(X, y, learners="knn", n_jobs=1, nested=True).ranking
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


class Counted(GaussianNB):
    sizes: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.sizes.append(len(y))
        return super().fit(X, y, sample_weight)


def test_one_pass_fits_each_fold_once_and_scores_as_evaluate_does():
    Counted.sizes.clear()
    result = nk.compare(X, y, learners=[Counted()], folds=5)
    assert len(Counted.sizes) == 5 + 1
    assert type(result.best_estimator_) is Counted
    assert result.score == nk.evaluate(GaussianNB(), X, y, folds=5).accuracy


def test_picks_on_a_tiny_table_do_not_flatter():
    """Picking by the other folds alone would give 55% here."""
    randoms, learners = [np.random.default_rng(seed) for seed in range(60)], ["knn", "tree", "bayes", "svm"]
    results = [nk.compare(r.normal(size=(38, 3)), r.permutation(38) % 2, learners=learners) for r in randoms]
    assert np.mean([result.ranking[0].score for result in results]) > 0.55
    assert np.mean([result.score for result in results]) < 0.52


def generated(rows):
    """A sum and a step, which a linear model and a tree get wrong in different ways."""
    random = np.random.default_rng(0)
    columns = random.normal(size=(rows, 5))
    return columns, columns[:, :4].sum(axis=1) + 3 * (np.abs(columns[:, 4]) > 1) + 0.3 * random.normal(
        size=rows
    )


def test_a_blend_wins_where_it_is_ahead_and_is_saved(tmp_path):
    columns, values = generated(1000)
    result = nk.compare(columns[:500], values[:500], learners=["ridge", "tree"])
    first = result.ranking[0]
    assert (result.winner, first.learner, first.params.keys()) == ("blend", "blend", {"ridge", "tree"})
    nk.save(result.best_estimator_, tmp_path / "model.nk")
    model = nk.load(tmp_path / "model.nk")
    assert isinstance(model, nk.Blend)
    assert np.sqrt(np.mean((model.predict(columns[500:]) - values[500:]) ** 2)) == pytest.approx(
        result.score, 0.1
    )


def test_a_blend_does_not_win_where_one_learner_is_right():
    columns, _ = generated(300)
    values = columns.sum(axis=1) + np.random.default_rng(1).normal(size=300)
    assert nk.compare(columns, values, learners=["ridge", "linear", "knn", "tree"]).winner != "blend"


def test_large_data_starts_on_a_sample_and_drops_the_hopeless():
    columns, values = generated(12_000)
    result = nk.compare(columns, values, learners=["boosting", "ridge", "lasso", "linear", "tree"])
    entries = {entry.learner: entry for entry in result.ranking}
    assert result.method == "4 folds of a 10-fold cross-validation"
    assert result.effort == "To save time: settings chosen on a sample; 4,800 rows tested."
    dropped = [entry for entry in result.ranking if entry.dropped]
    assert len(dropped) == 2
    assert not any(entry.within_noise for entry in dropped)
    # Three linear models of the same rows are placed alike, dropped or not.
    assert [entries[name].score for name in ("lasso", "linear")] == pytest.approx(
        [entries["ridge"].score] * 2, 0.2
    )
    assert [entry.score for entry in result.ranking] == sorted(entry.score for entry in result.ranking)


def test_the_estimate_allows_for_the_last_fits_rows_only_where_rows_help():
    columns, _ = generated(8000)
    values = np.sin(2 * columns[:, :3]).sum(axis=1)
    result = nk.compare(columns, values, learners="tree")
    assert 0.95 < result.score / result.ranking[0].score < 0.995
    result = nk.compare(columns, columns[:, 0] + values, learners="linear")
    assert result.score == result.ranking[0].score


def test_the_logarithm_is_kept_only_if_it_wins():
    columns, _ = generated(300)
    noise = 0.1 * np.random.default_rng(1).normal(size=300)
    result = nk.compare(columns, np.exp(columns[:, 0] + noise), learners="ridge")
    params = result.ranking[0].params | result.ranking[0].target_params
    assert params["log_target"]
    again = nk.learner("ridge", "regression", **params).fit(columns, np.exp(columns[:, 0] + noise))
    assert again.predict(columns) == pytest.approx(result.best_estimator_.predict(columns))
    result = nk.compare(np.exp(columns), np.exp(columns[:, 0]) + 1 + noise, learners="ridge")
    assert type(result.best_estimator_) is nk.Ridge


def test_steady_growth_is_extrapolated():
    months = np.arange(120.0)[:, None]
    sales = 100 * 1.04 ** months[:, 0] * np.exp(0.002 * np.random.default_rng(0).normal(size=120))
    model = nk.compare(months, sales, learners="linear").best_estimator_
    assert model.predict([[150]]) == pytest.approx(100 * 1.04**150, rel=0.02)


def test_an_estimator_from_elsewhere_gets_numbers_if_it_needs_them(tmp_path):
    columns, _ = generated(200)
    frame = pl.DataFrame(
        {
            "size": pl.Series(np.where(np.arange(200) % 50, columns[:, 0], np.nan), nan_to_null=True),
            "zone": np.where(columns[:, 1] > 0, "north", "south"),
            "day": [datetime.date(2024, 1, 1) + datetime.timedelta(row) for row in range(200)],
        }
    )
    labels = columns[:, 1] > 0
    result = nk.compare(frame.to_pandas(), labels, learners=[GaussianNB()])
    assert (result.failed, result.winner, result.score > 0.95) == ({}, "GaussianNB", True)
    assert result.best_estimator_.score(frame, labels) > 0.95
    with pytest.raises(nk.ModelFileError, match="holds a GaussianNB"):
        nk.save(result.best_estimator_, tmp_path / "model.nk")
    mistyped = make_pipeline(make_column_transformer(("passthrough", ["sise"])), GaussianNB())
    with pytest.raises(nk.NearkinError, match=r"(?i)column.*\(on encoded columns: "):
        nk.compare(frame.to_pandas(), labels, learners=[mistyped])


def test_a_wild_cell_changes_no_verdict_and_a_dominant_row_is_named():
    columns, values = generated(200)
    wild = columns.copy()
    wild[17, 0], learners = 1e12, {"ridge": "ridge", "plain": LinearRegression()}
    with pytest.warns(nk.NearkinWarning, match="row 17 has 1e\\+12 in column 'x0'"):
        result = nk.compare(wild, values, learners=learners)
    assert result.score < 1.05 * nk.compare(columns, values, learners="ridge").score
    assert (result.ranking[-1].learner, result.ranking[-1].within_noise) == ("plain", False)
    assert result.dominant_row is None
    values[[3, 17]] = np.nan, 1e6
    with pytest.warns(nk.NearkinWarning, match="1 row"):
        results = [nk.compare(columns, values, learners="ridge"), nk.evaluate("ridge", columns, values)]
    for result in results:
        assert result.to_dict()["dominant_row"]["row"] == 17
        assert "row 17 makes up" in str(result)


RANDOM = np.random.default_rng(0)
CUSTOMERS = RANDOM.normal(size=(6000, 3))
CHANCES = 1 / (1 + np.exp(2.8 - 1.3 * CUSTOMERS[:, 0]))
BUYS = np.where(RANDOM.random(6000) < CHANCES, "buys", "no")


def test_a_rare_class_is_reported_with_a_better_metric():
    result = nk.compare(CUSTOMERS[:1500], BUYS[:1500], learners=["logistic"])
    rare, picked = result.rare_class, nk.evaluate("logistic", CUSTOMERS[:1500], BUYS[:1500]).per_class["buys"]
    assert (rare.label, rare.share, rare.baseline_recall) == ("buys", np.mean(BUYS[:1500] == "buys"), 0)
    assert rare.recall == pytest.approx(picked["recall"], abs=0.05)
    assert all(word in str(result) for word in ("recall", "precision", "metric='average_precision'"))
    assert nk.compare(X, y, learners="bayes").rare_class is None


@pytest.mark.parametrize("metric", ["accuracy", "auc", "average_precision", "log_loss"])
@pytest.mark.parametrize("name", ["svm", "knn", "forest"])
def test_the_saved_probabilities_are_calibrated(name, metric, tmp_path):
    truth = np.minimum(2.5 * CHANCES, 0.9)
    labels = np.where(np.random.default_rng(1).random(6000) < truth, "buys", "no")
    result = nk.compare(CUSTOMERS[2000:], labels[2000:], learners=[name], metric=metric, folds=3)
    assert result.winner == name
    nk.save(result.best_estimator_, tmp_path / "model.nk")
    chances = nk.load(tmp_path / "model.nk").predict_proba(CUSTOMERS[:2000])[:, 0]
    assert roc_auc_score(labels[:2000] == "buys", chances) > 0.68
    for fifth in np.split(np.argsort(chances, kind="stable"), 5):
        assert chances[fifth].mean() == pytest.approx(truth[fifth].mean(), abs=0.06)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("rows", [150, 2400])
def test_groups_and_time_do_not_leak(nested, rows):
    """Each row has copies in its group, which are also next to it in time."""
    random, groups = np.random.default_rng(0), np.arange(rows) // 3
    columns, labels = random.normal(size=(rows // 3, 3))[groups], random.integers(2, size=rows // 3)[groups]
    options = {"learners": ["knn", "tree"], "nested": nested, "folds": 3}
    assert nk.compare(columns, labels, **options).score > 0.8
    for kept_apart in ({"groups": groups}, {"time": groups}):
        assert not nk.compare(columns, labels, **options, **kept_apart).beats_baseline


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("folds", [2, "loo", KFold(3, shuffle=True, random_state=0)], ids=str)
def test_weights_and_costs_count_under_any_folds(nested, folds):
    labels, weights = np.where(y[::6] == "class_0", "a", "b"), np.where(y[::6] == "class_0", 3.0, 1.0)
    options = {"learners": ["bayes", "logistic"], "folds": folds, "nested": nested}
    result = nk.compare(X[::6], labels, sample_weight=weights, costs={("a", "b"): 50}, **options)
    [baseline] = [entry for entry in result.ranking if entry.learner == "baseline"]
    assert baseline.score == pytest.approx(weights[labels == "b"].sum() / weights.sum())
    assert sum(result.picks.values()) == (30 if folds == "loo" else getattr(folds, "n_splits", folds))
    assert (result.nested, type(result.best_estimator_)) == (nested, nk.CostSensitive)
