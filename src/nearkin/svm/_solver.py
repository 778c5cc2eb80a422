"""The dual problem of support vector classification and regression:

    maximise    target . beta - epsilon |beta|_1 - beta' K beta / 2
    subject to  lower <= beta <= upper  and  sum(beta) = 0

The model is f(x) = sum_i beta_i k(x_i, x) + intercept. A classifier has targets of 1 and -1, epsilon = 0, and
bounds of (0, C) and (-C, 0). It is solved by decomposition (Joachims 1999) with a large working set (Wen,
Shi, Li, He and Chen 2018): SMO on the set's own block, then kernel rows for the multipliers that moved.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from nearkin._runtime import checkpoint
from nearkin.svm._cache import RowCache
from nearkin.svm._growing import GrowingSet
from nearkin.svm._newton import newton_cost, newton_steps
from nearkin.svm._smo_loops import (
    BETA,
    FALL,
    GRADIENT,
    LOWER,
    RISE,
    UPPER,
    extreme_slopes,
    find_violating,
    intercept_of,
    mark_bounds,
    scale_bounds,
    set_multipliers,
    smo_steps,
)

if TYPE_CHECKING:
    from nearkin.svm._linear import FeatureProducts

    # Where the solver gets a working set's block, and the kernel rows that update the gradient.
    KernelRows = GrowingSet | RowCache | FeatureProducts

# Up to this many rows, the working set is all of them.
_MAX_SINGLE_SET = 400


@dataclass(frozen=True)
class StoppingCriteria:
    """When the solver stops.

    It stops once no pair of slopes differs by `tolerance`, after `max_steps` (-1 for a limit that follows the
    problem's size), or once the objective passes `max_objective`. `shrinking` lets a problem that is too
    large for its cache set aside the rows that violate nothing.
    """

    tolerance: float = 1e-3
    max_steps: int = -1
    shrinking: bool = True
    max_objective: float = np.inf


class Dual:
    """One problem and the multipliers so far, which start at zero."""

    def __init__(
        self, target: np.ndarray, lower: np.ndarray, upper: np.ndarray, epsilon: float = 0.0
    ) -> None:
        self.target, self.epsilon, self.steps = target, float(epsilon), 0
        self.state = np.zeros((6, len(target)))
        self.state[GRADIENT], self.state[LOWER], self.state[UPPER] = target, lower, upper
        self.mark_bounds()

    def __len__(self) -> int:
        return len(self.target)

    @property
    def beta(self) -> np.ndarray:
        return self.state[BETA]

    @property
    def intercept(self) -> float:
        return intercept_of(self.state)

    @property
    def kernel_sums(self) -> np.ndarray:
        """K beta: the model's values on the training rows, less the intercept."""
        return self.target - self.state[GRADIENT]

    @property
    def is_free(self) -> np.ndarray:
        return self.state[RISE] == self.state[FALL]

    def mark_bounds(self) -> None:
        mark_bounds(self.state, self.epsilon, 0, len(self))

    def gap(self) -> float:
        _, top, bottom = extreme_slopes(self.state)
        return top - bottom

    def objective(self) -> float:
        return float(
            self.beta @ (self.target + self.state[GRADIENT]) / 2 - self.epsilon * np.abs(self.beta).sum()
        )

    def scale_bounds(self, ratio: float) -> None:
        """Multiply the bounds by a ratio of 1 or more, keeping this solution as a warm start."""
        scale_bounds(self.state, self.target, ratio)
        self.mark_bounds()
        self.steps = 0

    def move(self, rows: np.ndarray, beta: np.ndarray, cache: "KernelRows") -> bool:
        """Set some multipliers, within their bounds and keeping their sum. Returns whether any changed."""
        moved, changes, is_free = np.empty_like(rows), np.empty_like(beta), np.empty(len(rows), bool)
        if count := set_multipliers(self.state, self.epsilon, rows, beta, moved, changes, is_free):
            cache.subtract(moved[:count], changes[:count], self.state[GRADIENT], is_free[:count])
        return bool(count)

    def part(self, rows: np.ndarray) -> "Dual":
        """The problem over some rows, with the others fixed. Its objective is not the whole one's."""
        part = object.__new__(Dual)
        part.target, part.epsilon, part.steps = self.target[rows], self.epsilon, 0
        part.state = self.state.take(rows, axis=1)
        return part


def solve(dual: Dual, cache: "KernelRows", criteria: StoppingCriteria) -> bool:
    """Improve `dual` in place, and return whether it reached the tolerance. The cache may serve again."""
    limit = criteria.max_steps if criteria.max_steps >= 0 else dual.steps + max(3_000_000, 500 * len(dual))
    # Slopes are no more exact than the targets that they start from.
    tolerance = max(criteria.tolerance, 1e-13 * float(np.abs(dual.target).max()))
    return _decompose(
        dual, cache, StoppingCriteria(tolerance, limit, criteria.shrinking, criteria.max_objective)
    )


def _decompose(dual: Dual, cache: "KernelRows", criteria: StoppingCriteria) -> bool:
    last_used, effort, rounds = np.zeros(len(dual)), 0.0, 0
    while (gap := dual.gap()) >= criteria.tolerance:
        checkpoint()
        if dual.steps >= criteria.max_steps or (
            criteria.max_objective < np.inf and dual.objective() > criteria.max_objective
        ):
            return False
        left = criteria.max_steps - dual.steps
        if isinstance(cache, GrowingSet):
            rows, block = cache.next_block(dual.state)
            part = dual.part(rows)
            # Stopping early pays only if rows are still to join, or many may reach a bound.
            goes_on = cache.is_nearly_complete and 2 * part.is_free.sum() > len(part)
            goal = max(0.9 * criteria.tolerance, gap / (1000 if goes_on else 10))
            effort = _solve_block(part, block, goal, left, effort)
        elif criteria.shrinking and isinstance(cache, RowCache) and len(rows := _active_rows(dual, cache)):
            part = dual.part(rows)
            goal = max(criteria.tolerance, gap / 30)
            _decompose(part, cache.narrowed(rows), StoppingCriteria(goal, min(left, 20 * len(dual))))
        else:
            rounds += 1
            random_factors = np.resize(np.roll(_random_factors(), 3001 * rounds), len(dual))
            rows = _working_set(dual, last_used, random_factors, cache.largest_block)
            part = dual.part(rows)
            # Half the tolerance, so that rows outside the set rarely undo the last round.
            goal = criteria.tolerance if len(rows) == len(dual) else max(criteria.tolerance / 2, gap / 10)
            effort = _solve_block(part, cache.block(rows), goal, left, effort)
            last_used[rows] = rounds
        dual.steps += part.steps
        if not dual.move(rows, part.beta, cache):
            return False
    return bool(gap < criteria.tolerance)


def smo_allowance(rows: int) -> int:
    """The steps of SMO on a block, after which Newton steps are considered."""
    return 2 * rows + 2000


def _solve_block(part: Dual, block: np.ndarray, goal: float, limit: int, effort: float) -> float:
    """Run SMO. Newton steps may take as long as SMO has spent without converging: the returned `effort`."""
    half_diagonal, slots = block.diagonal() / block.dtype.type(2), np.arange(len(block))
    largest = max(float(np.abs(half_diagonal).max()), 1e-300)
    for _ in range(4):
        allowed = min(limit - part.steps, smo_allowance(len(part)))
        steps = smo_steps(
            block, slots, half_diagonal, part.state, (part.epsilon, goal, largest, allowed), -1
        )[0]
        part.steps += steps
        if steps < allowed or part.steps >= limit:
            break
        effort += steps * (len(part) + 100)
        if effort >= newton_cost(int(part.is_free.sum())):
            newton_steps(block, part.state, part.epsilon, effort)
            effort = 0.0
    return effort


def _working_set(dual: Dual, last_used: np.ndarray, random_factors: np.ndarray, largest: int) -> np.ndarray:
    """Violators in each direction, then the free multipliers used last, then the rows nearest to violating.

    The worst violators resemble each other, so that mending a few overshoots for the rest. Each violation is
    therefore multiplied by a random factor, which cuts the rounds to a third on noisy data.
    """
    is_free = dual.is_free
    free = int(is_free.sum())
    size = min(min(96 + len(dual) // 32, 1024) + 3 * free // 2, largest)
    if len(dual) <= min(max(_MAX_SINGLE_SET, 5 * size // 4), largest):
        return np.arange(len(dual))
    slopes = dual.state[GRADIENT] - dual.intercept
    above, below = -(slopes + dual.state[RISE]), slopes + dual.state[FALL]
    worst = [above.argmin(), below.argmin()]
    above, below = np.maximum(above, above * random_factors), np.maximum(below, below * random_factors)
    side = max(size // 6, (size - free) // 3)
    rank = np.minimum(above, below)
    rank[is_free] = -1e100 * (1 + last_used[is_free])
    rank[np.argpartition(above, side)[:side]] = rank[np.argpartition(below, side)[:side]] = -1e200
    rank[worst] = -np.inf
    return np.sort(np.argpartition(rank, size)[:size])


@lru_cache(maxsize=1)
def _random_factors() -> np.ndarray:
    return np.random.default_rng(0).random(8191) ** 16 + 1e-30


def _active_rows(dual: Dual, cache: RowCache) -> np.ndarray:
    """The rows in some violating pair; none unless they are under half of all, and the cache is too small."""
    if cache.recomputed <= cache.largest_block // 4:
        return np.empty(0, np.int64)
    rows = np.empty(len(dual) + 1, np.int64)
    rows = rows[: find_violating(dual.state, np.arange(len(dual)), rows)]
    return rows if 2 * len(rows) < len(dual) else rows[:0]
