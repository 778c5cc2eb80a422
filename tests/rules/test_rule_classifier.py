import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import shared

import nearkin as nk
from nearkin import NearkinError, NearkinWarning, RuleClassifier
from nearkin.data import export_state, restore_state
from nearkin.data._encoding import learn_table


def loans(rows, seed=0, noise=0.0):
    random = np.random.default_rng(seed)
    X = pl.DataFrame(
        {
            "age": random.integers(18, 70, rows),
            "job": random.choice(["clerk", "farmer", "pilot", "smith"], rows),
            "debt": pl.Series(random.normal(size=rows)).set(pl.Series(random.random(rows) < 0.1), None),
            "luck": random.random(rows),
        }
    )
    y = np.where((X["job"] == "pilot") & (X["age"] >= 40), "gold", "plain")
    y = np.where(X["debt"].is_null(), "check", y)
    return X, np.where(random.random(rows) < noise, random.permutation(y), y)


def test_finds_the_rules_that_made_the_data():
    model = RuleClassifier().fit(*loans(600))
    assert {
        (frozenset(map(str, rule.conditions)), rule.prediction, rule.accuracy) for rule in model.rules_
    } == {
        (frozenset(["debt is missing"]), "check", 1),
        (frozenset(["job = pilot", "age > 39.5"]), "gold", 1),
        (frozenset(), "plain", 1),
    }
    assert model.model_size() == (3, "rules")


def test_pruning_sees_through_noise():
    noisy, clean = loans(2000, noise=0.2), loans(2000, seed=1)
    pruned, whole = RuleClassifier().fit(*noisy), RuleClassifier(pruning=False).fit(*noisy)
    assert len(pruned.rules_) <= 5 < 20 < len(whole.rules_)
    assert whole.score(*clean) < 0.99 < pruned.score(*clean)


def test_pure_noise_gets_no_rules():
    random = np.random.default_rng(0)
    assert len(RuleClassifier().fit(random.random((1500, 8)), random.random(1500) < 0.25).rules_) == 1


def test_a_small_pure_group_is_found_beside_a_broad_mixed_one():
    X = [[1, 0], [1, 0], [0, 0], [0, 1]]
    model = RuleClassifier().fit(X, [1, 0, 0, 1], [900, 1100, 4000, 60])
    assert [rule.premise for rule in model.rules_] == ["x1 > 0.5", ""]


@given(st.integers(0, 1000), st.integers(1, 300), st.booleans(), st.integers(0, 2))
def test_rules_report_what_they_do(seed, rows, pruning, passes):
    X, y = loans(rows, seed, noise=0.4)
    weights = np.random.default_rng(seed).random(rows) * 2 + 0.1
    model = RuleClassifier(pruning=pruning, optimization_passes=passes).fit(X, y, weights)
    table, left, predictions = model.encode_rows(X), np.ones(rows, dtype=bool), model.predict(X)
    for place, rule in enumerate(model.rules_):
        decided = rule.holds(table) & left
        left &= ~decided
        assert (model.apply(X) == place).tolist() == decided.tolist()
        assert set(predictions[decided]) == {rule.prediction}
        assert rule.coverage == pytest.approx(weights[decided].sum())
        assert rule.accuracy == pytest.approx(
            np.average(y[decided] == rule.prediction, weights=weights[decided])
        )
    assert not left.any()
    shares = model.predict_proba(X)
    assert shares.sum(axis=1) == pytest.approx(1)
    assert model.classes_[shares.argmax(axis=1)].tolist() == predictions.tolist()


@given(st.integers(0, 1000))
def test_weights_are_copies_in_any_order(seed):
    (X, y), random = loans(200, seed, noise=0.4), np.random.default_rng(seed)
    weights = random.integers(0, 5, 200)
    copies = random.permutation(np.repeat(np.arange(200), weights))
    assert str(RuleClassifier().fit(X, y, weights)) == str(RuleClassifier().fit(X[copies], y[copies]))


@given(st.integers(0, 1000))
def test_sparse_rows_give_the_rules_of_dense_ones(seed):
    random = np.random.default_rng(seed)
    X = random.integers(-3, 4, (200, 6)) * (random.random((200, 6)) < [0, 0.1, 0.5, 0.5, 0.9, 1]).astype(
        float
    )
    y = (X[:, 1] > 0) + (X[:, 2] + X[:, 5] + random.normal(size=200) < 0) * 2
    X[:, 5] += 9
    X[random.random(200) < 0.1, 2] = np.nan
    dense, thin = RuleClassifier().fit(X, y), RuleClassifier().fit(sparse.csr_matrix(X), y)
    assert len(dense.rules_) > 1
    assert str(thin) == str(dense)
    assert thin.predict_proba(sparse.csr_matrix(X)).tolist() == dense.predict_proba(X).tolist()


