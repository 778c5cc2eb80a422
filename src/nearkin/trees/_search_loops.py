"""Compiled choice of a node's split among all columns. Of tied splits the widest wins, then the first."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import jit
from nearkin.trees._category_loops import Groups, split_categories
from nearkin.trees._score_loops import Node, Tally
from nearkin.trees._threshold_loops import first_of_bin, scan_squares, scan_thresholds

# The fields of a candidate: its entries, its last bin on the left, and where its gaps go.
START, STOP, CUT, GAPS_LEFT = range(4)
# The fields of its scores.
GAIN, CHARGED_GAIN, INFORMATION, DRAWN = range(4)


class Columns(NamedTuple):
    """For each bin its value and column; for each column its bin without entries and its bin of gaps."""

    value: ndarray
    column_of: ndarray
    common: ndarray
    gap: ndarray
    is_category: ndarray


class Settings(NamedTuple):
    criterion: int
    # The classes of all outputs together; 0 for regression.
    classes: int
    by_ratio: bool
    is_multiway: bool
    is_random: bool
    has_whole_weights: bool
    max_depth: int
    # How many columns a node draws, and from how many: a compact table holds only some of those.
    max_columns: int
    width: int
    min_rows_to_split: int
    min_rows: int
    min_weight: float
    min_gain: float


@jit(inner=True)
def scramble(seed: int, number: int) -> int:
    """SplitMix64. A node's random numbers follow from its path alone, so no thread can disturb them."""
    x = np.uint64(seed) + np.uint64(number + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(11)))


@jit(inner=True)
def _uniform(seed: int, number: int) -> float:
    return scramble(seed, number) / 2.0**53


@jit(inner=True)
def _list_candidates(
    entries: ndarray, rows: int, columns: Columns, wanted: int, width: int, seed: int, candidates: ndarray
) -> int:
    """The columns that vary in the node, among `wanted` drawn from `width`; one at least."""
    count = start = 0
    while start < len(entries):
        gap = columns.gap[columns.column_of[entries[start] >> 32]]
        stop = first_of_bin(entries, start, min(start + rows, len(entries)), gap + 1)
        candidates[count, START], candidates[count, STOP] = start, stop
        count += stop - start < rows or entries[start] >> 32 != entries[stop - 1] >> 32
        start = stop
    kept = 0
    if wanted >= width or count == 0:
        return count
    for turn in range(count + 1):
        if turn < count:
            i, is_drawn = turn, _uniform(seed, -2 - 2 * turn) * (width - turn) < wanted - kept
        else:
            i, is_drawn = int(_uniform(seed, -2 - 2 * turn) * count), kept == 0
        if is_drawn:
            candidates[kept, START], candidates[kept, STOP] = candidates[i, START], candidates[i, STOP]
            kept += 1
    return kept


@jit(inner=True)
def _draw_threshold(known: ndarray, values: ndarray, common: int, chance: float) -> tuple[float, int]:
    """A value between the node's lowest and highest, and the first entry above it."""
    lowest, highest = known[0] >> 32, known[-1] >> 32
    if common >= 0:
        lowest, highest = min(lowest, common), max(highest, common)
    drawn = values[lowest] * (1 - chance) + values[highest] * chance
    drawn = drawn if values[lowest] <= drawn < values[highest] else values[lowest]
    above = 0
    while above < len(known) and values[known[above] >> 32] <= drawn:
        above += 1
    return drawn, above


@jit(inner=True)
def _count_bins(entries: ndarray) -> int:
    count, previous = 0, -1
    for entry in entries:
        count, previous = count + (entry >> 32 != previous), entry >> 32
    return count


@jit(inner=True)
def _width(entries: ndarray, candidate: ndarray, rows: int, columns: Columns) -> float:
    """The empty stretch around a threshold, as a share of its column's range; 1 for categories."""
    span, cut = entries[candidate[START] : candidate[STOP]], candidate[CUT]
    column = columns.column_of[span[0] >> 32]
    if columns.is_category[column]:
        return 1.0
    first, gap = columns.gap[column - 1] + 1 if column else 0, columns.gap[column]
    above = first_of_bin(span, np.int64(0), len(span), cut + 1)
    low, high = span[above - 1] >> 32 if above else -1, span[above] >> 32 if above < len(span) else gap
    if len(span) < rows:
        common = columns.common[column]
        low, high = (max(low, common), high) if common <= cut else (low, min(high, common))
    if low < 0 or high == gap:
        return 0.0
    return (columns.value[high] / 2 - columns.value[low] / 2) / (
        columns.value[gap - 1] / 2 - columns.value[first] / 2
    )


