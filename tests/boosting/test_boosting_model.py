"""Categories, early stopping, explanations and parameters."""

import math
from dataclasses import replace
from itertools import combinations
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import shared

import nearkin as nk
from nearkin.boosting import _training
from nearkin.boosting._categories import Cells, Ordering
from nearkin.boosting._sequence import BoostingSequence

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

RANDOM = np.random.default_rng(0)
ROWS = 3000
CODES = RANDOM.integers([6, 5, 400], size=(ROWS, 3))
SIZES = RANDOM.normal(size=ROWS)
FRAME = pl.DataFrame(
    {name: [f"c{code}" for code in own] for name, own in zip(["shop", "day", "buyer"], CODES.T)}
    | {"size": SIZES}
)
OF_PAIR, OF_BUYER = RANDOM.normal(size=(6, 5))[CODES[:, 0], CODES[:, 1]], RANDOM.normal(size=400)[CODES[:, 2]]
Y = OF_PAIR + OF_BUYER + SIZES + RANDOM.normal(size=ROWS) / 3
KINDS = {"buyer": "category"}


def test_it_learns_from_many_categories_and_from_pairs():
    model = nk.BoostedTreesRegressor(kinds=KINDS).fit(FRAME[:2500], Y[:2500])
    assert model.score(FRAME[2500:], Y[2500:]) > 0.8  # without any one of the three effects, at most 0.7
    assert (0, 1) in [each.columns for each in model._ensemble.features.categories]


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_row_does_not_see_its_own_target_through_its_category(early_stopping):
    ids, y = pl.DataFrame({"key": [f"k{row}" for row in range(1000)]}), RANDOM.integers(2, size=1000)
    model = nk.BoostedTreesClassifier(kinds={"key": "category"}, early_stopping=early_stopping).fit(ids, y)
    assert np.abs(model.predict_proba(ids) - 0.5).max() < 0.1


def test_a_shuffled_target_scores_chance_on_amazon_access():
    frame = pl.read_csv(shared("medium/amazon_access.csv.gz"))
    X, y = frame[:, :-1].cast(pl.Categorical), np.random.default_rng(0).permutation(frame[:, -1].to_numpy())
    model = nk.BoostedTreesClassifier().fit(X[:24_576], y[:24_576])
    chances, constant = model.predict_proba(X[24_576:])[:, 1], np.mean(y[:24_576] == model.classes_[1])
    assert metrics.roc_auc_score(y[24_576:], chances) == pytest.approx(0.5, abs=0.04)
    assert np.abs(chances - constant).mean() < 0.005
    assert model.validation_loss_.min() > 0.998 * model.validation_loss_[0]


@given(st.integers(0, 999))
def test_ordered_means_come_from_earlier_units(seed):
    random = np.random.default_rng(seed)
    codes, units, target, weights = *random.integers([[3], [8]], size=(2, 25)), *random.random((2, 25))
    ordering = Ordering(np.argsort(units), units, weights)
    counted = (codes[:, None] == codes) & (units[:, None] > units)
    expected = counted @ (weights * target) / (counted @ weights + 1)
    assert Cells.of({0: codes}, (0,)).ordered_means(target, ordering) == pytest.approx(expected)


def test_many_classes_add_no_features_to_columns_of_few_categories():
    X, y = FRAME["shop", "day"], (CODES[:, 0] + 2 * CODES[:, 1]) % 9
    model = nk.BoostedTreesClassifier(n_estimators=30, early_stopping=False).fit(X, y)
    assert (len(model._ensemble.features), model.score(X, y)) == (2, 1)


def test_a_missing_category_can_tell_the_class():
    X = pl.DataFrame({"note": ["a", "b", None] * 40})
    assert nk.BoostedTreesClassifier().fit(X, [0, 0, 1] * 40).predict(X[:3]).tolist() == [0, 0, 1]


