"""Learn a schema from training rows, and read later rows under it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from nearkin._runtime import NearkinError, counted, listing, notify, option, quoted
from nearkin.data._cells import (
    category_codes,
    category_order,
    distinct_names,
    number_column,
    structured_items,
)
from nearkin.data._conventions import USUAL, Conventions
from nearkin.data._dates import two_digit_year_start
from nearkin.data._deriving import preprocess
from nearkin.data._inputs import Input, as_input, category_text, is_text, object_array, plain_matrix
from nearkin.data._item_text import find_set_separator
from nearkin.data._kinds import (
    FLAT_KINDS,
    STRUCTURED_KINDS,
    Kind,
    KindOptions,
    infer_kind,
    is_gap,
    locate_column,
    missing_names,
    parse_kind,
    usual_spellings,
)
from nearkin.data._labels import as_text
from nearkin.data._profiling import profile_of, report_far_columns
from nearkin.data._records import (
    RecordColumns,
    as_records,
    is_row_of_pandas,
    records_of_small_frame,
    usual_table,
)
from nearkin.data._schema import Schema
from nearkin.data._sparse import MAX_NARROW_WIDTH, split_columns, used_columns
from nearkin.data._table import Table
from nearkin.data._types import Data

# Is told a column's name, and how many rows have each category that training did not see.
_Reporter = Callable[[str, dict[str, int]], None]


def learn_table(X: Data, kinds: KindOptions | None = None, copy: bool = False) -> Table:
    """Training rows as a table with a schema of its own. A table passes through."""
    if isinstance(X, Table):
        return X.with_rest_listed()
    table = _with_new_schema(X, kinds, copy)
    # Nothing else holds this schema yet, and a copy of the table would lose its statistics.
    object.__setattr__(table.schema, "profile", profile_of(table))
    return table


def _with_new_schema(X: Data, kinds: KindOptions | None, copy: bool) -> Table:
    if kinds is None and (values := plain_matrix(X, copy)) is not None:
        return _of_numbers(Schema(values.shape[1]), np.arange(values.shape[1]), values)
    if not isinstance(kinds, Mapping | None):
        raise NearkinError(f"kinds must map columns to kinds, like {{'zip': 'category'}}, not {kinds!r}")
    source = as_input(X, copy)
    if kinds and _is_sequence_kind(parse_kind(kinds.get(0, "number"))[0]) and _holds_numbers_first(source):
        source = as_input(X, rows_are_items=True)
    rows, width = source.shape
    if rows == 0 or width == 0:
        raise NearkinError(
            f"the table is empty: it has {counted(rows, 'row')} and {counted(width, 'column')}"
        )
    chosen = {
        locate_column(column, source.names, width): parse_kind(kind) for column, kind in (kinds or {}).items()
    }
    found = {
        position: infer_kind(column, source.names[position] if source.names and width > 1 else None)
        for position, column in enumerate(source.columns)
    }
    if source.is_list and source.columns[0].dtype == pl.String and found[0] is not Kind.TREE:
        found[0] = Kind.TEXT
    found |= {position: kind for position, (kind, _) in chosen.items()}
    categories = {
        position: _categories(source.column(position))
        for position in found
        if found[position] is Kind.CATEGORY
    }
    unusual = {position: kind for position, kind in found.items() if kind is not Kind.NUMBER}
    layouts = {position: layout for position, (_, layout) in chosen.items() if layout}
    for position in categories.keys() & layouts.keys():
        others = usual_spellings(category_text(source.column(position)))
        categories[position] = tuple(name for name in categories[position] if name not in others)
    for position, kind in unusual.items():
        if kind is Kind.SET and is_text(source.column(position)):
            layouts.setdefault(position, find_set_separator(source.column(position).cast(pl.String)))
    first_year = two_digit_year_start() if Kind.DATE in unusual.values() else None
    schema = Schema(width, source.names, unusual, categories, layouts, first_year=first_year)
    if (positions := _columns_in_use(source, schema)) is not None:
        return _encode_compact(source, replace(schema, is_compact=True), positions, lambda *_: None)
    return _encode(source, schema, np.arange(width), np.arange(width), lambda *_: None)


def _of_numbers(schema: Schema, positions: np.ndarray, values: np.ndarray) -> Table:
    table = Table(schema, positions, values)
    table.refuse_infinity()
    return table


def _columns_in_use(source: Input, schema: Schema) -> np.ndarray | None:
    """The columns to list in a compact table, if the rows are wide and sparse enough to gain by one."""
    matrix, (rows, width) = source.matrix, source.shape
    # Named columns are matched by name, and their names follow the width in any case.
    if (
        source.names
        or not sparse.issparse(matrix)
        or width <= MAX_NARROW_WIDTH
        or matrix.nnz >= 0.05 * rows * width
    ):
        return None
    used = used_columns(matrix)
    if schema.kinds or not len(used):
        used = np.union1d(used, list(schema.kinds) or [0])
    return used if 2 * len(used) <= width and set(schema.kinds.values()) <= set(FLAT_KINDS) else None


def _is_sequence_kind(kind: Kind) -> bool:
    return kind in (Kind.SERIES, Kind.SET)


def _holds_numbers_first(source: Input) -> bool:
    return source.matrix is not None or (bool(source.columns) and source.columns[0].dtype.is_numeric())


def encode_table(
    X: Data,
    schema: Schema,
    positions: np.ndarray,
    owner: str = "the model",
    *,
    learning: bool = False,
    conventions: Conventions = USUAL,
) -> Table:
    """The columns at `positions` of new rows, matched by name where both sides have names.

    Unseen categories join the result's schema, with a warning unless the caller is `learning` them. Such
    a caller also gets the unseen columns of a compact schema listed, and its numbers without limits.
    The `conventions` are those of the training file. Without one, only the text in dicts is read as a file's.
    """
    records = [X] if type(X) is dict else as_records(X, schema)
    few = records or (None if schema.names is None else records_of_small_frame(X))
    # A mark of a missing value is no known category, but it may be a usual number.
    is_as_written = not (conventions.gap_numbers or (records and conventions.has_decimal_comma))
    if few and is_as_written and not learning and (table := usual_table(few, schema, positions)) is not None:
        return table
    if records:
        X = records = conventions.cleaned(records, schema)
        if not learning and (table := usual_table(records, schema, positions)) is not None:
            return table
    return _encode_any(X, schema, positions, owner, learning, conventions)


def _encode_any(
    X: Data, schema: Schema, positions: np.ndarray, owner: str, learning: bool, conventions: Conventions
) -> Table:
    if learning and schema.profile is not None:
        schema = replace(schema, profile=None)
    if (steps := schema.preprocessing) and not (isinstance(X, Table) and X.schema.preprocessing):
        given = _encode_any(X, schema.inputs, schema.input_positions(positions), owner, learning, conventions)
        return preprocess(given, replace(steps, bounds=None) if learning else steps).select(positions)
    if isinstance(X, Table):
        table = X.select(positions, schema.is_compact)
        return table.with_rest_listed() if learning else table
    reads_all_as_numbers = not schema.kinds and not schema.is_compact and len(positions) == schema.width
    values = plain_matrix(X, learning) if reads_all_as_numbers else None
    if values is not None and values.shape[1] == schema.width:
        return conventions.without_gap_numbers(_of_numbers(schema, positions, values))

    def report_unseen(name: str, counts: dict[str, int]) -> None:
        if not learning:
            shown = ", ".join(f"{quoted(value)} ({counted(n, 'row')})" for value, n in [*counts.items()][:5])
            more = f" and {len(counts) - 5} more" if len(counts) > 5 else ""
            notify(f"column {quoted(name)} has categories that were not in the training rows: {shown}{more}")

    if isinstance(X, list | tuple) and not X:
        raise NearkinError("there are no rows to answer for; X is empty")
    records = as_records(X, schema)
    if schema.is_compact:
        source = _dense_rows(records, schema) if records else as_input(X, learning)
        table = _encode_compact(_at_full_width(source, schema.width, owner), schema, positions, report_unseen)
        return table.with_rest_listed() if learning else table
    if records:
        columns = RecordColumns.of(records, schema, positions)
        table = _encode(columns, schema, positions, np.arange(len(positions)), report_unseen)
    else:
        source, places = _located(X, schema, positions, owner, learning)
        marks = frozenset() if conventions is USUAL else conventions.marks
        table = _encode(source, schema, positions, places, report_unseen, marks)
    table = conventions.without_gap_numbers(table)
    report_far_columns(table)
    return table


def _located(
    X: Data, schema: Schema, positions: np.ndarray, owner: str, copy: bool
) -> tuple[Input, np.ndarray]:
    """The rows, and where in them each of the columns at `positions` is."""
    if is_row_of_pandas(X, schema):
        raise NearkinError(
            "X is a Series that holds one row, but a Series is read as a column; "
            "give X.to_dict(), or take the row as a frame with iloc[[0]]"
        )
    source = as_input(X, copy, rows_are_items=schema.width == 1 and _is_sequence_kind(schema.kind(0)))
    # Each format of series and graphs has its own name for the one column.
    is_lone_item = source.shape[1] == schema.width == 1 and schema.kind(0) in (Kind.SERIES, Kind.GRAPH)
    if source.names is not None and schema.names is not None and not is_lone_item:
        return source, _places_by_name([schema.name(position) for position in positions], source.names)
    return _at_full_width(source, schema.width, owner), positions


def _dense_rows(records: Sequence[Mapping[Any, Any]], schema: Schema) -> Input:
    if len(records[0]) < schema.width:
        raise NearkinError(
            f"the model reads {counted(schema.width, 'sparse column')}, and the dict has only "
            f"{len(records[0]):,}; give the rows as a sparse matrix"
        )
    columns = RecordColumns.of(records, schema, np.arange(schema.width))
    return Input(columns=[*map(columns.column, range(schema.width))])


def _encode_compact(source: Input, schema: Schema, positions: np.ndarray, report_unseen: _Reporter) -> Table:
    """The source has the schema's width."""
    if not sparse.issparse(source.matrix):
        everything, whole = np.arange(schema.width), replace(schema, is_compact=False)
        return _encode(source, whole, everything, everything, report_unseen).select(positions, compact=True)
    listed, rest = split_columns(source.matrix, positions)
    table = _encode(Input(matrix=listed), schema, positions, np.arange(len(positions)), report_unseen)
    if rest is not None:
        table = replace(table, rest=rest)
        table.refuse_infinity()
    return table


