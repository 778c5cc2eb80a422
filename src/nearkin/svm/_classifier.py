"""Support vector classification."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if

from nearkin._runtime import NearkinError, listing, quoted, setting
from nearkin.data import (
    ClassLabels,
    Data,
    Explanation,
    Params,
    Saved,
    SymbolicRow,
    Table,
    Vector,
    agreeing_with,
    check_choice,
    checked_target,
    encode_classes,
    require_two_classes,
    stratified_folds,
)
from nearkin.kernels import squared_norms
from nearkin.svm._base import Training, rounded
from nearkin.svm._explain import explain_output
from nearkin.svm._machine import COSTS, SupportVectorMachine
from nearkin.svm._probability import FOLDS, couple, fit_sigmoids, on_own_side
from nearkin.svm._problems import Problems, Solutions
from nearkin.svm._symbolic import classifier_answers
from nearkin.svm._voting import count_votes, pair_sides
from nearkin.symbolic import Answers

_MAX_CLASSES_IN_PAIRS = 1000


def _has_probabilities(model: "SVC") -> bool:
    if not model._wants_probabilities:
        raise AttributeError(f"probabilities need a model fitted with {setting('probability', True)}")
    return True


@dataclass(eq=False, repr=False, kw_only=True)
class SVC(ClassifierMixin, SupportVectorMachine):
    """Classify rows with a support vector machine.

    It separates the classes by the widest margin in a kernel's feature space.

    Parameters
    ----------
    C : float, default=1.0
        The penalty for a row on the wrong side of its margin. A smaller value regularises more, and
        `float("inf")` gives a hard margin.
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
    shrinking : bool, default=True
        Whether the solver sets aside rows that meet the optimality conditions when the cache is too small. It
        affects only speed.
    probability : bool, default=False
        Whether to offer `predict_proba`. It is calibrated by five-fold cross-validation, which slows the fit.
    tol : float, default=1e-3
        The solver stops once no optimality condition is violated by this much.
    cache_size : float, default=200
        The memory for kernel values, in megabytes.
    class_weight : "balanced", dict or None, default=None
        A factor for `C` in each class. "balanced" makes it inversely proportional to the class's size.
    verbose : bool, default=False
        Accepted for compatibility with scikit-learn, and ignored.
    max_iter : int, default=-1
        The most steps that the solver may take. With -1, the limit follows the size of the problem.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        For more than two classes, whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default=False
        Whether decision values settle a tied vote between classes. Otherwise the first of them wins.
    random_state : int, RandomState or None, default=None
        The seed of the folds that calibrate the probabilities. None is the same as 0.
    multiclass : {"ovo", "ovr"}, default="ovo"
        "ovo" fits each pair of classes and lets the pairs vote. "ovr" fits each class against the rest.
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
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.
    class_weight_ : ndarray of shape (n_classes,)
        The factor for `C` in each class.
    support_ : ndarray of shape (n_support_vectors,)
        The row numbers of the support vectors in the training data.
    support_vectors_ : ndarray or sparse matrix
        The support vectors, unscaled.
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors of each class.
    dual_coef_ : ndarray
        The signed multipliers of the support vectors.
    intercept_ : ndarray of shape (n_problems,)
        The constant of each binary problem: a pair of classes, or a class against the rest.
    coef_ : ndarray of shape (n_problems, n_terms)
        For a linear kernel, the weights in the data's own units. `coef_names_` names them.
    margin_ : ndarray of shape (n_problems,)
        For a linear kernel, the width of each margin.
    kernel_ : Kernel
        The fitted kernel.
    n_iter_ : ndarray of shape (n_problems,)
        The solver's steps for each problem.
    fit_status_ : int
        0 if the solver converged, and 1 if not.
    n_features_in_ : int
        The number of columns of the training data.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> model = SVC(kernel="linear", C=float("inf")).fit([[0, 0], [1, 1], [2, 3], [3, 4]], [0, 0, 1, 1])
    >>> model.coef_.round(3), model.intercept_.round(3)
    (array([[0.4, 0.8]]), array([-2.2]))
    """

    probability: bool = False
    class_weight: str | Mapping[Any, float] | None = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: int | np.random.RandomState | None = None
    multiclass: str = "ovo"

    _exact_rows = 100_000
    classes_: ClassLabels = field(init=False)
    class_weight_: Annotated[np.ndarray, Saved("class_weights", shape=("classes",))] = field(init=False)
    n_support_: Annotated[np.ndarray, Saved("support_counts", np.int32, shape=("classes",), low=0)] = field(
        init=False
    )
    _has_rows: Annotated[np.ndarray, Saved(dtype=bool, shape=("classes",))] = field(init=False)
    _in_pairs: Annotated[bool, Saved()] = field(init=False)
    _slopes: Annotated[np.ndarray | None, Saved(shape=("outputs",), above=0)] = field(init=False)
    _offsets: Annotated[
        np.ndarray | None, Saved("sigmoid_offsets", shape=("outputs",), finite=True, optional=True)
    ] = field(init=False)

    @property
    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and not isinstance(self.probability, str)

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("multiclass", self.multiclass, ("ovo", "ovr"))
        check_choice("decision_function_shape", self.decision_function_shape, ("ovo", "ovr"))
        if isinstance(self.probability, str) and self.probability != "deprecated":  # scikit-learn's default
            raise NearkinError(f"probability must be True or False, not {self.probability!r}")
        if self.decision_function_shape == "ovo" and self.break_ties:
            raise NearkinError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.decision_function_shape == "ovo" and self.multiclass == "ovr":
            raise NearkinError("multiclass='ovr' fits no pairs, so decision_function_shape must be 'ovr'")

    def _read_target(self, y: Vector, training: Training) -> np.ndarray:
        """Each row's place in `classes_`, which also has the classes whose rows are all absent."""
        self.classes_, codes = encode_classes(checked_target(y, len(training.given)))
        require_two_classes(self.classes_)
        return codes[training.numbers]

    def _dual_problems(self, target: np.ndarray, weights: np.ndarray, calibrates: bool) -> list[Problems]:
        self.class_weight_ = self._class_weights(target)
        weights = weights * self.class_weight_[target]
        self._has_rows = np.bincount(target, weights, len(self.classes_)) > 0
        require_two_classes(self.classes_[self._has_rows])
        self._in_pairs = self.multiclass == "ovo" and len(self.classes_) > 2
        if self._in_pairs and len(self.classes_) > _MAX_CLASSES_IN_PAIRS:
            raise NearkinError(
                f"{len(self.classes_):,} classes are too many to fit in pairs; give "
                f"{setting('multiclass', 'ovr')}, or use SVR if the target is a quantity"
            )
        problems = Problems.of_classes(target, len(self.classes_), weights, self.multiclass)
        if not (calibrates and self._wants_probabilities):
            return [problems]
        random = check_random_state(0 if self.random_state is None else self.random_state)
        folds = stratified_folds(target, FOLDS, random)
        return [problems, *(problems.without(folds[problems.rows] == fold) for fold in range(FOLDS))]

    def _class_weights(self, codes: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            sizes = np.bincount(codes, minlength=len(self.classes_))
            return len(codes) / np.where(sizes > 0, np.count_nonzero(sizes) * sizes, np.inf)
        try:
            weights = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        except (TypeError, ValueError):
            weights = np.array([np.nan])
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise NearkinError(
                f"class_weight must be 'balanced' or map classes ({listing(self.classes_)}) to numbers "
                f"of zero or more, not {self.class_weight!r}"
            )
        return weights

    def _use_solution(
        self, variants: list[Problems], results: list[Solutions], c: int | slice, weights: np.ndarray
    ) -> np.ndarray:
        self._slopes = self._offsets = None
        if len(variants) > 1:
            held_out = np.zeros(len(variants[0].rows))
            for variant, result in zip(variants[1:], results[1:]):
                np.copyto(held_out, result.decisions[c], where=variant.upper == variant.lower)
            self._slopes, self._offsets = fit_sigmoids(variants[0], held_out, weights)
        return results[0].intercept[c]

    def _sorted_support(self, support: np.ndarray, target: np.ndarray) -> np.ndarray:
        codes = target[support]
        self.n_support_ = np.bincount(codes, minlength=len(self.classes_)).astype(np.int32)
        return support[codes.argsort(kind="stable")]

    def _problem_name(self, problem: int) -> str:
        if self._in_pairs:
            first, second = (self.classes_[side[problem]] for side in np.triu_indices(len(self.classes_), 1))
        elif len(self.classes_) == 2:
            first, second = self.classes_
        else:
            return f"the class {quoted(self.classes_[problem])} and the rest"
        return f"the classes {quoted(first)} and {quoted(second)}"

    def decision_function(self, X: Data) -> np.ndarray:
        """Return the decision values of each row of X.

        With two classes there is one value, and above zero means the second class. With more there is a
        column for each class or for each pair, as `decision_function_shape` says.
        """
        return self._predict(X, "decision_function")

    @available_if(_has_probabilities)
    def predict_proba(self, X: Data) -> np.ndarray:
        """Return probabilities in the order of `classes_`. The predicted class always has the highest."""
        return self._predict(X, "predict_proba")

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Return the logarithms of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        shares = self.predict_proba(table)  # which always favour the predicted class
        return self.classes_[shares.argmax(axis=1)], shares

    def _answer(self, values: np.ndarray, method: str) -> np.ndarray:
        if method == "predict":
            return self.classes_[self._winners(values)]
        if method == "predict_proba":
            return agreeing_with(self._probabilities(values), self._winners(values))
        if len(self.classes_) == 2:
            return values[:, 0]
        by_class = self._in_pairs and self.decision_function_shape == "ovr"
        return count_votes(values, len(self.classes_), True) if by_class else values

    def _winners(self, values: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 2:
            return (values[:, 0] > 0).astype(np.int64)
        present, values = self._has_rows.nonzero()[0], values[:, self._live_problems]
        scores = count_votes(values, len(present), self.break_ties) if self._in_pairs else values
        return present[scores.argmax(axis=1)]

    @property
    def _live_problems(self) -> np.ndarray | slice:
        """The problems whose classes all have rows."""
        if self._has_rows.all():
            return slice(None)
        if not self._in_pairs:
            return self._has_rows
        first, second = np.triu_indices(len(self.classes_), 1)
        return self._has_rows[first] & self._has_rows[second]

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        if self._slopes is None:
            raise NearkinError(f"this model was fitted without {setting('probability', True)}; fit it again")
        odds = values * self._slopes
        if self._offsets is not None:
            odds = (
                odds + self._offsets if len(self.classes_) > 2 else on_own_side(odds + self._offsets, values)
            )
        odds = odds[:, self._live_problems]
        probabilities = np.full((len(values), len(self.classes_)), 1e-300)
        if self._in_pairs:
            probabilities[:, self._has_rows] = couple(expit(odds), int(self._has_rows.sum()))
        else:
            odds = np.hstack([-odds, odds]) if len(self.classes_) == 2 else odds
            probabilities[:, self._has_rows] = expit(odds).clip(min=1e-300)
        return probabilities

    def _symbolic(self, row: SymbolicRow) -> Answers:
        return classifier_answers(self, self._model.symbolic(row.read_by(self)))

    @property
    def dual_coef_(self) -> np.ndarray:
        """The signed multipliers: in scikit-learn's layout for pairs, and a row for each class for "ovr".

        With landmarks, it has their coefficients in a row for each problem.
        """
        self._check_fitted()
        if not self._in_pairs or self._landmark_count:
            return self._model.coefficients.toarray()
        count, cells = len(self.classes_), self._model.coefficients.tocoo()
        first, second = (side[cells.row] for side in np.triu_indices(count, 1))
        layout = np.zeros((count - 1, cells.shape[1]))
        layout[np.where(cells.data > 0, second - 1, first), cells.col] = cells.data
        return layout

    @property
    def n_iter_(self) -> np.ndarray:
        """The solver's steps for each problem."""
        self._check_fitted()
        return self._steps

    @property
    def margin_(self) -> np.ndarray:
        """For a linear kernel, each margin's width 2 / |w|, in the units that `scale` leaves."""
        self._linear_terms()
        with np.errstate(divide="ignore"):
            return 2 / np.sqrt(squared_norms(self._feature_weights()))

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Split one row's decision value for its predicted class among the columns.

        With classes in pairs it is the value against the closest rival. Columns of strings and other items,
        and a precomputed matrix, give a split among the support vectors instead.
        """
        query = self._one_row(X, row)
        values = self._model.answer(query, 1)
        winner, contrast = int(self._winners(values)[0]), np.zeros(values.shape[1])
        if self._in_pairs:
            sides = pair_sides(len(self.classes_))
            signs = np.zeros(len(contrast))
            signs[self._live_problems] = sides[winner].toarray()[0, self._live_problems]
            pair = np.where(signs != 0, signs * values[0], np.inf).argmin()
            [loser] = np.flatnonzero(sides[:, pair].toarray()[:, 0] == -signs[pair])
            contrast[pair], rival = signs[pair], quoted(self.classes_[loser])
        elif len(self.classes_) == 2:
            contrast[0], rival = 2 * winner - 1, quoted(self.classes_[1 - winner])
        else:
            contrast[winner], rival = 1, "the rest"
        meaning = f"decision value for {quoted(self.classes_[winner])} against {rival}"
        return explain_output(self._model, query, contrast, self.classes_[winner], meaning)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        gammas, size = self._kernel_grid(table, y)
        return [{"C": rounded(cost / size)} | gamma for cost in COSTS for gamma in gammas]

    def _support_name(self, place: int) -> str:
        code = np.searchsorted(np.cumsum(self.n_support_), place, side="right")
        return f"{super()._support_name(place)}, {quoted(self.classes_[code])}"

    def summary(self) -> str:
        counts = [f"{quoted(name)} ({n:,})" for name, n in zip(self.classes_[:12], self.n_support_)]
        more = f" and {len(self.classes_) - 12:,} more" if len(self.classes_) > 12 else ""
        way = "in pairs" if self._in_pairs else "each against the rest"
        if len(self.classes_) == 2:
            way = f"above zero means {quoted(self.classes_[1])}"
        lines = [f"Support vector classifier: {self._headline()}", *self._describe()]
        return "\n".join([*lines, f"classes: {', '.join(counts)}{more}; {way}", *self._listing()])

    def _after_load(self) -> None:
        super()._after_load()
        count = len(self.classes_)
        problems = count * (count - 1) // 2 if self._in_pairs or count == 2 else count
        fits = (
            count >= 2 + self._in_pairs
            and self._has_rows.sum() >= 2
            and self.n_support_.sum() == len(self._model.numbers)
            and len(self._model.intercept) == problems
        )
        if not fits:
            raise ValueError("the classes do not fit the problems")
