"""The repairs that a user can ask for: numbers that mark a gap in some columns, and repeated rows."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, counted, notify, quietly, quoted
from nearkin.data import ANY_COLUMN, GAP_VALUE, learn_table, locate_column, match_names, row_keys
from nearkin.readers._dataset import Dataset
from nearkin.readers._source import Contents, ReadOptions


def without_gap_values(contents: Contents, options: ReadOptions) -> Contents:
    if not options.gap_values:
        return contents
    if not isinstance(frame := contents.cells, pl.DataFrame):
        raise NearkinError(
            f"it has no named columns for {quoted(options.gap_values[0])}; give only the number"
        )
    columns = frame.get_columns()
    for found in filter(None, map(GAP_VALUE.fullmatch, options.gap_values)):
        name, value = found[1].strip(), float(found[2])
        if name == ANY_COLUMN:
            places = [j for j, column in enumerate(columns) if column.dtype.is_numeric()]
        elif options.is_new:  # which may lack the target, or a column that the model does not read
            places = [
                j
                for j in match_names([name], frame.columns)
                if j is not None and columns[j].dtype.is_numeric()
            ]
        else:
            places = [locate_column(name, frame.columns, frame.width)]
            if not columns[places[0]].dtype.is_numeric():
                raise NearkinError(
                    f"column {quoted(name)} holds no numbers; give {found[2]} alone as a mark of a gap"
                )
        for j in places:
            columns[j] = columns[j].set(columns[j].cast(pl.Float64).eq_missing(value), None)
    return replace(contents, cells=pl.DataFrame(columns))


def without_duplicates(data: Dataset) -> Dataset:
    with quietly():
        keys = row_keys(learn_table(data.rows, data.kinds or None), data.y)
    rows = np.sort(np.unique(keys, return_index=True)[1])
    if len(rows) == len(keys):
        return data
    notify(
        f"left out {counted(len(keys) - len(rows), 'duplicate row')}, which later row numbers do not count"
    )
    y, weights = (None if each is None else each[rows] for each in (data.y, data.weights))
    return replace(data, X=data.X[rows], y=y, weights=weights)
