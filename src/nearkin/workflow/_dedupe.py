"""Which rows of a table are the same thing."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin import linkage
from nearkin.data import Data, KindOptions
from nearkin.distances import Metric
from nearkin.workflow import _linking as linking
from nearkin.workflow._listing import Columns, Listing, Side


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Duplicates(Listing):
    """The result of `dedupe`.

    Attributes
    ----------
    rows : polars.DataFrame
        One for each row, in order. Rows of one `group` are the same thing, and groups are numbered as they
        first appear. `size` is the number of rows in the group. `score` is the row's best with another row of
        its group or, if it is alone, with any. `review` marks the doubtful. The table's own columns follow.
    threshold : float
        The least mean score at which two groups are joined.
    weights : dict
        Each column's share of the score. It is empty if a distance was given.
    """

    threshold: float
    weights: dict[str, float]

    _shown_as = "duplicates"


def dedupe(
    X: Data,
    *,
    on: Columns = None,
    threshold: float | None = None,
    distance: Metric | None = None,
    ignore: Columns = None,
    kinds: KindOptions | None = None,
) -> Duplicates:
    """Group the rows that are the same thing, although they may be written differently.

    Parameters
    ----------
    X : table or list of strings
        The rows. Nothing is deleted or changed.
    on : str or list, optional
        The columns to compare. The default is all but identifiers.
    threshold : float, optional
        The least mean score, from 0 to 1, at which two groups are joined. By default it is chosen from the
        scores.
    distance : str, Distance or callable, optional
        A measure to compare rows by. The default weighs each column's agreement by how much it tells.
    ignore : list, optional
        Columns not to compare.
    kinds : dict, optional
        The kinds of columns, such as `{"code": "identifier"}`.

    Returns
    -------
    Duplicates
        Its `rows` has the group of each row.

    Examples
    --------
    >>> dedupe(["John Smith", "Acme Ltd.", "Smith, John", "ACME LTD"]).rows["group"].to_list()
    [0, 1, 0, 1]
    """
    linking.check_threshold(threshold)
    frame = linking.dense_frame(X)
    pairs = [(name, name) for name, _ in linking.column_pairs([frame], on, ignore, kinds)]
    distinct, places, copies = linking.exact_copies(frame[[*dict(pairs)]])
    scorer, weights = linking.scorer_for([frame[distinct]], pairs, distance, kinds)
    threshold = linkage.duplicate_threshold(scorer.candidates) if threshold is None else float(threshold)
    firsts, within = linkage.duplicate_groups(scorer, threshold)
    others, scores = scorer.candidates.rows, scorer.candidates.scores
    outside = np.where(firsts[others] == firsts[:, None], 0, scores).max(axis=1)
    is_doubtful = (within < min(threshold + linking.NEAR_THRESHOLD, 1)) | (
        outside > threshold - linking.NEAR_THRESHOLD
    )
    groups = np.unique(firsts, return_inverse=True)[1][places]
    found = {
        "row": np.arange(len(frame)),
        "group": groups,
        "score": np.where(copies > 1, 1, np.where(np.isnan(within), outside, within))[places],
        "size": np.bincount(groups)[groups],
        "review": is_doubtful[places],
    }
    sides = (Side(frame, "row", "", [*dict(pairs)]),)
    return Duplicates(_found=pl.DataFrame(found), _sides=sides, threshold=threshold, weights=weights)