def test_sparse_rows_can_have_categories():
    X = sparse.csr_matrix(np.column_stack([CODES[:, :2], CODES[:, 0] > 2, SIZES]))
    model = nk.BoostedTreesRegressor(kinds=dict.fromkeys(range(3), "category"), n_estimators=150)
    assert model.fit(X, OF_PAIR + SIZES).score(X, OF_PAIR + SIZES) > 0.98


def held_out_rows(fit):
    """For each sequence that `fit` starts, the rows that it trains on and those that it holds out."""
    with mock.patch.object(_training, "BoostingSequence", side_effect=BoostingSequence) as started:
        fit()
    return [(np.flatnonzero(call.args[2]), np.flatnonzero(call.args[3])) for call in started.call_args_list]


def test_every_row_is_trained_on_and_held_out():
    found = held_out_rows(lambda: nk.BoostedTreesRegressor(n_estimators=2).fit(SIZES[:, None], Y))
    assert sorted(np.concatenate([tested for _, tested in found])) == list(range(ROWS))
    assert all(len(np.union1d(*parts)) == sum(map(len, parts)) == ROWS for parts in found)


def test_groups_are_held_out_whole():
    model, groups = nk.BoostedTreesRegressor(n_estimators=2), CODES[:, 2]
    for fit in (
        lambda: model.fit(SIZES[:, None], Y, groups=groups),
        lambda: nk.train(model, SIZES[:, None], Y, groups=groups),
    ):
        found = [parts for parts in held_out_rows(fit) if sum(map(len, parts)) == ROWS]
        assert len(found) > 1
        assert not any(np.isin(groups[tested], groups[rows]).any() for rows, tested in found)


