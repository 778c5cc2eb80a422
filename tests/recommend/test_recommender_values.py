"""Predictions against worked values and a plain reference."""

import math
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearkin import NearkinWarning
from nearkin.recommend import NeighborRecommender, _neighborhood

# From lectures by Kurt Driessens and Marcel Gehrke.
FILMS = {
    "Alice": {"Love": 5, "Romance": 5, "Chases": 0, "Swords": 0},
    "Bob": {"Love": 5, "Puppies": 4, "Chases": 0, "Swords": 0},
    "Carol": {"Love": 0, "Puppies": 0, "Chases": 5, "Swords": 5},
    "Dave": {"Love": 0, "Romance": 0, "Chases": 4},
}
GAPS = {
    ("Bob", "Romance"): 4.1920,
    ("Carol", "Romance"): 0.5680,
    ("Alice", "Puppies"): 4.6259,
    ("Dave", "Puppies"): -0.7990,
    ("Dave", "Swords"): 3.7520,
}


def fitted(table, **params):
    pairs = [(user, item) for user in table for item in table[user]]
    return NeighborRecommender(**params).fit(pairs, [table[user][item] for user, item in pairs])


def reference_baseline(ratings, model):
    """The expected rating of each pair, as a function; exact for means."""
    if model.center == "mean":
        side, groups = int(model.by == "item"), defaultdict(list)
        for pair, rating in ratings.items():
            groups[pair[side]].append(Fraction(str(rating)))
        means = {name: float(sum(group) / len(group)) for name, group in groups.items()}
        return lambda pair: means[pair[side]]
    names = sorted({name for pair in ratings for name in enumerate(pair)})
    design = np.array([[name in enumerate(pair) for name in names] for pair in ratings], dtype=float)
    values = np.array(list(ratings.values()))
    normal = design.T @ design + model.bias_penalty * np.eye(len(names))
    biases = dict(zip(names, np.linalg.solve(normal, design.T @ (values - values.mean()))))
    return lambda pair: values.mean() + sum(biases[name] for name in enumerate(pair))


def reference(ratings, queries, model):
    baseline = reference_baseline(ratings, model)
    turn = (lambda pair: pair) if model.by == "user" else (lambda pair: pair[::-1])
    deviations, compared = defaultdict(dict), defaultdict(dict)
    for pair, rating in ratings.items():
        row, column = turn(pair)
        deviation = rating - baseline(pair)
        deviations[row][column] = deviation if abs(deviation) > 1e-13 else 0
        compared[row][column] = rating if model.similarity == "cosine" else deviations[row][column]

    def weight(a, b):
        common = compared[a].keys() & compared[b].keys()
        norm = math.prod(math.hypot(*(compared[row][column] for column in common)) for row in (a, b))
        if len(common) < max(model.min_overlap, 1 + (model.similarity == "pearson")) or norm == 0:
            return 0
        value = sum(compared[a][column] * compared[b][column] for column in common) / norm
        if abs(value) < 1e-9 or (value < 0 and not model.negative):
            return 0
        return value * len(common) / (len(common) + model.shrinkage)

    def predict(pair):
        row, column = turn(pair)
        others = [other for other in deviations if other != row and column in deviations[other]]
        votes = [(w, deviations[other][column]) for other in others if (w := weight(row, other))]
        strengths = np.array([abs(w) for w, _ in votes])
        k = len(votes) if model.n_neighbors is None else model.n_neighbors
        top = bottom = 0
        for w, deviation in votes:
            tied = np.isclose(strengths, abs(w), rtol=1e-9, atol=0)
            place = np.clip((k - (strengths[~tied] > abs(w)).sum()) / tied.sum(), 0, 1)
            top, bottom = top + place * w * deviation, bottom + place * abs(w)
        value = baseline(pair) + (top / (bottom + model.damping) if bottom else 0)
        return np.clip(value, min(ratings.values()), max(ratings.values())) if model.clip else value

    return [predict(pair) for pair in queries]


def test_the_worked_table():
    assert fitted(FILMS, clip=False).predict(list(GAPS)) == pytest.approx(list(GAPS.values()), abs=5e-5)
    assert fitted(FILMS).predict([("Dave", "Puppies")]) == [0]


def test_the_worked_weights():
    model = fitted(FILMS)
    weights = {a[0] + b[0]: w for a in FILMS for b, w in model.neighbors(a) if a < b}
    expected = {"AB": 0.9953, "AC": -1, "AD": -0.9428, "BC": -0.9879, "BD": -0.9125, "CD": 0.9487}
    assert weights == pytest.approx(expected, abs=5e-5)
    assert [name for name, _ in model.neighbors("Alice", top=2)] == ["Bob", "Dave"]


@pytest.mark.parametrize("value", [0.7, 0.1, 1e6 + 0.1])
@pytest.mark.parametrize("count", [3, 5, 1000])
def test_a_user_without_variance_has_no_weight(value, count):
    table = {"flat": dict.fromkeys(range(count), value), "other": {0: 1, 1: 2, 2: 5, -1: 4}}
    model = fitted(table)
    assert model.neighbors("flat") == model.neighbors("other") == []
    found = model.predict_details([("flat", -1)])
    assert (found.ratings[0], found.fallback[0]) == (value, "no neighbour")


