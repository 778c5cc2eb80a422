"""Which rows are most like a given one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, counted, row_label
from nearkin.data import Data, KindOptions, Vector, check_number
from nearkin.distances import Metric
from nearkin.neighbors import other_neighbours
from nearkin.workflow._listing import Columns, Listing, Side, frame_of
from nearkin.workflow._nearness import alike_and_different, kinds_for_search, search_among


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Similar(Listing):
    """The result of `similar`.

    Attributes
    ----------
    rows : polars.DataFrame
        One for each pair. `row` is the row that was asked about, `match` a row like it, and `rank` is 0 for
        the nearest. `distance` is how far apart they are, and `alike_in` and `differs_in` name columns. The
        columns of `row` follow, and then those of the match, with names that start with "match_".
    distance : str
        The measure that was used.
    """

    distance: str

    _shown_as = "similar"


def similar(
    X: Data,
    y: Vector | None = None,
    *,
    row: int | Vector | None = None,
    to: Data | None = None,
    top: int = 5,
    distance: Metric | None = None,
    ignore: Columns = None,
    kinds: KindOptions | None = None,
) -> Similar:
    """Find the rows of X that are most like one row, like each of some new rows, or like each of its own.

    Parameters
    ----------
    X : table or list of items
        The rows to search among.
    y : array-like of shape (n_rows,), optional
        A target. Numbers and categories then count by how much they tell about it.
    row : int or list of int, optional
        The rows to ask about, counted from 0. The default is all. A row is never its own match.
    to : table, optional
        New rows to ask about, in place of those of X.
    top : int, default=5
        How many matches to find for each.
    distance : str, Distance or callable, optional
        The measure, which gets numbers scaled to their range. The default is `Mixed` for numbers, dates and
        categories, plus `Text` for each column of text, plus a measure for each series, set, tree or graph.
    ignore : list, optional
        Columns not to compare. Identifiers are never compared.
    kinds : dict, optional
        The kind of any column whose values do not tell it, such as `{"zip": "category"}`.

    Returns
    -------
    Similar
        Its `rows` has the matches, nearest first.

    Examples
    --------
    >>> similar(["Acme Corporation", "Apex Holdings", "ACME CORP."], row=0, top=1).rows["match"].to_list()
    [2]
    """
    check_number("top", top, 1, whole=True)
    frame, asked = frame_of(X), None if to is None else frame_of(to)
    search = search_among(X, y, distance, kinds_for_search(frame, kinds, ignore), "range")
    table = search.encode_rows(X)
    queries = table if to is None else search.encode_rows(to)
    rows = np.arange(len(queries)) if row is None else np.atleast_1d(np.asarray(row))
    if rows.ndim != 1 or rows.dtype.kind not in "iu":
        raise NearkinError(f"row must be a whole number or a list of them, not {row!r}")
    for each in rows[(rows < 0) | (rows >= len(queries))][:1].tolist():
        raise NearkinError(f"there is no {row_label(each)}: the table has {counted(len(queries), 'row')}")
    if (top := min(top, len(table) - (to is None))) < 1:
        raise NearkinError("the table has only one row, so there is no other to be like it")
    distances, partners = search.kneighbors(queries.take(rows), top + (to is None))
    if to is None:
        is_other = other_neighbours(partners, rows)
        distances, partners = distances[is_other], partners[is_other]
    own, partners = rows.astype(np.int64).repeat(top), partners.ravel().astype(np.int64)
    found = pl.DataFrame(
        {"row": own, "match": partners, "rank": np.arange(len(own)) % top, "distance": distances.ravel()}
    )
    return Similar(
        _found=found.with_columns(alike_and_different(queries, table, own, partners)),
        _sides=(Side(frame if asked is None else asked, "row"), Side(frame, "match", "match_")),
        distance=repr(search.distance_),
    )
