"""Tell the user of the columns that a learner cannot use, with only such advice as would work."""

import datetime
import re
from numbers import Real

import numpy as np

from nearkin._runtime import NearkinError, kind_option, listing, notify, setting
from nearkin.data._dates import DATE_SHAPE
from nearkin.data._kinds import Kind, is_identifier_name
from nearkin.data._table import Table

_ITEM_NAMES = {
    Kind.IDENTIFIER: "identifiers",
    Kind.TEXT: "free text",
    Kind.SERIES: "series",
    Kind.SET: "sets",
    Kind.TREE: "trees",
    Kind.GRAPH: "graphs",
    Kind.OTHER: "nested values",
}
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
# Cells like this, in few patterns, are serial numbers or dates: they tell only how the rows were numbered.
_CODE = re.compile(r"(?=.*\d)(\S{1,40}|[\d\W]+|[\d-]+T[\d:.+Z-]+)")


def suggest_kind_option(table: Table, positions: list[int]) -> str | None:
    """The option that makes the first such column a number, date or category, if its cells allow one."""
    for position in positions:
        if table.schema.kind(position) in (Kind.TEXT, Kind.IDENTIFIER):
            kind = _flat_kind([cell for cell in table.items[position] if cell is not None])
            if kind is not None:
                return kind_option(table.schema.name(position), kind.value)
    return None


def _flat_kind(cells: list[object]) -> Kind | None:
    if all(isinstance(cell, Real) or _NUMBER.fullmatch(str(cell)) for cell in cells):
        return Kind.NUMBER
    if all(isinstance(cell, datetime.date) or re.match(DATE_SHAPE, str(cell)) for cell in cells):
        return Kind.DATE
    # A category helps only if new rows are likely to have one of the known values.
    return Kind.CATEGORY if 2 * len(set(map(str, cells))) <= len(cells) else None


def is_identifier(table: Table, position: int) -> bool:
    """A table's only column is taken for text, even under a name such as "id"."""
    kind = table.schema.kind(position)
    return kind is Kind.IDENTIFIER or (kind is Kind.TEXT and is_identifier_name(table.schema.name(position)))


def text_positions(table: Table) -> list[int]:
    """The columns of free text that are neither identifiers nor codes."""

    def is_prose(cells: np.ndarray) -> bool:
        sample = [cell for cell in cells[:: len(cells) // 500 + 1] if cell is not None]
        patterns = {re.sub(r"\d+", "0", cell) for cell in sample}
        has_words = sum(not _CODE.fullmatch(cell) for cell in sample) > 0.1 * len(sample)
        return has_words or len(patterns) > max(0.1 * len(sample), 3)

    return [
        position
        for position, cells in table.items.items()
        if table.schema.kind(position) is Kind.TEXT and not is_identifier(table, position) and is_prose(cells)
    ]


def require_flat_columns(table: Table, who: str, advice: str = "use nearest neighbours or an SVM") -> None:
    if len(table.flat):
        return
    names, use = listing(map(table.schema.name, table.items)), suggest_kind_option(table, list(table.items))
    if all(is_identifier(table, position) for position in table.items):
        advice = "add a column that describes the rows"
    if table.schema.names is None and any(isinstance(cells[0], dict) for cells in table.items.values()):
        names, advice = "dicts", "make a data frame of them, as in pandas.DataFrame(X)"
    raise NearkinError(
        f"{who} needs numbers, dates or categories, and cannot use {names}; "
        + (f"{advice}, or give {use}" if use else advice)
    )


def report_left_out(table: Table, used: np.ndarray) -> None:
    """Tell the user of the text, identifier and structured columns that a learner passed over."""
    if not table.items:
        return
    schema = table.schema
    for kind, what in _ITEM_NAMES.items():
        if positions := [p for p in table.items if p not in used and schema.kind(p) is kind]:
            advice = ""
            if use := suggest_kind_option(table, positions):
                advice = f"; to use it, give {use}"
            elif kind is Kind.TEXT and not set(positions) & set(text_positions(table)):
                what = "codes or serial numbers"
            elif kind is Kind.TEXT:
                advice = f" unless you give {setting('preprocess', True)} and keep its default measure"
            notify(f"left out {listing(map(schema.name, positions))}: this learner cannot use {what}{advice}")
