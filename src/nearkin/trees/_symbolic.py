"""Trees and conditions as expressions."""

import numpy as np

from nearkin.symbolic import GAP_KEY, BinaryTrees, Expression, add_trees, join
from nearkin.trees._structure import TreeStructure

# Up to so many branches are tested in turn. More are halved first.
_FEW_BRANCHES = 16


def leaf_values(tree: TreeStructure, cells: Expression, values: np.ndarray) -> Expression:
    """The value of the row's leaf. `values` has one for each leaf, in the order of the nodes."""
    # A split of k branches becomes k - 1 binary ones.
    counts = np.maximum(tree.branches - 1, 0)
    numbers = np.where(tree.is_leaf, ~(np.cumsum(tree.is_leaf) - 1), np.cumsum(counts) - counts)
    tests: dict[tuple[int, frozenset[int]], int] = {}
    splits: list[list[float]] = []

    def divide(column: int, branches: list[tuple[set[int], int]]) -> int:
        """The last of the branches takes all other keys."""
        if len(branches) == 1:
            return branches[0][1]
        place, cut = len(splits), 1 if len(branches) <= _FEW_BRANCHES else len(branches) // 2
        keys = frozenset().union(*(own for own, _ in branches[:cut]))
        splits.append([cells.width + tests.setdefault((column, keys), len(tests)), 0.5, False])
        splits[place] += [divide(column, branches[cut:]), divide(column, branches[:cut])]
        return place

    for node in np.flatnonzero(~tree.is_leaf).tolist():
        column, children = int(tree.column[node]), numbers[tree.children(node)].tolist()
        if not np.isnan(tree.threshold[node]):
            splits.append([column, tree.threshold[node], tree.missing_branch[node], *children])
            continue
        branches = [(set[int](), child) for child in children]
        for _, code, branch in [*tree.routes_of(node).tolist(), (node, GAP_KEY, tree.missing_branch[node])]:
            branches[branch][0].add(code)
        branches.append(branches.pop(tree.other_branch[node]))
        divide(column, branches)
    fields = np.array(splits, np.float64).reshape(-1, 5)
    features, thresholds, gaps, children = fields[:, 0], fields[:, 1], fields[:, 2], fields[:, 3:]
    binary = BinaryTrees(
        numbers[:1],
        np.zeros(1, int),
        features.astype(int),
        thresholds,
        gaps > 0,
        children.astype(int),
        values,
    )
    indicators = (cells[column].is_in(keys).as_number() for column, keys in tests)
    return add_trees(join([cells, *indicators]), binary, np.zeros(1))
