"""Boosted trees as an expression, with thresholds on numbers in place of ranges of bins."""

from collections.abc import Sequence

import numpy as np

from nearkin.boosting._categories import CategoryBins
from nearkin.boosting._ensemble import Ensemble
from nearkin.boosting._grow_loops import FEATURE, LOW, SPAN
from nearkin.symbolic import BinaryTrees, Expression, add_trees, join, lookup

# The thresholds between the bins of a feature of categories, whose value is its bin.
_BETWEEN_BINS = np.append(np.arange(1.5, 255), np.inf)


def symbolic_scores(ensemble: Ensemble, cells: Expression, sizes: Sequence[int]) -> Expression:
    """`sizes` has the number of categories of each column."""
    trees, numbers = ensemble.trees, ensemble.features.numbers
    features = join(
        [*(_bins(each, cells, sizes) for each in ensemble.features.categories), cells[numbers.columns]]
    )
    others = features.width - len(numbers)
    edges = np.append(numbers.thresholds, _BETWEEN_BINS)
    starts = np.append(np.full(others, len(numbers.thresholds)), numbers.starts[:-1])
    last_bins = np.append(np.full(others, 255), np.diff(numbers.starts))

    feature, low, span = trees.splits[trees.is_split][:, [FEATURE, LOW, SPAN]].T.astype(np.int64)
    first_moves, gap_moves = (1 - low) % 256 > span, -low % 256 > span
    # The bins at which a row's side changes, and the thresholds below them.
    changes = np.column_stack([low, (low + span + 1) % 256])
    is_inside = (changes >= 2) & (changes <= last_bins[feature, None]) & (span < 255)[:, None]
    bounds = np.sort(
        np.where(is_inside, edges.take(starts[feature, None] + changes - 2, mode="clip"), np.inf)
    )
    thresholds, gap_goes_right = bounds[:, 0].copy(), gap_moves != first_moves

    ranges: dict[tuple[int, float, float, bool], int] = {}
    for split in np.flatnonzero(is_inside.all(axis=1)).tolist():
        key = int(feature[split]), bounds[split, 0], bounds[split, 1], bool(gap_goes_right[split])
        feature[split], thresholds[split] = features.width + ranges.setdefault(key, len(ranges)), 0.5
    indicators = [_is_within(features[key[0]], *key[1:]).as_number() for key in ranges]

    links, places = trees.children(), trees.is_split.cumsum() - 1
    links = np.where(links < 0, links, places[links.clip(min=0)])
    children = links[trees.is_split]
    children[first_moves] = children[first_moves, ::-1]
    roots, outputs = links[trees.starts[:-1], 0], np.arange(len(trees)) % len(ensemble.base)
    binary = BinaryTrees(roots, outputs, feature, thresholds, gap_goes_right, children, trees.values)
    return add_trees(join([features, *indicators]), binary, ensemble.base)


def _is_within(value: Expression, above: float, highest: float, or_gap: bool) -> Expression:
    is_within = (value > above) & (value <= highest)
    return is_within | value.is_gap() if or_gap else is_within


def _bins(own: CategoryBins, cells: Expression, sizes: Sequence[int]) -> Expression:
    """Bin 0 is tested like that of a missing number."""
    bins = np.where(own.bins == 0, np.nan, own.bins).T
    if len(own.columns) == 1:
        return lookup(cells[own.columns[0]], bins, own.keys - 1)
    first, second = (cells[column].filled(-1) + 1 for column in own.columns)
    factor = sizes[own.columns[1]] + 2
    return lookup(first * factor + second, bins, (own.keys >> 32) * factor + (own.keys & 0xFFFF_FFFF))
