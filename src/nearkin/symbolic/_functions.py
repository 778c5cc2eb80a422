"""Functions that are made of the basic operations."""

from nearkin.symbolic._expression import Expression, Operand, constant, join


def clip(values: Expression, low: Operand, high: Operand) -> Expression:
    return values.at_least(low).at_most(high)


def sigmoid(values: Expression) -> Expression:
    return 1 / (1 + (-values).exp())


def log_odds_pair(odds: Expression) -> Expression:
    """The probabilities of two classes, from the log odds of the second."""
    return join([1 / (1 + odds.exp()), sigmoid(odds)])


def softmax(scores: Expression) -> Expression:
    odds = (scores - scores.max()).exp()
    return odds / odds.sum()


def tanh(values: Expression) -> Expression:
    return 2 * sigmoid(2 * values) - 1


def whole_power(values: Expression, power: int) -> Expression:
    if power < 2:
        return values if power else values * 0 + constant(1.0)
    even = whole_power(values, power // 2).square()
    return even * values if power % 2 else even