def test_a_wide_sparse_table_is_never_filled_in():
    rows = np.arange(20_000)
    X = sparse.csr_matrix((np.ones(20_000), (rows, np.where(rows % 5, rows * 40, 999_999))))
    model = RuleClassifier().fit(X, rows % 5 == 0)
    assert model.rules_[0].premise == "x999999 > 0.5"
    assert model.score(X, rows % 5 == 0) == 1


def test_the_seed_decides():
    X, y = loans(300, noise=0.6)
    texts = [str(RuleClassifier(pruning=True, random_state=seed % 6).fit(X, y)) for seed in range(12)]
    assert texts[:6] == texts[6:]
    assert len(set(texts)) > 1


def test_categories_that_no_training_row_has_change_nothing():
    X, y = loans(400, noise=0.4)
    rows = np.flatnonzero(X["job"] != "clerk")
    assert str(RuleClassifier().fit(learn_table(X).take(rows), y[rows])) == str(
        RuleClassifier().fit(X[rows], y[rows])
    )


def test_new_rows_with_other_orders_gaps_and_unseen_categories():
    model = RuleClassifier().fit(*loans(600))
    new = pl.DataFrame(
        {"luck": 0.5, "job": ["poet", "pilot", None, "pilot"], "debt": 1, "age": [50, 50, 50, None]}
    )
    with pytest.warns(NearkinWarning, match="'job'.*'poet' \\(1 row\\)") as caught:
        assert model.predict(new).tolist() == ["plain", "gold", "plain", "plain"]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("low", "high", "premise"),
    [
        (0.001, 0.003, "x > 0.002"),
        (1700000000, 1700000001, "x > 1700000000.5"),
        (1.0, np.nextafter(1, 2), "x > 1"),
        (-1.7e308, 1.7e308, "x > 0"),
        (None, 1.0, "x is not missing"),
        (1.0, None, "x is missing"),
        (datetime.date(2024, 1, 1), datetime.date(2024, 1, 5), "x > 2024-01-03"),
        ("a", "\x1b[2J", "x = '\\x1b[2J'"),
    ],
)
def test_printed_conditions(low, high, premise):
    X, y = pl.DataFrame({"x": [low] * 12 + [high] * 6}), ["no"] * 12 + ["yes"] * 6
    model = RuleClassifier().fit(X, y)
    assert str(model).splitlines() == [
        "2 rules from 18 rows; the first that applies decides",
        f"1. if {premise} then yes (6 rows, 100.0% right)",
        "2. otherwise no (12 rows, 100.0% right)",
    ]
    assert model.predict(X).tolist() == y
    assert model.predict_proba(X)[-1] == pytest.approx([0.5 / 7, 6.5 / 7])


