"""What a table holds, as the learners will read it."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from nearkin._runtime import NearkinError
from nearkin.data import (
    CLASSIFICATION,
    Data,
    Kind,
    KindOptions,
    Params,
    Table,
    Vector,
    as_target,
    check_task,
    infer_task,
    learn_table,
    missing_targets,
    numeric_target,
    ravel_target,
    to_jsonable,
)
from nearkin.workflow._finding import Finding, Labels
from nearkin.workflow._findings import Findings
from nearkin.workflow._histograms import ColumnHistogram, column_histograms, item_size, target_histogram
from nearkin.workflow._result import Result, with_notices

MOST_COLUMNS, _MOST_VALUES = 1000, 30


@dataclass(frozen=True)
class ColumnSummary:
    """What one column of a `Description` holds.

    Attributes
    ----------
    name, kind : str
        The column's name, and its kind, such as "number" or "category".
    gaps : int
        The number of missing values.
    distinct : int or None
        The number of different values; None for series, trees and graphs.
    lowest, highest, mean
        These describe the values, or for text and structured items their sizes. They are None where they do
        not apply.
    counts : dict
        The commonest categories, with their numbers of rows.
    """

    name: str
    kind: str
    gaps: int
    distinct: int | None
    lowest: Any = None
    highest: Any = None
    mean: float | None = None
    counts: dict[Hashable, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Description(Result):
    """The result of `describe`: what a table holds, and what in it may mislead. Print it to read it.

    Attributes
    ----------
    n_rows, n_columns : int
        The size of the table.
    columns : list
        A summary of each of the first 1,000 columns, with `name`, `kind`, `gaps` (the number of missing
        values), `distinct`, `lowest`, `highest`, `mean` and `counts`.
    task : str or None
        "classification" or "regression", if there is a target.
    target : summary or None
        The same summary of the target.
    warnings : list
        The likely problems, each with a `kind`, a `message`, and the option that mends it as `mend`.
    notes : list
        In the same form, what is worth knowing but needs no option.

    Examples
    --------
    >>> [(column.kind, column.gaps) for column in describe([[1.5, "a"], [None, "b"], [2.5, "a"]]).columns]
    [('number', 1), ('category', 0)]
    """

    n_rows: int
    n_columns: int
    columns: list[ColumnSummary]
    task: str | None
    target: ColumnSummary | None
    warnings: list[Finding]
    _histograms: list[ColumnHistogram]
    notes: list[Finding] = field(default_factory=list)

    _shown_as = "description"

    def to_dict(self) -> Params:
        return to_jsonable(
            {
                name: value
                for name, value in asdict(replace(self, _histograms=[])).items()
                if name != "_histograms"
            }
        )


def histograms_of(description: Description) -> list[ColumnHistogram]:
    """One for each of its `columns`, after one for a numeric target."""
    return description._histograms


@with_notices
def describe(
    X: Data,
    y: Vector | None = None,
    *,
    task: str | None = None,
    kinds: KindOptions | None = None,
    target: str = "target",
) -> Description:
    """Summarise a table as the learners will read it, and warn of what may mislead them.

    Parameters
    ----------
    X : table or list of items
        The rows: a data frame, an array, a sparse matrix, or a list of texts, series, trees or graphs.
    y : array-like of shape (n_rows,), optional
        The target of each row. With it, the balance of the classes and leaks of the target are checked too.
    task : {"classification", "regression"}, optional
        What to predict. By default it is inferred.
    kinds : dict, optional
        The kind of any column whose values do not tell it, such as `{"zip": "category"}`.
    target : str, default="target"
        The name to show for y.

    Returns
    -------
    Description
        Each column's kind, missing values and range, and the warnings.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:iris")
    >>> describe(X, y).target.counts
    {'setosa': 50, 'versicolor': 50, 'virginica': 50}
    """
    table = learn_table(X, kinds)
    first = range(min(table.width, MOST_COLUMNS)) if table.is_compact else table.positions[:MOST_COLUMNS]
    shown = table.select(first)
    columns = [_summary(shown, position) for position in shown.positions.tolist()]
    if y is None:
        found = Findings.of(table, None)
        return Description(
            len(table),
            table.schema.width,
            columns,
            None,
            None,
            found.warnings,
            column_histograms(shown),
            found.notes,
        )
    values = ravel_target(as_target(y))
    if values.shape != (len(table),):
        raise NearkinError(
            f"y needs one target for each of X's {len(table):,} rows, not shape {values.shape}"
        )
    task = infer_task(values)[0] if task is None else check_task(task)
    rows = np.flatnonzero(~missing_targets(values))
    known = values[rows] if task == CLASSIFICATION else numeric_target(values[rows])
    gaps = len(values) - len(known)
    if task == CLASSIFICATION:
        summary = _of_categories(target, Counter(known.tolist()), gaps, MOST_COLUMNS)
        histograms = column_histograms(shown, rows, known)
    else:
        summary = _of_numbers(target, Kind.NUMBER, known, gaps)
        histograms = [target_histogram(target, known), *column_histograms(shown)]
    found = Findings.of(table, Labels(target, rows, known, task == CLASSIFICATION) if len(rows) else None)
    return Description(
        len(table), table.schema.width, columns, task, summary, found.warnings, histograms, found.notes
    )


def _summary(table: Table, position: int) -> ColumnSummary:
    name, kind = table.schema.name(position), table.schema.kind(position)
    if position in table.items:
        return _of_items(name, kind, table.items[position])
    values = table.select([position]).dense().ravel()
    known = values[~np.isnan(values)]
    gaps = len(values) - len(known)
    if kind is Kind.CATEGORY:
        counts = zip(table.schema.categories[position], np.bincount(known.astype(np.int64)).tolist())
        return _of_categories(name, +Counter(dict(counts)), gaps, _MOST_VALUES)
    if kind is Kind.DATE and len(known):
        first, last = table.take(np.array([np.nanargmin(values), np.nanargmax(values)])).cells(position)
        return ColumnSummary(name, kind.value, gaps, len(np.unique(known)), first, last)
    return _of_numbers(name, kind, known, gaps)


def _of_numbers(name: str, kind: Kind, known: np.ndarray, gaps: int) -> ColumnSummary:
    spread = (float(known.min()), float(known.max()), float((known / len(known)).sum())) if len(known) else ()
    return ColumnSummary(name, kind.value, gaps, len(np.unique(known)), *spread)


def _of_categories(name: str, counts: Counter[Any], gaps: int, most: int) -> ColumnSummary:
    return ColumnSummary(name, Kind.CATEGORY.value, gaps, len(counts), counts=dict(counts.most_common(most)))


def _of_items(name: str, kind: Kind, cells: np.ndarray) -> ColumnSummary:
    known = [cell for cell in cells if cell is not None]
    gaps = len(cells) - len(known)
    distinct = len(set(known)) if kind in (Kind.TEXT, Kind.IDENTIFIER, Kind.SET) else None
    if kind in (Kind.IDENTIFIER, Kind.OTHER) or not known:
        return ColumnSummary(name, kind.value, gaps, distinct)
    sizes = [*map(item_size, known)]
    return ColumnSummary(name, kind.value, gaps, distinct, min(sizes), max(sizes), float(np.mean(sizes)))
