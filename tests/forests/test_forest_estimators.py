"""What a fitted forest tells its user."""

import itertools
from unittest import mock

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import mean_absolute_error, r2_score

import nearkin as nk
from nearkin.forests import _base

pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")

RANDOM = np.random.default_rng(0)
ALL = pl.DataFrame(
    {
        "size": np.where(RANDOM.random(120) < 0.1, np.nan, RANDOM.normal(size=120)),
        "colour": RANDOM.choice(["red", "green", "blue", None], 120).tolist(),
        "age": RANDOM.integers(9, size=120).astype(float),
    }
)
X = ALL[:90]
# These have an unseen category, and gaps where training had none.
NEW = pl.concat([ALL[90:], pl.DataFrame({"size": [0.5, -1], "colour": ["pink", "red"], "age": [2.0, None]})])
VALUES = np.exp(np.nan_to_num(X["size"].to_numpy()) + X["colour"].eq_missing("red").to_numpy())
LABELS = np.array(["low", "middle", "high"])[np.digitize(VALUES, [0.8, 2])]
FORESTS = [
    nk.RandomForestClassifier(7, random_state=0),
    nk.RandomForestClassifier(7, criterion="entropy", class_weight="balanced_subsample", random_state=0),
    nk.ExtraTreesClassifier(7, bootstrap=True, max_samples=0.5, random_state=0),
    nk.RandomForestRegressor(7, random_state=0),
    nk.RandomForestRegressor(7, criterion="absolute_error", random_state=0),
    nk.ExtraTreesRegressor(7, criterion="poisson", bootstrap=True, max_leaf_nodes=6, random_state=0),
]


@pytest.fixture(params=FORESTS, ids=lambda forest: " ".join(repr(forest).split()))
def forest(request):
    return clone(request.param)


def fit(forest):
    return forest.fit(X, LABELS if is_classifier(forest) else VALUES)


def scores(model, rows):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)[:, None]


def test_it_is_the_mean_of_its_trees(forest, tmp_path):
    trees = fit(forest).estimators_
    np.testing.assert_allclose(scores(forest, NEW), np.mean([scores(tree, NEW) for tree in trees], axis=0))
    assert forest.apply(NEW).T.tolist() == [tree.apply(NEW).tolist() for tree in trees]
    assert forest.feature_importances_ == pytest.approx(
        np.mean([t.feature_importances_ for t in trees], axis=0)
    )
    nk.save(trees[0], tmp_path / "tree.nk")
    assert str(nk.load(tmp_path / "tree.nk")) == str(trees[0])


def test_out_of_bag_answers_come_from_the_trees_that_did_not_draw_the_row(forest):
    with pytest.warns(nk.NearkinWarning, match="that every tree drew"):
        fit(forest.set_params(oob_score=True, n_estimators=3))
    is_out = np.array([~np.isin(np.arange(len(X)), rows) for rows in forest.estimators_samples_])
    sums, some = (
        np.einsum("tr,trc->rc", is_out, [scores(t, X) for t in forest.estimators_]),
        is_out.any(axis=0),
    )
    means = sums[some] / is_out.sum(axis=0)[some, None]
    if is_classifier(forest):
        found, score = (
            forest.oob_decision_function_,
            np.mean(forest.classes_[means.argmax(1)] == LABELS[some]),
        )
    else:
        found, score = forest.oob_prediction_[:, None], r2_score(VALUES[some], means)
    np.testing.assert_allclose(found[some], means)
    assert np.isnan(found[~some]).all()
    assert forest.oob_score_ == pytest.approx(score)
    assert not hasattr(fit(forest.set_params(oob_score=False)), "oob_score_")


def test_the_out_of_bag_score_can_be_any_metric():
    forest = fit(nk.RandomForestRegressor(30, oob_score=mean_absolute_error, random_state=0))
    assert forest.oob_score_ == pytest.approx(np.abs(forest.oob_prediction_ - VALUES).mean())


def worth(tree, row, known, output):
    """The mean value when the row follows the tests on the `known` columns."""
    nodes, cells = tree._tree, tree.encode_rows(row).values[0]
    splits, values = nodes.structure, nodes.value / (nodes.weight[:, None] if nodes.sizes else 1)

    def branch(node, cell):
        if np.isnan(cell):
            return splits.missing_branch[node]
        if np.isnan(splits.threshold[node]):
            return dict(splits.routes_of(node)[:, 1:].tolist()).get(cell, splits.other_branch[node])
        return int(cell > splits.threshold[node])

    def below(node):
        children = splits.children(node)
        if not children:
            return values[node, output]
        if splits.column[node] in known:
            return below(children[branch(node, cells[splits.column[node]])])
        return sum(below(child) * nodes.weight[child] / nodes.weight[node] for child in children)

    return below(0)


