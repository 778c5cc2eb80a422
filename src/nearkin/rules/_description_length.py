"""How many bits it takes to state some rules and their mistakes (Quinlan 1995, as RIPPER uses it)."""

from functools import lru_cache
from math import log2

# Many conditions say nearly the same, so a rule is charged half its bits.
_REDUNDANCY = 0.5


def subset_bits(size: float, chosen: float, expected: float) -> float:
    """To name `chosen` of `size` things, in the code that is shortest for `expected` of them."""
    if not 0 < expected < size:
        return subset_bits(size, chosen, chosen) if 0 < chosen < size else 0.0
    return chosen * log2(size / expected) + (size - chosen) * log2(size / (size - expected))


@lru_cache(256)
def rule_bits(length: int, possible_conditions: int) -> float:
    count_bits = log2(length) + (2 * log2(log2(length)) if length > 1 else 0)
    return _REDUNDANCY * (count_bits + subset_bits(possible_conditions, length, length))


# The passes of optimisation price the same few rule sets again and again.
@lru_cache(256)
def exception_bits(negative: float, positive: float, false_positive: float, true_positive: float) -> float:
    """To name the mistakes of rules that cover this much of the negative and the positive weight."""
    total, covered = negative + positive, false_positive + true_positive
    uncovered, false_negative = total - covered, positive - true_positive
    # The larger part's mistakes are coded against the number expected there, which favours a balance.
    mistakes = false_positive + false_negative
    expected_inside = mistakes * positive / total if covered > uncovered else false_positive
    expected_outside = false_negative if covered > uncovered else mistakes * negative / total
    return (
        log2(total + 1)
        + subset_bits(covered, false_positive, expected_inside)
        + subset_bits(uncovered, false_negative, expected_outside)
    )
