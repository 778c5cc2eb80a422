"""Choose the score from which two rows are the same thing, without any known answers."""

import numpy as np

from nearkin.linkage._candidates import Candidates

_STEPS = np.arange(30, 91) / 100
# For too few rows to show how chance scores.
_FEWEST_ROWS, _FOR_FEW_MATCHES, _FOR_FEW_DUPLICATES = 30, 0.55, 0.75
# A drop in a row's list of scores that separates its matches from the rest.
_CLEAR_DROP = 0.25
_WINDOW, _LEAST_USUAL_DUPLICATE = 0.05, 0.8


def _chance_scores(candidates: Candidates) -> np.ndarray:
    """How the best scores would be spread if no row had a counterpart.

    A row's first clear non-match may be only its second best by chance. So a step is added: in an exponential
    tail, the step down from the best is twice as long as the next one, and independent of it (Rényi 1953).
    """
    scores, rows = candidates.scores, np.arange(len(candidates.scores))
    drops = -np.diff(scores)
    rival = np.where(drops[:, :-1].max(axis=1) >= _CLEAR_DROP, drops[:, :-1].argmax(axis=1), 0) + 1
    return np.minimum(scores[rows, rival] + 2 * np.random.default_rng(0).permutation(drops[rows, rival]), 1)


def _counts_from(scores: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return len(scores) - np.searchsorted(np.sort(scores), ends)


def _middle(is_best: np.ndarray) -> float:
    return float(np.quantile(_STEPS[is_best], 0.5, method="lower"))


def _valley(best: np.ndarray, chance: np.ndarray) -> float:
    """Its floor, between chance and a peak of high scores. Without such a peak, the highest step."""
    near_best, near_chance = (
        _counts_from(each, _STEPS - _WINDOW) - _counts_from(each, _STEPS + _WINDOW) for each in (best, chance)
    )
    density = near_best + near_chance
    peak = np.maximum.accumulate(np.append(near_best, np.sum(best >= 1 - 2 * _WINDOW))[::-1])[:0:-1]
    is_valley = (peak >= 2 * density + 2 * np.sqrt(density + 1)) & (np.median(chance) < _STEPS)
    is_valley &= 2 * np.count_nonzero(best >= _LEAST_USUAL_DUPLICATE) > _counts_from(best, _STEPS)
    return (
        _middle(is_valley & (density == density[is_valley].min())) if is_valley.any() else float(_STEPS[-1])
    )


def match_threshold(candidates: Candidates) -> float:
    """Where right matches begin to outnumber wrong ones.

    The best scores are a mixture of matches and chance. As in Storey (2002), the share of rows without a
    counterpart is estimated from the low scores, which are nearly all chance.
    """
    best, chance = candidates.scores[:, 0], _chance_scores(candidates)
    if len(best) < _FEWEST_ROWS or np.median(np.count_nonzero(candidates.rows >= 0, axis=1)) < 3:
        return _FOR_FEW_MATCHES
    unmatched = min((np.count_nonzero(best <= np.median(chance)) + 1) / (len(best) / 2), 1)
    gain = _counts_from(best, _STEPS) - 2 * unmatched * _counts_from(chance, _STEPS)
    # Related rows score higher than chance foretells, so the fewer the matches, the more a match must show.
    least = min(_STEPS[0] + 0.6 * unmatched, _valley(best, chance))
    return round(float(max(_middle(gain >= gain.max() - 0.5), least)), 2)


def duplicate_threshold(candidates: Candidates) -> float:
    """In one table, related rows are common. They thin out towards a score of 1, where duplicates crowd."""
    best = candidates.scores[:, 0]
    if len(best) < _FEWEST_ROWS:
        return _FOR_FEW_DUPLICATES
    if (valley := _valley(best, _chance_scores(candidates))) < _STEPS[-1]:
        return valley
    # Where rows lie close together anyway, a duplicate must be much closer than a usual neighbour.
    return round(float(np.clip(1 - (1 - np.quantile(best, 0.25)) / 8, valley, 0.99)), 2)
