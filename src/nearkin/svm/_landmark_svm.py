"""The support vector problem on landmarks, in the primal:

    minimise  beta' K_zz beta / 2 + sum_i loss_i(r_i),  where  r = target - K beta - intercept

Here loss_i(r) is the largest of a r - epsilon |a| for lower_i <= a <= upper_i: the hinge, or the
epsilon-insensitive loss. The augmented Lagrangian method (Rockafellar 1976; for SVMs, Yan and Li 2020) rounds
its corners, about the multipliers a found so far. Each rounded problem is solved by conjugate gradients with
exact line searches, preconditioned by the Hessian of a sample of the rows in and near the corners.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nearkin._runtime import single_threaded_blas, track
from nearkin.svm._cholesky import solve_factorised
from nearkin.svm._landmark_loops import block_times
from nearkin.svm._landmarks import LandmarkKernel
from nearkin.svm._rows_loops import subtract_rows

MAX_STEPS = 1000
# The width of the corners, in the target's spread: at first, its factor from round to round, and at least.
_FIRST_WIDTH, _NARROWING, _LEAST_WIDTH = 4.0, 0.25, 0.003
# The preconditioner is renewed once the steps since have cost this many times as much as renewing it.
_PATIENCE, _MOST_STEPS_PER_RENEWAL = 4, 12
_USUAL_STEPS = 30


@dataclass(frozen=True, eq=False)
class PrimalSolution:
    beta: np.ndarray
    intercept: float
    decisions: np.ndarray
    steps: int
    converged: bool


@dataclass(eq=False)
class RoundedLoss:
    """The loss whose slope goes from `lower` to `upper` over residuals of about `width`, through `centre`."""

    lower: np.ndarray
    upper: np.ndarray
    epsilon: float
    centre: np.ndarray
    width: float

    @property
    def steepness(self) -> np.ndarray:
        return (self.upper - self.lower) / self.width

    def slopes(self, residuals: np.ndarray) -> np.ndarray:
        steepness = self.steepness
        slopes = self.centre + steepness * residuals
        if self.epsilon:
            slopes -= np.clip(slopes, -steepness * self.epsilon, steepness * self.epsilon)
        return np.clip(slopes, self.lower, self.upper, out=slopes)

    def curvatures(self, slopes: np.ndarray) -> np.ndarray:
        is_inside = (self.lower < slopes) & (slopes < self.upper)
        return self.steepness * (is_inside & (slopes != 0) if self.epsilon else is_inside)

    def likely_curvatures(self, residuals: np.ndarray) -> np.ndarray:
        """Also for the rows that are near a corner, and may well reach it in the next steps."""
        steepness = self.steepness
        slopes, low, high = self.centre + steepness * residuals, self.lower, self.upper
        if self.epsilon:  # the corners on both sides are alike
            slopes, low = np.abs(slopes) - steepness * self.epsilon, 0 * low
        beyond = np.abs(slopes - np.clip(slopes, low, high)) / np.maximum(self.upper - self.lower, 1e-300)
        return steepness / np.square(1 + 4 * beyond)

    def exact(self, residuals: np.ndarray) -> float:
        beyond = residuals - np.clip(residuals, -self.epsilon, self.epsilon)
        return float(np.maximum(self.lower * beyond, self.upper * beyond).sum())

    def movement(self, slopes: np.ndarray) -> float:
        """How far the multipliers have moved from the centre, in units of the objective."""
        return float((np.square(slopes - self.centre) / np.maximum(self.steepness, 1e-300)).sum()) / 2

    def slack(self, residuals: np.ndarray, slopes: np.ndarray) -> float:
        """The part of the duality gap that comes from the rounding."""
        return self.exact(residuals) - float(slopes @ residuals - self.epsilon * np.abs(slopes).sum())


class _Preconditioner:
    """The inverse Hessian for beta and then the intercept, by way of the intercept's Schur complement."""

    def __init__(self, kernel: LandmarkKernel, curvatures: np.ndarray, seed: int) -> None:
        weights, hessian = kernel.sample(curvatures, _sample_size(kernel), seed), kernel.penalty.copy()
        kernel.add_products(hessian, weights)
        self._factor, mixed = kernel.factorised(hessian), _transposed_times(kernel, weights)
        self._coupling = solve_factorised(self._factor, mixed)
        self._complement = max(weights.sum() - mixed @ self._coupling, 1e-9 * weights.sum()) or 1.0

    def __call__(self, gradient: np.ndarray) -> np.ndarray:
        last = (gradient[-1] - self._coupling @ gradient[:-1]) / self._complement
        return np.append(solve_factorised(self._factor, gradient[:-1]) - last * self._coupling, last)


def _sample_size(kernel: LandmarkKernel) -> int:
    return int(max(2 * kernel.count, 4 * kernel.pass_cost / kernel.count**2))