@jit(inner=True)
def _best_ratio(scores: ndarray, count: int, tolerance: float) -> int:
    """The highest gain ratio among the columns of at least average gain (Quinlan 1993)."""
    total, useful = 0.0, 0
    for i in range(count):
        if scores[i, CHARGED_GAIN] > tolerance:
            total, useful = total + scores[i, CHARGED_GAIN], useful + 1
    winner, best = -1, 0.0
    for i in range(count if useful else 0):
        gain = scores[i, CHARGED_GAIN]
        if gain > tolerance and gain >= total / useful - tolerance:
            ratio = gain / scores[i, INFORMATION]
            if ratio > best * (1 + 1e-9):
                winner, best = i, ratio
    return winner


@jit(inner=True)
def choose_split(
    entries: ndarray,
    node: Node,
    tally: Tally,
    groups: Groups | None,
    columns: Columns,
    settings: Settings,
    is_quick: bool,
    seed: int,
    candidates: ndarray,
    scores: ndarray,
) -> int:
    """The number of the best candidate, or -1. For categories, `groups` is left holding its branches."""
    count = _list_candidates(
        entries, node.rows, columns, settings.max_columns, settings.width, seed, candidates
    )
    free_slots = node.slots - node.outputs if settings.classes else node.slots
    numeric = node
    if settings.by_ratio:
        least = max(node.min_weight, min(25.0, 0.1 * node.weight * node.outputs / settings.classes))
        numeric = Node(*node[:-1], least)
    winner, best, widest = -1, -np.inf, -1.0
    for i in range(count):
        span = entries[candidates[i, START] : candidates[i, STOP]]
        column = columns.column_of[span[0] >> 32]
        information, choices, cut, gaps_left = 0.0, 1.0, -1, False
        if groups is not None and columns.is_category[column]:
            gain, information, found = split_categories(
                span, columns.gap[column], node, tally, groups, settings.is_multiway, free_slots
            )
            choices = 1.0 if settings.is_multiway else max(1.0, found - 1.0)
        else:
            known, has_common = len(span), len(span) < node.rows
            if span[-1] >> 32 == columns.gap[column]:
                known = first_of_bin(span, np.int64(0), known, columns.gap[column])
            below = first_of_bin(span, np.int64(0), known, columns.common[column]) if has_common else known
            if is_quick and known == len(span):
                gain, cut = scan_squares(span, below, node, tally, best - 2 * node.tolerance)
                gain = gain if cut >= 0 else -np.inf
            else:
                only, scores[i, DRAWN] = -1, np.nan
                if settings.is_random and known:
                    common, chance = columns.common[column] if has_common else -1, _uniform(seed, -3 - 2 * i)
                    scores[i, DRAWN], only = _draw_threshold(span[:known], columns.value, common, chance)
                    is_low = not has_common or scores[i, DRAWN] < columns.value[common]
                    only = only if is_low else only + 1
                gain, information, cut, gaps_left = scan_thresholds(span, below, known, numeric, tally, only)
                if settings.by_ratio:
                    choices = max(1.0, _count_bins(span[:known]) + has_common - 1.0)
        candidates[i, CUT], candidates[i, GAPS_LEFT], scores[i, GAIN] = cut, gaps_left, gain
        if settings.by_ratio:
            # Naming one of many thresholds costs bits, which the gain must repay (Quinlan 1996).
            scores[i, CHARGED_GAIN], scores[i, INFORMATION] = gain - np.log2(choices), information
        elif gain > best + node.tolerance:
            winner, best, widest = i, gain, -1.0
        elif gain > best - node.tolerance:
            if widest < 0:
                widest = _width(entries, candidates[winner], node.rows, columns)
            width = _width(entries, candidates[i], node.rows, columns)
            if width > widest * (1 + 1e-6):
                winner, widest = i, width
    if settings.by_ratio:
        winner = _best_ratio(scores, count, node.tolerance)
    if winner < 0 or scores[winner, GAIN] + node.tolerance < settings.min_gain:
        return -1
    span = entries[candidates[winner, START] : candidates[winner, STOP]]
    column = columns.column_of[span[0] >> 32]
    if groups is not None and columns.is_category[column]:
        split_categories(span, columns.gap[column], node, tally, groups, settings.is_multiway, free_slots)
    return winner
