"""Dates as people write them."""

import polars as pl

from nearkin._runtime.errors import NearkinError, kind_option, quoted

_TIME = r"([T ,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|[+-]\d\d(:?\d\d)?)?)?$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_SHAPE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ](\d\d|\d{{4}})|{_MONTH} \d\d?,? \d{{4}})" + _TIME
)
_TIMES = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z", " %H:%M%#z"]
# A two-digit year comes first, because %Y would take "24" for the year 24.
_UNAMBIGUOUS = ["%d-%B-%y", "%d %B %y", "%d-%B-%Y", "%d %B %Y", "%B %d %Y"]


def looks_like_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_SHAPE).fill_null(False)


def _parse(cells: pl.Series, formats: list[str]) -> pl.Series:
    dates = pl.Series(cells.name, [None], pl.Datetime("us")).new_from_index(0, len(cells))
    for layout in formats:
        if dates.null_count() == cells.null_count():
            break
        parsed = cells.str.to_datetime(layout, strict=False, time_unit="us")
        dates = dates.fill_null(parsed.dt.replace_time_zone(None))
    return dates


def _parse_days(cells: pl.Series, days: list[str]) -> pl.Series:
    times = _TIMES if cells.str.contains(":", literal=True).any() else [""]
    return _parse(cells, [day + time for day in days for time in times])


def parse_dates(cells: pl.Series, date_format: str | None = None) -> pl.Series:
    """Datetimes in UTC; null where a cell is no date. Refuses to guess between day and month."""
    if date_format not in (None, "dmy", "mdy"):
        try:
            return _parse(cells, [str(date_format)])
        except pl.exceptions.PolarsError:
            raise NearkinError(
                f"{quoted(date_format)} is not a date format; write it like %d/%m/%Y"
            ) from None
    text = (
        cells.set(~looks_like_date(cells), None)
        .str.replace_all(",", "", literal=True)
        .str.replace(r"(\d)T(\d)", "$1 $2")
        .str.replace(r" ?(Z|UTC)$", "+00")
        .str.replace(r"^(\d+)[/.](\d+)[/.](\d+)", "$1-$2-$3")
    )
    year_first = text.str.contains(r"^\d{4}").fill_null(False)
    dates = _parse_days(text.set(~year_first, None), ["%Y-%m-%d"])
    rest = text.set(year_first, None)
    day_first = _parse_days(rest, ["%d-%m-%y", "%d-%m-%Y", *_UNAMBIGUOUS])
    month_first = _parse_days(rest, ["%m-%d-%y", "%m-%d-%Y", *_UNAMBIGUOUS])
    if date_format:
        return dates.fill_null(day_first if date_format == "dmy" else month_first)
    if day_first.null_count() == month_first.null_count() and not day_first.equals(month_first):
        sample = cells.filter(day_first.ne_missing(month_first))[0]
        raise NearkinError(
            f"column {quoted(cells.name)}: {quoted(sample)} may start with the day or with the month; "
            f"say which with {kind_option(cells.name, 'date:dmy')} or date:mdy"
        )
    return dates.fill_null(min(day_first, month_first, key=pl.Series.null_count))
