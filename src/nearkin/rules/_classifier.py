"""The rule list as an estimator."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from nearkin._runtime import NearkinError, checkpoint, counted, notify, quoted
from nearkin.data import (
    ComplexityParameter,
    Explanation,
    Learner,
    check_number,
    checked_target,
    checked_weights,
    encode_classes,
    learn_table,
    log_spaced_integers,
    plain,
    report_left_out,
    require_flat_columns,
)
from nearkin.rules._grower import Draft
from nearkin.rules._ranked import RankedRows, as_conditions, rank_rows
from nearkin.rules._ripper import learn_rules
from nearkin.trees import Condition, Rule, merged, rows_text

# Past this, a float no longer counts single rows.
MOST_WEIGHT = 2.0**53
_MOST_SHOWN = 100


class RuleClassifier(ClassifierMixin, Learner):
    """An ordered list of if-then rules, learned as RIPPER does. The first rule that a row passes decides it.

    Parameters
    ----------
    pruning : False grows each rule on all rows and keeps it whole, which suits small tables without noise.
    optimization_passes : how often each rule competes with a replacement and a revision, when pruning.
    min_coverage : the fewest rows of its class, by weight, that a rule must keep as it grows.
    kinds : maps columns to kinds where the data does not tell, such as {"zip": "category"}.
    random_state : decides which rows are held out for pruning; None for other rows in each fit.

    >>> X = [[age, job] for age in range(20, 60) for job in ("clerk", "pilot")]
    >>> y = ["high" if age >= 40 and job == "pilot" else "low" for age, job in X]
    >>> RuleClassifier().fit(X, y).rules_[0]
    if x1 = pilot and x0 > 39.5 then high (20 rows, 100.0% right)
    """

    classes_: np.ndarray
    rules_: list[Rule]
    # For each rule, the weight of each class among the training rows that it decides.
    _counts: np.ndarray

    complexity_parameters: ClassVar = {
        "min_coverage": ComplexityParameter(
            "larger",
            "fewest rows of a rule",
            lambda table, rows, tried: log_spaced_integers(max(rows // 4, 2), 1)[::-2][::-1],
            along_with={"pruning": False},
            ranks_candidates=False,
        )
    }

    def __init__(
        self,
        *,
        pruning: bool = True,
        optimization_passes: int = 2,
        min_coverage: float = 2,
        kinds: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.pruning = pruning
        self.optimization_passes = optimization_passes
        self.min_coverage = min_coverage
        self.kinds = kinds
        self.random_state = random_state

    def _check_params(self) -> None:
        if not isinstance(self.pruning, bool | np.bool_):
            raise NearkinError(f"pruning must be True or False, not {self.pruning!r}")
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules. A row's `sample_weight` acts as that many copies of it."""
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
        ranked = rank_rows(table, labels, weights, random.bit_generator.random_raw())
        drafts = learn_rules(ranked, self.pruning, self.optimization_passes, self.min_coverage, random)
        kept, counts = _deciding(drafts, ranked, len(classes))
        conditions = iter(as_conditions([span for draft in kept for span in draft.spans], ranked, table))
        premises = [merged([next(conditions) for _ in draft.spans]) for draft in kept]
        self._keep([*premises, ()], counts, classes)
        self._remember(table.schema, table.flat)
        return self

    def _keep(
        self, premises: Sequence[tuple[Condition, ...]], counts: np.ndarray, classes: np.ndarray
    ) -> None:
        self.classes_, self._counts = classes, counts
        predictions, sizes = classes[counts.argmax(axis=1)].tolist(), counts.sum(axis=1)
        self.rules_ = list(
            map(Rule, premises, predictions, sizes.tolist(), (counts.max(axis=1) / sizes).tolist())
        )

    def apply(self, X: Any) -> np.ndarray:
        """For each row, the place in `rules_` of the rule that decides it."""
        table = self.encode_rows(X)
        tested = table.select({condition.position for rule in self.rules_ for condition in rule.conditions})
        cells: Any = tested.values.tocsc() if tested.is_sparse else np.asfortranarray(tested.values)
        columns = {position: column for column, position in enumerate(tested.flat.tolist())}
        places = np.full(len(table), len(self.rules_) - 1)
        for place in reversed(range(len(self.rules_) - 1)):
            checkpoint()
            rows = None
            for condition in self.rules_[place].conditions:
                values = cells[:, columns[condition.position]]
                values = values.toarray().ravel() if tested.is_sparse else values
                if rows is None:
                    rows = np.flatnonzero(condition.passes(values))
                else:
                    rows = rows[condition.passes(values[rows])]
            places[rows] = place
        return places

    def predict(self, X: Any) -> np.ndarray:
        places = self.apply(X)
        return self.classes_[self._counts.argmax(axis=1)[places]]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The class shares among the training rows of the row's rule, plus one row spread evenly."""
        places = self.apply(X)
        return self._probabilities()[places]

    def predict_with_proba(self, table: Any) -> tuple[Any, Any]:
        places = self.apply(table)
        return self.classes_[self._counts.argmax(axis=1)[places]], self._probabilities()[places]

    def _probabilities(self) -> np.ndarray:
        has_rows = self._counts.any(axis=0)
        smoothed = self._counts + has_rows / has_rows.sum()
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    def explain(self, X: Any, row: int = 0) -> Explanation:
        """The rule that decides one row.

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
        details = {name: plain({"coverage": rule.coverage, "accuracy": rule.accuracy, "values": values})}
        meaning = f"probability of {quoted(rule.prediction)}"
        return Explanation(rule.prediction, score, meaning, base, parts | {name: score - reached}, details)

    def model_size(self) -> tuple[int, str]:
        return len(self.rules_), "rules"

    def summary(self) -> str:
        count = len(self.rules_)
        lines = [f"{number:>{len(str(count))}}. {rule}" for number, rule in enumerate(self.rules_, 1)]
        if count > _MOST_SHOWN + 2:
            lines[_MOST_SHOWN:-1] = [f"... and {count - _MOST_SHOWN - 1:,} more"]
        title = (
            f"{counted(count, 'rule')} from {rows_text(self._counts.sum())}; the first that applies decides"
        )
        return "\n".join([title, *lines])

    def _export(self) -> dict[str, Any]:
        premises = [[condition.export() for condition in rule.conditions] for rule in self.rules_]
        return super()._export() | {"classes": self.classes_, "conditions": premises, "counts": self._counts}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        classes, counts = np.asarray(state["classes"]), np.array(state["counts"], dtype=np.float64)
        premises = [
            tuple(Condition.restore(self.schema_, self.positions_, condition) for condition in premise)
            for premise in state["conditions"]
        ]
        if not premises or premises[-1] or not all(premises[:-1]):
            raise ValueError("the last rule, and no other, must be without conditions")
        if classes.ndim != 1 or not np.array_equal(encode_classes(classes)[0], classes):
            raise ValueError("the classes are not a sorted list")
        if counts.shape != (len(premises), len(classes)) or not (
            ((counts >= 0) & (counts <= MOST_WEIGHT)).all() and counts.any(axis=1).all()
        ):
            raise ValueError("the counts do not fit the rules and classes")
        self._keep(premises, counts, classes)


def _check_scale(weights: np.ndarray) -> None:
    mend = "a weight counts as that many rows, so scale the weights to average 1"
    if weights.max() > MOST_WEIGHT or weights.sum() > MOST_WEIGHT:
        raise NearkinError(f"the weights add up to more than {MOST_WEIGHT:.0e}; {mend}")
    if weights.mean() < 0.1:
        notify(f"the weights add up to only {weights.sum():.3g}, which supports few rules or none; {mend}")


def _deciding(
    drafts: list[tuple[int, Draft]], ranked: RankedRows, classes: int
) -> tuple[list[Draft], np.ndarray]:
    """The rules that earn their place, and the class weights that each decides, then those left over.

    A rule's class must be the commonest among its rows, so that it is also the most probable.
    """
    kept, counts, left = [], [], ranked.weights.copy()
    for label, draft in drafts:
        decided = np.bincount(ranked.labels[draft.covered], left[draft.covered], classes)
        if decided.argmax() == label and decided[label] > 0:
            kept.append(draft)
            counts.append(decided)
            left[draft.covered] = 0
    rest = np.bincount(ranked.labels, left, classes)
    while kept and (not rest.any() or counts[-1].argmax() == rest.argmax()):
        kept.pop()
        rest = rest + counts.pop()
    return kept, np.array([*counts, rest])
