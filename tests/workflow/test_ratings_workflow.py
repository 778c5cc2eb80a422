import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from support import shared

import nearkin as nk
from nearkin.readers._ratings import read_ratings
from nearkin.workflow._ratings import SETTINGS, evaluate_recommender, recommender, train_recommender

RANDOM = np.random.default_rng(0)
PAIRS = RANDOM.permutation(np.argwhere(RANDOM.random((60, 20)) < 0.6))
TASTES = RANDOM.normal(size=(60, 2)) @ RANDOM.normal(size=(2, 20))
VALUES = np.clip(np.round(3 + TASTES[PAIRS[:, 0], PAIRS[:, 1]]), 1, 5)
BIG = 2**63 - 100
FORMS = {
    "tuples": [(BIG + user, f"i{item}") for user, item in PAIRS.tolist()],
    "array": PAIRS + BIG,
    "polars": pl.DataFrame(PAIRS + BIG, ["user", "item"]),
    "pandas": pd.DataFrame({"user": PAIRS[:, 0] + BIG, "item": PAIRS[:, 1] + 0.5}),
}


@pytest.mark.parametrize("X", FORMS.values(), ids=FORMS)
def test_search_and_evaluate_take_pairs_of_any_type(X, tmp_path):
    grid, folds = {"n_neighbors": [2, 10, None], "by": ["user", "item"]}, 3
    expected = GridSearchCV(nk.NeighborRecommender(), grid, cv=folds).fit(PAIRS, VALUES)
    search = nk.GridSearchCV(nk.NeighborRecommender(), grid, cv=folds).fit(X, VALUES)
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected.cv_results_["mean_test_score"])
    nk.save(search, tmp_path / "search.nk")
    assert nk.load(tmp_path / "search.nk").predict(X) == pytest.approx(expected.predict(PAIRS))
    plain = nk.evaluate(nk.NeighborRecommender(), PAIRS, VALUES, folds=3)
    assert nk.evaluate(nk.NeighborRecommender(), X, VALUES, folds=3).rmse == pytest.approx(plain.rmse)
    assert nk.evaluate(nk.NeighborRecommender(), X, VALUES, holdout=0.3, tune=True).rmse < 0.8 * VALUES.std()


def test_scores_on_a_test_part_match_their_definitions():
    train, test = FORMS["tuples"][150:], [*FORMS["tuples"][:150], ("stranger", "i1"), (BIG, "novelty")]
    truth = np.append(VALUES[:150], [5, 5])
    result = evaluate_recommender(train, VALUES[150:], test=(test, truth), top=3)
    model = train_recommender(train, VALUES[150:])
    found = model.predict_details(test)
    biases = train_recommender(train, VALUES[150:], n_neighbors=0).predict_details(test).ratings
    assert result.rmse == pytest.approx(np.sqrt(np.mean((found.ratings - truth) ** 2)))
    assert result.mae == pytest.approx(np.abs(found.ratings - truth).mean())
    assert result.baseline_mae == pytest.approx(np.abs(biases - truth).mean())
    assert result.coverage == pytest.approx((found.n_neighbors > 0).mean())
    assert result.fallbacks["unknown user"] == result.fallbacks["unknown item"] == 1
    liked = {}
    for (user, item), rating in zip(test, truth):
        if rating >= 4:
            liked.setdefault(user, set()).add(item)
    with pytest.warns(nk.NearkinWarning, match="stranger"):
        lists = {user: {each.item for each in model.recommend(user, 3)} for user in liked}
    assert (result.liked, result.n_lists) == (4, len(liked))
    assert result.precision == pytest.approx(np.mean([len(lists[u] & liked[u]) / 3 for u in liked]))
    assert result.recall == pytest.approx(np.mean([len(lists[u] & liked[u]) / len(liked[u]) for u in liked]))
    assert result.item_coverage == len(set().union(*lists.values())) / 20


def test_popular_lists_leave_out_what_is_rated():
    train = [(user, "hit") for user in range(5)] + [(1, "next"), (2, "next"), (1, "rare")]
    result = evaluate_recommender(
        train, [1, 2, 3, 4, 5, 1, 1, 5], test=([(0, "next"), (2, "new")], [5, 5]), top=1
    )
    assert (result.popular_precision, result.popular_recall) == (0.5, 0.5)


def test_repeats_and_row_order_do_not_change_an_evaluation():
    with pytest.warns(nk.NearkinWarning, match="more than once"):
        doubled = evaluate_recommender(np.vstack([PAIRS[::-1], PAIRS]), np.append(VALUES[::-1], VALUES))
    assert doubled.to_dict() == evaluate_recommender(PAIRS, VALUES).to_dict()
    assert doubled.rmse < doubled.baseline_rmse


def test_test_pairs_that_were_trained_on_are_announced():
    with pytest.warns(nk.NearkinWarning, match="hold 5 test pairs too"):
        evaluate_recommender(PAIRS[5:], VALUES[5:], test=(PAIRS[:10], VALUES[:10]))


def test_without_a_liked_rating_there_are_no_list_scores():
    fields = json.loads(json.dumps(evaluate_recommender(PAIRS, VALUES, holdout=0.2, liked=9).to_dict()))
    assert (fields["n_lists"], fields["precision"], fields["item_coverage"]) == (0, None, None)


def test_tuning_leaves_given_settings_alone_and_never_sees_the_test_part():
    test = (PAIRS[:100], VALUES[:100])
    result = evaluate_recommender(PAIRS[100:], VALUES[100:], test=test, tune=True, by="user")
    model = train_recommender(PAIRS[100:], VALUES[100:], tune=True, by="user")
    assert result.params | {"n_jobs": None} == model.get_params() != recommender(by="user").get_params()
    assert model.by == "user"
    assert result.rmse < evaluate_recommender(PAIRS[100:], VALUES[100:], test=test, by="user").rmse


def test_a_tiny_table_gets_the_plain_formula():
    assert train_recommender(PAIRS[:20], VALUES[:20]).get_params() == nk.NeighborRecommender().get_params()
    assert SETTINGS.items() <= train_recommender(PAIRS, VALUES).get_params().items()


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_filmtrust():
    result = evaluate_recommender(*read_ratings(shared("ratings/filmtrust.csv")), holdout=0.1)
    assert result.rmse < min(0.81, result.baseline_rmse)
    assert result.recall > 0.4
