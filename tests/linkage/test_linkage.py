import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nearkin.linkage import Candidates, chosen_places, duplicate_groups
from nearkin.linkage._index import likeliest, products


@given(st.integers(0, 1000))
def test_within_its_budget_the_search_is_exact(seed):
    vectors = sparse.random(40, 30, 0.15, "csr", np.float32, random_state=seed)
    whole, found = (vectors[:15] @ vectors[15:].T).toarray(), likeliest(vectors[:15], vectors[15:], 4)
    scores = np.where(found < 0, 0, np.take_along_axis(whole, found, 1))
    assert scores == pytest.approx(-np.sort(-whole)[:, :4], abs=1e-6)
    left, right = np.indices(whole.shape).reshape(2, -1)
    assert products(vectors, left, right + 15) == pytest.approx(whole.ravel(), abs=1e-6)


class Given:
    def __init__(self, scores):
        self.scores = np.array(scores)
        others = np.where(np.eye(len(scores)), -1, np.arange(len(scores)))
        self.candidates = Candidates.ranked(others, self.scores)

    def among(self, groups):
        return [self.scores[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)] for rows in groups]


def test_weak_links_do_not_chain():
    steps = np.abs(np.subtract.outer(np.arange(9), np.arange(9)))
    firsts, _ = duplicate_groups(Given(np.choose(steps.clip(max=2), [1, 0.9, 0.2])), 0.5)
    assert np.bincount(firsts).max() == 2


@given(st.integers(0, 1000), st.floats(0.3, 0.9))
def test_a_group_reaches_the_threshold_on_average(seed, threshold):
    scores = np.triu(np.random.default_rng(seed).random((10, 10)), 1).round(6)
    scorer = Given(scores + scores.T)
    firsts, best = duplicate_groups(scorer, threshold)
    groups = [rows for first in set(firsts) if len(rows := np.flatnonzero(firsts == first)) > 1]
    assert all(each.mean() >= threshold - 1e-6 for each in scorer.among(groups))
    assert (np.isnan(best) == (np.bincount(firsts)[firsts] == 1)).all()


def test_one_to_one_lets_the_best_pair_choose_first():
    candidates = Candidates(np.array([[0, 1], [0, 1], [0, -1]]), np.array([[0.8, 0.7], [0.9, 0.2], [0.6, 0]]))
    assert chosen_places(candidates, 0.5, None).tolist() == [0, 0, 0]
    assert chosen_places(candidates, 0.5, np.array([1, 1])).tolist() == [1, 0, -1]