def test_groups_reach_the_fits_inside_a_cross_validation():
    # Copies of a row on both sides would make it worth learning the noise by heart.
    X, y = np.repeat(RANDOM.normal(size=(80, 3)), 8, axis=0), np.repeat(RANDOM.normal(size=80), 8)
    with mock.patch.object(_training, "best_rounds", side_effect=_training.best_rounds) as stopped:
        nk.evaluate("boosting", X, y, groups=np.arange(640) // 8, folds=2)
    assert stopped.call_count == 3
    assert all(call.args[0].min() > 0.8 * call.args[0][0] for call in stopped.call_args_list)


def test_the_latest_rows_stop_it_and_then_all_rows_train_it():
    model, time = nk.BoostedTreesRegressor(n_estimators=9), RANDOM.permutation(ROWS) // 3
    *periods, (again, none) = held_out_rows(lambda: model.fit(SIZES[:, None], Y, time=time))
    assert all(time[rows].max() + 1 == time[tested].min() for rows, tested in periods)
    assert (len(periods), sum(map(len, periods[-1]))) == (3, ROWS)
    assert (len(again), len(none), model.model_size()) == (ROWS, 0, (9, "trees"))


@pytest.mark.parametrize("shifted", [(2600, ROWS), (2200, 2570)])
def test_a_shift_in_one_period_does_not_stop_it(shifted):
    X = np.column_stack([SIZES, np.arange(ROWS)])
    y = SIZES + 10 * np.isin(np.arange(ROWS), range(*shifted))
    assert nk.BoostedTreesRegressor(n_estimators=100).fit(X, y, time=True).score(X, y) > 0.9


@pytest.mark.parametrize("name", ["groups", "time"])
def test_groups_and_times_reach_the_end_of_a_pipeline(name):
    pipeline = make_pipeline(StandardScaler(), nk.BoostedTreesRegressor(n_estimators=2))
    units = CODES[:, 2]
    found = held_out_rows(lambda: nk.train(pipeline, SIZES[:, None], Y, **{name: units}))
    assert len(found) > 1
    assert not any(np.isin(units[tested], units[rows]).any() for rows, tested in found)


def test_it_says_when_it_keeps_no_tree():
    with pytest.warns(nk.NearkinWarning, match="predicts the same for every row"):
        nk.BoostedTreesRegressor().fit(np.ones((50, 1)), SIZES[:50])


def test_a_fill_value_in_the_target_does_not_move_the_median():
    model = nk.BoostedTreesRegressor(loss="absolute_error", n_estimators=100)
    model.fit(SIZES[:500, None], np.append(9.97e36, SIZES[1:500]))
    assert np.median(np.abs(model.predict(SIZES[500:, None]) - SIZES[500:])) < 0.05


@pytest.mark.parametrize(
    ("params", "measure"),
    [
        ({}, metrics.mean_squared_error),
        ({"loss": "absolute_error"}, metrics.mean_absolute_error),
        ({"loss": "poisson"}, metrics.mean_poisson_deviance),
        ({"loss": "quantile", "quantile": 0.8}, lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.8)),
        (2, metrics.log_loss),
        (3, metrics.log_loss),
    ],
)
def test_the_held_out_loss_is_the_metric_of_its_name(params, measure):
    X, y = SIZES[:, None], np.exp(Y / 3)
    if isinstance(params, dict):
        model, method = nk.BoostedTreesRegressor(**params), "predict"
    else:
        model, method, y = nk.BoostedTreesClassifier(), "predict_proba", np.minimum(y // 1, params - 1)
    model.set_params(n_estimators=30, learning_rate=0.1, max_leaf_nodes=2)
    # With one sequence of trees, the model is the very one that the held-out rows tested.
    settings = replace(model._settings(ROWS), sequences=1)
    with mock.patch.object(type(model), "_settings", return_value=settings):
        [(_, tested)] = held_out_rows(lambda: model.fit(X, y))
    actual = measure(y[tested], getattr(model, method)(X[tested]))
    assert model.validation_loss_[model.n_estimators_] == pytest.approx(actual, rel=1e-4)
    assert actual < 0.96 * model.validation_loss_[0]


@pytest.mark.parametrize("early_stopping", [False, True])
def test_one_fit_serves_every_number_of_trees(early_stopping):
    X, y = FRAME[:300, [0, 1, 3]], np.digitize(Y[:300], [-1, 1])
    model = nk.BoostedTreesClassifier(early_stopping=early_stopping)
    grid = [{"n_estimators": count} for count in (7, 1, "auto", 300, 30)]
    with mock.patch.object(_training, "_Trainer", side_effect=_training._Trainer) as fits:
        swept = model.sweep(grid, X, y, None, X, "predict_proba")
    assert fits.call_count == 1
    for candidate, answer in zip(grid, swept, strict=True):
        assert answer.tolist() == clone(model).set_params(**candidate).fit(X, y).predict_proba(X).tolist()


def expected_score(ensemble, bins, output, known):
    """Splits on unknown columns send the row both ways, in the proportions of the training rows."""
    trees, columns, total = ensemble.trees, ensemble.features.columns, ensemble.base[output]
    for tree in range(output, len(trees), len(ensemble.base)):
        own = slice(*trees.starts[tree : tree + 2])
        values, rows = trees.values[own].copy(), trees.splits[own, 4].astype(float)
        for leaf, (parent, feature, low, span, _) in reversed([*enumerate(trees.splits[own])][1:]):
            stays = rows[parent] / (rows[parent] + rows[leaf])
            if set(columns[feature]) - {-1} <= set(known):
                stays = float(low <= bins[feature] <= low + span)
            values[parent] = stays * values[parent] + (1 - stays) * values[leaf]
            rows[parent] += rows[leaf]
        total += values[0]
    return total


@pytest.mark.parametrize("cuts", [None, [0], [-1, 1]], ids=["numbers", "two classes", "three"])
def test_explanations_are_the_shapley_values(cuts):
    cls = nk.BoostedTreesRegressor if cuts is None else nk.BoostedTreesClassifier
    model = cls(n_estimators=2, max_leaf_nodes=9, kinds=KINDS).fit(FRAME, np.digitize(Y, cuts) if cuts else Y)
    assert (model._ensemble.features.columns[:, 1] >= 0).any()
    for row in range(4):
        why, bins = model.explain(FRAME, row), model._ensemble.features.bins(model.encode_rows(FRAME))[:, row]
        output, sign = (why.prediction, 1) if cuts == [-1, 1] else (0, -1 if why.prediction == 0 else 1)
        worth = {
            frozenset(known): sign * expected_score(model._ensemble, bins, output, known)
            for size in range(5)
            for known in combinations(range(4), size)
        }
        assert (why.base, why.score) == pytest.approx((worth[frozenset()], worth[frozenset(range(4))]))
        for column, name in enumerate(FRAME.columns):
            others = [known for known in worth if column not in known]
            share = sum((worth[k | {column}] - worth[k]) / (4 * math.comb(3, len(k))) for k in others)
            assert why.parts.get(name, 0) == pytest.approx(share, abs=1e-12)


def test_class_weights_are_weights_of_rows():
    X, y, model = SIZES[:, None], np.where(Y > 2, "rare", "common"), nk.BoostedTreesClassifier(n_estimators=5)
    expected = model.fit(X, y, np.where(y == "rare", 4, 1)).predict_proba(X)
    assert model.set_params(class_weight={"rare": 4}).fit(X, y).predict_proba(X).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("X", "y", "extra"),
    [
        ([[1.0]], [3.0], {}),
        ([[1.0], [1.0]], [2.0, 4.0], {}),
        ([[np.nan]] * 9, [3.0] * 9, {"groups": [1] * 9}),
    ],
)
def test_with_nothing_to_learn_it_predicts_the_mean(X, y, extra, tmp_path):
    nk.save(nk.BoostedTreesRegressor().fit(X, y, **extra), tmp_path / "model.nk")
    model = nk.load(tmp_path / "model.nk")
    assert model.predict([[5.0]]) == pytest.approx([3])
    assert (model.explain([[5.0]]).parts, model.feature_importances_.tolist()) == ({}, [0])
    assert "Boosted trees" in str(model)