def test_ratings_equal_to_the_mean_have_no_variance():
    table = {"a": {1: 0.2, 2: 0.2, 3: 0.1, 4: 0.3}, "b": {1: 5, 2: 4, 5: 0}}
    assert fitted(table).neighbors("a") == []


@pytest.mark.parametrize("min_overlap", [1, 2])
def test_one_item_in_common_has_no_weight(min_overlap):
    assert fitted({"a": {1: 5, 2: 1}, "b": {1: 4, 3: 2}}, min_overlap=min_overlap).neighbors("a") == []


def test_a_correlation_that_rounds_away_from_zero_is_no_neighbour():
    table = {"a": {1: 0.1, 2: 0.2, 3: 0.3}, "b": {1: 0.7, 2: 0.1, 3: 0.7, 4: 0.9}}
    assert fitted(table).predict([("a", 4)]) == pytest.approx([0.2])


def test_a_large_offset_only_shifts_predictions():
    shifted = {user: {item: 1.7e9 + r for item, r in rated.items()} for user, rated in FILMS.items()}
    predictions = fitted(shifted, clip=False).predict(list(GAPS)) - 1.7e9
    assert predictions == pytest.approx(list(GAPS.values()), abs=5e-5)


@pytest.mark.parametrize("names", ["bc", "cb"])
def test_tied_neighbours_share_the_last_place(names):
    table = {"a": {1: 1, 2: 5}, names[0]: {1: 2, 2: 4, 3: 5, 4: 1}, names[1]: {1: 1, 2: 5, 3: 2, 4: 4}}
    model = fitted(table, n_neighbors=1)
    assert model.predict([("a", 3)]) == pytest.approx([3 + (2 - 1) / 2])
    assert [part["place"] for part in model.explain([("a", 3)]).details.values()] == [0.5, 0.5]


SETTINGS = st.fixed_dictionaries(
    {
        "n_neighbors": st.sampled_from([None, 0, 1, 2, 3]),
        "by": st.sampled_from(["user", "item"]),
        "similarity": st.sampled_from(["pearson", "cosine"]),
        "min_overlap": st.integers(1, 3),
        "shrinkage": st.sampled_from([0, 2.5]),
        "negative": st.booleans(),
        "damping": st.sampled_from([0, 0.5]),
        "center": st.sampled_from(["mean", "bias"]),
        "clip": st.booleans(),
    }
)
RATINGS = st.dictionaries(
    st.tuples(st.integers(0, 7), st.integers(0, 6)), st.sampled_from([-1, 0, 0.1, 0.7, 1, 2, 5]), min_size=15
)


@pytest.mark.parametrize("dense_share", [0, 0.5, 2])
@given(RATINGS, SETTINGS)
def test_predictions_and_explanations_agree_with_the_reference(dense_share, ratings, settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_neighborhood, "_DENSE_SHARE", dense_share)
        model = NeighborRecommender(**settings).fit(list(ratings), list(ratings.values()))
    queries = [(user, item) for user in model.users_.tolist() for item in model.items_.tolist()]
    found = model.predict_details(queries)
    assert found.ratings == pytest.approx(reference(ratings, queries, model), abs=1e-8)
    for row in range(0, len(queries), 7):
        why = model.explain(queries, row)
        assert why.prediction == found.ratings[row]
        assert len(why.parts) == found.n_neighbors[row]
        assert why.base + sum(why.parts.values()) == pytest.approx(why.score, abs=1e-12)


def skewed(n_users, n_items, seed=0):
    random = np.random.default_rng(seed)
    pairs = np.argwhere(random.random((n_users, n_items)) < 0.9 / np.arange(1, n_items + 1) ** 0.8)
    return pairs, random.integers(0, 6, len(pairs))


@pytest.mark.parametrize("k", [None, 1, 7, 60])
@pytest.mark.parametrize("by", ["user", "item"])
def test_long_lists_agree_with_the_reference(k, by):
    """Several tiles, dense and sparse columns together, and the sampled floor."""
    pairs, values = skewed(1100, 30)
    queries = [(user, item) for user in np.unique(pairs[:, 0])[[3, 700, -1]].tolist() for item in (0, 1, 20)]
    if by == "item":
        pairs, queries = pairs[:, ::-1], [pair[::-1] for pair in queries]
    model = NeighborRecommender(k, by=by).fit(pairs, values)
    ratings = dict(zip(map(tuple, pairs.tolist()), values.tolist()))
    assert model.predict(queries) == pytest.approx(reference(ratings, queries, model), abs=1e-10)


def test_a_misleading_sample_does_not_lose_neighbours():
    """The sample meets only the strong voters, of whom there are fewer than k."""
    table = {u: {0: 1, 1: 2, 2: 3 + u / 500, 3: u % 5} for u in range(1024)}
    table |= {u: {0: 1, 1: 3, 2: 5 - u / 500, 3: 3} for u in range(0, 320, 8)} | {2000: {0: 1, 1: 3, 2: 5}}
    ratings = {(user, item): rating for user in table for item, rating in table[user].items()}
    model = fitted(table, n_neighbors=60)
    assert model.predict([(2000, 3)]) == pytest.approx(reference(ratings, [(2000, 3)], model))


