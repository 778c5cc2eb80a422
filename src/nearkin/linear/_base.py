"""What all linear models share: terms, the sweep, coefficients, explanations and model files."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, counted, listing, thread_count
from nearkin.data import (
    Candidate,
    Explanation,
    Learner,
    Table,
    check_scale,
    checked_weights,
    encode,
    group_candidates,
    learn_table,
    plain,
    report_left_out,
    require_flat_columns,
)
from nearkin.linear._basis import check_basis
from nearkin.linear._matrix import Standardized
from nearkin.linear._solution import PROBABLE, Solution
from nearkin.linear._terms import Terms, learn_terms
from nearkin.linear._text import Formula, written


class LinearModel(Learner):
    """A subclass reads its targets, solves for several penalties, and turns scores into answers."""

    # The parameter that sets the penalty's strength.
    _STRENGTH: ClassVar[str]

    basis: Any
    fit_intercept: bool
    kinds: Any
    n_jobs: int | None
    scale: str | None

    _terms: Terms
    _solution: Solution

    def _check_params(self) -> None:
        check_basis(self.basis)
        check_scale(self.scale)
        check_flag("fit_intercept", self.fit_intercept)
        thread_count(self.n_jobs)

    @property
    def _is_penalised(self) -> bool:
        raise NotImplementedError

    def _read_targets(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The targets as the solver takes them, the rows' final weights, and attributes for the model."""
        raise NotImplementedError

    def _solve(
        self, columns: Standardized, targets: np.ndarray, settings: Sequence[Self], offset: np.ndarray | None
    ) -> list[Solution]:
        """One solution for each setting. They differ from this model only in the penalty's strength."""
        raise NotImplementedError

    def _answer(self, scores: np.ndarray, method: str) -> np.ndarray:
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _score_names(self) -> list[str]:
        """The left side of each formula."""
        raise NotImplementedError

    def _score_labels(self) -> dict[str, np.ndarray]:
        """The column of `coefficients()` that tells several scores apart."""
        raise NotImplementedError

    def _yardsticks(self) -> np.ndarray:
        return np.ones(self._solution.coefficients.shape[1])

    def _explained(self, scores: np.ndarray) -> tuple[Any, int, float, str]:
        """From one row's scores: the prediction, which score to explain, its sign and its meaning."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the minimum of the objective. A row's `sample_weight` counts as that many copies of it."""
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any = None, offset: np.ndarray | None = None) -> Self:
        """`offset` (rows, scores) is added to the training rows' scores, and is not part of the model."""
        self._check_params()
        table = learn_table(X, self.kinds)
        columns, targets, rows, attributes = self._prepare(table, y, sample_weight, self._is_penalised)
        design = columns.training.terms.design
        solver = self.shallow_copy(attributes)
        [solution] = solver._solve(columns, targets, [solver], None if offset is None else offset[rows])
        self.__dict__.update(attributes, _terms=columns.training.terms, _solution=solution)
        self._remember(design.schema, design.positions)
        return self

    def _prepare(
        self, table: Table, y: Any, sample_weight: Any, penalised: bool
    ) -> tuple[Standardized, np.ndarray, np.ndarray, dict[str, Any]]:
        """The columns, targets and numbers of the rows that have weight, and attributes for the model."""
        require_flat_columns(table, "a linear model")
        targets, weights, attributes = self._read_targets(y, checked_weights(sample_weight, len(table)))
        report_left_out(table, table.flat)
        intercept, rows = bool(self.fit_intercept), np.flatnonzero(weights)
        training = learn_terms(table.without_items(), weights, self.basis, self.scale, intercept, penalised)
        return Standardized.of(training, intercept, penalised), targets[rows], rows, attributes

    def _scores(self, X: Any) -> np.ndarray:
        table = self.encode_rows(X)
        return self._terms.scores(table, self._solution.coefficients)

    def predict(self, X: Any) -> np.ndarray:
        return self._answer(self._scores(X), "predict")

    def sweep(
        self,
        candidates: Sequence[Candidate],
        train: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        test: Any,
        method: str = "predict",
    ) -> list[np.ndarray]:
        """One path serves all candidates that differ only in the penalty's strength."""
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(candidates, (self._STRENGTH,)):
            model = self.with_params(shared)
            settings = {member: model.shallow_copy(candidates[member]) for member in members}
            for setting in settings.values():
                setting._check_params()
            table = learn_table(train, model.kinds)
            queries = encode(test, table.schema, table.flat, type(self).__name__)
            for penalised in {setting._is_penalised for setting in settings.values()}:
                alike = {member: s for member, s in settings.items() if s._is_penalised == penalised}
                columns, targets, _, attributes = model._prepare(table, y, weights, penalised)
                solver = next(iter(alike.values())).shallow_copy(attributes)
                solutions = solver._solve(columns, targets, list(alike.values()), None)
                scores = columns.training.terms.scores(
                    queries, np.hstack([s.coefficients for s in solutions])
                )
                answers |= zip(
                    alike, (solver._answer(part, method) for part in np.hsplit(scores, len(alike)))
                )
        return [answers[index] for index in range(len(candidates))]

    @property
    def _coefficients(self) -> np.ndarray:
        """In the user's units, the intercept first."""
        check_is_fitted(self)
        return self._terms.in_user_units(self._solution.coefficients)

    @property
    def _slopes(self) -> np.ndarray:
        """(`terms_`, scores)."""
        slopes = self._coefficients[1:]
        return self._terms.public(slopes)

    @property
    def _gap_slopes(self) -> np.ndarray:
        slopes = self._coefficients[1:]
        return self._terms.of_gaps(slopes)

    def _detail(self, name: str) -> np.ndarray:
        check_is_fitted(self)
        if name not in self._solution.details:
            raise AttributeError(f"this fit has no {name}")
        return self._solution.details[name]

    @property
    def terms_(self) -> np.ndarray:
        """The name of each coefficient in `coef_`, such as "age", "age^2" or "town = Paris".

        Without categories or a basis there is one for each column, and `gap_coef_` has the marks of gaps.
        """
        check_is_fitted(self)
        return self._terms.public_names()

    def _statistics(self, level: float) -> dict[str, np.ndarray]:
        """Arrays shaped like the coefficients."""
        values, solution = self._coefficients, self._solution
        if solution.std_errors is None:
            return {"coefficient": values}
        half = solution.interval(level)
        return {
            "coefficient": values,
            "std_error": solution.std_errors,
            "low": values - half,
            "high": values + half,
            "p_value": solution.p_values(values),
        }

    def coefficients(self, level: float = PROBABLE) -> pl.DataFrame:
        """A row for the intercept and for each term, with its `coefficient` in the user's units.

        A fit without a penalty adds `std_error`, the confidence interval from `low` to `high` at `level`,
        and `p_value`; they are null for a reference category and where the data do not determine them.
        Logistic models add `odds_ratio`, and without a penalty `odds_low` and `odds_high`.
        Of wide sparse rows, only the columns that training saw are listed.
        """
        statistics, names = self._statistics(level), ["(intercept)", *self._terms.names()]
        scores = statistics["coefficient"].shape[1]
        labels = {
            name: np.repeat(values, len(names)).tolist() for name, values in self._score_labels().items()
        }
        numbers = {name: values.T.ravel() for name, values in statistics.items()}
        return pl.DataFrame({**labels, "term": names * scores, **numbers}, nan_to_null=True)

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The score of an average training row, and what each column of this row adds to it.

        For sparse rows the base is the intercept, so that only the cells that are not zero have parts.
        """
        query, terms, coefficients = self._one_row(X, row), self._terms, self._solution.coefficients
        scores = terms.scores(query, coefficients)
        prediction, index, sign, meaning = self._explained(scores)
        values = terms.matrix(query)
        values = values.toarray()[0] if sparse.issparse(values) else values[0].copy()
        for _, unseen in terms.unseen(query):
            values[unseen] = terms.mean[unseen]
        slopes, usual = sign * coefficients[1:, index], terms.mean * (not query.is_sparse)
        totals: dict[str, float] = defaultdict(float)
        for term in np.flatnonzero((slopes != 0) & ((values != 0) | (not query.is_sparse))).tolist():
            totals[terms.owner(term)] += float(slopes[term] * (values[term] - usual[term]))
        parts = dict(sorted(totals.items(), key=lambda part: -abs(part[1])))
        shown = {} if query.is_sparse else {self.schema_.name(p): p for p in query.flat.tolist()}
        details = {name: plain({"value": query.cells(shown[name])[0]}) for name in parts if name in shown}
        base = float(sign * coefficients[0, index] + slopes @ usual)
        return Explanation(prediction, float(sign * scores[0, index]), meaning, base, parts, details)

    def model_size(self) -> tuple[int, str]:
        return int(np.count_nonzero(self._solution.coefficients[1:])), "coefficients"

    def summary(self) -> str:
        statistics, coefficients = self._statistics(PROBABLE), self._solution.coefficients
        headings = {
            "std error": ("std_error",),
            f"{PROBABLE:.0%} interval": ("low", "high"),
            "odds ratio": ("odds_ratio",),
        }
        formulas = [
            Formula(
                name,
                coefficients[:, index],
                yardstick,
                {
                    heading: tuple(statistics[key][:, index] for key in keys)
                    for heading, keys in headings.items()
                    if keys[0] in statistics and not np.isnan(statistics[keys[0]]).all()
                },
            )
            for index, (name, yardstick) in enumerate(zip(self._score_names(), self._yardsticks()))
        ]
        terms, penalised = self._terms, self._is_penalised
        used, count = int(coefficients[1:].any(axis=1).sum()), counted(terms.full_width, "term")
        count = count if used == terms.full_width else f"{used:,} of {count}"
        scaled = f", {self.scale} scaling" if self.scale and penalised else ""
        lines = [f"{self._title()}{scaled}: {count}", *written(terms, formulas)]
        if not penalised and (references := terms.references(self.fit_intercept)):
            lines.append(
                f"reference categories: {listing(np.array(terms.names(), dtype=object)[references])}"
            )
        return "\n".join(lines)

    def _export(self) -> dict[str, Any]:
        return super()._export() | {"terms": self._terms.export(), "solution": self._solution.export()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._check_params()
        self._terms = Terms.restore(self.schema_, state["terms"], self.basis)
        self._solution = Solution.restore(state["solution"], self._terms.width)
        if not np.array_equal(self._terms.design.positions, self.positions_):
            raise ValueError("the terms do not fit the model's columns")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise NearkinError(f"{name} must be True or False, not {value!r}")


def check_ratio(value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not 0 <= value <= 1:
        raise NearkinError(f"l1_ratio must be a number from 0 to 1, not {value!r}")
