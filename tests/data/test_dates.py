import datetime

import polars as pl
import pytest

from nearkin import NearkinError
from nearkin.data._dates import parse_dates


def parsed(*cells, layout=None):
    return parse_dates(pl.Series("d", cells), layout).to_list()


@pytest.mark.parametrize(
    "text",
    [
        *[
            "2024-01-31",
            "2024/1/31",
            "2024.01.31",
            "31/01/2024",
            "1/31/2024",
            "31.01.2024",
            "31-01-24",
            "1/31/24",
        ],
        *["31 Jan 2024", "31-JAN-24", "31 January 2024", "Jan 31, 2024", "January 31 2024", "Jan 31,2024"],
    ],
)
def test_days(text):
    assert parsed(text, None) == [datetime.datetime(2024, 1, 31), None]


@pytest.mark.parametrize(
    "time",
    [
        " 13:05",
        "T13:05:00",
        " 13:05:00.000",
        "T13:05:00Z",
        " 13:05 UTC",
        "T15:05:00+02:00",
        " 08:05 -0500",
        " 1:05 PM",
        ", 1:05:00 pm",
        " 1:05PM",
        ",13:05",
    ],
)
def test_times_end_in_utc(time):
    assert parsed("2024-01-31" + time, "31/01/2024" + time) == [datetime.datetime(2024, 1, 31, 13, 5)] * 2


def test_the_column_settles_day_and_month():
    assert parsed("01/02/2024", "13/02/2024")[0].month == 2
    assert parsed("01/02/2024", "02/13/2024")[0].month == 1
    assert parsed("01/02/2024", layout="mdy")[0].month == 1
    assert parsed("02/02/2024")[0].month == 2
    with pytest.raises(NearkinError, match="'01/02/2024' may start with the day"):
        parsed("02/02/2024", "01/02/2024")


def test_what_is_no_date():
    assert parsed("2023-02-29", "32/01/2024", "1.2.3", "soon", "2024-01-31 25:00") == [None] * 5
