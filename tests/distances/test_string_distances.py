"""Edit distance against the plain table, on every path that computes it."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import shared

import nearkin as nk
from nearkin import distances as D
from nearkin.distances import _strings

costs = st.sampled_from([1, 1, 2, 3, 1.5, 0.25, 0])
seeds = st.integers(0, 2**32 - 1)


def plain_edit(a, b, substitution):
    steps, codes = np.arange(len(b) + 1.0), np.array([*map(ord, b)])
    row = steps
    for i, character in enumerate(a, 1):
        row = np.append(i, np.minimum(row[1:] + 1, row[:-1] + substitution * (codes != ord(character))))
        row = np.minimum.accumulate(row - steps) + steps
    return row[-1]


def relatives(random, count, lengths):
    """Strings that are a few edits from a few ancestors, so that bounds have something to prune."""
    letters = list(random.choice(["ab", "acgt", "aé漢😀\0 "]))
    ancestors = [random.integers(len(letters), size=length) for length in random.choice(lengths, 4)]
    strings = []
    for _ in range(count):
        codes = ancestors[random.integers(4)]
        codes = codes[random.random(len(codes)) > 0.03]
        codes = np.insert(codes, random.integers(len(codes) + 1, size=random.integers(4)), 0)
        strings.append("".join(letters[code] for code in codes))
    return strings


def test_kitten():
    assert D.Levenshtein()("kitten", "sitting") == 3
    assert D.Levenshtein(substitution=2)("kitten", "sitting") == 5


@given(st.lists(st.text(max_size=12), min_size=1, max_size=10), costs)
def test_any_unicode(strings, cost):
    expected = [[plain_edit(a, b, cost) for b in strings] for a in strings]
    assert D.Levenshtein(cost).pairwise(strings).tolist() == expected


@given(seeds, costs, st.sampled_from([(1, 9), (9, 1), (4, 3)]))
def test_lengths_around_a_word(seed, cost, shape):
    strings = relatives(np.random.default_rng(seed), sum(shape), [0, 5, 63, 64, 65, 128, 130, 200])
    A, B = strings[: shape[0]], strings[shape[0] :]
    assert D.Levenshtein(cost).pairwise(A, B).tolist() == [[plain_edit(a, b, cost) for b in B] for a in A]


@pytest.mark.parametrize("cost", [1, 2])
def test_rapidfuzz_agrees_on_messages(cost):
    rapidfuzz = pytest.importorskip("rapidfuzz")
    texts = nk.read(shared("strings/sms-spam.csv"), "label")[0].to_series().to_list()
    scorer = rapidfuzz.distance.Levenshtein if cost == 1 else rapidfuzz.distance.Indel
    expected = rapidfuzz.process.cdist(texts[:100], texts[:1500], scorer=scorer.distance)
    assert (D.Levenshtein(cost).pairwise(texts[:100], texts[:1500]) == expected).all()


@pytest.mark.parametrize(("cost", "length"), [(1, 40_000), (2, 40_000), (1.5, 5000)])
def test_long_strings_take_several_calls(cost, length):
    text = "".join(map(chr, np.random.default_rng(0).integers(0x4E00, 0x9FFF, length)))
    changed = "ab" + text[:1000] + "c" + text[1001:-3]
    assert D.Levenshtein(cost).pairwise([text], [changed]).item() == 5 + cost


@given(seeds, costs, st.sampled_from([1, 4]), st.sampled_from([[3, 8, 20], [60, 140, 150, 300]]))
def test_pruned_search_is_exact(seed, cost, k, lengths):
    strings = relatives(np.random.default_rng(seed), 300, lengths if cost in (1, 2, 3) else [3, 8, 20])
    train, queries, distance = strings[:290], strings[290:], D.Levenshtein(cost)
    matrix = distance.pairwise(queries, train)
    search = nk.NearestNeighbors(n_neighbors=k, metric=distance).fit(train)
    distances, rows = search.kneighbors(queries)
    assert (rows == np.argsort(matrix, kind="stable")[:, :k]).all()
    assert (distances == np.sort(matrix)[:, :k]).all()
    assert (search.radius_neighbors_graph(queries, 9).toarray() == (matrix <= 9)).all()


def test_search_skips_by_length_and_abandons_early(monkeypatch):
    random, block, blocks = np.random.default_rng(0), _strings.EditDistances.block, []
    monkeypatch.setattr(_strings.EditDistances, "block", lambda *a: blocks.append(block(*a)) or blocks[-1])
    train = ["".join(random.choice(list("acgt"), length)) for length in np.repeat([200, 400], 512)]
    nk.NearestNeighbors(n_neighbors=1).fit(train).kneighbors(train[:8])
    assert sum(found.size for found in blocks) == 8 * 512
    assert sum(np.isfinite(found).sum() for found in blocks) == 8 * 128


@pytest.mark.parametrize("cost", [0.5, 1, 2])
def test_it_is_a_metric_and_a_ball_tree_agrees(cost):
    strings = relatives(np.random.default_rng(1), 150, [4, 9, 70])
    assert "triangle inequality" in nk.check_distance(D.Levenshtein(cost), strings)
    assert "triangle inequality" in nk.check_distance(D.Levenshtein(cost))
    found = [
        nk.NearestNeighbors(metric=3 * D.Levenshtein(cost), algorithm=algorithm).fit(strings).kneighbors()
        for algorithm in ("auto", "brute", "ball_tree")
    ]
    assert np.array_equal(found[0], found[1])
    assert np.array_equal(found[0], found[2])


def test_strings_with_brackets_stay_strings():
    assert D.Levenshtein()("(a b)", "(a  c)") == 2


@pytest.mark.filterwarnings("error")
def test_strings_that_repeat_are_not_matched_as_categories():
    train, later = pl.DataFrame({"name": ["ab", "ab", "cd"]}), pl.DataFrame({"name": ["AB", "abc"]})
    assert D.Levenshtein().on("name").fit(train).pairwise(later, train[:1]).tolist() == [[2], [1]]
    assert (D.Levenshtein() + D.Mixed()).pairwise(train)[0].tolist() == [0, 0, 3]


def test_a_column_of_a_frame():
    frame = pl.DataFrame({"name": ["Ann", "Anna", None], "age": [30, 33, 30]})
    distance = D.Euclidean().on("age") + 0.5 * D.Levenshtein().on("name")
    assert distance.pairwise(frame)[0].tolist() == [0, 3.5, 1.5]
    with pytest.warns(nk.NearkinWarning, match="left out 'age'"):
        D.Levenshtein().pairwise(frame)


@pytest.mark.parametrize(
    ("distance", "X", "message"),
    [
        (D.Levenshtein(), [[1, 2]], "needs a column of text"),
        (D.Levenshtein(), pl.DataFrame({"a": ["x"], "b": ["y"]}), r"Levenshtein\(\).on\('a'\)"),
        (D.Levenshtein(-1), ["a"], "substitution must be"),
    ],
)
def test_mistakes_are_explained(distance, X, message):
    with pytest.raises(nk.NearkinError, match=message):
        distance.pairwise(X)


@given(seeds, st.sampled_from([(1, 3), (9, 5), (18, 2)]))
def test_lengths_around_half_a_word(seed, shape):
    strings = relatives(np.random.default_rng(seed), sum(shape), [0, 5, 30, 31, 32, 70])
    A, B = [text[: 31 + seed % 2] for text in strings[: shape[0]]], strings[shape[0] :]
    assert D.Levenshtein().pairwise(A, B).tolist() == [[plain_edit(a, b, 1) for b in B] for a in A]
