"""Each split of a grown tree against a plain search through all splits."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import xlogy

import nearkin as nk
from nearkin.data import export_state
from nearkin.data._encoding import learn_table
from nearkin.trees import nodes_of

CLASSIFYING = ["gini", "entropy"]
CRITERIA = [*CLASSIFYING, "squared_error", "absolute_error", "poisson"]
seeds = st.integers(0, 2**32 - 1)


def tree_for(criterion, **params):
    is_classifier = criterion in (*CLASSIFYING, "gain_ratio")
    return (nk.DecisionTreeClassifier if is_classifier else nk.DecisionTreeRegressor)(
        criterion=criterion, **params
    )


def risk(criterion, y, w):
    """Weight times impurity."""
    if y.ndim == 2:
        return np.mean([risk(criterion, column, w) for column in y.T])
    if criterion in CLASSIFYING:
        shares = np.bincount(y, w) / w.sum()
        return w.sum() * (
            1 - shares @ shares if criterion == "gini" else -xlogy(shares, shares).sum() / np.log(2)
        )
    if criterion == "absolute_error":
        return (np.abs(y[:, None] - y) @ w).min()
    mean = w @ y / w.sum()
    return w @ (y - mean) ** 2 if criterion == "squared_error" else w @ xlogy(y, y / mean)


def two_way_splits(column, is_category):
    gaps, values = np.isnan(column), np.unique(column[~np.isnan(column)])
    if is_category:
        subsets = (s for size in range(len(values) + 1) for s in itertools.combinations(values, size))
        return [np.isin(column, subset) for subset in subsets]
    return [(column <= value) | (gaps & left) for value in values for left in {False, gaps.any()}]


def draw_rows(random, criterion, outputs=1):
    rows = random.integers(2, 30)
    X = np.column_stack(
        [
            random.normal(size=rows),
            random.integers(-2, 3, rows) * (random.random(rows) < 0.5),
            random.integers(0, 3, rows) + 5,
            random.integers(0, random.integers(2, 6), rows),
        ]
    )
    X[random.random(X.shape) < random.choice([0, 0.3], 4)] = np.nan
    shape = (rows, outputs) if outputs > 1 else rows
    y = random.integers(0, random.integers(2, 5), shape)
    weights = [np.ones(rows), random.integers(1, 4, rows) * 1.0, random.uniform(0.1, 2, rows)][
        random.integers(3)
    ]
    return X, y if criterion in CLASSIFYING else y + random.choice([0.5, 0.75], shape), weights


def rows_at_nodes(model, X):
    return model.decision_path(X).toarray().astype(bool).T


@pytest.mark.parametrize("criterion", CRITERIA)
@given(seed=seeds, min_leaf=st.sampled_from([1, 1, 3]), outputs=st.sampled_from([1, 1, 2]))
def test_every_split_is_the_best_of_all(criterion, seed, min_leaf, outputs):
    X, y, w = draw_rows(np.random.default_rng(seed), criterion, outputs)
    table = learn_table(X, {3: "category"})
    model = tree_for(criterion, min_samples_leaf=min_leaf).fit(table, y, w)
    reached, nodes = rows_at_nodes(model, table), nodes_of(model)
    for node in nodes:
        rows = reached[node.number]
        assert node.weight == pytest.approx(w[rows].sum())
        assert model._tree.impurity[node.number] * node.weight == pytest.approx(
            risk(criterion, y[rows], w[rows]), abs=1e-9
        )
        risks = [
            sum(risk(criterion, y[rows][side], w[rows][side]) for side in (left, ~left))
            for j in range(4)
            for left in two_way_splits(X[rows, j], j == 3)
            if min(left.sum(), (~left).sum()) >= min_leaf
        ]
        if node.is_leaf:
            assert not risks or (y[rows] == y[rows][0]).all()
        else:
            sides = [reached[child.number] for child in nodes if child.parent == node.number]
            assert min(side.sum() for side in sides) >= min_leaf
            assert sum(risk(criterion, y[s], w[s]) for s in sides) == pytest.approx(min(risks), abs=1e-8)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_many_categories_still_get_the_best_subset(criterion):
    random = np.random.default_rng(0)
    x = np.arange(120) % 11
    y = (random.random(120) < random.random(11)[x]) + (0 if criterion in CLASSIFYING else 1)
    model, w = tree_for(criterion, max_depth=1, kinds={0: "category"}).fit(x[:, None], y), np.ones(120)

    def after(left):
        return sum(risk(criterion, y[side], w[side]) for side in (left, ~left))

    best = min(after(left) for left in two_way_splits(x, True) if 0 < left.sum() < 120)
    assert after(model.apply(x[:, None]) == 1) == pytest.approx(best)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(seed=seeds)
def test_multiway_split_has_a_branch_a_value_and_gaps_where_they_do_best(criterion, seed):
    X, y, w = draw_rows(np.random.default_rng(seed), criterion)
    X[:2, 3], y[1] = (0, 1), y[0] + 1
    model = tree_for(criterion, max_depth=1, categorical_split="multiway", kinds={0: "category"})
    leaves, values = model.fit(X[:, 3:], y, w).apply(X[:, 3:]), np.unique(X[~np.isnan(X[:, 3]), 3])

    def after(groups):
        return sum(risk(criterion, y[groups == g], w[groups == g]) for g in np.unique(groups))

    assert model.get_n_leaves() == len(values)
    assert after(leaves) == pytest.approx(min(after(np.nan_to_num(X[:, 3], nan=v)) for v in values), abs=1e-8)


def test_values_too_rare_for_a_leaf_share_a_branch():
    model = nk.DecisionTreeClassifier(categorical_split="multiway", min_samples_leaf=2)
    assert model.fit([[c] for c in "aaabbcd"], list("xxxyyzz")).to_text().splitlines() == [
        "x0 = a: x (3 rows)",
        "x0 = b: y (2 rows)",
        "x0 in {c, d}: z (2 rows)",
    ]
    assert "x0 in {a, c}: x (4 rows, 1 wrong)" in model.fit([[c] for c in "aaabbc"], list("xxxyyz")).to_text()


@given(seed=seeds)
def test_gain_ratio_is_the_best_among_columns_of_average_gain(seed):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers(0, size, 80) for size in (30, 4, 2, 6, 3)]).astype(float)
    y, w = (
        (X / X.std(axis=0) @ random.random(5) + random.normal(size=80)).argsort().argsort() // 27,
        np.ones(80),
    )

    def score(groups):
        after = sum(risk("entropy", y[groups == g], w[groups == g]) for g in np.unique(groups))
        return risk("entropy", y, w) - after, risk("entropy", groups.astype(int), w)

    scores = [score(X[:, j]) for j in range(5)]
    for j in (0, 1):
        splits = [left for left in two_way_splits(X[:, j], False) if 3 <= left.sum() <= 77]
        gain, information = max(map(score, splits), key=lambda pair: round(pair[0], 9))
        scores[j] = gain - np.log2(len(np.unique(X[:, j])) - 1), information
    gains, informations = np.transpose(scores)
    ratios = np.where(gains >= gains[gains > 0].mean() - 1e-9, gains / informations, 0)
    kinds = dict.fromkeys((2, 3, 4), "category")
    model = tree_for("gain_ratio", max_depth=1, categorical_split="multiway", kinds=kinds).fit(X, y)
    assert model.feature_importances_.argmax() == ratios.argmax()


def same_tree(first, second):
    ours, theirs = export_state(first._tree.structure), export_state(second._tree.structure)
    return all(np.array_equal(ours[name], theirs[name], equal_nan=True) for name in ours)


@pytest.mark.parametrize("criterion", [*CRITERIA, "gain_ratio"])
@given(seed=seeds)
def test_weights_are_copies_in_any_row_order_and_sparse_is_dense(criterion, seed):
    random = np.random.default_rng(seed)
    X, y, _ = draw_rows(random, "gini" if criterion == "gain_ratio" else criterion)
    copies = np.append(1, random.integers(0, 4, len(y) - 1))
    rows = random.permutation(np.repeat(np.arange(len(y)), copies))
    weighted = tree_for(criterion).fit(X, y, copies)
    if criterion != "gain_ratio" or set(y[rows]) == set(y):
        assert same_tree(weighted, tree_for(criterion).fit(X[rows], y[rows]))
    assert same_tree(weighted, tree_for(criterion).fit(sparse.csr_matrix(X), y, copies))
    assert np.array_equal(weighted.apply(X), weighted.apply(sparse.csr_matrix(X)))


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"splitter": "random", "max_features": 3},
        {"categorical_split": "multiway", "criterion": "entropy"},
    ],
)
def test_threads_do_not_change_the_tree(params):
    random = np.random.default_rng(0)
    X = random.normal(size=(9000, 10)).round(2)
    X[:, 0], X[::7, 1] = random.integers(0, 15, 9000), np.nan
    y = (X[:, 0] % 3 + X[:, 2] + X[:, 3] > 1) + random.integers(0, 2, 9000)
    table = learn_table(X, {0: "category"})
    one, *others = (
        nk.DecisionTreeClassifier(n_jobs=n_jobs, random_state=0, **params).fit(table, y)
        for n_jobs in (1, 2, 4)
    )
    assert one.score(table, y) == 1
    assert all(same_tree(one, other) for other in others)


def test_very_uneven_weights_still_fit_every_row():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 3)), random.integers(0, 3, 300)
    weights = 10 ** random.uniform(-12, 0, 300)
    for criterion in ("gini", "entropy", "squared_error"):
        assert tree_for(criterion).fit(X, y, weights).predict(X) == pytest.approx(y)


def test_random_thresholds_are_uniform_on_both_sides_of_the_common_value():
    X, y = np.array([[-1.0], [-0.5], [0], [0], [0], [1], [3]]), np.arange(7)
    stump = nk.DecisionTreeRegressor(splitter="random", max_depth=1)
    cuts = [stump.set_params(random_state=seed).fit(X, y)._tree.structure.threshold[0] for seed in range(200)]
    assert np.histogram(cuts, [-1, 0, 1, 2, 3])[0] == pytest.approx([50] * 4, abs=20)
    assert len(set(cuts)) == 200


def test_max_features_draws_each_column_alike():
    X, y = np.tile(np.arange(4.0)[:, None], 4) * [1, 1, 1, 0], [0, 0, 1, 1]
    model = nk.DecisionTreeClassifier(max_features=1)
    uses = sum(model.set_params(random_state=seed).fit(X, y).feature_importances_ for seed in range(150))
    assert uses == pytest.approx([50, 50, 50, 0], abs=18)
    assert uses.sum() == 150


def test_wide_sparse_rows_stay_sparse():
    rows, width = 20_000, 1_000_000  # 160 GB if dense
    y = np.arange(rows) % 2
    columns = np.column_stack([y * 999_998, np.random.default_rng(0).integers(1, 999_998, rows)])
    X = sparse.csr_matrix(
        (np.ones(2 * rows), (np.repeat(np.arange(rows), 2), columns.ravel())), (rows, width)
    )
    model = nk.DecisionTreeClassifier(pruning="pessimistic").fit(X, y)
    assert model.to_text() == "x0 <= 0.5: 1 (10,000 rows)\nx0 > 0.5: 0 (10,000 rows)"
    assert model.score(X, y) == 1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_of_tied_columns_the_widest_margin_wins(criterion, order):
    X = np.array([[0, 0], [400, 1], [500, 9], [1000, 10]])[:, order]
    tree = nk.DecisionTreeClassifier(criterion=criterion).fit(X, [0, 0, 1, 1])
    assert tree.feature_importances_.argmax() == order.index(1)