def _steps_per_renewal(kernel: LandmarkKernel) -> float:
    renewal = kernel.count**2 * (min(len(kernel), _sample_size(kernel)) / 2 + kernel.count / 6)
    return _PATIENCE * renewal / (1.3 * kernel.pass_cost + 20 * kernel.count**2)


def solve_primal(
    kernel: LandmarkKernel,
    target: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    epsilon: float,
    tolerance: float,
    max_steps: int,
) -> PrimalSolution:
    """Stops once the objective is estimated to be within a share `tolerance` of its minimum."""
    is_regression = (lower * upper).any()
    unit = float(np.abs(target - np.median(target)).mean()) or 1.0 if is_regression else 1.0
    loss = RoundedLoss(lower, upper, epsilon, (lower + upper) / 2, _FIRST_WIDTH * unit)
    beta, intercept, residuals = np.zeros(kernel.count), 0.0, target.copy()
    slopes, pull = np.zeros(len(target)), np.zeros(kernel.count)
    direction = previous = np.zeros(kernel.count + 1)
    before, step, steps, renew_at, converged = np.inf, 1.0, 0, 0.0, False
    least_objective = 1e-9 * loss.exact(target)
    with single_threaded_blas(), track("Fitting", _USUAL_STEPS) as advance:
        for _ in range(2 * max_steps + MAX_STEPS):
            new = loss.slopes(residuals)
            pull, slopes = pull + _transposed_times(kernel, new - slopes), new
            penalised = kernel.penalty @ beta
            descent = np.append(pull - penalised, slopes.sum())
            if steps >= renew_at:
                precondition = _Preconditioner(kernel, loss.likely_curvatures(residuals), steps)
                before, renew_at = np.inf, steps + min(_steps_per_renewal(kernel), _MOST_STEPS_PER_RENEWAL)
            preconditioned = precondition(descent)
            decrement, slack = descent @ preconditioned, loss.slack(residuals, slopes)
            # What the next step would gain if it were as long as the last, and twice that for all later ones.
            remaining = 3 * step * decrement / 2
            objective = beta @ penalised / 2 + loss.exact(residuals)
            converged = remaining + slack <= tolerance * max(objective, least_objective)
            if converged or steps >= max_steps:
                break
            # Rockafellar's rule: the multipliers are taken once their error is small beside their change.
            if remaining <= min(slack, loss.movement(slopes)):
                loss.centre, loss.width = slopes, max(loss.width * _NARROWING, _LEAST_WIDTH * unit)
                before = np.inf
                continue
            # Polak and Ribiere's direction, which starts afresh wherever `before` is infinite.
            direction = preconditioned + direction * max((descent - previous) @ preconditioned / before, 0)
            previous, before = descent, decrement
            change = _times(kernel, direction[:-1]) + direction[-1]
            curvature = direction[:-1] @ (kernel.penalty @ direction[:-1])
            length = _line_search(loss, residuals, change, penalised @ direction[:-1], curvature)
            beta, intercept = beta + length * direction[:-1], intercept + length * direction[-1]
            residuals -= length * change
            # One very short step says little of the next.
            step, steps = max(length, step / 2), steps + 1
            advance()
    return PrimalSolution(beta, float(intercept), target - residuals, steps, bool(converged))


def _times(kernel: LandmarkKernel, vector: np.ndarray) -> np.ndarray:
    out = np.empty(len(kernel))

    def work(blocks: Iterator[tuple[np.ndarray, np.ndarray]]) -> None:
        for rows, block in blocks:
            block_times(block, vector, out[rows[0] : rows[-1] + 1])

    kernel.map_blocks(work, np.arange(len(kernel)))
    return out


def _transposed_times(kernel: LandmarkKernel, vector: np.ndarray) -> np.ndarray:
    """Only the rows where the vector is not zero are computed."""

    def work(blocks: Iterator[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        total = np.zeros(kernel.count)
        for rows, block in blocks:
            subtract_rows(block, np.arange(len(rows)), -vector[rows], 0, total)
        return total

    return kernel.map_blocks(work, vector.nonzero()[0]) + np.zeros(kernel.count)


def _line_search(
    loss: RoundedLoss, residuals: np.ndarray, change: np.ndarray, slope: float, curvature: float
) -> float:
    """The root of the derivative along a line, by Newton's method within a bracket."""
    step, low, high, squares, first = 0.0, 0.0, np.inf, change * change, None
    for _ in range(60):
        slopes = loss.slopes(residuals - step * change)
        derivative = slope + step * curvature - slopes @ change
        first = derivative if first is None else first
        if first >= 0 or abs(derivative) <= 1e-3 * -first:
            break
        low, high = (step, high) if derivative < 0 else (low, step)
        second = curvature + loss.curvatures(slopes) @ squares
        step = step - derivative / second if second > 0 else np.inf
        if not low < step < high:
            step = (low + high) / 2 if high < np.inf else 2 * low + 1
    return step
