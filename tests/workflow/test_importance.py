import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import Ridge

import nearkin as nk
from nearkin import workflow
from nearkin.data import learn_table
from nearkin.workflow._mixing import Mixer, Swap

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(1600, 7))
y = X[:, :4] @ [1, -4, 2, 3] + RANDOM.normal(size=1600)
OLD, NEW = slice(800), slice(800, None)
FORMS = [np.asarray, sparse.csr_matrix, pl.DataFrame, pd.DataFrame, np.ndarray.tolist]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("learner", [nk.Ridge(), Ridge()], ids=["ours", "foreign"])
def test_it_agrees_with_scikit_learn_on_independent_columns(learner, form):
    model = learner.fit(form(X[OLD]), y[OLD])
    found = nk.importance(model, form(X[NEW]), y[NEW])
    peer = permutation_importance(
        Ridge().fit(X[OLD], y[OLD]), X[NEW], y[NEW], scoring="neg_root_mean_squared_error", random_state=0
    ).importances_mean
    assert [int(name[-1]) for name in found.columns][:4] == np.argsort(-peer)[:4].tolist() == [1, 3, 2, 0]
    assert [found.columns[name] for name in sorted(found.columns)] == pytest.approx(peer, rel=0.06, abs=0.01)


def test_the_standard_error_is_the_spread_over_new_samples():
    model, found = nk.Ridge().fit(X, y), []
    for seed in range(40):
        rows = np.random.default_rng(seed + 1).normal(size=(200, 8))
        found.append(nk.importance(model, rows[:, :7], rows[:, :4] @ [1, -4, 2, 3] + rows[:, 7], seed=seed))
    spread = np.std([each.columns["x2"] for each in found])
    assert np.mean([each.std_errors["x2"] for each in found]) == pytest.approx(spread, rel=0.3)


def mixed_frame():
    days = RANDOM.integers(1000, size=1600)
    frame = pl.DataFrame(
        {
            "id": [f"c{row}" for row in range(1600)],
            "minutes": X[:, 0],
            "charge": np.round(0.17 * X[:, 0], 2),
            "debt": X[:, 1],
            "age": X[:, 2],
            "plan": np.array(["basic", "gold", "trial"])[np.arange(1600) % 3],
            "joined": [datetime.date(2020, 1, 1) + datetime.timedelta(int(each)) for each in days],
            "note": [
                f"{'angry' if each > 0 else 'calm'} caller number {row}" for row, each in enumerate(X[:, 3])
            ],
            "noise": X[:, 4],
        }
    )
    effects = 3 * X[:, 0] - 2 * X[:, 1] + 2 * np.abs(X[:, 2]) + days / 250 + 2 * (X[:, 3] > 0)
    return frame, effects + np.array([0, 2, -2])[np.arange(1600) % 3] + 0.3 * X[:, 5]


FRAME, AMOUNTS = mixed_frame()


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_the_users_own_columns_get_a_direction_and_copies_are_judged_together():
    found = nk.importance(nk.train("boosting", FRAME[OLD], AMOUNTS[OLD]), FRAME[NEW], AMOUNTS[NEW])
    assert found.stand_ins == [["minutes", "charge"]]
    assert list(found.columns)[:2] == ["minutes", "charge"]
    assert list(found.columns)[-1] == "noise"
    assert found.columns.keys() == set(FRAME.columns) - {"id"}
    assert found.columns["note"] > 0.3 > 10 * found.columns["noise"]
    found.directions.pop("noise", None)
    assert (
        found.directions.items()
        >= {
            "minutes": "higher values raise the prediction",
            "debt": "lower values raise the prediction",
            "age": "both lower and higher values raise the prediction",
            "joined": "later dates raise the prediction",
            "plan": "the value 'gold' raises the prediction most, and 'trial' least",
        }.items()
    )


def test_a_column_that_acts_only_with_another_has_no_direction():
    labels = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    found = nk.importance(nk.train("svm", X[OLD, :3], labels[OLD]), X[NEW, :3], labels[NEW])
    assert found.directions == dict.fromkeys(["x0", "x1"], "its effect depends on other columns")


def test_a_rare_class_is_judged_by_auc_and_named():
    labels = np.where(y > 7, "fraud", "fine")
    found = nk.importance(nk.train("logistic", X[OLD], labels[OLD]), X[NEW], labels[NEW])
    assert (found.metric, found.directions["x1"]) == ("auc", "lower values favour 'fraud'")


