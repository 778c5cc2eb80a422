"""Which row of one table is the same thing as each row of another."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin import linkage
from nearkin.data import Data, KindOptions, earlier_copies
from nearkin.distances import Metric
from nearkin.workflow import _linking as linking
from nearkin.workflow._listing import Columns, Listing, Side, numbers_or_null


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Matches(Listing):
    """The result of `match`.

    Attributes
    ----------
    rows : polars.DataFrame
        One for each row of A, in order. `match` is its row of B, or null if it has none. `candidate` is the
        same or, where there is no match, the likeliest row, and `score` is the candidate's, from 0 to 1.
        `runner_up` is the best score of any other row, and `review` marks the doubtful. A's columns follow,
        and then those of the candidate, with names that start with "candidate_".
    threshold : float
        The least score of a match.
    weights : dict
        Each column's share of the score. It is empty if a distance was given.
    """

    threshold: float
    weights: dict[str, float]

    _shown_as = "matches"


def match(
    A: Data,
    B: Data,
    *,
    on: linking.On = None,
    one_to_one: bool = False,
    threshold: float | None = None,
    distance: Metric | None = None,
    ignore: Columns = None,
    kinds: KindOptions | None = None,
) -> Matches:
    """Find the row of B that is the same thing as each row of A, if there is one.

    Parameters
    ----------
    A, B : table or list of strings
        The two lists. Neither is changed.
    on : str, list or dict, optional
        The columns to compare, such as "name", or `{"name": "title"}` if B calls it something else. The
        default is all that both have, except identifiers.
    one_to_one : bool, default=False
        Whether each row of B may be used only once. The pairs with the highest scores choose first.
    threshold : float, optional
        The least score of a match, from 0 to 1. By default it is chosen from the scores.
    distance : str, Distance or callable, optional
        A measure to compare rows by, with A's names for the columns. The default weighs each column's
        agreement by how much it tells.
    ignore : list, optional
        Columns not to compare.
    kinds : dict, optional
        The kinds of columns, such as `{"code": "identifier"}`.

    Returns
    -------
    Matches
        Its `rows` has the match of each row of A.

    Examples
    --------
    >>> found = match(["Acme Corporation", "Smith, John", "Zenith"], ["John Smith", "ACME CORPORATION"])
    >>> found.rows["match"].to_list()
    [1, 0, None]
    """
    linking.check_threshold(threshold)
    frames = [linking.dense_frame(A), linking.dense_frame(B)]
    pairs = linking.column_pairs(frames, on, ignore, kinds)
    ours, theirs = zip(*pairs)
    distinct, sets, copies = linking.exact_copies(frames[1][[*dict.fromkeys(theirs)]])
    scorer, weights = linking.scorer_for([frames[0], frames[1][distinct]], pairs, distance, kinds)
    candidates, rows = scorer.candidates, np.arange(len(frames[0]))
    threshold = linkage.match_threshold(candidates) if threshold is None else float(threshold)
    places = linkage.chosen_places(candidates, threshold, copies if one_to_one else None)
    partners, scores = candidates.rows[rows, places.clip(0)], candidates.scores[rows, places.clip(0)]
    runner_up = candidates.scores[rows, (places <= 0).astype(int)]
    runner_up = np.where(copies[partners] > 1, np.maximum(scores, runner_up), runner_up)
    # Rows that share a partner each get another of its exact copies.
    turns = earlier_copies(np.where(places < 0, -1, partners)) * (places >= 0) if one_to_one else 0
    firsts = (np.cumsum(copies) - copies)[partners]
    partners = np.where(partners < 0, -1, np.argsort(sets, kind="stable")[firsts + turns])
    is_doubtful = (np.abs(scores - threshold) < linking.NEAR_THRESHOLD) & (scores < 1)
    is_doubtful |= (scores >= threshold) & ((places < 0) | (runner_up > scores - linking.NEAR_RUNNER_UP))
    found = {
        "row": rows,
        "match": numbers_or_null(np.where(places < 0, -1, partners)),
        "score": scores,
        "runner_up": runner_up,
        "review": is_doubtful & (partners >= 0),
        "candidate": numbers_or_null(partners),
    }
    sides = Side(frames[0], "row", "", ours), Side(frames[1], "candidate", "candidate_", theirs)
    return Matches(_found=pl.DataFrame(found), _sides=sides, threshold=threshold, weights=weights)
