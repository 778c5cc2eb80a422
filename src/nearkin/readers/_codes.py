"""Columns whose digits are names and not amounts: classes, groups and identifiers keep their text."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, kind_option, listing, notify, quoted
from nearkin.data import (
    CLASSIFICATION,
    MOST_NUMERIC_CLASSES,
    REGRESSION,
    infer_task,
    is_identifier_name,
    map_distinct,
    parse_plain_numbers,
    without_number_gaps,
)
from nearkin.readers._source import ReadOptions

# Whole numbers with a leading zero, or with more digits than a double holds.
_CODE = r"^(0\d+|\d{16,})$"


def find_roles(names: Sequence[str], options: ReadOptions) -> dict[int, str]:
    """The places of the "target", the "group" and each "identifier", among the columns of no given kind."""
    roles = {j: "identifier" for j, name in enumerate(names) if is_identifier_name(name)}
    last = max(set(range(len(names))) - options.ignored(names), default=None)
    for role, column in (
        ("group", options.group),
        ("target", last if options.target is None else options.target),
    ):
        if column is not None and column is not False:
            with suppress(NearkinError):  # whoever uses the column reports that it is absent
                roles[options.find_column(column, names)] = role
    return {j: roles[j] for j in options.to_infer(names) if j in roles}


def as_names(cells: pl.Series, role: str, options: ReadOptions) -> pl.Series | None:
    """A column that looks like numbers as text, or None if its role leaves it to be read as numbers."""
    if role == "target" and options.task != CLASSIFICATION:
        return None
    cells = _known(cells, role, options)
    if role == "identifier":
        has_words = parse_plain_numbers(cells) is None and cells.n_unique() == len(cells)
        return cells if has_words or cells.str.contains(_CODE).any() else None
    return None if _are_plain_integers(cells) else _with_one_spelling(cells)


def as_classes(cells: pl.Series, numbers: pl.Series, options: ReadOptions) -> pl.Series | None:
    """The target as text, if its `numbers` turn out to be classes that are written otherwise."""
    if (
        options.task in (CLASSIFICATION, REGRESSION)
        or numbers.head(1000).n_unique() > MOST_NUMERIC_CLASSES + 1
    ):
        return None
    cells, values = _known(cells, "target", options), numbers.drop_nulls().unique().to_numpy()
    if not len(values) or not np.isfinite(values).all():
        return None
    if infer_task(values)[0] == REGRESSION:
        if len(values) <= MOST_NUMERIC_CLASSES:
            _report_merged(cells, numbers)
        return None
    # Where the task is left open, a program may go on to compute with 1.0 or +1.
    is_text = (
        not _are_plain_integers(cells) if options.task else cells.unique().str.contains(_CODE + "|:").any()
    )
    return _with_one_spelling(cells) if is_text else None


def holds_classes(role: str | None, options: ReadOptions) -> bool:
    return role == "target" and options.task == CLASSIFICATION


def report_class_as_gap(cells: pl.Series, options: ReadOptions) -> None:
    """Beside classes such as 1 and 2, a word such as "none" may be one more."""
    if options.task == REGRESSION or cells.head(1000).n_unique() > MOST_NUMERIC_CLASSES:
        return
    for word in cells.filter(_known(cells, "target", options).is_null()).drop_nulls().head(1):
        notify(
            f"the target {quoted(cells.name)} holds {quoted(word)}, which is read as a gap among numbers; "
            f"if it is a class, give {kind_option(cells.name, 'category')}"
        )


def _known(cells: pl.Series, role: str, options: ReadOptions) -> pl.Series:
    """Gap marks that the user has named are the only ones among classes."""
    is_exact = holds_classes(role, options) and options.gaps is not None
    return cells if is_exact else without_number_gaps(cells)


def _are_plain_integers(cells: pl.Series) -> bool:
    return bool(cells.unique().str.contains(r"^(0|-?[1-9]\d{0,14})$").all())


def _with_one_spelling(cells: pl.Series) -> pl.Series:
    """1, +1 and 1.0 are one name, spelled as it first occurs. 01 is another, and so are 4.1 and 4.10."""
    distinct = cells.unique(maintain_order=True).drop_nulls()
    keys = distinct.str.replace(r"^\+?(-?\d+)([.,]0*)?$", "$1")
    if keys.n_unique() == len(keys):
        return cells
    first: dict[str, str] = {}
    spellings = {cell: first.setdefault(key, cell) for key, cell in zip(keys, distinct)}
    return map_distinct(lambda some: some.replace(spellings), cells)


def _report_merged(cells: pl.Series, numbers: pl.Series) -> None:
    spellings: dict[float, list[str]] = {}
    firsts = _with_one_spelling(cells).is_first_distinct() & cells.is_not_null()
    for cell, number in zip(cells.filter(firsts), numbers.filter(firsts)):
        spellings.setdefault(number, []).append(cell)
    for same in [found for found in spellings.values() if len(found) > 1][:1]:
        notify(
            f"the target {quoted(cells.name)} holds {listing(same)}, which are read as one number; "
            f"if they are different classes, give {kind_option(cells.name, 'category')}"
        )


def label_column(numbers: np.ndarray) -> pl.Series:
    """The numeric labels of a format that names no columns, as integers if all are whole."""
    are_whole = (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all()
    return pl.Series("label", numbers.astype(np.int64) if are_whole else numbers)
