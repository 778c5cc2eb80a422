"""Many candidates on one fold: from the learner's sweep where it has one, else from plain refits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from nearkin._runtime.threads import checkpoint
from nearkin.data._learner import Candidate, Learner, group_candidates
from nearkin.selection._examples import Examples, fit_weighted, row_count, take_rows

# What metrics read: classes by their place or values; probabilities; a real score for each class.
PREDICTIONS, PROBABILITIES, EVIDENCE = "predictions", "probabilities", "evidence"
_METHODS = {PREDICTIONS: "predict", PROBABILITIES: "predict_proba"}

# Keeps the logarithm of a probability of zero within reach of the others.
_LEAST_PROBABILITY = 1e-3


def configured(estimator: Any, candidate: Candidate) -> Any:
    return clone(estimator).set_params(**clone(candidate, safe=False))


def final_step(estimator: Any) -> tuple[str, Any]:
    """The estimator that predicts, and the prefix of its parameters."""
    return (
        (f"{estimator.steps[-1][0]}__", estimator[-1]) if isinstance(estimator, Pipeline) else ("", estimator)
    )


def has_sweep(estimator: Any, candidates: Sequence[Candidate]) -> bool:
    prefix, learner = final_step(estimator)
    changes_the_input = {prefix.removesuffix("__"), "steps", "kinds"}
    return isinstance(learner, Learner) and not any(
        changes_the_input & candidate.keys() for candidate in candidates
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
    if classes.dtype != object:
        return np.searchsorted(classes, labels)
    place = {label: index for index, label in enumerate(classes)}
    return np.fromiter(map(place.__getitem__, labels.tolist()), np.int64, len(labels))


class Fold:
    """Answers for the rows `asked` after a fit on the rows `train`. Nothing is fitted until it is needed."""

    def __init__(
        self,
        estimator: Any,
        candidates: Sequence[Candidate],
        examples: Examples,
        train: np.ndarray,
        asked: np.ndarray,
        fit_params: dict[str, Any] | None = None,
    ) -> None:
        self.estimator, self.candidates, self.examples = estimator, candidates, examples
        self.train, self.asked, self._fit_params = train, asked, fit_params or {}
        self._sweeps = has_sweep(estimator, candidates) and examples.truth is not None and not fit_params
        self._sweeps &= len(candidates) > 1
        self._seen = np.arange(0) if examples.classes is None else np.unique(examples.truth[train])
        # The only rows of a rare class are then in the test part, and no learner is needed.
        self.sees_one_class = len(self._seen) == 1 < len(examples.classes)
        self._swept: dict[str, list[np.ndarray]] = {}
        self._latest: tuple[int, Any] = (-1, None)

    def variant(self, index: int) -> Any:
        """The candidate, unfitted, to ask which methods it has."""
        return configured(self.estimator, self.candidates[index])

    def model(self, index: int) -> Any:
        """The candidate, fitted on its own. Only the latest is kept."""
        if self._latest[0] != index:
            checkpoint()
            model, examples, train = self.variant(index), self.examples, self.train
            params = {name: self._of_training_rows(value) for name, value in self._fit_params.items()}
            X = examples.features(model, train, train)
            fit_weighted(model, X, examples.targets(train), examples.weights_of(train), **params)
            self._latest = (index, model)
        return self._latest[1]

    def _of_training_rows(self, value: Any) -> Any:
        is_vector = np.ndim(value) > 0 and row_count(value) == self.examples.count
        return take_rows(value, self.train) if is_vector else value

    def answer(self, index: int, method: str) -> np.ndarray:
        """What the candidate's method gives, with a column for every class of the whole data."""
        classes = self.examples.classes
        if self.sees_one_class:
            if method == "predict":
                return classes[np.repeat(self._seen, len(self.asked))]
            return widened(np.ones((len(self.asked), 1)), method, self._seen, classes)
        if self._sweeps and method not in self._swept:
            try:
                self._swept[method] = self._sweep(method)
            except Exception:  # refits show which candidate is at fault
                self._sweeps = False
        if method in self._swept:
            answer = self._swept[method][index]
        else:
            model = self.model(index)
            answer = np.asarray(getattr(model, method)(self.examples.features(model, self.asked, self.train)))
        return widened(answer, method, self._seen, classes)

    def _sweep(self, method: str) -> list[np.ndarray]:
        examples, estimator = self.examples, self.estimator
        y, weights = examples.y[self.train], examples.weights_of(self.train)
        train, asked = (examples.features(estimator, rows, self.train) for rows in (self.train, self.asked))
        prefix, _ = final_step(estimator)
        if not prefix:
            return estimator._sweep(self.candidates, train, y, weights, asked, method)
        own = [name for candidate in self.candidates for name in candidate if name.startswith(prefix)]
        answers: dict[int, np.ndarray] = {}
        for shared, members in group_candidates(self.candidates, own):
            pipeline, fitted, new = configured(estimator, shared), train, asked
            if len(pipeline) > 1:
                head = pipeline[:-1]
                fitted, new = head.fit_transform(train, y), head.transform(asked)
            candidates = [
                {
                    name.removeprefix(prefix): value
                    for name, value in self.candidates[member].items()
                    if name in own
                }
                for member in members
            ]
            answers |= zip(members, pipeline[-1]._sweep(candidates, fitted, y, weights, new, method))
        return [answers[index] for index in range(len(self.candidates))]

    def read(self, index: int, what: str) -> np.ndarray:
        """The candidate's PREDICTIONS, PROBABILITIES or EVIDENCE, as numbers."""
        method = _METHODS.get(what) or evidence_method(self.variant(index))
        return _as_numbers(self.answer(index, method), method, what, self.examples.classes)


def read_model(model: Any, X: Any, what: str, classes: np.ndarray | None) -> np.ndarray:
    """`Fold.read` for a fitted model, which may know only some of the classes."""
    method = _METHODS.get(what) or evidence_method(model)
    answer = np.asarray(getattr(model, method)(X))
    if classes is not None and method != "predict":
        answer = widened(answer, method, class_places(model.classes_, classes), classes)
    return _as_numbers(answer, method, what, classes)


def _as_numbers(answer: np.ndarray, method: str, what: str, classes: Any) -> np.ndarray:
    if what != PREDICTIONS:
        return as_evidence(answer, method, classes) if what == EVIDENCE else answer
    answer = answer.reshape(len(answer))
    return answer if classes is None else class_places(answer, classes)
