"""The settings that a search tries by default."""

from itertools import product

import numpy as np

from nearkin.data import Params
from nearkin.recommend._identifiers import UserItemPairs

_NEIGHBORS = (160, 80, 40, 20, 10)
_DAMPING = (2.0, 0.5, 0.1)
# Ratings visited by one pass over all users or all items, beyond which only the quicker way is tried.
_MOST_WORK = 5e9


def default_grid(pairs: UserItemPairs) -> list[Params]:
    """The biases alone, then neighbours on top of them: at most four passes of weights."""
    work = {
        by: np.square(np.bincount(column.codes), dtype=np.float64).sum()
        for by, column in (("item", pairs.users), ("user", pairs.items))
    }
    ways = [by for by in work if work[by] <= max(_MOST_WORK, min(work.values()))]
    names = ("damping", "n_neighbors", "negative", "by")
    choices = [(0.0, 0, False, ways[0]), *product(_DAMPING, _NEIGHBORS, (False, True), ways)]
    return [{"center": "bias", "shrinkage": 50} | dict(zip(names, choice)) for choice in choices]
