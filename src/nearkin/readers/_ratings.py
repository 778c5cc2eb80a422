"""Ratings files: long (one rating a row) or wide (a table with missing values), as pairs and ratings."""

import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, PathLike, counted, listing, notify, option, quoted, unknown, worded
from nearkin.data import NUMBER_PATTERNS, normalize_text, parse_numbers, without_number_gaps
from nearkin.readers._conversion import ambiguous_comma
from nearkin.readers._header import numbered_names
from nearkin.readers._kind_inference import report_case_variants
from nearkin.readers._ratings_table import (
    LONG_WIDTH,
    holds_numbers,
    looks_wide,
    names_rows,
    read_ratings_table,
    role_of,
)
from nearkin.readers._source import ReadOptions, errors_at
from nearkin.readers._text_table import SAMPLE_ROWS

LAYOUTS = ("long", "user-rows", "item-rows")
_MIN_TIMESTAMP = 1e8

Columns = Sequence[str | int] | None


def read_ratings(
    path: PathLike,
    *,
    layout: str | None = None,
    columns: Sequence[str | int] | None = None,
    gap: float | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    multiline: bool | None = None,
) -> tuple[pl.DataFrame, np.ndarray]:
    """Read a file of ratings as (user, item) pairs and their ratings, ready for `NeighborRecommender`.

    The file may be CSV or other delimited text (MovieLens's ``::`` too), xlsx, Parquet or dense ARFF.

    Parameters
    ----------
    path : str or path
        The file to read.
    layout : {"long", "user-rows", "item-rows"}, optional
        A "long" file has one rating in each row. The other two are tables with a row for each user, or
        for each item, and missing values where nothing was rated. By default the layout is detected.
    columns : list of three names or positions, optional
        The user, item and rating columns of a long file. By default they are found by their names, or
        else taken in that order.
    gap : float, optional
        A number that stands for "not rated", such as 99.
    header : bool, optional
        Whether the first row names the columns. By default this is detected.
    separator : str, optional
        What separates the cells of a text file, such as ";", "::", "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The encoding of a text file, if it is not UTF-8.
    sheet : str, optional
        The sheet of an Excel workbook.
    multiline : bool, optional
        Whether a quoted value may run over several lines.

    Returns
    -------
    pairs : polars.DataFrame
        The columns "user" and "item", with a row for each rating. Identifiers are integers if nothing
        is lost by that, so "007" stays text.
    ratings : ndarray of shape (n_ratings,)
        The rating of each pair. Pairs whose rating is missing are left out.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "ratings.csv")
    ...     _ = path.write_text("user,film,stars\\nAnn,Heat,4\\nBob,Heat,2.5\\n")
    ...     pairs, ratings = read_ratings(path)
    >>> pairs.rows(), ratings.tolist()
    ([('Ann', 'Heat'), ('Bob', 'Heat')], [4.0, 2.5])
    """
    options = ReadOptions(
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header=header,
        sheet=sheet,
        multiline=multiline,
    )
    return read_ratings_file(path, options, layout, columns, gap)


def read_ratings_file(
    path: PathLike, options: ReadOptions, layout: str | None, columns: Columns, gap: float | None
) -> tuple[pl.DataFrame, np.ndarray]:
    """`read_ratings`, for a caller that has its options in one object."""
    if layout not in (None, *LAYOUTS):
        raise unknown("layout", layout, LAYOUTS)
    options.check_decimal()
    if columns is not None and (
        isinstance(columns, str) or len(columns) != 3 or layout not in (None, "long")
    ):
        raise NearkinError("name three columns of a long file: the user's, the item's and the rating's")
    with errors_at(path):
        frame, is_named = read_ratings_table(os.fspath(path), options)
        layout = layout or ("long" if columns else _find_layout(frame))
        is_long = layout == "long"
        users, items, cells = _long(frame, is_named, columns, options) if is_long else _wide(frame, layout)
        ratings = _numbers(users, items, cells, options)
        is_rated = ~np.isnan(ratings) & (ratings != gap)
        if not is_rated.any():
            raise NearkinError("it holds no ratings")
        if is_long and not is_rated.all():
            notify(f"left out {counted(int((~is_rated).sum()), 'row')} with no rating")
        if is_long and columns is None and ratings[is_rated].min() > _MIN_TIMESTAMP:
            raise NearkinError(
                f"column {quoted(cells.name)} seems to hold times, not ratings; {_columns_advice()}"
            )
    return _pairs(users.filter(is_rated), items.filter(is_rated)), ratings[is_rated]


def read_pairs(path: PathLike, options: ReadOptions, columns: Columns = None) -> pl.DataFrame:
    """The user and item in each row of a long file, which needs no ratings."""
    with errors_at(path):
        frame, is_named = read_ratings_table(os.fspath(path), options)
        return _pairs(*_long(frame, is_named, columns and columns[:2], options, ("user", "item")))


def _pairs(users: pl.Series, items: pl.Series) -> pl.DataFrame:
    return pl.DataFrame([_identifiers(users.alias("user")), _identifiers(items.alias("item"))])


def _columns_advice() -> str:
    names = ["USER", "ITEM", "RATING"]
    example = worded(command=option("columns", ",".join(names)), python=option("columns", names))
    return f"name the columns, as in {example}"


def _layout_advice() -> str:
    long, users, items = (option("layout", layout) for layout in LAYOUTS)
    return f"give {long} for one rating a row, or {users} or {items} for a table"


