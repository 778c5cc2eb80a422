"""Shapley values of trees, against their definition."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.trees import _shapley, shapley_values


def random_trees(seed, n_columns, trees, splits, pair_share):
    """Multiway splits, repeated columns, rows that divide, and branches that no training row took."""
    random, nodes = np.random.default_rng(seed), []
    for _ in range(trees):
        leaves = [len(nodes)]
        nodes.append((-1, -1, -1, 1.0, 1.0))
        for _ in range(random.integers(splits + 1)):
            parent, branches = leaves.pop(random.integers(len(leaves))), random.integers(2, 5)
            first, second = random.permutation(n_columns)[:2]
            second = second if random.random() < pair_share else -1
            shares, followed = random.dirichlet(np.ones(branches), 2)
            if random.random() < 0.8:
                followed = np.eye(branches)[random.integers(branches)]
            if random.random() < 0.1:
                shares = np.append(0, shares[1:] / shares[1:].sum())
            for share, part in zip(shares, followed):
                leaves.append(len(nodes))
                nodes.append((parent, first, second, share, part))
    table = np.array(nodes)
    parents, values = table[:, 0].astype(int), random.normal(size=len(nodes))
    values[parents[parents >= 0]] = 0
    return parents, table[:, 1:3].astype(int), table[:, 3], table[:, 4], values


def brute_force(parents, columns, shares, followed, values, n_columns):
    def worth(known):
        reach = np.ones(len(parents))
        for node in np.flatnonzero(parents >= 0):
            is_known = set(columns[node]) <= {-1, *known}
            reach[node] = reach[parents[node]] * (followed if is_known else shares)[node]
        return reach @ values

    subsets = [c for size in range(n_columns + 1) for c in itertools.combinations(range(n_columns), size)]
    worths, parts = {frozenset(subset): worth(subset) for subset in subsets}, np.zeros(n_columns)
    for subset, without in worths.items():
        for column in set(range(n_columns)) - subset:
            orders = n_columns * math.comb(n_columns - 1, len(subset))
            parts[column] += (worths[subset | {column}] - without) / orders
    return worths[frozenset()], parts


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 3), st.sampled_from([0, 0.1, 0.7]))
def test_the_values_are_those_of_all_subsets(seed, n_columns, trees, pair_share):
    nodes = random_trees(seed, n_columns, trees, 12, pair_share)
    (base, parts), (wanted_base, wanted) = shapley_values(*nodes, n_columns), brute_force(*nodes, n_columns)
    assert base == pytest.approx(wanted_base, abs=1e-12)
    np.testing.assert_allclose(parts, wanted, atol=1e-12)


def test_batches_of_trees_add_up(monkeypatch):
    nodes = random_trees(0, 5, 12, 8, 0.05)
    monkeypatch.setattr(_shapley, "_NODES_IN_BATCH", 30)
    np.testing.assert_allclose(np.hstack(shapley_values(*nodes, 5)), np.hstack(brute_force(*nodes, 5)))


@pytest.mark.parametrize("depth", [60, 300])
def test_a_deep_path_shares_its_leaf_equally_among_like_columns(depth):
    parents = np.append(-1, np.repeat(np.arange(0, 2 * depth, 2), 2))
    columns = np.column_stack([parents // 2, np.full(len(parents), -1)])
    shares, followed = np.append(1, np.tile([0.1, 0.9], depth)), np.append(1, np.tile([0, 1], depth))
    base, parts = shapley_values(parents, columns, shares, followed, np.eye(len(parents))[-1], depth)
    assert base == pytest.approx(0.9**depth)
    np.testing.assert_allclose(parts, (1 - base) / depth, rtol=1e-9)
