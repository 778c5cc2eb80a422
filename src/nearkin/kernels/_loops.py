"""The passes that turn a matrix product into kernel values."""

import math

import numpy as np

from nearkin._runtime import Floats, Floats2D, Reals, Reals2D, Singles, Singles2D, jit

_LOG2_E = 1 / math.log(2)
# Taylor's series of 2^r, highest power first. On |r| <= 1/2 these lengths reach each type's own precision.
_DOUBLE_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in range(12, -1, -1))
_SINGLE_SERIES = tuple(np.float32(term) for term in _DOUBLE_SERIES[-8:])


@jit(reorder=True, inline=True)
def power_of_two(power: float) -> float:
    """For -1000 <= power <= 0, as 2^whole * 2^rest, which vectorises."""
    whole = np.rint(power)
    rest, value = power - whole, 0.0
    for term in _DOUBLE_SERIES:
        value = value * rest + term
    return value * np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)


@jit(reorder=True)
def exp_double(block: Floats2D, rows: Floats, columns: Floats, rate: float, variance: float) -> None:
    """block = variance * exp(rate * min(block - rows - columns, 0))."""
    rate *= _LOG2_E
    for i in range(len(block)):
        line, own = block[i], rows[i]
        for j in range(len(line)):
            power = (line[j] - own - columns[j]) * rate
            power = power if power < 0 else 0.0
            value = power_of_two(power if power > -1000 else -1000.0)
            line[j] = variance * value if power > -1000 else 0.0


@jit(reorder=True)
def exp_single(block: Singles2D, rows: Singles, columns: Singles, rate: float, variance: float) -> None:
    """`exp_double` for float32."""
    slope, height = np.float32(rate * _LOG2_E), np.float32(variance)
    zero, lowest = np.float32(0), np.float32(-100)
    for i in range(len(block)):
        line, own = block[i], rows[i]
        for j in range(len(line)):
            power = (line[j] - own - columns[j]) * slope
            power = power if power < zero else zero
            bounded = power if power > lowest else lowest
            whole = np.rint(bounded)
            rest, value = bounded - whole, zero
            for term in _SINGLE_SERIES:
                value = value * rest + term
            value *= np.int32((np.int32(whole) + 127) << 23).view(np.float32)
            line[j] = height * value if power > lowest else zero


@jit(reorder=True)
def exp_of_root(block: Floats2D, rows: Floats, columns: Floats) -> None:
    """block = exp(-sqrt(2 (rows + columns - block))). Rounding noise is cut before the root."""
    for i in range(len(block)):
        line, own = block[i], rows[i]
        for j in range(len(line)):
            both = own + columns[j]
            half_square = both - line[j]
            power = -_LOG2_E * math.sqrt(2 * half_square if half_square > 1e-14 * both else 0.0)
            line[j] = power_of_two(power if power > -1000 else -1000.0)


@jit()
def add_by_match(block: Reals2D, codes: Reals2D, lanes: Reals2D, alike: Reals, unlike: Reals) -> None:
    """For each column of categories, add `alike` where the two rows agree on it and `unlike` elsewhere."""
    count = len(lanes)
    for i in range(len(block)):
        line = block[i]
        for c in range(0, count - 1, 2):  # two columns a pass halve the loads and stores
            first, second, a, b = lanes[c], lanes[c + 1], codes[i, c], codes[i, c + 1]
            a_alike, a_unlike, b_alike, b_unlike = alike[c], unlike[c], alike[c + 1], unlike[c + 1]
            for j in range(len(line)):
                line[j] += (a_alike if first[j] == a else a_unlike) + (
                    b_alike if second[j] == b else b_unlike
                )
        if count % 2:
            first, a, a_alike, a_unlike = lanes[count - 1], codes[i, count - 1], alike[-1], unlike[-1]
            for j in range(len(line)):
                line[j] += a_alike if first[j] == a else a_unlike
