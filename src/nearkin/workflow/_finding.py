"""One thing that is amiss in a table, and what the searches for such things share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin._runtime import option, worded
from nearkin.data import Kind, Table

FEWEST_ROWS_TO_TELL, _MOST_COLUMNS_TESTED = 20, 1000


@dataclass(frozen=True)
class Finding:
    """One warning or note of a `Description`.

    Attributes
    ----------
    kind : str
        A warning is "giveaway" (a column leaks the target), "duplicate" (repeated rows), "marker" (a number
        such as -9999 for a gap), "zeros" (zeros for gaps), "case" (categories that differ in letter case),
        "identifier", "wild" (a value far out of line), "empty", "constant", "missing" (a mostly empty
        column), "rare" (a class of very few rows), "imbalance" or "contrast" (all rows are about equally far
        apart). A note is "identifier", "swamping" (one column dominates unscaled distances) or "conflict"
        (equal rows with different labels).
    message : str
        What was found.
    mend : str
        What to do about it.
    """

    kind: str
    message: str
    mend: str


class Labels(NamedTuple):
    """The target, with a value for each of these `rows` of the user's. Its name may be unknown."""

    name: str | None
    rows: np.ndarray
    values: np.ndarray
    are_classes: bool

    def of(self, table: Table) -> Table:
        """The labelled rows of a table that has all rows, or just those."""
        return table if len(self.rows) == len(table) else table.take(self.rows)


def flat_columns(table: Table) -> Iterator[tuple[int, np.ndarray]]:
    """The position and the values of each of the first ones."""
    values = table.values[:, :_MOST_COLUMNS_TESTED]
    values = values.tocsc() if table.is_sparse else values
    for column, position in enumerate(table.flat[:_MOST_COLUMNS_TESTED].tolist()):
        yield position, values[:, [column]].toarray()[:, 0] if table.is_sparse else values[:, column]


def number_columns(table: Table) -> Iterator[tuple[int, np.ndarray]]:
    """None of sparse rows, whose zeros and extremes are as they should be."""
    for position, values in () if table.is_sparse else flat_columns(table):
        if table.schema.kind(position) is Kind.NUMBER:
            yield position, values


def advice_to_drop(names: Iterable[str]) -> str:
    names = list(names)
    texts = names if any("," in name for name in names) else [",".join(names)]
    command = f"give {' '.join(option('ignore', text) for text in texts)}"
    return worded(command=command, python=f"drop {'it' if len(names) == 1 else 'them'}")
