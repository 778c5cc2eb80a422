"""Identifiers, fallbacks, lists, folding in and keeping a model."""

import copy
import datetime
import pickle
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score

from nearkin import NearkinError, NearkinWarning, load, save
from nearkin.data import export_state, restore_state
from nearkin.recommend import NeighborRecommender

RANDOM = np.random.default_rng(0)
PAIRS = np.argwhere(RANDOM.random((25, 12)) < 0.6)
VALUES = RANDOM.integers(0, 6, len(PAIRS)).astype(float)
EVERY = np.argwhere(np.ones((25, 12)))
WAYS = [
    {"by": by, "center": center, "similarity": similarity}
    for by in ("user", "item")
    for center, similarity in (("mean", "pearson"), ("bias", "pearson"), ("mean", "cosine"))
]
BIG = 2**63 - 100
FORMS = {
    "tuples": lambda a: [(f"u{u}", i) for u, i in a.tolist()],
    "64-bit beside floats": lambda a: [(BIG + u, i + 0.5) for u, i in a.tolist()],
    "beyond 64 bits": lambda a: [(2**70 + u, i) for u, i in a.tolist()],
    "mixed": lambda a: [(u if u % 2 else f"u{u}", (i, "x")) for u, i in a.tolist()],
    "objects": lambda a: [(uuid.UUID(int=u), datetime.date(2020, 1, i + 1)) for u, i in a.tolist()],
    "zip": lambda a: zip(a[:, 0], a[:, 1]),
    "int64": lambda a: a + BIG,
    "uint64": lambda a: a.astype(np.uint64) + np.uint64(2**64 - 100),
    "big-endian": lambda a: a.astype(">i4"),
    "floats": lambda a: a.astype(np.float32),
    "text": lambda a: a.astype(str),
    "records": lambda a: pd.DataFrame(a).to_records(index=False),
    "polars": lambda a: pl.DataFrame({"u": a[:, 0] + BIG, "i": a[:, 1].astype(str)}),
    "categories": lambda a: pl.DataFrame(a.astype(str)).cast(pl.Categorical).lazy(),
    "pandas": lambda a: pd.DataFrame({"u": a[:, 0] + BIG, "i": a[:, 1] + 0.5}),
    "nullable": lambda a: pd.DataFrame(a + BIG).astype({0: "Int64", 1: "category"}),
    "arrow": lambda a: pa.table({"u": a[:, 0] + BIG, "i": a[:, 1].astype(str)}),
}


def fitted(**params):
    return NeighborRecommender(**params).fit(PAIRS, VALUES)


def restored(model, spoil=lambda state: None):
    state, twin = copy.deepcopy(export_state(model)), clone(model)
    spoil(state)
    restore_state(twin, state)
    return twin


@pytest.mark.filterwarnings("ignore:identifiers of type")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_identifiers_of_any_type(form, tmp_path):
    model = NeighborRecommender(4).fit(form(PAIRS), VALUES)
    assert (len(model.users_), len(model.items_)) == (25, 12)
    save(model, tmp_path / "model.nk")
    for twin in (model, pickle.loads(pickle.dumps(model)), load(tmp_path / "model.nk")):
        assert twin.predict(form(EVERY)) == pytest.approx(fitted(n_neighbors=4).predict(EVERY))


def test_text_finds_a_number_but_does_not_merge_with_it():
    assert fitted().predict([("3", "4"), (3.0, np.int8(4))]).tolist() == [fitted().predict([(3, 4)])[0]] * 2
    model = NeighborRecommender().fit([(7, 1), ("7", 1), ("007", 1)], [1, 2, 3])
    assert model.predict([(7, 1), ("7", 1), ("007", 1)]).tolist() == [1, 2, 3]


