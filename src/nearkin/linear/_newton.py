"""Minimise the log loss plus sum(ridge * B^2) / 2 by Newton's method with a line search.

A small Hessian is factorised. A large one is solved by conjugate gradients (Lin, Weng and Keerthi 2008),
preconditioned first by its diagonal and then by each class's block; a better preconditioner is built
whenever the iterations since the last have cost as much as it would. The gradient is always in double
precision, and the search ends when the Newton decrement is negligible.

Softmax does not change when all classes' scores move alike, so the slopes are kept summing to zero over
the classes, as they do at the penalised minimum.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from nearkin._runtime import cached_property, checkpoint
from nearkin.linear._conjugate_gradients import conjugate_gradients
from nearkin.linear._descent import jittered_cholesky
from nearkin.linear._likelihood import Likelihood
from nearkin.linear._matrix import MAX_GRAM_SIZE

RELATIVE_GAIN = 1e-9
_MAX_STEPS = 500
_MAX_TRIALS = 60
_MAX_PRODUCTS = 1_000
_MAX_BLOCK_CELLS = 10_000_000
# An unpenalised loss this small means that every row is on its own side, by a wide margin.
_SEPARABLE_LOSS = 1e-9
NEGLIGIBLE_OBJECTIVE = 1e-70


@dataclass(frozen=True)
class NewtonResult:
    slopes: np.ndarray
    steps: int
    converged: bool = True
    separable: bool = False


class NewtonSolver:
    """Keeps its preconditioner from one penalty to the next."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        width, scores = likelihood.width, likelihood.scores
        size, product = width * scores, likelihood.product_cost
        across = likelihood.rows * size * (3 + 0.03 * size) if scores > 1 else 0
        whole = scores * likelihood.gram_cost + across + 0.015 * size**3
        blocks = scores * (likelihood.gram_cost * min(1, 3 / scores) + 0.06 * width**3 + 1e5)
        # Costs in Hessian-vector products.
        self._whole_cost = whole / product if size <= MAX_GRAM_SIZE else np.inf
        self._blocks_cost = blocks / product if scores * width**2 <= _MAX_BLOCK_CELLS else np.inf
        self._is_direct = self._whole_cost <= 15
        self._inverses: np.ndarray | None = None
        self._spent = 0

    def minimise(self, slopes: np.ndarray, ridge: np.ndarray) -> NewtonResult:
        """From the start `slopes`; `ridge` has one weight for each column."""
        likelihood, ridge, free = self._likelihood, ridge[:, None], not ridge.any()
        objective = likelihood.start(slopes) + float(np.vdot(slopes, ridge * slopes)) / 2
        accuracy, patience = 0.3, 2
        for steps in range(1, _MAX_STEPS + 1):
            gradient = self._centred(likelihood.gradient() + ridge * slopes)
            direction = self._direction(gradient, ridge, accuracy)
            decrement = -float(np.vdot(gradient, direction))
            settled = decrement <= 2 * RELATIVE_GAIN * objective
            step, objective = self._line_search(slopes, direction, ridge, objective, decrement)
            slopes = slopes + step * direction
            if objective < (_SEPARABLE_LOSS if free else NEGLIGIBLE_OBJECTIVE):
                return NewtonResult(slopes, steps, separable=free)
            accuracy = min(0.3, max(0.01, (max(decrement, 0) / objective) ** 0.25))
            if (settled or not step) and not self._upgrade_preconditioner(gradient, ridge, objective):
                # Where the likelihood has no maximum, every Newton step moves some log odds by 1 or more.
                if not (free and patience and likelihood.largest_change() > 0.5):
                    # A far outlier's log odds move that much by rounding alone.
                    drifting = free and likelihood.largest_change(ceiling=100) > 0.5
                    return NewtonResult(slopes, steps, decrement <= 1e-6 * objective, drifting)
                patience -= 1
        return NewtonResult(slopes, _MAX_STEPS, converged=False)

    def _centred(self, slopes: np.ndarray) -> np.ndarray:
        return slopes if slopes.shape[1] == 1 else slopes - slopes.mean(axis=1, keepdims=True)

    def _line_search(
        self, slopes: np.ndarray, direction: np.ndarray, ridge: np.ndarray, objective: float, decrement: float
    ) -> tuple[float, float]:
        """Take a step that lowers the objective enough. Gives its length and the new objective."""
        likelihood, step = self._likelihood, 1.0

        def penalised(loss: float, rate: float) -> tuple[float, float]:
            moved = slopes + step * direction
            ridge_gradient = ridge * moved
            value = loss + float(np.vdot(ridge_gradient, moved)) / 2
            return value, rate + float(np.vdot(ridge_gradient, direction))

        value, rate = penalised(*likelihood.set_direction(direction))
        short, long = 0.0, np.inf
        for _ in range(_MAX_TRIALS):
            if not value <= objective * (1 + 1e-13) - 1e-4 * step * decrement:
                long, step = step, (short + step) / 2 if short else step / 4
            elif rate >= -0.15 * decrement:
                break
            elif np.isfinite(long):
                # Ending where some row's loss starts to rise puts that row into the next Hessian.
                if rate >= -0.5 * decrement or long - step < 0.01 * long:
                    break
                short, step = step, (step + long) / 2
            elif step == 1 and decrement > 1e-3 * objective:
                # The loss flattens as rows become certain, so early Newton steps fall short.
                short, step = step, min(1.3 / max(1 + rate / decrement, 0.1), 3.0)
            else:
                break
            value, rate = penalised(*likelihood.try_step(step))
        else:
            step = short
            value, _ = penalised(*likelihood.try_step(step))
        likelihood.accept(step)
        return step, value

    def _direction(self, gradient: np.ndarray, ridge: np.ndarray, accuracy: float) -> np.ndarray:
        if not gradient.any():
            return gradient
        if self._is_direct:
            factor = jittered_cholesky(definite_hessian(self._likelihood, ridge))
            direction = lapack.dpotrs(factor.T, -gradient.T.ravel(), lower=True)[0]
            return self._centred(np.ascontiguousarray(direction.reshape(gradient.shape[::-1]).T))
        if self._spent >= self._blocks_cost:
            self._invert_blocks(ridge)
        return self._conjugate_gradients(gradient, ridge, accuracy)

    def _upgrade_preconditioner(self, gradient: np.ndarray, ridge: np.ndarray, objective: float) -> bool:
        """Before stopping, move on to a preconditioner that sees directions which the diagonal may hide."""
        if self._is_direct or self._inverses is not None or np.isinf(self._blocks_cost):
            return False
        held = ridge[:, 0] > 0
        # Strong convexity may already bound what is left to gain.
        if held.any() and np.sum(np.square(gradient[held]) / ridge[held]) <= 1e-6 * objective:
            return False
        self._invert_blocks(ridge)
        return True

    @cached_property
    def _uses_float32(self) -> bool:
        """Whether single precision is both worth a copy and enough to tell the columns apart."""
        if self._likelihood.is_sparse or self._likelihood.product_cost < 500_000:
            return False
        moments = self._likelihood.second_moments
        return bool((jittered_cholesky(moments).diagonal() ** 2 > 1e-4 * moments.diagonal()).all())

    def _invert_blocks(self, ridge: np.ndarray) -> None:
        blocks = self._likelihood.hessian_blocks(self._uses_float32)
        for block in blocks:
            checkpoint()
            np.fill_diagonal(block, block.diagonal() + ridge[:, 0])
            block[:] = lapack.dtrtri(jittered_cholesky(block).T, lower=True)[0]
        self._inverses, self._spent = blocks, 0

    def _conjugate_gradients(self, gradient: np.ndarray, ridge: np.ndarray, accuracy: float) -> np.ndarray:
        likelihood, inverses = self._likelihood, self._inverses
        single = inverses is not None and self._uses_float32
        if inverses is None:
            # The same in every class, so that it keeps the slopes summing to zero.
            diagonal = likelihood.hessian_diagonal().mean(axis=1, keepdims=True) + ridge + 1e-200

        def precondition(residual: np.ndarray) -> np.ndarray:
            if inverses is None:
                return self._centred(residual / diagonal)
            solved = inverses.transpose(0, 2, 1) @ (inverses @ residual.T.copy()[:, :, None])
            return self._centred(np.ascontiguousarray(solved[:, :, 0].T))

        def times(direction: np.ndarray) -> np.ndarray:
            return likelihood.hessian_times(direction, single) + ridge * direction

        # Past either bound, the next better method would have been cheaper.
        enough = max(self._whole_cost, 30)
        most = int(min(_MAX_PRODUCTS, enough, max(2 * self._blocks_cost, 100))) + 1
        direction, products = conjugate_gradients(times, precondition, -gradient, accuracy, most)
        self._spent, self._is_direct = self._spent + products, products > enough
        return direction


def definite_hessian(likelihood: Likelihood, ridge: np.ndarray) -> np.ndarray:
    """The objective's Hessian, score after score, made definite where all of softmax's scores move alike."""
    hessian, scores = likelihood.hessian(), likelihood.scores
    np.fill_diagonal(hessian, hessian.diagonal() + np.tile(ridge.ravel(), scores))
    if scores > 1:
        column = np.arange(likelihood.width)
        typical = hessian.diagonal().reshape(scores, -1).mean(axis=0)
        hessian.reshape(scores, -1, scores, len(column))[:, column, :, column] += (
            typical[:, None, None] / scores
        )
    return hessian
