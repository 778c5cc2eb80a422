"""Learn from only the columns that help."""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nearkin._runtime import NearkinError, counted, listing, notify, option
from nearkin.data import (
    CLASSIFICATION,
    REGRESSION,
    Candidate,
    Explanation,
    Kind,
    Learner,
    Table,
    check_choice,
    check_number,
    encode,
)
from nearkin.selection._cost_sensitive import CostSensitive, is_fold
from nearkin.selection._costs import calibrated_cost, cost_matrix
from nearkin.selection._estimate import standard_error
from nearkin.selection._examples import (
    Examples,
    fit_weighted,
    is_pairwise,
    row_count,
    single_target,
    takes_tables,
)
from nearkin.selection._fold import PROBABILITIES
from nearkin.selection._meta import MetaLearner, inner_has
from nearkin.selection._metrics import METRICS, Metric, find_metric
from nearkin.selection._splits import Splitting
from nearkin.selection._subsets import Step, SubsetSearch, narrowed, ranking, take_columns

METHODS = ("forward", "backward", "gain")
_MOST_COLUMNS = {"forward": 5000, "backward": 500}
_MOST_ROWS = 6000
_MOST_STEPS_SHOWN = 30


def _delegate(method: str) -> Any:
    def call(self: "FeatureSelector", X: Any) -> Any:
        return getattr(self._model, method)(self._columns(X))

    call.__name__, call.__doc__ = method, f"`{method}` of the learner, on the selected columns."
    return available_if(inner_has(method))(call)


