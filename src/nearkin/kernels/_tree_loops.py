"""The compiled subset-tree kernel.

D(n, m), the weight of the fragments rooted at both nodes, is 0 unless their productions are equal, and then
decay * prod_k (1 + D(k-th child of n, k-th child of m)). It grows exponentially with the size of a tree, so
each node has a power of two, 2^e(n), near sqrt(D(n, n)), and the loops work with D(n, m) / 2^(e(n) + e(m)).
By the Cauchy-Schwarz inequality that is small, and scaling by a power of two rounds nothing.

Trees lie end to end in preorder. A node's children are `children[firsts[n]:firsts[n + 1]]`, with -1 for a
leaf. Its rank is its place among its siblings, or -1 for a root or leaf.
"""

import math

from nearkin._runtime import Floats, Floats2D, Ints, Ints2D, jit

# Productions, parents, ranks, weights, firsts, children and factors.
PackedTrees = tuple[Ints, Ints, Ints, Floats, Ints, Ints, Floats2D]


@jit(needed="rarely")
def choose_scales(
    firsts: Ints, children: Ints, decay: float, own: Floats, exponents: Ints, factors: Floats2D
) -> None:
    """Work out each node's exponent, and its scaled D(n, n) as `own`.

    In scaled terms, a pair of children's factor 1 + D is a a' + b b' D, with (a, b) their `factors`.
    """
    for node in range(len(own) - 1, -1, -1):
        product, exponent = decay, 0
        for place in range(firsts[node], firsts[node + 1]):
            child = children[place]
            if child >= 0:
                product *= math.ldexp(1.0, -2 * exponents[child]) + own[child]
                shift = max((math.frexp(product)[1] - 1) >> 1, -exponent - exponents[child])
                product = math.ldexp(product, -2 * shift)
                exponent += exponents[child] + shift
                factors[place, 0] = math.ldexp(1.0, -exponents[child] - shift)
                factors[place, 1] = math.ldexp(1.0, -shift)
        own[node], exponents[node] = product, exponent


@jit(needed="rarely")
def add_fragments(
    ours: PackedTrees,
    nodes: Ints,
    offsets: Ints,
    lows: Ints,
    highs: Ints,
    theirs: PackedTrees,
    partners: Ints,
    columns: Ints,
    decay: float,
    stack: Ints2D,
    products: Floats,
    progress: Ints,
    steps_left: int,
    out: Floats,
) -> None:
    """Add D for each of `nodes` with each of `partners[lows[i]:highs[i]]` to `out[offsets[i] + columns[k]]`.

    Those are the pairs with equal productions. A pair is needed only by the pair of its parents, so each is
    reached once, by walking down from the topmost pair, and nothing is stored but the way down.
    `progress` holds the node and the partner at which the next call goes on, once the steps have run out.
    """
    productions, parents, ranks, weights, firsts, children, factors = ours
    (
        their_productions,
        their_parents,
        their_ranks,
        their_weights,
        their_firsts,
        their_children,
        their_factors,
    ) = theirs
    for i in range(progress[0], len(nodes)):
        top = nodes[i]
        for k in range(lows[i] + progress[1], highs[i]):
            if steps_left <= 0:
                progress[0], progress[1] = i, k - lows[i]
                return
            steps_left -= 1
            n, m = top, partners[k]
            is_in_line = ranks[n] >= 0 and ranks[n] == their_ranks[m]
            if is_in_line and productions[parents[n]] == their_productions[their_parents[m]]:
                continue
            total, product, depth, place = 0.0, decay, 0, firsts[n]
            while True:
                steps_left -= 1
                below = 0.0
                if place < firsts[n + 1]:
                    child, their_child = children[place], their_children[their_firsts[m] + place - firsts[n]]
                    if (
                        child >= 0
                        and their_child >= 0
                        and productions[child] == their_productions[their_child]
                    ):
                        stack[depth, 0], stack[depth, 1], stack[depth, 2] = n, m, place
                        products[depth] = product
                        n, m, place, product, depth = child, their_child, firsts[child], decay, depth + 1
                        continue
                else:
                    total += weights[n] * their_weights[m] * product
                    if depth == 0:
                        break
                    depth -= 1
                    n, m, place = stack[depth, 0], stack[depth, 1], stack[depth, 2]
                    below, product = product, products[depth]
                mine, other = factors[place], their_factors[their_firsts[m] + place - firsts[n]]
                product *= mine[0] * other[0] + mine[1] * other[1] * below
                place += 1
            out[offsets[i] + columns[k]] += total
        progress[1] = 0
    progress[0] = len(nodes)
