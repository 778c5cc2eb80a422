"""The compiled steps, each against a plain reference."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from nearkin.data._encoding import learn_table
from nearkin.rules import _grower, _index
from nearkin.rules._description_length import exception_bits, rule_bits, subset_bits
from nearkin.rules._grower import CandidateRule, RuleGrower
from nearkin.rules._index import as_conditions, index_rows
from nearkin.rules._loops import split_weights
from nearkin.rules._ripper import _RuleSet
from nearkin.rules._sample_loops import sample_rows


def every_test(table):
    for column, cells in enumerate(table.dense().T):
        yield from (np.isnan(cells), ~np.isnan(cells))
        for value in np.unique(cells):
            yield from [cells == value] if table.is_category[column] else [cells <= value, cells > value]


def gain(passing, before, y, weights, fewest):
    (p, total), (all_p, all_total) = (
        (weights[r & y].sum(), weights[r].sum()) for r in (passing & before, before)
    )
    return p * math.log((p + 1) / (total + 1) / ((all_p + 1) / (all_total + 1))) if p >= fewest else 0


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 60), st.booleans(), st.sampled_from([0, 2, 5]))
def test_each_condition_has_the_highest_gain_of_all(seed, size, is_sparse, fewest):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(-k, k + 1, size) for k in (0, 1, 2, 3, 30)]).astype(float)
    X[random.random(X.shape) < random.choice([0, 0.6])] = 0
    X[random.random(X.shape) < random.choice([0, 0.2, 0.7])] = np.nan
    table = learn_table(sparse.csr_matrix(X)) if is_sparse else learn_table(X, {2: "category"})
    y, weights = random.random(size) < 0.5, random.integers(1, 12, size) / 4
    indexed = index_rows(table, y.astype(np.int64), weights, seed)
    grower, rows = RuleGrower(indexed, fewest, random), np.arange(len(indexed.labels), dtype=np.uint32)
    grower.set_positive_class(1)
    spans, before = grower.grow(rows), np.ones(size, dtype=bool)

    def best():
        return max(gain(test, before, y, weights, fewest) for test in every_test(table))

    for length, condition in enumerate(as_conditions(list(spans), indexed, table), 1):
        assert 0 < gain(condition.holds(table), before, y, weights, fewest) == pytest.approx(best())
        before &= condition.holds(table)
        covered = grower.sum_weights(grower.candidate(spans[:length], rows).covered)
        assert covered.tolist() == [weights[before & ~y].sum(), weights[before & y].sum()]
    assert best() < 1e-9


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.integers(1, 300), st.booleans(), st.sampled_from([0, 2, 20]), st.booleans())
def test_a_condition_from_a_sample_or_from_groups_gains_on_all_rows(seed, size, is_sparse, fewest, samples):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(-k, k + 1, size) for k in (0, 2, 30, 1000)]).astype(float)
    X[random.random(X.shape) < random.choice([0, 0.6])] = random.choice([0, 7])
    X[random.random(X.shape) < random.choice([0, 0.2])] = np.nan
    table = learn_table(sparse.csr_matrix(X) if is_sparse else X)
    y, weights = random.random(size) < 0.5, random.integers(1, 12, size) / 4
    with pytest.MonkeyPatch.context() as patch:
        for module in (_index, _grower):
            patch.setattr(module, "MAX_GROUPS", 6)
        patch.setattr(_grower, "SAMPLE_SIZE", 5)
        patch.setattr(_grower, "MAX_SEARCHED", 20 if samples else size)
        indexed = index_rows(table, y.astype(np.int64), weights, seed)
        grower, rows = RuleGrower(indexed, fewest, random), np.arange(len(indexed.labels), dtype=np.uint32)
        grower.set_positive_class(1)
        spans, before = grower.grow(rows), np.ones(size, dtype=bool)
    for length, condition in enumerate(as_conditions(list(spans), indexed, table), 1):
        reached = gain(condition.holds(table), before, y, weights, fewest)
        assert reached > 0
        for value, column in [] if samples else zip(indexed.groups.value, indexed.groups.column):
            cells = X[:, indexed.positions[column]]
            for between_groups in (cells < value, cells >= value):
                assert reached >= gain(between_groups, before, y, weights, fewest) - 1e-9
        before &= condition.holds(table)
        covered = grower.sum_weights(grower.candidate(spans[:length], rows).covered)
        assert covered.tolist() == [weights[before & ~y].sum(), weights[before & y].sum()]


def test_a_sample_weighs_each_row_right_on_average():
    random = np.random.default_rng(0)
    rows, signs = np.arange(200, dtype=np.uint32), (random.random(200) < 0.2).view(np.uint8)
    weights = np.append(random.uniform(1, 3, 199), 150)
    sums, means = np.bincount(signs, weights), np.zeros(200)
    for phase in np.arange(0.0005, 1, 0.001):
        sample, drawn = np.empty(200, np.uint32), np.zeros(200)
        assert sample_rows(rows, signs, weights, sums, 20, phase, sample, drawn) <= 40
        means += drawn / 1000
    assert means == pytest.approx(weights, abs=0.03)


def split(weights, seed):
    growing, held = np.empty(len(weights)), np.empty(len(weights))
    split_weights(np.arange(len(weights), dtype=np.uint32), weights, np.uint64(seed), growing, held)
    return growing, held


@given(st.lists(st.integers(1, 7), min_size=1, max_size=30), st.integers(0, 2**64 - 1))
def test_a_weight_is_split_as_its_copies_are(weights, seed):
    growing, held = split(np.array(weights, dtype=float), seed)
    _, copies = split(np.ones(sum(weights)), seed)
    assert held.tolist() == np.add.reduceat(copies, np.cumsum(weights) - weights).tolist()
    assert (growing + held).tolist() == weights
    assert abs(held.sum() - sum(weights) / 3) < 1


def test_each_row_is_held_out_a_third_of_the_time():
    seeds = np.random.default_rng(0).bit_generator.random_raw(1000)
    assert np.mean([split(np.ones(10), seed)[1] for seed in seeds], axis=0) == pytest.approx(1 / 3, abs=0.05)


def test_description_lengths():
    assert subset_bits(8, 4, 4) == 8
    assert subset_bits(4, 1, 1) == pytest.approx(2 + 3 * math.log2(4 / 3))
    assert subset_bits(4, 4, 4) == subset_bits(0, 0, 0) == 0
    assert rule_bits(4, 8) == (2 + 2 + 8) / 2
    assert exception_bits(10, 5, 0, 5) == 4
    # No rules: 8 mistakes in 16 rows, where 4 are expected.
    assert exception_bits(8, 8, 0, 0) == pytest.approx(math.log2(17) + 8 * 2 + 8 * math.log2(4 / 3))


@pytest.fixture
def corner():
    """No rules yet for the class a >= 5 and b >= 5. Bins 0 to 9 hold a, and 10 to 19 hold b."""
    X = pl.DataFrame([(a, b) for a in range(10) for b in range(10)], schema=["a", "b"], orient="row")
    y = ((X["a"] >= 5) & (X["b"] >= 5)).to_numpy().astype(np.int64)
    indexed = index_rows(learn_table(X), y, np.full(100, 3.0), 0)
    grower, rows = RuleGrower(indexed, 2, np.random.default_rng(0)), np.arange(100, dtype=np.uint32)
    grower.set_positive_class(1)

    def candidate(*spans) -> CandidateRule:
        return grower.candidate(grower.grow(rows, spans)[: len(spans)], rows)

    return _RuleSet(grower, rows, indexed.possible_conditions), candidate


@pytest.mark.parametrize("poor", [[(5, 10)], [(8, 10), (15, 20)]], ids=["too wide", "too narrow"])
def test_optimisation_mends_a_poor_rule(corner, poor):
    rules, candidate = corner
    rules._insert(0, candidate(*poor))
    rules.optimise()
    assert [set(rule.spans) for rule in rules.rules] == [{(5, 10), (15, 20)}]


def test_a_rule_that_adds_nothing_is_dropped(corner):
    rules, candidate = corner
    rules._insert(0, candidate((8, 10), (15, 20)))
    rules._insert(1, candidate((5, 10), (15, 20)))
    rules.drop_costly()
    assert [rule.spans for rule in rules.rules] == [((5, 10), (15, 20))]
