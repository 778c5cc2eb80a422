"""The votes and probabilities of a support vector classifier as expressions."""

import numpy as np

from nearkin.svm._probability import HELD_SLOPE
from nearkin.svm._voting import pair_sides
from nearkin.symbolic import Expression, clip, join, tanh, where


def symbolic_votes(values: Expression, count: int, with_confidence: bool) -> Expression:
    """As `count_votes`."""
    sides = pair_sides(count).T
    votes = (values > 0).as_number() @ sides + np.arange(count)
    confidence = values @ sides
    return votes + confidence / (3 * (abs(confidence) + 1)) if with_confidence else votes


def symbolic_own_side(odds: Expression, values: Expression) -> Expression:
    """As `on_own_side`."""
    held = HELD_SLOPE * tanh(values)
    return where(values > 0, odds.at_least(held), odds.at_most(held))


def symbolic_coupling(pairwise: Expression, count: int) -> Expression:
    """As `couple`. With 1 added to each entry the matrix is definite, so elimination needs no pivoting."""
    (first, second), pairs = np.triu_indices(count, 1), pairwise.width
    pairwise = clip(pairwise, 1e-7, 1 - 1e-7)
    wins, places = join([pairwise, 1 - pairwise, 0]), np.full((count, count), 2 * pairs)
    places[first, second], places[second, first] = np.arange(pairs), pairs + np.arange(pairs)
    equations = []
    for row, unit in enumerate(np.eye(count)):
        losses = wins[places[:, row]]
        equations.append(join([1 - wins[places[row]] * losses + unit * losses.square().sum(), 1]))
    for row in range(count):
        pivot = equations[row] / equations[row][row]
        equations = [pivot if own == row else each - pivot * each[row] for own, each in enumerate(equations)]
    solution = join(each[count] for each in equations)
    return (solution / solution.sum()).at_least(1e-300)
