"""Compiled choice of a node's split among all columns. Ties go to the widest margin, then to the first."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from nearkin._runtime import jit
from nearkin.trees._category_loops import CategoryGroups, split_categories
from nearkin.trees._random_loops import random_uniform
from nearkin.trees._ranking_loops import Bins, missing_bin
from nearkin.trees._score_loops import NodeSummary, NodeSums
from nearkin.trees._threshold_loops import first_of_bin, scan_squares, scan_thresholds

# The fields of a candidate: its entries, its last bin on the left, and where missing values go.
START, STOP, CUT, MISSING_LEFT = range(4)
# The fields of its scores.
GAIN, PENALISED_GAIN, SPLIT_ENTROPY, DRAWN = range(4)


class GrowthSettings(NamedTuple):
    """The split criterion and the stopping criteria, resolved for one training set."""

    criterion: int
    # The classes of all outputs together; 0 for regression.
    classes: int
    uses_gain_ratio: bool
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
def _list_candidates(
    entries: ndarray, rows: int, bins: Bins, wanted: int, width: int, seed: int, candidates: ndarray
) -> int:
    """The columns that vary in the node, among `wanted` drawn from `width`; one at least."""
    count = start = 0
    while start < len(entries):
        next_column = bins.start[bins.column[entries[start] >> 32] + 1]
        stop = first_of_bin(entries, start, min(start + rows, len(entries)), next_column)
        candidates[count, START], candidates[count, STOP] = start, stop
        count += stop - start < rows or entries[start] >> 32 != entries[stop - 1] >> 32
        start = stop
    kept = 0
    if wanted >= width or count == 0:
        return count
    for attempt in range(count + 1):
        if attempt < count:
            i, is_drawn = attempt, random_uniform(seed, -2 - 2 * attempt) * (width - attempt) < wanted - kept
        else:
            i, is_drawn = int(random_uniform(seed, -2 - 2 * attempt) * count), kept == 0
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
def _margin(entries: ndarray, candidate: ndarray, rows: int, bins: Bins) -> float:
    """The distance between the values on either side of a threshold, as a share of the column's range."""
    span, cut = entries[candidate[START] : candidate[STOP]], candidate[CUT]
    column = bins.column[span[0] >> 32]
    if bins.is_category[column]:
        return 1.0
    first, missing = bins.start[column], missing_bin(bins, column)
    above = first_of_bin(span, np.int64(0), len(span), cut + 1)
    low, high = span[above - 1] >> 32 if above else -1, span[above] >> 32 if above < len(span) else missing
    if len(span) < rows:
        common = bins.common[column]
        low, high = (max(low, common), high) if common <= cut else (low, min(high, common))
    if low < 0 or high == missing:
        return 0.0
    value = bins.value
    return (value[high] / 2 - value[low] / 2) / (value[missing - 1] / 2 - value[first] / 2)


@jit(inner=True)
def _best_ratio(scores: ndarray, count: int, tolerance: float) -> int:
    """The highest gain ratio among the columns of at least average gain (Quinlan 1993)."""
    total, useful = 0.0, 0
    for i in range(count):
        if scores[i, PENALISED_GAIN] > tolerance:
            total, useful = total + scores[i, PENALISED_GAIN], useful + 1
    winner, best = -1, 0.0
    for i in range(count if useful else 0):
        gain = scores[i, PENALISED_GAIN]
        if gain > tolerance and gain >= total / useful - tolerance:
            ratio = gain / scores[i, SPLIT_ENTROPY]
            if ratio > best * (1 + 1e-9):
                winner, best = i, ratio
    return winner


@jit(inner=True)
def choose_split(
    entries: ndarray,
    node: NodeSummary,
    sums: NodeSums,
    groups: CategoryGroups | None,
    bins: Bins,
    settings: GrowthSettings,
    seed: int,
    candidates: ndarray,
    scores: ndarray,
) -> int:
    """The number of the best candidate, or -1. For categories, `groups` is left holding its branches."""
    count = _list_candidates(entries, node.rows, bins, settings.max_columns, settings.width, seed, candidates)
    free_slots = node.slots - node.outputs if settings.classes else node.slots
    numeric = node
    if settings.uses_gain_ratio:
        least = max(node.min_weight, min(25.0, 0.1 * node.weight * node.outputs / settings.classes))
        numeric = NodeSummary(*node[:-1], least)
    winner, best, widest = -1, -np.inf, -1.0
    for i in range(count):
        span = entries[candidates[i, START] : candidates[i, STOP]]
        column = bins.column[span[0] >> 32]
        entropy, choices, cut, missing_left = 0.0, 1.0, -1, False
        if groups is not None and bins.is_category[column]:
            gain, entropy, found = split_categories(
                span, missing_bin(bins, column), node, sums, groups, settings.is_multiway, free_slots
            )
            choices = 1.0 if settings.is_multiway else max(1.0, found - 1.0)
        else:
            known, has_common = len(span), len(span) < node.rows
            if span[-1] >> 32 == missing_bin(bins, column):
                known = first_of_bin(span, np.int64(0), known, missing_bin(bins, column))
            below = first_of_bin(span, np.int64(0), known, bins.common[column]) if has_common else known
            if node.is_fast and known == len(span):
                gain, cut = scan_squares(span, below, node, sums, best - 2 * node.tolerance)
                gain = gain if cut >= 0 else -np.inf
            else:
                only, scores[i, DRAWN] = -1, np.nan
                if settings.is_random and known:
                    common = bins.common[column] if has_common else -1
                    chance = random_uniform(seed, -3 - 2 * i)
                    scores[i, DRAWN], only = _draw_threshold(span[:known], bins.value, common, chance)
                    is_low = not has_common or scores[i, DRAWN] < bins.value[common]
                    only = only if is_low else only + 1
                gain, entropy, cut, missing_left = scan_thresholds(span, below, known, numeric, sums, only)
                if settings.uses_gain_ratio:
                    choices = max(1.0, _count_bins(span[:known]) + has_common - 1.0)
        candidates[i, CUT], candidates[i, MISSING_LEFT], scores[i, GAIN] = cut, missing_left, gain
        if settings.uses_gain_ratio:
            # Naming one of many thresholds costs bits, which the gain must repay (Quinlan 1996).
            scores[i, PENALISED_GAIN], scores[i, SPLIT_ENTROPY] = gain - np.log2(choices), entropy
        elif gain > best + node.tolerance:
            winner, best, widest = i, gain, -1.0
        elif gain > best - node.tolerance:
            if widest < 0:
                widest = _margin(entries, candidates[winner], node.rows, bins)
            margin = _margin(entries, candidates[i], node.rows, bins)
            if margin > widest * (1 + 1e-6):
                winner, widest = i, margin
    if settings.uses_gain_ratio:
        winner = _best_ratio(scores, count, node.tolerance)
    if winner < 0 or scores[winner, GAIN] + node.tolerance < settings.min_gain:
        return -1
    span = entries[candidates[winner, START] : candidates[winner, STOP]]
    column = bins.column[span[0] >> 32]
    if groups is not None and bins.is_category[column]:
        split_categories(
            span, missing_bin(bins, column), node, sums, groups, settings.is_multiway, free_slots
        )
    return winner
