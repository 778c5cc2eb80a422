"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008)."""

import numpy as np

from nearkin._runtime import Floats, Floats2D, Ints, UInt32s, jit, prefetch
from nearkin.svm._smo_loops import BETA, LOWER, UPPER

# What `progress` keeps between calls.
INTERCEPT, TOTAL, ACTIVE, TOP, BOTTOM, SEED, GOAL = range(7)


@jit(inner=True, reorder=True)
def _dense_product(values: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for k in range(len(values)):
        total += values[k] * weights[k]
    return total


@jit(inline=True)
def _product(values: np.ndarray, places: np.ndarray, start: int, stop: int, weights: np.ndarray) -> float:
    """Dense rows have no `places`."""
    if not len(places):
        return _dense_product(values[start:stop], weights)
    total = 0.0
    for k in range(np.uint64(start), np.uint64(stop)):
        total += values[k] * weights[places[k]]
    return total


@jit(inline=True)
def _add(
    values: np.ndarray, places: np.ndarray, start: int, stop: int, amount: float, weights: np.ndarray
) -> None:
    if len(places):
        for k in range(np.uint64(start), np.uint64(stop)):
            weights[places[k]] += amount * values[k]
    else:
        row = values[start:stop]
        for j in range(len(row)):
            weights[j] += amount * row[j]


@jit(needed="on large tables")
def coordinate_descent(
    features: tuple[Ints, UInt32s, Floats, Floats],
    state: Floats2D,
    target: Floats,
    settings: tuple[float, float, float, int],
    order: Ints,
    weights: Floats,
    progress: Floats,
) -> tuple[int, bool]:
    """Sweep the active rows in random order, up to `limit` visits. Returns those, and whether it is done.

    The sum of the multipliers is held at zero by the method of multipliers: it is penalised, and the
    intercept takes up the penalty after each sweep. Shrinking is aggressive, and all rows are checked again
    whenever the gap has fallen eightfold.
    """
    starts, places, values, squares = features
    epsilon, penalty, tolerance, limit = settings
    betas, lower, upper = state[BETA], state[LOWER], state[UPPER]
    intercept, total, active = progress[INTERCEPT], progress[TOTAL], int(progress[ACTIVE])
    highest, lowest, seed = progress[TOP], progress[BOTTOM], np.uint64(progress[SEED])
    visits, is_done = 0, False
    while visits < limit and not is_done:
        for k in range(active - 1, 0, -1):
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = (seed >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32)
            order[k], order[other] = order[other], order[k]
        top, bottom, kept, was_whole = 0.0, 0.0, 0, active == len(order)
        for k in range(active):
            # Rows come in random order, so without prefetching each would wait for memory.
            far, near = order[min(k + 12, active - 1)], starts[order[min(k + 6, active - 1)]]
            for array in (betas, lower, upper, target, squares):
                prefetch(array, far)
            prefetch(starts, far)
            for step in (0, 8, 16):
                prefetch(values, near + step)
                prefetch(places, near + step)
            i = order[k]
            start, stop, beta = starts[i], starts[i + 1], betas[i]
            slope = target[i] - _product(values, places, start, stop, weights) - intercept - penalty * total
            above = -np.inf if beta >= upper[i] else slope - (epsilon if beta >= 0 else -epsilon)
            below = np.inf if beta <= lower[i] else slope - (epsilon if beta > 0 else -epsilon)
            if above < lowest and below > highest:
                continue
            order[k], order[kept] = order[kept], i
            kept += 1
            top, bottom = max(top, above), min(bottom, below)
            if above > 0 or below < 0:
                curvature = squares[i] + penalty
                unclipped = beta + slope / curvature
                unclipped = np.sign(unclipped) * max(abs(unclipped) - epsilon / curvature, 0.0)
                betas[i] = min(max(unclipped, lower[i]), upper[i])
                total += betas[i] - beta
                _add(values, places, start, stop, betas[i] - beta, weights)
        visits += active + 1
        intercept += penalty * total
        active, highest, lowest = kept, top / 4 if top > 0 else np.inf, bottom / 4 if bottom < 0 else -np.inf
        gap = top - bottom + penalty * abs(total)
        if was_whole:
            is_done, progress[GOAL] = gap < tolerance, max(gap / 8, 0.9 * tolerance)
        elif gap < progress[GOAL]:
            active, highest, lowest = len(order), progress[GOAL], -progress[GOAL]
    progress[INTERCEPT], progress[TOTAL], progress[ACTIVE] = intercept, total, active
    progress[TOP], progress[BOTTOM], progress[SEED] = highest, lowest, seed >> np.uint64(11)
    return visits, is_done