def _places_by_name(wanted: list[str], names: tuple[str, ...]) -> np.ndarray:
    places, missing = missing_names(wanted, names)
    if missing:
        raise NearkinError(
            f"the new rows lack {counted(len(missing), 'column')} that the model needs: {listing(missing)}; "
            f"add or rename (they have {listing(names)})"
        )
    return np.array(places, dtype=np.int64)


def _at_full_width(source: Input, width: int, owner: str) -> Input:
    rows, given = source.shape
    shift = ""
    if sparse.issparse(source.matrix):
        shift = (
            "; if they come from LIBSVM files that count from 0, one may lack feature 0 and be shifted, "
            f"so read both with {option('zero_based', True)}"
        )
    if given < width and shift:
        # A sparse file is only as wide as its last feature that is not zero.
        notify(
            f"the sparse rows have {given} features and the model {width}; the rest are taken as zeros{shift}"
        )
        return Input(matrix=sparse.hstack([source.matrix, sparse.csr_matrix((rows, width - given))], "csr"))
    if given != width:
        raise NearkinError(
            f"X has {given} features, but {owner} is expecting {width} features as input{shift}"
        )
    return source


def _categories(column: pl.Series) -> tuple[str, ...]:
    if isinstance(column.dtype, pl.Enum):
        return tuple(column.dtype.categories)
    if column.dtype.is_numeric():
        return tuple(as_text(value) for value in sorted(filterfalse(is_gap, set(column.to_list()))))
    return tuple(distinct_names(category_text(column)))


