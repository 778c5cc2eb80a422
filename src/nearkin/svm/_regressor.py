"""Support vector regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import counted
from nearkin.data import Candidate, Explanation, Table, check_finite, numeric_target
from nearkin.svm._base import rounded
from nearkin.svm._explain import explain_output
from nearkin.svm._machine import COSTS, SupportVectorMachine
from nearkin.svm._problems import Problems, Solutions


def _spread(target: np.ndarray, weights: np.ndarray | None = None) -> float:
    deviations = target - np.average(target, weights=weights)
    return float(np.sqrt(np.average(deviations**2, weights=weights))) or 1.0


class SVR(RegressorMixin, SupportVectorMachine):
    """The flattest function in a kernel's space, where an error costs C for each unit beyond `epsilon`.

    `C`, `epsilon` and `tol` are in the target's units, or with `scale_target` in its standard deviations.
    The other parameters are those of `SVC`.

    >>> SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        scale: str | None = None,
        scale_target: bool = False,
        kinds: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.scale = scale
        self.scale_target = scale_target
        self.kinds = kinds
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_finite("C", self.C)
        check_finite("epsilon", self.epsilon, 0)

    def _dual_problems(self, target: np.ndarray, weights: np.ndarray, calibrates: bool) -> list[Problems]:
        target = numeric_target(target)
        self._level = float(np.median(target))  # the intercept takes a large offset, and the solver the rest
        self._unit = _spread(target - self._level, weights) if self.scale_target else 1.0
        return [Problems.of_numbers(target - self._level, weights * self._unit, self.epsilon * self._unit)]

    @property
    def _tolerance(self) -> float:
        return self.tol * self._unit

    def _use_solution(
        self, variants: list[Problems], results: list[Solutions], c: int, weights: np.ndarray
    ) -> np.ndarray:
        return results[0].intercept[c] + self._level

    def _answer(self, values: np.ndarray, method: str) -> np.ndarray:
        return values[:, 0]

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(X, "predict")

    @property
    def dual_coef_(self) -> np.ndarray:
        """The signed multipliers, of shape (1, support vectors)."""
        check_is_fitted(self)
        return self._model.coefficients.toarray()

    @property
    def n_support_(self) -> np.ndarray:
        return np.array([len(self.support_)], dtype=np.int32)

    @property
    def n_iter_(self) -> int:
        check_is_fitted(self)
        return int(self._steps[0])

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The prediction, split among the columns or, as in `SVC.explain`, among the support vectors."""
        query = self._one_row(X, row)
        return explain_output(
            self._model, query, self._typical, np.ones(1), self.predict(query)[0], "prediction"
        )

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        """C, epsilon and tol follow the target's spread, so that its unit does not matter."""
        gammas, size = self._kernel_grid(table)
        spread = 1.0 if self.scale_target else _spread(numeric_target(y))
        fixed = {} if self.scale_target else {"epsilon": rounded(spread / 10), "tol": rounded(spread / 1000)}
        return [
            {"C": rounded(cost * spread / size)} | gamma | fixed for cost in COSTS[:-1] for gamma in gammas
        ]

    def summary(self) -> str:
        title = f"{counted(self.model_size()[0], 'support vector')} of {counted(self.shape_fit_[0], 'row')}"
        title = f"Support vector regression: {title}, C = {self.C:g}, epsilon = {self.epsilon:g}"
        title += ", in standard deviations of the target" if self.scale_target else ""
        return "\n".join([title, *self._describe(), *self._listing()])

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if len(self._model.intercept) != 1:
            raise ValueError("a regression has one output")
