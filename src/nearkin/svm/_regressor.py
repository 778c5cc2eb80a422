"""Support vector regression."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import RegressorMixin

from nearkin.data import Params, Table, check_finite, numeric_target
from nearkin.svm._base import rounded
from nearkin.svm._machine import COSTS, SupportVectorMachine
from nearkin.svm._problems import Problems, Solutions


def _standard_deviation(target: np.ndarray, weights: np.ndarray | None = None) -> float:
    deviations = target - np.average(target, weights=weights)
    return float(np.sqrt(np.average(deviations**2, weights=weights))) or 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class SVR(RegressorMixin, SupportVectorMachine):
    """Predict a number with support vector regression.

    It finds the flattest function in a kernel's feature space, where each error costs `C` for every unit by
    which it exceeds `epsilon`.

    Parameters
    ----------
    kernel : str, Kernel or callable, default="rbf"
        A `nearkin.kernels` object, a function, or a name as in scikit-learn, such as "rbf", "linear", "poly",
        "sigmoid" or "precomputed". "rbf" also takes categories, missing values, strings, series, sets, trees
        and graphs, by choosing a kernel that suits each column.
    degree : int, default=3
        The degree of the "poly" kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        The coefficient of the "rbf", "poly" and "sigmoid" kernels. "scale" is 1 / (columns * the variance of
        X), and "auto" is 1 / columns.
    coef0 : float, default=0.0
        The constant term of the "poly" and "sigmoid" kernels.
    tol : float, default=1e-3
        The solver stops once no optimality condition is violated by this much.
    C : float, default=1.0
        The penalty for errors beyond `epsilon`. A smaller value regularises more.
    epsilon : float, default=0.1
        The largest error that costs nothing.
    shrinking : bool, default=True
        Whether the solver sets aside rows that meet the optimality conditions when the cache is too small. It
        affects only speed.
    cache_size : float, default=200
        The memory for kernel values, in megabytes.
    verbose : bool, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    max_iter : int, default=-1
        The most steps that the solver may take. With -1, the limit follows the size of the problem.
    landmarks : int, "auto" or None, default=None
        The number of rows to build the model on. The time of a fit then grows only in step with the rows.
        None gives the exact model, and so does "auto" unless that would take minutes.
    scale : {None, "range", "zscore"}, default=None
        How numeric columns are scaled: not at all, by their range, or by their standard deviation. The
        scaling is learned on the training rows.
    scale_target : bool, default=False
        Whether `C`, `epsilon` and `tol` count in standard deviations of the target, and not in its own units.
    kinds : dict or None, default=None
        The kinds of columns that the data does not reveal, such as `{"zip": "category"}`.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads. None uses every core.

    Attributes
    ----------
    support_ : ndarray of shape (n_support_vectors,)
        The row numbers of the support vectors in the training data.
    support_vectors_ : ndarray or sparse matrix
        The support vectors, unscaled.
    n_support_ : ndarray of shape (1,)
        The number of support vectors.
    dual_coef_ : ndarray of shape (1, n_support_vectors)
        Their signed multipliers.
    intercept_ : ndarray of shape (1,)
        The constant of the fitted function.
    coef_ : ndarray of shape (1, n_terms)
        For a linear kernel, the weights in the data's own units. `coef_names_` names them.
    kernel_ : Kernel
        The fitted kernel.
    n_iter_ : int
        The solver's steps.
    fit_status_ : int
        0 if the solver converged, and 1 if not.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5]).predict([[3]]).round(2)
    array([7.])
    """

    epsilon: float = 0.1
    scale_target: bool = False

    _exact_rows = 80_000

    def _check_params(self) -> None:
        super()._check_params()
        check_finite("C", self.C)
        check_finite("epsilon", self.epsilon, 0)

    def _dual_problems(self, target: np.ndarray, weights: np.ndarray, calibrates: bool) -> list[Problems]:
        self._median = float(np.median(target))  # the intercept takes a large offset, and the solver the rest
        self._unit = _standard_deviation(target - self._median, weights) if self.scale_target else 1.0
        return [Problems.of_numbers(target - self._median, weights * self._unit, self.epsilon * self._unit)]

    @property
    def _tolerance(self) -> float:
        return self.tol * self._unit

    def _use_solution(
        self, variants: list[Problems], results: list[Solutions], c: int | slice, weights: np.ndarray
    ) -> np.ndarray:
        return results[0].intercept[c] + self._median

    def _answer(self, values: np.ndarray, method: str) -> np.ndarray:
        return values[:, 0]

    @property
    def dual_coef_(self) -> np.ndarray:
        """The signed multipliers, of shape (1, support vectors)."""
        self._check_fitted()
        return self._model.coefficients.toarray()

    @property
    def n_support_(self) -> np.ndarray:
        """The number of support vectors, as an array of length 1."""
        return np.array([len(self.support_)], dtype=np.int32)

    @property
    def n_iter_(self) -> int:
        """The solver's steps."""
        self._check_fitted()
        return int(self._steps[0])

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        """C, epsilon and tol follow the target's spread, so that its unit does not matter."""
        gammas, size = self._kernel_grid(table, y)
        spread = 1.0 if self.scale_target else _standard_deviation(numeric_target(y))
        fixed = {} if self.scale_target else {"epsilon": rounded(spread / 10), "tol": rounded(spread / 1000)}
        return [
            {"C": rounded(cost * spread / size)} | gamma | fixed for cost in COSTS[:-1] for gamma in gammas
        ]

    def summary(self) -> str:
        title = f"Support vector regression: {self._headline()}, epsilon = {self.epsilon:g}"
        title += ", in standard deviations of the target" if self.scale_target else ""
        return "\n".join([title, *self._describe(), *self._listing()])

    def _after_load(self) -> None:
        super()._after_load()
        if len(self._model.intercept) != 1:
            raise ValueError("a regression has one output")
