"""Give the columns of a typed format the kinds that the user or a trained model asks for."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import (
    FLAT_KINDS,
    STRUCTURED_KINDS,
    Kind,
    category_text,
    infer_kind,
    parse_numbers,
    without_gaps,
)
from nearkin.readers._conversion import Batch, Converter
from nearkin.readers._source import ChosenKind, Contents, ReadOptions, check_cells


def as_frames(contents: Contents, rows: int | None) -> Iterator[Contents]:
    """A sparse file's rows with their zeros written out."""
    height, width = contents.cells.shape
    names = list(contents.names or ())
    for start in range(0, height, rows or height):
        part = slice(start, start + (rows or height))
        matrix = contents.cells[part]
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


def with_settled_kinds(
    read: Callable[[], Iterator[Contents]], options: ReadOptions, rereads: bool
) -> Iterator[Contents]:
    """What `read` gives, converted unless its reader has done that. `rereads` lets it be called again."""
    converter, start = None, 0
    kinds: dict[int, ChosenKind] = {}

    def reread() -> Iterator[Batch]:
        return (Batch(_prepared(contents.cells, kinds, options)) for contents in read())

    for contents in read():
        frame = contents.cells
        if contents.layouts is None and isinstance(frame, pl.DataFrame):
            if converter is None:
                kinds = _to_convert(frame, options)
                converter = Converter(kinds, options, reread if rereads else None)
            columns = converter.convert(Batch(_prepared(frame, kinds, options), start))
            contents = replace(contents, cells=pl.DataFrame(columns), layouts=converter.layouts)
        elif options.gaps:
            contents = replace(contents, cells=_cells_without_gaps(frame, options))
        yield contents
        start += frame.shape[0]


def _cells_without_gaps(cells: Any, options: ReadOptions) -> Any:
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
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
        is_gap = column.cast(pl.String).is_in(list(options.gaps))
    else:
        return column
    places = pl.Series(np.arange(len(column)))
    return column.gather(places.set(is_gap.fill_null(False), None))


def _to_convert(frame: pl.DataFrame, options: ReadOptions) -> dict[int, ChosenKind]:
    """A model takes typed columns as they are, so of those it expects only text is converted."""
    chosen, dtypes = options.chosen(frame.columns), frame.dtypes
    settled = options.settled(frame.columns)
    return {j: kind for j, kind in settled.items() if j in chosen or dtypes[j] == pl.String}


def _prepared(frame: pl.DataFrame, kinds: Mapping[int, ChosenKind], options: ReadOptions) -> list[pl.Series]:
    """Columns that change their kind do so by way of text."""
    columns = [_without_named_gaps(column, options) for column in frame]
    for j, (kind, _) in kinds.items():
        column = columns[j]
        if column.dtype.is_nested() or column.dtype == pl.Object:
            keeps_type = kind in STRUCTURED_KINDS
        else:
            keeps_type = column.dtype != pl.String and kind in FLAT_KINDS and infer_kind(column) is kind
        if not keeps_type:
            text = category_text(column)
            columns[j] = (
                text
                if kind in (Kind.TEXT, Kind.IDENTIFIER, Kind.CATEGORY)
                else without_gaps(text, options.gaps)
            )
    return columns
