"""Ratings files: long (one rating a row) or wide (a table with missing values), as pairs and ratings."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearkin._runtime import (
    NearkinError,
    PathLike,
    counted,
    listing,
    notify,
    option,
    quoted,
    refuse_after_fork,
    unknown,
    worded,
)
from nearkin.data import (
    NUMBER_PATTERNS,
    category_text,
    normalize_text,
    parse_numbers,
    without_gaps,
    without_number_gaps,
)
from nearkin.readers._conversion import ambiguous_comma
from nearkin.readers._formats import read_contents
from nearkin.readers._header import Record, column_names, numbered_names, numbered_rows
from nearkin.readers._kind_inference import report_case_variants
from nearkin.readers._separators import NAMED, find_character
from nearkin.readers._source import ReadOptions, errors_at, open_text, uncompressed_name
from nearkin.readers._text_table import SAMPLE_ROWS, read_text_table

LAYOUTS = ("long", "user-rows", "item-rows")
_ROLES = {
    "user": r"(user|customer|person|reviewer|rater|critic|member|viewer|reader|student|u)s?(id|name)?",
    "item": r"(item|movie|film|product|book|joke|song|track|game|anime|business|i)s?(id|name|title)?"
    r"|title|isbn|asin",
    "rating": r"(book|movie|user)?(rating|score|star|grade)s?|overall",
    "time": r"timestamp|time|date|datetime|ts",
}
_TEXT_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".dat", ".data", ".base", ".test", ".train")
# User, item, rating and time. A wider file is long only if it says so.
_LONG_WIDTH = 4
_MIN_TIMESTAMP = 1e8
_QUICK_BYTES = 1 << 18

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
        frame, is_named = _table(os.fspath(path), options)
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
        frame, is_named = _table(os.fspath(path), options)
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


def _role(name: str) -> str | None:
    letters = re.sub(r"[\W_]", "", normalize_text(name))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, letters)), None)


def _table(location: str, options: ReadOptions) -> tuple[pl.DataFrame, bool]:
    """The file's cells, as text if it declares no types, and whether it names its columns."""
    refuse_after_fork()
    # Identifiers stay as written, and the header is found here, where it is known what to expect.
    as_text = replace(options, header=False, expected={})
    path, frame = Path(location).expanduser(), None
    if path.is_file() and uncompressed_name(path).suffix.lower() in _TEXT_SUFFIXES:
        as_text = replace(as_text, format="csv")
        frame = _plain_text(path, as_text)
    cells = next(read_contents(location, as_text, None)).cells if frame is None else frame
    if not isinstance(cells, pl.DataFrame):
        raise NearkinError("a sparse file cannot tell a rating of 0 from a gap; list user, item and rating")
    frame = cells
    if frame.width < 2:
        raise NearkinError(f"it has one column; name the separator, as in {option('separator', 'space')}")
    is_named = frame.columns != numbered_names(frame.width)
    if not is_named and (_has_header(frame) if options.header is None else options.header):
        names = column_names([str(cell or "") for cell in frame.row(0)])
        frame, is_named = frame[1:].rename(dict(zip(frame.columns, names))), True
    if frame.is_empty():
        raise NearkinError("it holds no ratings")
    return frame, is_named


def _plain_text(path: Path, options: ReadOptions) -> pl.DataFrame | None:
    """Text without quoted cells, which may be split by "::" or spaces too. None for other text."""
    with open_text(path, options) as text:
        sample = [line for line in islice(text, 200) if line.strip()]
        given = options.separator and NAMED.get(options.separator.lower(), options.separator)
        colons = sample and all(line.count("::") >= 2 for line in sample)
        separator = given or ("::" if colons else find_character(sample))
        if not given and 2 * sum(separator in line for line in sample) < len(sample):
            separator = " "
        text.seek(0)
        content = text.read()
    if len(separator) == 1 and ('"' in content or content.startswith("sep=")):
        return None
    if separator == " ":
        content = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]{2,}|\t", " ", content))
    elif len(separator) > 1:
        content, separator = content.replace(separator, "\x1f"), "\x1f"
    widths = {line.count(separator) for line in content[:_QUICK_BYTES].split("\n")[:-1] if line}
    if len(content) >= _QUICK_BYTES and len(widths) == 1 and separator.isascii():
        try:
            return _parse_with_polars(content, separator)
        except pl.exceptions.PolarsError:
            pass  # the general reader says which line is wrong

    def records() -> Iterator[Record]:
        return numbered_rows(line.rstrip("\n").split(separator) for line in io.StringIO(content))

    return next(read_text_table(records, options, None)).frame