def test_columns_are_matched_by_name():
    frame, expected = pl.DataFrame(PAIRS, ["who", "what"]), fitted().predict(PAIRS)
    model = NeighborRecommender().fit(frame, VALUES)
    assert np.array_equal(model.predict(frame.select("what", pl.lit(1), "who")), expected)
    turned = frame.select(movie="what", userId="who")
    assert np.array_equal(NeighborRecommender().fit(turned, VALUES).predict(PAIRS), expected)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([], [], "no ratings"),
        (("ab", "cd"), [1, 2], "row 0 is 'ab'"),
        ([(1, 2, 3)], [1], "pairs"),
        (np.ones((2, 3)), [1, 2], "not 3 columns"),
        ({"a": 1}, [1], "not dict"),
        ([(1, 2), (None, 2)], [1, 2], "user is missing in row 1"),
        (np.array([[1, 2], [1, np.nan]]), [1, 2], "item is missing in row 1"),
        (pl.DataFrame({"u": ["a", None], "i": [1, 2]}), [1, 2], "user is missing in row 1"),
        (pl.DataFrame({"u": [1, 2], "i": [None, BIG]}), [1, 2], "item is missing in row 0"),
        (np.array([[2.0**60, 1]]), [1], "too large"),
        (np.array([[2**24, 1]], dtype=np.float32), [1], "too large"),
        ([([1], 2)], [1], "cannot name the user"),
        ([(1, 2)], [np.nan], "missing"),
        ([(1, 2)], ["good"], "not 'good'"),
        ([(1, 2)], [1e200], "within"),
        ([(1, 2)], [1, 2], "1 rows but y has 2"),
    ],
)
def test_bad_input(X, y, message):
    with pytest.raises(NearkinError, match=message):
        NeighborRecommender().fit(X, y)


@pytest.mark.parametrize(
    "params",
    [
        {"n_neighbors": -1},
        {"by": "film"},
        {"similarity": "jaccard"},
        {"center": None},
        {"min_overlap": 0},
        {"shrinkage": np.inf},
        {"damping": np.nan},
        {"bias_penalty": 0},
        {"negative": "no"},
    ],
)
def test_bad_settings(params):
    with pytest.raises(NearkinError, match=next(iter(params))):
        fitted(**params)


def test_an_unfitted_model_says_so():
    model = NeighborRecommender()
    for call in (model.predict, model.recommend, model.explain, model.neighbors):
        with pytest.raises(NotFittedError):
            call([(1, 2)])


@pytest.mark.parametrize(("by", "last"), [("user", 4), ("item", 1)])
def test_fallbacks(by, last):
    model = NeighborRecommender(by=by).fit([("a", "x"), ("a", "y"), ("b", "x"), ("b", "z")], [5, 3, 0, 1])
    pairs = [("?", "x"), ("a", "?"), ("?", "?"), ("a", "z")]
    found = model.predict_details(pairs)
    assert found.ratings.tolist() == [2.5, 4, 2.25, last]
    assert list(found.fallback) == ["unknown user", "unknown item", "unknown user and item", "no neighbour"]
    assert not found.n_neighbors.any()
    with pytest.warns(NearkinWarning, match="2 pairs with an unknown (user|item), such as '\\?'") as notices:
        model.predict(pairs)
    assert len(notices) == 2
    why = model.explain(pairs, 1)
    assert (why.base, why.score, why.parts, why.meaning) == (4, 4, {}, "fallback rating (unknown item)")
    assert model.predict([]).shape == (0,)


def test_fallbacks_use_the_bias_that_is_known():
    model = NeighborRecommender(center="bias", bias_penalty=1).fit([("a", "x"), ("b", "y")], [5, 2])
    assert model.predict_details([("a", "?"), ("?", "y"), ("?", "?")]).ratings == pytest.approx([4, 3, 3.5])


@pytest.mark.parametrize("way", WAYS)
def test_explanations_hold_the_neighbours_own_ratings(way):
    rated, model = dict(zip(map(tuple, PAIRS.tolist()), VALUES)), fitted(**way)
    details = model.explain([(3, 4)]).to_dict()["details"].values()
    assert len(details) > 2
    for found in details:
        assert found["rating"] == rated[found.get("user", 3), found.get("item", 4)]


@pytest.mark.parametrize("way", WAYS)
def test_recommend_lists_the_best_unrated_items(way):
    model = fitted(**way)
    unrated = sorted(set(range(12)) - set(PAIRS[PAIRS[:, 0] == 3, 1]))
    found = model.recommend(3, top=99, min_neighbors=1)
    assert sorted(item for item, _, _ in found) == unrated
    assert [r.rating for r in found] == sorted(model.predict([(3, item) for item in unrated]), reverse=True)
    assert model.recommend(3, top=2, min_neighbors=1) == found[:2]
    assert model._recommend(np.array([5, 3]), 99, 1)[1] == found


@pytest.mark.parametrize("way", WAYS)
def test_a_single_rating_does_not_top_the_list(way):
    rows = [(user, item, r) for user in "abcd" for item, r in (("x", 1), ("y", 4), ("z", 2))]
    rows += [("b", "good", 4), ("c", "good", 3), ("d", "good", 4), ("b", "obscure", 5)]
    model = NeighborRecommender(**way).fit([row[:2] for row in rows], [row[2] for row in rows])
    assert [found.item for found in model.recommend("a")] == ["good", "obscure"]
    with pytest.warns(NearkinWarning, match="'nobody' is unknown"):
        assert [found.item for found in model.recommend("nobody")] == ["y", "good", "z", "x", "obscure"]
    assert model.recommend("b") == []


