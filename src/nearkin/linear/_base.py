"""What all linear models share: terms, the sweep, coefficients, explanations and model files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import polars as pl

from nearkin._runtime import NearkinError, counted, listing, quietly, setting, thread_count
from nearkin.data import (
    FEW_ROWS,
    FOR_LINEAR_MODELS,
    Data,
    Explanation,
    KindOptions,
    Params,
    PreprocessingLearner,
    Saved,
    SymbolicRow,
    Table,
    Vector,
    cannot_export,
    check_flag,
    check_scale,
    checked_weights,
    encode_table,
    group_candidates,
    learn_table,
    report_left_out,
    require_flat_columns,
    to_dense,
    to_jsonable,
)
from nearkin.linear._additive import AdditiveScores
from nearkin.linear._basis import Basis, FunctionBasis, check_basis
from nearkin.linear._matrix import StandardisedTerms
from nearkin.linear._solution import DEFAULT_LEVEL, Solution
from nearkin.linear._terms import TermOptions, Terms
from nearkin.linear._text import Formula, formula_lines
from nearkin.symbolic import Expression


@dataclass(frozen=True, eq=False)
class PreparedData:
    """The training data in the form that the solvers take. It holds only the `rows` that have weight."""

    columns: StandardisedTerms
    targets: np.ndarray
    rows: np.ndarray
    # What the targets tell the fitted model, such as `classes_`.
    attributes: Params
    # For logistic regression: what is added to the scores of all the given rows, but not kept in the model.
    offset: np.ndarray | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(PreprocessingLearner):
    """A subclass reads its targets, solves for several penalties, and turns scores into answers.

    Here and in the subclasses, each public field is an argument of the constructor, which only stores it.
    """

    # The parameter that sets the penalty's strength.
    _STRENGTH: ClassVar[str]
    is_light = True
    _form = FOR_LINEAR_MODELS

    fit_intercept: bool = True
    basis: Basis | None = None
    scale: str | None = None
    kinds: KindOptions | None = None
    preprocess: bool = False
    n_jobs: int | None = None

    _terms: Annotated[Terms, Saved()] = field(init=False)
    _solution: Annotated[Solution, Saved()] = field(init=False)

    def _check_params(self) -> None:
        check_basis(self.basis)
        check_scale(self.scale)
        check_flag("fit_intercept", self.fit_intercept)
        thread_count(self.n_jobs)

    @property
    def _is_penalised(self) -> bool:
        raise NotImplementedError

    def _read_targets(self, y: Vector, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, Params]:
        """The targets as the solver takes them, the rows' final weights, and attributes for the model."""
        raise NotImplementedError

    def _solve(self, data: PreparedData, variants: Sequence[Self]) -> list[Solution]:
        """One solution for each variant. They differ from this model only in the penalty's strength."""
        raise NotImplementedError

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        """What `method`, such as "predict", gives for rows with these (rows, scores) linear scores."""
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _score_names(self) -> list[str]:
        """The left side of each formula."""
        raise NotImplementedError

    def _score_labels(self) -> dict[str, np.ndarray]:
        """The column of `coefficients()` that tells several scores apart."""
        raise NotImplementedError

    def _score_scales(self) -> np.ndarray:
        """For each score, the size of a change that matters. It decides how many digits are printed."""
        return np.ones(self._solution.coefficients.shape[1])

    def _explained(self, scores: np.ndarray) -> tuple[object, int, float, str]:
        """From one row's scores: the prediction, which score to explain, its sign and its meaning."""
        raise NotImplementedError

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Find the coefficients that minimise the objective.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,)
            Their targets. A regressor also takes several, in an array of shape (n_rows, n_targets).
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which acts as that many copies of it.

        Returns
        -------
        self
            The fitted model.
        """
        self._check_params()
        return self._fit(self._prepare(X, y, sample_weight, self._is_penalised))

    def _fit(self, data: PreparedData) -> Self:
        solver, terms = self.shallow_copy(data.attributes), data.columns.terms
        [solution] = solver._solve(data, [solver])
        self.__dict__.update(data.attributes, _terms=terms, _solution=solution)
        self._set_columns(terms.design.schema, terms.design.positions)
        return self

    def _prepare(self, X: Data, y: Vector, sample_weight: Vector | None, penalised: bool) -> PreparedData:
        table = learn_table(X, self.kinds)
        require_flat_columns(table, "a linear model")
        targets, weights, attributes = self._read_targets(y, checked_weights(sample_weight, len(table)))
        report_left_out(table, table.flat)
        options = TermOptions(self.basis, self.scale, bool(self.fit_intercept), penalised)
        columns, rows = (
            StandardisedTerms.learn(table.without_items(), weights, options),
            weights.nonzero()[0],
        )
        return PreparedData(columns, targets[rows], rows, attributes)

    def _penalty_factors(self, table: Table, y: np.ndarray) -> np.ndarray:
        """How the penalty on each term compares with that on a column of unit spread. It places the grid."""
        with quietly():
            return self._prepare(table, y, None, penalised=True).columns.penalty_factor

    def _scores(self, X: Data) -> np.ndarray:
        table = self.encode_rows(X)
        if len(table) <= FEW_ROWS and not (table.is_sparse or table.is_compact or self._terms.basis):
            return self._additive.scores(table.values)
        return self._terms.scores(table, self._solution.coefficients)

    @property
    def _additive(self) -> AdditiveScores:
        """It is kept with the solution, so that a prediction changes no attribute and a new fit drops it."""
        kept = vars(self._solution)
        if "additive" not in kept:
            kept["additive"] = AdditiveScores.of(self._terms, self._solution.coefficients)
        return kept["additive"]

    def predict(self, X: Data) -> np.ndarray:
        """Return the predicted number, or the most probable class, for each row of X."""
        return self._answer(self._scores(X), "predict")

    def sweep(
        self,
        candidates: Sequence[Params],
        train: Data,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Data,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """One path serves all candidates that differ only in the penalty's strength."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, (self._STRENGTH,)):
            model = self.with_params(shared)
            variants = {member: model.shallow_copy(candidates[member]) for member in members}
            for variant in variants.values():
                variant._check_params()
            table = learn_table(train, model.kinds)
            queries = encode_table(test, table.schema, table.flat, type(self).__name__)
            for penalised in {variant._is_penalised for variant in variants.values()}:
                alike = {member: s for member, s in variants.items() if s._is_penalised == penalised}
                data = model._prepare(table, y, weights, penalised)
                solver = next(iter(alike.values())).shallow_copy(data.attributes)
                solutions = solver._solve(data, list(alike.values()))
                coefficients = np.concatenate([solution.coefficients for solution in solutions], axis=1)
                scores = data.columns.terms.scores(queries, coefficients)
                parts = scores.reshape(len(scores), len(alike), scores.shape[1] // len(alike))
                for place, member in enumerate(alike):
                    answers[member] = solver._answer(parts[:, place], method)
        return [answers[index] for index in range(len(candidates))]

    @property
    def _coefficients(self) -> np.ndarray:
        """In the user's units, the intercept first."""
        self._check_fitted()
        return self._terms.in_user_units(self._solution.coefficients)

    def _squeezed(self, values: np.ndarray) -> np.ndarray:
        """An array with a column for each score, as a vector where scikit-learn's model gives one."""
        return values

    @property
    def coef_(self) -> np.ndarray:
        """The coefficient of each of `terms_`, in the original units."""
        slopes = self._coefficients[1:]
        return self._squeezed(self._terms.public(slopes)).T

    @property
    def gap_coef_(self) -> np.ndarray:
        """For each column of X, what a missing value adds beyond the mean that replaces it."""
        slopes = self._coefficients[1:]
        return self._squeezed(self._terms.of_missing(slopes)).T

    def _detail(self, name: str) -> np.ndarray:
        self._check_fitted()
        if name not in self._solution.details:
            raise AttributeError(f"this fit has no {name}")
        return self._solution.details[name]

    @property
    def terms_(self) -> np.ndarray:
        """The name of each coefficient in `coef_`, such as "age", "age^2" or "town = Paris".

        Without categories or a basis there is one for each column, and `gap_coef_` has the coefficients of
        the indicators of missing values.
        """
        self._check_fitted()
        terms = self._terms
        return np.array(terms.names(), dtype=object) if terms.basis else terms.design.coef_names()

    def _statistics(self, level: float) -> dict[str, np.ndarray]:
        """Arrays shaped like the coefficients."""
        values = self._coefficients
        return self._solution.statistics(values, level)

    def coefficients(self, level: float = DEFAULT_LEVEL) -> pl.DataFrame:
        """Tabulate the intercept and the coefficients, with their uncertainty if there is no penalty.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level of the intervals.

        Returns
        -------
        polars.DataFrame
            A row for the intercept and for each `term`, with its `coefficient` in the original units. A fit
            without a penalty adds `std_error`, the confidence interval from `low` to `high`, and `p_value`.
            These are null for a reference category and where the data do not determine them. Logistic models
            add `odds_ratio`, and without a penalty `odds_low` and `odds_high`. Of wide sparse rows, only the
            columns that training saw are listed.
        """
        statistics, names = self._statistics(level), ["(intercept)", *self._terms.names()]
        scores = statistics["coefficient"].shape[1]
        labels = {
            name: np.repeat(values, len(names)).tolist() for name, values in self._score_labels().items()
        }
        numbers = {name: values.T.ravel() for name, values in statistics.items()}
        return pl.DataFrame({**labels, "term": names * scores, **numbers}, nan_to_null=True)

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the score of one row of X by what each column adds to that of an average training row.

        For sparse rows the base is the intercept, so that only the cells that are not zero have parts.
        """
        query, terms, coefficients = self._one_row(X, row), self._terms, self._solution.coefficients
        scores = terms.scores(query, coefficients)
        prediction, index, sign, meaning = self._explained(scores)
        values = to_dense(terms.matrix(query))[0].copy()
        for _, unseen in terms.unseen(query):
            values[unseen] = terms.mean[unseen]
        slopes, typical = sign * coefficients[1:, index], terms.mean * (not query.is_sparse)
        totals: dict[str, float] = defaultdict(float)
        for term in np.flatnonzero((slopes != 0) & ((values != 0) | (not query.is_sparse))).tolist():
            totals[terms.owner(term)] += float(slopes[term] * (values[term] - typical[term]))
        parts = dict(sorted(totals.items(), key=lambda part: -abs(part[1])))
        shown = {} if query.is_sparse else {self.schema_.name(p): p for p in query.flat.tolist()}
        details = {
            name: to_jsonable({"value": query.cells(shown[name])[0]}) for name in parts if name in shown
        }
        base = float(sign * coefficients[0, index] + slopes @ typical)
        return Explanation(prediction, float(sign * scores[0, index]), meaning, base, parts, details)

    def _symbolic_scores(self, row: SymbolicRow) -> Expression:
        cells, additive, basis = row.read_by(self), self._additive, self._terms.basis
        if isinstance(basis, FunctionBasis):
            raise cannot_export("a basis of functions", f"a polynomial, such as {setting('basis', 2)},")
        if basis is None or not basis.width:
            return additive.symbolic(cells)
        terms = basis.symbolic(cells[additive.numbers].filled(additive.fill))
        return additive.symbolic(cells) + terms @ self._solution.coefficients[1 : 1 + basis.width]

    def model_size(self) -> tuple[int, str]:
        return int(np.count_nonzero(self._solution.coefficients[1:])), "coefficients"

    def summary(self) -> str:
        statistics, coefficients = self._statistics(DEFAULT_LEVEL), self._solution.coefficients
        headings = {
            "std error": ("std_error",),
            f"{DEFAULT_LEVEL:.0%} interval": ("low", "high"),
            "odds ratio": ("odds_ratio",),
        }
        formulas = []
        for index, (name, score_scale) in enumerate(zip(self._score_names(), self._score_scales())):
            notes = {
                heading: tuple(statistics[key][:, index] for key in keys)
                for heading, keys in headings.items()
                if keys[0] in statistics and not np.isnan(statistics[keys[0]]).all()
            }
            formulas.append(Formula(name, coefficients[:, index], score_scale, notes))
        terms, penalised = self._terms, self._is_penalised
        used, count = int(coefficients[1:].any(axis=1).sum()), counted(terms.full_width, "term")
        count = count if used == terms.full_width else f"{used:,} of {count}"
        scaled = f", {self.scale} scaling" if self.scale and penalised else ""
        lines = [f"{self._title()}{scaled}: {count}", *formula_lines(terms, formulas)]
        if not penalised and (references := terms.references(self.fit_intercept)):
            names = terms.names()
            lines.append(f"reference categories: {listing([names[term] for term in references])}")
        return "\n".join(lines)

    def _after_load(self) -> None:
        super()._after_load()
        self._terms, coefficients = self._terms.loaded(self.basis), self._solution.coefficients
        if len(coefficients) != self._terms.width + 1 or not coefficients.size:
            raise ValueError("the coefficients do not fit the terms")
        if not np.array_equal(self._terms.design.positions, self.positions_):
            raise ValueError("the terms do not fit the model's columns")


def check_ratio(value: Any) -> None:
    is_number = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    if not (is_number and 0 <= value <= 1):
        raise NearkinError(f"l1_ratio must be a number from 0 to 1, not {value!r}")