def test_it_prints_what_counts():
    X = pl.DataFrame({"noise": RANDOM.normal(size=ROWS), "size": SIZES})
    lines = str(nk.BoostedTreesRegressor(n_estimators=3, early_stopping=False).fit(X, SIZES)).splitlines()
    assert lines[:2] == [
        "Boosted trees: 3 trees, 93 leaves in all",
        "It has 3 rounds at a learning rate of 0.1.",
    ]
    assert lines[4].split()[:2] == ["size", "100.0%"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_estimators": 0}, "n_estimators must be a whole number of at least 1"),
        ({"n_estimators": 10**9}, "at most 1,000,000"),
        ({"learning_rate": 0}, "above 0"),
        ({"learning_rate": np.nan}, "above 0"),
        ({"max_leaf_nodes": 5000}, "at most 4,096"),
        ({"subsample": 1.5}, "at most 1"),
        ({"max_features": "sqrt"}, "max_features must be a number"),
        ({"max_bins": 256}, "at most 255"),
        ({"random_state": "a"}, "random_state"),
        ({"loss": "poison"}, "poisson"),
        ({"loss": "poisson"}, r"zero or more, but row \d"),
        ({"quantile": 1}, "below 1"),
        ({"monotonic_cst": {"sise": 1}}, "size"),
        ({"monotonic_cst": {"size": 2}}, "1, 0 or -1"),
        ({"monotonic_cst": {"shop": 1}}, "only numbers and dates"),
        ({"monotonic_cst": [1]}, "each of the 4 columns"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(nk.NearkinError, match=message):
        nk.BoostedTreesRegressor(**params).fit(FRAME[:50], Y[:50])


def test_if_only_one_class_has_weight_it_is_certain():
    model = nk.BoostedTreesClassifier(class_weight={0: 0}).fit(SIZES[:40, None], np.arange(40) % 2)
    assert model.predict_proba([[0.0]]).tolist() == [[0, 1]]
    assert model.explain([[0.0]]).score > 0


def test_many_classes_cannot_be_monotone():
    with pytest.raises(nk.NearkinError, match="two classes"):
        nk.BoostedTreesClassifier(monotonic_cst={"size": 1}).fit(FRAME, CODES[:, 0])
