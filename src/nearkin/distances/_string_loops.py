"""Compiled edit distances, for eight strings at a time against each of many texts."""

import numpy as np
from numpy import ndarray

from nearkin._runtime import (
    LANES,
    STEPS_PER_CALL,
    Floats,
    Floats2D,
    Ints,
    Lanes,
    UInt32s,
    UInt64s2D,
    any_lane,
    as_floats,
    count_ones,
    jit,
    least,
    load,
    most,
    spread,
    store,
    where,
)

WORD, SHORT = 64, 31
# A carry holds a rise in its low half and a fall in its high half, so that a sum counts both.
_RISE, _HALF, _LOW_HALF = 1, 32, 0xFFFFFFFF
_TWO_TO_52 = 0x4330000000000000

# The characters of all strings end to end, and the start and length of each.
PackedStrings = tuple[UInt32s, Ints, Ints]


@jit(inline=True)
def _difference(rises: Lanes, falls: Lanes) -> Lanes:
    """Of two counts, as floats. Each is put in the low bits of 2^52, as not every processor can convert."""
    return as_floats(rises | _TWO_TO_52) - as_floats(falls | _TWO_TO_52)


@jit(inline=True)
def _edit_step(rises: Lanes, falls: Lanes, equal: Lanes, carry: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """One column of the table, as the places where it rises and falls by 1 (Myers 1999; Hyyrö 2003)."""
    level = equal | (carry >> _HALF)
    level = (((level & rises) + rises) ^ rises) | level | falls
    gains, losses = falls | ~(level | rises), level & rises
    onward = (gains >> 63) | (losses >> 63 << _HALF)
    gains, losses = (gains << 1) | (carry & _RISE), (losses << 1) | (carry >> _HALF)
    return losses | ~(level | gains), gains & level, onward


@jit(inline=True)
def _indel_step(rises: Lanes, equal: Lanes, carry: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The same without substitutions, from the longest common subsequence (Allison and Dix 1986)."""
    common = rises & equal
    total = rises + common + (carry >> _HALF)
    overflow = (common | (rises & ~total)) >> 63
    rises = total | (rises ^ common)
    return rises, ~rises, (overflow << _HALF) | (overflow ^ _RISE)


@jit(inner=True)
def _mark(
    strings: tuple[ndarray, ...], members: ndarray, word: int, keep: int, matches: ndarray, masks: ndarray
) -> None:
    """Set, or with `keep` = 0 clear, the places that each character has in one word of each string."""
    codes, starts, lengths = strings
    for lane in range(len(members)):
        start, bit, mask = starts[members[lane]] + word * WORD, np.uint64(1), np.uint64(0)
        for i in range(min(WORD, lengths[members[lane]] - word * WORD)):
            code = codes[start + i]
            matches[code, lane] = (matches[code, lane] | bit) * np.uint64(keep)
            mask, bit = mask | bit, bit << np.uint64(1)
        masks[0, lane] = mask


@jit(inline=True)
def _scan(text: ndarray, matches: ndarray, carries: ndarray, words: int, swaps: bool, mask: Lanes) -> Lanes:
    """What one word of the strings adds to their distances from the text."""
    rises, falls, rise = ~spread(0), spread(0), spread(_RISE)
    if swaps and words == 1:
        for code in text:
            rises, falls, _ = _edit_step(rises, falls, load(matches, code), rise)
    else:
        for i in range(len(text)):
            if swaps:
                rises, falls, carry = _edit_step(rises, falls, load(matches, text[i]), load(carries, i))
            else:
                rises, falls, carry = _indel_step(rises, load(matches, text[i]), load(carries, i))
            store(carries, i, carry)
    return _difference(count_ones(rises & mask), count_ones(falls & mask))


@jit(inline=True)
def _least_outcome(carries: ndarray, length: int, done: int, longest: int, sizes: Lanes) -> Lanes:
    """The table never falls along a diagonal, so the last cell is at least the one where its diagonal
    crosses row `done`. That differs from a cell of the same row by at most the steps between them."""
    column, counts = max(length - (longest - done), 0), spread(0)
    for i in range(column):
        counts = counts + load(carries, i)
    apart = (length + done - column) - sizes
    return done + _difference(counts & _LOW_HALF, counts >> _HALF) - most(apart, 0.0 - apart)


@jit(needed="rarely")
def edit_by_bits(
    strings: PackedStrings,
    order: Ints,
    limits: Floats,
    texts: PackedStrings,
    swaps: bool,
    scratch: tuple[UInt64s2D, UInt64s2D, UInt64s2D, Floats2D, Floats2D],
    out: Floats2D,
    progress: Ints,
) -> bool:
    """Distances with substitutions at cost 1, or with none. One beyond its string's limit may be infinity.

    The strings are cut into words of 64 places. Each word passes over a group of texts, and leaves for the
    next word what happened along its lower edge.
    """
    codes, starts, lengths = texts
    matches, masks, carries, totals, lane_values = scratch
    first, text, word, work = progress[0], progress[1], progress[2], 0
    while first < len(order) and work < STEPS_PER_CALL:
        members, longest = order[first : first + LANES], 0
        for lane in range(LANES):
            member = members[min(lane, len(members) - 1)]
            lane_values[0, lane], lane_values[1, lane] = strings[2][member], limits[member]
            longest = max(longest, strings[2][member])
        sizes, limit, words = load(lane_values, 0), load(lane_values, 1), max(-(-longest // WORD), 1)
        _mark(strings, members, word, 1, matches, masks)
        for lane in range(len(members), LANES):
            masks[0, lane] = 0
        count = used = 0
        while count < min(len(totals), len(starts) - text) and used + lengths[text + count] <= len(carries):
            start, length = starts[text + count], lengths[text + count]
            total, edge = load(totals, count), carries[used:]
            if word == 0:
                total = spread(length if any_lane(most(sizes - length, length - sizes) <= limit) else np.inf)
            if any_lane(total < np.inf):
                for i in range(length if word == 0 and (words > 1 or not swaps) else 0):
                    store(edge, i, spread(_RISE))
                total = total + _scan(
                    codes[start : start + length], matches, edge, words, swaps, load(masks, 0)
                )
                if word + 1 < words and not any_lane(limit == np.inf):
                    done = (word + 1) * WORD
                    outcome = where(sizes <= done, total, _least_outcome(edge, length, done, longest, sizes))
                    total = total if any_lane(outcome <= limit) else spread(np.inf)
                work += length
            store(totals, count, total)
            count, used, work = count + 1, used + length, work + 4
        _mark(strings, members, word, 0, matches, masks)
        word += 1
        if word == words:
            for lane in range(len(members)):
                answers = out[members[lane], text:]
                for i in range(count):
                    answers[i] = totals[i, lane]
            word, text = 0, text + count
            if text == len(starts):
                first, text = first + LANES, 0
    progress[0], progress[1], progress[2] = first, text, word
    return first >= len(order)


@jit(needed="rarely")
def edit_by_table(
    tile: Floats2D,
    sizes: Ints,
    texts: PackedStrings,
    substitution: float,
    limit: float,
    row: Floats2D,
    out: Floats2D,
    progress: Ints,
) -> bool:
    """Any cost of substitution (Wagner and Fischer 1974). A distance beyond the limit may be infinity."""
    codes, starts, lengths = texts
    text, i, work = progress[0], progress[1], 0
    while text < len(starts) and work < STEPS_PER_CALL:
        for j in range(len(tile) + 1 if i == 0 else 0):
            store(row, j, spread(float(j)))
        lowest = spread(0.0)
        if i < lengths[text]:
            code, corner, left = float(codes[starts[text] + i]), load(row, 0), spread(i + 1.0)
            store(row, 0, left)
            lowest = left
            for j in range(len(tile)):
                above = load(row, j + 1)
                swapped = where(load(tile, j) == code, corner, corner + substitution)
                corner, left = above, least(least(swapped, above + 1.0), left + 1.0)
                store(row, j + 1, left)
                lowest = least(lowest, left)
        i, work = i + 1, work + len(tile) + 4
        is_hopeless = not any_lane(lowest <= limit)
        if i >= lengths[text] or is_hopeless:
            for lane in range(len(sizes)):
                out[text, lane] = np.inf if is_hopeless else row[sizes[lane], lane]
            text, i = text + 1, 0
    progress[0], progress[1] = text, i
    return text == len(starts)


@jit(needed="rarely")
def edit_short(
    strings: PackedStrings,
    order: Ints,
    texts: PackedStrings,
    scratch: tuple[UInt64s2D, UInt64s2D, UInt64s2D, Floats2D, Floats2D],
    out: Floats2D,
    progress: Ints,
) -> bool:
    """Distances with substitutions at cost 1, for strings of at most SHORT places: two share each word.

    The place above each string stays clear, and takes the carry that would reach the other.
    """
    codes, starts, lengths = texts
    matches, masks, _, totals, _ = scratch
    first, text, work = progress[0], progress[1], 0
    while first < len(order) and work < STEPS_PER_CALL:
        members, count = order[first : first + 2 * LANES], min(len(totals) // 2, len(starts) - text)
        store(masks, 0, spread(0))
        _flip(strings, members, matches, masks)
        mask, one = load(masks, 0), spread(1 | 1 << _HALF)
        for i in range(count):
            rises, falls, length = mask, spread(0), lengths[text + i]
            for at in range(starts[text + i], starts[text + i] + length):
                level = load(matches, codes[np.uint64(at)])
                level = (((level & rises) + rises) ^ rises) | level | falls
                gains, losses = ((falls | ~(level | rises)) << 1) | one, (level & rises) << 1
                rises, falls = (losses | ~(level | gains)) & mask, gains & level & mask
            # With the falls inverted, one count gives rises - falls + 32.
            low = count_ones((rises & _LOW_HALF) | (~falls << _HALF))
            high = count_ones((rises >> _HALF) | (~falls >> _HALF << _HALF))
            store(totals, 2 * i, length + _difference(low, spread(_HALF)))
            store(totals, 2 * i + 1, length + _difference(high, spread(_HALF)))
            work += length + 4
        _flip(strings, members, matches, masks)
        for place, member in enumerate(members):
            answers, half, lane = out[member, text:], place // LANES, place % LANES
            for i in range(count):
                answers[i] = totals[np.uint64(2 * i + half), np.uint64(lane)]
        text += count
        if text == len(starts):
            first, text = first + 2 * LANES, 0
    progress[0], progress[1] = first, text
    return first >= len(order)


@jit(inner=True)
def _flip(strings: tuple[ndarray, ...], members: ndarray, matches: ndarray, masks: ndarray) -> None:
    """Set the places of each character, or clear them again. The second eight take the upper halves."""
    codes, starts, lengths = strings
    for place, member in enumerate(members):
        for i in range(lengths[member]):
            bit = np.uint64(1) << np.uint64(place // LANES * _HALF + i)
            matches[codes[starts[member] + i], place % LANES] ^= bit
            masks[0, place % LANES] ^= bit
