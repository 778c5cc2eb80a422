"""Dates as people write them."""

import datetime
import re

import polars as pl

from nearkin._runtime import NearkinError, kind_option, notify, quoted
from nearkin.data._numbers import map_distinct

_TIME = r"([T ,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?$"
MONTH_PATTERN = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
DATE_SHAPE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- ]{MONTH_PATTERN}[- ](\d\d|\d{{4}})|{MONTH_PATTERN} \d\d?(, ?| )\d{{4}})" + _TIME
)
_TIMES = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z", " %H:%M%#z"]
# A two-digit year comes first, because %Y would take "24" for the year 24.
_UNAMBIGUOUS = ["%d-%B-%y", "%d %B %y", "%d-%B-%Y", "%d %B %Y", "%B %d %Y"]
_ORDERS = {"dmy": ["%d-%m-%y", "%d-%m-%Y", *_UNAMBIGUOUS], "mdy": ["%m-%d-%y", "%m-%d-%Y", *_UNAMBIGUOUS]}
# As programs write them. A column that is all in one of these needs a single pass.
_ISO = {
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$": "%Y-%m-%d %H:%M:%S",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$": "%Y-%m-%dT%H:%M:%S",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$": "%Y-%m-%dT%H:%M:%SZ",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+$": "%Y-%m-%d %H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+$": "%Y-%m-%dT%H:%M:%S%.f",
}
_SHORT_YEAR = r"^\d\d?[-/. ]\w+[-/. ]\d\d(\D|$)"
_YEARS_BACK = 80
# A table holds a date as the seconds since this moment, in UTC.
EPOCH = datetime.datetime(1970, 1, 1)


def as_datetime(seconds: float) -> datetime.datetime:
    return EPOCH + datetime.timedelta(seconds=seconds)


def as_seconds(dates: pl.Series) -> pl.Series:
    return dates.cast(pl.Datetime("us")).cast(pl.Int64) / 1e6


def date_text(seconds: float) -> str | None:
    """Without the time if that is midnight. None outside the years 1 to 9999."""
    try:
        return str(as_datetime(seconds)).removesuffix(" 00:00:00")
    except OverflowError:
        return None


def two_digit_year_start() -> int:
    """Two digits stand for one of the hundred years from this one on, as in Java and so in Weka."""
    return datetime.date.today().year - _YEARS_BACK


def report_short_years(column: str, first_year: int) -> None:
    notify(
        f"column {quoted(column)} has two-digit years, which are read as {first_year} to {first_year + 99}; "
        "write four digits for any other year"
    )


def looks_like_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(DATE_SHAPE).fill_null(False)


def _parse(cells: pl.Series, formats: list[str]) -> pl.Series:
    dates = pl.Series(cells.name, [None], pl.Datetime("us")).new_from_index(0, len(cells))
    for layout in formats:
        if dates.null_count() == cells.null_count():
            break
        parsed = cells.str.to_datetime(layout, strict=False, time_unit="us")
        dates = dates.fill_null(parsed.dt.replace_time_zone(None))
    return dates


def _parse_days(cells: pl.Series, days: list[str]) -> pl.Series:
    # Each layout costs a pass, so leave out those with a part that no cell has.
    times = _TIMES if cells.str.contains(":", literal=True).any() else [""]
    for directive, sign in (("%p", "(?i)[ap]m"), ("%#z", r":.*[+-]"), ("%B", MONTH_PATTERN)):
        if not cells.str.contains(sign).any():
            days, times = ([part for part in parts if directive not in part] for parts in (days, times))
    return _parse(cells, [day + time for day in days for time in times])


def _normalised(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The dates that start with the year, and the others; each null elsewhere."""
    text = (
        cells.set(~looks_like_date(cells), None)
        .str.replace_all(", ?", " ")
        .str.replace(r"(\d)T(\d)", "$1 $2")
        .str.replace(r" ?(Z|UTC)$", "+00")
        .str.replace(r"^(\d+)[/.](\d+)[/.](\d+)", "$1-$2-$3")
    )
    year_first = text.str.contains(r"^\d{4}").fill_null(False)
    return text.set(~year_first, None), text.set(year_first, None)


def _readings(text: pl.Series) -> dict[str, pl.Series]:
    return {order: _parse_days(text, days) for order, days in _ORDERS.items()}


def _evidence(readings: dict[str, pl.Series]) -> tuple[str | None, bool]:
    unread = {order: dates.null_count() for order, dates in readings.items()}
    proven = min(unread, key=unread.__getitem__) if unread["dmy"] != unread["mdy"] else None
    return proven, bool((readings["dmy"] != readings["mdy"]).any())


def parse_iso_dates(cells: pl.Series) -> pl.Series | None:
    """As `parse_dates`, but None unless all cells are written in one of the ways of programs."""
    first = "".join(cells.drop_nulls().head(1))
    for shape, layout in _ISO.items():
        if re.match(shape, first) and cells.str.contains(shape).all():
            return cells.str.to_datetime(
                layout, strict=False, time_unit="us", cache=False
            ).dt.replace_time_zone(None)
    return None


def infer_date_order(cells: pl.Series) -> tuple[str | None, bool]:
    """The order, "dmy" or "mdy", if more dates fit it than the other; and whether any cell needs one."""
    return _evidence(_readings(_normalised(cells.filter(~cells.str.contains(r"^\d{4}")).unique())[1]))


def parse_dates(cells: pl.Series, layout: str | None = None, first_year: int | None = None) -> pl.Series:
    """Datetimes in UTC; null where a cell is no date. Refuses to guess between day and month.

    Two-digit years lie in the century from `first_year`. None leaves them as Polars reads them, from 1970.
    """
    if layout in (None, *_ORDERS) and (dates := parse_iso_dates(cells)) is not None:
        return dates
    return map_distinct(lambda some: _in_century(some, layout, first_year), cells)


def _in_century(cells: pl.Series, layout: str | None, first_year: int | None) -> pl.Series:
    dates = _parse_any(cells, layout)
    is_short = dates.is_not_null()
    if layout in (None, *_ORDERS):
        is_short &= cells.str.contains(_SHORT_YEAR).fill_null(False)
    elif not re.search("%[-_0]?[yDx]", str(layout).replace("%%", "")):
        return dates
    if first_year is None or not is_short.any():
        return dates
    report_short_years(cells.name, first_year)
    years = dates.dt.year().fill_null(first_year)
    shift = (first_year + (years - first_year) % 100 - years) * is_short.cast(pl.Int32)
    return dates.dt.offset_by(shift.cast(pl.String) + "y")


def _parse_any(cells: pl.Series, layout: str | None) -> pl.Series:
    if layout not in (None, *_ORDERS):
        try:
            return _parse(cells, [str(layout)])
        except pl.exceptions.PolarsError:
            raise NearkinError(f"{quoted(layout)} is not a date format; write it like %d/%m/%Y") from None
    year_first, rest = _normalised(cells)
    dates = _parse_days(year_first, ["%Y-%m-%d"])
    if layout:
        return dates.fill_null(_parse_days(rest, _ORDERS[layout]))
    readings = _readings(rest)
    order, in_doubt = _evidence(readings)
    if in_doubt and not order:
        sample = cells.filter(readings["dmy"] != readings["mdy"])[0]
        raise NearkinError(
            f"column {quoted(cells.name)}: {quoted(sample)} may start with the day or with the month; "
            f"say which with {kind_option(cells.name, 'date:dmy')} or date:mdy"
        )
    return dates.fill_null(readings[order or "dmy"])
