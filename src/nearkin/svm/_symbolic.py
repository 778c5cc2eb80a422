"""The votes and probabilities of a support vector classifier as expressions."""

from typing import TYPE_CHECKING

import numpy as np

from nearkin.data import symbolic_agreement
from nearkin.svm._probability import HELD_SLOPE
from nearkin.svm._voting import pair_sides
from nearkin.symbolic import Answers, Expression, clip, join, log_odds_pair, lookup, sigmoid, tanh, where

if TYPE_CHECKING:
    from nearkin.svm._classifier import SVC


def classifier_answers(model: "SVC", values: Expression) -> Answers:
    """From the decision values of its problems."""
    count = len(model.classes_)
    present, live = model._has_rows.nonzero()[0], values[model._live_problems]
    if count == 2:
        winner = (values > 0).as_number()
    else:
        scores = _votes(live, len(present), model.break_ties) if model._in_pairs else live
        winner = lookup(scores.argmax(), present)
    decision = _votes(values, count, True) if model._in_pairs else values
    if not model._wants_probabilities or model._slopes is None:
        return Answers(winner, None, decision)
    odds = values * model._slopes
    if model._offsets is not None:
        odds = odds + model._offsets if count > 2 else _own_side(odds + model._offsets, values)
    shares = log_odds_pair(odds) if count == 2 else sigmoid(odds[model._live_problems])
    shares = _coupling(shares, len(present)) if model._in_pairs else shares.at_least(1e-300)
    shares = join([shares, 0.0])[np.where(model._has_rows, model._has_rows.cumsum() - 1, -1)]
    return Answers(winner, symbolic_agreement(shares, winner), decision)


def _votes(values: Expression, count: int, with_confidence: bool) -> Expression:
    """As `count_votes`."""
    sides = pair_sides(count).T
    votes = (values > 0).as_number() @ sides + np.arange(count)
    confidence = values @ sides
    return votes + confidence / (3 * (abs(confidence) + 1)) if with_confidence else votes


def _own_side(odds: Expression, values: Expression) -> Expression:
    """As `on_own_side`."""
    held = HELD_SLOPE * tanh(values)
    return where(values > 0, odds.at_least(held), odds.at_most(held))


def _coupling(pairwise: Expression, count: int) -> Expression:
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
