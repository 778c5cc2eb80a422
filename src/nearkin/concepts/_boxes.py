"""Conjunctions as boxes.

A box is a (2, columns) array of closed lower and upper bounds. A free column runs from -inf to inf, and only
a free column accepts a missing value. The others have finite bounds: both the code of a category, or an
interval in which LARGEST stands for an open side. So one hypothesis is more general than another exactly if
its box encloses the other's.
"""

import sys

import numpy as np

LARGEST = sys.float_info.max


def free_box(columns: int) -> np.ndarray:
    return np.repeat([[-np.inf], [np.inf]], columns, axis=1)


def is_free(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 0, :] == -np.inf


def meets(boxes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Column by column, for one box and many rows or for many boxes and one row."""
    return ((boxes[..., 0, :] <= rows) & (rows <= boxes[..., 1, :])) | is_free(boxes)


def accepts(box: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.asarray(meets(box, rows).all(axis=1))


def generalised(
    box: np.ndarray | None, low: np.ndarray, high: np.ndarray, is_category: np.ndarray
) -> np.ndarray:
    """The least box around `box` and the cells from `low` to `high`; for tables, one a row."""
    if box is not None:
        low, high = np.minimum(low, box[0]), np.maximum(high, box[1])
    freed = np.isnan(low) | (is_category & (low != high))
    return np.stack([np.where(freed, -np.inf, low), np.where(freed, np.inf, high)], axis=-2)


def distance_outside(
    box: np.ndarray, rows: np.ndarray, is_category: np.ndarray, half_ranges: np.ndarray
) -> np.ndarray:
    """How far each cell lies outside the box: a share of its column's range; 1 if a category or missing."""
    # Halves, because a difference of two finite numbers can overflow.
    beyond = np.maximum(box[0] / 2 - rows / 2, rows / 2 - box[1] / 2)
    with np.errstate(over="ignore"):
        shares = beyond / np.where(half_ranges > 0, half_ranges, 1)
    is_measured = ~is_category & ~np.isnan(rows) & (half_ranges > 0)
    return np.where(meets(box, rows), 0.0, np.where(is_measured, shares, 1.0))


def halfway_box(
    specific: np.ndarray, negatives: np.ndarray, is_category: np.ndarray, half_ranges: np.ndarray
) -> np.ndarray:
    """A box around `specific` that rejects all the negatives, as `specific` must.

    A negative is kept out by every category in which it differs; failing that, by the side that it lies
    furthest beyond; failing that, by its missing values. A side lies halfway to the nearest negative that
    it keeps out.
    """
    box, fails = free_box(len(is_category)), ~meets(specific, negatives)
    differs = fails & is_category
    kept = differs.any(axis=0)
    box[:, kept] = specific[:, kept]

    others = ~differs.any(axis=1)
    negatives, fails = negatives[others], fails[others]
    reach = np.where(
        np.isnan(negatives), 0.0, distance_outside(specific, negatives, is_category, half_ranges)
    )
    # The margin keeps a tie a tie in any units.
    decides = fails & (reach >= reach.max(axis=1, keepdims=True) * (1 - 1e-9))
    bounded = decides.any(axis=0)
    for side, sign in enumerate((-1, 1)):
        edge, cells = sign * specific[side, bounded], sign * negatives[:, bounded]
        nearest = cells.min(axis=0, where=decides[:, bounded] & (cells > edge), initial=np.inf)
        middle = edge / 2 + nearest / 2
        middle = np.where((edge <= middle) & (middle < nearest), middle, edge)  # adjacent floats have none
        box[side, bounded] = sign * np.where(nearest < np.inf, middle, LARGEST)
    return box