@pytest.mark.parametrize("way", WAYS)
def test_an_item_that_few_have_rated_comes_after_well_known_ones(way):
    rows = [(user, item, r) for user in range(100) for item, r in (("x", 1), ("y", 4), ("z", 2))]
    rows += [(user, "known", 3 + user % 2) for user in range(1, 100)]
    rows += [(user, "cult", 5) for user in range(1, 8)]
    model = NeighborRecommender(**way).fit([row[:2] for row in rows], [row[2] for row in rows])
    assert [found.item for found in model.recommend(0)] == ["known", "cult"]
    scores = [found.rating for found in model.recommend(0, min_neighbors=1, min_ratings=1)]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("way", WAYS)
def test_folding_in_a_users_own_ratings_changes_nothing(way):
    model, mine = fitted(n_neighbors=4, **way), PAIRS[:, 0] == 3
    expected = model.predict(EVERY)
    model.fold_in(3, {PAIRS[mine, 1][0]: VALUES[mine][0]})
    assert model.predict(EVERY) == pytest.approx(expected)


@pytest.mark.parametrize("way", WAYS)
def test_a_guest_is_answered_like_a_user_with_the_same_ratings(way):
    model, mine = fitted(**way), PAIRS[:, 0] == 3
    expected, before = model.recommend(3), model.predict(EVERY)
    items, values = PAIRS[mine, 1], VALUES[mine]
    model.fold_in("other", {0: 1, 1: 5}).fold_in("new", {items[0]: 5 - values[0], items[1]: values[1]})
    model.fold_in("new", pd.Series(values, items).drop(items[1]))
    for twin in (model, restored(model)):
        found = twin.recommend("new")
        assert [r.item for r in found] == [r.item for r in expected]
        assert [r.rating for r in found] == pytest.approx([r.rating for r in expected])
        assert np.array_equal(twin.predict(EVERY), before)
    why = model.explain([("new", found[0].item)])
    assert why.base + sum(why.parts.values()) == pytest.approx(why.score)
    assert model.predict([("other", 2), ("new", found[0].item), (0, 0)])[1] == found[0].rating
    assert "2 folded in" in str(model)


def test_folding_in_unknown_items():
    with pytest.warns(NearkinWarning, match="1 unknown item: 'what'"):
        fitted().fold_in("new", {"what": 1, 2: 3})
    with pytest.warns(NearkinWarning, match="scale of 0 to 5"):
        fitted().fold_in("new", {2: 10})
    for ratings in ({"what": 1}, {}):
        with pytest.raises(NearkinError, match="an item that the model knows"):
            fitted().fold_in("new", ratings)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state["ratings"]["items"].__setitem__(0, 12),
        lambda state: state["ratings"]["items"].__setitem__(0, -1),
        lambda state: state["ratings"]["items"].__setitem__(slice(2), 0),
        lambda state: state["ratings"]["counts"].__setitem__(0, 0),
        lambda state: state["ratings"]["values"].__setitem__(0, np.nan),
        lambda state: state["users"].pop(),
        lambda state: state["users"].__setitem__(0, 1),
        lambda state: state["items"].append("unrated"),
        lambda state: state["scale"].reverse(),
        lambda state: state["folded_in"]["ratings"]["items"].__setitem__(0, 99),
    ],
)
def test_a_damaged_state_is_refused(spoil):
    with pytest.raises(ValueError, match="ratings|items|identifier|'values' is out of range"):
        restored(fitted().fold_in("new", {1: 2}), spoil)


def test_scikit_learn_can_cross_validate_it():
    tastes = np.outer(RANDOM.normal(size=25), RANDOM.normal(size=12)).ravel()
    pairs, folds = FORMS["tuples"](EVERY), KFold(5, shuffle=True, random_state=0)
    assert cross_val_score(NeighborRecommender(), pairs, tastes, cv=folds).mean() > 0.5


def test_memory_follows_the_ratings_not_the_users_squared():
    users = np.arange(30_000).repeat(3)
    pairs = np.column_stack([users, (users // 4 + np.tile([0, 1, 2], 30_000))])
    fitted().predict(PAIRS)
    tracemalloc.start()
    NeighborRecommender().fit(pairs, RANDOM.random(len(pairs))).predict(pairs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(pairs)
