"""Judge each row's label by models that did not learn from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone

from nearkin._runtime import quietly, readable
from nearkin.data import CLASSIFICATION, Kind, Table, as_text
from nearkin.distances import Metric
from nearkin.selection import Splitting
from nearkin.workflow._mixing import answers_of
from nearkin.workflow._problem import as_estimator
from nearkin.workflow._reasons import Reasons

_FOLDS, _VOTERS, _MOST_EXPLAINED = 5, 9, 500
# A label is suspect below this probability, and a number beyond this many robust standard deviations.
_UNLIKELY, _FAR_OFF = 0.25, 6


class Verdicts(NamedTuple):
    """`why` has the suspect rows."""

    suggested: np.ndarray
    scores: np.ndarray
    why: dict[int, str]


@dataclass(frozen=True)
class _HeldOut:
    """Each fold's test rows and first model; and for each row, its mean probabilities or its prediction."""

    folds: list[tuple[np.ndarray, Any]]
    answers: np.ndarray

    @classmethod
    def of(
        cls,
        learners: list[Any],
        table: Table,
        y: np.ndarray,
        classes: np.ndarray | None,
        seed: int,
        untrusted: Sequence[int] = (),
    ) -> "_HeldOut":
        codes = None if classes is None else np.searchsorted(classes, y)
        answers, folds = np.zeros((len(y), 1 if classes is None else len(classes))), []
        with quietly():
            for rows, test in Splitting(_FOLDS, seed=seed, classes=codes).split(np.arange(len(y))):
                train = np.setdiff1d(rows, np.array(untrusted, np.int64))
                seen, unseen = table.take(train), table.take(test)
                models = [clone(each).fit(seen, y[train]) for each in learners]
                folds.append((test, models[0]))
                answers[test] = sum(answers_of(each, unseen, classes).scores for each in models)
        return cls(folds, answers / len(learners))

    def leading_reasons(self, table: Table, rows: np.ndarray, suggested: np.ndarray) -> dict[int, str]:
        """For these rows, the column that does most for the suggested class, or moves the prediction most."""
        found = {}
        for test, model in self.folds if not table.is_sparse else ():
            for label in set(suggested[np.intersect1d(rows, test)].tolist()):
                own = np.intersect1d(rows[suggested[rows] == label], test)
                classes = getattr(model, "classes_", np.zeros(0)).tolist()
                reasons = Reasons(model, 5, classes.index(label) if label in classes else None)
                with quietly():
                    reasons.learn_usual(table)
                    texts = pl.DataFrame(reasons.columns(table.take(own))).rows()
                end = f" raises the chance of {as_text(label)}" if classes else ""
                for row, listed in zip(own.tolist(), texts):
                    found[row] = next((each for each in listed if each and each.endswith(end)), "")
        return found


def _of_classes(probabilities: np.ndarray, y: np.ndarray, classes: np.ndarray) -> Verdicts:
    """As in confident learning (Northcutt et al. 2021), the other class must be as sure as it usually is."""
    codes, rows, best = np.searchsorted(classes, y), np.arange(len(y)), probabilities.argmax(axis=1)
    own, highest = probabilities[rows, codes], probabilities[rows, best]
    usual = np.bincount(codes, own) / np.bincount(codes)
    is_suspect = (best != codes) & (own < np.minimum(_UNLIKELY, usual[codes] / 2))
    why = {
        row: f"the chance of {as_text(y[row])} is {own[row]:.0%}, and of {as_text(classes[best[row]])} "
        f"{highest[row]:.0%}"
        for row in np.flatnonzero(is_suspect & (highest >= np.minimum(usual[best], 1 - _UNLIKELY))).tolist()
    }
    return Verdicts(classes[best], 1 - own, why)


def _of_numbers(predicted: np.ndarray, y: np.ndarray) -> Verdicts:
    errors = np.abs(y - predicted)
    usual = float(np.quantile(errors, 0.9)) / 1.645  # a normal error's deviation
    scores = errors / max(usual, 1e-6 * float(np.std(y)), 1e-300)
    why = {
        row: f"it is off by {readable(errors[row])}, where {readable(usual)} is usual"
        for row in np.flatnonzero(scores > _FAR_OFF).tolist()
    }
    return Verdicts(predicted, scores, why)


def judge_labels(table: Table, y: np.ndarray, task: str, distance: Metric | None, seed: int) -> Verdicts:
    kinds = {table.schema.kind(each) for each in table.items}
    uses_trees = distance is None and kinds <= {Kind.TEXT, Kind.IDENTIFIER}
    learners = [
        as_estimator(name, task, None, seed) for name in (["boosting", "forest"] if uses_trees else ["knn"])
    ]
    if not uses_trees:
        metric = "minkowski" if distance is None else distance
        learners[0].set_params(n_neighbors=min(_VOTERS, len(y) // 3), metric=metric)
    classes = np.unique(y) if task == CLASSIFICATION else None
    held_out = _HeldOut.of(learners, table, y, classes, seed)
    if classes is None:
        found, towards = _of_numbers(held_out.answers[:, 0], y), np.zeros(len(y))
        if found.why:  # a wild number also spoils the predictions for the rows around it
            held_out = _HeldOut.of(learners, table, y, classes, seed, [*found.why])
            found = _of_numbers(held_out.answers[:, 0], y)
    else:
        towards = (found := _of_classes(held_out.answers, y, classes)).suggested
    worst = sorted(found.why, key=lambda row: -found.scores[row])[: _MOST_EXPLAINED * uses_trees]
    for row, reason in held_out.leading_reasons(table, np.array(worst, np.int64), towards).items():
        found.why[row] += f"; {reason}" * bool(reason)
    return found
