"""Pruning against plain recursive versions, and the sweep against refits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from support import shared

import nearkin as nk
from nearkin.data._encoding import learn_table
from nearkin.data._learner import Learner
from nearkin.trees import _base, _pruning, nodes_of
from nearkin.trees._prune_loops import expected_errors

seeds = st.integers(0, 2**32 - 1)
READABLE = {"criterion": "gain_ratio", "categorical_split": "multiway", "min_samples_leaf": 2}


def noisy_table(seed, rows=150):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=(rows, 2)).round(1), random.integers(0, 5, (rows, 2))])
    y = (X[:, 0] + X[:, 2] % 2 + random.normal(size=rows) * 0.7 > 0.5) + (X[:, 1] > 1) * 1
    X[random.random(X.shape) < 0.05] = np.nan
    return learn_table(X, {2: "category", 3: "category"}), y


def nested(model):
    """The tree as (node, [(condition, subtree), ...])."""
    nodes = nodes_of(model)
    trees = [(node, []) for node in nodes]
    for node in nodes[1:]:
        trees[node.parent][1].append((node.condition, trees[node.number]))
    return trees[0]


def count_leaves(tree):
    return sum(count_leaves(child) for _, child in tree[1]) or 1


@pytest.mark.parametrize(("counts", "rate"), [([6, 0], 0.206), ([9, 0], 0.143), ([1, 0], 0.750)])
def test_c45s_error_limits_for_pure_leaves(counts, rate):
    limit = expected_errors(np.array(counts, float), 0.25, norm.isf(0.25))
    assert limit / sum(counts) == pytest.approx(rate, abs=5e-4)


def test_the_error_limit_solves_wilsons_equation():
    rate = expected_errors(np.array([9.0, 5]), 0.25, norm.isf(0.25)) / 14
    assert (rate - 5.5 / 14) / np.sqrt(rate * (1 - rate) / 14) == pytest.approx(norm.isf(0.25))


def plain_pessimistic(tree, table, y, confidence, raisings):
    def as_leaf(rows):
        return expected_errors(np.bincount(y[rows]) * 1.0, confidence, norm.isf(confidence))

    def as_tree(tree, rows):
        return sum(as_tree(child, rows & test.holds(table)) for test, child in tree[1]) or as_leaf(rows)

    def prune(tree, rows):
        if not tree[1]:
            return tree
        tree = tree[0], [(test, prune(child, rows & test.holds(table))) for test, child in tree[1]]
        _, largest = max(tree[1], key=lambda branch: (rows & branch[0].holds(table)).sum())
        if as_leaf(rows) <= min(as_tree(tree, rows), as_tree(largest, rows)) + 0.1:
            return tree[0], []
        if as_tree(largest, rows) <= as_tree(tree, rows) + 0.1:
            raisings.append(tree)
            return prune(largest, rows)
        return tree

    def leaves(tree, rows):
        return [n for test, child in tree[1] for n in leaves(child, rows & test.holds(table))] or [rows.sum()]

    return leaves(prune(tree, np.ones(len(y), bool)), np.ones(len(y), bool))


@pytest.mark.parametrize("split", ["subset", "multiway"])
def test_pessimistic_pruning_with_raising(split, monkeypatch):
    monkeypatch.setattr(_pruning, "_ROWS_PER_CALL", 200)
    raisings = []
    for seed in range(12):
        (table, y), confidence = noisy_table(seed), [0.05, 0.25, 0.5][seed % 3]
        model = nk.DecisionTreeClassifier(categorical_split=split, confidence=confidence)
        expected = plain_pessimistic(nested(model.fit(table, y)), table, y, confidence, raisings)
        model.set_params(pruning="pessimistic").fit(table, y)
        assert [node.weight for node in nodes_of(model) if node.is_leaf] == expected
    assert raisings


@pytest.mark.parametrize("learner", [nk.DecisionTreeClassifier, nk.DecisionTreeRegressor])
@given(seed=seeds)
def test_prune_leaves_the_smallest_tree_of_least_error(learner, seed):
    table, y = noisy_table(seed)
    model = learner(categorical_split="multiway").fit(table.take(slice(100)), y[:100])
    table, y = table.take(slice(100, None)), y[100:]

    def loss(predicted, rows):
        errors = (predicted - y)[rows]
        return np.sum(errors != 0 if learner is nk.DecisionTreeClassifier else errors**2)

    def best(tree, rows):
        below = [best(child, rows & test.holds(table)) for test, child in tree[1]]
        options = [(loss(tree[0].prediction, rows), 1), *([tuple(np.sum(below, axis=0))] if below else [])]
        return min(options, key=lambda option: (round(option[0], 9), option[1]))

    everyone = np.ones(50, bool)
    expected = best(nested(model), everyone)
    assert model.prune(table, y) is model
    assert (loss(model.predict(table), everyone), model.get_n_leaves()) == pytest.approx(expected)


def test_prune_counts_a_new_class_as_an_error_and_refuses_only_strange_labels():
    model = nk.DecisionTreeClassifier().fit([[0], [1], [2]], ["a", "a", "b"])
    assert model.prune([[2], [0]], ["B", "c"]).get_n_leaves() == 2
    with pytest.raises(nk.NearkinError, match="none of '0' is among the classes"):
        model.prune([[2]], [0])
    assert model.prune([[2], [2]], ["a", "c"]).get_n_leaves() == 1


def test_validation_pruning_finds_the_signal_and_then_counts_every_row():
    random = np.random.default_rng(0)
    X = random.random((2000, 3))
    y = (X[:, 0] > 0.5) ^ (random.random(2000) < 0.1)
    model = nk.DecisionTreeClassifier(pruning="validation", random_state=0).fit(X, y)
    assert model.get_n_leaves() < 12
    assert np.mean(model.predict(X) == (X[:, 0] > 0.5)) > 0.98
    assert [node.weight for node in nodes_of(model)] == model.decision_path(X).sum(axis=0).tolist()[0]
    assert model.set_params(validation_fraction=0).fit(X, y).score(X, y) == 1


@given(seed=seeds, alpha=st.floats(1e-4, 0.1))
def test_ccp_alpha_minimises_cost_complexity_with_multiway_splits(seed, alpha):
    table, y = noisy_table(seed)
    model = nk.DecisionTreeClassifier(categorical_split="multiway")

    def cost(node):
        return (node.weight - node.counts @ node.counts / node.weight) / len(y) + alpha

    def least(tree):
        return min(cost(tree[0]), sum(least(child) for _, child in tree[1]) or np.inf)

    expected = least(nested(model.fit(table, y)))
    model.set_params(ccp_alpha=alpha).fit(table, y)
    assert sum(cost(node) for node in nodes_of(model) if node.is_leaf) == pytest.approx(expected)


@pytest.mark.parametrize("most", [2, 3, 6, 11])
def test_multiway_splits_respect_max_leaf_nodes(most):
    model = nk.DecisionTreeClassifier(categorical_split="multiway", max_leaf_nodes=most).fit(*noisy_table(0))
    assert most - 3 <= count_leaves(nested(model)) <= most


CANDIDATES = [
    {},
    *({"ccp_alpha": alpha, "max_depth": depth} for alpha in (0, 0.003, 0.02, 1) for depth in (1, 4, None)),
    {"min_samples_leaf": 5, "max_depth": 2},
    {"min_samples_leaf": 5, "max_depth": 3, "ccp_alpha": 0.01},
]


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (nk.DecisionTreeClassifier(max_depth=3), "predict"),
        (nk.DecisionTreeClassifier(pruning="pessimistic", **READABLE), "predict_proba"),
        (nk.DecisionTreeClassifier(max_leaf_nodes=8, class_weight="balanced"), "predict_proba"),
        (nk.DecisionTreeClassifier(splitter="random", max_features=2, random_state=0), "predict_proba"),
        (nk.DecisionTreeRegressor(pruning="validation", random_state=0), "predict"),
        (nk.DecisionTreeRegressor(criterion="absolute_error", ccp_alpha=0.01), "predict"),
    ],
    ids=str,
)
def test_sweep_gives_the_answers_of_refits(model, method):
    table, y = noisy_table(3, 400)
    candidates = CANDIDATES + model.default_grid(table, y)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    work = (candidates, table.take(slice(300)), y[:300], weights, table.take(slice(300, None)), method)
    assert np.array_equal(model.sweep(*work), Learner.sweep(model, *work))


@pytest.mark.parametrize(
    "model",
    [
        nk.DecisionTreeClassifier(),
        nk.DecisionTreeClassifier(pruning="pessimistic"),
        nk.DecisionTreeRegressor(pruning="validation"),
    ],
    ids=str,
)
def test_the_grid_starts_simple_and_takes_one_tree(model, monkeypatch):
    (table, y), grown, grow = noisy_table(0, 400), [], _base.grow_tree
    grid = model.default_grid(table, y)
    sizes = [model.with_params(candidate).fit(table, y).get_n_leaves() for candidate in grid]
    assert sizes == sorted(sizes)
    assert 2 * sizes[0] < sizes[-1]
    monkeypatch.setattr(_base, "grow_tree", lambda *arguments: grown.append(1) or grow(*arguments))
    model.sweep(grid, table, y, None, table)
    assert len(grown) == 1


def test_contact_lenses_is_pruned_to_four_leaves():
    X, y = nk.read(shared("arff/contact-lenses.arff"))
    assert nk.DecisionTreeClassifier(pruning="pessimistic", **READABLE).fit(X, y).to_text().splitlines() == [
        "tear-prod-rate = reduced: none (12 rows)",
        "tear-prod-rate = normal",
        "|   astigmatism = no: soft (6 rows, 1 wrong)",
        "|   astigmatism = yes",
        "|   |   spectacle-prescrip = myope: hard (3 rows)",
        "|   |   spectacle-prescrip = hypermetrope: none (3 rows, 1 wrong)",
    ]
