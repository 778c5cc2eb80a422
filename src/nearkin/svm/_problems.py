"""Several dual problems on one kernel matrix, each for several values of C."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import sparse

from nearkin._runtime import cached_property, checkpoint, parallel_map, single_threaded_blas, thread_count
from nearkin.data import Matrix, SparseMatrix
from nearkin.svm._batch_loops import solve_each
from nearkin.svm._cache import RowCache
from nearkin.svm._gram import Gram
from nearkin.svm._growing import GrowingSet
from nearkin.svm._linear import FeatureProducts
from nearkin.svm._solver import Dual, StoppingCriteria, smo_allowance, solve

# Problems up to this size cost less to solve than to set up in Python.
_SMALL = 400
# Limits for solving in one compiled call: past them, matrix products and a working set are quicker.
_MAX_ROWS_IN_BATCH, _MAX_COLUMNS_IN_BATCH = 2500, 64
_STEPS_PER_ROW = 20
_WORK_IN_CALL = 10_000_000


@dataclass(frozen=True, eq=False)
class Problems:
    """Problem p is over the ascending training rows `rows[starts[p]:starts[p + 1]]`. Bounds are for C = 1."""

    starts: np.ndarray
    rows: np.ndarray
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float = 0.0

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def owners(self) -> np.ndarray:
        """The problem of each entry."""
        return np.arange(len(self)).repeat(self.sizes)

    @classmethod
    def of_classes(cls, codes: np.ndarray, count: int, weights: np.ndarray, multiclass: str) -> "Problems":
        """As in scikit-learn, a pair's first class is positive, but of only two classes the second is."""
        kept = weights.nonzero()[0]
        if count == 2 or multiclass == "ovr":
            positives = np.arange(count == 2, count)
            members = [kept] * len(positives)
        else:
            of_class = [kept[codes[kept] == code] for code in range(count)]
            positives = np.arange(count).repeat(np.arange(count)[::-1])
            members = [np.sort(np.concatenate(pair), kind="stable") for pair in combinations(of_class, 2)]
        sizes, rows = [len(rows) for rows in members], np.concatenate(members)
        target = np.where(codes[rows] == positives.repeat(sizes), 1.0, -1.0)
        bounds = target * weights[rows]
        return cls(np.array([0, *sizes]).cumsum(), rows, target, np.minimum(bounds, 0), np.maximum(bounds, 0))

    @classmethod
    def of_numbers(cls, target: np.ndarray, weights: np.ndarray, epsilon: float) -> "Problems":
        rows = weights.nonzero()[0]
        starts, bounds = np.array([0, len(rows)]), weights[rows]
        return cls(starts, rows, target[rows], -bounds, bounds, float(epsilon))

    def without(self, is_held_out: np.ndarray) -> "Problems":
        """Entries that are held out can have no multiplier, but still get a decision."""
        return replace(self, lower=self.lower * ~is_held_out, upper=self.upper * ~is_held_out)

    def shifted(self, offsets: np.ndarray) -> "Problems":
        """Subtract from each target the value in `offsets`, a matrix of training rows by problems."""
        return replace(self, target=self.target - offsets[self.rows, self.owners])

    def unweighted(self) -> "Problems":
        return replace(self, lower=np.sign(self.lower), upper=np.sign(self.upper))

    def support(self, beta: np.ndarray) -> np.ndarray:
        """The training rows, ascending, that have a multiplier in some problem. `beta` may hold several."""
        return np.bincount(self.rows[beta.nonzero()[-1]]).nonzero()[0]

    def coefficients(self, beta: np.ndarray, support: np.ndarray) -> SparseMatrix:
        """The multipliers as a CSR matrix with a column for each of `support`, and a row for each problem.

        If `beta` has a row for each of several costs, their problems follow each other.
        """
        beta, entries = beta.ravel(), len(self.rows)
        used, places = beta.nonzero()[0], np.empty(self.rows.max() + 1, np.int32)
        places[support] = np.arange(len(support))
        ends = (np.arange(0, len(beta), entries)[:, None] + self.starts[1:]).ravel()
        starts = used.searchsorted(np.concatenate([[0], ends]))
        columns = places[self.rows[used % entries]]
        matrix = sparse.csr_matrix((beta[used], columns, starts), shape=(len(ends), len(support)))
        matrix.sort_indices()
        return matrix


class Solutions:
    """For each cost: each entry's multiplier and decision value, and each problem's intercept and status."""

    def __init__(self, problems: Problems, costs: int) -> None:
        self.beta, self.decisions = np.zeros((2, costs, len(problems.rows)))
        self.intercept = np.zeros((costs, len(problems)))
        self.steps = np.zeros((costs, len(problems)), dtype=np.int64)
        self.converged = np.zeros((costs, len(problems)), dtype=bool)


