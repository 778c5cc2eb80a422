import datetime
import itertools
import math
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from nearkin import NearkinError, NearkinWarning, VersionSpace, load, save
from nearkin.concepts import Interval
from nearkin.data import export_state, restore_state

INF = math.inf
COLUMNS = ["sky", "air", "humidity", "wind", "water", "forecast"]


def days(*lines):
    return pl.DataFrame([line.split() for line in lines], schema=COLUMNS, orient="row")


SPORT = days(
    "sunny warm normal strong warm same",
    "sunny warm high strong warm same",
    "rainy cold high strong warm change",
    "sunny warm high strong cool change",
)
ENJOY = ["yes", "yes", "no", "yes"]
CARS = pl.DataFrame({"price": [14, 20, 16, 8, 30, 17, 18], "power": [100, 120, 140, 110, 130, 60, 220]})
FAMILY = [1, 1, 1, 0, 0, 0, 0]

unseen_is_fine = pytest.mark.filterwarnings("ignore:column .* has categories")
conflict_is_fine = pytest.mark.filterwarnings("ignore:no hypothesis fits")


def accepts(hypothesis, row):
    return hypothesis is not None and all(
        row[name] is not None
        and (row[name] in wanted if isinstance(wanted, Interval) else row[name] == wanted)
        for name, wanted in hypothesis.items()
    )


def test_mitchells_boundaries():
    model = VersionSpace().fit(SPORT, ENJOY)
    assert model.specific_ == {"yes": {"sky": "sunny", "air": "warm", "wind": "strong"}}
    assert model.general_ == {"yes": [{"sky": "sunny"}, {"air": "warm"}]}
    assert model.hypothesis_ == {"yes": {"sky": "sunny", "air": "warm"}}
    assert model.consistent_
    assert model.conflicts_.tolist() == []
    specific, general = model.specific_["yes"].items(), model.general_["yes"]
    subsets = [set(part) for size in range(4) for part in itertools.combinations(specific, size)]
    assert sum(any(set(member.items()) <= subset for member in general) for subset in subsets) == 6


@unseen_is_fine
def test_mitchells_new_days():
    new = days(
        "sunny warm normal strong cool change",
        "rainy cold normal light warm same",
        "sunny warm normal light warm same",
        "sunny cold normal strong warm same",
    )
    model = VersionSpace().fit(SPORT, ENJOY)
    assert model.accepted_by(new).tolist() == ["all", "none", "some", "some"]
    assert model.predict(new).tolist() == ["yes", "no", "yes", "no"]
    assert model.predict(new.select(COLUMNS[::-1])).tolist() == ["yes", "no", "yes", "no"]


def test_mitchells_trace_one_row_at_a_time():
    model = VersionSpace()
    trace = [model.partial_fit(SPORT[row], [ENJOY[row]]).general_["yes"] for row in range(4)]
    assert trace[:2] == [[{}], [{}]]
    assert trace[2] == [{"sky": "sunny"}, {"air": "warm"}, {"forecast": "same"}]
    assert trace[3] == [{"sky": "sunny"}, {"air": "warm"}]


def test_family_car_rectangles():
    model = VersionSpace().fit(CARS, FAMILY)
    [specific], [[general]], [chosen] = (
        d.values() for d in (model.specific_, model.general_, model.hypothesis_)
    )
    assert [specific.bounds("price"), specific.bounds("power")] == [(14, 20), (100, 140)]
    assert [general.bounds("price"), general.bounds(1)] == [(8, 30), (60, 220)]
    assert [chosen.bounds("price"), chosen.bounds("power")] == [(11, 25), (80, 180)]
    assert str(model).splitlines() == [
        "Version space of 1: 3 positive rows, 4 negative",
        "most specific: 14 <= price <= 20 and 100 <= power <= 140",
        "most general:  8 < price < 30 and 60 < power < 220",
        "predicts with: 11 <= price <= 25 and 80 <= power <= 180",
    ]