def _parse_with_polars(content: str, separator: str) -> pl.DataFrame:
    frame = pl.read_csv(
        content.encode(), separator=separator, has_header=False, infer_schema=False, quote_char=None
    )
    names = numbered_names(frame.width)
    frame = pl.DataFrame(
        {name: without_gaps(cells).str.normalize("NFC") for name, cells in zip(names, frame)}
    )
    return frame.filter(pl.any_horizontal(pl.all().is_not_null()))


def _is_number(cells: pl.Series) -> pl.Series:
    """Null for a missing value."""
    return without_number_gaps(category_text(cells)).str.contains("|".join(NUMBER_PATTERNS.values()))


def _has_header(frame: pl.DataFrame) -> bool:
    first, body = frame.row(0), frame[1:SAMPLE_ROWS]
    is_number = _is_number(
        pl.Series([None if cell is None else str(cell) for cell in first], dtype=pl.String)
    )
    if len({"user", "item", "rating"}.intersection(_role(str(cell)) for cell in first)) == 3:
        return True
    # Identifiers may mix words and numbers, so only a word above ratings is sure to be a name.
    for place in range(2 if frame.width > 2 else 1, frame.width):
        below = _is_number(body[:, place]).drop_nulls()
        if is_number[place] is False and 2 * below.sum() >= len(below):
            return True
    if None not in first[1:] and (first[0] is None or _role(str(first[0])) in ("user", "item")):
        return first[0] is None or first[0] not in body[:, 0]
    if None not in first and len(set(first[1:])) == len(first) - 1 and _is_wide(body):
        raise NearkinError(
            f"its first row may be names or ratings; say which with {option('header', True)} or "
            f"{option('header', False)}"
        )
    return False


def _names_rows(column: pl.Series) -> bool:
    return not column.null_count() and column.n_unique() == len(column)


def _is_wide(frame: pl.DataFrame) -> bool:
    """Numbers with missing values, after a column of distinct names or, in a broad table, without one."""
    has_names, sample = _names_rows(frame[:, 0]), frame[:SAMPLE_ROWS]
    is_number = [_is_number(column) for column in sample.get_columns()[has_names:]]
    # A long file has no missing values among its identifiers.
    has_gaps = any(cells.null_count() for cells in (is_number if has_names else is_number[:2]))
    words, numbers = (sum(int((cells == flag).sum()) for cells in is_number) for flag in (False, True))
    return has_gaps and 4 * words < numbers and (has_names or frame.width > _LONG_WIDTH)


def _find_layout(frame: pl.DataFrame) -> str:
    roles = [_role(name) for name in frame.columns]
    names_both, is_wide = {"user", "item"} <= set(roles), _is_wide(frame)
    if (names_both and not is_wide) or ("rating" in roles and (names_both or not _names_rows(frame[:, 0]))):
        return "long"
    if is_wide:
        if roles[0] in ("user", "item"):
            return f"{roles[0]}-rows"
        notify(
            f"read each row as a user's ratings; if each row is an item, give {option('layout', 'item-rows')}"
        )
        return "user-rows"
    first = frame[:, 0].drop_nulls()
    is_long = first.n_unique() < len(first) or not _is_number(frame[:SAMPLE_ROWS, 1]).any()
    if 3 <= frame.width <= _LONG_WIDTH and is_long:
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
    roles = [_role(name) for name in frame.columns]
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
        _role(first.name)
        or normalize_text(first.name) in ("unnamed", "id", "name")
        or not _is_number(first).all()
    )
    if is_label or _names_rows(first):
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