def solve_all(
    gram: Gram,
    features: Matrix | None,
    variants: Sequence[Problems],
    costs: np.ndarray,
    criteria: StoppingCriteria,
    budget: int,
    n_jobs: int | None,
) -> list[Solutions]:
    """Solve for each of the ascending costs. The variants differ only in their bounds, and share kernel rows.

    With `features`, whose inner products are the kernel, no kernel rows are computed.
    """
    problems, results = variants[0], [Solutions(variants[0], len(costs)) for _ in variants]
    with single_threaded_blas():
        is_batched = features is None and criteria.max_steps < 0
        is_batched &= len(problems) > 1 or _is_small_and_plain(gram, problems, criteria, budget)
        if (
            features is None
            and not (is_batched and _is_narrow_rbf(gram) and len(gram) > _SMALL)
            and _is_worth_storing(gram, problems, budget)
        ):
            gram, budget = gram.stored(n_jobs), budget - gram.whole_bytes
        if is_batched and (gram.matrix is not None or _is_narrow_rbf(gram)):
            for variant, result in zip(variants, results):
                _solve_small(gram, variant, costs, criteria, result, budget, n_jobs)
            if all(result.converged.all() for result in results):
                return results
        is_solved = np.all([result.converged.all(axis=0) for result in results], axis=0)
        left = [
            p for p in np.argsort(-problems.sizes, kind="stable") if not is_solved[p] and problems.sizes[p]
        ]
        threads = 1 if gram.is_serial else min(thread_count(n_jobs), max(len(left), 1))

        def solve_one(p: int) -> None:
            span = slice(problems.starts[p], problems.starts[p + 1])
            rows = problems.rows[span]
            cache: GrowingSet | RowCache | FeatureProducts
            if features is None:
                own, room = gram if len(rows) == len(gram) else gram.take(rows), budget // threads
                cache = GrowingSet(own, n_jobs) if GrowingSet.fits(own, room) else RowCache(own, room, n_jobs)
            else:
                cache = FeatureProducts(features if len(rows) == len(gram) else features[rows])
            for variant, result in zip(variants, results):
                lower, upper = costs[0] * variant.lower[span], costs[0] * variant.upper[span]
                dual = Dual(variant.target[span], lower, upper, variant.epsilon)
                for c in range(len(costs)):
                    if c:
                        dual.scale_bounds(costs[c] / costs[c - 1])
                    if isinstance(cache, FeatureProducts) and criteria.max_objective == np.inf:
                        cache.warm_start(dual, criteria)
                    result.converged[c, p] = solve(dual, cache, criteria)
                    result.intercept[c, p], result.steps[c, p] = dual.intercept, dual.steps
                    result.beta[c, span] = dual.beta
                    result.decisions[c, span] = dual.kernel_sums + result.intercept[c, p]

        parallel_map(solve_one, left, threads, "Fitting classes")
    for result in results:
        result.converged[:, problems.sizes == 0] = True
    return results


def _is_worth_storing(gram: Gram, problems: Problems, budget: int) -> bool:
    """Large problems of a quick kernel need only some rows; the others need, or share, nearly all."""
    shares_rows = len(problems) > 1 and problems.sizes.min() == len(gram)
    is_wanted = gram.is_slow or shares_rows or problems.sizes.mean() <= _SMALL
    return bool(is_wanted and gram.whole_bytes <= 0.9 * budget)


def _is_small_and_plain(gram: Gram, problems: Problems, criteria: StoppingCriteria, budget: int) -> bool:
    """Whether `solve` would begin a lone problem by plain SMO on its whole matrix, as a batch does."""
    fits = len(gram) == len(problems.rows) <= _SMALL and 5 * gram.whole_bytes <= budget
    is_resolved = criteria.tolerance > 1e-10 * max(np.abs(problems.target).max(), 1e-3)
    return bool(fits and is_resolved and criteria.max_objective == np.inf)


def _is_narrow_rbf(gram: Gram) -> bool:
    if gram.rbf_variance is None or gram.dtype != np.float32:
        return False
    return gram.packed.dense.shape[1] <= _MAX_COLUMNS_IN_BATCH and not len(gram.packed.matches)


def _solve_small(
    gram: Gram,
    problems: Problems,
    costs: np.ndarray,
    criteria: StoppingCriteria,
    out: Solutions,
    budget: int,
    n_jobs: int | None,
) -> None:
    largest = min(max(math.sqrt(max(budget, 0) / 8 / thread_count(n_jobs)), _SMALL), _MAX_ROWS_IN_BATCH)
    small = ((problems.sizes > 0) & (problems.sizes <= largest)).nonzero()[0]
    work = ((problems.sizes[small] + 50) ** 2).cumsum() * len(costs) // _WORK_IN_CALL
    arrays = problems.starts, problems.rows, problems.target, problems.lower, problems.upper, problems.epsilon
    results = out.beta, out.decisions, out.intercept, out.steps, out.converged
    settings = gram.diagonal, costs, criteria.tolerance, _STEPS_PER_ROW
    if len(problems) == 1 and gram.matrix is not None:
        # It stops where `solve` would turn to Newton steps, and leaves the problem to that.
        steps_per_row = smo_allowance(len(gram)) // (len(gram) + 50)
        settings = gram.matrix.diagonal().astype(np.float64), costs, criteria.tolerance, steps_per_row
    if (matrix := gram.matrix) is None:
        width = gram.packed.dense.shape[1]
        matrix = np.zeros((-(-width // 4) * 4 + 1, len(gram)), np.float32)
        matrix[:width], matrix[-1] = gram.packed.dense.T, gram.packed.half_squares

    def solve_some(chosen: np.ndarray) -> None:
        size, dtype = problems.sizes[chosen].max(initial=0), matrix.dtype
        scratch = (
            np.empty(size**2, dtype),
            np.empty(6 * size),
            np.empty(size, dtype),
            np.empty(size, np.int64),
        )
        rbf = None
        if gram.matrix is None:
            rbf = gram.rbf_variance, np.arange(len(matrix)), np.empty(len(matrix) * size, dtype)
        solve_each(matrix, rbf, chosen, arrays, settings, scratch, results)

    if len(small) and work[0] == work[-1]:
        checkpoint()
        solve_some(small)
    else:
        parallel_map(solve_some, np.split(small, np.flatnonzero(np.diff(work)) + 1), n_jobs)