def test_of_several_classes_the_one_to_find_decides():
    labels = np.where(X[:, 0] > 1, "a", np.where(X[:, 1] > 0, "b", "c"))
    found = nk.evaluate("logistic", X, labels, recall=0.8, positive="a").importance
    assert found.directions["x0"] == "higher values favour 'a'"
    assert found.columns["x1"] < 0.01


def test_on_its_training_rows_a_model_is_fitted_again():
    model = nk.train("knn", X[OLD], noise := X[OLD, 6] * 0 + RANDOM.normal(size=800))
    with pytest.warns(nk.NearkinWarning, match="training rows"):
        found = nk.importance(model.set_params(n_neighbors=1).fit(X[OLD], noise), X[OLD], noise)
    assert max(found.columns.values()) < 0.15


@pytest.mark.parametrize(
    "run",
    [
        lambda: nk.evaluate("tree", X[OLD], y[OLD]),
        lambda: nk.evaluate(Ridge(), pd.DataFrame(X[OLD]), y[OLD], holdout=0.3),
        lambda: nk.evaluate("ridge", X[OLD], y[OLD], test=(X[NEW], y[NEW])),
        lambda: nk.evaluate("ridge", X[:200], y[:200], folds="loo"),
        lambda: nk.compare(X[OLD], np.exp(y[OLD] / 6), learners=["ridge", "forest"], folds=3),
    ],
)
def test_evaluate_and_compare_rank_the_columns_on_held_out_rows(run):
    columns = run().importance.columns
    assert set(list(columns)[:3]) == {"x1", "x2", "x3"}
    assert max(abs(columns[f"x{place}"]) for place in (4, 5, 6)) < 0.05 * columns["x1"]


def test_it_is_the_same_on_any_number_of_threads_and_stays_with_a_saved_model(nearkin, tmp_path):
    first, second = (nk.compare(X[OLD], y[OLD], learners=["tree"], n_jobs=each) for each in (1, 2))
    assert first.importance.to_dict() == second.importance.to_dict()
    nk.save(first.best_estimator_, tmp_path / "model.nk")
    assert nearkin("show", tmp_path / "model.nk", "--json").json["importance"] == first.importance.to_dict()
    assert "lower values raise the prediction" in nearkin("show", tmp_path / "model.nk").out
    assert first.best_estimator_.fit(X[NEW], y[NEW]).record_ is None


@given(
    st.lists(st.sets(st.integers(0, 3), min_size=1), min_size=1, max_size=4),
    st.sampled_from(FORMS),
    st.booleans(),
)
def test_mixed_rows_are_the_plain_ones_with_cells_from_their_donors(sets, form, is_table):
    values = np.round(X[:9, :4]) * (X[:9, 3:] > 0)
    table, rows, donors = learn_table(form(values)), np.array([0, 3, 3, 8]), np.array([1, 3, 5, 2])
    model = (nk.Ridge() if is_table else Ridge()).fit(form(values), y[:9])
    mixer = Mixer(table, table if is_table else form(values))
    found = [
        each.predicted
        for each in mixer.answers(model, None, rows, [Swap(sorted(s), rows, donors) for s in sets])
    ]
    for columns, predicted in zip([set(), *sets], found, strict=True):
        mixed = np.where(np.isin(range(4), list(columns)), values[donors], values[rows])
        assert predicted == pytest.approx(model.predict(form(mixed)))


def test_an_effect_is_the_partial_dependence():
    model = nk.DecisionTreeRegressor(max_depth=5).fit(X, y)
    [curve] = workflow.partial_dependence(model, X[:300], 1, None).curves
    peer = partial_dependence(model, X[:300], [1], custom_values={1: curve.values}, method="brute")
    assert curve.means == pytest.approx(peer["average"][0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nk.importance("ridge", X, y), "needs a fitted"),
        (lambda: nk.importance(nk.Ridge().fit(X, y), X[:1], y[:1]), "two rows or more"),
        (lambda: nk.importance(nk.Ridge().fit(X, y), X[NEW], y[NEW], metric="auc"), "does not judge"),
        (
            lambda: workflow.partial_dependence(nk.train("tree", FRAME[:, 1:], AMOUNTS), FRAME, "note", None),
            "no axis",
        ),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(nk.NearkinError, match=message):
        call()
