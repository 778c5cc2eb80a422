"""Kernel ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import MultiOutputMixin, RegressorMixin

from nearkin._runtime import NearkinError, counted
from nearkin.data import (
    Data,
    Matrix,
    Params,
    Saved,
    SparseMatrix,
    Table,
    Vector,
    concatenate_tables,
    to_dense,
)
from nearkin.kernels import FittedKernel, KernelChoice, Linear
from nearkin.measures import Packed
from nearkin.svm._base import KernelLearner, Training, rounded
from nearkin.svm._complexity import RIDGE_PARAMETERS
from nearkin.svm._expansion import KernelSums
from nearkin.svm._gram import gram_of
from nearkin.svm._landmark_ridge import RidgeProblem, ridge_on_landmarks
from nearkin.svm._landmarks import choose_landmarks
from nearkin.svm._ridge_solver import solve_by_cg, solve_by_cholesky, solve_by_svd

_ALPHAS = (10, 1, 0.1, 0.01)
# With landmarks, the fitted values are exact to about this share of the residuals.
_TOLERANCE = 1e-5


@dataclass(eq=False, repr=False, kw_only=True)
class KernelRidge(MultiOutputMixin, RegressorMixin, KernelLearner):
    """Predict numbers with kernel ridge regression.

    It minimises the squared error plus alpha |w|^2, where w holds the weights in a kernel's feature space. As
    in scikit-learn, there is no intercept.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1
        The strength of the penalty: one number, or one for each target.
    kernel : str, Kernel or callable, default="linear"
        A `nearkin.kernels` object, a function, or a name as in scikit-learn, such as "linear", "rbf",
        "laplacian", "poly" or "precomputed".
    gamma : float, "scale", "auto" or None, default=None
        The coefficient of a named kernel that has one. None and "auto" are 1 / columns, except that None is 1
        for "chi2". "scale" also divides by the variance of X.
    degree : float, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=1
        The constant term of the "poly" and "sigmoid" kernels.
    kernel_params : dict or None, default=None
        Further keyword arguments for a kernel that is a function.
    cache_size : float, default=2000
        The memory for the kernel matrix, in megabytes. A larger problem is solved by conjugate gradients,
        without storing the matrix.
    landmarks : int, "auto" or None, default=None
        The number of rows to build the model on. The time of a fit then grows only in step with the rows.
        None gives the exact model, and so does "auto" unless that would take minutes.
    scale : {None, "range", "zscore"}, default=None
        How numeric columns are scaled: not at all, by their range, or by their standard deviation. The
        scaling is learned on the training rows.
    kinds : dict or None, default=None
        The kinds of columns that the data does not reveal, such as `{"zip": "category"}`.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.
    n_jobs : int or None, default=None
        The number of threads. None uses every core.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
        The coefficient of each row of `X_fit_`.
    X_fit_ : ndarray or sparse matrix
        The training rows, or only the landmarks, unscaled.
    kernel_ : Kernel
        The fitted kernel.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> KernelRidge(alpha=1).fit([[1], [2]], [2, 4]).predict([[3]]).round(6)
    array([5.])
    """

    alpha: ArrayLike = field(default=1, kw_only=False)
    kernel: KernelChoice = "linear"
    gamma: float | str | None = None
    coef0: float = 1
    kernel_params: Params | None = None
    cache_size: float = 2000

    complexity_parameters = RIDGE_PARAMETERS
    _is_centred, _swept = False, ("alpha",)
    _exact_rows = 25_000
    _is_vector: Annotated[bool, Saved()] = field(init=False)
    # The rows of weight 0, which are kept only for `X_fit_`.
    _absent: Annotated[Table | None, Saved()] = field(init=False)

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Fit the model. `sample_weight` multiplies a row's squared error, and 0 leaves the row out."""
        training = self._training(X, y, sample_weight)
        target = self._read_target(y, training)
        kernel, packed = self._packed_training(training, self.gamma)
        self._landmark_count, self._is_vector = (
            self._count_landmarks(kernel, packed, len(packed)),
            target.ndim == 1,
        )
        if self._landmark_count is None:
            places = np.arange(len(target))
            found, weights = self._solve(kernel, packed, training.weights, target, [self.alpha])
            absent = (np.bincount(training.numbers, minlength=len(training.given)) == 0).nonzero()[0]
        else:
            places, weights = choose_landmarks(self._landmark_count, np.zeros(len(target))), None
            columns, absent = target.reshape(len(target), -1), places[:0]
            problem = RidgeProblem(
                training.weights[:, None], columns, _penalties(self.alpha, columns.shape[1])
            )
            found = _as_csr(
                ridge_on_landmarks(
                    kernel, packed, places, problem, _TOLERANCE, self._budget // 4, self.n_jobs
                ).T
            )
        self._keep(training, kernel, places, found, np.zeros(found.shape[0]), weights)
        self._absent = training.given.take(absent).like(self._model.rows) if len(absent) else None
        return self

    def _solve(
        self,
        kernel: FittedKernel,
        packed: Packed,
        row_weights: np.ndarray,
        target: np.ndarray,
        penalties: Sequence[ArrayLike],
    ) -> tuple[SparseMatrix, np.ndarray | None]:
        """Solve for each penalty and each column of `target`. They share the kernel matrix.

        Returns the coefficients, and the features' weights if those came first.
        """
        columns = target.reshape(len(target), -1)
        alphas = np.hstack([_penalties(alpha, columns.shape[1]) for alpha in penalties])
        target, roots, weights = np.tile(columns, len(penalties)), np.sqrt(row_weights), None
        gram = gram_of(kernel, packed, np.ones(len(packed)), tolerance=0)
        is_linear = isinstance(self.kernel, Linear) or self._is_named("linear")
        features = kernel.features(packed) if is_linear else None
        if features is not None and features.shape[1] <= min(len(gram), self._budget // (24 * len(gram))):
            found, weights = solve_by_svd(to_dense(features), roots, target, alphas)
        elif gram.whole_bytes <= self._budget:
            found = solve_by_cholesky(gram.whole(self.n_jobs), roots, target, alphas, self.n_jobs)
        else:
            found = solve_by_cg(kernel, gram, roots, target, alphas, self._budget, self.n_jobs)
        return _as_csr(found.T), weights

    def predict(self, X: Data) -> np.ndarray:
        """Return the predicted value, or values, for each row of X."""
        table = self.encode_rows(X)
        values = self._model.answer(table, self.n_jobs)
        return values[:, 0] if self._is_vector else values

    @property
    def dual_coef_(self) -> np.ndarray:
        """A coefficient for each row of `X_fit_`, and for each target."""
        self._check_fitted()
        coefficients = self._model.coefficients.toarray().T
        if not self._landmark_count:
            own, coefficients = coefficients, np.zeros((self._training_rows, coefficients.shape[1]))
            coefficients[self._model.numbers] = own
        return coefficients[:, 0] if self._is_vector else coefficients

    @property
    def X_fit_(self) -> Matrix:
        """The training rows or the landmarks, unscaled, in the columns that the kernel reads."""
        self._check_fitted()
        rows, numbers = self._model.rows, self._model.numbers
        if self._absent:
            order = np.argsort(np.append(numbers, np.delete(np.arange(self._training_rows), numbers)))
            rows = concatenate_tables([rows, self._absent]).take(order)
        return self._as_matrix(rows)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        gammas, size = self._kernel_grid(table, y)
        return [{"alpha": rounded(alpha * size)} | gamma for alpha in _ALPHAS for gamma in gammas]

    def _sweep_group(
        self, models: list[Self], training: Training, y: np.ndarray, queries: Table, method: str
    ) -> list[np.ndarray]:
        target = self._read_target(y, training)
        kernel, packed = self._packed_training(training, self.gamma)
        found, primal = self._solve(kernel, packed, training.weights, target, [each.alpha for each in models])
        sums = KernelSums(kernel, packed, found, np.zeros(found.shape[0]), primal)
        [values] = sums(kernel.pack(queries), self.n_jobs)
        return [part.reshape(-1, *target.shape[1:]) for part in np.split(values, len(models), axis=1)]

    def model_size(self) -> tuple[int, str]:
        return len(self._model.numbers), "landmarks" if self._landmark_count else "rows"

    def summary(self) -> str:
        count, unit = self.model_size()
        title = f"Kernel ridge regression: {counted(count, unit[:-1])}, alpha = {self.alpha!s}"
        return "\n".join([title, *self._describe(), *self._learned_lines()])

    def _after_load(self) -> None:
        super()._after_load()
        if self._is_vector and len(self._model.intercept) != 1:
            raise ValueError("a model of one target has one output")
        rows, absent, count = self._model.rows, self._absent, self._training_rows
        if (
            len(rows) + len(absent or ()) != (self._landmark_count or count)
            or (np.diff(self._model.numbers, prepend=-1, append=count) <= 0).any()
            or (absent is not None and not np.array_equal(absent.positions, rows.positions))
        ):
            raise ValueError("the rows do not add up to the training rows")


def _as_csr(matrix: np.ndarray) -> SparseMatrix:
    """`csr_matrix(matrix)`, without its detour through coordinates."""
    rows, columns = matrix.nonzero()
    starts = rows.searchsorted(np.arange(len(matrix) + 1))
    return sparse.csr_matrix((matrix[rows, columns], columns, starts), matrix.shape)


def _penalties(alpha: ArrayLike, outputs: int) -> np.ndarray:
    try:
        alphas = np.broadcast_to(np.asarray(alpha, dtype=np.float64), outputs)
    except (TypeError, ValueError):
        alphas = np.array([np.nan])
    if not (np.isfinite(alphas) & (alphas >= 0)).all():
        raise NearkinError(f"alpha must be a number of zero or more, or one for each target, not {alpha!r}")
    return alphas
