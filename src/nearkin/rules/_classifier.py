"""The rule list as an estimator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import Annotated, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from nearkin._runtime import NearkinError, checkpoint, counted, notify, quoted
from nearkin.data import (
    FOR_TREES,
    ClassLabels,
    ComplexityParameter,
    Data,
    Explanation,
    KindOptions,
    PreprocessingLearner,
    Saved,
    SymbolicRow,
    Vector,
    check_flag,
    check_number,
    checked_target,
    checked_weights,
    encode_classes,
    learn_table,
    log_spaced_integers,
    report_left_out,
    require_flat_columns,
    to_dense,
    to_jsonable,
)
from nearkin.rules._grower import CandidateRule
from nearkin.rules._index import IndexedRows, as_conditions, index_rows
from nearkin.rules._ripper import learn_rules
from nearkin.symbolic import Answers, constant, lookup, where
from nearkin.trees import Condition, Rule, merge_conditions, rows_text

# Past this, a float no longer counts single rows.
MAX_WEIGHT = 2.0**53
_MAX_SHOWN = 100
_Counts = Annotated[np.ndarray, Saved(shape=("rules", "classes"), low=0, high=MAX_WEIGHT)]


@dataclass(eq=False, repr=False, kw_only=True)
class RuleClassifier(ClassifierMixin, PreprocessingLearner):
    """Predict a class with an ordered list of if-then rules, of which the first that applies decides.

    The rules are learned by RIPPER (Cohen 1995), from numbers, dates, categories and missing values as they
    are. Print a fitted model to read them.

    Parameters
    ----------
    pruning : bool, default=True
        Whether to shorten each rule on held-out rows. False grows each rule on all rows and keeps it whole,
        which suits small tables without noise.
    optimization_passes : int, default=2
        How many times each rule is compared with a replacement and a revision. It applies only with pruning.
    min_coverage : float, default=2
        The fewest rows of its own class, by weight, that a rule must keep as it grows.
    kinds : dict or None, default=None
        The kinds of the columns whose values do not show them, such as ``{"zip": "category"}``.
    preprocess : bool, default=False
        Whether to derive columns from text and dates, as the named learners do.
    random_state : int, RandomState, Generator or None, default=0
        The seed that decides which rows are held out. None holds out other rows in each fit.

    Attributes
    ----------
    rules_ : list of Rule
        The rules in order, each with its `conditions`, `prediction`, `coverage` and `accuracy`. The last one
        has no conditions, so it decides all remaining rows.
    classes_ : ndarray
        The sorted classes.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        The names of those columns, if they had any.

    Examples
    --------
    >>> X = [[age, job] for age in range(20, 60) for job in ("clerk", "pilot")]
    >>> y = ["high" if age >= 40 and job == "pilot" else "low" for age, job in X]
    >>> RuleClassifier().fit(X, y).rules_[0]
    if x1 = pilot and x0 > 39.5 then high (20 rows, 100.0% right)
    """

    pruning: bool = True
    optimization_passes: int = 2
    min_coverage: float = 2
    kinds: KindOptions | None = None
    preprocess: bool = False
    random_state: int | np.random.RandomState | np.random.Generator | None = 0

    classes_: ClassLabels = field(init=False)
    rules_: list[Rule] = field(init=False)
    # For each rule, the weight of each class among the training rows that it decides.
    _counts: _Counts = field(init=False)

    is_light = True
    _form = FOR_TREES
    complexity_parameters: ClassVar = {
        "min_coverage": ComplexityParameter(
            "larger",
            "fewest rows of a rule",
            lambda table, rows, tried: log_spaced_integers(max(rows // 4, 2), 1)[::-2][::-1],
            along_with={"pruning": False},
            ranks_candidates=False,
        )
    }

    def _check_params(self) -> None:
        check_flag("pruning", self.pruning)
        check_number("optimization_passes", self.optimization_passes, 0, whole=True)
        check_number("min_coverage", self.min_coverage, 0)

    def _random(self) -> np.random.Generator:
        try:
            if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
                return np.random.default_rng(check_random_state(self.random_state).randint(2**31))
            return np.random.default_rng(self.random_state)
        except (TypeError, ValueError):
            raise NearkinError(
                f"random_state must be None or a whole number, zero or more, not {self.random_state!r}"
            ) from None

    def fit(self, X: Data, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Learn the rules.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_columns)
            The training rows.
        y : array-like of shape (n_rows,)
            Their classes.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row, which acts as that many copies of it.

        Returns
        -------
        self
            The fitted model.
        """
        self._check_params()
        table = learn_table(X, self.kinds)
        report_left_out(table, table.flat)
        require_flat_columns(table, "a rule list")
        classes, labels = encode_classes(checked_target(y, len(table)))
        table, weights = table.without_items(), checked_weights(sample_weight, len(table))
        if not weights.all():
            rows = np.flatnonzero(weights)
            table, labels, weights = table.take(rows), labels[rows], weights[rows]
        _check_scale(weights)

        random = self._random()
        indexed = index_rows(table, labels, weights, random.bit_generator.random_raw())
        candidates = learn_rules(indexed, self.pruning, self.optimization_passes, self.min_coverage, random)
        kept, counts = _useful_rules(candidates, indexed, len(classes))
        spans = [span for candidate in kept for span in candidate.spans]
        conditions = iter(as_conditions(spans, indexed, table))
        premises = [merge_conditions([next(conditions) for _ in candidate.spans]) for candidate in kept]
        self.classes_, self._counts = classes, counts
        self._premises = [*premises, ()]
        self._set_columns(table.schema, table.flat)
        return self

    @property
    def _premises(self) -> Annotated[list[Sequence[Condition]], Saved("conditions", shape=("rules",))]:
        """The conditions of each rule. Setting them builds `rules_` from the counts and the classes."""
        return [rule.conditions for rule in self.rules_]

    @_premises.setter
    def _premises(self, premises: list[Sequence[Condition]]) -> None:
        counts, sizes = self._counts, self._counts.sum(axis=1)
        if not sizes.all():
            raise ValueError("a rule decides no rows")
        predictions, accuracies = self.classes_[counts.argmax(axis=1)], counts.max(axis=1) / sizes
        self.rules_ = list(
            map(Rule, map(tuple, premises), predictions.tolist(), sizes.tolist(), accuracies.tolist())
        )

    def apply(self, X: Data) -> np.ndarray:
        """Return, for each row, the index in `rules_` of the rule that decides it."""
        table = self.encode_rows(X)
        tested, cells = table, table.values
        if not table.is_small:
            tested = table.select({test.position for rule in self.rules_ for test in rule.conditions})
            cells = tested.values.tocsc() if tested.is_sparse else np.asfortranarray(tested.values)
        places = np.full(len(table), len(self.rules_) - 1)
        for place in reversed(range(len(self.rules_) - 1)):
            checkpoint()
            rows = None
            for condition in self.rules_[place].conditions:
                values = to_dense(cells[:, tested.flat.searchsorted(condition.position)]).ravel()
                if rows is None:
                    rows = condition.passes(values).nonzero()[0]
                else:
                    rows = rows[condition.passes(values[rows])]
                if not len(rows):
                    break
            places[rows] = place
        return places

    def predict(self, X: Data) -> np.ndarray:
        """Return the class of the first rule that each row satisfies."""
        places = self.apply(X)
        return self.classes_[self._counts.argmax(axis=1)[places]]

    def predict_proba(self, X: Data) -> np.ndarray:
        """Return the class shares among the training rows of each row's rule, in the order of `classes_`.

        The shares are smoothed by one extra row, spread evenly over the classes.
        """
        places = self.apply(X)
        return self._probabilities()[places]

    def predict_with_proba(self, table: Data) -> tuple[np.ndarray, np.ndarray]:
        places = self.apply(table)
        return self.classes_[self._counts.argmax(axis=1)[places]], self._probabilities()[places]

    def _probabilities(self) -> np.ndarray:
        has_rows = self._counts.any(axis=0)
        smoothed = self._counts + has_rows / has_rows.sum()
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def explain(self, X: Data, row: int = 0) -> Explanation:
        """Explain the prediction for one row of X by the rule that decides it.

        The base is the predicted class's share of all training rows. One part is how passing no earlier
        rule moves that share, and the other how the deciding rule does.
        """
        query = self._one_row(X, row)
        place = int(self.apply(query)[0])
        rule, label = self.rules_[place], self._counts[place].argmax()
        score = float(self._probabilities()[place, label])
        base, reached = (
            float(rest[:, label].sum() / rest.sum()) for rest in (self._counts, self._counts[place:])
        )
        name = f"rule {place + 1}: {rule.premise or 'otherwise'}"
        parts = {"no earlier rule applies": reached - base} if place else {}
        values = {condition.column: query.cells(condition.position)[0] for condition in rule.conditions}
        details = {
            name: to_jsonable({"coverage": rule.coverage, "accuracy": rule.accuracy, "values": values})
        }
        meaning = f"probability of {quoted(rule.prediction)}"
        return Explanation(rule.prediction, score, meaning, base, parts | {name: score - reached}, details)

    def _symbolic(self, row: SymbolicRow) -> Answers:
        cells = dict(zip(self.positions_.tolist(), row.read_by(self).columns))
        deciding = constant(len(self.rules_) - 1)
        for place, rule in reversed([*enumerate(self.rules_[:-1])]):
            tests = (condition.symbolic(cells[condition.position]) for condition in rule.conditions)
            deciding = where(reduce(and_, tests), place, deciding)
        return Answers(lookup(deciding, self._counts.argmax(axis=1)), lookup(deciding, self._probabilities()))

    def model_size(self) -> tuple[int, str]:
        return len(self.rules_), "rules"

    def summary(self) -> str:
        count = len(self.rules_)
        lines = [f"{number:>{len(str(count))}}. {rule}" for number, rule in enumerate(self.rules_, 1)]
        if count > _MAX_SHOWN + 2:
            lines[_MAX_SHOWN:-1] = [f"... and {count - _MAX_SHOWN - 1:,} more"]
        title = (
            f"{counted(count, 'rule')} from {rows_text(self._counts.sum())}; the first that applies decides"
        )
        return "\n".join([title, *lines])

    def _after_load(self) -> None:
        super()._after_load()
        premises = self._premises
        if not premises or premises[-1] or not all(premises[:-1]):
            raise ValueError("the last rule, and no other, must be without conditions")
        if not all(test.position in self.positions_ for premise in premises for test in premise):
            raise ValueError("a condition does not fit the model's columns")


