"""What a model says of a row."""

from typing import NamedTuple

from nearkin.symbolic._expression import Expression


class Answers(NamedTuple):
    """`prediction` is a number, or a place among the classes. `decision` is from `decision_function`."""

    prediction: Expression
    probabilities: Expression | None = None
    decision: Expression | None = None
    # The low and the high end.
    interval: Expression | None = None


def likeliest(probabilities: Expression) -> Answers:
    return Answers(probabilities.argmax(), probabilities)
