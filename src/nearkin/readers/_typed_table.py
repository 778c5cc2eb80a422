"""Give the columns of a typed format the kinds that the user or a trained model asks for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.data import (
    ANY_CASE,
    FLAT_KINDS,
    STRUCTURED_KINDS,
    Kind,
    SparseMatrix,
    as_seconds,
    category_text,
    dates_among,
    infer_kind,
    is_text,
    parse_numbers,
    without_gaps,
)
from nearkin.readers._conversion import ColumnBatch, KindConverter
from nearkin.readers._source import Cells, Contents, KindAndLayout, ReadOptions, batch_rows, check_cells


def as_frames(cells: SparseMatrix, contents: Contents, rows: int | None) -> Iterator[Contents]:
    """A sparse file's rows with their zeros written out."""
    height, width = cells.shape
    names, rows = contents.names or (), batch_rows(rows, width)
    for start in range(0, height, rows or height):
        part = slice(start, start + (rows or height))
        matrix = cells[part]
        check_cells(matrix.shape[0], width)
        values = matrix.toarray(order="F")
        frame = pl.DataFrame(
            contents.others[j][part]
            if j in contents.others
            else pl.Series(name, values[:, j], nan_to_null=True)
            for j, name in enumerate(names)
        )
        weights = None if contents.weights is None else contents.weights[part]
        yield Contents(frame, weights=weights, declared=contents.declared)


def with_known_kinds(
    read: Callable[[], Iterator[Contents]], options: ReadOptions, rereads: bool
) -> Iterator[Contents]:
    """What `read` gives, converted unless its reader has done that. `rereads` lets it be called again."""
    converter, start = None, 0
    kinds: dict[int, KindAndLayout] = {}

    def reread() -> Iterator[ColumnBatch]:
        return (ColumnBatch(_ready_to_convert(contents.frame, kinds, options)) for contents in read())

    for contents in read():
        frame = contents.cells
        if contents.layouts is None and isinstance(frame, pl.DataFrame):
            if converter is None:
                kinds = _to_convert(frame, options)
                converter = KindConverter(kinds, options, reread if rereads else None)
            columns = converter.convert(ColumnBatch(_ready_to_convert(frame, kinds, options), start))
            copies = _copies(contents) if options.wants_copies else None
            contents = replace(
                contents, cells=pl.DataFrame(columns), layouts=converter.layouts, copies=copies
            )
        elif options.gaps:
            contents = replace(contents, cells=_cells_without_gaps(frame, options))
        yield contents
        start += frame.shape[0]


def _copies(contents: Contents) -> pl.DataFrame:
    """ARFF has only one type of number, so 42 must not become 42.0."""
    are_text = bool(contents.declared)
    return pl.DataFrame([category_text(c) if are_text and c.dtype.is_float() else c for c in contents.frame])


def _cells_without_gaps(cells: Cells, options: ReadOptions) -> Cells:
    if isinstance(cells, pl.DataFrame):
        return pl.DataFrame([_without_named_gaps(column, options) for column in cells])
    cells.data[np.isin(cells.data, _gap_numbers(options))] = np.nan
    return cells


def _gap_numbers(options: ReadOptions) -> list[float]:
    marks = pl.Series(options.gaps or [], dtype=pl.String)
    return parse_numbers(marks, options.decimal or ".").drop_nulls().cast(pl.Float64).to_list()


def _without_named_gaps(column: pl.Series, options: ReadOptions) -> pl.Series:
    """The marks that the user has named hold in typed columns too, and -999 is also -999.0."""
    if not options.gaps:
        return column
    if column.dtype.is_numeric():
        is_gap = column.cast(pl.Float64).is_in(_gap_numbers(options))
    elif column.dtype in (pl.Date, pl.Datetime) and (dates := dates_among(options.gaps)):
        is_gap = as_seconds(column).is_in(dates)
    elif is_text(column):
        is_gap = column.cast(pl.String).is_in(list(options.gaps))
    else:
        return column
    places = pl.Series(np.arange(len(column)))
    return column.gather(places.set(is_gap.fill_null(False), None))


def _to_convert(frame: pl.DataFrame, options: ReadOptions) -> dict[int, KindAndLayout]:
    """A model takes typed columns as they are, so of those it expects only text is converted."""
    chosen, dtypes = options.given_kinds(frame.columns), frame.dtypes
    known = options.known_kinds(frame.columns)
    return {j: kind for j, kind in known.items() if j in chosen or dtypes[j] == pl.String}


def _ready_to_convert(
    frame: pl.DataFrame, kinds: Mapping[int, KindAndLayout], options: ReadOptions
) -> list[pl.Series]:
    """Columns that change their kind do so by way of text."""
    columns = [_without_named_gaps(column, options) for column in frame]
    for j, (kind, layout) in kinds.items():
        column = columns[j]
        if column.dtype.is_nested() or column.dtype == pl.Object:
            keeps_type = kind in STRUCTURED_KINDS
        else:
            keeps_type = column.dtype != pl.String and kind in FLAT_KINDS and infer_kind(column) is kind
        if not keeps_type or layout == ANY_CASE:
            text = category_text(column)
            columns[j] = (
                text
                if kind in (Kind.TEXT, Kind.IDENTIFIER, Kind.CATEGORY)
                else without_gaps(text, options.gaps)
            )
    return columns
