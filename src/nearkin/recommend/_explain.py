"""The neighbours, weights and ratings behind one prediction."""

import numpy as np

from nearkin.data import as_text, to_jsonable
from nearkin.recommend._neighborhood import Neighborhood, UserProfile
from nearkin.recommend._ratings import Ratings
from nearkin.recommend._vote_loops import TIE
from nearkin.recommend._weight_loops import Weighting


def _places(strengths: np.ndarray, k: int) -> np.ndarray:
    """How much of one of the k places each voter holds."""
    if np.count_nonzero(strengths) <= k or k == 0:
        return (strengths > 0) * float(k > 0)
    last = np.partition(strengths, -k)[-k]
    is_above = strengths > last * (1 + TIE)
    is_tied = (strengths >= last * (1 - TIE)) & ~is_above
    return is_above + is_tied * (k - is_above.sum()) / is_tied.sum()


def neighbor_parts(
    ratings: Ratings,
    neighborhood: Neighborhood,
    profile: UserProfile,
    item: int,
    weighting: Weighting,
    k: int,
    damping: float,
) -> tuple[dict[str, float], dict[str, dict[str, object]]]:
    """What each neighbour adds to the baseline, strongest first, and the details of each."""
    voters, deviations = neighborhood.voters(profile, item)
    weights = neighborhood.weights(item, weighting, profile)[voters]
    places = _places(np.abs(weights), k)
    chosen = [j for j in np.argsort(-np.abs(weights), kind="stable") if places[j] > 0]
    total = float((places * np.abs(weights)).sum()) + damping
    if neighborhood.by == "user":
        names, given = ratings.users.values, ratings.matrix[voters, item].toarray().ravel()
    else:
        names, given = ratings.items.values, profile.ratings
    labels = [as_text(names[voters[j]]) for j in chosen]
    if len(set(labels)) < len(labels):  # 7 and "7"
        labels = [repr(names[voters[j]]) for j in chosen]
    parts, details = {}, {}
    for label, j in zip(labels, chosen):
        parts[f"{neighborhood.by} {label}"] = float(places[j] * weights[j] * deviations[j] / total)
        facts = {"weight": weights[j], "rating": given[j], "deviation": deviations[j], "place": places[j]}
        details[f"{neighborhood.by} {label}"] = to_jsonable({neighborhood.by: names[voters[j]]} | facts)
    return parts, details
