"""Dual coordinate descent with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan 2008)."""

import numpy as np

from nearkin._runtime.jit import jit
from nearkin.svm._smo_loops import BETA, LOWER, UPPER

# What `memory` keeps between calls.
INTERCEPT, TOTAL, ACTIVE, TOP, BOTTOM, SEED = range(6)


@jit(reorder=True, inline=True)
def _product(values: np.ndarray, places: np.ndarray, weights: np.ndarray) -> float:
    """Dense rows have no `places`."""
    total = 0.0
    if len(places):
        for k in range(len(values)):
            total += values[k] * weights[places[k]]
    else:
        for k in range(len(values)):
            total += values[k] * weights[k]
    return total


@jit(reorder=True, inline=True)
def _add(values: np.ndarray, places: np.ndarray, amount: float, weights: np.ndarray) -> None:
    if len(places):
        for k in range(len(values)):
            weights[places[k]] += amount * values[k]
    else:
        for k in range(len(values)):
            weights[k] += amount * values[k]


@jit(reorder=True)
def descend(
    features: tuple,
    state: np.ndarray,
    target: np.ndarray,
    rules: tuple,
    order: np.ndarray,
    weights: np.ndarray,
    memory: np.ndarray,
) -> tuple[int, bool]:
    """Sweep the active rows in random order, up to `limit` visits. Returns those, and whether it is done.

    The sum of the multipliers is held at zero by the method of multipliers: it is penalised, and the
    intercept takes up the penalty after each sweep.
    """
    starts, places, values, squares = features
    epsilon, penalty, tolerance, limit = rules
    betas, lower, upper = state[BETA], state[LOWER], state[UPPER]
    intercept, total, active = memory[INTERCEPT], memory[TOTAL], int(memory[ACTIVE])
    highest, lowest, seed = memory[TOP], memory[BOTTOM], np.uint64(memory[SEED])
    visits, is_done = 0, False
    while visits < limit and not is_done:
        for k in range(active - 1, 0, -1):
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = (seed >> np.uint64(32)) * np.uint64(k + 1) >> np.uint64(32)
            order[k], order[other] = order[other], order[k]
        top, bottom, kept, was_whole = 0.0, 0.0, 0, active == len(order)
        for k in range(active):
            i = order[k]
            row, columns, beta = (
                values[starts[i] : starts[i + 1]],
                places[starts[i] : starts[i + 1]],
                betas[i],
            )
            slope = target[i] - _product(row, columns, weights) - intercept - penalty * total
            above = -np.inf if beta >= upper[i] else slope - (epsilon if beta >= 0 else -epsilon)
            below = np.inf if beta <= lower[i] else slope - (epsilon if beta > 0 else -epsilon)
            if above < lowest and below > highest:
                continue
            order[k], order[kept] = order[kept], i
            kept += 1
            top, bottom = max(top, above), min(bottom, below)
            if above > 0 or below < 0:
                curvature = squares[i] + penalty
                wish = beta + slope / curvature
                wish = np.sign(wish) * max(abs(wish) - epsilon / curvature, 0.0)
                betas[i] = min(max(wish, lower[i]), upper[i])
                total += betas[i] - beta
                _add(row, columns, betas[i] - beta, weights)
        visits += active + 1
        intercept += penalty * total
        active, highest, lowest = kept, top if top > 0 else np.inf, bottom if bottom < 0 else -np.inf
        if top - bottom + penalty * abs(total) < tolerance:
            is_done, active, highest, lowest = was_whole, len(order), np.inf, -np.inf
    memory[INTERCEPT], memory[TOTAL], memory[ACTIVE] = intercept, total, active
    memory[TOP], memory[BOTTOM], memory[SEED] = highest, lowest, seed >> np.uint64(11)
    return visits, is_done
