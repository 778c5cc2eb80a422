"""A regressor that also says how far off it may be."""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from sklearn.base import RegressorMixin, clone, is_regressor
from sklearn.utils import Tags

from nearkin._runtime import NearkinError, quietly
from nearkin.data import (
    FLAT_KINDS,
    Data,
    Explanation,
    Kind,
    Params,
    Saved,
    Schema,
    SymbolicRow,
    Table,
    Vector,
    encode_table,
    learn_table,
)
from nearkin.intervals._conformal import Margins, check_level
from nearkin.selection import (
    PREDICTIONS,
    CandidateSet,
    Estimator,
    Folds,
    HeldOut,
    MetaLearner,
    Samples,
    Split,
    fit_weighted,
    held_out_responses,
    inner_grid,
    is_exact,
    is_pairwise,
    row_count,
    single_target,
    take_rows,
    tested_rows,
)
from nearkin.symbolic import Answers, join

# Beyond these, the model of the errors would learn mostly noise.
_MOST_COLUMNS, _MOST_CATEGORIES = 300, 50
# A mean of few targets can equal one of that model's thresholds, and rounding must not then decide.
_NUDGE = 1e-9


@dataclass(eq=False, repr=False)
class WithIntervals(RegressorMixin, MetaLearner):
    """Give any regressor intervals that hold the true value for a chosen share of new rows.

    The intervals come from cross-validated errors, by conformal prediction, and are wider for rows like those
    with large errors. The share holds on average over new rows that resemble the training rows.

    Parameters
    ----------
    learner : regressor
        A copy is fitted. Its predictions are not changed.
    level : float, default=0.9
        The share of new rows whose interval is to hold the true value.
    cv : int, splitter or iterable of splits, default=10
        The folds that give the held-out errors.
    random_state : int, default=0
        The seed that assigns rows to folds.
    n_jobs : int, optional
        The number of threads. The default is one for each core.

    Attributes
    ----------
    learner_ : regressor
        The regressor, fitted on all rows.
    width_ : float
        The mean width of the held-out rows' intervals.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = nk.read("sample:diabetes")
    >>> model = WithIntervals(nk.learner("ridge", "regression"), level=0.9).fit(X[:342], y[:342])
    >>> low, high = model.predict_interval(X[342:]).T
    >>> round(float(((low <= y[342:]) & (y[342:] <= high)).mean()), 1)
    0.9
    """

    learner: Estimator
    level: float = 0.9
    _: KW_ONLY
    cv: Folds = 10
    random_state: int | None = 0
    n_jobs: int | None = None

    width_: Annotated[float, Saved(low=0)] = field(init=False)
    _margins: Annotated[Margins, Saved()] = field(init=False)
    # The user's columns that the margins depend on, beside the prediction.
    _columns: Annotated[np.ndarray, Saved(dtype=np.int64, shape=(None,), low=0, increasing=True)] = field(
        init=False
    )
    _is_never_negative: Annotated[bool, Saved()] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def _check_params(self) -> None:
        if not hasattr(self.learner, "fit") or not is_regressor(self.learner):
            raise NearkinError(f"intervals need a regressor, which {type(self.learner).__name__} is not")
        check_level(self.level)

    def fit(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, groups: Vector | None = None
    ) -> Self:
        """Fit the learner on all rows, and size the intervals by its errors on held-out rows.

        Parameters
        ----------
        X : table or list of items
            The rows to learn from.
        y : array-like of shape (n_rows,)
            The target of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which counts in the fits and in the share that is covered.
        groups : array-like of shape (n_rows,), optional
            The group of each row. The rows of a group stay in one fold, so the intervals suit new groups.

        Returns
        -------
        self
        """
        self._check_params()
        samples = Samples(self.learner, X, single_target(y, row_count(X)), sample_weight)
        model = fit_weighted(clone(self.learner), X, samples.given_y, samples.weights)
        if samples.count < 2:
            raise NearkinError("errors cannot be measured on one sample; add rows")
        splitting = samples.splitting(self.cv, self.random_state, groups)
        splits = splitting.split(np.arange(samples.count))
        [predicted] = held_out_responses(
            CandidateSet(self.learner, samples), splits, PREDICTIONS, self.n_jobs
        )
        assert predicted is not None
        set_intervals(self, model, X, splits, samples.held_out(splits, splitting.blocks(splits)), predicted)
        return self

    def _choose_columns(self, X: Data) -> None:
        self._schema, positions = Schema(0), np.arange(0)
        if is_exact(self._model):
            self._schema, positions = self.schema_.inputs, self.schema_.input_positions(self.positions_)
        else:
            with quietly(), suppress(ValueError, TypeError):  # rows that only the user's estimator can read
                table = learn_table(X, self.kinds)
                self._schema, positions = table.schema, table.positions
        schema = self._schema
        is_usable = len(positions) <= _MOST_COLUMNS and not (schema.is_compact or is_pairwise(self._model))
        usable = [
            position
            for position in (positions.tolist() if is_usable else ())
            if schema.kind(position) in FLAT_KINDS
            and len(schema.categories.get(position, ())) <= _MOST_CATEGORIES
        ]
        self._columns = np.array(usable, dtype=np.int64)

    def _features(self, X: Data, predicted: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Table:
        """The chosen columns of these rows, and then the prediction."""
        values, categories = predicted[:, None].astype(np.float64), {}
        if len(self._columns):
            with quietly():
                table = encode_table(X, self._schema, self._columns, conventions=self._conventions).take(rows)
            values, known = np.column_stack([table.dense(), values]), table.schema.categories
            categories = {i: known[each] for i, each in enumerate(self._columns.tolist()) if each in known}
        schema = Schema(values.shape[1], None, dict.fromkeys(categories, Kind.CATEGORY), categories)
        return Table(schema, np.arange(values.shape[1]), np.ascontiguousarray(values))

    def _around(self, predicted: np.ndarray, margins: np.ndarray) -> np.ndarray:
        low = predicted - margins
        low = np.maximum(low, np.minimum(predicted, 0)) if self._is_never_negative else low
        return np.column_stack([low, predicted + margins])

    def predict(self, X: Data) -> np.ndarray:
        """Return the learner's prediction for each row."""
        return np.ravel(self._model.predict(X))

    def predict_interval(self, X: Data) -> np.ndarray:
        """Return the low and the high end of each row's interval, as an array of shape (n_rows, 2)."""
        return self.predict_with_interval(X)[1]

    def predict_with_interval(self, X: Data) -> tuple[np.ndarray, np.ndarray]:
        """Return what `predict` and `predict_interval` give, from one pass of the learner."""
        predicted = self.predict(X)
        margins = self._margins.of(self._features(X, predicted + _NUDGE * self.width_))
        return predicted, self._around(predicted, margins)

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the learner's prediction for one row, and add its interval."""
        own = super().explain(X, row)
        [[low, high]] = self.predict_interval(take_rows(X, np.array([row % row_count(X)]))).tolist()
        return replace(own, details=own.details | {f"{self.level:.0%} interval": {"low": low, "high": high}})

    def _symbolic(self, row: SymbolicRow) -> Answers:
        predicted = super()._symbolic(row).prediction
        margin = self._margins.symbolic(join([row.select(self._columns), predicted + _NUDGE * self.width_]))
        low = predicted - margin
        low = low.at_least(predicted.at_most(0)) if self._is_never_negative else low
        return Answers(predicted, interval=join([low, predicted + margin]))

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        return inner_grid(self.learner, table, y)

    def summary(self) -> str:
        kind = "wider where it errs more" if self._margins.power else "of one width"
        return (
            f"Gives intervals for {100 * self.level:g}% of new rows, {kind}; "
            f"their mean width is {self.width_:,.6g}\n{self._model}"
        )

    def _after_load(self) -> None:
        super()._after_load()
        self._schema, forest = self.schema_.inputs, self._margins.forest
        kinds = [*map(self._schema.kind, self._columns.tolist())]
        if not (
            np.isin(self._columns, self.schema_.input_positions(self.positions_)).all()
            and set(kinds) <= FLAT_KINDS
            and is_regressor(self._model)
            and (forest is None or (is_regressor(forest) and forest.schema_.width == len(kinds) + 1))
        ):
            raise ValueError("the model of its errors does not fit its columns")


def set_intervals(
    wrapper: WithIntervals,
    model: Estimator,
    X: Data,
    splits: list[Split],
    held_out: HeldOut,
    predicted: np.ndarray,
) -> np.ndarray:
    """Put the wrapper around a fitted model, given what it `predicted` for these splits' test rows.

    Gives those rows' intervals, as the other rows set them.
    """
    wrapper._adopt(model)
    wrapper._choose_columns(X)
    features, errors = (
        wrapper._features(X, predicted, tested_rows(splits)),
        np.abs(held_out.truth - predicted),
    )
    seed = wrapper.random_state if isinstance(wrapper.random_state, int) else 0
    wrapper._margins, margins = Margins.learn(features, errors, held_out, wrapper.level, seed)
    wrapper._is_never_negative = bool(held_out.truth.min() >= 0)
    intervals = wrapper._around(predicted, margins)
    wrapper.width_ = float(np.average(np.ptp(intervals, axis=1), weights=held_out.weights))
    return intervals
