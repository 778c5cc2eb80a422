"""An active-set step, for the ill-conditioned problems on which SMO converges slowly."""

import numpy as np
from scipy import linalg

from nearkin._runtime import checkpoint
from nearkin.svm._smo_loops import BETA, FALL, GRADIENT, LOWER, RISE, UPPER, mark_bounds


def newton_cost(free: int) -> float:
    """Roughly, in the unit of one row of one SMO step."""
    return 1e5 + free**3 / 20 + 30 * free**2


def newton_steps(block: np.ndarray, state: np.ndarray, epsilon: float, effort: float) -> None:
    """Head for the optimum over the free multipliers, fixing each that meets a bound on the way.

    Every move is an exact line search, so a poor direction can waste time but never lose ground.
    """
    free = np.flatnonzero(state[RISE] == state[FALL])
    if len(free) < 2:
        return
    kernel = block[np.ix_(free, free)].astype(np.float64)
    inverse = _inverse_on_plane(kernel, 1e4 * np.finfo(block.dtype).eps if block.itemsize == 8 else 1e-6)
    if inverse is None:
        return
    beta, lower, upper = state[BETA, free], state[LOWER, free], state[UPPER, free]
    if epsilon:
        lower, upper = (
            np.where(beta > 0, lower.clip(min=0), lower),
            np.where(beta < 0, upper.clip(max=0), upper),
        )
    slopes, moving = state[GRADIENT, free] + state[RISE, free], np.ones(len(free), dtype=bool)
    for _ in range(min(len(free) - 1, 2 + int(effort / (5e4 + 2 * len(free) ** 2)))):
        checkpoint()
        slopes -= slopes[moving].mean()
        direction = inverse @ (slopes * moving)
        direction = (direction - direction[moving].mean()) * moving
        change = kernel @ direction
        gain, curvature = slopes @ direction, direction @ change
        if not gain > 0:
            break
        ends = np.where(direction > 0, upper, lower)
        room = np.divide(ends - beta, direction, out=np.full(len(free), np.inf), where=direction != 0)
        first = room.argmin()
        step = min(room[first], gain / curvature) if curvature > 0 else room[first]
        beta = np.clip(beta + step * direction, lower, upper)
        slopes -= step * change
        if step < room[first]:
            break
        beta[first], moving[first] = ends[first], False
        if not inverse[first, first] > 0:
            break
        inverse -= np.outer(inverse[first], inverse[first] / inverse[first, first])
    state[GRADIENT] -= (beta - state[BETA, free]) @ block[free, : len(block)]
    state[BETA, free] = beta
    mark_bounds(state, epsilon, 0, state.shape[1])


def _inverse_on_plane(kernel: np.ndarray, ridge: float) -> np.ndarray | None:
    """The inverse among vectors that sum to zero. With the ridge, flat directions run straight to a bound."""
    scale = np.abs(kernel.diagonal()).mean() or 1.0
    for share in (ridge, 100 * ridge):
        factor, failed = linalg.lapack.dpotrf(kernel / scale + share * np.eye(len(kernel)), overwrite_a=True)
        if not failed:
            triangle = linalg.lapack.dpotri(factor, overwrite_c=True)[0]
            inverse = triangle + np.triu(triangle, 1).T
            sums = inverse.sum(axis=1)
            return inverse - np.outer(sums, sums / sums.sum())
    return None