def test_scattered_ratings_agree_with_the_reference():
    """Each user meets few others, so only those are visited."""
    random = np.random.default_rng(1)
    cells = [(u, u // 5 * 3 + i) for u in range(300) for i in range(6) if random.random() < 0.8]
    ratings = {cell: int(random.integers(1, 6)) for cell in cells}
    model = NeighborRecommender(3).fit(cells, list(ratings.values()))
    queries = [(u, i) for u in range(40) for i in range(0, 30, 2)]
    assert model.predict(queries) == pytest.approx(reference(ratings, queries, model))


@pytest.mark.parametrize("center", ["mean", "bias"])
def test_row_order_threads_and_batches_leave_no_trace(center, monkeypatch):
    pairs, values = skewed(600, 30)
    expected = NeighborRecommender(5, center=center, n_jobs=1).fit(pairs, values).predict(pairs)
    order = np.random.default_rng(0).permutation(len(pairs))
    monkeypatch.setattr(_neighborhood, "_MOST_WORK", 20_000)
    model = NeighborRecommender(5, center=center, n_jobs=2).fit(pairs[order], values[order])
    assert np.array_equal(model.predict(pairs[order]), expected[order])


@pytest.mark.parametrize("by", ["user", "item"])
def test_leaving_out_rows_that_cannot_vote_changes_nothing(by, monkeypatch):
    pairs, values = skewed(300, 30)
    queries = np.array([(user, item) for user in range(300) for item in (12, 29)])
    if by == "item":
        pairs, queries = pairs[:, ::-1], queries[:, ::-1]
    model, answers = NeighborRecommender(5, by=by).fit(pairs, values), []
    for passes in (0, np.inf):
        monkeypatch.setattr(_neighborhood, "_PASSES_TO_NARROW", passes)
        answers.append(model.predict_details(queries))
    assert np.array_equal(answers[0].ratings, answers[1].ratings)
    assert answers[0].n_neighbors.any()
    columns, voters = model._neighborhood._columns, model._neighborhood._trained.voters
    narrowed = _neighborhood._narrowed(columns, voters, np.array([12, 29]))
    assert len(narrowed.lists.members) < len(pairs) / 2


def test_a_sweep_matches_refits_from_one_pass_for_each_weighing(monkeypatch):
    pairs, values = skewed(700, 12)
    train, test, model = pairs[40:], np.vstack([pairs[:40], pairs[-40:]]), NeighborRecommender()
    candidates = [*model.default_grid(train, values[40:]), {}, {"similarity": "cosine", "n_neighbors": 3}]
    candidates += [{"clip": False}, {"n_neighbors": 10**30}]
    passes, tally = [], _neighborhood.Neighborhood.tally
    monkeypatch.setattr(_neighborhood.Neighborhood, "tally", lambda *a: passes.append(1) or tally(*a))
    swept = model.sweep(candidates, train, values[40:], None, test)
    assert len(passes) == 4 + 2
    for candidate, predictions in zip(candidates, swept):
        refit = model.with_params(candidate).fit(train, values[40:])
        assert np.array_equal(predictions, refit.predict_details(test).ratings)


def test_cosine_agrees_with_surprise():
    surprise, pandas = pytest.importorskip("surprise"), pytest.importorskip("pandas")
    pairs, values = skewed(60, 15)
    frame = pandas.DataFrame(pairs).assign(rating=values + 1.0)
    train = surprise.Dataset.load_from_df(frame, surprise.Reader(rating_scale=(1, 6))).build_full_trainset()
    peer = surprise.KNNWithMeans(k=99, sim_options={"name": "cosine", "min_support": 2}, verbose=False)
    unrated = peer.fit(train).test(train.build_anti_testset())
    model = NeighborRecommender(similarity="cosine").fit(pairs, values + 1)
    assert model.predict([(p.uid, p.iid) for p in unrated]) == pytest.approx([p.est for p in unrated])


def test_a_repeated_pair_gets_its_mean():
    pairs = [("a", 1), ("a", 2), ("a", 1), ("b", 1), ("b", 1)]
    with pytest.warns(NearkinWarning, match="mean rating of 2 pairs .* user 'a' and item '1'"):
        model = NeighborRecommender(0).fit(pairs, [1, 5, 2, -1, 1])
    assert model.n_ratings_ == 3
    assert model.predict([("a", 1), ("b", 1)]).tolist() == [3.25, 0]


@pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")
def test_a_weight_acts_as_copies_of_the_row():
    pairs, values = skewed(30, 8)
    pairs, values = np.vstack([pairs, pairs[:20]]), np.append(values, values[20:40])
    weights = np.random.default_rng(0).integers(0, 4, len(pairs))
    weighted = NeighborRecommender().fit(pairs, values, weights)
    copied = NeighborRecommender().fit(pairs.repeat(weights, axis=0), values.repeat(weights))
    assert weighted.predict(pairs) == pytest.approx(copied.predict(pairs))
