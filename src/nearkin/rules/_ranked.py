"""The training rows, ranked once, with equal rows merged."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.data import Kind, Table
from nearkin.rules._bin_loops import UNSTORED, Bins, Index, fill_index, find_runs, hash_rows
from nearkin.trees import ABOVE, AMONG, AT_MOST, MISSING, PRESENT, Condition, thresholds_between

# A condition while learning: the first bin that passes, and one past the last.
Span = tuple[int, int]
# A column with more values is searched in groups of neighbouring ones, so that the counts stay in the cache.
MOST_GROUPS = 2048


@dataclass(frozen=True)
class RankedRows:
    """Distinct rows, by class and then in an order that only their content and the salt decide.

    So neither the order of the given rows matters, nor whether a row came twice or with twice the weight.
    """

    bins: Bins
    # It lists rows by bin, but each row's groups in place of its bins.
    index: Index
    groups: Bins
    # Each group's first bin, and one past the last group's.
    group_starts: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    # The schema's position of each of the bins' columns.
    positions: np.ndarray

    @property
    def possible_conditions(self) -> int:
        """One for each category and two for each number."""
        return int(np.diff(self.bins.starts) @ (2 - self.bins.is_category))


def rank_rows(table: Table, labels: np.ndarray, weights: np.ndarray, salt: int) -> RankedRows:
    sort = _sorted_sparse if table.is_sparse else _sorted_dense
    columns, column_starts, values, rows = sort(table.values)
    run_starts = np.empty(len(values) + 1, np.int64)
    starts, usual = np.empty(len(columns) + 1, np.int64), np.empty(len(columns), np.int64)
    count = find_runs(values, rows, column_starts, run_starts, starts, usual)
    owners = np.repeat(np.arange(len(columns), dtype=np.uint32), np.diff(starts))
    bins = Bins(values[run_starts[:count]], owners, starts, usual, table.is_category[columns])
    opens = _opens_group(bins, run_starts)

    keys = np.zeros(len(table), np.uint64)
    hash_rows(bins, run_starts, rows, np.uint64(salt), keys)
    order = np.lexsort((keys, labels))
    keys, labels = keys[order], labels[order]
    firsts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]) | (labels[1:] != labels[:-1])))
    places = np.full(len(table), -1, np.int32)
    places[order[firsts]] = np.arange(len(firsts))

    size = len(values) - int((run_starts[usual + 1] - run_starts[usual]).sum())
    index = Index(
        np.zeros(len(firsts) + 1, np.int64),
        np.empty(size, np.uint32),
        np.empty(count + 1, np.int64),
        np.empty(size, np.uint32),
    )
    fill_index(bins, run_starts, rows, places, index)
    groups, group_starts = bins, np.flatnonzero(opens)
    if not opens.all():
        numbers, leaders = np.cumsum(opens, dtype=np.uint32) - np.uint32(1), group_starts[:-1]
        first_groups, usual_groups = numbers[starts].astype(np.int64), numbers[usual].astype(np.int64)
        groups = Bins(bins.values[leaders], owners[leaders], first_groups, usual_groups, bins.is_category)
        index = index._replace(row_bins=numbers[index.row_bins[: index.row_starts[-1]]])
    merged_weights = np.add.reduceat(weights[order], firsts)
    return RankedRows(bins, index, groups, group_starts, labels[firsts], merged_weights, table.flat[columns])


def _opens_group(bins: Bins, run_starts: np.ndarray) -> np.ndarray:
    """For each bin, and one past the last, whether a group starts with it.

    A usual bin must be alone in its group. Which bin is commonest depends on how the rows were given, and
    the groups must not. So only the lowest value, zero and gaps are alone, and one of them becomes usual.
    """
    opens = np.ones(len(bins.values) + 1, dtype=bool)
    for column in np.flatnonzero((np.diff(bins.starts) > MOST_GROUPS) & ~bins.is_category):
        first, end = bins.starts[column : column + 2]
        values = bins.values[first:end]
        alone = first + np.append(0, np.flatnonzero((values == 0) | np.isnan(values)))
        opens[first:end] = False
        opens[first : end : -(-len(values) // MOST_GROUPS)] = opens[alone] = opens[alone + 1] = True
        if bins.usual[column] not in alone:
            bins.usual[column] = alone[np.argmax(run_starts[alone + 1] - run_starts[alone])]
    return opens


def _sorted_dense(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The columns that are not all zeros, where each starts, and their values and rows in order of value."""
    columns = np.flatnonzero((matrix != 0).any(axis=0))
    values, rows = np.empty((len(columns), len(matrix))), np.empty((len(columns), len(matrix)), np.int32)
    for place, column in enumerate(columns):
        checkpoint()
        cells = np.ascontiguousarray(matrix[:, column])
        order = cells.argsort()
        values[place], rows[place] = cells[order], order
    return columns, np.arange(len(columns) + 1) * len(matrix), values.ravel(), rows.ravel()


def _sorted_sparse(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    cells = matrix.tocoo()
    stored = cells.data != 0
    columns, owners, counts = np.unique(cells.col[stored], return_inverse=True, return_counts=True)
    has_zeros = counts < matrix.shape[0]
    zeros = np.flatnonzero(has_zeros)
    values = np.append(cells.data[stored], np.zeros(len(zeros)))
    rows = np.append(cells.row[stored], np.full(len(zeros), UNSTORED)).astype(np.int32)
    order = np.lexsort((values, np.append(owners, zeros)))
    return columns, np.append(0, np.cumsum(counts + has_zeros)), values[order], rows[order]


def as_conditions(spans: list[Span], ranked: RankedRows, table: Table) -> list[Condition]:
    """The tests that pass the same training rows as the spans."""
    bins, schema = ranked.bins, table.schema
    tests, cuts = [], []
    for low, high in spans:
        column = bins.columns[low]
        first, end = bins.starts[column], bins.starts[column + 1]
        if np.isnan(bins.values[low]):
            operator = MISSING
        elif (low, high) == (first, end - 1) and np.isnan(bins.values[high]):
            operator = PRESENT
        else:
            operator = AMONG if bins.is_category[column] else AT_MOST if low == first else ABOVE
        tests.append((int(ranked.positions[column]), operator, bins.values[low]))
        if operator in (AT_MOST, ABOVE):
            cuts.append((high if operator == AT_MOST else low, schema.kind(tests[-1][0]) is Kind.DATE))
    above, is_date = np.array(cuts, dtype=np.int64).reshape(-1, 2).T
    thresholds = iter(thresholds_between(bins.values[above - 1], bins.values[above], is_date == 1).tolist())
    return [
        Condition(schema, position, operator, codes=frozenset([int(value)]))
        if operator == AMONG
        else Condition(schema, position, operator, next(thresholds) if operator in (AT_MOST, ABOVE) else 0.0)
        for position, operator, value in tests
    ]