@pytest.mark.parametrize("row", [0, -2, -1])
def test_the_parts_of_an_explanation_are_shapley_values(forest, row):
    why, trees = fit(forest.set_params(n_estimators=2)).explain(NEW, row), forest.estimators_
    output, wanted = int(scores(forest, NEW[row]).argmax()), np.zeros(3)
    for order in itertools.permutations(range(3)):
        worths = [np.mean([worth(tree, NEW[row], order[:n], output) for tree in trees]) for n in range(4)]
        wanted[list(order)] += np.diff(worths) / 6
    assert [why.base, why.score] == pytest.approx(worths[::3])
    assert [why.parts.get(name, 0) for name in X.columns] == pytest.approx(wanted)


def test_a_sweep_grows_one_forest_for_all_numbers_of_trees(forest):
    y, method = (LABELS, "predict_proba") if is_classifier(forest) else (VALUES, "predict")
    candidates = [{"n_estimators": 5}, {"n_estimators": 1}, {}, {"n_estimators": 2, "max_depth": 1}]
    with mock.patch.object(_base, "grow_trees", side_effect=_base.grow_trees) as spy:
        swept = forest.sweep(candidates, X, y, None, NEW, method)
    assert spy.call_count == 2
    for candidate, answer in zip(candidates, swept):
        assert np.array_equal(answer, getattr(fit(forest.with_params(candidate)), method)(NEW))


def test_a_warm_start_ends_with_the_forest_of_one_fit(forest):
    warm = fit(fit(forest.with_params({"n_estimators": 3, "warm_start": True})).set_params(n_estimators=7))
    assert np.array_equal(scores(warm, NEW), scores(fit(forest), NEW))
    with pytest.raises(nk.NearkinError, match="columns, categories and classes"):
        warm.fit(X.drop("age"), LABELS if is_classifier(forest) else VALUES)
    with pytest.raises(nk.NearkinError, match="at least the 7"):
        fit(warm.set_params(n_estimators=2))


def test_a_bootstrap_draws_rows_by_their_weights():
    forest = nk.RandomForestRegressor(50, max_samples=200, random_state=0)
    drawn = np.concatenate(forest.fit(np.eye(4), range(4), [1, 0, 3, 6]).estimators_samples_)
    assert np.bincount(drawn) / 10_000 == pytest.approx([0.1, 0, 0.3, 0.6], abs=0.02)


def test_balanced_subsamples_give_each_class_the_same_weight():
    forest = fit(nk.RandomForestClassifier(3, class_weight="balanced_subsample"))
    assert forest._trees.values[forest._trees.roots] == pytest.approx(np.full((3, 3), 1 / 3))


def test_its_text_ranks_the_columns():
    forest = fit(nk.RandomForestClassifier(30, oob_score=True, random_state=0))
    lines, ranked = (
        str(forest).splitlines(),
        forest.feature_names_in_[np.argsort(-forest.feature_importances_)],
    )
    assert lines[0].startswith("Random forest: 30 trees of about ")
    assert lines[1].startswith("Out-of-bag accuracy: 0.")
    assert [line.split()[0] for line in lines[4:]] == ranked.tolist()
    assert ranked[0] == "size"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_estimators": 0}, "n_estimators must be a whole number"),
        ({"bootstrap": False, "oob_score": True}, "oob_score needs a bootstrap"),
        ({"bootstrap": False, "max_samples": 5}, "max_samples needs a bootstrap"),
        ({"max_samples": 0}, "max_samples must be"),
        ({"max_samples": 1e15}, "max_samples asks for"),
        ({"criterion": "gain"}, "criterion"),
        ({"class_weight": "even"}, "class_weight must be"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(nk.NearkinError, match=message):
        fit(nk.RandomForestClassifier(**params))


def test_it_says_when_small_weights_leave_a_share_of_them_hardly_any_rows():
    X = np.arange(400.0)[:, None]
    with pytest.warns(nk.NearkinWarning, match="draws only 1 row"):
        nk.RandomForestRegressor(2, max_samples=0.5).fit(X, X[:, 0], np.full(400, 1 / 400))