def test_bounds_of_free_unnamed_and_wrong_columns():
    chosen = VersionSpace().fit([[0, 5], [2, 5]], [1, 0]).hypothesis_[1]
    assert [chosen.bounds("x0"), chosen.bounds("x1")] == [(-INF, 1), (-INF, INF)]
    specific = VersionSpace().fit(SPORT, ENJOY).specific_["yes"]
    with pytest.raises(NearkinError, match="holds categories"):
        specific.bounds("sky")
    with pytest.raises(NearkinError, match="did you mean 'wind'"):
        specific.bounds("winds")


@pytest.mark.parametrize("unit", [1, 1000, 0.001])
def test_a_corner_negative_bounds_the_side_it_is_furthest_beyond_in_any_units(unit):
    X = np.array([[0, 0], [4, 4], [5, 10]]) * [unit, 1]
    assert VersionSpace().fit(X, [1, 1, 0]).hypothesis_[1] == {"x1": Interval(-INF, 7)}


LETTERS, NUMBERS = ["a", "b", "c"], [0.0, 2.0, 4.0]
PROBES = {"category": [*LETTERS, None], "number": [-1.0, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0, None]}


@st.composite
def problems(draw):
    kinds = draw(st.lists(st.sampled_from(list(PROBES)), min_size=1, max_size=3))
    kinds = kinds if kinds.count("number") < 3 else kinds[:2]
    gap = [None] if draw(st.booleans()) else []
    cells = [st.sampled_from((LETTERS if kind == "category" else NUMBERS) + gap) for kind in kinds]
    rows = draw(st.lists(st.tuples(*cells), min_size=1, max_size=7, unique=True))
    positives = draw(st.integers(0, 3))
    return kinds, rows, draw(st.permutations([int(row < positives) for row in range(len(rows))]))


def as_frame(kinds, rows):
    types = {f"c{i}": pl.Enum(LETTERS) if kind == "category" else pl.Float64 for i, kind in enumerate(kinds)}
    return pl.DataFrame(rows, schema=types, orient="row")


def every_hypothesis(kinds):
    """Each hypothesis as the probes that it accepts. A probe stands in every stretch between two values."""
    extents = np.ones((1, 1), dtype=bool)
    for kind in kinds:
        size = len(PROBES[kind])
        spans = itertools.combinations_with_replacement(range(size - 1), 2)
        spans = [(low, high) for low, high in spans if kind == "number" or low == high] + [(0, size)]
        extents = np.kron(extents, [[low <= i <= high for i in range(size)] for low, high in spans])
    return extents


@conflict_is_fine
@settings(max_examples=250)
@given(problems())
def test_agrees_with_exhaustive_enumeration(problem):
    kinds, rows, y = problem
    probes = list(itertools.product(*(PROBES[kind] for kind in kinds)))
    queries, extents = as_frame(kinds, probes), every_hypothesis(kinds)
    fitting = extents[(extents[:, [probes.index(row) for row in rows]] == y).all(axis=1)]
    model = VersionSpace(positive=1).fit(as_frame(kinds, rows), y)

    def extent(hypothesis):
        return [accepts(hypothesis, row) for row in queries.iter_rows(named=True)]

    lies_in = (fitting.astype(np.float32) @ ~fitting.T) == 0
    assert sorted(map(extent, model.general_[1])) == sorted(fitting[lies_in.sum(axis=1) == 1].tolist())
    votes = fitting.sum(axis=0)
    unanimous = (votes == len(fitting)) & any(y)  # without positives, "nothing" fits too
    expected = np.where(votes == 0, "none", np.where(unanimous, "all", "some"))
    assert model.accepted_by(queries).tolist() == expected.tolist()
    assert model.consistent_ == (len(fitting) > 0 or not any(y))
    assert model.predict(queries).tolist() == extent(model.hypothesis_[1])
    if len(fitting) and any(y):
        assert extent(model.specific_[1]) == unanimous.tolist()
        assert extent(model.hypothesis_[1]) in fitting.tolist()


