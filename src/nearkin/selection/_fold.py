"""Many candidates on one fold: from the learner's sweep where it has one, else from plain refits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from nearkin._runtime import NearkinError, checkpoint, listing
from nearkin.data import Candidate, as_target, checked_weights, group_candidates
from nearkin.selection._exact import has_sweep, sweeps_take
from nearkin.selection._examples import Examples, call_with_target, fit_weighted, joined_rows, takes_tables
from nearkin.selection._jobs import report
from nearkin.selection._pipelines import final_step, fit_head, weight_parameter

# What metrics read: classes by their place or values; probabilities; a real score for each class.
PREDICTIONS, PROBABILITIES, EVIDENCE = "predictions", "probabilities", "evidence"
_METHODS = {PREDICTIONS: "predict", PROBABILITIES: "predict_proba"}

# Keeps the logarithm of a probability of zero within reach of the others.
_LEAST_PROBABILITY = 1e-3


def configured(estimator: Any, candidate: Candidate) -> Any:
    return clone(estimator).set_params(**clone(candidate, safe=False))


def report_failed_sweep(learner: Any, error: Exception) -> None:
    report(
        f"the work shared between {type(learner).__name__}'s candidates failed "
        f"({type(error).__name__}: {error}), so each was refitted: the results are right, but took longer"
    )


def evidence_method(estimator: Any) -> str:
    one_a_class = getattr(final_step(estimator)[1], "decision_function_shape", "ovr") == "ovr"
    if one_a_class and hasattr(estimator, "decision_function"):
        return "decision_function"
    return "predict_proba" if hasattr(estimator, "predict_proba") else "predict"


def as_evidence(answer: np.ndarray, method: str, classes: np.ndarray) -> np.ndarray:
    """A (rows, classes) matrix on the scale of log odds, up to a factor."""
    if method == "predict":
        return (answer[:, None] == classes).astype(np.float64)
    if method == "predict_proba":
        return np.log(answer + _LEAST_PROBABILITY)
    return np.column_stack([-answer, answer]) / 2 if answer.ndim == 1 else answer


def widened(answer: np.ndarray, method: str, seen: np.ndarray, classes: Any) -> np.ndarray:
    """The answer of a model that has `seen` only some classes, with a column for each."""
    if method == "predict" or classes is None or len(seen) == len(classes):
        return answer
    if method == "decision_function":
        answer = as_evidence(answer, method, classes)
    wide = np.full((len(answer), len(classes)), 0.0 if method == "predict_proba" else answer.min() - 1)
    wide[:, seen] = answer
    return wide[:, 1] - wide[:, 0] if method == "decision_function" and len(classes) == 2 else wide


def class_places(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place among the sorted classes."""
    if classes.dtype.kind == "U":
        labels = labels.astype(str, copy=False)
    if classes.dtype != object and labels.dtype != object:
        places = np.searchsorted(classes, labels)
        is_known = classes.take(places, mode="clip") == labels
    else:
        place = {label: index for index, label in enumerate(classes.tolist())}
        places = np.fromiter(map(place.get, labels.tolist(), repeat(-1)), np.int64, len(labels))
        is_known = places >= 0
    if not is_known.all():
        strangers = listing(dict.fromkeys(labels[~is_known].tolist()))
        raise NearkinError(f"the model gives {strangers}, but the classes are {listing(classes)}")
    return places


