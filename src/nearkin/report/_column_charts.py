"""A chart for each column of a description."""

import numpy as np

from nearkin.data import FLAT_KINDS, Kind, as_text
from nearkin.report._charts import Axis, Bar, Chart, bars
from nearkin.report._palette import BLUE, GREY, colour
from nearkin.report._words import SIZE_UNITS
from nearkin.workflow import ColumnHistogram, ColumnSummary

_MOST_CATEGORIES = 8


def column_chart(column: ColumnSummary, found: ColumnHistogram, rows: int) -> Chart | list[Bar]:
    if column.gaps == rows or found.kind in (Kind.IDENTIFIER, Kind.OTHER):
        distinct = rows - column.gaps if column.distinct is None else column.distinct
        counts = [distinct, rows - column.gaps - distinct, column.gaps]
        return bars(["different values", "repeats", "missing"], counts, "{:,}".format, [BLUE, BLUE, GREY])
    if found.kind is Kind.CATEGORY:
        return _categories(found)
    return _series(found) if found.kind is Kind.SERIES else _histogram(found)


def _categories(found: ColumnHistogram) -> list[Bar]:
    counts, totals = found.counts, found.counts.sum(axis=0)
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    shown, rest = (
        (order, order[:0]) if len(order) <= _MOST_CATEGORIES + 1 else np.split(order, [_MOST_CATEGORIES])
    )
    rows = [(as_text(found.bins[each]), counts[:, each]) for each in shown]
    rows += [(f"the other {len(rest):,}", counts[:, rest].sum(axis=1))] * bool(len(rest))
    scale = 100 / max((own.sum() for _, own in rows), default=1)

    def parts(own: np.ndarray) -> list[tuple[float, float, str]]:
        starts, lengths = (scale * np.array([own.cumsum() - own, own])).round(1).tolist()
        return [(starts[place], lengths[place], colour(place)) for place in np.flatnonzero(own).tolist()]

    return [Bar(name, f"{own.sum():,}", parts(own)) for name, own in rows]


def _histogram(found: ColumnHistogram) -> Chart:
    name = "" if found.kind in FLAT_KINDS else f"size in {SIZE_UNITS[found.kind]}"
    across = Axis.over(name, found.bins, "date" if found.kind is Kind.DATE else "", 0.01)
    heights = found.counts.cumsum(axis=0)
    up = Axis.over("rows", [0, max(heights.max(), 4)], margin=0)
    chart, steps = Chart(f"The spread of {found.name}", across, up), found.bins.repeat(2)
    for place in reversed(range(len(heights))):
        chart.add(steps, np.concatenate([[0], heights[place].repeat(2), [0]]), "area", colour(place))
    return chart


def _series(found: ColumnHistogram) -> Chart:
    lines = [(place, *each) for place, own in enumerate(found.counts) for each in own]
    steps, values = (np.concatenate([[], *(line[part] for line in lines)]) for part in (1, 2))
    chart = Chart(f"A few series of {found.name}", Axis.over("step", steps, margin=0), Axis.over("", values))
    for place, x, y in lines:
        chart.add(x, y, "thin", colour(place))
    return chart
