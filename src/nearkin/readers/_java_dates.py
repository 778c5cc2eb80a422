"""Dates as Java's SimpleDateFormat parses them when it is not lenient, which is how Weka reads ARFF."""

import calendar
import datetime
import re

from nearkin._runtime import NearkinError, notify, quoted
from nearkin.data import report_short_years

ISO = "yyyy-MM-dd'T'HH:mm:ss"

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9},
}
_ZONE = rf"(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?|{'|'.join(_ZONES)}"
_WORDS = {
    "M": "|".join([*_MONTHS, *(name[:3] for name in _MONTHS)]),
    "E": "|".join([*_WEEKDAYS, *(name[:3] for name in _WEEKDAYS)]),
    "a": "AM|PM",
    "G": "AD",
    **dict.fromkeys("zZX", _ZONE),
}
_NUMBERS = "yMdDHkKhmsSu"
# The range of each way to count hours, and the number of hours after which it starts again.
_HOURS = {"H": (0, 23, 24), "k": (1, 24, 24), "K": (0, 11, 12), "h": (1, 12, 12)}
# Where no first year is given, as in Python's strptime.
_DEFAULT_FIRST_YEAR = 1969


class DateParser:
    def __init__(self, pattern: str, column: str, first_year: int | None) -> None:
        self._column, self._first_year = column, first_year
        self._warned_of_century = self._warned_of_rest = self._has_short_year = False
        self._letters: list[str] = []
        pieces = [found[0] for found in re.finditer(r"''|'(?:[^']|'')*'|([A-Za-z])\1*|\s+|.", pattern)]
        self._pattern = re.compile("".join(map(self._translated, pieces, [*pieces[1:], " "])), re.IGNORECASE)

    def _translated(self, piece: str, following: str) -> str:
        if piece[0] == "'":
            return re.escape(piece[1:-1].replace("''", "'") or "'")
        if not (piece.isascii() and piece.isalpha()):
            return r"\s++" if piece.isspace() else re.escape(piece)
        letter = {"Y": "y", "L": "M"}.get(piece[0], piece[0])
        self._letters.append(letter)
        self._has_short_year |= letter == "y" and len(piece) <= 2
        if _is_number(piece):
            # The count of letters matters only where another number follows at once.
            return rf" *+(\d{{1,{len(piece)}}}+)" if _is_number(following) else r" *+(\d{1,9}+)"
        if letter not in _WORDS:
            raise NearkinError(f"the date letter {piece[0]!r} is not supported; use {ISO}")
        return f" *+({_WORDS[letter]})"

    def __call__(self, text: str) -> datetime.datetime:
        found = self._pattern.match(text)
        if found is None:
            raise ValueError(text)
        fields = dict(zip(self._letters, found.groups()))
        date = self._day(fields) + _time(fields) - _offset(fields)
        rest = text[found.end() :].strip()
        if rest not in ("", "Z") and not self._warned_of_rest:
            self._warned_of_rest = True
            notify(
                f"attribute {quoted(self._column)}: left out the {quoted(rest)} of {quoted(text)}, as Weka "
                "does, because the declared format ends before it"
            )
        return date

    def _day(self, fields: dict[str, str]) -> datetime.datetime:
        year, month = int(fields.get("y", 1900)), fields.get("M", "1").lower()
        if self._has_short_year and len(fields["y"]) == 2:
            first = _DEFAULT_FIRST_YEAR if self._first_year is None else self._first_year
            year = first + (year - first) % 100
            if self._first_year is not None and not self._warned_of_century:
                self._warned_of_century = True
                report_short_years(self._column, first)
        if "D" in fields:
            if not 1 <= int(fields["D"]) <= 365 + calendar.isleap(year):
                raise ValueError(fields["D"])
            return datetime.datetime(year, 1, 1) + datetime.timedelta(int(fields["D"]) - 1)
        number = int(month) if month.isdecimal() else [name[:3] for name in _MONTHS].index(month[:3]) + 1
        return datetime.datetime(year, number, int(fields.get("d", 1)))


def _is_number(piece: str) -> bool:
    return piece[0] in _NUMBERS + "YL" and not (piece[0] in "ML" and len(piece) > 2)


def _time(fields: dict[str, str]) -> datetime.timedelta:
    hour = 0
    for letter in sorted(fields.keys() & _HOURS.keys()):
        lowest, highest, period = _HOURS[letter]
        if not lowest <= int(fields[letter]) <= highest:
            raise ValueError(fields[letter])
        hour = int(fields[letter]) % period + 12 * (period == 12 and fields.get("a", "").upper() == "PM")
    # S counts milliseconds. Java refuses more than three digits, which other programs write for a fraction.
    part = fields.get("S", "0")
    microsecond = 1000 * int(part) if len(part) <= 3 else int(part[:6].ljust(6, "0"))
    time = datetime.time(hour, int(fields.get("m", 0)), int(fields.get("s", 0)), microsecond)
    return datetime.datetime.combine(datetime.date.min, time) - datetime.datetime.min


def _offset(fields: dict[str, str]) -> datetime.timedelta:
    zone = next((fields[letter].upper() for letter in "zZX" if letter in fields), "Z")
    found = re.search(r"([+-])(\d\d??):?(\d\d)?$", zone)
    if found is None:
        return datetime.timedelta(hours=_ZONES[zone])
    if int(found[2]) > 23 or int(found[3] or 0) > 59:
        raise ValueError(zone)
    return int(found[1] + "1") * datetime.timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
