"""Learn from only the columns that help."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from itertools import pairwise
from numbers import Integral
from typing import Annotated, Any, Self, TypeAlias, cast

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, counted, listing, notify, option
from nearkin.data import (
    CLASSIFICATION,
    REGRESSION,
    Data,
    Kind,
    Learner,
    Params,
    Saved,
    Table,
    Vector,
    as_records,
    check_choice,
    check_number,
    encode_table,
)
from nearkin.selection._cost_sensitive import CostSensitive, is_fold
from nearkin.selection._costs import calibrated_cost, cost_matrix
from nearkin.selection._estimators import fit_weighted, is_pairwise
from nearkin.selection._exact import takes_tables
from nearkin.selection._meta import MetaLearner, delegate, inner_grid
from nearkin.selection._metrics import METRICS, Metric, find_metric
from nearkin.selection._protocols import Costs, Estimator, Folds
from nearkin.selection._responses import PROBABILITIES
from nearkin.selection._rows import row_count, take_columns
from nearkin.selection._samples import Samples, single_target
from nearkin.selection._subsets import Step, SubsetSearch, clone_for_columns, rank_by_gain

METHODS = ("forward", "backward", "gain")
_MOST_COLUMNS = {"forward": 5000, "backward": 500}
_MOST_ROWS = 6000
_MOST_STEPS_SHOWN = 30


_Positions: TypeAlias = Annotated[np.ndarray, Saved(dtype=np.int64, shape=(None,), low=0)]


@dataclass(eq=False, repr=False)
class FeatureSelector(MetaLearner):
    """Fit any learner on the fewest columns that score within a standard error of the best subset found.

    Each subset of the columns is scored by cross-validation.

    Parameters
    ----------
    learner : estimator
        The classifier or regressor to fit. A copy is fitted.
    method : {"forward", "backward", "gain"}, default="forward"
        "forward" adds the best column at each step, and "backward" drops the worst. "gain" ranks the columns
        by information gain and tries ever more of the best.
    n_features : int, optional
        Keep exactly this many columns. By default the scores decide.
    metric : str, optional
        The name of a metric, as in `evaluate`. The default is accuracy, or RMSE for a regressor.
    costs : dict or array-like, optional
        Error costs, as in `CostSensitive`. Subsets are then scored, and classes predicted, by expected cost.
    patience : int, default=3
        How many steps in a row may fail to help before the search stops.
    cv : int, splitter or iterable of splits, default=5
        The folds that score each subset.
    random_state : int, default=0
        The seed that assigns rows to folds.
    n_jobs : int, optional
        The number of threads. The default is one for each core.

    Attributes
    ----------
    learner_ : estimator
        The learner, fitted on the selected columns.
    selected_ : list of str
        The names of the selected columns.
    support_ : ndarray of bool
        For each column of X, whether it was selected.
    scores_ : ndarray of shape (n_steps,)
        The score after each step. It is optimistic, because the same folds chose the columns.
    steps_ : list of list of str
        The names of the columns that each step added or dropped.
    gains_ : dict
        With the method "gain", each column's information gain in bits, best first.

    Examples
    --------
    >>> import nearkin as nk
    >>> X, y = [[i % 3, i // 10] for i in range(20)], ["no"] * 10 + ["yes"] * 10
    >>> FeatureSelector(nk.KNeighborsClassifier(3)).fit(X, y).selected_
    ['x1']
    """

    learner: Estimator
    method: str = "forward"
    _: KW_ONLY
    n_features: int | None = None
    metric: str | None = None
    costs: Costs | None = None
    patience: int = 3
    cv: Folds = 5
    random_state: int | None = 0
    n_jobs: int | None = None

    scores_: Annotated[np.ndarray, Saved(shape=("steps",))] = field(init=False)
    _changes: Annotated[list[_Positions], Saved(shape=("steps",))] = field(init=False)
    _metric_name: Annotated[str, Saved("metric")] = field(init=False)
    _gains: Annotated[tuple[_Positions, np.ndarray] | None, Saved()] = field(init=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def fit(
        self, X: Data, y: Vector, sample_weight: Vector | None = None, *, groups: Vector | None = None
    ) -> Self:
        """Search for the columns that help, and fit the learner on them.

        Parameters
        ----------
        X : table or list of items
            The rows to learn from.
        y : array-like of shape (n_rows,)
            The target of each row.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which counts in the fits and in the scores.
        groups : array-like of shape (n_rows,), optional
            The group of each row. The rows of a group stay in one fold.

        Returns
        -------
        self
        """
        self._check_params()
        samples = Samples(self.learner, X, single_target(y, row_count(X)), sample_weight)
        whole = samples.table(self.learner)
        if whole.is_compact and len(whole.flat) < (self.n_features or 0) <= whole.width:
            whole = whole.select(np.union1d(whole.flat, np.arange(self.n_features or 0)), compact=True)
        table, metric = self._eligible_columns(whole), self._metric(samples, strict=not is_fold(X))
        splitting = samples.splitting(self.cv, self.random_state, groups)
        rows = np.arange(samples.count)
        if samples.count < 2:
            raise NearkinError("columns cannot be judged on one sample; add rows")
        sample = splitting.sample(rows, _MOST_ROWS) if isinstance(self.cv, Integral | str) else rows
        search = SubsetSearch(self.learner, samples, table, splitting.split(sample), metric, self.n_jobs)
        gains = None
        if self.method == "gain":
            order, found = rank_by_gain(table, samples, rows)
            gains = table.flat, found
            sizes = [self.n_features] if self.n_features else _sizes(len(order))
            path = search.by_ranking(order, sizes)
        else:
            path = search.forward() if self.method == "forward" else search.backward()
        steps = self._until_stopped(path, metric.sign)
        kept = (steps[-1] if self.n_features else _smallest_near_the_best(steps, metric.sign)).positions
        model = clone_for_columns(self.learner, whole.schema, kept)
        if self.costs is not None:
            model = CostSensitive(model, self.costs, random_state=splitting.seed, n_jobs=self.n_jobs)
        given = take_columns(whole if takes_tables(model) else X, kept, whole.schema.width)
        self._adopt(fit_weighted(model, given, samples.given_y, samples.weights))
        self._set_columns(whole.schema, kept)
        changes = [np.setxor1d(a.positions, b.positions) for a, b in pairwise(steps)]
        first = steps[0].positions[: 0 if self.method == "backward" else None]
        self._changes, self._metric_name, self._gains = [first, *changes], metric.name, gains
        self.scores_ = np.array([step.estimate.value for step in steps], dtype=np.float64)
        return self

    def _check_params(self) -> None:
        check_choice("method", self.method, METHODS)
        check_number("patience", self.patience, 1, whole=True)
        if self.n_features is not None:
            check_number("n_features", self.n_features, 1, whole=True)
        if is_pairwise(self.learner):
            raise NearkinError("a precomputed matrix has no features to select; give the rows themselves")

    def _eligible_columns(self, table: Table) -> Table:
        schema = table.schema
        identifiers = [position for position in table.items if schema.kind(position) is Kind.IDENTIFIER]
        if identifiers and len(identifiers) < len(table.positions):
            notify(f"left out {listing(map(schema.name, identifiers))}: identifiers tell nothing of new rows")
            table = table.select(np.setdiff1d(table.positions, identifiers))
        count = len(table.positions)
        if count > _MOST_COLUMNS.get(self.method, count):
            raise NearkinError(
                f"a {self.method} search takes up to {_MOST_COLUMNS[self.method]:,} columns, not {count:,}; "
                f"rank them with the method 'gain'"
            )
        if (self.n_features or 0) > count:
            raise NearkinError(f"n_features = {self.n_features} is more than the {counted(count, 'column')}")
        return table

    def _metric(self, samples: Samples, strict: bool) -> Metric:
        samples.require_truth(self.learner)
        if self.costs is not None:
            if samples.classes is None or self.metric not in (None, "cost"):
                raise NearkinError("costs need a classifier, and are then the metric; leave one of them out")
            return calibrated_cost(cost_matrix(self.costs, samples.classes, strict))
        if self.metric == "cost":
            raise NearkinError(f"the metric cost needs the costs, as in {option('costs', 'costs.csv')}")
        metric = find_metric(self.metric, REGRESSION if samples.classes is None else CLASSIFICATION)
        if metric.response == PROBABILITIES and not hasattr(self.learner, "predict_proba"):
            raise NearkinError(f"{type(self.learner).__name__} gives no probabilities; choose another metric")
        return metric

    def _until_stopped(self, path: Iterable[Step], sign: int) -> list[Step]:
        """The steps up to `n_features`, or until `patience` of them in a row have not helped."""
        steps, idle = list[Step](), 0
        for step in path:
            steps.append(step)
            if self.method == "backward":
                helps = _smallest_near_the_best(steps, sign) is step
            else:
                helps = _best(steps, sign) is step
            idle = 0 if helps else idle + 1
            if len(step.positions) == self.n_features or (idle == self.patience and not self.n_features):
                break
        return steps

    def _names(self, positions: np.ndarray) -> list[str]:
        return [self.schema_.name(position) for position in positions.tolist()]

    @property
    def selected_(self) -> list[str]:
        check_is_fitted(self)
        return self._names(self.positions_)

    @property
    def support_(self) -> np.ndarray:
        check_is_fitted(self)
        is_kept = np.zeros(self.schema_.width, dtype=bool)
        is_kept[self.positions_] = True
        return is_kept

    @property
    def steps_(self) -> list[list[str]]:
        check_is_fitted(self)
        return [*map(self._names, self._changes)]

    @property
    def gains_(self) -> dict[str, float]:
        """Best first."""
        check_is_fitted(self)
        if self._gains is None:
            raise AttributeError("only the method 'gain' computes gains")
        positions, gains = self._gains
        order = np.argsort(-gains, kind="stable")
        return dict(zip(self._names(positions[order]), gains[order].tolist()))

    def _inner_input(self, X: Data) -> Data:
        """Our learners find their own columns; others get them in the form that X has."""
        if takes_tables(self._model):
            return X
        encode_table(X, self.schema_, self.positions_, type(self).__name__, learning=True)
        if as_records(X, self.schema_):
            raise NearkinError(f"{type(self._model).__name__} takes no dicts; give the rows as in training")
        if getattr(X, "columns", None) is None or self.schema_.names is None:
            return take_columns(X, self.positions_, self.schema_.width)
        return cast(Any, X)[self.selected_]

    predict = delegate("predict")
    predict_proba = delegate("predict_proba")
    decision_function = delegate("decision_function")

    def score(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> float:
        """Return the learner's own score on the selected columns: accuracy, or R^2 for a regressor."""
        return self._model.score(self._inner_input(X), y, sample_weight=sample_weight)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Params]:
        return inner_grid(self.learner, table, y)

    def summary(self) -> str:
        how = "information gain" if self.method == "gain" else f"a {self.method} search"
        kept = f"{len(self.positions_):,} of {counted(self.schema_.width, 'column')}"
        lines = [f"Selected {kept} by {how}: {listing(self.selected_, 12)}"]
        lines.append(f"  columns  {self._metric_name} on the folds that chose them, which flatters")
        sizes = np.cumsum([*map(len, self._changes)])
        verb = "drop" if self.method == "backward" else "add"
        if self.method == "backward":
            sizes = self._start_size() - sizes
        for size, score, change in [*zip(sizes, self.scores_, self._changes)][-_MOST_STEPS_SHOWN:]:
            what = f"{verb} {listing(self._names(change[:100]), 4)}" if len(change) else "all"
            lines.append(f"  {size:>7,}  {score:<8.4g}{what}{'  (kept)' * int(size == len(self.positions_))}")
        if len(sizes) > _MOST_STEPS_SHOWN:
            lines.insert(2, f"  after {counted(len(sizes) - _MOST_STEPS_SHOWN, 'step')}")
        return "\n".join([*lines, str(self._model)])

    def _start_size(self) -> int:
        """A backward search began with the columns kept, and those that it dropped on the way to them."""
        return len(np.union1d(self.positions_, np.concatenate(self._changes)))

    @property
    def _kept(self) -> Annotated[np.ndarray, Saved("positions", np.int64, (None,), low=0, increasing=True)]:
        """A property, so that it is loaded after the inner model, whose positions it replaces."""
        return self.positions_

    @_kept.setter
    def _kept(self, positions: np.ndarray) -> None:
        if not np.isin(self.schema_.input_positions(self.positions_), positions).all():
            raise ValueError("the learner reads columns that were not selected")
        self.schema_, self.positions_ = self.schema_.inputs, positions

    def _after_load(self) -> None:
        super()._after_load()
        Learner._after_load(self)
        ranked, gains = self._gains or (np.empty(0), np.empty(0))
        fits = (
            self._changes
            and all((some < self.schema_.width).all() for some in [*self._changes, ranked])
            and gains.shape == ranked.shape
            and self._metric_name in [*METRICS, "cost"]
        )
        if not fits:
            raise ValueError("the steps do not fit the columns")


def _sizes(count: int) -> list[int]:
    """Every size at first, then a quarter more each time: one column among hundreds changes little."""
    sizes = [1]
    while sizes[-1] < count:
        sizes.append(min(sizes[-1] + max(sizes[-1] // 4, 1), count))
    return sizes


def _best(steps: list[Step], sign: int) -> Step:
    """The earliest of equals."""
    values = np.nan_to_num([sign * step.estimate.value for step in steps], nan=-np.inf)
    return steps[int(np.argmax(np.isclose(values, values.max(), rtol=1e-12, atol=0)))]


def _smallest_near_the_best(steps: list[Step], sign: int) -> Step:
    best = _best(steps, sign)

    def is_near(step: Step) -> bool:
        noise = np.nan_to_num(best.estimate.paired_error(step.estimate))
        shortfall = sign * (best.estimate.value - step.estimate.value)
        return bool(shortfall <= noise + 1e-12 * abs(best.estimate.value))

    return min([best, *filter(is_near, steps)], key=lambda step: len(step.positions))