@conflict_is_fine
@given(problems(), st.data())
def test_row_by_row_is_one_fit(problem, data):
    kinds, rows, _ = problem
    X, y = as_frame(kinds, rows), [data.draw(st.sampled_from("pqr")) for _ in rows]
    queries = as_frame(kinds, list(itertools.product(*(PROBES[kind] for kind in kinds))))
    model = VersionSpace()
    for row in range(len(y)):
        model.partial_fit(X[row], [y[row]])
        whole = VersionSpace().fit(X[: row + 1], y[: row + 1])
        for name in ("specific_", "general_", "hypothesis_", "consistent_"):
            assert getattr(model, name) == getattr(whole, name)
        assert model.conflicts_.tolist() == whole.conflicts_.tolist()
    assert model.predict(queries).tolist() == whole.predict(queries).tolist()


def test_a_negative_may_come_first():
    model = VersionSpace().partial_fit([[5]], ["no"], classes=["no", "yes"])
    assert model.specific_ == {"yes": None}
    assert model.general_["yes"] == [{"x0": Interval(-INF, 5, False)}, {"x0": Interval(5, INF, False)}]
    assert model.predict([[1]]).tolist() == ["no"]
    assert model.explain([[1]]).prediction == "no"
    assert "most specific: nothing" in str(model)
    assert model.partial_fit([[1]], ["yes"]).predict([[2], [4]]).tolist() == ["yes", "no"]


def test_conflicts_are_named_and_s_predicts():
    with pytest.warns(NearkinWarning, match="no hypothesis fits '1'.* row 2 of another class.*check those"):
        model = VersionSpace().fit([[0], [2], [3], [4], [9]], [0, 1, 0, 1, 0])
    assert not model.consistent_
    assert model.conflicts_.tolist() == [2]
    assert model.general_ == {1: []}
    assert model.predict([[1.9], [3], [4.1]]).tolist() == [0, 1, 0]
    assert model.accepted_by([[2]]).tolist() == ["none"]
    assert "row 2" in str(model)
    with warnings.catch_warnings(action="error"):  # said once
        assert model.partial_fit([[2.5]], [0]).conflicts_.tolist() == [2, 5]


def test_choosing_the_positive_class():
    X, y = [[0], [1], [2]], ["other", "family", "other"]
    with pytest.warns(NearkinWarning, match="give positive='family'"):
        VersionSpace().fit(X, y)
    assert VersionSpace(positive="family").fit(X, y).predict(X).tolist() == y
    assert list(VersionSpace().fit(X, ["-", "+", "-"]).specific_) == ["+"]
    assert list(VersionSpace(positive=0).fit(X, ["1", "0", "1"]).specific_) == ["0"]
    with pytest.raises(NearkinError, match="did you mean 'family'"):
        VersionSpace(positive="famly").fit(X, y)
    with pytest.raises(NearkinError, match="between two classes"):
        VersionSpace(positive="a").fit(X, ["a", "b", "c"])


def test_a_refused_batch_changes_nothing():
    model = VersionSpace(positive="a").fit([[0], [2]], ["a", "b"])
    before = str(model)
    for labels in (["c"], [3]):
        with pytest.raises(NearkinError):
            model.partial_fit([[1]], labels)
    assert str(model) == before


def test_several_classes_go_to_the_nearest_s():
    X, y = [[0, 0], [1, 1], [9, 0], [10, 1], [4, 9], [6, 10]], list("aabbcc")
    model = VersionSpace().fit(X, y)
    assert list(model.general_) == ["a", "b", "c"]
    assert model.predict([*X, [4, -20], [6, -20], [5, 30]]).tolist() == [*y, "a", "b", "c"]
    assert model.accepted_by([[0.5, 0.5], [5, 0.5]]).tolist() == [["all", "none", "none"], ["some"] * 3]


@conflict_is_fine
def test_overlapping_classes_go_to_the_purer_and_weights_count():
    X, y = [[0], [4], [2], [6], [9]], list("aabbc")
    assert VersionSpace().fit(X, y, [9, 1, 1, 1, 1]).predict([[3]]).tolist() == ["a"]
    assert VersionSpace().fit(X, y, [1, 1, 1, 9, 1]).predict([[3]]).tolist() == ["b"]
    assert VersionSpace().fit(X, y, [1, 0, 1, 1, 1]).consistent_