class FeatureSelector(MetaLearner):
    """Any learner, fitted on the fewest columns that score within a standard error of the best subset found.

    Parameters
    ----------
    method : "forward" adds the best column at each step, "backward" drops the worst, and "gain" goes down
        the ranking by information gain.
    n_features : keep exactly this many columns; None lets the scores decide.
    metric : a name as in `evaluate`; by default accuracy or RMSE.
    costs : as in `CostSensitive`. Subsets are then judged, and classes predicted, by least expected cost.
    patience : how many steps in a row may fail to help before the search stops.
    cv, random_state : the folds that score each subset.

    Attributes
    ----------
    selected_, support_ : the names of the columns kept, and a mask over all columns.
    scores_, steps_ : each step's score, and the names of the columns that it added or dropped.
    gains_ : with "gain", each column's gain in bits.

    >>> import nearkin as nk
    >>> X, y = [[i % 3, i // 10] for i in range(20)], ["no"] * 10 + ["yes"] * 10
    >>> FeatureSelector(nk.KNeighborsClassifier(3)).fit(X, y).selected_
    ['x1']
    """

    def __init__(
        self,
        learner: Any,
        method: str = "forward",
        *,
        n_features: int | None = None,
        metric: str | None = None,
        costs: Any = None,
        patience: int = 3,
        cv: Any = 5,
        random_state: int | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.learner = learner
        self.method = method
        self.n_features = n_features
        self.metric = metric
        self.costs = costs
        self.patience = patience
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Rows of one of the `groups` stay in one fold."""
        self._check_params()
        examples = Examples(self.learner, X, single_target(y, row_count(X)), sample_weight)
        whole = examples.table(self.learner)
        if whole.is_compact and len(whole.flat) < (self.n_features or 0) <= whole.width:
            whole = whole.select(np.union1d(whole.flat, np.arange(self.n_features or 0)), compact=True)
        table, metric = self._candidates(whole), self._metric(examples, strict=not is_fold(X))
        seed = int(self.random_state) if isinstance(self.random_state, Integral) else 0
        classes = None if examples.classes is None else examples.truth
        splitting = Splitting(self.cv, None, seed, classes, None if groups is None else np.asarray(groups))
        rows = np.arange(examples.count)
        if examples.count < 2:
            raise NearkinError("columns cannot be judged on one sample; add rows")
        sample = splitting.sample(rows, _MOST_ROWS) if isinstance(self.cv, Integral | str) else rows
        search = SubsetSearch(self.learner, examples, table, splitting.split(sample), metric, self.n_jobs)
        gains = None
        if self.method == "gain":
            order, found = ranking(table, examples, rows)
            gains = table.flat, found
            walk = search.down_the_ranking(
                order, [self.n_features] if self.n_features else _sizes(len(order))
            )
        else:
            walk = search.forward() if self.method == "forward" else search.backward()
        steps = self._taken(walk, metric.sign)
        kept = (steps[-1] if self.n_features else _smallest_near_the_best(steps, metric.sign)).positions
        model = narrowed(self.learner, whole.schema, kept)
        if self.costs is not None:
            model = CostSensitive(model, self.costs, random_state=seed, n_jobs=self.n_jobs)
        given = take_columns(whole if takes_tables(model) else X, kept, whole.schema.width)
        self._adopt(fit_weighted(model, given, examples.given_y, examples.weights))
        self._remember(whole.schema, kept)
        changes = [np.setxor1d(a.positions, b.positions) for a, b in pairwise(steps)]
        first = steps[0].positions[: 0 if self.method == "backward" else None]
        self._keep_steps([first, *changes], [step.estimate.value for step in steps], metric.name, gains)
        return self

    def _check_params(self) -> None:
        check_choice("method", self.method, METHODS)
        check_number("patience", self.patience, 1, whole=True)
        if self.n_features is not None:
            check_number("n_features", self.n_features, 1, whole=True)
        if is_pairwise(self.learner):
            raise NearkinError("a precomputed matrix has no features to select; give the rows themselves")

    def _candidates(self, table: Table) -> Table:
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

    def _metric(self, examples: Examples, strict: bool) -> Metric:
        if examples.truth is None:
            raise NearkinError(f"{type(self.learner).__name__} is neither a classifier nor a regressor")
        if self.costs is not None:
            if examples.classes is None or self.metric not in (None, "cost"):
                raise NearkinError("costs need a classifier, and are then the metric; leave one of them out")
            return calibrated_cost(cost_matrix(self.costs, examples.classes, strict))
        if self.metric == "cost":
            raise NearkinError(f"the metric cost needs the costs, as in {option('costs', 'costs.csv')}")
        metric = find_metric(self.metric, REGRESSION if examples.classes is None else CLASSIFICATION)
        if metric.reads == PROBABILITIES and not hasattr(self.learner, "predict_proba"):
            raise NearkinError(f"{type(self.learner).__name__} gives no probabilities; choose another metric")
        return metric

    def _taken(self, walk: Iterable[Step], sign: int) -> list[Step]:
        """The steps up to `n_features`, or until `patience` of them in a row have not helped."""
        steps, idle = list[Step](), 0
        for step in walk:
            steps.append(step)
            if self.method == "backward":
                helps = _smallest_near_the_best(steps, sign) is step
            else:
                helps = _best(steps, sign) is step
            idle = 0 if helps else idle + 1
            if len(step.positions) == self.n_features or (idle == self.patience and not self.n_features):
                break
        return steps

    def _keep_steps(
        self, changes: list[np.ndarray], scores: Any, metric: str, gains: tuple[np.ndarray, ...] | None
    ) -> None:
        self._changes, self._metric_name, self._gains = changes, metric, gains
        self.scores_ = np.array(scores, dtype=np.float64)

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

    def _columns(self, X: Any) -> Any:
        """Our learners find their own columns; others get them in the form that X has."""
        if takes_tables(self._model):
            return X
        frame_names = getattr(X, "columns", None)
        encode(X, self.schema_, self.positions_, type(self).__name__, learning=True)
        if frame_names is None or self.schema_.names is None:
            return take_columns(X, self.positions_, self.schema_.width)
        return X[self.selected_]

    predict = _delegate("predict")
    predict_proba = _delegate("predict_proba")
    decision_function = _delegate("decision_function")

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        return super().predict_with_proba(self._columns(table))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The learner's own score: accuracy, or R^2."""
        return self._model.score(self._columns(X), y, sample_weight=sample_weight)

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The fitted learner's explanation, from the selected columns."""
        return super().explain(self._columns(X), row)

    def default_grid(self, table: Table, y: np.ndarray) -> list[Candidate]:
        grid = self.learner.default_grid(table, y) if isinstance(self.learner, Learner) else [{}]
        return [{f"learner__{name}": value for name, value in candidate.items()} for candidate in grid]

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

    def _export(self) -> dict[str, Any]:
        steps = {"changes": self._changes, "scores": self.scores_, "metric": self._metric_name}
        return super()._export() | steps | {"positions": self.positions_, "gains": self._gains}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        read = self.positions_
        Learner._restore(self, {"schema": self.schema_.export(), "positions": state["positions"]})
        changes, width = [np.asarray(change, np.int64) for change in state["changes"]], self.schema_.width
        gains, listed = None, changes
        if state["gains"] is not None:
            ranked = np.asarray(state["gains"][0], np.int64)
            gains = ranked, np.asarray(state["gains"][1], np.float64).reshape(ranked.shape)
            listed = [*changes, ranked]
        self._keep_steps(changes, state["scores"], state["metric"], gains)
        fits = (
            self.scores_.shape == (len(changes),) != (0,)
            and all(some.ndim == 1 and ((some >= 0) & (some < width)).all() for some in listed)
            and np.isin(read, self.positions_).all()
            and state["metric"] in [*METRICS, "cost"]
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
        noise = np.nan_to_num(standard_error(best.estimate.by_block - step.estimate.by_block))
        return bool(
            sign * (best.estimate.value - step.estimate.value) <= noise + 1e-12 * abs(best.estimate.value)
        )

    return min([best, *filter(is_near, steps)], key=lambda step: len(step.positions))
