"""Compiled kernels between eight strings or series at a time and each of many others."""

import math

import numpy as np

from nearkin._runtime import (
    STEPS_PER_CALL,
    Floats2D,
    Ints,
    Lanes,
    UInt32s,
    as_bits,
    as_floats,
    jit,
    load,
    most,
    multiply_add,
    rounded,
    spread,
    store,
    where,
)

# 2^x = sum_n (x ln 2)^n / n!, highest power first; to the last bit for |x| <= 1/2.
_POWER_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1))
_LOG2_E = 1 / math.log(2)
_TWO_TO_52, _BIAS = 2.0**52, 1023.0
_BITS_OF_TWO_TO_52, _BITS_OF_ONE, _FRACTION = 0x4330000000000000, 0x3FF0000000000000, (1 << 52) - 1
# Exponents that stand for no alignment at all, and for the least alike of two steps.
_NOTHING, _LEAST_ALIKE = -1e200, -1e100


@jit(needed="rarely")
def count_subsequences(
    tile: Floats2D,
    sizes: Ints,
    texts: tuple[UInt32s, Ints, Ints],
    k: int,
    decay: float,
    partial: Floats2D,
    out: Floats2D,
    progress: Ints,
) -> bool:
    """The recursion of Lodhi et al. (2002), one character of the text at a time.

    Level l of `partial` holds, for each prefix of the tile, the weight of the common subsequences of length
    l, counted to the end of both prefixes.
    """
    codes, starts, lengths = texts
    text, i, work, width = progress[0], progress[1], 0, len(tile) + 1
    while text < len(starts) and work < STEPS_PER_CALL:
        if i == 0:
            for j in range(k * width):
                store(partial, j, spread(1.0 if j < width else 0.0))
            store(out, text, spread(0.0))
        if i < lengths[text]:
            code, total, below = float(codes[starts[text] + i]), spread(0.0), partial[(k - 1) * width :]
            for j in range(len(tile)):
                total = total + where(load(tile, j) == code, load(below, j), 0.0)
            store(out, text, load(out, text) + total * (decay * decay))
            for level in range(k - 1, 0, -1):
                own, below, run = partial[level * width + 1 :], partial[(level - 1) * width :], spread(0.0)
                for j in range(len(tile)):
                    ending = where(load(tile, j) == code, load(below, j) * (decay * decay), 0.0)
                    run = multiply_add(run, decay, ending)
                    store(own, j, multiply_add(load(own, j), decay, run))
        i, work = i + 1, work + k * width
        if i >= lengths[text]:
            text, i = text + 1, 0
    progress[0], progress[1] = text, i
    return text == len(starts)


@jit(inline=True)
def _two_to(whole: Lanes) -> Lanes:
    """For whole numbers of at most 0; what is too small to matter in a sum becomes 2^-500."""
    return as_floats(as_bits(most(whole, -500.0) + (_TWO_TO_52 + _BIAS)) << 52)


@jit(needed="rarely")
def sum_alignments(
    tile: Floats2D,
    sizes: Ints,
    series: tuple[Floats2D, Ints, Ints],
    row: Floats2D,
    out: Floats2D,
    progress: Ints,
) -> bool:
    """log2 M(n, m), where M(i, j) = s(i, j) (M(i - 1, j - 1) + M(i - 1, j) + M(i, j - 1)).

    Here s = g / (2 - g) and g = exp(-|a_i - b_j|^2 / 2). M leaves the range of a float within a few hundred
    steps, even along one row, so each cell is a fraction in [1, 2) and an exponent of its own.
    """
    values, starts, lengths = series
    channels = values.shape[1]
    other, i, work, width = progress[0], progress[1], 0, len(tile) // channels
    while other < len(starts) and work < STEPS_PER_CALL:
        for j in range(width if i == 0 else 0):
            store(row, 2 * j, spread(1.0))
            store(row, 2 * j + 1, spread(_NOTHING))
        step = values[starts[other] + i]
        corner, corner_power = spread(1.0), spread(0.0 if i == 0 else _NOTHING)
        left, left_power = spread(1.0), spread(_NOTHING)
        for j in range(width):
            square = spread(0.0)
            for channel in range(channels):
                apart = load(tile, j * channels + channel) - step[channel]
                square = multiply_add(apart, apart, square)
            exponent = most(square * (-0.5 * _LOG2_E), _LEAST_ALIKE)
            whole, alike = rounded(exponent), spread(0.0)
            for coefficient in _POWER_SERIES:
                alike = multiply_add(alike, exponent - whole, coefficient)
            alike = alike / (2.0 - alike * _two_to(whole))
            above, above_power = load(row, 2 * j), load(row, 2 * j + 1)
            power = most(most(corner_power, above_power), left_power)
            total = corner * _two_to(corner_power - power) + above * _two_to(above_power - power)
            bits = as_bits(multiply_add(left, _two_to(left_power - power), total) * alike)
            left = as_floats((bits & _FRACTION) | _BITS_OF_ONE)
            left_power = (power + whole) + (
                as_floats((bits >> 52) | _BITS_OF_TWO_TO_52) - (_TWO_TO_52 + _BIAS)
            )
            corner, corner_power = above, above_power
            store(row, 2 * j, left)
            store(row, 2 * j + 1, left_power)
        i, work = i + 1, work + width * (4 + channels)
        if i == lengths[other]:
            for lane in range(len(sizes)):
                last = 2 * (sizes[lane] - 1)
                out[other, lane] = np.log2(row[last, lane]) + row[last + 1, lane]
            other, i = other + 1, 0
    progress[0], progress[1] = other, i
    return other == len(starts)
