"""What support vector classification and regression share: fitting, sweeping, and the fitted attributes."""

import math
from collections import ChainMap
from collections.abc import Sequence
from functools import partial
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, notify, parallel_map, row_label, setting
from nearkin.data import (
    GAP,
    VALUE,
    Candidate,
    Design,
    check_finite,
    check_number,
    checked_target,
    encode,
    group_candidates,
)
from nearkin.distances import Packed, as_learned
from nearkin.kernels import RBF, Kernel, Linear, centre_products
from nearkin.svm._base import KernelLearner, NotConverged, Training
from nearkin.svm._expansion import KernelSums
from nearkin.svm._gram import Gram, exponential, exponents_of, gram_of, survives_rounding
from nearkin.svm._problems import Problems, Solutions, prefers_features, solve_all
from nearkin.svm._solver import Rules

COSTS = (0.3, 1, 3, 10, 100)

# A hard margin is a soft one whose C is this over the largest k(x, x). Double precision resolves no more.
_HARDEST = 1e11
_LINES_SHOWN = 10


class Machine(KernelLearner):
    C: float
    tol: float
    max_iter: int
    shrinking: bool

    _is_centred = True

    def _read_target(self, y: Any, training: Training) -> np.ndarray:
        """For the rows of `training.table`, in the form that `_pose` takes."""
        return checked_target(y, len(training.given))[training.numbers]

    def _pose(self, target: np.ndarray, weights: np.ndarray, calibrates: bool) -> list[Problems]:
        """The problems to solve, followed by any variants that hold rows out."""
        raise NotImplementedError

    def _settle(
        self, variants: list[Problems], results: list[Solutions], c: int, weights: np.ndarray
    ) -> np.ndarray:
        """Take what the model needs from the solutions for cost number `c`, and return the intercepts."""
        raise NotImplementedError

    def _answer(self, values: np.ndarray, method: str) -> np.ndarray:
        """What `method` gives for rows whose problems have these values."""
        raise NotImplementedError

    @property
    def _tolerance(self) -> float:
        return float(self.tol)

    def _in_order(self, support: np.ndarray, target: np.ndarray) -> np.ndarray:
        return support

    def _check_params(self) -> None:
        super()._check_params()
        check_number("C", self.C, 0, above=True)
        check_finite("tol", self.tol, 0, above=True)
        check_number("max_iter", self.max_iter, -1, whole=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row's `sample_weight` multiplies its C, and a row of weight 0 is absent."""
        self.__dict__.pop("schema_", None)
        training = self._training(X, sample_weight)
        target = self._read_target(y, training)
        variants = self._pose(target, training.weights, calibrates=True)
        kernel, packed = self._packed_training(training, self.gamma)
        results = self._solve(variants, kernel, packed, [self.C], self._budget)
        intercept = self._settle(variants, results, 0, training.weights)
        coefficients = variants[0].coefficients(results[0].beta[0], len(target))
        support = self._in_order(_support(coefficients), target)
        self._steps, self.fit_status_ = results[0].steps[0], int(not results[0].converged.all())
        self._keep(training, kernel, support, coefficients[:, support].sorted_indices(), intercept)
        return self

    def _solve(
        self,
        variants: list[Problems],
        kernel: Kernel,
        packed: Packed,
        costs: Sequence[float],
        budget: int,
        gram: Gram | None = None,
    ) -> list[Solutions]:
        """`costs` are ascending and finite, or the one of a hard margin."""
        problems, is_hard = variants[0], costs[0] == math.inf
        if gram is None:
            gram = gram_of(kernel, packed, _bounds(problems, len(packed), costs[-1]), self._tolerance)
        ceiling = _HARDEST / (np.abs(gram.diagonal).max() or 1.0) if is_hard else math.inf
        if is_hard:
            variants = [variant.unweighted() for variant in variants]
        rules = Rules(self._tolerance, int(self.max_iter), bool(self.shrinking), ceiling)
        features = kernel._features(packed) if prefers_features(problems) else None
        path = np.array([2 * ceiling] if is_hard else costs, dtype=np.float64)
        results = solve_all(gram, features, variants, path, rules, budget, self.n_jobs)
        if is_hard:
            for problem in np.flatnonzero(np.bincount(problems.owners, np.abs(results[0].beta[0])) > ceiling):
                raise NearkinError(
                    f"{self._problem_name(int(problem))} cannot be separated by {kernel!r}, or only by a "
                    f"margin too thin to compute; give a finite C, such as {setting('C', 10)}"
                )
        if not results[0].converged.all():
            self._warn_unfinished(kernel, gram, costs[int(results[0].converged.all(axis=1).argmin())])
        return results

    def _problem_name(self, problem: int) -> str:
        return "the target"

    def _warn_unfinished(self, kernel: Kernel, gram: Gram, cost: float) -> None:
        largest = np.abs(gram.diagonal).max()
        if self.max_iter >= 0:
            cause = f"it reached {setting('max_iter', self.max_iter)}; raise that"
        elif largest > 1e3 and self.scale is None and not self._is_precomputed:
            cause = f"kernel values reach {largest:.2g}; scale the columns with {setting('scale', 'zscore')}"
        elif not kernel.is_psd and not self._is_precomputed:
            cause = f"{kernel!r} may not be a true kernel; test it with check_kernel"
        elif cost * largest > 1e12 * self._tolerance:
            cause = f"double precision cannot meet {setting('tol', self.tol)} at this C; lower C or raise tol"
        else:
            cause = f"{setting('C', cost)} is very large for this kernel; lower it"
        notify(f"the SVM stopped before it converged, so the model is approximate: {cause}", NotConverged)

    def _predict(self, X: Any, method: str) -> np.ndarray:
        table = self.encode_rows(X)
        return self._model.answer(table, lambda values: [self._answer(values, method)], self.n_jobs)

    def sweep(
        self,
        candidates: Sequence[Candidate],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """Values of gamma share their distances, and values of C their kernel rows and a warm start."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, ("C", "gamma")):
            base = self.with_params(shared)
            models = [
                base.shallow_copy(
                    {name: candidates[k][name] for name in candidates[k].keys() & {"C", "gamma"}}
                )
                for k in members
            ]
            answers.update(zip(members, models[0]._sweep_group(models, train, y, weights, test, method)))
        return [answers[k] for k in range(len(candidates))]

    def _sweep_group(
        self,
        models: list[Self],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str,
    ) -> list[np.ndarray]:
        getattr(self, method)  # as a refit would, refuse probabilities that were not asked for
        training = self._training(train, weights)
        table, target = training.table, self._read_target(y, training)
        queries = training.scaling.apply(
            encode(as_learned(test, table.schema), table.schema, table.positions, type(self).__name__)
        )
        variants = self._pose(target, training.weights, calibrates=method == "predict_proba")
        paths: dict[tuple[Any, bool], list[int]] = {}
        for k, model in enumerate(models):
            model._check_params()
            paths.setdefault((model._gamma_for(training.scaled), math.inf == model.C), []).append(k)
        gammas = {gamma for gamma, _ in paths}
        exponents = self._shared_exponents(training, variants[0], gammas, max(model.C for model in models))
        budget = self._budget - (exponents.whole_bytes if exponents else 0)

        def follow(path: tuple[Any, bool]) -> dict[int, np.ndarray]:
            gamma, members = path[0], paths[path]
            kernel, packed = self._packed_training(training, gamma)
            costs = sorted({models[k].C for k in members})
            gram = exponential(exponents, gamma / max(gammas)) if exponents else None
            results = self._solve(variants, kernel, packed, costs, budget, gram)
            if gram is not None and gram.dtype == np.float32:
                self._redo_doubtful(results, variants, kernel, packed, costs, budget)
            fitted = [self.shallow_copy({"C": cost}) for cost in costs]
            intercepts = [m._settle(variants, results, c, training.weights) for c, m in enumerate(fitted)]
            stacked = sparse.vstack(
                [variants[0].coefficients(beta, len(table)) for beta in results[0].beta], "csr"
            )
            support = _support(stacked)
            sums = KernelSums(kernel, packed[support], stacked[:, support], np.concatenate(intercepts))
            found = sums(self._pack(kernel, queries), partial(_answers, fitted, method), self.n_jobs)
            return {k: found[costs.index(models[k].C)] for k in members}

        # The narrowest kernels take longest, so they start first.
        answers = ChainMap(*parallel_map(follow, [*reversed(paths)], self.n_jobs if exponents else 1))
        return [answers[k] for k in range(len(models))]

    def _redo_doubtful(
        self,
        results: list[Solutions],
        variants: list[Problems],
        kernel: Kernel,
        packed: Packed,
        costs: Sequence[float],
        budget: int,
    ) -> None:
        """From the first cost whose multipliers are too large for single precision, solve again."""
        for c in range(len(costs)):
            betas = (
                beta for result in results for beta in np.split(result.beta[c], variants[0].starts[1:-1])
            )
            if not all(survives_rounding(beta, self._tolerance) for beta in betas):
                for result, exact in zip(results, self._solve(variants, kernel, packed, costs[c:], budget)):
                    for name, values in vars(exact).items():
                        getattr(result, name)[c:] = values
                return

    def _shared_exponents(
        self, training: Training, problems: Problems, gammas: set[Any], cost: float
    ) -> Gram | None:
        """The logarithms of the RBF matrix for the largest gamma, if they leave room for a cache."""
        if len(gammas) < 2 or not self._is_named("rbf") or not max(gammas):
            return None
        kernel, packed = self._packed_training(training, max(gammas))
        if not isinstance(kernel, RBF):
            return None
        exponents = exponents_of(packed, _bounds(problems, len(packed), cost), self._tolerance)
        return exponents.stored(self.n_jobs) if exponents.whole_bytes <= 0.6 * self._budget else None

    @property
    def support_(self) -> np.ndarray:
        """The support vectors' places among the training rows."""
        check_is_fitted(self)
        return self._model.numbers.astype(np.int32)

    @property
    def support_vectors_(self) -> Any:
        """Those rows, unscaled, in the columns that the kernel reads. Objects unless all are numbers."""
        check_is_fitted(self)
        return self._as_matrix(self._model.rows)

    @property
    def intercept_(self) -> np.ndarray:
        """One for each problem. With a linear kernel it goes with `coef_`, in the data's own units."""
        check_is_fitted(self)
        model = self._model
        intercept = model.intercept - model.coefficients @ centre_products(model.fitted_kernel, model.packed)
        if isinstance(model.kernel, Linear):
            design, weights = self._linear_terms()
            intercept -= weights @ np.where(design.code == VALUE, model.scaling.offset[design.source], 0)
        return intercept

    def _linear_terms(self) -> tuple[Design, Any]:
        check_is_fitted(self)
        model, kernel = self._model, self._model.fitted_kernel
        if not isinstance(kernel, Linear):
            raise AttributeError("coef_, coef_names_ and margin_ are only available with a linear kernel")
        source, code, size = kernel._layout()
        factors = size / np.where(code == VALUE, model.scaling.unit[source], 1)
        order = np.argsort(source, kind="stable")
        weights = (self._feature_weights() @ sparse.diags(factors))[:, order]
        return Design(self.schema_, self.positions_, self._typical, source[order], code[order]), weights

    def _feature_weights(self) -> Any:
        """The constant of `Linear(c)` is left out: the multipliers sum to zero, so its weight is zero."""
        kernel = cast(Linear, self._model.fitted_kernel)
        return self._model.coefficients @ kernel._variable_features(self._model.packed)

    @property
    def coef_(self) -> Any:
        """For a linear kernel, each problem's weights for `coef_names_`. Sparse if the training rows were."""
        design, weights = self._linear_terms()
        weights = design.coef(weights)
        return weights.toarray() if sparse.issparse(weights) and not self._model.rows.is_sparse else weights

    @property
    def coef_names_(self) -> np.ndarray:
        """The columns. If some hold categories, an entry for each, and for the gaps of columns with any."""
        return self._linear_terms()[0].coef_names()

    @property
    def gap_coef_(self) -> np.ndarray:
        """For a linear kernel, (problems, columns of X): what a gap adds beyond the mean that fills it."""
        design, weights = self._linear_terms()
        outputs = np.flatnonzero(design.code == GAP)
        marks = weights[:, outputs]
        return design.by_column(marks.toarray() if sparse.issparse(marks) else marks, outputs)

    def model_size(self) -> tuple[int, str]:
        return len(self._model.numbers), "support vectors"

    def _listing(self) -> list[str]:
        """The weights of a single linear problem, or else the weightiest support vectors."""
        model = self._model
        if isinstance(model.kernel, Linear) and len(model.intercept) == 1:
            design, weights = self._linear_terms()
            values = (weights.toarray() if sparse.issparse(weights) else weights)[0]
            order = np.argsort(-np.abs(values), kind="stable")
            title, count = f"intercept: {self.intercept_[0]:.6g}\nweights:", design.full_width
            lines = [f"{values[k]:>12.4g}  {design.name(k)}" for k in order[: 2 * _LINES_SHOWN]]
        else:
            values = abs(model.coefficients).max(axis=0).toarray()[0] if len(model.numbers) else np.empty(0)
            order = np.argsort(-values, kind="stable")
            title, count = "support vectors with the largest multipliers:", len(order)
            lines = [f"{values[k]:>12.4g}  {self._support_name(k)}" for k in order[:_LINES_SHOWN]]
        more = [f"{'':>12}  and {count - len(lines):,} more"] if count > len(lines) else []
        return [title, *lines, *more] if lines else []

    def _support_name(self, place: int) -> str:
        return row_label(int(self._model.numbers[place]))

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"steps": self._steps, "converged": not self.fit_status_}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._steps, self.fit_status_ = (
            np.asarray(state["steps"], dtype=np.int64),
            int(not state["converged"]),
        )
        if self._steps.shape != self._model.intercept.shape:
            raise ValueError("the counts of steps do not fit the problems")


def _bounds(problems: Problems, count: int, cost: float) -> np.ndarray:
    """How large each training row's multiplier can be."""
    bounds = np.zeros(count)
    bounds[problems.rows] = np.maximum(problems.upper, -problems.lower)
    return bounds * min(cost, 1e50)


def _support(coefficients: Any) -> np.ndarray:
    """The training rows, ascending, that have a multiplier in some problem."""
    return np.flatnonzero(np.bincount(coefficients.indices))


def _answers(models: Sequence[Machine], method: str, values: np.ndarray) -> list[np.ndarray]:
    return [model._answer(part, method) for model, part in zip(models, np.split(values, len(models), axis=1))]