def _check_scale(weights: np.ndarray) -> None:
    advice = "a weight counts as that many rows, so scale the weights to average 1"
    if weights.max() > MAX_WEIGHT or weights.sum() > MAX_WEIGHT:
        raise NearkinError(f"the weights add up to more than {MAX_WEIGHT:.0e}; {advice}")
    if weights.mean() < 0.1:
        notify(f"the weights add up to only {weights.sum():.3g}, which supports few rules or none; {advice}")


def _useful_rules(
    candidates: list[tuple[int, CandidateRule]], indexed: IndexedRows, classes: int
) -> tuple[list[CandidateRule], np.ndarray]:
    """The rules worth keeping, and the class weights that each decides, then those left over.

    A rule's class must be the commonest among its rows, so that it is also the most probable.
    """
    kept, counts, left = [], [], indexed.weights.copy()
    for label, candidate in candidates:
        decided = np.bincount(indexed.labels[candidate.covered], left[candidate.covered], classes)
        if decided.argmax() == label and decided[label] > 0:
            kept.append(candidate)
            counts.append(decided)
            left[candidate.covered] = 0
    rest = np.bincount(indexed.labels, left, classes)
    while kept and (not rest.any() or counts[-1].argmax() == rest.argmax()):
        kept.pop()
        rest = rest + counts.pop()
    return kept, np.array([*counts, rest])
