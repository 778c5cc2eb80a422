"""Many candidates on one fold: from the learner's sweep where it has one, else from plain refits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier

from nearkin._runtime import checkpoint
from nearkin.data import Data, Learner, Params, as_target, checked_weights
from nearkin.selection import _responses as responses
from nearkin.selection._estimators import (
    call_with_target,
    clone_with,
    final_step,
    fit_transformers,
    group_by_outer_params,
    weight_parameter,
)
from nearkin.selection._exact import has_sweep, sweeps_take, takes_tables
from nearkin.selection._jobs import report
from nearkin.selection._protocols import Estimator
from nearkin.selection._rows import joined_rows
from nearkin.selection._samples import Samples

T = TypeVar("T")
# The row numbers to train on, and then one or more sets of rows to predict.
FoldRows: TypeAlias = tuple[np.ndarray, ...]


def result_or_error(function: Callable[..., T], *arguments: object) -> T | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error


def report_failed_sweep(learner: Estimator, error: Exception) -> None:
    report(
        f"the work shared between {type(learner).__name__}'s candidates failed "
        f"({type(error).__name__}: {error}), so each was refitted: the results are right, but took longer"
    )


class CandidateSet:
    """An estimator, the parameter settings to try, and the samples to try them on.

    `fit_params` go to `fit`, split with the rows where they have an entry for each. With `increments`, a
    model learns by `partial_fit` from its training rows cut at those places.
    """

    def __init__(
        self,
        estimator: Estimator,
        samples: Samples,
        params: Sequence[Params] = ({},),
        fit_params: Params | None = None,
        increments: np.ndarray | None = None,
    ) -> None:
        self.estimator, self.samples, self.params = estimator, samples, params
        self.fit_params, self.increments = fit_params or {}, increments
        self.is_exact = samples.has_truth and has_sweep(estimator, params)
        self.takes_tables = takes_tables(estimator)
        self.uses_sweep = self.is_exact and len(params) > 1 and sweeps_take(estimator, self.fit_params)

    def __len__(self) -> int:
        return len(self.params)

    def unfitted(self, index: int) -> Estimator:
        return clone_with(self.estimator, self.params[index])


class Fold:
    """What each candidate predicts after a fit on the training rows. Nothing is fitted until it is needed.

    The outputs for several sets of rows are joined, but the user's code sees each set on its own.
    """

    def __init__(self, candidates: CandidateSet, rows: FoldRows) -> None:
        self.candidates, self.samples, self.rows = candidates, candidates.samples, rows
        self.train, *self.parts = rows
        self.predicted_rows = np.concatenate(self.parts)
        self.seen = self.samples.classes_in(self.train)
        # The only rows of a rare class are then in the test part, and no learner is needed.
        self.sees_one_class = len(self.seen) == 1 < self.samples.n_classes
        self._swept: dict[str, Sequence[np.ndarray | Exception]] = {}
        self._latest: dict[int, Estimator] = {}

    def model(self, index: int) -> Estimator:
        """The candidate, fitted on its own. Only the latest is kept."""
        if index not in self._latest:
            checkpoint()
            model = self.candidates.unfitted(index)
            if self.candidates.increments is None:
                self.samples.fit(model, self.train, self.candidates.fit_params)
            else:
                self._fit_in_increments(model, self.candidates.increments)
            self._latest = {index: model}
        return self._latest[index]

    def _fit_in_increments(self, model: Estimator, increments: np.ndarray) -> None:
        assert hasattr(model, "partial_fit")
        samples = self.samples
        classes = {"classes": np.unique(np.asarray(samples.given_y))} if is_classifier(model) else {}
        for rows in np.split(self.train, increments[increments < len(self.train)]):
            X, y = samples.training_rows(model, rows)
            params = classes | samples.metadata_of(self.candidates.fit_params, rows)
            call_with_target(model.partial_fit, [X], y, params)

    def response(self, index: int, response: responses.Response) -> np.ndarray:
        """The candidate's predictions, probabilities or decision values, as metrics read them."""
        method = responses.RESPONSE_METHODS.get(response)
        method = method or responses.decision_method(self.candidates.unfitted(index))
        return responses.as_response(self.output(index, method), method, response, self.samples.classes)

    def all_responses(self, response: responses.Response) -> Sequence[np.ndarray | Exception]:
        """The `response` of each candidate, or why it has none."""
        count = len(self.candidates)
        if response == responses.PREDICTIONS and self.candidates.uses_sweep and not self.sees_one_class:
            outputs = self._outputs_of_sweep("predict")
            if {type(output) for output in outputs} == {np.ndarray}:
                joined = np.concatenate(cast(list[np.ndarray], outputs))
                found = result_or_error(
                    responses.as_response, joined, "predict", response, self.samples.classes
                )
                if not isinstance(found, Exception):
                    return list(found.reshape(count, -1))
        return [result_or_error(self.response, index, response) for index in range(count)]

    def output(self, index: int, method: str) -> np.ndarray:
        """What the candidate's method returns, with a column for every class of the whole data."""
        if self.sees_one_class and (classes := self.samples.classes) is not None:
            if not self.candidates.is_exact:
                with suppress(ValueError):  # which is how a classifier refuses a single class
                    return self._refitted(index, method)
            return responses.single_class_output(self.seen, len(self.predicted_rows), method, classes)
        if not self.candidates.uses_sweep:
            return self._refitted(index, method)
        output = self._outputs_of_sweep(method)[index]
        if isinstance(output, Exception):
            raise output
        return output

    def _outputs_of_sweep(self, method: str) -> Sequence[np.ndarray | Exception]:
        if method not in self._swept:
            self._swept[method] = self._swept_or_refitted(method)
        return self._swept[method]

    def _refitted(self, index: int, method: str) -> np.ndarray:
        model, samples = self.model(index), self.samples
        if takes_tables(model):
            parts: Sequence[Data] = [samples.table(model).take(self.predicted_rows)]
        else:
            parts = [samples.as_given(model, rows, self.train) for rows in self.parts]
        return joined_rows(
            [responses.model_output(model, X, method, samples.classes, self.seen) for X in parts]
        )

    def _swept_or_refitted(self, method: str) -> Sequence[np.ndarray | Exception]:
        """One faulty candidate stops a sweep, and refits show which. If none does, the sweep is at fault."""
        try:
            swept = self._sweep(method)
            if method == "predict":
                return swept
            return [
                responses.with_all_classes(each, method, self.seen, self.samples.classes) for each in swept
            ]
        except Exception as error:
            outputs = [result_or_error(self._refitted, i, method) for i in range(len(self.candidates))]
            if not any(type(output) is type(error) for output in outputs):
                report_failed_sweep(final_step(self.candidates.estimator)[1], error)
            return outputs

    def _features(self, rows: np.ndarray) -> Data:
        samples, estimator = self.samples, self.candidates.estimator
        if self.candidates.takes_tables:
            return samples.table(estimator).take(rows)
        return samples.as_given(estimator, rows, self.train)

    def _sweep(self, method: str) -> list[np.ndarray]:
        samples, estimator, train = self.samples, self.candidates.estimator, self.train
        given = samples.metadata_of(self.candidates.fit_params, train).get(weight_parameter(estimator))
        weights = samples.weights_of(train) if given is None else checked_weights(given, len(train))
        prefix, learner = final_step(estimator)
        assert isinstance(learner, Learner)
        if not prefix:
            X, new = self._features(train), self._features(self.predicted_rows)
            return learner.sweep(self.candidates.params, X, samples.targets(train), weights, new, method)
        outputs: dict[int, np.ndarray] = {}
        for outer, members, inner in group_by_outer_params(self.candidates.params, prefix):
            # The rows are taken anew each time, because a step may change them in place.
            pipeline = clone_with(estimator, outer)
            X, y, transform = fit_transformers(pipeline, *samples.training_rows(pipeline, train))
            new = joined_rows([transform(samples.as_given(pipeline, rows, train)) for rows in self.parts])
            outputs |= zip(members, learner.sweep(inner, X, as_target(y), weights, new, method))
        return [outputs[index] for index in range(len(self.candidates))]