def _encode(
    source: Input | RecordColumns,
    schema: Schema,
    positions: np.ndarray,
    places: np.ndarray,
    report_unseen: _Reporter,
    gap_marks: frozenset[str] = frozenset(),
) -> Table:
    """Column `places[i]` of the source becomes the schema's column `positions[i]`."""
    if source.matrix is not None and not np.isin(positions, list(schema.kinds)).any():
        whole = len(places) == source.shape[1] and np.array_equal(places, np.arange(len(places)))
        values = source.matrix
        if not whole:
            is_in_order = sparse.issparse(values) and (np.diff(places) > 0).all()
            values = split_columns(values, places)[0] if is_in_order else values[:, places]
        # Compiled code is specialised on read-only arrays, which would double the compile time.
        values = values.sorted_indices() if sparse.issparse(values) else np.require(values, None, ["C", "W"])
        table = Table(schema, positions, values)
    else:
        flat = [position for position in positions.tolist() if schema.kind(position) in FLAT_KINDS]
        columns, items, categories = [], {}, dict(schema.categories)
        for position, place in zip(positions.tolist(), places.tolist()):
            name, kind = schema.name(position), schema.kind(position)
            if kind is Kind.CATEGORY:
                codes, unseen = category_codes(
                    *category_order(source, place), categories[position], gap_marks
                )
                columns.append(codes)
                if unseen:
                    categories[position] += tuple(unseen)
                    report_unseen(name, unseen)
            elif kind in FLAT_KINDS:
                columns.append(number_column(source, place, schema, position))
            elif kind in STRUCTURED_KINDS:
                items[position] = structured_items(
                    source.column(place).alias(name), kind, schema.layouts.get(position)
                )
            else:
                column = source.column(place)
                items[position] = object_array(
                    (category_text(column) if kind is Kind.TEXT else column).to_list()
                )
        values = _side_by_side(columns, source.shape[0])
        table = Table(replace(schema, categories=categories), np.array(flat, dtype=np.int64), values, items)
    table.refuse_infinity()
    return table


def _side_by_side(columns: list[np.ndarray], rows: int) -> np.ndarray:
    values = np.empty((rows, len(columns)))
    for start in range(0, rows, 4096):  # a block of rows that stays in cache while its columns are filled
        for index, column in enumerate(columns):
            values[start : start + 4096, index] = column[start : start + 4096]
    return values
