"""Rows and targets that would make a score mislead."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin._runtime import counted, listing, option, quoted, row_label, worded
from nearkin.data import Scaling, Table, encode_classes, row_keys, spread_rows
from nearkin.distances import Mixed
from nearkin.workflow._cautions import has_rare_class
from nearkin.workflow._finding import FEWEST_ROWS_TO_TELL, Finding, Labels, advice_to_drop, flat_columns

_LEAK_STRENGTH, _MOST_ROWS_SORTED = 0.98, 20_000
_FEWEST_DUPLICATES, _LEAST_DUPLICATE_SHARE, _BEYOND_CHANCE = 5, 0.002, 10
_FEW_ENTRIES, _RARE_ROWS = 20, 10
_NEAREST_TO_TYPICAL, _MANY_COLUMNS, _SAMPLED_ROWS = 0.75, 15, 500


def target_leaks(table: Table, labels: Labels) -> Iterator[Finding]:
    """Sorted by such a column, neighbouring rows have the same target (after Chatterjee 2021)."""
    rows, are_classes = spread_rows(len(labels.rows), _MOST_ROWS_SORTED), labels.are_classes
    table, count = labels.of(table).take(rows), len(rows)
    target = encode_classes(labels.values[rows])[1] if are_classes else labels.values[rows]
    if count < FEWEST_ROWS_TO_TELL:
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
    for position, values in flat_columns(table):
        steps = np.diff(target[shuffled[np.argsort(values[shuffled], kind="stable")]])
        changes = np.count_nonzero(steps) if are_classes else steps @ steps
        if changes - unavoidable <= (1 - _LEAK_STRENGTH) * (by_chance - unavoidable):
            name = table.schema.name(position)
            mend = f"if it is not known when the prediction is needed, {advice_to_drop([name])}"
            yield Finding("giveaway", f"{quoted(name)} alone gives the target away", mend)


def _repeats(keys: np.ndarray) -> int:
    return len(keys) - len(np.unique(keys))


def _repeats_by_chance(table: Table) -> int:
    """If the cells of each column were dealt at random. Of sparse rows, those with few entries."""
    random = np.random.default_rng(0)
    if table.is_sparse:
        return _repeats(row_keys(table)[np.diff(table.values.indptr) < _FEW_ENTRIES])
    if len(table.positions) == 1:  # which dealing would not change
        return len(table) * (not table.items)
    items = {position: cells[random.permutation(len(table))] for position, cells in table.items.items()}
    return _repeats(row_keys(replace(table, values=random.permuted(table.values, axis=0), items=items)))


def duplicates(table: Table, labels: Labels | None) -> Iterator[Finding]:
    """Unless the columns have so few values that rows are bound to repeat."""
    table, target = (table, None) if labels is None else (labels.of(table), labels.values)
    keys = row_keys(table, target)
    if (count := _repeats(keys)) < max(_FEWEST_DUPLICATES, _LEAST_DUPLICATE_SHARE * len(table)):
        return
    if _repeats_by_chance(table) * _BEYOND_CHANCE > count:
        return
    # Where equal rows are natural, so are rows that are equal in all but a few columns.
    if len(positions := table.positions) > 2:
        fewer = (table.select(np.delete(positions, slice(start, None, 8))) for start in range(3))
        if min(_repeats(row_keys(each, target)) for each in fewer) - count > count / 8:
            return
    verb = worded(command="give", python="drop them, as nearkin.read does with")
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    copy, numbers = (
        int(np.argmax(firsts[groups] != np.arange(len(keys)))),
        labels.rows if labels else range(len(keys)),
    )
    yield Finding(
        "duplicate",
        f"{count:,} rows are duplicates of earlier ones, as {row_label(numbers[copy])} is of "
        f"{row_label(numbers[firsts[groups[copy]]])}, so a model would be tested on rows that it has seen",
        f"unless they are separate cases, {verb} {option('drop_duplicates', True)}",
    )


def conflicts(table: Table, labels: Labels) -> Iterator[Finding]:
    if not labels.are_classes or not len(labels.rows):
        return
    groups = np.unique(row_keys(labels.of(table)), return_inverse=True)[1]
    classes, codes = encode_classes(labels.values)
    pairs, sizes = np.unique(groups * len(classes) + codes, return_counts=True)
    commonest = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(commonest, pairs // len(classes), sizes)
    if (is_mixed := (commonest < np.bincount(groups))[groups]).any():
        first = int(is_mixed.argmax())
        other = int(np.argmax((groups == groups[first]) & (codes != codes[first])))
        yield Finding(
            "conflict",
            f"{counted(int(is_mixed.sum()), 'row')} have a duplicate with another label, such as "
            f"{row_label(labels.rows[first])} and {row_label(labels.rows[other])}, "
            f"so at least {len(groups) - commonest.sum():,} must be predicted wrongly",
            "correct the labels, or add a column that tells such rows apart",
        )


def small_classes(labels: Labels) -> Iterator[Finding]:
    if not len(labels.rows):
        return
    classes, codes = encode_classes(labels.values)
    sizes, alike = np.bincount(codes), option("metric", "balanced_accuracy")
    if (rare := (sizes < _RARE_ROWS) | (sizes < 0.01 * sizes.max())).any():
        yield Finding(
            "rare",
            f"{listing(classes[rare])}: too rare to count in accuracy, "
            f"with at most {counted(sizes[rare].max(), 'row')}",
            f"add rows, merge classes, or judge by {alike}",
        )
    elif has_rare_class(codes, None):
        yield Finding(
            "imbalance",
            f"the classes are imbalanced: only {sizes.min() / len(codes):.1%} of the rows are "
            f"{quoted(classes[sizes.argmin()])}, so a model can be accurate and miss most of them",
            f"give a goal such as {option('recall', 0.8)}, or judge by {alike}",
        )


def concentrated_distances(table: Table) -> Iterator[Finding]:
    """The nearest row is hardly nearer than any other (Beyer and others 1999)."""
    if len(table.flat) < _MANY_COLUMNS or len(table) < 5 * FEWEST_ROWS_TO_TELL or table.is_sparse:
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