def _find_layout(frame: pl.DataFrame) -> str:
    roles = [role_of(name) for name in frame.columns]
    names_both, is_wide = {"user", "item"} <= set(roles), looks_wide(frame)
    if (names_both and not is_wide) or ("rating" in roles and (names_both or not names_rows(frame[:, 0]))):
        return "long"
    if is_wide:
        if roles[0] in ("user", "item"):
            return f"{roles[0]}-rows"
        notify(
            f"read each row as a user's ratings; if each row is an item, give {option('layout', 'item-rows')}"
        )
        return "user-rows"
    first = frame[:, 0].drop_nulls()
    is_long = first.n_unique() < len(first) or not holds_numbers(frame[:SAMPLE_ROWS, 1]).any()
    if 3 <= frame.width <= LONG_WIDTH and is_long:
        return "long"
    raise NearkinError(f"its layout is not clear; {_layout_advice()}")


def _long(
    frame: pl.DataFrame,
    is_named: bool,
    columns: Columns,
    options: ReadOptions,
    wanted: Sequence[str] = ("user", "item", "rating"),
) -> list[pl.Series]:
    places = [options.find_column(column, frame.columns) for column in columns or ()]
    if len(set(places) or frame.columns) < len(wanted):
        raise NearkinError(f"it needs a column of its own for each of {', '.join(wanted)}")
    places = places or _places(frame, is_named, wanted)
    for role, place in zip(wanted, places[:2]):
        if frame[:, place].null_count():
            raise NearkinError(
                f"row {frame[:, place].is_null().arg_true()[0] + 1} has no {role} in column "
                f"{quoted(frame.columns[place])}; fill it in or, for a table with gaps, give "
                f"{option('layout', 'user-rows')}"
            )
    return [frame[:, place] for place in places]


def _places(frame: pl.DataFrame, is_named: bool, wanted: Sequence[str]) -> list[int]:
    """The wanted columns: by name, and else in that order."""
    roles = [role_of(name) for name in frame.columns]
    free = [place for place, role in enumerate(roles) if role is None and frame.columns[place] != "unnamed"]
    if sum(role not in roles for role in wanted) > len(free):
        raise NearkinError(f"it is not clear which columns to use; {_columns_advice()}")
    places = [roles.index(role) if role in roles else free.pop(0) for role in wanted]
    if is_named and any(roles.count(role) != 1 for role in wanted):
        names = listing(frame.columns[place] for place in places)
        notify(f"took {names} as {', '.join(wanted)}; if not, {_columns_advice()}")
    return places


def _wide(frame: pl.DataFrame, layout: str) -> list[pl.Series]:
    """Rows and columns without names are numbered from 1."""
    columns, first = frame.get_columns(), frame[:, 0]
    is_named = frame.columns != numbered_names(frame.width)
    is_label = (
        role_of(first.name)
        or normalize_text(first.name) in ("unnamed", "id", "name")
        or not holds_numbers(first).all()
    )
    if is_label or names_rows(first):
        rows = columns.pop(0)
        if rows.null_count():
            raise NearkinError(f"row {rows.is_null().arg_true()[0] + 1} has no name in the first column")
        if is_named and not is_label:
            notify(f"took column {quoted(first.name)} as the names of the rows, not as ratings")
    else:
        rows = pl.Series(np.arange(1, frame.height + 1))
    names = pl.Series([column.name for column in columns] if is_named else np.arange(1, len(columns) + 1))
    filled = [column.is_not_null().arg_true() for column in columns]
    cells = pl.concat([column.drop_nulls().cast(pl.String) for column in columns]).alias("")
    rows = rows.gather(pl.concat(filled))
    names = names.gather(np.arange(len(names)).repeat([*map(len, filled)]))
    return [rows, names, cells] if layout == "user-rows" else [names, rows, cells]


def _numbers(users: pl.Series, items: pl.Series, cells: pl.Series, options: ReadOptions) -> np.ndarray:
    """NaN for a missing value."""
    values = cells.cast(pl.Float64, strict=False) if cells.dtype.is_numeric() else None
    if values is None:
        cells = cells.cast(pl.String)
        values = cells.cast(pl.Float64, strict=False)
        if options.decimal == "," or values.null_count() > cells.null_count():
            cells = without_number_gaps(cells)
            values = parse_numbers(cells, options.decimal or _decimal_mark(cells)).cast(pl.Float64)
    for row in ((values.is_null() & cells.is_not_null()) | values.is_infinite()).arg_true()[:1]:
        raise NearkinError(
            f"the rating {quoted(cells[row])} of user {quoted(users[row])} for item {quoted(items[row])} "
            f"is not a number; correct it or, if the file was misread, {_layout_advice()}"
        )
    return values.to_numpy()


def _decimal_mark(cells: pl.Series) -> str:
    with_comma = cells.filter(cells.str.contains(",", literal=True))
    if not len(with_comma) or cells.str.contains(".", literal=True).any():
        return "."
    if with_comma.str.contains(NUMBER_PATTERNS["."]).all():
        raise ambiguous_comma(with_comma[0])
    return ","


def _identifiers(cells: pl.Series) -> pl.Series:
    """Integers if nothing is lost by that: "007" is not 7."""
    if cells.dtype != pl.String:
        return cells
    # pandas writes whole numbers as 7.0 once their column has had a missing value.
    digits = cells.str.strip_suffix(".0") if cells.str.ends_with(".0").all() else cells
    whole = digits.cast(pl.Int64, strict=False)
    if whole.cast(pl.String).equals(digits):
        return whole
    report_case_variants(cells, f"{cells.name}s")
    return cells
