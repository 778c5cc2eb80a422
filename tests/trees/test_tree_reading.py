"""What a tree prints and exports, and the raw data that it must get right."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

import nearkin as nk
from nearkin.data import export_state, from_state, restore_state
from nearkin.data._encoding import learn_table
from nearkin.trees import nodes_of
from nearkin.trees._conditions import Condition, thresholds_between

Classifier, Regressor = nk.DecisionTreeClassifier, nk.DecisionTreeRegressor
finite = st.floats(allow_nan=False, allow_infinity=False)


def test_weather_entropy_and_gains():
    X, y = nk.read(shared("arff/weather.nominal.arff"))
    stump = Classifier(criterion="entropy", categorical_split="multiway", max_depth=1)
    for name, gain in {"outlook": 0.2467, "humidity": 0.1518, "windy": 0.0481, "temperature": 0.0292}.items():
        after, before = stump.cost_complexity_pruning_path(X.select(name), y).impurities
        assert (before, before - after) == pytest.approx((0.9403, gain), abs=5e-5)


@pytest.mark.parametrize("criterion", ["entropy", "gain_ratio"])
def test_weather_tree(criterion):
    model = Classifier(criterion=criterion, categorical_split="multiway")
    assert str(model.fit(*nk.read(shared("arff/weather.nominal.arff")))).splitlines() == [
        "Decision tree: 5 leaves, depth 2, 14 rows",
        "outlook = sunny",
        "|   humidity = high: no (3 rows)",
        "|   humidity = normal: yes (2 rows)",
        "outlook = overcast: yes (4 rows)",
        "outlook = rainy",
        "|   windy = TRUE: no (2 rows)",
        "|   windy = FALSE: yes (3 rows)",
    ]
    assert model.feature_importances_ == pytest.approx([0.2624, 0, 0.3688, 0.3688], abs=1e-4)


@pytest.mark.parametrize(
    ("cells", "first_line"),
    [
        ([1700000000, 1700000001], "x <= 1700000000.5"),
        ([0.001, 0.003], "x <= 0.002"),
        ([0.1, 0.2], "x <= 0.15"),
        ([1 / 3, 2 / 3 + 0.01], "x <= 0.505"),
        ([1.0, np.nextafter(1, 2)], "x <= 1"),
        ([-1.7e308, 1.7e308], "x <= 0"),
        ([1.0, None], "x is not missing"),
        (["red", None], "x is not missing"),
        ([datetime.date(2024, 3, 1), datetime.date(2024, 3, 4)], "x <= 2024-03-02"),
        ([datetime.datetime(2024, 3, 1, 9), datetime.datetime(2024, 3, 1, 10)], "x <= 2024-03-01 09:30:00"),
    ],
)
def test_two_rows_are_told_apart_in_the_users_terms(cells, first_line):
    X = pl.DataFrame({"x": cells})
    model = Classifier().fit(X, ["a", "b"])
    assert model.predict(X).tolist() == ["a", "b"]
    assert model.to_text().splitlines()[0] == f"{first_line}: a (1 row)"
    assert ("x is missing: b" in model.to_text()) == (None in cells)


@given(st.lists(finite, min_size=2, max_size=2, unique=True), st.booleans())
def test_a_threshold_always_separates(pair, is_date):
    assert min(pair) <= thresholds_between(min(pair), max(pair), is_date)[0] < max(pair)


def test_regression_ignores_the_targets_offset_and_unit():
    X, steps = np.arange(8.0)[:, None], np.array([0, 0, 0, 1, 1, 1, 1, 1])
    for y in (1.7e15 + steps, 1e-30 * steps):
        assert Regressor().fit(X, y).to_text().startswith("x0 <= 2.5: ")


def test_unseen_categories_take_the_heaviest_branch_with_one_warning():
    model = Classifier().fit(pl.DataFrame({"c": ["a", "b", "b"]}), list("xyy"))
    with pytest.warns(nk.NearkinWarning, match=r"column 'c'.*'new' \(2 rows\)") as caught:
        assert model.predict(pl.DataFrame({"c": ["new", "a", "new", None]})).tolist() == list("yxyy")
    assert len(caught) == 1


def test_a_declared_category_without_rows_is_like_an_unseen_one_and_never_like_a_gap():
    X = pl.DataFrame({"c": pl.Series(["b", "c", "c", *[None] * 4, "a"], dtype=pl.Enum(["a", "b", "c"]))})
    model = Classifier().fit(X[:7], list("xyyzzzz"))
    assert model.predict(X[6:]).tolist() == ["z", "y"]
    assert "= a" not in model.to_text()


def test_columns_and_categories_may_come_in_another_order():
    X = pl.DataFrame({"size": [1, 2, 3, 4], "colour": ["red", "blue", "blue", "red"]})
    new = X.select(pl.col("colour").cast(pl.Enum(["red", "blue"])), "size").reverse()
    assert Classifier().fit(X, [0, 1, 2, 3]).predict(new).tolist() == [3, 2, 1, 0]


def test_text_columns_are_left_out_and_importances_keep_their_place():
    X = pl.DataFrame({"note": [f"note {i}" for i in range(30)], "x": np.arange(30) % 2})
    with pytest.warns(nk.NearkinWarning, match="left out 'note'"):
        model = Classifier().fit(X, X["x"])
    assert model.feature_importances_.tolist() == [0, 1]
    assert model.predict(X.select("x")).tolist() == X["x"].to_list()
    with pytest.raises(nk.NearkinError, match="needs numbers, dates or categories"):
        model.fit(X.select("note"), X["x"])


def mixed_rows(random, rows, categories):
    X = np.column_stack([random.integers(0, 9, (rows, 2)), random.integers(0, categories, (rows, 2))]) * 1.0
    y = (X[:, 0] // 3 + X[:, 2] + (random.random(rows) < 0.2)) % 3
    X[random.random(X.shape) < 0.08] = np.nan
    return X, y.astype(int)


MODELS = [
    Classifier(),
    Classifier(categorical_split="multiway", min_samples_leaf=3),
    Classifier(pruning="pessimistic"),
    Classifier(pruning="validation", categorical_split="multiway", random_state=0),
    Regressor(max_leaf_nodes=12),
]


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_rules_and_explanations_agree_with_the_tree(model, seed):
    random = np.random.default_rng(seed)
    (X, y), (new, _) = mixed_rows(random, 150, 5), mixed_rows(random, 400, 7)
    model = model.with_params({"kinds": {2: "category", 3: "category"}}).fit(X, y)
    rules = model.to_rules()
    met = np.array([rule.holds(model.encode_rows(new)) for rule in rules])
    assert (met.sum(axis=0) == 1).all()
    assert [rules[i].prediction for i in met.argmax(axis=0)] == model.predict(new).tolist()
    for rule in rules:
        rows = rule.holds(model.encode_rows(X))
        assert rule.coverage == rows.sum()
        if rule.rmse is None:
            assert rule.accuracy == pytest.approx(np.mean(y[rows] == rule.prediction))
        else:
            assert rule.rmse == pytest.approx(y[rows].std())
        assert len({(test.position, test.operator) for test in rule.conditions}) == len(rule.conditions)
    for row in range(5):
        why = model.explain(new, row)
        assert why.prediction == model.predict(new)[row]
        assert why.base + sum(why.parts.values()) == pytest.approx(why.score)
        assert why.score == (
            why.prediction if rules[0].rmse is not None else model.predict_proba(new)[row].max()
        )


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("seed", range(4))
def test_each_branch_names_every_gap_and_category_that_training_sent_there(model, seed):
    X, y = mixed_rows(np.random.default_rng(seed), 150, 8)
    table = learn_table(X, {2: "category", 3: "category"})
    model = model.with_params({}).fit(table, y)
    reached = model.decision_path(table).toarray().T > 0
    for node in nodes_of(model)[1:]:
        test = node.condition
        cells = table.values[reached[node.number], test.position]
        assert np.isnan(cells).any() == str(test).endswith(("or missing", "is missing"))
        if test.operator == "in":
            assert set(cells[~np.isnan(cells)]) == test.codes
        assert from_state(Condition, export_state(test), table.schema) == test


def test_rules_merge_bounds_and_categories():
    model = Classifier().fit(np.arange(6)[:, None], list("aabbcc"))
    assert str(model.to_rules()[1]) == "if x0 > 1.5 and x0 <= 3.5 then b (2 rows, 100.0% right)"
    model = Classifier(categorical_split="multiway").fit([["p"], ["q"], ["r"]], list("aba"))
    assert [rule.premise for rule in model.to_rules()] == ["x0 in {p, r}", "x0 = q"]
    model = Classifier().fit([[0], [0], [1], [1], [1]], list("aaaab"))
    assert [*map(str, model.to_rules())] == ["otherwise a (5 rows, 80.0% right)"]


def test_users_text_stays_text():
    X = pl.DataFrame({'a"];\\N&lt;': ["x\ny", "\x1b[31m"]})
    model = Classifier().fit(X, ["<b>", 'q"'])
    assert len(model.to_text().splitlines()) == 2
    assert "\x1b" not in str(model)
    assert model.to_graphviz().splitlines()[3:5] == [
        r'  1 [label="q\"\n1 row", style="rounded,bold"];',
        r"""  0 -> 1 [label="a\"];\\N&amp;lt; = '\\x1b[31m'"];""",
    ]


def test_a_single_leaf_prints():
    assert Regressor().fit([[1], [1]], [1, 3]).to_text() == "every row: 2 (2 rows, RMSE 1)"
    assert Classifier().fit([[1], [2]], ["a", "a"]).predict_proba([[5]]).tolist() == [[1]]


def test_depth_ten_thousand(tmp_path):
    X, y = np.arange(10_001.0)[:, None], np.arange(10_001) % 2
    model = Classifier().fit(X, y)
    assert model.get_depth() == 10_000
    assert len(model.to_text().splitlines()) == 20_000
    assert len(str(model).splitlines()) <= 202
    assert "... 9,901 leaves" in str(model)
    nk.save(model, tmp_path / "deep.nk")
    assert nk.load(tmp_path / "deep.nk").score(X, y) == 1
    assert pickle.loads(pickle.dumps(model)).explain(X, -1).score == 1
    assert len(model.to_rules()) == 10_001


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("parent", 1, 1),
        ("parent", 2, -1),
        ("parent", -1, 1),
        ("column", 0, 2),
        ("column", 0, -1),
        ("column", -1, 0),
        ("threshold", 0, 1.0),
        ("gap_branch", 0, 3),
        ("other_branch", 0, -1),
        ("routes", (0, 0), 99),
        ("routes", (0, 1), 3),
        ("routes", (1, 1), 0),
        ("routes", (0, 2), 3),
        ("weight", 0, 0),
        ("value", 0, np.nan),
    ],
)
def test_a_damaged_state_is_refused(name, place, value):
    X = [["a", 0], ["a", 1], ["b", 0], ["b", 1], ["c", 0], ["c", 1]]
    state = export_state(Classifier(categorical_split="multiway").fit(X, [0, 1, 2, 2, 3, 3]))
    restore_state(Classifier(), state)
    state["nodes"][name][place] = value
    with pytest.raises(ValueError, match=f"tree|fit|{name!r} is out of range"):
        restore_state(Classifier(), state)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Classifier(criterion="gain-ratio"), "did you mean 'gain_ratio'"),
        (Classifier(max_depth=0), "max_depth must be a whole number of at least 1"),
        (Classifier(min_samples_leaf=1.5), "or a share between 0 and 1"),
        (Classifier(confidence=0.9), "confidence must be at most 0.5"),
        (Classifier(class_weight={"yes": 2}), "class_weight names 'yes'"),
        (Classifier(class_weight="even"), "class_weight must be 'balanced'"),
        (Classifier(monotonic_cst=[1]), "not offered"),
        (Regressor(pruning="pessimistic"), "choose from 'validation'"),
        (Regressor(criterion="poisson"), "not negative"),
    ],
    ids=repr,
)
def test_mistakes_are_named(model, message):
    with pytest.raises(nk.NearkinError, match=message):
        model.fit([[0], [1]], [-1, 1])
