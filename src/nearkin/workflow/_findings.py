"""What in a table is likely to mislead a learner, or its score."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nearkin._runtime import counted, listing, option, quoted, row_label, worded
from nearkin.data import Kind, Scaling, Table, dominant_column
from nearkin.distances import Mixed

_LEAK_STRENGTH, _FEWEST_ROWS_TO_TELL, _MOST_COLUMNS_TESTED = 0.98, 20, 1000
_RARE_ROWS = 10
_NEAREST_TO_TYPICAL, _MANY_COLUMNS, _SAMPLED_ROWS = 0.75, 15, 500
_MOST_OF_A_KIND = 5


@dataclass(frozen=True)
class Finding:
    """One warning of a `Description`.

    Attributes
    ----------
    kind : str
        "swamping" (one column dominates distances), "identifier", "giveaway" (a column leaks the target),
        "conflict" (equal rows with different labels), "rare" (a rare class) or "contrast" (all rows are about
        equally far apart).
    message : str
        What was found.
    mend : str
        What to do about it.
    """

    kind: str
    message: str
    mend: str


def findings(table: Table, rows: np.ndarray, target: np.ndarray | None, are_classes: bool) -> list[Finding]:
    """`target` has a value for each of the `rows`."""
    found = [*islice(_identifiers(table), _MOST_OF_A_KIND), *_dominant_column(table)]
    if target is not None and len(target):
        labels, codes = np.unique(target, return_inverse=True)
        labelled = table if len(rows) == len(table) else table.take(rows)
        found += islice(
            _target_leaks(labelled, codes if are_classes else target, are_classes), _MOST_OF_A_KIND
        )
        if are_classes:
            found += [*_conflicts(labelled, rows, codes), *_rare_classes(labels, codes)]
    return [*found, *_concentrated_distances(table)]


def _drop(name: str) -> str:
    return worded(command=f"give {option('ignore', name)}", python="drop it")


def _columns(table: Table) -> Iterator[tuple[int, np.ndarray]]:
    values = table.values[:, :_MOST_COLUMNS_TESTED]
    values = values.tocsc() if table.is_sparse else values
    for column in range(values.shape[1]):
        yield column, values[:, [column]].toarray()[:, 0] if table.is_sparse else values[:, column]


def _identifiers(table: Table) -> Iterator[Finding]:
    for position in table.items:
        if table.schema.kind(position) is Kind.IDENTIFIER:
            name = table.schema.name(position)
            message = f"{quoted(name)} is an identifier, so learners leave it out"
            yield Finding("identifier", message, _drop(name))
    spans = table.statistics.highest - table.statistics.lowest
    for column in np.flatnonzero((spans == len(table) - 1) & (len(table) >= _FEWEST_ROWS_TO_TELL)).tolist():
        values, name = table.select(table.flat[[column]]).dense()[:, 0], table.flat_name(column)
        if (np.diff(np.sort(values)) == 1).all():
            message = f"{quoted(name)} numbers the rows like an identifier, and learners would use it"
            yield Finding("identifier", message, f"unless it measures something, {_drop(name)}")


def _dominant_column(table: Table) -> Iterator[Finding]:
    spreads = table.statistics.deviation
    spreads = np.where(table.is_category, np.minimum(spreads, 0.5), spreads)
    if spreads.any() and (found := dominant_column((spreads / spreads.max()) ** 2)):
        column, share = found
        yield Finding(
            "swamping",
            f"{quoted(table.flat_name(column))} makes up {share:.1%} of an unscaled distance",
            "keep the scaling that the named learners have; in Python give scale='range' or scale='zscore'",
        )


def _target_leaks(table: Table, target: np.ndarray, are_classes: bool) -> Iterator[Finding]:
    """Sorted by such a column, neighbouring rows have the same target (after Chatterjee 2021)."""
    count = len(target)
    if count < _FEWEST_ROWS_TO_TELL:
        return
    if are_classes:
        sizes = np.bincount(target)
        # Each class has to begin somewhere.
        unavoidable, by_chance = len(sizes) - 1, count * (1 - (sizes / count) @ (sizes / count))
    else:
        target = target / (np.abs(target).max() or 1)
        unavoidable, by_chance = 0, 2 * count * target.var()
    if by_chance <= 3 * unavoidable:
        return
    shuffled = np.random.default_rng(0).permutation(count)  # or a file sorted by class would explain itself
    for column, values in _columns(table):
        steps = np.diff(target[shuffled[np.argsort(values[shuffled], kind="stable")]])
        changes = np.count_nonzero(steps) if are_classes else steps @ steps
        if changes - unavoidable <= (1 - _LEAK_STRENGTH) * (by_chance - unavoidable):
            name = table.flat_name(column)
            mend = f"if it is not known when the prediction is needed, {_drop(name)}"
            yield Finding("giveaway", f"{quoted(name)} alone gives the target away", mend)


def _row_keys(table: Table) -> Iterator[tuple[Hashable, ...]]:
    skipped = (Kind.IDENTIFIER, Kind.OTHER)
    items = [column for position, column in table.items.items() if table.schema.kind(position) not in skipped]
    for row in range(len(table) if items or len(table.flat) else 0):
        if table.is_sparse:
            cells = slice(*table.values.indptr[row : row + 2])
            flat = table.values.indices[cells].tobytes() + table.values.data[cells].tobytes()
        else:
            flat = table.values[row].tobytes()
        yield (
            flat,
            *(cell.tobytes() if isinstance(cell := column[row], np.ndarray) else cell for column in items),
        )


def _conflicts(table: Table, rows: np.ndarray, codes: np.ndarray) -> Iterator[Finding]:
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for row, key in enumerate(_row_keys(table)):
        alike[key].append(row)
    mixed = [group for group in alike.values() if len(group) > 1 and np.ptp(codes[group])]
    if mixed:
        lost = sum(len(group) - max(Counter(codes[group].tolist()).values()) for group in mixed)
        first, other = mixed[0][0], next(row for row in mixed[0] if codes[row] != codes[mixed[0][0]])
        yield Finding(
            "conflict",
            f"{counted(sum(map(len, mixed)), 'row')} have a duplicate with another label, such as "
            f"{row_label(rows[first])} and {row_label(rows[other])}, "
            f"so at least {lost:,} must be predicted wrongly",
            "correct the labels, or add a column that tells such rows apart",
        )


def _rare_classes(labels: np.ndarray, codes: np.ndarray) -> Iterator[Finding]:
    sizes = np.bincount(codes)
    rare = (sizes < _RARE_ROWS) | (sizes < 0.01 * sizes.max())
    if rare.any():
        yield Finding(
            "rare",
            f"{listing(labels[rare])}: too rare to count in accuracy, "
            f"with at most {counted(sizes[rare].max(), 'row')}",
            f"add rows, merge classes, or judge by {option('metric', 'balanced_accuracy')}",
        )


def _concentrated_distances(table: Table) -> Iterator[Finding]:
    """The nearest row is hardly nearer than any other (Beyer and others 1999)."""
    if len(table.flat) < _MANY_COLUMNS or len(table) < 5 * _FEWEST_ROWS_TO_TELL or table.is_sparse:
        return
    flat = table.select(table.flat)
    sample = flat.take(np.random.default_rng(0).permutation(len(table))[:_SAMPLED_ROWS])
    distances = Mixed().pairwise(Scaling.learn(flat, "range").apply(sample))
    typical = np.median(distances, axis=1)
    np.fill_diagonal(distances, np.inf)
    if typical.all() and (ratio := float(np.median(distances.min(axis=1) / typical))) > _NEAREST_TO_TYPICAL:
        yield Finding(
            "contrast",
            f"in {len(table.flat):,} columns distances have lost their contrast: a row's nearest neighbour "
            f"is {ratio:.0%} as far as a typical row",
            f"choose columns with {worded(command='--select', python='FeatureSelector')}, "
            "or use a tree or a linear model",
        )
