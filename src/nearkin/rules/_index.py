"""The training rows as the search for rules reads them: indexed by bin, with equal rows merged."""

from dataclasses import dataclass

import numpy as np

from nearkin._runtime import cached_property
from nearkin.data import Kind, Table
from nearkin.rules._index_loops import BinIndex, fill_index, hash_rows, list_occupied
from nearkin.trees import (
    ABOVE,
    AMONG,
    AT_MOST,
    MISSING,
    PRESENT,
    Bins,
    Condition,
    rank_columns,
    thresholds_between,
)

# A condition while learning: the first bin that passes, and one past the last.
Span = tuple[int, int]
# A column with more values is searched in groups of neighbouring ones, so that the counts stay in the cache.
MAX_GROUPS = 2048


@dataclass(frozen=True)
class IndexedRows:
    """Distinct rows, by class and then in an order that only their content and the salt decide.

    So neither the order of the given rows matters, nor whether a row came twice or with twice the weight.
    """

    # Only bins that hold rows, so a column's last bin is for missing values only if its value is infinity.
    bins: Bins
    # It lists rows by bin, but each row's groups in place of its bins.
    index: BinIndex
    groups: Bins
    # Each group's first bin, and one past the last group's.
    group_starts: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    # The schema's position of each of the bins' columns.
    positions: np.ndarray

    @cached_property
    def possible_conditions(self) -> int:
        """One for each category and two for each number."""
        return int((self.bins.start[1:] - self.bins.start[:-1]) @ (2 - self.bins.is_category))


def index_rows(table: Table, labels: np.ndarray, weights: np.ndarray, salt: int) -> IndexedRows:
    bins, columns, run_starts, rows = _occupied_bins(table)
    is_first = _first_in_group(bins, run_starts)

    keys = np.zeros(len(table), np.uint64)
    hash_rows(bins, run_starts, rows, np.uint64(salt), keys)
    order = np.lexsort((keys, labels))
    keys, labels = keys[order], labels[order]
    firsts = np.concatenate([[True], (keys[1:] != keys[:-1]) | (labels[1:] != labels[:-1])]).nonzero()[0]
    places = np.full(len(table), -1, np.int32)
    places[order[firsts]] = np.arange(len(firsts))

    size = run_starts[-1] - (run_starts[bins.common + 1] - run_starts[bins.common]).sum()
    index = BinIndex(
        np.zeros(len(firsts) + 1, np.int64),
        np.empty(size, np.uint32),
        np.empty_like(run_starts),
        np.empty(size, np.uint32),
    )
    fill_index(bins, run_starts, rows, places, index)
    groups, group_starts = bins, is_first.nonzero()[0]
    if not is_first.all():
        numbers, lowest = np.cumsum(is_first, dtype=np.uint32) - np.uint32(1), group_starts[:-1]
        start, common = numbers[bins.start].astype(np.int64), numbers[bins.common].astype(np.int64)
        groups = Bins(bins.value[lowest], bins.column[lowest], start, common, bins.is_category)
        index = index._replace(row_bins=numbers[index.row_bins[: index.row_starts[-1]]])
    merged_weights = np.add.reduceat(weights[order], firsts)
    return IndexedRows(bins, index, groups, group_starts, labels[firsts], merged_weights, table.flat[columns])


def _occupied_bins(table: Table) -> tuple[Bins, np.ndarray, np.ndarray, np.ndarray]:
    """The bins that hold rows; the table's columns that they cover; where each bin starts; and their rows.

    The hash of a row and the description length count bins, so the ranking's empty ones must not remain.
    """
    ranked = rank_columns(table, omit_common=False)
    most, width = len(ranked.bins.value), len(table.flat)
    values, run_starts = np.empty(most), np.empty(most + 1, np.int64)
    rows = np.empty(len(ranked.entries), np.int32)
    starts, common = np.empty(width + 1, np.int64), np.empty(width, np.int64)
    count = list_occupied(ranked.bins, ranked.entries, len(table), (values, run_starts, rows, starts, common))
    columns = (starts[1:] != starts[:-1]).nonzero()[0]
    starts = np.concatenate([starts[columns], [count]])
    owners = np.arange(len(columns), dtype=np.uint32).repeat(starts[1:] - starts[:-1])
    bins = Bins(values[:count], owners, starts, common[columns], table.is_category[columns])
    return bins, columns, run_starts[: count + 1], rows


def _first_in_group(bins: Bins, run_starts: np.ndarray) -> np.ndarray:
    """For each bin, and one past the last, whether a group starts with it.

    A common bin must be alone in its group. Which bin is largest depends on how the rows were given, and the
    groups must not. So only the lowest value, zero and missing values are alone, and one of them is common.
    """
    is_first = np.ones(len(bins.value) + 1, dtype=bool)
    if len(bins.value) <= MAX_GROUPS:
        return is_first
    for column in np.flatnonzero((np.diff(bins.start) > MAX_GROUPS) & ~bins.is_category):
        first, end = bins.start[column : column + 2]
        values = bins.value[first:end]
        alone = first + np.append(0, np.flatnonzero((values == 0) | np.isinf(values)))
        is_first[first:end] = False
        is_first[first : end : -(-len(values) // MAX_GROUPS)] = is_first[alone] = is_first[alone + 1] = True
        if bins.common[column] not in alone:
            bins.common[column] = alone[np.argmax(run_starts[alone + 1] - run_starts[alone])]
    return is_first


def as_conditions(spans: list[Span], indexed: IndexedRows, table: Table) -> list[Condition]:
    """The tests that pass the same training rows as the spans."""
    bins, schema = indexed.bins, table.schema
    tests, cuts = [], []
    for low, high in spans:
        column = bins.column[low]
        first, end = bins.start[column], bins.start[column + 1]
        if np.isinf(bins.value[low]):
            operator = MISSING
        elif (low, high) == (first, end - 1) and np.isinf(bins.value[high]):
            operator = PRESENT
        else:
            operator = AMONG if bins.is_category[column] else AT_MOST if low == first else ABOVE
        tests.append((int(indexed.positions[column]), operator, bins.value[low]))
        if operator in (AT_MOST, ABOVE):
            cuts.append((high if operator == AT_MOST else low, schema.kind(tests[-1][0]) is Kind.DATE))
    above, is_date = np.array(cuts, dtype=np.int64).reshape(-1, 2).T
    thresholds = iter(thresholds_between(bins.value[above - 1], bins.value[above], is_date == 1).tolist())
    return [
        Condition(schema, position, operator, codes=frozenset([int(value)]))
        if operator == AMONG
        else Condition(schema, position, operator, next(thresholds) if operator in (AT_MOST, ABOVE) else 0.0)
        for position, operator, value in tests
    ]
