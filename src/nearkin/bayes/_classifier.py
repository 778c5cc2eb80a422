"""Naive Bayes for numbers, dates, categories and missing values together."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from nearkin._runtime import NearkinError, counted, printable, quoted
from nearkin.bayes._counts import count_categories, log_probabilities
from nearkin.bayes._normal import Normals
from nearkin.bayes._text import category_rows, count_cells, number_rows, table_lines
from nearkin.data import (
    FOR_NAIVE_BAYES,
    ClassLabels,
    ComplexityParameter,
    Data,
    Explanation,
    KindOptions,
    Matrix,
    Params,
    PreprocessingLearner,
    Saved,
    SymbolicRow,
    Table,
    Vector,
    check_finite,
    encode_classes,
    group_candidates,
    log_spaced,
    to_dense,
    to_jsonable,
)
from nearkin.symbolic import Answers, likeliest, lookup, softmax
from nearkin.trees import rows_text

_MAX_LINES = 200
_MAX_COUNT = 1e100
_GRID_ALPHAS, _GRID_FLOORS = (10.0, 1.0, 0.1), (1.0, 0.1, 0.001)


class NaiveBayes(ClassifierMixin, PreprocessingLearner):
    """Predict the most probable class, as if the columns were independent within each class.

    Each class has a normal distribution for each column of numbers or dates, and counts for each column of
    categories. A missing value, an unseen category and a constant column give no evidence. Print a fitted
    model to read its table.

    Parameters
    ----------
    alpha : float, default=1.0
        What is added to the count of each category in each class. The default is Laplace's correction.
    variance_floor : float, default=0.001
        The least variance of a class in a column, as a share of the column's variance. It keeps a class
        whose values are all alike from ruling out every other value.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, and to limit wild numbers, as the named learners do.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The weight of each class's training rows.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's share of that weight.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> X = [["sunny", 29], ["sunny", 27], ["rainy", 18], ["rainy", None], ["sunny", 22]]
    >>> print(NaiveBayes().fit(X, ["no", "no", "yes", "yes", "yes"]))
    Naive Bayes: 5 rows; each count is followed by its probability, with alpha 1
                         no         yes
    prior         2 (0.400)   3 (0.600)
    x0
      rainy       0 (0.250)   2 (0.600)
      sunny       2 (0.750)   1 (0.400)
    x1
      mean               28          20
      std. dev.           1           2
    """

    classes_: ClassLabels
    class_count_: Annotated[np.ndarray, Saved(shape=("classes",), low=0, high=_MAX_COUNT)]
    _normals: Annotated[Normals, Saved(inline=True)]
    # For each column of categories, the (classes, categories) weights.
    _counts: Annotated[list[np.ndarray], Saved(shape=(None, "classes", None), low=0, high=_MAX_COUNT)]

    is_light = True
    _form = FOR_NAIVE_BAYES
    complexity_parameters: ClassVar[Mapping[str, ComplexityParameter]] = {
        "variance_floor": ComplexityParameter(
            "larger", "least variance", lambda *_: log_spaced(100, 1e-4), only_if_tuned=True
        ),
        "alpha": ComplexityParameter(
            "larger", "added count", lambda *_: log_spaced(1000, 0.01), only_if_tuned=True
        ),
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        variance_floor: float = 0.001,
        kinds: KindOptions | None = None,
        preprocess: bool = False,
    ) -> None:
        self.alpha = alpha
        self.variance_floor = variance_floor
        self.kinds = kinds
        self.preprocess = preprocess

    def _check_params(self) -> None:
        check_finite("alpha", self.alpha, 0)
        check_finite("variance_floor", self.variance_floor, 0, above=True)
        if self.alpha > _MAX_COUNT:
            raise NearkinError(f"alpha must be at most {_MAX_COUNT}, not {self.alpha!r}")

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Count the categories of each class, and measure its numbers.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,)
            Their classes.
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts.

        Returns
        -------
        self
            The fitted model.
        """
        table, target, weights = self._training_data(X, y, sample_weight)
        if weights.max() * len(weights) > _MAX_COUNT:
            raise NearkinError(f"the weights must add up to less than {_MAX_COUNT}; rescale them")
        self.classes_, codes = encode_classes(target)
        if not weights.all():
            kept = np.flatnonzero(weights)
            table, codes, weights = table.take(kept), codes[kept], weights[kept]
        (numbers, categories), classes = _split(table), len(self.classes_)
        sizes = [len(table.schema.categories[position]) for position in table.flat[table.is_category]]
        self.class_count_ = np.bincount(codes, weights, classes)
        self._normals = Normals.learn(numbers, codes, weights / weights.max(), classes)
        self._counts = [
            count_categories(*column, codes, weights, classes) for column in zip(categories, sizes)
        ]
        self._set_columns(table.schema, table.flat)
        return self

    @property
    def class_prior_(self) -> np.ndarray:
        return self.class_count_ / self.class_count_.sum()

    def _log_joint(self, table: Table) -> np.ndarray:
        """The (rows, classes) logarithms of prior times likelihood, less the highest of each row."""
        numbers, categories = _split(table)
        scores = self._normals.log_likelihoods(numbers, self.variance_floor)
        for counts, cells in zip(self._counts, categories):
            scores += log_probabilities(counts, self.alpha, cells)
        with np.errstate(divide="ignore"):
            scores += np.log(self.class_prior_)
        return scores - scores.max(axis=1, keepdims=True)

    def predict_log_proba(self, X: Data) -> np.ndarray:
        """Return the logarithms of `predict_proba`."""
        scores = self._log_joint(self.encode_rows(X))
        return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return each class's probability by Bayes's rule, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Data) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.predict_with_proba(X)[0]

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        shares = self.predict_proba(table)
        return self.classes_[shares.argmax(axis=1)], shares

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain one row of X by the log odds of its class against the next most probable one.

        The base comes from the priors, and each column's part is the logarithm of its likelihood ratio.
        """
        query = self._one_row(X, row)
        if np.count_nonzero(self.class_prior_) < 2:
            return super().explain(query)
        first = int(self.predict_proba(query).argmax())
        second = next(k for k in np.argsort(-self._log_joint(query)[0], kind="stable") if k != first)
        (numbers, categories), evidence = _split(query), np.empty((len(query.flat), len(self.classes_)))
        evidence[~query.is_category] = self._normals.log_densities(to_dense(numbers), self.variance_floor)[
            0
        ].T
        for column, counts, cells in zip(
            np.flatnonzero(query.is_category).tolist(), self._counts, categories
        ):
            evidence[column] = log_probabilities(counts, self.alpha, cells)[0]
        ratios, values = evidence[:, first] - evidence[:, second], query.dense()[0]
        parts, details = {}, {}
        for column in np.flatnonzero(ratios).tolist() if query.is_sparse else range(len(ratios)):
            name, position = query.flat_name(column), int(query.flat[column])
            value = query.cells(position)[0] if position in query.schema.kinds else values[column]
            parts[name], details[name] = float(ratios[column]), {"value": to_jsonable(value)}
        base = float(np.log(self.class_prior_[first]) - np.log(self.class_prior_[second]))
        chosen, other = self.classes_[[first, second]].tolist()
        meaning = f"log odds of {quoted(chosen)} against {quoted(other)}"
        return Explanation(chosen, base + float(ratios.sum()), meaning, base, parts, details)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        """Each parameter is tried only if some column needs it."""
        floors = [{}] if table.is_category.all() else [{"variance_floor": floor} for floor in _GRID_FLOORS]
        alphas = [{"alpha": alpha} for alpha in _GRID_ALPHAS] if table.is_category.any() else [{}]
        return [floor | alpha for floor in floors for alpha in alphas]

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """The counts and means do not depend on the smoothing, so one fit serves all its values."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, ["alpha", "variance_floor"]):
            model = self.with_params(shared | candidates[members[0]]).fit(train, y, weights)
            table, own = model.encode_rows(test), {"alpha": self.alpha, "variance_floor": self.variance_floor}
            for member in members:
                variant = model.shallow_copy(own | candidates[member])
                variant._check_params()
                answers[member] = getattr(variant, method)(table)
        return [answers[index] for index in range(len(candidates))]

    def _symbolic(self, row: SymbolicRow) -> Answers:
        cells, is_category = row.read_by(self), np.isin(self.positions_, list(self.schema_.categories))
        scores = self._normals.symbolic(cells[~is_category], self.variance_floor)
        for counts, cell in zip(self._counts, cells[is_category].columns):
            scores += lookup(cell, log_probabilities(counts, self.alpha, np.arange(counts.shape[1] + 1)))
        with np.errstate(divide="ignore"):
            return likeliest(softmax(scores + np.log(self.class_prior_).clip(min=-1e300)))

    def model_size(self) -> tuple[int, str]:
        categories = sum(np.count_nonzero(counts.any(axis=0)) for counts in self._counts)
        return int(
            len(self.classes_) * (1 + 2 * np.count_nonzero(self._normals.spread) + categories)
        ), "values"

    def summary(self) -> str:
        schema, normals = self.schema_, self._normals
        rows = [
            ["", *map(printable, self.classes_)],
            ["prior", *count_cells(self.class_count_, self.class_prior_)],
        ]
        counts, numbers = (
            iter(self._counts),
            zip(normals.means.T, normals.floored(self.variance_floor).T, normals.spread),
        )
        for shown, position in enumerate(self.positions_.tolist()):
            if len(rows) > _MAX_LINES:
                rows.append([f"... and {counted(len(self.positions_) - shown, 'more column')}"])
                break
            name = printable(schema.name(position))
            if position in schema.categories:
                rows += [[name], *category_rows(schema.categories[position], next(counts), self.alpha)]
            else:
                means, deviations, spread = next(numbers)
                rows += (
                    [[name], *number_rows(schema.kind(position), means, deviations)]
                    if spread
                    else [[f"{name} is constant, and is not used"]]
                )
        note = (
            f"; each count is followed by its probability, with alpha {self.alpha:g}" if self._counts else ""
        )
        return "\n".join([f"Naive Bayes: {rows_text(self.class_count_.sum())}{note}", *table_lines(rows)])

    def _after_load(self) -> None:
        super()._after_load()
        schema, listed = self.schema_, self.positions_[np.isin(self.positions_, list(self.schema_.kinds))]
        sizes = [len(schema.categories[position]) for position in listed if position in schema.categories]
        if (
            not self._reads_only_flat_columns
            or sizes != [counts.shape[1] for counts in self._counts]
            or not 0 < len(sizes) + len(self._normals.spread) == len(self.positions_)
            or not self.class_count_.any()
        ):
            raise ValueError("the table does not fit the columns")


def _split(table: Table) -> tuple[Matrix, np.ndarray]:
    """The (rows, columns) numbers and dates, and the (columns, rows) categories."""
    if not table.is_category.any():
        return table.values, np.empty((0, len(table)))
    return table.values[:, ~table.is_category], to_dense(table.values[:, table.is_category]).T