class Fold:
    """Answers for the rows `asked` after a fit on the rows `train`. Nothing is fitted until it is needed.

    Several sets of rows may be asked about. Their answers are joined, but the user's code sees each set on
    its own. With `increments`, a model learns by `partial_fit` from `train` cut at those places.
    """

    def __init__(
        self,
        estimator: Any,
        candidates: Sequence[Candidate],
        examples: Examples,
        train: np.ndarray,
        asked: np.ndarray | list[np.ndarray],
        fit_params: dict[str, Any] | None = None,
        increments: np.ndarray | None = None,
    ) -> None:
        self.estimator, self.candidates, self.examples, self.train = estimator, candidates, examples, train
        self._parts = asked if isinstance(asked, list) else [asked]
        self.asked, self._fit_params, self._increments = (
            np.concatenate(self._parts),
            fit_params or {},
            increments,
        )
        self.is_exact = examples.truth is not None and has_sweep(estimator, candidates)
        self._sweeps = self.is_exact and len(candidates) > 1 and sweeps_take(estimator, self._fit_params)
        self.seen = np.arange(0) if examples.classes is None else np.unique(examples.truth[train])
        # The only rows of a rare class are then in the test part, and no learner is needed.
        self.sees_one_class = len(self.seen) == 1 < len(examples.classes)
        self._swept: dict[str, Sequence[np.ndarray | Exception]] = {}
        self._latest: tuple[int, Any] = (-1, None)

    def variant(self, index: int) -> Any:
        """The candidate, unfitted, to ask which methods it has."""
        return configured(self.estimator, self.candidates[index])

    def model(self, index: int) -> Any:
        """The candidate, fitted on its own. Only the latest is kept."""
        if self._latest[0] != index:
            checkpoint()
            model = self.variant(index)
            if self._increments is None:
                X, y, params = self._training_rows(model, self.train)
                fit_weighted(model, X, y, self.examples.weights_of(self.train), **params)
            else:
                self._fit_in_increments(model, self._increments)
            self._latest = (index, model)
        return self._latest[1]

    def _training_rows(self, model: Any, rows: np.ndarray) -> tuple[Any, Any, dict[str, Any]]:
        examples = self.examples
        params = examples.metadata_of(self._fit_params, rows)
        if takes_tables(model) and examples.y is not None:
            return examples.table(model).take(rows), examples.y[rows], params
        return examples.as_given(model, rows, rows), examples.given_targets(rows), params

    def _fit_in_increments(self, model: Any, increments: np.ndarray) -> None:
        examples = self.examples
        classes = {"classes": np.unique(examples.given_y)} if is_classifier(model) else {}
        for rows in np.split(self.train, increments[increments < len(self.train)]):
            X, y, params = self._training_rows(model, rows)
            call_with_target(model.partial_fit, [X], y, classes | params)

    def answer(self, index: int, method: str) -> np.ndarray:
        """What the candidate's method gives, with a column for every class of the whole data."""
        if self.sees_one_class:
            if not self.is_exact:
                with suppress(ValueError):  # which is how a classifier refuses a single class
                    return self._refitted(index, method)
            return only_class(self.seen, len(self.asked), method, self.examples.classes)
        if not self._sweeps:
            return self._refitted(index, method)
        if method not in self._swept:
            self._swept[method] = self._swept_or_refitted(method)
        answer = self._swept[method][index]
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _refitted(self, index: int, method: str) -> np.ndarray:
        model, examples = self.model(index), self.examples
        if takes_tables(model):
            parts = [examples.table(model).take(self.asked)]
        else:
            parts = [examples.as_given(model, rows, self.train) for rows in self._parts]
        return joined_rows([_model_answer(model, X, method, examples.classes, self.seen) for X in parts])

    def _swept_or_refitted(self, method: str) -> Sequence[np.ndarray | Exception]:
        """One faulty candidate stops a sweep, and refits show which. If none does, the sweep is at fault."""
        try:
            return [widened(each, method, self.seen, self.examples.classes) for each in self._sweep(method)]
        except Exception as error:
            answers = [outcome(self._refitted, index, method) for index in range(len(self.candidates))]
            if not any(type(answer) is type(error) for answer in answers):
                report_failed_sweep(final_step(self.estimator)[1], error)
            return answers

    def _sweep(self, method: str) -> list[np.ndarray]:
        examples, estimator, train = self.examples, self.estimator, self.train
        y, weights = examples.y[train], examples.weights_of(train)
        given = examples.metadata_of(self._fit_params, train).get(weight_parameter(estimator))
        if given is not None:
            weights = checked_weights(given, len(train))
        prefix, learner = final_step(estimator)
        if not prefix:
            fitted, new = (examples.features(estimator, rows, train) for rows in (train, self.asked))
            return learner.sweep(self.candidates, fitted, y, weights, new, method)
        own = {name for candidate in self.candidates for name in candidate if name.startswith(prefix)}
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(self.candidates, list(own)):
            # The rows are taken anew each time, because a step may change them in place.
            pipeline = configured(estimator, shared)
            fitted, targets, prepare = fit_head(pipeline, *self._training_rows(pipeline, train)[:2])
            new = joined_rows([prepare(examples.as_given(pipeline, rows, train)) for rows in self._parts])
            candidates = [
                {
                    name.removeprefix(prefix): value
                    for name, value in self.candidates[member].items()
                    if name in own
                }
                for member in members
            ]
            swept = learner.sweep(candidates, fitted, as_target(targets), weights, new, method)
            answers |= zip(members, swept)
        return [answers[index] for index in range(len(self.candidates))]

    def read(self, index: int, what: str) -> np.ndarray:
        """The candidate's PREDICTIONS, PROBABILITIES or EVIDENCE, as numbers."""
        method = _METHODS.get(what) or evidence_method(self.variant(index))
        return _as_numbers(self.answer(index, method), method, what, self.examples.classes)


def outcome(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or else the exception."""
    try:
        return function(*arguments)
    except Exception as error:
        return error


def only_class(seen: np.ndarray, count: int, method: str, classes: np.ndarray) -> np.ndarray:
    """The answer for `count` rows when training has `seen` one class."""
    if method == "predict":
        return classes[np.repeat(seen, count)]
    return widened(np.ones((count, 1)), method, seen, classes)


def _model_answer(model: Any, X: Any, method: str, classes: Any, seen: Any = None) -> np.ndarray:
    answer = np.asarray(getattr(model, method)(X))
    if classes is None or method == "predict":
        return answer
    # A sampler or a subclass may have dropped some of the classes that it was shown.
    if seen is None or len(getattr(model, "classes_", seen)) != len(seen):
        seen = class_places(np.asarray(model.classes_), classes)
    return widened(answer, method, seen, classes)


def read_model(model: Any, X: Any, what: str, classes: np.ndarray | None) -> np.ndarray:
    """`Fold.read` for a fitted model, which may know only some of the classes."""
    method = _METHODS.get(what) or evidence_method(model)
    return _as_numbers(_model_answer(model, X, method, classes), method, what, classes)


def _as_numbers(answer: np.ndarray, method: str, what: str, classes: Any) -> np.ndarray:
    if what != PREDICTIONS:
        return as_evidence(answer, method, classes) if what == EVIDENCE else answer
    answer = answer.reshape(len(answer))
    return answer if classes is None else class_places(answer, classes)