def test_an_exponential_g_is_refused_and_the_rest_works():
    # Each negative can be kept out by either of two columns of its own.
    X = np.vstack([np.zeros(60), np.repeat(np.eye(30), 2, axis=1)])
    y = [1] + [0] * 30
    assert len(VersionSpace(max_general=256).fit(X[:9], y[:9]).general_[1]) == 256
    model = VersionSpace(max_general=255).fit(X, y)
    with pytest.raises(NearkinError, match="past 255 hypotheses.*max_general=2550"):
        _ = model.general_
    assert model.accepted_by([X[0], X[1], np.eye(60)[0]]).tolist() == ["all", "none", "some"]
    assert model.predict(X).tolist() == y
    assert "not listed" in str(model)
    assert "48 more conditions" in str(model)


@pytest.mark.parametrize(
    ("low", "high"), [(1700000000, 1700000001), (1, math.nextafter(1, 2)), (-1.7e308, 1.7e308), (0, 5e-324)]
)
@pytest.mark.parametrize("y", [[0, 1], [1, 0]])
def test_near_and_far_values_are_told_apart(low, high, y):
    model = VersionSpace().fit([[low], [high]], y)
    assert model.predict([[low], [high]]).tolist() == y
    assert model.general_[1][0].bounds(0) == ((low, INF) if y[1] else (-INF, high))


def test_printing_small_numbers_gaps_dates_and_control_characters():
    assert str(VersionSpace().fit([[0.001], [0.003]], [0, 1]).hypothesis_[1]) == "x0 >= 0.002"
    assert str(VersionSpace().fit([[np.nan], [1]], [0, 1]).hypothesis_[1]) == "x0 is not missing"
    days = pl.DataFrame({"day": [datetime.date(2024, 1, 1), datetime.date(2024, 1, 5)]})
    assert str(VersionSpace().fit(days, [0, 1]).hypothesis_[1]) == "day >= 2024-01-03"
    assert "\x1b" not in str(
        VersionSpace().fit(pl.DataFrame({"a\x1b": ["u", "\x1b[2J"]}), ["\x1ba", "\x1bb"])
    )


def test_unseen_category_warns_once_and_fails_the_condition():
    model = VersionSpace().fit(pl.DataFrame({"colour": ["a", "b"]}), [0, 1])
    with pytest.warns(NearkinWarning, match="'colour'.*'c' \\(1 row\\)") as caught:
        assert model.predict(pl.DataFrame({"colour": ["c", "b"]})).tolist() == [0, 1]
    assert len(caught) == 1


def test_sparse_rows_and_their_limit():
    X = sparse.csr_matrix(CARS.to_numpy())
    assert VersionSpace().fit(X, FAMILY).predict(X).tolist() == FAMILY
    with pytest.raises(NearkinError, match="past its limit"):
        VersionSpace().fit(sparse.eye(20_000, format="csr"), np.arange(20_000) % 2)


def test_explanation_counts_failed_conditions():
    told = VersionSpace().fit(CARS, FAMILY).explain(CARS, 4)
    assert (told.prediction, told.score, told.base, told.parts) == (0, 1, 0, {"price": 1, "power": 0})
    assert told.details["price"] == {"condition": "11 <= price <= 25", "value": 30}
    assert "none of the hypotheses" in told.meaning


def test_a_restored_model_goes_on_learning_and_bad_states_are_refused(tmp_path):
    save(VersionSpace().fit(SPORT[:3], ENJOY[:3]), tmp_path / "space.nk")
    model = load(tmp_path / "space.nk")
    state = export_state(model)
    assert str(model.partial_fit(SPORT[3], ENJOY[3:])) == str(VersionSpace().fit(SPORT, ENJOY))
    for damage in (
        {"values": state["values"][:, 1:]},
        {"values": state["values"] + 7},
        {"labels": state["labels"][1:]},
        {"numbers": state["numbers"][::-1]},
        {"classes": np.array(["maybe", "no"])},
    ):
        with pytest.raises(ValueError, match="."):
            restore_state(VersionSpace(), state | damage)
