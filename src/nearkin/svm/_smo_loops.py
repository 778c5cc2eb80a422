"""Sequential minimal optimisation with second-order selection (Fan, Chen and Lin 2005).

The problem is the one stated in `_solver.py`. Its `state` has one column for each row of the data:

    BETA          the multiplier
    GRADIENT      target - K beta
    LOWER, UPPER  the multiplier's bounds
    RISE          GRADIENT + RISE is the objective's slope as the multiplier rises; -inf if it cannot
    FALL          GRADIENT + FALL is that slope just below the multiplier; inf if it cannot fall

The optimum is reached when no slope above exceeds a slope below. Bounds enter as infinities, so the passes
have no branches. They choose by integer keys, whose high bits rank a value and whose low bits are its index:
the largest key is then one vector instruction. The ranking is approximate; the stopping test is not.
"""

import numpy as np

from nearkin._runtime import Bools, Floats, Floats2D, Ints, Reals, Reals2D, jit

BETA, GRADIENT, LOWER, UPPER, RISE, FALL = range(6)

_LOWEST_KEY = -(1 << 31)


@jit()
def mark_bounds(state: Floats2D, epsilon: float, first: int, last: int) -> None:
    """Set RISE and FALL from the multipliers."""
    for t in range(first, last):
        beta = state[BETA, t]
        state[RISE, t] = -np.inf if beta >= state[UPPER, t] else (-epsilon if beta >= 0 else epsilon)
        state[FALL, t] = np.inf if beta <= state[LOWER, t] else (-epsilon if beta > 0 else epsilon)


@jit()
def extreme_slopes(state: Floats2D) -> tuple[int, float, float]:
    """The row with the highest slope above, that slope, and the lowest slope below."""
    gradient, rise, fall = state[GRADIENT], state[RISE], state[FALL]
    best, top, bottom = 0, -np.inf, np.inf
    for t in range(len(gradient)):
        if gradient[t] + rise[t] >= top:
            best, top = t, gradient[t] + rise[t]
        bottom = min(bottom, gradient[t] + fall[t])
    return best, top, bottom


@jit()
def intercept_of(state: Floats2D) -> float:
    """The mean slope of the free multipliers; without any, the middle of the range that the others allow."""
    total, count = 0.0, 0
    for t in range(state.shape[1]):
        if state[RISE, t] == state[FALL, t]:
            total += state[GRADIENT, t] + state[RISE, t]
            count += 1
    if count:
        return total / count
    _, top, bottom = extreme_slopes(state)
    if top == -np.inf or bottom == np.inf:
        return top if top > -np.inf else (bottom if bottom < np.inf else 0.0)
    return (top + bottom) / 2


@jit(inline=True)
def _key(bits: np.int32, index: int, mask: int) -> np.int32:
    """Numba widens integers at each operation, and the casts keep a vector eight keys wide."""
    return np.int32(np.int32(bits & np.int32(~mask)) | np.int32(index))


@jit(inner=True, reorder=True)
def _select_second(
    state: np.ndarray, row: np.ndarray, half_diagonal: np.ndarray, i: int, top: float, constants: tuple
) -> tuple[int, float]:
    """The row whose fall gains most as row i rises, and the largest difference of slopes."""
    mask, unit, flattest = constants
    gradient, fall, own = state[GRADIENT], state[FALL], half_diagonal[i]
    best = widest = np.int32(_LOWEST_KEY)
    for t in range(len(gradient)):
        slope = np.float32(top - gradient[t] - fall[t])
        curvature = np.float32((own + half_diagonal[t] - row[t]) * unit)
        gain = np.float32(slope * abs(slope) / (curvature if curvature > flattest else flattest))
        best = max(best, _key(gain.view(np.int32), t, mask))
        widest = max(widest, np.float32(slope).view(np.int32))
    return int(best & mask), float(np.int32(widest).view(np.float32))


@jit(inner=True, reorder=True)
def _update_gradient(
    state: np.ndarray, first: np.ndarray, second: np.ndarray, step: float, near: float, mask: int
) -> int:
    """Update the gradient, and return the row with the highest slope above, ranked from a value `near` it."""
    gradient, rise = state[GRADIENT], state[RISE]
    best = np.int32(_LOWEST_KEY)
    for t in range(len(gradient)):
        value = gradient[t] - step * (np.float64(first[t]) - np.float64(second[t]))
        gradient[t] = value
        bits = np.float32(value - near + rise[t]).view(np.int32)
        ordered = np.int32(bits ^ np.int32(0x7FFFFFFF)) if bits < 0 else bits
        best = max(best, _key(ordered, t, mask))
    return int(best & mask)


