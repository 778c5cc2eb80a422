"""Compiled Shapley values of trees. `_shapley.py` states the problem."""

from nearkin._runtime import Floats, Floats2D, Ints, Ints2D, jit


@jit(needed="rarely")
def merge_tests(
    parents: Ints,
    columns: Ints,
    masks: Ints,
    shares: Floats,
    followed: Floats,
    links: Ints2D,
    factors: Floats2D,
) -> None:
    """Combine each node's test with those above it on the same column, unless that column is in a pair.

    `links` takes the nearest such node or else the root, and the number of such columns on the path.
    `factors` takes the product of their shares, that of `followed`, and the product of all the path's shares.
    """
    for node in range(len(parents)):
        parent = parents[node]
        links[node, 0], links[node, 1] = node, 0
        factors[node, 0], factors[node, 1], factors[node, 2] = 1.0, 1.0, 1.0
        if parent < 0:
            continue
        above = parent
        while parents[above] >= 0 and columns[above] != columns[node]:
            above = parents[above]
        links[node, 0], links[node, 1] = above, links[parent, 1] + (parents[above] < 0 and masks[node] == 0)
        factors[node, 2] = factors[parent, 2] * shares[node]
        if masks[node] == 0:
            factors[node, 0] = factors[above, 0] * shares[node]
            factors[node, 1] = factors[above, 1] * followed[node]


@jit(inline=True)
def _factor(factors: Floats2D, node: int, chance: float) -> float:
    """A column's expected factor if it is known with this chance. Never zero, since it is divided by."""
    return max(factors[node, 0] + chance * (factors[node, 1] - factors[node, 0]), 1e-300)


@jit(inline=True)
def _packed(mask: int, present: int) -> int:
    """The bits of `mask` at the places of those of `present`, moved together."""
    packed, place = 0, 1
    while present:
        packed |= place if mask & present & -present else 0
        present, place = present & (present - 1), 2 * place
    return packed


@jit(inner=True)
def _add_paired_parts(
    leaf: int,
    tests: tuple[Ints, Ints, Floats, Floats],
    points: Floats,
    weights: Floats,
    product: Floats,
    subsets: Floats,
    sizes: Ints,
    by_size: Floats2D,
    parts: Floats,
) -> None:
    """Try every subset of the paired columns on a leaf's path. Their expected factor joins `product`."""
    parents, masks, shares, followed = tests
    present, node = 0, leaf
    while parents[node] >= 0:
        present, node = present | masks[node], parents[node]
    count, node = sizes[present], leaf
    for subset in range(1 << count):
        subsets[subset] = 1.0
    while parents[node] >= 0:
        mask, known, unknown = _packed(masks[node], present), followed[node], shares[node]
        for subset in range(1 << count if mask else 0):
            subsets[subset] *= known if subset & mask == mask else unknown
        node = parents[node]
    # For each size: the sum of its subsets, and their Shapley weights for a member and for another column.
    for size in range(count + 1):
        by_size[size, 0], by_size[size, 1], by_size[size, 2] = 0.0, 0.0, 0.0
    for subset in range(1 << count):
        by_size[sizes[subset], 0] += subsets[subset]
    for q in range(len(points)):
        chance, expected, odds = 1.0, 0.0, points[q] / (1 - points[q])
        for _ in range(count):
            chance *= 1 - points[q]
        inside, outside = weights[q] * product[q] / points[q], weights[q] * product[q] / (1 - points[q])
        for size in range(count + 1):
            expected += chance * by_size[size, 0]
            by_size[size, 1] += chance * inside
            by_size[size, 2] += chance * outside
            chance *= odds
        product[q] *= expected
    without = 0.0
    for subset in range(1 << count):
        without += subsets[subset] * by_size[sizes[subset], 2]
        subsets[subset] *= by_size[sizes[subset], 1] + by_size[sizes[subset], 2]
    for bit in range(len(parts) - 1, -1, -1):
        if present >> bit & 1:
            count -= 1
            part = -without
            for subset in range(1 << count):
                part += subsets[subset + (1 << count)]
                subsets[subset] += subsets[subset + (1 << count)]
            parts[bit] += part


@jit(needed="rarely", reorder=True)
def add_parts(
    tests: tuple[Ints, Ints, Floats, Floats],
    columns: Ints,
    values: Floats,
    links: Ints2D,
    factors: Floats2D,
    points: Floats,
    weights: Floats,
    sums: Floats2D,
    subsets: Floats,
    sizes: Ints,
    by_size: Floats2D,
    parts: Floats,
    paired_parts: Floats,
) -> None:
    """Add the parts of some whole trees. `sums` has room for each node at each quadrature point.

    A node's test replaces its column's factor for all the leaves below it, so it adds their sum times the
    change in the logarithmic derivative (Yu et al. 2022, "Linear TreeShap").
    """
    parents = tests[0]
    for node in range(len(parents)):
        parent, above = parents[node], links[node, 0]
        for q in range(len(points)):
            change = _factor(factors, node, points[q]) / _factor(factors, above, points[q])
            sums[node, q] = sums[parent, q] * change if parent >= 0 else 1.0
    for node in range(len(parents)):
        for q in range(len(points)):
            sums[node, q] *= values[node]
        if len(paired_parts) and values[node] != 0:
            _add_paired_parts(node, tests, points, weights, sums[node], subsets, sizes, by_size, paired_parts)
    for node in range(len(parents) - 1, -1, -1):
        parent, above, part = parents[node], links[node, 0], 0.0
        if parent >= 0:
            slope, slope_above = factors[node, 1] - factors[node, 0], factors[above, 1] - factors[above, 0]
            for q in range(len(points)):
                own, replaced = _factor(factors, node, points[q]), _factor(factors, above, points[q])
                part += weights[q] * sums[node, q] * (slope / own - slope_above / replaced)
                sums[parent, q] += sums[node, q]
            parts[columns[node]] += part