def test_a_long_list_is_cut_when_printed():
    model = RuleClassifier(pruning=False).fit(np.arange(300)[:, None] // 2, np.arange(300) // 2)
    lines = str(model).splitlines()
    assert (len(model.rules_), len(lines), lines[-2]) == (150, 103, "... and 49 more")


@pytest.mark.parametrize(
    "X", [np.zeros((3, 2)), np.full((3, 1), 0.1), np.full((3, 1), np.nan), sparse.csr_matrix((3, 2))]
)
def test_columns_that_tell_nothing(X):
    assert RuleClassifier().fit(X, ["b", "a", "b"]).predict(X).tolist() == ["b"] * 3


def test_one_class_and_a_class_without_weight():
    assert RuleClassifier().fit([[0]], ["a"]).predict_proba([[1]]).tolist() == [[1]]
    assert RuleClassifier().fit([[0], [1]], ["a", "b"], [0, 1]).predict_proba([[0]]).tolist() == [[0, 1]]


def test_explanations_add_up():
    X, y = loans(600, noise=0.2)
    model = RuleClassifier().fit(X, y)
    for place, row in enumerate(np.unique(model.apply(X), return_index=True)[1]):
        told, rule = model.explain(X, row), model.rules_[place]
        assert told.prediction == rule.prediction
        assert told.score == model.predict_proba(X)[row].max()
        assert told.base == pytest.approx(np.mean(y == told.prediction))
        assert told.base + sum(told.parts.values()) == pytest.approx(told.score)
        [details] = told.details.values()
        assert details["values"] == {c.column: X[c.column][int(row)] for c in rule.conditions}


@pytest.mark.parametrize(
    "wrong", [{"pruning": "no"}, {"optimization_passes": 1.5}, {"min_coverage": -1}, {"random_state": "a"}]
)
def test_bad_settings_are_named(wrong):
    with pytest.raises(NearkinError, match=next(iter(wrong))):
        RuleClassifier(**wrong).fit(*loans(20))


def test_weights_on_another_scale_and_unusable_columns():
    X, y = loans(100)
    with pytest.warns(NearkinWarning, match="add up to only 1,.*average 1"):
        RuleClassifier().fit(X, y, np.full(100, 0.01))
    with pytest.raises(NearkinError, match="average 1"):
        RuleClassifier().fit(X, y, np.full(100, 1e307))
    with pytest.warns(NearkinWarning, match="left out 'id'"):
        model = RuleClassifier().fit(X.with_row_index("id"), y)
    assert model.predict(X).tolist() == RuleClassifier().fit(X, y).predict(X).tolist()
    with pytest.warns(NearkinWarning, match="free text"), pytest.raises(NearkinError, match="needs numbers"):
        RuleClassifier().fit(["some text", "more"], [0, 1])


def test_saved_rules_and_damaged_states(tmp_path):
    X, y = loans(300, noise=0.2)
    model = RuleClassifier().fit(X, y)
    nk.save(model, tmp_path / "rules.nk")
    assert nk.load(tmp_path / "rules.nk").rules_ == model.rules_
    state = export_state(model)
    for damage in (
        {"conditions": state["conditions"][::-1]},
        {"conditions": state["conditions"][1:]},
        {"counts": -state["counts"]},
        {"counts": 0 * state["counts"]},
        {"classes": state["classes"][::-1]},
        {"positions": np.array([3])},
    ):
        with pytest.raises(ValueError, match="."):
            restore_state(RuleClassifier(), state | damage)


def test_unpruned_rules_fit_the_contact_lenses_exactly():
    X, y = nk.read(shared("arff/contact-lenses.arff"))
    assert RuleClassifier(pruning=False, min_coverage=1).fit(X, y).score(X, y) == 1


def test_accuracy_and_size_on_the_ten_reference_files():
    accuracies, sizes = [], []
    for (name,), folds in pl.read_csv(shared("folds.csv.gz", "reference")).group_by("dataset"):
        X, y = nk.read(shared(f"arff/{name}.arff"))
        table, right = learn_table(X), 0
        for _, fold in folds.group_by("seed", "fold"):
            test = np.isin(np.arange(len(y)), fold["row"])
            model = RuleClassifier().fit(table.take(~test), y[~test])
            right += np.sum(model.predict(table.take(test)) == y[test])
        accuracies.append(right / len(folds))
        sizes.append(len(RuleClassifier().fit(X, y).rules_))
    assert len(sizes) == 10
    assert np.mean(accuracies) >= 0.83
    assert np.mean(sizes) <= 10


@pytest.fixture(scope="module")
def many_rows():
    return np.random.default_rng(0).uniform(-1, 1, (40_000, 4))


@pytest.mark.parametrize("pruning", [True, False])
def test_a_sharp_boundary_is_found_exactly_among_many_rows(many_rows, pruning):
    X = many_rows
    y = (X[:, 0] > 0.3) & (X[:, 1] < 0.1) | (X[:, 2] > 0.9)
    model = nk.RuleClassifier(pruning=pruning).fit(X, y)
    assert [len(rule.conditions) for rule in model.rules_] == [2, 1, 0]
    # Rows that were held out may lie between the two nearest that were not.
    assert (model.predict(X) != y).sum() <= (4 if pruning else 0)


def test_many_rows_give_one_list_however_they_come(many_rows):
    random = np.random.default_rng(1)
    X = np.where(random.random((20_000, 4)) < [0.6, 0, 0, 0], 0, many_rows[:20_000])
    X[random.random(20_000) < 0.3, 1], X[random.random(20_000) < 0.1, 2] = 0.5, np.nan
    y = X[:, 0] + X[:, 1] * X[:, 3] + random.normal(0, 0.2, len(X)) > 0.2
    weights = random.integers(1, 3, len(X))
    copies = random.permutation(np.repeat(np.arange(len(X)), weights))
    rules = str(nk.RuleClassifier().fit(X, y, weights).rules_)
    assert rules == str(nk.RuleClassifier().fit(X[copies], y[copies]).rules_)
    assert rules == str(nk.RuleClassifier().fit(sparse.csr_matrix(X), y, weights).rules_)
