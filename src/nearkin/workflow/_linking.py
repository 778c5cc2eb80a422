"""What `match` and `dedupe` share: which columns to compare, and by what."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nearkin import linkage
from nearkin._runtime import NearkinError, listing, notify, option, quoted
from nearkin.data import (
    STRUCTURED_KINDS,
    Data,
    Kind,
    KindOptions,
    check_number,
    infer_kind,
    learn_table,
    looks_like_date,
    match_names,
    parse_dates,
    parse_kind,
)
from nearkin.distances import Metric, as_distance
from nearkin.workflow._listing import Columns, frame_of, identifiers_of, names_in

# A score this near the threshold, or this near the runner-up's, is for a person to look at.
NEAR_THRESHOLD, NEAR_RUNNER_UP = 0.08, 0.03

On = Columns | Mapping[Any, Any]


def dense_frame(X: Data) -> pl.DataFrame:
    if not (frame := frame_of(X)).width:
        raise NearkinError("sparse rows cannot be matched; to find the nearest of them, use similar")
    return frame


def check_threshold(threshold: float | None) -> None:
    if threshold is not None:
        check_number("threshold", threshold, 0)
        if threshold > 1:
            raise NearkinError(
                f"scores run from 0 to 1, so give a threshold such as {option('threshold', 0.8)}"
            )


def _named_pairs(first: pl.DataFrame, second: pl.DataFrame, on: On) -> list[tuple[str, str]]:
    def sides(column: Any) -> tuple[Any, Any]:
        is_pair = isinstance(column, str) and "=" in column and match_names([column], first.columns) == [None]
        return column.partition("=")[::2] if is_pair else (column, column)

    listed = [on] if isinstance(on, str | int) else on or ()
    pairs = listed.items() if isinstance(listed, Mapping) else map(sides, listed)
    return list(dict.fromkeys((names_in(first, a)[0], names_in(second, b)[0]) for a, b in pairs))


def column_pairs(frames: Sequence[pl.DataFrame], on: On, ignore: Columns, kinds: KindOptions | None) -> list:
    """The names of the columns to compare, in the first table and in the last."""
    first, second = frames[0], frames[-1]
    if pairs := _named_pairs(first, second, on):
        return pairs
    both = pl.DataFrame(schema=dict.fromkeys([*first.columns, *second.columns], pl.Null))
    ignored, usable, identifiers = names_in(both, ignore), [], []
    given = {names_in(both, column)[0]: kind for column, kind in (kinds or {}).items()}
    for frame in (first, second):
        identifiers += identifiers_of(frame, {name: kind for name, kind in given.items() if name in frame})
        usable.append([name for name in frame.columns if name not in (*ignored, *identifiers)])
    ours, theirs = [name for name in usable[0] if name not in identifiers], usable[1]
    pairs = [(name, theirs[at]) for name, at in zip(ours, match_names(ours, theirs)) if at is not None]
    if not (ours and theirs):
        raise NearkinError(f"no column is left to compare; name one, as in {option('on', first.columns[0])}")
    if not pairs and len(ours) * len(theirs) > 1:
        raise NearkinError(
            f"the tables share no column: one has {listing(ours)}, and the other {listing(theirs)}; "
            f"pair them, as in {option('on', f'{ours[0]}={theirs[0]}')}"
        )
    return pairs or [(ours[0], theirs[0])]


def _first_copies(frame: pl.DataFrame) -> np.ndarray:
    """For each row, the first that is exactly equal. Empty rows are not known to be the same thing."""
    if pl.Object in frame.dtypes:
        return np.arange(len(frame))
    numbers, is_empty = pl.int_range(pl.len()), pl.all_horizontal(pl.all().is_null())
    cells = frame.select(pl.struct(pl.all()).alias("cells"), is_empty.alias("is_empty"), numbers.alias("row"))
    first = pl.when("is_empty").then("row").otherwise(pl.col("row").first().over("cells"))
    return cells.select(first).to_series().to_numpy()


def exact_copies(frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first of each set of equal rows, each row's set, and their sizes. Copies crowd out candidates."""
    return np.unique(_first_copies(frame), return_inverse=True, return_counts=True)


def _with_dates(column: pl.Series, kinds: KindOptions | None) -> pl.Series:
    """Dates that come as strings are read, since two tables seldom write them alike."""
    kind, layout = parse_kind((kinds or {}).get(column.name, "date"))
    if column.dtype != pl.String or kind is not Kind.DATE:
        return column
    cells = column.str.strip_chars().replace("", None)
    if not all(looks_like_date(some).all() for some in (cells.drop_nulls().head(20), cells.drop_nulls())):
        return column
    dates = parse_dates(cells, layout)
    return dates if dates.null_count() == cells.null_count() else column


def scorer_for(
    frames: Sequence[pl.DataFrame],
    pairs: list[tuple[str, str]],
    distance: Metric | None,
    kinds: KindOptions | None,
) -> tuple[linkage.Scorer, dict[str, float]]:
    """And each column's share of the weight, unless a distance does the comparing."""
    columns = {(a if a == b else f"{a}={b}"): [f[name] for f, name in zip(frames, (a, b))] for a, b in pairs}
    for name in [name for name, parts in columns.items() if any(p.null_count() == len(p) for p in parts)]:
        if len(columns) == 1:
            raise NearkinError(f"the column {quoted(name)} is empty, so there is nothing to compare")
        del columns[name]
    if distance is None and not any(infer_kind(parts[0]) in STRUCTURED_KINDS for parts in columns.values()):
        columns = {name: [_with_dates(each, kinds) for each in parts] for name, parts in columns.items()}
        for name, parts in columns.items():
            if len({each.dtype in (pl.Date, pl.Datetime) for each in parts}) > 1:
                notify(f"{quoted(name)} holds dates in only one table, so it may not agree; save it as dates")
        scorer = linkage.ColumnScorer(list(columns.values()))
        return scorer, dict(zip(columns, (scorer.weights / scorer.weights.sum()).tolist()))
    tables = [
        pl.DataFrame([p[side].alias(p[0].name) for p in columns.values()]) for side in range(len(frames))
    ]
    measure = (
        as_distance("minkowski", table=learn_table(tables[-1])) if distance is None else as_distance(distance)
    )
    return linkage.DistanceScorer(measure, tables[-1], tables[0] if len(tables) > 1 else None), {}
