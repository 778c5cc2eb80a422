"""The general boundary G, by candidate elimination (Mitchell 1982).

G starts as the hypothesis that accepts everything. Each negative replaces the members that accept it by their
least specialisations that still enclose S, less those that another member encloses. Taking S as final from
the start gives the same G as taking the rows in their order, through smaller sets.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from nearkin._runtime import NearkinError, checkpoint, setting
from nearkin.concepts._boxes import LARGEST, free_box, meets
from nearkin.concepts._loops import mark_enclosed

MOST_CELLS = 20_000_000
_FEWEST_ALLOWED = 100
_COMPARISONS_A_CALL = 50_000_000


class TooManyHypotheses(NearkinError):
    """G is past its limit."""


def general_boundary(
    specific: np.ndarray | None,
    negatives: Iterable[np.ndarray],
    category_counts: Sequence[int | None],
    most: int,
    width: int,
) -> np.ndarray:
    """The boxes of G. `category_counts` has None for a column of numbers. Give near negatives first.

    `width` also counts the columns in which all rows have zeros, and that the boxes leave out.
    """
    listed = len(category_counts)
    members = free_box(listed)[None]
    for negative in negatives:
        checkpoint()
        if specific is None and listed < width:
            raise TooManyHypotheses(
                f"without a positive row, the general boundary spans all {width:,} columns; add one"
            )
        met = meets(members, negative)
        misses = listed - met.sum(axis=1)
        if misses.all():
            continue
        wrong, groups = members[misses == 0], [members[misses > 0]]
        # Only a member that rejects the negative in that column alone can enclose a specialisation.
        enclosers, encloser_columns = members[misses == 1], met[misses == 1].argmin(axis=1)
        size = len(groups[0])
        for column, low, high in _exclusions(specific, negative, category_counts):
            narrowed = wrong.copy()
            narrowed[:, 0, column] = np.maximum(wrong[:, 0, column], low)
            narrowed[:, 1, column] = np.minimum(wrong[:, 1, column], high)
            narrowed = narrowed[narrowed[:, 0, column] <= narrowed[:, 1, column]]
            groups.append(_outermost(narrowed, enclosers[encloser_columns == column]))
            size += len(groups[-1])
            _check_size(size, listed, width, most)
        members = np.concatenate(groups)
    return members


def _exclusions(
    specific: np.ndarray | None, negative: np.ndarray, category_counts: Sequence[int | None]
) -> Iterator[tuple[int, float, float]]:
    """The weakest conditions, as (column, low, high), that reject the negative and keep all of S."""
    columns = (
        range(len(negative)) if specific is None else np.flatnonzero(~meets(specific, negative)).tolist()
    )
    for column in columns:
        value, count = float(negative[column]), category_counts[column]
        spans: list[tuple[float, float]]
        if count is not None:
            codes = range(count) if specific is None else [specific[0, column]]
            spans = [(code, code) for code in codes if code != value]
        elif math.isnan(value):
            spans = [(-LARGEST, LARGEST)]
        else:
            spans = [(-LARGEST, math.nextafter(value, -math.inf)), (math.nextafter(value, math.inf), LARGEST)]
        for low, high in spans:
            if specific is None or low <= specific[0, column] <= high:
                yield column, low, high


def _outermost(boxes: np.ndarray, enclosers: np.ndarray) -> np.ndarray:
    """The boxes that neither one of `enclosers` nor another of them encloses."""
    candidates, enclosed = np.concatenate([boxes, enclosers]), np.empty(len(boxes), dtype=bool)
    step = _COMPARISONS_A_CALL // (candidates.size + 1) + 1
    for start in range(0, len(boxes), step):
        checkpoint()
        mark_enclosed(candidates, start, min(start + step, len(boxes)), enclosed)
    return boxes[~enclosed]


def _check_size(size: int, listed: int, width: int, most: int) -> None:
    rest = "specific_, accepted_by and predict do not need it"
    if size > most:
        raise TooManyHypotheses(
            f"the general boundary grew past {most:,} hypotheses; use fewer columns or raise the limit, "
            f"as in {setting('max_general', 10 * most)} ({rest})"
        )
    room = max(MOST_CELLS // width, min(MOST_CELLS // listed, _FEWEST_ALLOWED))
    if size > room:
        raise TooManyHypotheses(
            f"the general boundary grew past {room:,} hypotheses, the most that "
            f"{width:,} columns allow; use fewer columns ({rest})"
        )