@jit(inner=True)
def _update_pair(state: np.ndarray, i: int, j: int, unclipped: float, epsilon: float) -> float:
    """Raise i and lower j by `unclipped`, or as far as a bound or the kink at zero allows."""
    raised, lowered = state[BETA, i], state[BETA, j]
    ceiling = min(state[UPPER, i], 0.0) if epsilon > 0 and raised < 0 else state[UPPER, i]
    floor = max(state[LOWER, j], 0.0) if epsilon > 0 and lowered > 0 else state[LOWER, j]
    step = min(unclipped, ceiling - raised, lowered - floor)
    # A multiplier within rounding of its bound is put on it, or it would count as a support vector.
    state[BETA, i] = ceiling if step >= (ceiling - raised) * (1 - 1e-13) else raised + step
    state[BETA, j] = floor if step >= (lowered - floor) * (1 - 1e-13) else lowered - step
    mark_bounds(state, epsilon, i, i + 1)
    mark_bounds(state, epsilon, j, j + 1)
    return step


@jit()
def smo_steps(
    matrix: Reals2D,
    slots: Ints,
    half_diagonal: Reals,
    state: Floats2D,
    settings: tuple[float, float, float, int],
    i: int,
) -> tuple[int, int, int]:
    """Take at most `limit` steps of SMO.

    Row t of the kernel matrix is `matrix[slots[t]]`. `largest` is the largest magnitude in `half_diagonal`.

    Returns the steps taken, the row that is needed next but has no slot (or -1), and the `i` with which to
    resume once it has one. A first call gives i = -1.
    """
    epsilon, tolerance, largest, limit = settings
    mask = 1
    while mask < len(half_diagonal) - 1:
        mask = 2 * mask + 1
    constants = (
        mask,
        half_diagonal.dtype.type(1 / largest),
        np.float32(1e-6 if matrix.itemsize == 4 else 1e-14),
    )
    # Pairs that differ by much less than the tolerance are never worth a step, however flat their line.
    slack = tolerance / 8
    steps, is_exact = 0, i < 0
    while steps < limit:
        if is_exact:
            i, top, bottom = extreme_slopes(state)
            if not top - bottom >= tolerance:
                break
        if slots[i] < 0:
            return steps, i, -1 if is_exact else i
        top, first = state[GRADIENT, i] + state[RISE, i], matrix[slots[i]]
        j, widest = _select_second(state, first, half_diagonal, i, top - slack, constants)
        slope = top - state[GRADIENT, j] - state[FALL, j]
        if not slope > 0 or (widest + slack < tolerance and not is_exact):
            if is_exact:
                break
            is_exact = True
            continue
        if slots[j] < 0:
            return steps, j, -1 if is_exact else i
        second = matrix[slots[j]]
        curvature = (np.float64(first[i]) - second[i]) + (np.float64(second[j]) - first[j])
        step = _update_pair(state, i, j, slope / max(curvature, 1e-15 * largest), epsilon)
        i, is_exact = _update_gradient(state, first, second, step, top, mask), False
        steps += 1
    return steps, -1, -1


@jit()
def scale_bounds(state: Floats2D, target: Floats, ratio: float) -> None:
    """Widen the bounds by `ratio`, and the multipliers with them if many are at a bound."""
    bounded = used = 0
    for t in range(len(target)):
        if state[BETA, t] != 0:
            used += 1
            bounded += state[RISE, t] != state[FALL, t]
    factor = ratio if 2 * bounded > used else 1.0
    for t in range(len(target)):
        state[LOWER, t] *= ratio
        state[UPPER, t] *= ratio
        state[BETA, t] *= factor
        state[GRADIENT, t] = target[t] - factor * (target[t] - state[GRADIENT, t])


@jit(needed="on large tables")
def add_violators(state: Floats2D, places: Ints, members: Ints, count: int, most: int) -> int:
    """Add up to `most` violators to `members[:count]`, and return the new count. Others have the place -1.

    The worst violators resemble each other, so each of several interleaved groups of rows gives its own
    worst, in each direction.
    """
    level, groups = intercept_of(state), max(most // 2, 1)
    for sign, side in ((1.0, RISE), (-1.0, FALL)):
        gradient, offsets = state[GRADIENT], state[side]
        for group in range(groups):
            best, worst = -1, 0.0
            for t in range(group, len(places), groups):
                violation = sign * (gradient[t] + offsets[t] - level)
                if violation > worst and places[t] < 0:
                    best, worst = t, violation
            if best >= 0:
                members[count], places[best] = best, count
                count += 1
    return count


@jit()
def find_violating(state: Floats2D, rows: Ints, out: Ints) -> int:
    """Write the places among `rows` of those that are in some violating pair, and return how many."""
    _, top, bottom = extreme_slopes(state)
    count = 0
    for place, t in enumerate(rows):
        out[count] = place
        count += (state[GRADIENT, t] + state[RISE, t] >= bottom) | (
            state[GRADIENT, t] + state[FALL, t] <= top
        )
    return count


@jit()
def set_multipliers(
    state: Floats2D,
    epsilon: float,
    rows: Ints,
    beta: Floats,
    moved: Ints,
    changes: Floats,
    is_free: Bools,
) -> int:
    """Set the multipliers of `rows`. Describes those that changed, and returns how many."""
    count = 0
    for k, t in enumerate(rows):
        if beta[k] != state[BETA, t]:
            moved[count], changes[count], state[BETA, t] = t, beta[k] - state[BETA, t], beta[k]
            mark_bounds(state, epsilon, t, t + 1)
            is_free[count] = state[RISE, t] == state[FALL, t]
            count += 1
    return count
